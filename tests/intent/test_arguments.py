import pytest

from reachbot._types.people import Recipient
from tests.intent.chat import NOW, A, B, Chat, tool


def extracted(text, action="query", **properties):
    spec = tool("things.do", action, required=[], **properties)
    return Chat.about(spec).matcher.extract(spec, text, NOW)


@pytest.mark.parametrize(
    "typed",
    [
        *("so-2025-00007", "ＳＯ－２０２５－００００７", "`SO-2025-00007`", "SO-2025-00007.", "(SO-2025-00007)"),
        *("#SO-2025-00007", "SO–2025–00007", "SO-2025-\u200b00007", "**SO-2025-00007**", "_SO-2025-00007_"),
        *('"SO-2025-00007"', "SO 2025 00007"),
    ],
)
def test_an_identifier_as_typed_is_the_clean_one(chat, typed):
    assert chat.calls(f"where is order {typed}") == [("orders.get", {"order_id": A})]
    assert chat.calls(f"取消订单{typed}吧") == [("orders.cancel", {"order_id": A})]


@pytest.mark.parametrize("typed", [f"{A}1", f"{A}-2", f"X{A}", f"{A}a", f"{A}.5", A[:-1], f"OLD-{A}", "12"])
def test_a_malformed_identifier_is_never_cut_down_or_replaced_by_the_one_in_focus(chat, typed):
    decision = chat.say(f"where is {B}", f"cancel order {typed}")
    assert decision.kind == "ask"
    assert "order_id" not in decision.params


@pytest.mark.parametrize("typed", ["#W1234567", "w1234567", "＃ｗ１２３４５６７", "订单W1234567。"])
def test_a_leading_hash_is_restored(typed):
    assert extracted(typed, order={"type": "string", "pattern": r"^#W\d{7}$"}) == {"order": "#W1234567"}


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"pattern": r"^Inv-[a-f0-9]{4}$"}, "open INV-0A1F", "Inv-0a1f"),
        ({"pattern": r"^(?:PO|SO)\d+$"}, "open po12", "PO12"),
        ({"pattern": r"^\d{6}$"}, "open 123456 for 20 people", "123456"),
        ({"pattern": r"^[a-z0-9-]+$"}, "open the thing web-01", "web-01"),
        ({"pattern": r"^[A-Z]{3}$"}, "open the rate for EUR", "EUR"),
        ({"pattern": r"^\p{Lu}\d+$"}, "open A12", "A12"),
        ({"type": "integer"}, "open #42", 42),
        ({}, "open yusuf_rossi_9620", "yusuf_rossi_9620"),
        ({"anyOf": [{"type": "string", "pattern": r"^T-\d+$"}, {"type": "null"}]}, "open t-1", "T-1"),
        ({"type": "array", "items": {"pattern": r"^T-\d+$"}}, "open t-1 and t-2", ["T-1", "T-2"]),
    ],
)
def test_identifiers_of_other_shapes(schema, text, value):
    assert extracted(text, thing_id=schema) == {"thing_id": value}


@pytest.mark.parametrize(
    ("typed", "amount"),
    [
        *(("$1,200.50", 1200.5), ("50元", 50), ("两百块", 200), ("两百五十元", 250), ("＄９９", 99), ("USD 20", 20)),
        *(("20 bucks", 20), ("1.5万", 15_000), ("三块五", 3.5), ("12.5.", 12.5), ("$.50", 0.5), ("-5", -5)),
        *(("2 items, $30", 30), ("2k", 2000)),
    ],
)
def test_amounts(chat, typed, amount):
    assert chat.matcher.extract("orders.refund", f"refund {A} {typed}", NOW) == {"order_id": A, "amount": amount}


@pytest.mark.parametrize(
    "typed", ["half", "50%", "2 items", "20 or 30", "12,50", "1.200,50", "twenty or thirty dollars", "一半", "2件"]
)
def test_an_amount_that_could_be_misread_is_asked_for(chat, typed):
    assert chat.asked(f"refund {typed} on order {A}") == ("orders.refund", "amount")


def test_an_optional_amount_that_is_spoken_of_is_not_dropped():
    examples = ["refund order T-1", "refund 20 on T-1", "refund half of T-1", "pay back T-1"]
    refund = tool("refund", "update", examples, ["id"], id={"pattern": r"^T-\d+$"}, amount={"type": "number"})
    assert Chat.about(refund).asked("refund half of T-2") == ("refund", "amount")
    assert Chat.about(refund).asked("refund half", "T-2") == ("refund", "amount")


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("show me orders in stock or late", {}),
        ("SHOW ME ORDERS IN STOCK", {}),
        ("show me orders in OR", {"state": "OR"}),
        ("orders in tx", {"state": "TX"}),
        ("me", {"state": "ME"}),
    ],
)
def test_codes_that_are_also_words_count_only_when_written_as_codes(text, found):
    assert extracted(text, state={"enum": ["IN", "OR", "ME", "TX"]}) == found


def test_competing_numbers_go_to_the_argument_named_beside_them():
    number = {"type": "integer"}
    assert extracted("set 3 replicas, port 8080", "update", port=number, replicas=number) == {
        "port": 8080,
        "replicas": 3,
    }
    assert extracted("set 3 and 8080", "update", port=number, replicas=number) == {}


