import pytest

from tests.intent.chat import NOW, A, B, C, Chat, tool


def cancel(order):
    return [("orders.cancel", {"order_id": order})]


@pytest.mark.parametrize("text", ["cancel it", "ok, please cancel that order", "取消它", "那就取消吧"])
def test_it_is_the_order_just_discussed(chat, text):
    decision = chat.say(f"where is {B}", f"where is {A}", text)
    assert list(decision.calls) == cancel(A)
    assert decision.continues


def test_it_is_not_an_order_from_before_a_change_of_subject(chat):
    decision = chat.say(f"where is {A}", "sales last week", "cancel it")
    assert (decision.kind, decision.choices) == ("ask", (A,))


@pytest.mark.parametrize(
    "reply", [B, B.lower(), "2", "２", "the second one", "the last one", "第二个", "00008", f"it's {B}"]
)
def test_with_several_candidates_it_asks_which(chat, reply):
    assert chat.say(f"where are {A} and {B}", "cancel it").choices == (A, B)
    assert chat.calls(reply) == cancel(B)


@pytest.mark.parametrize("reply", ["3", "yes", f"not {A}"])
def test_a_reply_that_picks_nothing_cancels_nothing(chat, reply):
    assert chat.writes(f"where are {A} and {B}", "cancel it", reply) == []


def test_the_rows_of_a_result_can_be_pointed_at(chat):
    chat.results["orders.list"] = {"rows": [{"id": order} for order in (A, B, C)]}
    assert chat.say("show pending orders", "cancel it").choices == (A, B, C)
    assert chat.calls("show pending orders", "cancel the second one") == cancel(B)
    assert chat.calls("show pending orders", "the third one") == [("orders.get", {"order_id": C})]


@pytest.mark.parametrize(
    "text",
    ["where is the first one", "has the first one shipped?", "track the 1st order", "第一个到哪了", "看下第一单"],
)
def test_a_row_is_asked_about_as_if_its_number_were_typed(chat, text):
    chat.results["orders.list"] = {"rows": [{"id": order} for order in (A, B, C)]}
    assert chat.calls("show pending orders", text) == [("orders.get", {"order_id": A})]


def test_a_question_lists_every_required_argument_that_is_missing(chat):
    assert chat.say("I need to refund an order").missing == ("order_id", "amount")
    assert chat.say(A).missing == ("amount",)


def test_a_file_is_never_asked_for_or_taken_from_words():
    file = {"type": "string", "format": "file"}
    chat = Chat.about(tool("receipts.upload", "create", ["upload a receipt", "upload my receipt"], scan=file))
    assert chat.calls("upload a receipt") == [("receipts.upload", {})]
    assert chat.matcher.extract("receipts.upload", 'upload a receipt, scan: "a.pdf"', NOW) == {}


def test_both(chat):
    assert chat.calls(f"where are {A} and {B}", "cancel both") == cancel(A) + cancel(B)
    assert chat.calls(f"where are {A} and {B}", "cancel it", "both") == cancel(A) + cancel(B)


@pytest.mark.parametrize(
    "text", ["no, the other one", f"no, I meant {B}", f"not {A}, {B}", "不对，是另一个", f"不是{A}，是{B}"]
)
def test_corrections(chat, text):
    assert chat.calls(f"where are {A} and {B}", "cancel it", "1", text) == cancel(B)


def test_a_correction_keeps_the_other_arguments(chat):
    assert chat.say(f"refund 50 on {A}", "sorry, make it 60").params == {"order_id": A, "amount": 60}


@pytest.mark.parametrize("text", [B, f"what about {B}?", f"check {B} too", f"no, show {B}"])
def test_naming_another_order_does_not_repeat_a_write(chat, text):
    assert chat.writes(f"cancel {A}", text) == []


@pytest.mark.parametrize("text", ["cancel", "cancel that", "wait, don't", "取消"])
def test_calling_off_a_refund_does_not_cancel_its_order(chat, text):
    assert "card" in chat.say(f"refund 50 on {A}", text).text.replace("卡片", "card")


def test_the_same_write_for_another_order_asks_for_its_own_amount(chat):
    assert chat.asked(f"refund 50 on {A}", f"{B} too") == ("orders.refund", "amount")


