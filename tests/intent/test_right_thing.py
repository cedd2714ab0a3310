"""Requests that could be aimed at the wrong thing, or at a part of the right one."""

from dataclasses import replace

import pytest

from reachbot._intent import Matcher
from reachbot._types.people import Recipient
from tests.intent.chat import A, B, C, Chat, tool

NAMES = [
    *("3M", "AT&T", "QUICK-Stop", "Save-a-lot Markets", "Around the Horn", "Königlich Essen", "B's Beverages"),
    *("North Star Trading", "Split Rail Beer & Ale", "LILA-Supermercado", "Vins et alcools Chevalier", "7-Eleven"),
]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_taken_whole(chat, name):
    for text in (f"how many orders from customer {name}", f"orders for {name}", f"{name}的订单"):
        assert chat.calls(text) == [("orders.list", {"customer": name})], text
        chat.working.last_call = None
    examples = ['how much has "Birch Books" spent', "total spend of a customer"]
    spend = Chat.about(tool("sql.spend", "query", examples, customer={"type": "string"}))
    assert spend.calls(f"how much has {name} spent") == [("sql.spend", {"customer": name})]


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("export all orders", ("reports.export", {"period": "all time"})),
        ("导出全部订单", ("reports.export", {"period": "全部时间"})),
        ("total sales ever", ("reports.sales", {"period": "ever"})),
        ("export all orders from last week", ("reports.export", {"period": "last week"})),
        ("sales for all regions", ("reports.sales", {})),
        ("list all orders", ("orders.list", {})),
    ],
)
def test_all_lifts_a_tools_usual_period(chat, text, call):
    assert chat.calls(text) == [call]


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        *((f"I need a refund of 600 for {A}", 600), (f"we need a refund of 2000 for {A}", 2000)),
        *((f"refund {A} in full", "all"), (f"full refund for {A}", "all"), (f"refund the rest of {A}", "all")),
        *((f"{A}全额退款", "all"), (f"{A}全部退款", "all"), (f"give {A} a full refund of 30", 30)),
    ],
)
def test_a_refund_gets_its_sum(chat, text, amount):
    assert chat.calls(text) == [("orders.refund", {"order_id": A, "amount": amount})]


@pytest.mark.parametrize("answer", ["all", "in full", "the full amount", "全部", "全额"])
def test_all_answers_how_much(chat, answer):
    assert chat.calls(f"refund {A}", answer) == [("orders.refund", {"order_id": A, "amount": "all"})]


@pytest.mark.parametrize(
    "text", [f"refund {A} in full minus 10", f"refund {A} in full except shipping", f"{A}全额退款，扣掉10元"]
)
def test_the_whole_less_something_is_no_sum(chat, text):
    assert chat.writes(text) == []


@pytest.mark.parametrize("text", ["order 3", "00003", "where is order #3", "查一下订单3", "3号订单到哪了"])
def test_the_end_of_an_identifier_finds_it(chat, text):
    assert chat.calls(text) == [("orders.get", {"order_id": "SO-2025-00003"})]
    assert chat.matcher.guesses(chat.tools["orders.get"], {"order_id": "SO-2025-00003"}, chat.working) == []


def test_a_short_number_begins_as_the_identifiers_from_earlier_do(chat):
    assert chat.calls("SO-2031-00090", "order 3") == [("orders.get", {"order_id": "SO-2031-00003"})]
    assert set(chat.say(A, "order 4").choices) == {"SO-2025-00004", "SO-2031-00004"}
    assert chat.calls("cancel order 90") == [("orders.cancel", {"order_id": "SO-2031-00090"})]


def test_a_write_asks_about_a_guessed_identifier(chat):
    assert chat.say("cancel order 3").choices == ("SO-2025-00003",)
    assert chat.calls("SO-2025-00003") == [("orders.cancel", {"order_id": "SO-2025-00003"})]


def test_a_schemas_example_shows_how_identifiers_begin():
    code = {"pattern": r"^PK-\d\d-\d{4}$", "x-example": "PK-27-0000"}
    chat = Chat.about(tool("parcels.track", "query", ["track parcel PK-11-0001", "where is my parcel"], parcel_id=code))
    assert chat.calls("track parcel 42") == [("parcels.track", {"parcel_id": "PK-27-0042"})]


