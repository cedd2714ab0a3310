"""What an admin's first tools understand, with two examples or none, and a table with its own identifiers."""

from dataclasses import replace

import numpy as np
import pytest

from reachbot._intent.ranker import _invert
from tests.intent.chat import A, Chat, tool

TOOLS = (
    tool("parcels.track", examples=["where is parcel PK-1", "包裹 PK-1 到哪了"], parcel_id={"pattern": r"^PK-\d+$"}),
    tool("tickets.close", "delete", ["close ticket T-17", "关闭工单 T-17"], ticket_id={"pattern": r"^T-\d+$"}),
    tool("desk.open", "create", ["open a ticket: no toner", "create a ticket about the VPN"], title={"type": "string"}),
    tool("leave.balance", description="How many vacation days you have left this year."),
)
TRACK, CLOSE = ("parcels.track", {"parcel_id": "PK-5"}), ("tickets.close", {"ticket_id": "T-5"})


@pytest.fixture(scope="module", params=["alone", "beside orders"])
def learnt(request, company):
    orders = [spec for spec in company[1] if spec.name.startswith("orders.") and request.param != "alone"]
    return Chat.about(*orders, *TOOLS)


@pytest.fixture
def chat(learnt):
    return Chat(learnt.matcher, learnt.tools.values())


@pytest.mark.parametrize(
    "text", ["PK-5", "track PK-5", "has pk-5 arrived yet", "any update on my package PK-5? thanks", "查一下PK-5"]
)
def test_the_only_read_for_an_identifier_takes_any_wording(chat, text):
    assert chat.calls(text) == [TRACK]


@pytest.mark.parametrize("text", ["delete parcel PK-5", "reroute PK-5 to Berlin", "cancel PK-5"])
def test_an_order_to_change_something_is_not_answered_with_a_read(chat, text):
    assert "no tool for that" in chat.say(text).text


@pytest.mark.parametrize(
    "text", ["please close out T-5, it's fixed", "T-5 is done, you can close it", "T-5 可以关闭了"]
)
def test_a_writes_verb_on_its_identifier_proposes_it(chat, text):
    assert chat.calls(text) == [CLOSE]


@pytest.mark.parametrize(
    "text",
    [
        *("T-5 is close to done", "Bob will close T-5 tomorrow", "why did you close T-5", "don't close T-5"),
        *("T-5关闭了吗", "don't open a ticket about the VPN", "should I open a ticket: VPN is down"),
    ],
)
def test_the_verb_alone_proposes_nothing(chat, text):
    assert chat.writes(text) == []


def test_two_requests_in_one(chat):
    assert chat.calls("track PK-5 then close T-5") == [TRACK, CLOSE]


def test_free_text_after_a_request_is_not_read_as_part_of_it(chat):
    assert chat.calls("open a ticket: my laptop won't boot") == [("desk.open", {"title": "my laptop won't boot"})]


def test_a_read_with_no_examples_is_found_by_its_description(chat):
    assert chat.calls("vacation days left") == [("leave.balance", {})]


def orders_like(company, pattern):
    def repatterned(spec):
        properties = {n: {**p, "pattern": pattern} if n == "order_id" else p for n, p in spec.properties.items()}
        return replace(spec, parameters={**spec.parameters, "properties": properties})

    return Chat.about(*map(repatterned, company[1]))


def test_a_domains_examples_serve_a_company_with_other_identifiers(company):
    chat = orders_like(company, r"^#W\d{7}$")
    assert chat.calls("where is w1234567?", "cancel it") == [("orders.cancel", {"order_id": "#W1234567"})]
    assert chat.calls("order 7654321") == [("orders.get", {"order_id": "#W7654321"})]
    assert chat.calls(f"cancel {A}") == []


def test_a_long_number_is_an_order_before_it_is_an_amount(company):
    chat = orders_like(company, r"^\d{6}$")
    assert chat.calls("100002") == chat.calls("查一下100002") == [("orders.get", {"order_id": "100002"})]
    assert chat.calls("100003 退 100") == [("orders.refund", {"order_id": "100003", "amount": 100})]
    assert chat.calls("金额超过100000的订单") == []


def test_the_inverse_by_blocks_is_the_inverse():
    vectors = np.random.default_rng(0).random((600, 40), np.float32)
    matrix = vectors @ vectors.T / 40 + np.eye(600, dtype=np.float32) / 10
    assert np.allclose(_invert(matrix.copy()) @ matrix, np.eye(600), atol=0.01)


def test_arguments_of_one_name_and_different_patterns_stay_apart():
    parcels = tool("parcels.track", examples=["where is parcel PK-1", "track PK-2"], id={"pattern": r"^PK-\d+$"})
    tickets = tool("tickets.get", examples=["show ticket T-1", "look up T-2"], id={"pattern": r"^T-\d+$"})
    chat = Chat.about(parcels, tickets)
    assert chat.calls("T-55") == [("tickets.get", {"id": "T-55"})]
    assert chat.calls("PK-7") == [("parcels.track", {"id": "PK-7"})]


@pytest.mark.parametrize(("shown", "asked"), [(A, "SO-2025-00001"), ("88123", "77001")], ids=["the same", "another"])
def test_a_namesake_with_no_pattern_takes_what_its_examples_show_and_disturbs_nothing(company, shown, asked):
    examples = [f"invoice for {shown}", f"get the invoice of {shown}", f"I need the invoice for {shown}"]
    invoices = tool("invoices.get", examples=examples, order_id={"type": "string"})
    chat = Chat.about(invoices, *(spec for spec in company[1] if spec.name.startswith("orders.")))
    assert chat.calls(f"refund 30 on {A}") == [("orders.refund", {"order_id": A, "amount": 30})]
    assert chat.calls(f"invoice for {asked}") == [("invoices.get", {"order_id": asked})]