def test_missing_arguments_are_asked_for_one_by_one(chat):
    assert chat.asked("I need to refund an order") == ("orders.refund", "order_id")
    assert chat.asked(A.lower()) == ("orders.refund", "amount")
    assert chat.asked("lots") == ("orders.refund", "amount")
    decision = chat.say("2")
    assert (decision.calls, decision.continues) == ((("orders.refund", {"order_id": A, "amount": 2}),), True)


def test_one_reply_may_give_several_arguments(chat):
    assert chat.say("我要退款", f"{A}，两百块").params == {"order_id": A, "amount": 200}


def test_free_text_is_taken_as_typed():
    chat = Chat.about(tool("notes.add", "create", ["add a note", "new note", "write a note"], text={"type": "string"}))
    assert chat.calls("add a note", "Don't ship，if it's lte") == [("notes.add", {"text": "Don't ship，if it's lte"})]


@pytest.mark.parametrize("text", ["never mind", "Forget it.", "cancel", "no", "算了", "不用了，谢谢"])
def test_a_question_can_be_dropped(chat, text):
    assert chat.say("I need to refund an order", text).kind == "tell"
    assert chat.calls(A) == [("orders.get", {"order_id": A})]


@pytest.mark.parametrize(("text", "meant"), [("sales last week", "reports.sales"), (f"where is {A}?", "orders.get")])
def test_the_subject_can_change_in_mid_question(chat, text, meant):
    decision = chat.say("I need to cancel an order", text)
    assert (decision.kind, decision.tool, decision.continues) == ("act", meant, False)


def test_yes_answers_only_a_did_you_mean(chat):
    assert chat.say(f"cancel {A}", "yes").kind == "tell"
    chat.working.question = chat.matcher.ask_whether(
        "orders.cancel", {"order_id": B}, allowed=chat.allowed, language="en"
    ).question
    assert chat.calls("Yes please") == cancel(B)


def test_a_value_given_to_a_did_you_mean_joins_the_request(chat):
    decision = chat.say("maybe cancel an order", A)
    assert (decision.kind, decision.tool, decision.params) == ("ask", "orders.cancel", {"order_id": A})


def test_a_choice_that_is_clicked_keeps_the_whole_request(chat):
    choice = next(choice for choice in chat.say(f"maybe cancel {A} and {B}").choices if choice.startswith("Cancel"))
    assert chat.calls(choice) == cancel(A) + cancel(B)


def test_the_question_for_a_models_guess_takes_its_answer(chat):
    decision = chat.matcher.ask_for(chat.tools["orders.refund"], {"order_id": A, "amount": 5}, "order_id", "zh")
    assert (decision.text, decision.params) == ("请提供订单号。", {"amount": 5})
    chat.working.question = decision.question
    assert chat.calls(B) == [("orders.refund", {"amount": 5, "order_id": B})]


def test_a_question_about_a_tool_that_has_gone_is_forgotten(chat):
    chat.say("I need to cancel an order")
    after_reload = Chat.about(chat.tools["orders.get"])
    after_reload.working = chat.working
    assert after_reload.calls(A) == [("orders.get", {"order_id": A})]


def test_paging(chat):
    assert chat.say("show pending orders", "more", "下一页").params == {"status": "pending", "page": 3}
    assert chat.say("previous page").params == {"status": "pending", "page": 2}
    assert chat.say("only the East").params == {"status": "pending", "region": "East"}
    assert chat.say("back").kind == "tell"
    assert chat.say("sales last week", "more").kind == "tell"


@pytest.mark.parametrize(("text", "period"), [("and last month?", "last month"), ("那上个月呢", "上个月")])
def test_a_follow_up_changes_one_argument(chat, text, period):
    assert chat.calls("East sales this week", text) == [("reports.sales", {"region": "East", "period": period})]


def test_a_whole_new_request_keeps_no_old_filter(chat):
    assert chat.calls("pending orders in the East", "show orders from last week") == [
        ("orders.list", {"period": "last week"})
    ]
    assert chat.calls("pending orders in the East", f"cancel this order: {A}") == cancel(A)


def test_that_report_is_the_one_just_shown(chat):
    assert chat.say("East sales last week", "send that to Bob").params == {
        "to": "bob",
        "region": "East",
        "period": "last week",
    }
