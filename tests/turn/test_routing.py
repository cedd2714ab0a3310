import json

import pytest

from reachbot._cli.sample import write_sample
from tests.fakes.model import FakeModel, call, fail, say
from tests.harness import TOKEN, running_bot
from tests.turn.shop import offered, shop

CHATTY = "cancel PK-1, the buyer has moved"


async def test_a_plain_write_draws_its_card_with_no_model(tmp_path):
    async with shop(tmp_path) as bot:
        asked = await bot.say("alice", "cancel PK-1")
        assert asked.confirmation
        assert (bot.main.requests, bot.backend.ran) == ([], [])


@pytest.mark.parametrize(
    ("text", "top"), [("flag PK-1", {}), (CHATTY, {}), ("cancel PK-1", {"intent": {"direct_answers": False}})]
)
async def test_a_waived_or_wordy_write_goes_to_the_model(tmp_path, text, top):
    async with shop(tmp_path, top=top) as bot:
        bot.main.script(say("Are you sure?"))
        assert (await bot.say("alice", text)).text == "Are you sure?"
        assert bot.backend.ran == []


@pytest.mark.parametrize(
    ("wrong", "choices"),
    [
        ([call("shop__flag", parcel="PK-1")], 2),
        ([call("shop__parcels", intent_confidence=0.3)], 2),
        ([call("shop__cancel", parcel="PK-99")], 1),
        ([call("shop__track", parcel="PK-1"), say("It is in Leeds.")], 1),
        ([say("Done.")], 1),
        ([call("shop__cancel", parcel="the parcel"), say("That failed.")], 1),
        ([call("shop__cancel", parcel="PK-1", why="moved"), say("That failed.")], 1),
    ],
)
async def test_the_matchers_reading_is_offered_when_the_model_has_another(tmp_path, wrong, choices):
    async with shop(tmp_path) as bot:
        bot.main.script(*wrong)
        asked = await bot.say("alice", CHATTY)
        assert len(asked.choices) == choices and "Done" not in asked.text
        assert ("flag", "PK-1") not in bot.backend.ran
        chosen = await bot.say("alice", "1")
        assert (chosen.calls, chosen["intent"]["params"]) == ([("shop.cancel", "pending")], {"parcel": "PK-1"})


async def test_the_models_reading_can_be_chosen_too(tmp_path):
    async with shop(tmp_path) as bot:
        bot.main.script(call("shop__flag", parcel="PK-1"))
        await bot.say("alice", CHATTY)
        await bot.say("alice", "2")
        assert bot.backend.ran == [("flag", "PK-1")]


async def test_a_question_draws_no_card_on_the_models_word_alone(tmp_path):
    async with shop(tmp_path) as bot:
        bot.main.script(call("shop__cancel", parcel="PK-1"))
        asked = await bot.say("alice", "where is parcel PK-1, the buyer has moved?")
        assert (asked.confirmation, len(asked.choices)) == (None, 2)


async def test_a_read_on_the_way_to_the_same_write_raises_no_question(tmp_path):
    async with shop(tmp_path) as bot:
        bot.main.script(call("shop__track", parcel="PK-1"), call("shop__cancel", parcel="PK-1"), say("Your call."))
        asked = await bot.say("alice", CHATTY)
        assert asked.confirmation
        assert not asked.choices


async def test_a_simple_request_goes_to_the_light_model_and_a_hard_one_to_the_main(tmp_path):
    async with shop(tmp_path, models=("main", "light")) as bot:
        bot.main.respond, bot.light.respond = lambda body: "Main?", lambda body: "Light?"
        assert (await bot.say("alice", CHATTY)).text == "Light?"
        assert (await bot.say("carol", "if PK-1 is still in Leeds, work out what to do")).text == "Main?"


@pytest.mark.parametrize(
    "slip", [fail(400, "No."), call("shop__cancel", parcel="the usual"), call("shop__nothing"), say("Done.")]
)
async def test_the_main_model_takes_over_what_the_light_one_gets_wrong(tmp_path, slip):
    async with shop(tmp_path, models=("main", "light")) as bot:
        bot.light.script(slip)
        bot.main.script(call("shop__cancel", parcel="PK-1"), say("Your call."))
        assert (await bot.say("alice", CHATTY)).confirmation
        assert len(bot.light.requests) == 1


async def test_prompts_begin_alike_and_leave_out_far_off_tools(tmp_path):
    async with shop(tmp_path, top={"intent": {"direct_answers": False}}) as bot:
        bot.main.respond = lambda body: "Which?"
        await bot.say("alice", "cancel PK-1")
        await bot.say("carol", "please cancel PK-2")
        first, second = bot.main.requests
        assert json.dumps(first["tools"]) == json.dumps(second["tools"])
        assert list(offered(first)) == sorted(offered(first))
        assert {"find_tools", "shop__cancel"} <= offered(first).keys()
        assert "shop__locker" not in offered(first)


async def test_a_clear_write_is_asked_for_its_identifier_with_no_model(tmp_path):
    async with shop(tmp_path) as bot:
        await bot.say("alice", "please cancel the parcel")
        assert (await bot.say("alice", "PK-1")).calls == [("shop.cancel", "pending")] and bot.main.requests == []


async def test_with_all_direct_answers_a_reason_needs_no_model_but_advice_and_a_waived_write_do(tmp_path):
    async with shop(tmp_path, top={"intent": {"direct_answers": "all"}}) as bot:
        assert (await bot.say("alice", CHATTY)).confirmation
        assert (await bot.say("alice", "where is parcel PK-2, urgent")).calls == [("shop.track", "ok")]
        assert bot.main.requests == []
        for text in ("where is parcel PK-2 and should I worry", "flag PK-1"):
            bot.main.script(say("Are you sure?"))
            assert (await bot.say("alice", text, conversation=text)).text.startswith("Are you sure?")


async def test_a_follow_up_to_a_models_own_words_is_not_put_on_an_older_result(tmp_path):
    async with shop(tmp_path) as bot:
        await bot.say("alice", "where is PK-1")
        assert (await bot.say("alice", "and PK-2?")).calls == [("shop.track", "ok")]
        bot.main.script(say("It was heavy."), say("That one too."))
        await bot.say("alice", "make up a story on the weight of things")
        assert (await bot.say("alice", "and PK-3?")).text.startswith("That one too.")


async def test_a_call_that_the_model_spoilt_with_an_argument_of_its_own_is_offered_without_it(tmp_path):
    config = write_sample(tmp_path).read_text()
    config = config.replace('# api: {type: api, token: "${API_TOKEN}"}', f"api: {{type: api, token: {TOKEN}}}")
    async with (
        FakeModel() as model,
        running_bot(tmp_path, f"{config}\nmodels: {{main: {json.dumps(model.settings())}}}") as bot,
    ):
        model.call("orders__get", order_id="SO-2025-00002", region="East").say("I found no such order.")
        await bot.say("alice", "where is SO-2025-00002, and should I worry")
        assert "pending" in (await bot.say("alice", "1")).text
        model.call("orders__get", order_id="SO-2025-09999").say("I found no such order.")
        assert not (await bot.say("alice", "where is SO-2025-09999, and should I worry")).choices
