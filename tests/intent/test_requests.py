from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reachbot._types.working import WorkingMemory
from tests.intent.chat import A, B, Chat, tool

REFUSALS = [
    *(f"don't cancel {A}", f"dont cancel {A} pls", f"do NOT refund 50 on {A}", f"never cancel {A}"),
    *("don't cancel it", f"I don't want to cancel {A}", f"no need to cancel {A}", f"hold off on cancelling {A}"),
    *(f"{A} shouldn't be cancelled", f"cancel {A}... no, don't", f"cancel {A}, actually never mind"),
    *(f"let's not cancel {A}", f"cancel it, not {B}", f"please stop cancelling {A}", f"I can't cancel {A}"),
    *(f"I didn't ask you to cancel {A}", "don't restart the printer", f"不要取消{A}", f"先别给{A}退款50"),
    *(f"{A}不用取消", f"{A}不取消了", f"取消{A}就不用了", f"我没让你取消{A}", f"取消{A}，算了"),
]
TALK = [
    *(f"what is the fee if I cancel {A}?", f"can I cancel {A}?", f"should we refund 50 on {A}"),
    *(f"how do I cancel {A}", f"was {A} cancelled", f"who cancelled {A}", f"did you cancel {A}?"),
    *(f"I already cancelled {A}", f"cancel {A}?", f"cancel {A} if it hasn't shipped", f"suppose I cancel {A}"),
    *(f"maybe cancel {A}", f"is it possible to cancel {A}", f"can you tell me how to cancel {A}"),
    *(f"cancel {A} tomorrow", f"I refunded 50 on {A}", "would a restart fix the printer"),
    *(f"undo the refund on {A}", f"cancel the refund on {A}", f"cancel {A} when the customer confirms"),
    *(f"{A}取消了吗", f"{A}能取消吗", f"如果取消{A}会怎样", f"怎么给{A}退款50", f"要不要取消{A}"),
    *(f"{A}已经取消了", f"帮我看看{A}能不能取消"),
    *(f"she wanted to cancel {A} but changed her mind", f"customer asked about cancelling {A}"),
    *(f"I was going to refund 50 on {A}", f"Bob said to cancel {A} but I'm not sure", f"I'll cancel {A} myself"),
    *(f"差点把{A}取消了", f"客户本来要取消{A}，后来改主意了", f"cancel one item from {A}", f"cancel {A} and tell Bob"),
]


@pytest.mark.parametrize("text", REFUSALS + TALK)
def test_refusals_conditions_and_questions_propose_no_write(chat, text):
    assert chat.writes(f"where is {B}", text) == []


@pytest.mark.parametrize(
    "text",
    [
        *(f"could you cancel {A}?", f"cancel {A}, the customer doesn't want it", f"cancel {A}, not {B}"),
        *(f"cancel {A} if you can", f"don't forget to cancel {A}", f"cancle {A}", f"{A}不要了", f"能帮我取消{A}吗？"),
        *(f"客户没付款，取消{A}", f"cancel {A} and let me know", f"please cancel {A}, I ordered the wrong size"),
    ],
)
def test_a_request_is_still_one_beside_a_negation_or_a_question_mark(chat, text):
    assert chat.calls(text) == [("orders.cancel", {"order_id": A})]


@pytest.mark.parametrize(
    "text",
    [
        "cancel my dentist appointment",
        "cancel an order",
        "cancel all orders",
        "取消明天的聚餐",
        "cancel yesterday's order",
        "ok",
    ],
)
def test_the_order_in_focus_is_not_taken_for_something_else(chat, text):
    assert chat.writes(f"where is {A}", text) == []


@pytest.mark.parametrize(
    "text", [A, f"where is {A}?", f"{A}到哪了", "show pending orders", "sales last week", "上个月的销售额"]
)
def test_a_plain_read_is_direct(chat, text):
    assert chat.say(text).direct


@pytest.mark.parametrize(
    "text",
    [
        *(f"cancel {A}", f"where are {A} and {B}", f"where is {A} and who is the courier's manager"),
        *(f"where is {A} and PK-1", "show pending orders over 500", "orders that are not cancelled"),
        *("show the biggest pending orders", "sales in Europe", "sales last week if there were any"),
        *("sales last week and pending orders", f"show pending orders like {A}"),
        *("compare sales last week with this week", "pending orders for Bob", "上周销售额为什么下降"),
        f"I want {A} cancelled",
    ],
)
def test_anything_unaccounted_for_is_not_direct(chat, text):
    assert not chat.say(text).direct


