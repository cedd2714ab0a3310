"""Plans, undo and watches in the sample company, in both languages."""

import pytest

from reachbot._calls.scheduled.schedules import listed, own_key
from reachbot._cli.sample import write_sample
from tests.harness import TOKEN, running_bot
from tests.plans.stockroom import items, propose, run


@pytest.fixture
async def bot(tmp_path):
    config = write_sample(tmp_path).read_text().partition("    schedules:")[0]
    config = config.replace("web: {type: web}", f"api: {{type: api, token: {TOKEN}, approvals: true}}")
    async with running_bot(tmp_path, config) as running:
        yield running


async def test_all_that_match_are_the_rows_that_the_same_list_shows(bot):
    shown = await bot.say("alice", "list pending orders for 白鹭茶行")
    expected = [(row[0],) for row in shown["replies"][0]["tables"][0]["rows"]]
    for words in (
        "cancel all pending orders for 白鹭茶行",
        "取消白鹭茶行所有待处理订单",
        "取消白鹭茶行的所有待发货订单",
        "把白鹭茶行的待发货订单全部取消",
    ):
        card = await propose(bot, words, conversation=words)
        assert items(card) == expected != [], (words, card.text)
        await bot.decide("alice", card.confirmation, "cancel")


@pytest.mark.parametrize("words", ["cancel the duplicates in this list", "把这些大额订单取消"])
async def test_a_description_of_some_rows_does_not_cancel_them_all(bot, words):
    await bot.say("alice", "list pending orders")
    assert not (await propose(bot, words)).confirmation


async def test_cancelled_orders_are_reopened_as_they_were(bot):
    await run(bot, await propose(bot, "cancel SO-2025-00001, SO-2025-00002 and SO-2025-00003"))
    assert "2 done" in (await run(bot, await propose(bot, "undo")))["text"]
    assert "is pending" in (await bot.say("alice", "where is SO-2025-00002")).text


@pytest.mark.parametrize(
    ("words", "op", "value"),
    [
        ("tell me when SO-2025-00001 ships", "in", ("shipped", "delivered")),
        ("SO-2025-00001 发货了告诉我", "in", ("shipped", "delivered")),
        ("tell me if today's sales pass 10,000", "gt", 10_000),
        ("今天的销售额超过1万就通知我", "gt", 10_000),
    ],
)
async def test_a_watch_waits_for_what_was_asked(bot, words, op, value):
    await bot.do("alice", words)
    (stored,) = await listed(bot.assistant, own_key("alice"))
    assert (stored.plan.watch.op, stored.plan.watch.value) == (op, value)


@pytest.mark.parametrize("words", ["I want to refund an order", "refund", "我要退款", "I'd like to refund a customer"])
async def test_a_wish_to_refund_is_no_question_about_refunds(bot, words):
    assert (await bot.say("alice", words))["intent"]["tool"] == "orders.refund"
    assert (await bot.say("carol", words)).calls == [("orders.refund", "denied")]


@pytest.mark.parametrize("words", ["refunds last month", "上个月的退款", "退款总额"])
async def test_a_question_about_refunds_is_no_wish_to_refund(bot, words):
    for user in ("alice", "carol"):
        assert (await bot.say(user, words)).calls == [("data.query", "ok")]