def test_a_day_with_no_year_lies_ahead_for_a_write_and_behind_for_a_read():
    day = {"type": "string", "format": "date"}
    assert extracted("on March 3", "create", day=day) == {"day": "2027-03-03"}
    assert extracted("on friday", "create", day=day) == {"day": "2026-11-20"}
    assert extracted("yesterday", "create", day=day) == {"day": "2026-11-17"}
    assert extracted("on March 3", day=day) == {"day": "2026-03-03"}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('close it "Wrong size, 2 left"', "Wrong size, 2 left"),
        ("close it because it Broke", "it Broke"),
        ("reason: dup", "dup"),
    ],
)
def test_free_text_keeps_its_spelling(text, reason):
    assert extracted(text, "update", reason={"type": "string"}, count={"type": "integer"}) == {"reason": reason}


def test_the_whole_message_flags_and_addresses():
    text = "Urgent：ask Bo@Example.com "
    properties = {"task": {"x-whole-message": True}, "urgent": {"type": "boolean"}, "cc": {"format": "email"}}
    assert extracted(text, **properties) == {"task": text, "urgent": True, "cc": "bo@example.com"}


@pytest.mark.parametrize(
    ("words", "recipient"),
    [
        *(("Bob", "bob"), ("@bob", "bob"), ("carol diaz", "carol"), ("dave@example.com", "dave"), ("me", "erin")),
        *(("Will", "will"), ("Alex Roy", "alex.r"), ("#sales", "sales"), ("the sales team", "sales-team")),
        ("陈经理", "alice"),
    ],
)
def test_recipients(chat, words, recipient):
    assert chat.calls(f"send the sales report to {words}") == [("reports.send", {"to": recipient})]


@pytest.mark.parametrize("name", ["Alex", "Sam Lee"])
def test_namesakes_are_asked_about(chat, name):
    choices = chat.say(f"send last week's report to {name}").choices
    assert len(set(choices)) == 2
    assert chat.say(choices[1]).params in [{"period": "last week's", "to": id_} for id_ in ("alex.r", "sam2")]


@pytest.mark.parametrize("name", ["Zoltan", "stranger@example.org", "Bob Smith"])
def test_a_stranger_gets_nothing(chat, name):
    decision = chat.say(f"send the sales report to {name}")
    assert (decision.kind, decision.question.argument) == ("ask", "to")
    assert name in decision.text


def test_a_name_that_is_a_word_is_no_recipient_in_ordinary_speech(chat):
    assert chat.calls("will you show sales for last week") == [("reports.sales", {"period": "last week"})]


def test_one_of_ten_thousand_recipients_is_found(company):
    people = [Recipient(id=f"u{n}", kind="person", name=f"Pat Surname{n}") for n in range(10_000)]
    chat = Chat.about(*company[1], recipients=people)
    assert chat.calls("send the sales report to Pat Surname9876") == [("reports.send", {"to": "u9876"})]
    assert len(chat.say("send the sales report to Pat").choices) == 5


@pytest.mark.parametrize(
    "typed", ["€50", "50 euros", "50 CAD", "￥50", "200元人民币", "五十欧", "5000日元", "$5 or £4"]
)
def test_a_sum_in_another_currency_is_asked_for_in_the_tenants(chat, typed):
    decision = chat.say(f"refund {A} {typed}")
    assert (decision.question.argument, "USD" in decision.text) == ("amount", True)
    assert chat.calls("30") == [("orders.refund", {"order_id": A, "amount": 30})]


@pytest.mark.parametrize(
    ("currency", "typed", "taken"),
    [
        *(("CNY", "¥5", True), ("元", "5 rmb", True), ("CAD", "$5", True), ("", "€5", True)),
        *(("CNY", "$5", False), ("CAD", "5 usd", False), ("SEK", "€5", False)),
    ],
)
def test_a_currency_is_known_by_any_of_its_names(currency, typed, taken):
    pay = tool("pay", amount={"type": "number", "x-currency": currency})
    assert Chat.about(pay).matcher.extract(pay, f"pay {typed}", NOW) == ({"amount": 5} if taken else {})


@pytest.mark.parametrize(
    ("text", "customer"),
    [
        *(("张伟的订单", "张伟"), ("查一下白鹭茶行上个月的订单", "白鹭茶行"), ("白鹭茶行有几单", "白鹭茶行")),
        *(("james li's orders", "james li"), ("orders from birch books", "birch books")),
    ],
)
def test_a_name_with_no_quotes_or_capitals_is_searched_for_but_never_directly(chat, text, customer):
    decision = chat.say(text)
    assert (decision.kind, decision.params["customer"], decision.direct) == ("act", customer, False)


def test_another_chinese_name_follows_up_a_search(chat):
    assert chat.calls("张伟的订单", "那李娜呢") == [("orders.list", {"customer": "李娜"})]


def test_a_read_takes_a_chinese_verb_for_its_state(chat):
    assert chat.calls("上周取消了多少单") == [("orders.list", {"period": "上周", "status": "cancelled"})]


@pytest.mark.parametrize(
    ("first", "then", "period"),
    [("last week", "and the week before?", "2026-11-02..2026-11-08"), ("Q3", "再往前", "2026-04-01..2026-06-30")],
)
def test_the_period_before_follows_up_a_read(chat, first, then, period):
    assert chat.calls(f"sales {first}", then) == [("reports.sales", {"period": period})]


@pytest.mark.parametrize(
    "text", ["sales until May", "sales up to last month", "sales last few days", "上月底的订单", "去年同期的销售额"]
)
def test_a_period_with_no_clear_ends_is_asked_about(chat, text):
    assert chat.asked(text)[1] == "period"