@pytest.mark.parametrize(
    "text", [f"has {A} shipped yet", f"any news on order {A}?", f"wheer is {A} right now", f"{A}到了没", f"查{A}"]
)
def test_a_plain_question_about_one_thing_is_direct(chat, text):
    decision = chat.say(text)
    assert decision.direct and decision.params == {"order_id": A}


@pytest.mark.parametrize(
    "text",
    [
        "show pending orders over 500",
        "orders that are not cancelled",
        "show sales in Europe",
        "sales 2026-02-30",
        "sales 11/03/2026",
    ],
)
def test_a_filter_that_cannot_be_applied_is_not_dropped_in_silence(chat, text):
    assert chat.say(text).kind == "ask"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        *(("the biggest orders", "biggest"), ("top 5 orders last month", "top 5"), ("orders over 500", "500")),
        *(("sales by product", "product"), ("oldest pending order", "oldest"), ("上个月每天的销售额", "每天")),
        ("有问题的订单", "问题"),
    ],
)
def test_a_qualifier_that_no_argument_takes_is_named_and_one_click_goes_on(chat, text, words):
    decision = chat.say(text)
    assert f"“{words}”" in decision.text
    assert chat.say(decision.choices[0]).kind == "act"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("I have a meeting in ten minutes, show me this week's sales", "reports.sales"),
        ("boss wants to know how much we sold last month", "reports.sales"),
        ("list the cancelled orders so I can review them", "orders.list"),
        ("how many orders did we get yesterday", "orders.list"),
        (f"the customer wanted to cancel {A} but changed her mind; where is it?", "orders.get"),
        (f"Hi team,\nI ordered last week ({A}) and still have nothing. Can you tell me where it is?\nJo", "orders.get"),
    ],
)
def test_the_story_around_a_read_raises_no_question(chat, text, name):
    assert [called for called, _ in chat.calls(text)] == [name]


def test_a_number_word_is_not_mended_into_another(chat):
    assert chat.calls("sales last three months") == [("reports.sales", {"period": "last three months"})]


def test_a_read_that_another_tool_explains_as_well_is_not_direct():
    show = tool("show", examples=["the orders", "show the orders", "list the orders", "orders"])
    save = tool("save", examples=["save the orders", "export orders"])
    assert Chat.about(show, save).say("show the orders").direct
    assert not Chat.about(show, tool("save", examples=["the orders, saved", "the orders"])).say("the orders").direct


def test_several_things_make_several_calls(chat):
    assert chat.calls(f"where are {A} and {B}") == [("orders.get", {"order_id": order}) for order in (A, B)]
    assert chat.calls(f"look up {A} and cancel {B}") == [
        ("orders.get", {"order_id": A}),
        ("orders.cancel", {"order_id": B}),
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"cancel {A} or {B}",
        f"cancel {A}, it is a copy of {B}",
        f"refund 50 on {A} and {B}",
        "send the report from Alice to Bob",
    ],
)
def test_a_write_is_not_spread_over_everything_named(chat, text):
    assert chat.writes(text) == []


def test_a_clear_request_for_a_forbidden_tool_goes_to_the_guard(chat):
    chat.allowed = {"orders.get", "orders.list"}
    assert chat.calls(f"refund {A}") == [("orders.refund", {"order_id": A})]


@pytest.mark.parametrize("text", [f"can I cancel {A}?", "refund policy", "what's the weather", "hello"])
def test_a_forbidden_tool_is_never_offered(chat, text):
    chat.allowed = {"orders.get"}
    decision = chat.say(text)
    shown = " ".join([decision.text, *decision.choices]).lower()
    assert decision.kind == "act" or ("look up an order" in shown and "cancel" not in shown and "refund" not in shown)


def test_a_bound_argument_is_not_asked_for(chat):
    chat.bound = {"ops.restart": ["service"]}
    assert chat.calls("restart the service") == [("ops.restart", {})]


def test_a_strange_request_gets_suggestions_in_its_language(chat):
    decision = chat.say("鲸鱼能活几年")
    assert (decision.kind, decision.tool) == ("unknown", None)
    assert "查询订单" in decision.text


