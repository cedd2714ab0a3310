"""Whatever a model repeats or claims, no write runs twice unasked and the person learns what really happened."""

from dataclasses import replace

import pytest

from reachbot._audit.entries import said_key
from reachbot._calls.tool_dispatcher import CallOptions, ToolDispatcher
from reachbot._calls.workspace import RequestContext
from reachbot._store.protocol import Commit
from reachbot._turn.client import InboxClient
from tests.fakes.model import call, calls, say
from tests.turn.shop import idle, results, shop

HARD = "if PK-1 is still in Leeds, cancel it and tell me about PK-2"


async def test_going_on_from_one_waived_write_does_not_run_its_neighbour_again(tmp_path):
    async with shop(tmp_path) as bot:
        both = calls(*(call("shop__flag", parcel=parcel, intent_continues=True) for parcel in ("PK-1", "PK-2")))
        bot.main.respond = lambda body: say("Next.") if results(body) else both
        await bot.say("alice", "flag PK-1 and PK-2 and whatever else they need")
        assert (await bot.heard("alice", "Nothing happens until you confirm"))["confirmation"]
        await idle(bot)
        assert sorted(bot.backend.ran) == [("flag", "PK-1"), ("flag", "PK-2")]


async def test_a_write_from_an_event_never_resumes_a_conversation(tmp_path):
    async with shop(tmp_path) as bot:
        origin = replace(InboxClient(bot.assistant, "api", "alice").origin, user="alice")
        door = ToolDispatcher(bot.assistant, RequestContext(origin=origin, language="en", waivable=False), Commit())
        assert not (await door.call("shop.flag", {"parcel": "PK-1"}, CallOptions(resume=True))).call.resume


async def test_a_refusal_is_repeated_under_the_tool_s_title(tmp_path):
    async with shop(tmp_path) as bot:
        bot.main.script(call("shop__cancel", parcel="PK-1"), say("Cancelled!"))
        assert "- Cancel a parcel (PK-1): Not done." in (await bot.say("bob", HARD)).text


@pytest.mark.parametrize(("claim", "corrected"), [("Cancelled!", True), ("Which parcel?", False)])
async def test_a_write_that_the_model_fumbled_is_not_left_looking_done(tmp_path, claim, corrected):
    async with shop(tmp_path) as bot:
        bot.main.script(call("shop__cancel", number="PK-1"), say(claim))
        assert ("- Cancel a parcel (PK-1): Not done." in (await bot.say("alice", HARD)).text) == corrected


@pytest.mark.parametrize("typed", ["b-4711", "Ｂ－４７１１"])
async def test_the_kept_words_hide_a_sensitive_value_however_it_was_typed(tmp_path, typed):
    async with shop(tmp_path, models=()) as bot:
        answer = await bot.say("alice", f"who holds this badge {typed}")
        assert answer.calls == [("shop.badge", "ok")]
        kept = (await bot.assistant.store.get(said_key("alice", answer["trace_id"]))).value
    assert "who holds this badge ***" in kept


async def test_a_fumbled_write_is_named_though_its_neighbour_went_through(tmp_path):
    async with shop(tmp_path) as bot:
        both = calls(call("shop__cancel", parcel="PK-1"), call("shop__cancel", number="PK-2"))
        bot.main.script(both, say("Both are on their way."), both, call("shop__cancel", parcel="PK-2"), say("Both."))
        assert "- Cancel a parcel (PK-2): Not done.\n" in (await bot.say("alice", HARD)).text
        assert "Not done" not in (await bot.say("carol", HARD)).text


@pytest.mark.parametrize(
    ("then", "told"),
    [
        ([call("shop__manifest", to="Bob"), say("On its way.")], False),
        ([say("Whom do you mean?")], False),
        ([say("Sent!")], True),
    ],
)
async def test_a_misspelt_recipient_is_news_only_if_the_model_passes_over_it(tmp_path, then, told):
    async with shop(tmp_path) as bot:
        bot.main.script(call("shop__manifest", to="Bobby"), *then)
        assert ("called Bobby" in (await bot.say("alice", "if it is ready, Bob wants the manifest")).text) == told


@pytest.mark.parametrize("page", ["2", 2.0])
async def test_a_page_is_turned_however_its_number_is_written(tmp_path, page):
    async with shop(tmp_path) as bot:
        bot.main.script(call("shop__parcels", result_page=page), say("There."))
        await bot.say("alice", HARD)
        assert results(bot.main.requests[-1])[0]["result"]["rows"][0] == {"parcel": "PK-705"}


async def test_a_change_that_was_not_made_is_not_claimed(tmp_path):
    claims = [
        "I've cancelled it. Anything else?",
        "Done, do you need more?",
        "PK-1 has been cancelled.",
        "已为您取消，还有别的吗？",
    ]
    async with shop(tmp_path) as bot:
        for claim in claims:
            bot.main.script(say(claim))
            assert claim not in (await bot.say("alice", HARD)).text
            await bot.say("alice", "reset")
        bot.main.script(call("shop__cancel", parcel="PK-1"), say("I've cancelled it."))
        answer = await bot.say("alice", HARD)
    assert answer.confirmation and "I've cancelled" not in answer.text
