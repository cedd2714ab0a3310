import re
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


async def test_only_the_parser_goes_on_from_its_own_query(bot):
    await bot.say("alice", "how many pending orders by customer")
    for text in ("sort by colour", "only the west", "what about the pending ones"):
        answer = await bot.say("alice", text)
        assert "'op'" not in answer.text and "not a valid" not in answer.text


async def test_a_place_in_a_list_is_the_row_that_was_shown_and_its_customer_is_not_everybody(bot):
    listed = await bot.say("alice", "orders over $1000")
    second = listed["replies"][0]["tables"][0]["rows"][1][0]
    answer = await bot.say("alice", "what's the second one")
    assert answer.calls == [("orders.get", "ok")] and second in answer.text
    assert second in (await bot.say("alice", "who's the customer")).text


async def test_a_correction_voids_the_card_before_it_and_a_second_request_does_not(bot):
    for first, then, left in (
        ("refund 100 on SO-2025-00004", "actually make it 50", 1),
        ("给SO-2025-00004退30", "改成20", 1),
        ("cancel SO-2025-00001", "sorry I meant SO-2025-00002", 1),
        ("cancel SO-2025-00001", "SO-2025-00002 too", 2),
    ):
        cards = [(await bot.say("alice", text, conversation=then)).confirmation for text in (first, then)]
        still_open = [card for card in cards if (await bot.decide("alice", card, "cancel")).status == 200]
        assert still_open == cards[-left:], then


async def test_a_result_that_cannot_be_emailed_is_offered_in_chat(bot):
    await bot.say("carol", "sales by product")
    for text, note in (("email that to dave", "only send it in chat"), ("用邮件发给陈经理", "只能发到聊天里")):
        card = await bot.say("carol", text)
        assert card.calls == [("results.send", "pending")] and note in card.text


async def test_both_means_the_last_two_and_never_one(bot):
    await bot.say("alice", "where is SO-2025-00001")
    assert (await bot.say("alice", "cancel both")).calls == []
    for text in ("where is SO-2025-00001", "where is SO-2025-00002"):
        await bot.say("alice", text, conversation="two")
    card = await bot.say("alice", "cancel both of them", conversation="two", plan=True)
    assert card.calls == [("orders.cancel", "pending")] * 2


async def test_a_range_or_a_grouping_that_a_tool_lacks_is_named(bot):
    for text, words in (
        ("where are SO-2025-00001 to SO-2025-00004", "SO-2025-00001 to SO-2025-00004"),
        ("查SO-2025-00001到SO-2025-00004", "SO-2025-00001到SO-2025-00004"),
        ("orders this week by region", "by region"),
    ):
        asked = await bot.say("bob", text, conversation=text)
        assert asked.calls == [] and words in asked.text, text


async def test_a_watch_takes_an_everyday_word_for_a_state(bot):
    for text in ("tell me when SO-2025-00003 arrives", "SO-2025-00002到货了告诉我", "今天销售额过1万告诉我"):
        assert (await bot.say("alice", text, conversation=text)).confirmation, text


async def test_a_watch_for_a_change_is_on_the_field_that_is_named_and_never_a_hidden_one(bot):
    text = "tell me when SO-2025-00002 total changes"
    assert "total" in (await bot.say("alice", text)).text.partition(":")[0].lower()
    assert "status" in (await bot.say("alice", "tell me when order SO-2025-00002 changes")).text.partition(":")[0]
    await bot.edit("and deny wins\n", "and deny wins\n      - {tools: [orders.get], hide: [total]}\n")
    assert not (await bot.say("alice", text)).confirmation


async def test_any_list_goes_to_a_page_and_back(bot):
    def rows(answer):
        return answer["replies"][0]["tables"][0]["rows"]

    for first, third, back in (("orders", "page 3", "previous page"), ("金额大于100的订单", "第3页", "上一页")):
        pages = [rows(await bot.say("alice", text)) for text in (first, "more", "more")]
        await bot.say("alice", first)
        assert rows(await bot.say("alice", third)) == pages[2] != pages[1]
        assert [rows(await bot.say("alice", back)) for _ in range(3)] == [pages[1], pages[0], pages[0]]
        assert "SO-" not in (await bot.say("alice", "page 999")).text


async def test_only_the_things_that_are_meant_are_put_on_a_card(bot):
    async def say(*texts):
        return [await bot.say("alice", text, conversation=" ".join(texts)) for text in texts][-1]

    listed = re.findall(r"SO-\d+-\d+", (await say("pending orders")).text)
    first, second, third = listed[:3]
    for text in ("cancel all but the first", "cancel the one before the third", "第一个以外的都取消", "取消倒数第二个"):
        assert not (await say("pending orders", text)).confirmation, text
    for text in ("cancel the order before {}", "cancel orders like {}", "取消 {} 以外的订单", "取消 {} 之前的订单"):
        assert not (await say(text.format(first))).confirmation, text
    for text in ("refund over 10 on {}", "refund up to 10 on {}", "{} 少退10", "{} 退款超过10"):
        assert not (await say(text.format(first))).confirmation, text
    for texts, wanted in (
        (("pending orders", "cancel the first and the third"), {first, third}),
        (("pending orders", "取消前两个"), {first, second}),
        ((f"cancel {first} and refund {second}", "20"), {first, second}),
    ):
        card = await say(*texts)
        assert card.confirmation, texts
        assert set(re.findall(r"SO-\d+-\d+", card.text)) == wanted, texts


async def test_questions_about_the_data_keep_their_sense(bot, tmp_path):
    async def say(*texts):
        return [await bot.say("alice", text, conversation=" ".join(texts)) for text in texts][-1].text

    with closing(sqlite3.connect(tmp_path / "orders.db")) as database:
        (refunds,) = database.execute("SELECT count(*) FROM orders WHERE refunded > 0").fetchone()
        pending = database.execute("SELECT order_no, buyer, amount FROM orders WHERE state IN ('new', 'paid')")
        pending = pending.fetchall()
    for text in ("how many refunds", "有多少笔退款", "退款次数"):
        assert f"| {refunds} |" in await say(text), text
    assert "> 1000" in await say("金额过千的订单")
    large = await say("把所有金额大于500的待发货订单取消")
    assert f"× {sum(amount > 500 for *_, amount in pending)}" in large
    for text in ("who are the customers", "客户是谁"):
        assert "pending" in await say("pending orders", text), text
    order = pending[0][0]
    for text in ("what products are in it", "which rep", "里面有什么产品"):
        assert order in await say(f"where is {order}", text), text
    assert "30 days" in await say(f"where is {order}", "what is the return policy")
    for text in ("you sent me the wrong item", "hi, ordered boots 2 weeks ago and still nothing, any news?"):
        assert "I can work out" not in await say(text), text


async def test_a_share_and_an_order_that_is_not_shipped_are_read_as_such(bot):
    assert "share" in (await bot.say("alice", "what % of orders got cancelled this year")).text
    for text in ("value of the orders we haven't shipped yet", "青松文具还有没发货的单子吗"):
        assert "pending" in (await bot.say("alice", text, conversation=text)).text, text
    assert (await bot.say("alice", "what do those add up to", conversation="new")).calls == []