def test_no_tools_one_tool_and_five_hundred():
    assert Chat.about().say("hello world").kind == "unknown"
    alone = Chat.about(tool("parcels.track", examples=["where is parcel PK-1"], id={"pattern": r"^PK-\d+$"}))
    assert alone.calls("where is parcel pk-77") == [("parcels.track", {"id": "PK-77"})]
    assert alone.say("sing a song").kind == "unknown"
    many = Chat.about(*(tool(f"t{n}", description=f"Read the meter{n} gauge") for n in range(500)))
    shortlist = many.matcher.shortlist("read meter321", WorkingMemory(), allowed=many.allowed)
    assert (shortlist[0], len(shortlist)) == ("t321", 8)
    assert many.matcher.search("meter7 gauge", allowed={"t7", "t8"}, limit=1) == ["t7"]


@pytest.mark.parametrize("text", ["reopen ticket T-3", "重开工单 T-3", "T-3"])
def test_a_write_with_two_examples_is_not_proposed_for_its_noun_alone(text):
    examples = ["close ticket T-17", "关闭工单 T-17"]
    chat = Chat.about(tool("tickets.close", "delete", examples, ticket_id={"pattern": r"^T-\d+$"}))
    assert chat.calls(text) == []
    assert chat.calls("please close t-3") == chat.calls("帮我关闭工单T-3") == [("tickets.close", {"ticket_id": "T-3"})]


def test_a_counter_example_holds_back_its_own_tool_only():
    book = tool("rooms.book", examples=["book a room", "book a meeting room", "reserve a room", "book me a room"])
    travel = tool("travel.book", examples=["book a flight", "book a hotel", "book a train", "hotel room for my trip"])
    assert Chat.about(book).say("book a hotel room").kind == "act"
    wary = replace(book, counter_examples=("book a hotel room",))
    assert Chat.about(wary).say("book a hotel room").kind != "act"
    assert Chat.about(wary, travel).calls("book a hotel room") == [("travel.book", {})]


def test_an_example_under_the_wrong_tool_is_reported():
    book = tool("book", examples=["book a room", "book a room now", "book the room", "reserve a room"])
    leave = tool("leave", examples=["days off left", "my holiday balance", "book a room for me"])
    assert ("leave", "book a room for me", "book") in Chat.about(book, leave).matcher.confusions()


def test_the_sample_company_has_no_confusions(company):
    assert company[0].confusions() == []


def test_the_shortlist_keeps_the_tools_in_play_and_only_permitted_ones():
    chat = Chat.about(*(tool(f"t{n}", description=f"Read the meter{n} gauge") for n in range(30)))
    chat.matcher.observe(chat.working, "t29", {}, None)
    assert "t29" in chat.matcher.shortlist("and the day before?", chat.working, allowed=chat.allowed)
    assert sorted(chat.matcher.shortlist("zzz", chat.working, allowed={"t1", "t2"})) == ["t1", "t2"]


@pytest.mark.parametrize("filler", ["blah ", "1,", "不", "a-", '"', "上周", "no, ", "SO-2025-"])
def test_a_very_long_message_is_read_at_its_ends_and_never_direct(chat, filler):
    assert not chat.say(f"where is {A} " + filler * (40_000 // len(filler))).direct
    assert chat.working.seen["order_id"] == [A]


def test_a_write_in_a_message_too_long_to_read_whole_is_asked_about(chat):
    assert chat.say(f"cancel {A}" + " " * 2000 + "unless it has shipped" + " " * 2000 + "please").kind == "ask"


WORDS = [
    *(A, B, "cancel", "refund", "it", "not", "no,", "50", "the other one", "2", "yes", "Alex", "send", "more"),
    *("?", "取消", "第二个", "last week", '"', "pending", "and", "to", "me", "\n", "İ", "²", "٣", "page 0"),
]


@settings(max_examples=120)
@given(
    st.lists(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=6).map(" ".join), min_size=1, max_size=4)
)
def test_any_conversation_gets_well_formed_decisions_with_no_invented_order(company, messages):
    chat = Chat(*company)
    for count, text in enumerate(messages, 1):
        decision = chat.say(text)
        assert bool(decision.calls) == (decision.kind == "act")
        assert decision.calls or decision.text
        assert (decision.question is not None) == (decision.kind == "ask")
        assert len(set(decision.choices)) == len(decision.choices) <= 5
        assert all(len(choice) <= 60 for choice in decision.choices)
        assert all(params.get("order_id", "") in " ".join(messages[:count]) for _, params in decision.calls)
        assert not (decision.direct and chat.tools[decision.tool].writes)
