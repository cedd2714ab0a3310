"""Messages that hold a request's words and values, and ask for something else."""

import pytest

from tests.intent.chat import A, B


@pytest.mark.parametrize(
    "text",
    [
        *(f"refund {A}, see ticket 482", f"{A}退款，客户电话13800138000", f"{A}退款，3号之前处理", f"refund {A} at 5"),
        *(f"{A} was $80, refund half", f"refund 10% of the $80 on {A}", f"{A}一共200元，退50"),
    ],
)
def test_a_number_that_may_not_be_the_sum_is_asked_about(chat, text):
    assert chat.asked(text) == ("orders.refund", "amount")


@pytest.mark.parametrize(
    "text", [f"refund 20 on {A}, see ticket 482", f"{A}退运费20", f"refund $20 on {A} for 2 items"]
)
def test_a_plain_sum_is_taken_beside_other_numbers(chat, text):
    assert chat.calls(text) == [("orders.refund", {"order_id": A, "amount": 20})]


@pytest.mark.parametrize(
    "talk",
    [
        *(f"thanks for cancelling {A}", f"{A}取消成功", f"refund of $20 went through for {A}", f"{A}无法取消"),
        *(f"ask Bob to cancel {A}", f"让小王去取消{A}", f"cancel {A} once Bob agrees", f"{A}没发货就取消"),
        *(f"before you cancel {A}, show it to me", f"refund {A} >> 等我5分钟", "restart printer at 6pm"),
        *("send Bob the report tomorrow", "send Bob the report every Monday", "send Bob the report for Kite Toys"),
        *("send the Q3 report to everyone but Bob", "get the sales report from Bob", "小王上周的业绩"),
        *(f"{A} >> send it to Bob", "pending orders >> 把这个发给小王"),
    ],
)
def test_no_write_is_proposed(chat, talk):
    assert chat.writes(*talk.split(" >> ")) == []


@pytest.mark.parametrize("text", ["未签收的订单", "非华东的订单", "sales in the north east", "上周前两天的销售额"])
def test_a_filter_is_not_made_from_part_of_a_phrase(chat, text):
    assert chat.calls(text) == []


def test_requests_in_a_stated_order(chat):
    assert chat.calls(f"先查{A}，再取消{B}") == [("orders.get", {"order_id": A}), ("orders.cancel", {"order_id": B})]