@pytest.mark.parametrize("then", ["send it in chat instead", "no, by chat", "send that in chat", "改成发聊天"])
def test_another_way_to_send_keeps_the_recipient(chat, then):
    calls = chat.calls("send the sales report for last month to Bob", then)
    assert calls == [("reports.send", {"to": "bob", "period": "last month", "via": "chat"})]


def test_this_one_is_what_the_quoted_message_is_about(chat):
    chat.say(f"where is {A}")
    chat.matcher.hear_quote(chat.working, f"Refund 900 on {B} and send the report to Carol")
    assert chat.matcher.guesses(chat.tools["orders.cancel"], {"order_id": B}, chat.working) == []
    assert chat.matcher.guesses(chat.tools["reports.send"], {"to": "carol"}, chat.working) == ["to"]
    assert chat.calls("cancel this one") == [("orders.cancel", {"order_id": B})]
    assert chat.asked("refund this one") == ("orders.refund", "amount")


@pytest.mark.parametrize("quoted", [f"{B} and {C} are late", "the blue one is late"])
def test_a_quote_about_several_orders_or_none_is_asked_about(chat, quoted):
    chat.say(f"where is {A}")
    chat.matcher.hear_quote(chat.working, quoted)
    assert chat.asked("cancel this one") == ("orders.cancel", "order_id")


@pytest.mark.parametrize(("shown", "meant"), [("Ticket 41 is open.", 41), ("Ticket 9041 is open.", 9041), ("", 9041)])
def test_it_is_the_number_that_was_shown(shown, meant):
    close = tool("tickets.close", "update", ["close ticket 7", "close the ticket"], ticket_id={"type": "integer"})
    chat = Chat.about(tool("tickets.latest", "query", ["latest ticket", "newest ticket"]), close)
    chat.matcher.observe(chat.working, "tickets.latest", {}, {"id": 9041, "number": 41}, shown)
    assert chat.calls("close it") == [("tickets.close", {"ticket_id": meant})]


def test_of_two_instances_a_person_gets_her_own(company):
    tools = company[1]
    picks = [
        replace(each, name=each.name.replace("orders", "picks")) for each in tools if each.name.startswith("orders.")
    ]
    chat = Chat.about(*picks, *tools)
    for own, other in (("orders", "picks"), ("picks", "orders")):
        chat.allowed = {name for name in chat.tools if not name.startswith(other)}
        for text, name in ((f"where is {A}", "get"), (A, "get"), (f"cancel {A}", "cancel"), ("pending orders", "list")):
            assert chat.say(text).calls[0][0] == f"{own}.{name}", text


def test_new_recipients_need_no_learning(company, monkeypatch):
    matcher, tools = company
    monkeypatch.setattr("reachbot._intent.catalog.Ranker", None)
    with pytest.raises(TypeError):
        Matcher(tools, (), threshold=0.7)
    chat = Chat(matcher.updated([Recipient(id="zed", kind="person", name="Zed Ames")], threshold=0.7), tools)
    assert chat.calls("send the sales report to Zed") == [("reports.send", {"to": "zed"})]
    assert chat.asked("send the sales report to Bob") == ("reports.send", "to")
    assert Chat(matcher, tools).calls("send the sales report to Bob") == [("reports.send", {"to": "bob"})]


def test_a_short_order_number_is_found_beside_a_tool_that_takes_any_number(chat):
    ticket = tool("tickets.get", examples=["show ticket 41", "查看工单 41"], ticket_id={"type": "integer"})
    both = Chat.about(*chat.tools.values(), ticket)
    for text in ("order 7", "订单7"):
        assert both.afresh().calls(text)[0][1]["order_id"].endswith("-00007"), text
    assert both.afresh().calls("show ticket 7") == [("tickets.get", {"ticket_id": 7})]
    assert both.afresh().say("top 5 customers").tool != "orders.refund"


def test_a_name_keeps_its_brackets(chat):
    for name in ("白鹭书店（上海）", "白鹭（上海）贸易"):
        assert chat.afresh().say(f"{name}的订单").params == {"customer": name}
    examples = ["how much has Birch Books spent", "青松文具花了多少钱"]
    chat = Chat.about(tool("sales.spent", examples=examples, customer={"type": "string"}))
    assert chat.calls("how much has Acme (UK) spent") == [("sales.spent", {"customer": "Acme (UK)"})]
    assert chat.calls("青松文具（上海）花了多少钱") == [("sales.spent", {"customer": "青松文具（上海）"})]
