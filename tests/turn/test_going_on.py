"""A model goes on from a write's outcome as if the turn had never paused."""

from reachbot._turn.model.loop import ModelLoop
from tests.fakes.model import call, say
from tests.turn.shop import idle, shop

FIRST = call("shop__cancel", parcel="PK-1", intent_continues=True), say("Your call.")
SECOND = call("shop__cancel", parcel="PK-2"), say("And this one.")
BOTH = "if it can be done, cancel PK-1 and afterwards PK-2"


async def test_an_approver_reads_the_request_and_not_what_was_said_meanwhile(tmp_path):
    guard = [{"tools": ["shop.cancel"], "approvers": {"roles": ["reader"]}}]
    channels = {"api": {"type": "api", "token": "test-api-token", "approvals": True}}
    async with shop(tmp_path, guard=guard, channels=channels) as bot:
        bot.main.script(call("shop__locker", code="4711", intent_continues=True), say("Your call."), say("Sorry."))
        asked = await bot.say("alice", "if you can, make the locker 4711 and afterwards cancel PK-2")
        await bot.say("alice", "between us, I am thinking of leaving")
        bot.main.script(*SECOND)
        await bot.decide("alice", asked.confirmation)
        await bot.decide("alice", (await bot.heard("alice", "Cancel PK-2?"))["confirmation"]["id"])
        card = (await bot.heard("bob", "Cancel PK-2?"))["text"]
        assert "afterwards cancel PK-2" in card and "leaving" not in card and "4711" not in card


async def test_the_model_still_knows_what_the_person_had_it_remember(tmp_path):
    async with shop(tmp_path) as bot:
        await bot.say("alice", "remember that my manager is Carol")
        bot.main.script(*FIRST, call("shop__manifest", to="Carol"), say("Sending."))
        await bot.do("alice", "if it can be done, cancel PK-1 and afterwards mail my manager the manifest")
        await idle(bot)
        assert "my manager is Carol" in bot.main.requests[2]["messages"][0]["content"]
        assert (await bot.heard("alice", "Carol Diaz"))["confirmation"]


async def test_a_bare_yes_to_the_next_card_is_pointed_to_its_button(tmp_path):
    async with shop(tmp_path) as bot:
        bot.main.script(*FIRST, *SECOND)
        await bot.do("alice", BOTH)
        assert "does not confirm" in (await bot.say("alice", "yes")).text


async def test_the_person_is_told_if_going_on_breaks(tmp_path, monkeypatch):
    async with shop(tmp_path) as bot:
        bot.main.script(*FIRST)
        asked = await bot.say("alice", BOTH)
        monkeypatch.setattr(ModelLoop, "run", None)
        await bot.decide("alice", asked.confirmation)
        assert asked["trace_id"] in (await bot.heard("alice", "can't go on"))["text"]
