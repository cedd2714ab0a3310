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


async def test_other_talk_in_the_words_of_the_data_gets_no_data(bot):
    for text in (
        *("what is your name", "are you good", "in which cases can I ask for a refund?", "how do refunds work"),
        *("I need to add an item to order SO-2025-00002", "thanks for the sales report", "the status of a refund"),
        *("can you look up an order", "我想查个订单", "能退款吗", "给青松文具下个单", "I bought the wrong thing"),
    ):
        answer = await bot.say("alice", text, conversation=text)
        assert not [tool for tool, _ in answer.calls if tool.startswith("data.")], text
        assert "I can work out" not in answer.text and "我可以统计" not in answer.text, text


async def test_all_but_some_leaves_those_out(bot):
    assert "status is not cancelled" in (await bot.say("alice", "all orders but the cancelled ones")).text


async def test_a_pointer_to_nothing_is_not_dropped(bot):
    for text in ("orders for this customer", "sales for that region", "how much did they sell", "这个客户的订单"):
        assert (await bot.say("alice", text, conversation=text)).calls == [], text


async def test_a_lookup_keeps_a_message_unless_only_the_data_knows_a_word_of_it(bot):
    for text, tools in {
        "what's going on with SO-2025-00087? The customer just called.": ["orders.get"],
        "SO-2025-00213几号到货": ["orders.get"],
        "look up SO-2025-00187 then give me this week's sales": ["orders.get", "reports.sales"],
        "what products are in SO-2025-00004": ["data.list"],
        "how many customers placed an order in March": ["data.query"],
        "can I get a list of customers": ["data.list"],
        "最大的一笔订单": ["data.list"],
    }.items():
        assert [tool for tool, _ in (await bot.say("alice", text, conversation=text)).calls] == tools, text


async def test_a_declined_question_still_offers_the_tool_that_nearly_serves_it(bot):
    asked = await bot.say("alice", "I'm putting slides together and need total sales for last quarter")
    assert asked.calls == [] and "slides" in asked.text and "Do you mean “Show sales: last quarter”?" in asked.text
    assert (await bot.say("alice", "yes")).calls == [("reports.sales", "ok")]
