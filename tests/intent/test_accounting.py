"""A read is answered only as far as the call accounts for the message and for what went before."""

from dataclasses import replace

import pytest

from tests.intent.chat import A, Chat, tool


@pytest.mark.parametrize(
    "talk",
    [
        *("my sales this month", "how much did I sell last month", "我的业绩", "这个月能卖多少", "如何查看销售额"),
        *("what sold the most last month", "which region has the most pending orders", "new customer orders"),
        *(f"tell the customer about {A}", f"{A}发货", "sales to October", "pending orders >> no east"),
        *("sales in October >> how many orders", "sales in May 2025 >> and June?", "去年10月的销售额 >> 9月呢"),
    ],
)
def test_known_words_in_a_new_request_are_no_direct_answer(chat, talk):
    assert not chat.say(*talk.split(" >> ")).direct


@pytest.mark.parametrize(
    "talk", ["I need the sales report", "给我上周的销售额", "east sales in May >> west sales last week", f"{A}发货了吗"]
)
def test_a_request_that_leaves_nothing_open_is_direct(chat, talk):
    assert chat.say(*talk.split(" >> ")).direct


@pytest.mark.parametrize(
    ("talk", "words"),
    [
        *(("sales next month", "next month"), ("明天的订单", "明天"), ("how much will we sell this month", "will")),
        *(
            ("sales by month", "by month"),
            ("pending orders, oldest first", "oldest first"),
            ("本月销售额，同比", "同比"),
        ),
        *(("pending orders >> export them", "pending"), ("“青松文具”的订单 >> 导出", "青松文具")),
    ],
)
def test_what_a_read_cannot_apply_is_named(chat, talk, words):
    decision = chat.say(*talk.split(" >> "))
    assert not decision.calls
    assert f"“{words}”" in decision.text


def test_a_tool_whose_examples_look_ahead_takes_a_period_to_come():
    examples = ["my meetings last week", "meetings yesterday", "meetings tomorrow"]
    chat = Chat.about(tool("meetings", examples=examples, required=[], period={"format": "period"}))
    assert chat.calls("my meetings next week") == [("meetings", {"period": "next week"})]


@pytest.mark.parametrize(
    ("talk", "name", "params"),
    [
        ("9月销售额 >> 导出来", "reports.export", {"period": "9月"}),
        ("east sales in May >> export it for June", "reports.export", {"period": "June", "region": "East"}),
        ("east orders >> how many are pending", "orders.list", {"region": "East", "status": "pending"}),
        ("华东上周的订单 >> 销售额呢", "reports.sales", {"region": "East", "period": "上周"}),
        ("sales in May >> list all orders", "orders.list", {}),
        ("is the printer up >> how is the cpu", "ops.status", {}),
    ],
)
def test_filters_carry_over_to_a_message_that_builds_on_them(chat, talk, name, params):
    assert chat.calls(*talk.split(" >> ")) == [(name, params)]


@pytest.mark.parametrize("text", ["orders for this customer", "这个客户的订单"])
def test_a_filter_that_is_only_pointed_at_is_asked_for(chat, text):
    assert chat.asked(text) == ("orders.list", "customer")


@pytest.mark.parametrize("text", ["10月前的订单", "orders until October"])
def test_the_time_before_a_month_is_not_that_month(chat, text):
    assert chat.asked(text) == ("orders.list", "period")


@pytest.mark.parametrize("text", ["sales last month", "send last month's report to me"])
def test_a_period_is_named_where_the_table_has_no_dates(company, text):
    def undated(spec):
        kept = {name: schema for name, schema in spec.properties.items() if name not in ("period", "region")}
        return replace(spec, parameters={**spec.parameters, "properties": kept})

    assert "I can't apply “last month" in Chat.about(*map(undated, company[1])).say(text).text


@pytest.mark.parametrize(
    "text",
    [
        *(f"{A}补收20元", f"{A}收款50元", f"{A}补差价20元", f"cancel the cancellation of {A}", f"撤销{A}的取消"),
        *(f"undo the $20 refund on {A}", "cancel the restart of the printer", f"cancel the invoice for {A}"),
        f"把{A}的发票作废",
    ],
)
def test_the_reverse_of_a_write_or_of_something_else_proposes_none(chat, text):
    assert not chat.writes(text)
