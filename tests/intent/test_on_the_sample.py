import sqlite3
from contextlib import closing

import pytest

from reachbot._cli.sample import write_sample
from tests.harness import TOKEN, running_bot


@pytest.fixture
async def bot(tmp_path):
    text = write_sample(tmp_path).read_text()
    api = f"api: {{type: api, token: {TOKEN}}}"
    async with running_bot(tmp_path, text.replace('# api: {type: api, token: "${API_TOKEN}"}', api)) as bot:
        yield bot


async def test_all_orders_are_exported(bot, tmp_path):
    with closing(sqlite3.connect(tmp_path / "orders.db")) as database:
        (count,) = database.execute("SELECT count(*) FROM orders").fetchone()
    await bot.say("carol", "export all orders")
    await bot.heard("carol", f"{count} orders")


async def test_the_end_of_a_period_is_not_that_period_to_any_tool(bot):
    for text in ("sales by October", "到10月的销售额"):
        assert (await bot.say("carol", text, conversation=text)).calls == []


async def test_someone_who_may_only_read_a_report_can_have_it_daily(bot):
    card = await bot.say("carol", "send me a daily sales report")
    assert card.confirmation
    assert "Show sales" in str(card)


async def test_disabling_someone_learns_no_tool_again(bot, monkeypatch):
    monkeypatch.setattr("reachbot._intent.catalog.Ranker", None)
    await bot.edit("bob: {name: Bob Miller,", "bob: {disabled: true, name: Bob Miller,")
    assert "Bob" in (await bot.say("alice", "send the sales report to Bob")).text
    assert "bob" not in {recipient.id for recipient in bot.assistant.directory.recipients}


async def test_a_wish_with_no_order_offers_the_likely_ones(bot):
    asked = await bot.say("alice", "I need to cancel an order")
    assert len(asked.choices) == 3
    card = await bot.say("alice", "1")
    assert card.confirmation
    assert "Status: pending" in card.text
