"""The core removes hidden fields by name. What derives from them is the domains' to hide."""

from io import BytesIO

import pytest
from openpyxl import load_workbook

from reachbot import Person
from tests.domains.harness import refusal


@pytest.fixture
def hiding(sqlite, start):
    sqlite.fill(
        {"amount": "731", "refunded": "29", "buyer": "Kite Toys", "placed": "2026-03-11"},
        {"state": "sent", "area": "West"},
        {"state": "void"},
    )

    async def hiding(name, *fields):
        opened = await start(**{name: {}, "orders": sqlite.settings()})
        opened.ctx.hidden_fields = frozenset(fields)
        return opened

    return hiding


@pytest.mark.parametrize("field", ["total", "refunded", "Orders.Total"])
async def test_a_refund_does_not_say_what_is_left(hiding, field):
    orders = await hiding("orders", field)
    assert "refundable" not in await orders.call("refund", order_id="SO-1", amount=1)
    for attempt in (orders.preview, orders.call):
        error = await refusal(attempt("refund", order_id="SO-1", amount=999))
        assert str(error) == "That amount cannot be refunded on this order."


async def test_a_refusal_does_not_name_a_hidden_status(hiding):
    orders = await hiding("orders", "status")
    errors = [
        await refusal(call("cancel", order_id=n)) for n in ("SO-2", "SO-3") for call in (orders.preview, orders.call)
    ]
    assert {(error.code, str(error)) for error in errors} == {
        ("ORDER_NOT_CHANGED", "This order cannot be changed in that way.")
    }


@pytest.mark.parametrize(
    ("field", "wanted"),
    [
        ("status", {"status": "pending"}),
        ("customer", {"customer": "Kite"}),
        ("region", {"region": "West"}),
        ("placed_at", {"period": "today"}),
    ],
)
async def test_nothing_is_filtered_by_a_hidden_field(hiding, field, wanted):
    orders, reports = await hiding("orders", field), await hiding("reports", field)
    calls = [orders.call("list", **wanted), orders.all_rows("list", **wanted)]
    if field in ("region", "placed_at"):
        calls += [reports.call("sales", **wanted), reports.preview("send", to="bob", **wanted)]
    assert {(await refusal(call)).code for call in calls} == {"FIELD_HIDDEN"}


async def test_a_list_keeps_its_count_and_its_own_region_and_is_not_sorted_by_a_hidden_date(hiding):
    orders = await hiding("orders", "total", "region", "placed_at")
    orders.ctx.user = Person(id="alice", name="Alice", attributes={"region": "East"})
    result = await orders.call("list", region="East")
    assert ([order["id"] for order in result["orders"]], result["total"]) == (["SO-3", "SO-1"], 2)


@pytest.mark.parametrize("field", ["total", "sales"])
async def test_there_is_no_report_without_the_amounts(hiding, field):
    reports = await hiding("reports", field)
    calls = (
        reports.call("sales"),
        reports.call("export"),
        reports.preview("send", to="bob"),
        reports.call("send", to="bob"),
    )
    assert {(await refusal(call)).code for call in calls} == {"FIELD_HIDDEN"}
    assert reports.ctx.sent == reports.ctx.files == []


@pytest.mark.parametrize(
    ("field", "traces"),
    [
        ("refunded", ["29", "702", "802"]),
        ("net", ["702", "802"]),
        ("region", ["East", "West"]),
        ("customer", ["Kite"]),
        ("status", ["ancelled", "shipped"]),
        ("placed_at", ["2026"]),
    ],
)
async def test_no_reply_note_or_workbook_holds_what_derives_from_a_hidden_field(hiding, field, traces):
    async def everything(reports):
        said = [await reports.reply("sales"), await reports.reply("export"), await reports.reply("send", to="bob")]
        [(_, note, [sent])] = reports.ctx.sent
        books = [load_workbook(BytesIO(file.content)) for file in (sent, reports.ctx.files[0])]
        return str([said, note, [list(sheet.values) for book in books for sheet in book]])

    whole, masked = await everything(await hiding("reports")), await everything(await hiding("reports", field))
    assert [trace for trace in traces if trace in whole] == traces
    assert [trace for trace in traces if trace in masked] == []
    assert "831" in masked


@pytest.mark.parametrize(("name", "tool"), [("orders", "list"), ("reports", "sales")])
async def test_a_rule_may_hide_fields_but_not_rows(hiding, name, tool):
    restrict = (await hiding(name)).tools[tool].restrict
    assert restrict((), ()) is None
    assert "use bind" in restrict(["orders.region"], ())
