"""A model reads what a schedule is to do, where the matcher cannot."""

from datetime import UTC, datetime, timedelta

import pytest

from reachbot._calls.scheduled.schedules import listed, own_key
from tests.automation.company import company, traced
from tests.fakes.model import FakeModel, call, calls, fail, say
from tests.harness import running_bot
from tests.turn.shop import shop

VAGUE = "every Monday at 9 let me know whereabouts PK-7 has got to, roughly"


async def plans(bot, user="alice"):
    return [
        (each.plan.timing.cron, each.plan.tool, each.plan.arguments)
        for each in await listed(bot.assistant, own_key(user))
    ]


@pytest.mark.parametrize("text", [VAGUE, "每周一早上九点告诉我 PK-7 这一件走到啥地界了"])
async def test_the_models_call_is_scheduled_after_a_click_and_does_not_run_now(tmp_path, text):
    async with shop(tmp_path) as bot:
        bot.main.script(call("shop__track", number="PK-7"), call("shop__track", parcel="pk-7"))
        await bot.do("alice", text)
        assert await plans(bot) == [("0 9 * * 1", "shop.track", {"parcel": "PK-7"})]
        assert len(bot.main.requests) == 2 and bot.backend.ran == []


@pytest.mark.parametrize(
    ("words", "period", "kept"),
    [("yesterday", None, "yesterday"), ("lately", "last week", "last week"), ("lately", None, None)],
)
async def test_a_period_stays_relative_or_is_not_scheduled(tmp_path, words, period, kept):
    async with FakeModel() as model:
        config = company(tmp_path, f"models: {{main: {model.settings()}}}")
        async with running_bot(tmp_path, config) as bot:
            model.call("shop__takings", period=period or str((datetime.now(UTC) - timedelta(1)).date()))
            asked = await bot.say("alice", f"every day at 9 tell me how much came over the counter {words}")
            assert len(model.requests) == 1 and traced(tmp_path) == []
            if asked.confirmation:
                await bot.decide("alice", asked.confirmation)
            assert [arguments.get("period") for *_, arguments in await plans(bot)] == [kept] * bool(kept), asked.text


async def test_a_guess_is_asked_for_and_the_answer_completes_the_schedule(tmp_path):
    async with shop(tmp_path) as bot:
        bot.main.script(call("shop__track", parcel="PK-99"))
        assert (await bot.say("alice", VAGUE)).confirmation is None
        await bot.do("alice", "PK-8")
        assert await plans(bot) == [("0 9 * * 1", "shop.track", {"parcel": "PK-8"})]


@pytest.mark.parametrize("trouble", [say("Sure, every Monday!"), fail(400)])
async def test_the_matchers_reading_stands_if_the_model_has_none(tmp_path, trouble):
    async with shop(tmp_path) as bot:
        bot.main.script(trouble)
        answer = await bot.say("alice", "send me a zebra every Monday")
        assert answer.text.startswith("What should I do") and not bot.main.answers


@pytest.mark.parametrize(
    ("reading", "told"),
    [
        (calls(call("shop__track", parcel="PK-7"), call("shop__parcels")), "one request"),
        (call("shop__cancel", parcel="PK-7"), "permission"),
    ],
)
async def test_only_one_permitted_call_can_be_scheduled(tmp_path, reading, told):
    async with shop(tmp_path) as bot:
        bot.main.script(reading)
        answer = await bot.say("bob", VAGUE)
        assert told in answer.text and answer.confirmation is None and bot.backend.ran == []


async def test_what_the_matcher_is_sure_of_needs_no_model(tmp_path):
    async with shop(tmp_path) as bot:
        await bot.do("alice", "track PK-7 every Monday at 9")
        assert bot.main.requests == []
