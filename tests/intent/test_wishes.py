import pytest

from tests.intent.chat import A, Chat, tool


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Hi! I placed an order a few days ago and was wondering where it is", "orders.get"),
        ("hey there i'd like to cancel an order i placed this morning", "orders.cancel"),
        ("I don't know how to cancel my order", "orders.cancel"),
        ("how do I cancel my order", "orders.cancel"),
        ("I don't want my order anymore", "orders.cancel"),
        ("Hi, the boots I received are damaged and I'd like a refund", "orders.refund"),
        ("怎么申请退款", "orders.refund"),
    ],
)
def test_a_clear_wish_is_asked_for_its_identifier(chat, text, name):
    assert chat.asked(text) == (name, "order_id")


def test_the_question_names_a_write_that_was_only_asked_about(chat):
    assert "Cancel an order" in chat.say("how do I cancel my order").text
    assert chat.calls(A) == [("orders.cancel", {"order_id": A})]


@pytest.mark.parametrize(
    "text", ["how do I cancel my flight", "can I cancel my gym pass", "how long does a refund take", "会员怎么取消"]
)
def test_a_wish_for_something_else_is_asked_for_no_order(chat, text):
    decision = chat.say(text)
    assert not decision.calls
    assert not (decision.question and decision.question.argument)


def test_a_story_that_ends_in_a_wish_is_that_wish(chat):
    assert chat.asked(f"{A} arrived broken, I want my money back") == ("orders.refund", "amount")
    assert chat.writes(f"I can't pay for {A}, I need to cancel it") == ["orders.cancel"]


def test_a_name_beside_the_number_that_was_asked_for_is_left_out(chat):
    decision = chat.say("cancel my order", f"Joan Price, order id: {A}")
    assert list(decision.calls) == [("orders.cancel", {"order_id": A})]
    assert "Joan Price" in decision.text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"cancel {A} kite toys", "kite toys"),
        (f"acme cancel {A}", "acme"),
        (f"cancel acme order {A}", "acme"),
        (f"where is {A} acme", "acme"),
        (f"取消{A}青松文具", "青松文具"),
        (f"查一下{A}青松文具", "青松文具"),
    ],
)
def test_a_name_with_no_capital_and_no_cue_is_named(chat, text, words):
    assert words in chat.say(text).text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"refund 50 on {A} archive it", "archive it"),
        (f"refund 50 on {A} email the customer", "email the customer"),
        (f"cancel {A} tell bob", "tell bob"),
        (f"取消{A}通知小王", "通知小王"),
    ],
)
def test_a_second_verb_with_no_joining_word_is_asked_about(chat, text, words):
    decision = chat.say(text)
    assert decision.kind == "ask"
    assert words in decision.text


@pytest.mark.parametrize("text", [f"has {A} left the depot", f"is there a tracking link for {A}?", f"{A}出库了吗"])
def test_the_wording_of_a_question_is_not_named(chat, text):
    decision = chat.say(text)
    assert (decision.kind, decision.text) == ("act", "")


@pytest.mark.parametrize("text", ["sales by October", "sales to October", "sales as of Friday", "到10月的销售额"])
def test_the_end_of_a_period_is_not_that_period(chat, text):
    assert chat.asked(text)[1] == "period"


def test_a_deadline_is_still_a_day():
    due = {"type": "string", "format": "date"}
    chat = Chat.about(tool("tasks.due", examples=["what is due by Monday", "tasks due by tomorrow"], day=due))
    assert chat.calls("what is due by today") == [("tasks.due", {"day": "2026-11-18"})]


def test_a_tool_keeps_all_its_examples_among_many_tools_with_few():
    words = [first + second for first in ("bar", "cor", "dul", "fen", "gim", "hov") for second in "abcdefghij"]
    others = [tool(f"other{number}", examples=[f"thing {number}"]) for number in range(100)]
    chat = Chat.about(tool("wide", examples=words), *others)
    assert all(chat.say(word).direct for word in words)


def test_a_message_that_is_one_of_a_tools_examples_is_not_cut_in_two(chat):
    assert chat.writes(f"{A} 取消错了，帮我恢复") == ["orders.reopen"]


def test_a_wish_that_describes_the_goods_is_asked_for_the_order(chat):
    for text, name in (
        ("please stop my order, i changed my mind", "orders.cancel"),
        ("I'd like to cancel my order for the blue lamp", "orders.cancel"),
        ("我想把昨天买的外套取消掉", "orders.cancel"),
        ("I want to return a jacket I bought", "orders.refund"),
        ("these shoes dont fit, need to return them", "orders.refund"),
    ):
        assert chat.afresh().asked(text) == (name, "order_id"), text


def test_the_question_stays_open_for_someone_who_lacks_the_number(chat):
    assert chat.say("where is my parcel", "i dont have the number").kind == "tell"
    assert chat.say("不记得单号了").kind == "tell"
    assert chat.calls(A) == [("orders.get", {"order_id": A})]


def test_a_clause_that_only_gives_the_number_is_no_second_request(chat):
    assert chat.calls(f"customer wants to cancel, order is {A}") == [("orders.cancel", {"order_id": A})]


def test_a_write_that_nobody_named_is_not_offered_first(chat):
    for text in (f"{A} customer called", f"exchange {A} for size 10", f"change address on {A}", f"{A} 改地址"):
        assert chat.afresh().say(text).tool == "orders.get", text
