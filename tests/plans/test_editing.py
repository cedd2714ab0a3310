"""Changing an open card in words, where there is no form."""

import pytest

from tests.plans.stockroom import items, stockroom


async def test_an_edit_voids_the_old_card_and_its_approvals(tmp_path):
    rule = {"tools": ["stock.credit"], "when": "args.amount > 500", "approvers": {"roles": ["finance"]}}
    async with stockroom(tmp_path, rule) as bot:
        old = await bot.say("alice", "credit 600 on CR-1")
        await bot.decide("alice", old.confirmation)
        approval = (await bot.heard("carol", "Approval needed"))["confirmation"]["id"]
        assert "amount" in (await bot.say("alice", f"edit {old.confirmation[:6]}")).text
        new = await bot.say("alice", "700")
        assert items(new) == [("CR-1", 700)] and (await bot.decide("carol", approval)).status == 409
        await bot.decide("alice", new.confirmation)
        assert bot.stock.ran == []


async def test_an_edit_that_is_dropped_leaves_the_card(tmp_path):
    async with stockroom(tmp_path) as bot:
        card = await bot.say("alice", "credit 20 on CR-1")
        await bot.say("alice", "edit the amount")
        await bot.say("alice", "where is CR-2")
        assert (await bot.decide("alice", card.confirmation)).calls == [("stock.credit", "ok")]


async def test_nobody_edits_anothers_card(tmp_path):
    async with stockroom(tmp_path) as bot:
        card = await bot.say("alice", "credit 20 on CR-1")
        assert "CR-1" not in (await bot.say("carol", f"edit {card.confirmation[:6]}")).text


async def test_another_request_of_the_same_tool_is_no_edit(tmp_path):
    async with stockroom(tmp_path) as bot:
        card = await bot.say("alice", "credit 20 on CR-1")
        await bot.say("alice", "edit the amount")
        await bot.say("alice", "credit 30 on crate CR-2")
        assert (await bot.decide("alice", card.confirmation)).calls == [("stock.credit", "ok")]


async def test_a_request_that_has_run_meanwhile_is_not_proposed_again(tmp_path):
    async with stockroom(tmp_path) as bot:
        card = await bot.say("alice", "credit 20 on CR-1")
        await bot.say("alice", "edit the amount")
        await bot.decide("alice", card.confirmation)
        assert not (await bot.say("alice", "30")).confirmation


@pytest.mark.parametrize("words", ["make it 6", "no, 6", "change the amount to 6", "改成 6"])
async def test_a_correction_voids_the_card_that_it_corrects(tmp_path, words):
    async with stockroom(tmp_path) as bot:
        old, new = await bot.say("alice", "credit 5 on CR-1"), await bot.say("alice", words)
        assert [(await bot.decide("alice", card.confirmation)).status for card in (old, new)] == [409, 200]
        assert bot.stock.ran == [("credit", "CR-1", 6)]


async def test_a_second_request_voids_nothing(tmp_path):
    async with stockroom(tmp_path) as bot:
        cards = [await bot.say("alice", words) for words in ("scrap CR-1", "and CR-2 too")]
        assert [(await bot.decide("alice", card.confirmation)).status for card in cards] == [200, 200]
