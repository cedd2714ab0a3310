"""An undo is a new write with its own card: once, in time, and of one's own actions."""

import asyncio

import pytest

from tests.plans.stockroom import ids, items, propose, run, stockroom
from tests.turn.shop import idle, say_in_group


@pytest.fixture
async def bot(tmp_path):
    async with stockroom(tmp_path, {"tools": ["stock.credit"], "confirm": False}) as running:
        yield running


async def test_a_card_says_whether_it_can_be_undone(tmp_path):
    async with stockroom(tmp_path) as bot:
        assert '"undo" for 10 minutes' in (await bot.say("alice", "scrap CR-1")).text
        assert "cannot be undone" in (await bot.say("alice", "credit 5 on CR-1")).text


@pytest.mark.parametrize("words", ["undo", "undo that", "please revert CR-1", "撤销", "撤销刚才的操作"])
async def test_undo_has_its_own_card_and_audit_entry_and_works_once(bot, words):
    bot.stock.status["CR-1"] = "reserved"
    scrapped = (await bot.say("alice", "scrap CR-1")).confirmation
    await bot.decide("alice", scrapped)
    card = await bot.say("alice", words)
    assert card.confirmation and bot.stock.status["CR-1"] == "scrapped"
    await bot.decide("alice", card.confirmation)
    assert bot.stock.status["CR-1"] == "reserved"
    assert [each.detail.get("undoes") for each in await bot.audit("kind:call", "status:ok")].count(scrapped) == 1
    assert not (await bot.say("alice", words)).confirmation


async def test_two_cards_for_one_undo_run_it_once(bot):
    await bot.do("alice", "scrap CR-1")
    cards = [(await bot.say("alice", "undo", conversation=name)).confirmation for name in ("one", "other")]
    await asyncio.gather(*(bot.decide("alice", card) for card in cards))
    assert bot.stock.ran == [("scrap", "CR-1"), ("put back", "CR-1")]


async def test_an_undo_that_failed_can_be_tried_again(bot):
    await bot.do("alice", "scrap CR-1")
    for bot.stock.faults["CR-1"], status in (("failed", "error"), (None, "ok")):
        assert (await bot.do("alice", "undo")).calls == [("stock.scrap_undo", status)]


async def test_it_is_too_late_after_the_window_even_for_an_open_card(bot):
    await bot.do("alice", "scrap CR-1")
    bot.clock.ahead = 500
    card = await bot.say("alice", "undo")
    bot.clock.ahead = 601
    assert "too late" in (await bot.decide("alice", card.confirmation)).text
    assert "too late" in (await bot.say("alice", "undo")).text and len(bot.stock.ran) == 1


async def test_nobody_undoes_anothers_action_or_calls_the_inverse_by_itself(bot):
    await bot.do("alice", "scrap CR-1")
    assert "nothing of yours" in (await bot.say("carol", "undo CR-1")).text
    assert "scrap_undo" not in str(await bot.say("alice", "undo: scrap a crate CR-2", conversation="other"))


async def test_undo_never_skips_past_an_action_that_has_no_inverse(bot):
    await bot.do("alice", "scrap CR-1")
    await bot.say("alice", "credit 5 on CR-2")
    answer = await bot.say("alice", "undo")
    assert "cannot be undone" in answer.text and not answer.confirmation


async def test_a_plan_is_undone_in_reverse_and_only_where_it_succeeded(bot):
    bot.stock.faults["CR-2"] = "failed"
    await run(bot, await propose(bot, f"scrap {ids(1, 4)}"))
    card = await propose(bot, "undo")
    assert [item[0] for item in items(card)] == ["CR-4", "CR-3", "CR-1"]
    await run(bot, card)
    assert bot.stock.ran[4:] == [("put back", crate) for crate in ("CR-4", "CR-3", "CR-1")]


async def test_a_declared_inverse_takes_its_arguments_from_expressions_and_is_never_waived(tmp_path):
    undo = {"tool": "stock.credit", "args": {"crate": "args.crate", "amount": "2 * 3"}}
    waived = {"tools": ["stock.credit"], "confirm": False}
    async with stockroom(tmp_path, waived, tools=[{"name": "stock.scrap", "undo": undo}]) as bot:
        await bot.do("alice", "scrap CR-1")
        assert items(await bot.say("alice", "undo")) == [("CR-1", 6)] and len(bot.stock.ran) == 1


@pytest.mark.parametrize("words", ["what did I do today?", "我今天做了什么"])
async def test_a_person_can_list_their_own_actions(bot, words):
    await bot.do("alice", "scrap CR-1")
    await bot.do("carol", "scrap CR-2")
    told = (await bot.say("alice", words)).text
    assert "CR-1" in told and "CR-2" not in told
    assert "CR-1" not in await say_in_group(bot, "alice", words)
    assert "CR-1" not in (await bot.say("alice", "what did I do yesterday")).text


@pytest.mark.parametrize("granted", [True, False])
async def test_a_hidden_field_that_an_undo_needs_is_shown_nowhere(tmp_path, granted):
    undo = {"tool": "stock.credit", "args": {"crate": "args.crate", "amount": "preview.weight"}}
    tools = [{"name": "stock.scrap", "undo": undo, "preview": "stock.get"}]
    async with stockroom(tmp_path, {"tools": ["stock.get"], "hide": ["weight"]}, tools=tools) as bot:
        bot.stock.weight = 987.25
        await bot.do("alice", "scrap CR-1")
        if not granted:
            await bot.edit('"stock.*"', '"stock.get"')
        answer = await bot.say("alice", "undo")
        assert bool(answer.confirmation) == granted and "987.25" not in f"{answer} {await bot.audit('kind:call')}"


async def test_undo_takes_several_items_an_exception_and_an_oops(tmp_path):
    async with stockroom(tmp_path) as bot:
        await run(bot, await propose(bot, "scrap CR-1, CR-2, CR-3"))
        for words, expected in {
            "undo CR-1 and CR-3": {"CR-1", "CR-3"},
            "undo except CR-3": {"CR-1", "CR-2"},
            "oops, take that back": {"CR-1", "CR-2", "CR-3"},
            "搞错了，撤销": {"CR-1", "CR-2", "CR-3"},
        }.items():
            card = await propose(bot, words)
            assert {each["params"]["crate"] for each in card["calls"]} == expected, words
            await bot.decide("alice", card.confirmation, "cancel")


async def test_undo_after_a_card_drops_that_card_and_leaves_earlier_actions(tmp_path):
    async with stockroom(tmp_path) as bot:
        await bot.do("alice", "scrap CR-1")
        await idle(bot)
        card = await bot.say("alice", "scrap CR-2")
        assert not (await bot.say("alice", "undo")).confirmation
        assert (await bot.decide("alice", card.confirmation)).status == 409
