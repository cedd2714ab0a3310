"""A watch is confirmed on a card, silent until true, and ends once it fires or expires."""

import pytest

from reachbot._calls.scheduled.schedules import listed, own_key
from reachbot._calls.scheduled.unattended import UNATTENDED
from reachbot._store.protocol import Commit
from tests.harness import until
from tests.plans.stockroom import stockroom
from tests.turn.shop import idle


@pytest.fixture
async def bot(tmp_path):
    async with stockroom(tmp_path) as running:
        yield running


async def watches(bot):
    return await listed(bot.assistant, own_key("alice"))


async def check(bot):
    """Bring the next check forward, and return what Alice heard from it."""
    (stored,), cursor, commit = await watches(bot), (await bot.replies("alice"))["cursor"], Commit()
    stored.due = due = bot.clock()
    stored.arm(commit)
    await bot.assistant.store.commit(commit)

    async def has_come_due():
        return all(each.last_due == due for each in await watches(bot))

    async def has_run():
        return not await bot.assistant.store.backlog(UNATTENDED)

    await until(has_come_due)
    await until(has_run)
    await idle(bot)
    return "\n".join(reply["text"] for reply in (await bot.replies("alice", cursor))["replies"])


@pytest.mark.parametrize(
    "words", ["tell me when CR-1 ships", "let me know once CR-1 is shipped", "notify me when CR-1 changes"]
)
async def test_a_watch_is_silent_until_it_fires_and_then_ends(bot, words):
    card = await bot.say("alice", words)
    assert await watches(bot) == []
    await bot.decide("alice", card.confirmation)
    assert await check(bot) == ""
    bot.stock.status["CR-1"] = "shipped"
    assert "you asked to be told" in await check(bot) and await watches(bot) == []


async def test_a_threshold_is_passed_and_not_only_reached(bot):
    await bot.do("alice", "tell me if the weight of CR-1 passes 1,000")
    bot.stock.weight = 1000
    assert await check(bot) == ""
    bot.stock.weight = 1001
    assert "when weight is over 1,000" in await check(bot)


async def test_what_is_so_already_needs_no_watch_and_a_question_is_no_watch(bot):
    bot.stock.status["CR-1"] = "shipped"
    for words in ("tell me when CR-1 ships", "tell me if CR-2 has shipped", "tell me when CR-2 was shipped"):
        assert not (await bot.say("alice", words)).confirmation


async def test_an_unclear_figure_is_asked_about_and_a_hidden_one_cannot_be_watched(tmp_path):
    async with stockroom(tmp_path, {"tools": ["stock.get"], "for_roles": ["reader"], "hide": ["cost"]}) as bot:
        assert "I can watch: weight, cost" in (await bot.say("alice", "tell me if CR-1 passes 500")).text
        assert "when cost" not in (await bot.say("bob", "tell me if the cost of CR-1 passes 5")).text


async def test_a_watch_says_that_it_has_expired(bot):
    await bot.do("alice", "tell me when CR-1 ships")
    (stored,), commit = await watches(bot), Commit()
    stored.plan = stored.plan.model_copy(update={"watch": stored.plan.watch.model_copy(update={"expires": 1.0})})
    stored.save(commit)
    await bot.assistant.store.commit(commit)
    assert "has expired" in await check(bot) and await watches(bot) == []


async def test_a_watch_shows_nothing_once_the_right_is_gone(bot):
    await bot.do("alice", "tell me when CR-1 ships")
    await bot.edit('"stock.*"', '"stock.crates"')
    bot.stock.status["CR-1"] = "shipped"
    assert "you asked to be told" not in await check(bot)


async def test_watches_are_listed_and_cancelled_like_schedules(bot):
    await bot.do("alice", "tell me when CR-1 ships")
    (stored,) = await watches(bot)
    assert stored.name in (await bot.say("alice", "my watches")).text
    assert stored.name not in (await bot.say("carol", "my watches")).text
    await bot.say("alice", f"cancel watch {stored.name}")
    assert await watches(bot) == []


@pytest.mark.parametrize(
    ("words", "op", "value"),
    [
        ("tell me when CR-1 has shipped", "in", ("shipped",)),
        ("tell me when CR-1 ships or is scrapped", "in", ("shipped", "scrapped")),
        ("tell me when CR-1 is no longer stored", "notin", ("stored",)),
        ("keep an eye on CR-1", "notin", ("stored",)),
        ("帮我盯着 CR-1", "notin", ("stored",)),
        ("tell me when there are more than 20 stored crates", "gt", 20),
    ],
)
async def test_every_part_of_a_condition_is_kept(bot, words, op, value):
    await bot.do("alice", words)
    assert [(each.plan.watch.op, each.plan.watch.value) for each in await watches(bot)] == [(op, value)]


async def test_each_thing_that_is_named_gets_a_watch_and_all_can_be_ended_at_once(bot):
    for reply in (await bot.say("alice", "tell me when CR-1 and CR-2 ship"))["replies"]:
        await bot.decide("alice", reply["confirmation"]["id"])
    assert sorted(each.plan.arguments["crate"] for each in await watches(bot)) == ["CR-1", "CR-2"]
    await bot.say("alice", "cancel all my watches")
    assert await watches(bot) == []
