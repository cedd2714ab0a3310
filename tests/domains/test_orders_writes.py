import asyncio
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from reachbot import ToolError
from reachbot._tools.templates import markdown_template
from reachbot_domains.orders import table, tools
from reachbot_domains.orders.values import read_amount
from tests.domains.harness import refusal


async def test_writes_are_opt_in_but_a_replacement_can_inherit_their_wording(sqlite, start):
    sqlite.fill({})
    orders = await start(orders=sqlite.settings(writes=False, columns={"id": "order_no", "total": "amount"}))
    assert orders.offered == {"get", "list"}
    assert (await orders.preview("refund", order_id="SO-1", amount=5))["refunded"] == 0
    assert await orders.card("refund", order_id="SO-1", amount=5) == "Refund 5.00 USD on order SO-1?\nTotal: 100.00 USD"
    reply = markdown_template(orders.tools["refund"].reply["en"])
    for result in (None, {"receipt": "r1"}):
        assert reply.render(args={"order_id": "SO-1", "amount": 5}, result=result) == "Refunded 5.00 on order **SO-1**."


async def test_cancelling_shows_the_facts_and_changes_one_row(db, start):
    db.fill({"refunded": "12.5"}, {})
    orders = await start(orders=db.settings())
    assert await orders.card("cancel", order_id="SO-1") == (
        "Cancel order SO-1? This cannot be undone.\nCustomer: Ann\nStatus: pending\nTotal: 100.00 USD\n"
        "Refunded so far: 12.50 USD"
    )
    assert await orders.reply("cancel", order_id="SO-1") == "Order **SO-1** is cancelled."
    assert db.run("SELECT state FROM orders ORDER BY order_no") == [("void",), ("new",)]


async def test_what_is_not_pending_is_refused_before_the_card_and_in_the_write(db, start):
    db.fill({"state": "sent"}, {"state": "done"}, {"state": "void"})
    orders = await start(orders=db.settings())
    for number, code in {"SO-1": "ALREADY_SHIPPED", "SO-2": "ALREADY_SHIPPED", "SO-3": "ALREADY_CANCELLED"}.items():
        assert (await refusal(orders.preview("cancel", order_id=number))).code == code
        assert (await refusal(orders.call("cancel", order_id=number))).code == code


@pytest.mark.parametrize("database_url", ["postgres", "mariadb"], indirect=True)  # SQLite locks the other out.
async def test_an_order_that_ships_between_the_read_and_the_update_stays_shipped(db, start, monkeypatch):
    db.fill({})
    orders, check = await start(orders=db.settings()), tools.check_cancellable

    def check_then_ship(order):
        check(order)
        db.run("UPDATE orders SET state = 'sent'")

    monkeypatch.setattr(tools, "check_cancellable", check_then_ship)
    assert (await refusal(orders.call("cancel", order_id="SO-1"))).code == "ALREADY_SHIPPED"
    assert db.run("SELECT state FROM orders") == [("sent",)]


async def test_numeric_status_codes_are_read_and_written(db, start):
    db.fill({"state": "1"}, state="integer")
    orders = await start(orders=db.settings(statuses={"pending": 1, "cancelled": 9}))
    await orders.call("cancel", order_id="SO-1")
    assert db.run("SELECT state FROM orders") == [(9,)]


@pytest.mark.parametrize("kind", ["numeric(12,2)", "real", "double precision", "text"])
async def test_concurrent_refunds_reach_the_total_exactly_and_never_pass_it(db, start, kind):
    db.fill({"amount": "0.70"}, amount=kind, refunded=kind)
    replicas = [await start(orders=db.settings()) for _ in range(2)]
    calls = [replica.call("refund", order_id="SO-1", amount=0.1) for replica in replicas for _ in range(6)]
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert [each.code for each in outcomes if isinstance(each, ToolError)] == ["REFUND_TOO_LARGE"] * 5
    assert float(db.run("SELECT refunded FROM orders")[0][0]) == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("row", "amount", "code"),
    [
        ({"refunded": "60"}, 40.01, "REFUND_TOO_LARGE"),
        ({}, 1e300, "REFUND_TOO_LARGE"),
        ({}, 0.005, "INVALID_AMOUNT"),
        ({}, 0, "INVALID_ARGUMENTS"),
        ({}, -5, "INVALID_ARGUMENTS"),
        ({"amount": None}, 1, "AMOUNT_UNKNOWN"),
        ({"refunded": "some"}, 1, "AMOUNT_UNKNOWN"),
        ({"refunded": "-50"}, 120, "AMOUNT_UNKNOWN"),
    ],
)
async def test_a_wrong_refund_is_refused_before_the_card_and_in_the_write(sqlite, start, row, amount, code):
    sqlite.fill(row)
    orders = await start(orders=sqlite.settings())
    assert (await refusal(orders.preview("refund", order_id="SO-1", amount=amount))).code == code
    assert (await refusal(orders.call("refund", order_id="SO-1", amount=amount))).code == code


def test_amounts_are_read_as_people_store_them_or_not_at_all():
    written = {"1 234.50": 1234.5, "12.50 €": 12.5, "US $12": 12, "-$3": -3, "￥１，２００": 1200, ".5": 0.5}
    written |= dict.fromkeys(["12,50", "--3", "$", "N/A"])
    assert {text: read_amount(text) for text in written} == written
    for stored in ("1,234.50", " $1234.5 ", "1234.50 USD", "¥1,234.50", "1234.5元", 1234.4999999999, Decimal("1234.5")):
        assert read_amount(stored) == Decimal("1234.50")
    for stored in ("1.234,50", "12,5", "n/a", "", None, float("nan"), float("inf"), 1e40, "1" + ",000" * 20):
        assert read_amount(stored) is None


async def test_a_column_that_would_round_a_refund_is_left_unchanged(postgres, start):
    postgres.fill({}, refunded="numeric(12,0)")
    orders = await start(orders=postgres.settings())
    assert (await refusal(orders.call("refund", order_id="SO-1", amount=0.4))).code == "AMOUNT_NOT_STORABLE"
    assert postgres.run("SELECT refunded FROM orders") == [(None,)]


async def test_a_number_on_two_rows_changes_neither(db, start):
    db.fill({}, {"order_no": "SO-1"})
    orders = await start(orders=db.settings())
    assert (await refusal(orders.call("cancel", order_id="SO-1"))).code == "ORDER_AMBIGUOUS"
    assert db.run("SELECT DISTINCT state FROM orders") == [("new",)]


async def test_a_sqlite_view_is_no_table_to_write_to(sqlite, start):
    sqlite.fill({})
    sqlite.run("CREATE VIEW recent AS SELECT * FROM orders")
    with pytest.raises(ValueError, match="SQLite cannot update"):
        await start(orders=sqlite.settings(table="recent"))


async def test_a_commit_that_a_reader_blocks_is_known_not_to_have_run(sqlite, start, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "WRITE_SECONDS", 0.5)
    sqlite.fill({})
    orders = await start(orders=sqlite.settings())
    with closing(sqlite3.connect(tmp_path / "company.db")) as reader:
        reader.executescript("BEGIN; SELECT * FROM orders")
        error = await refusal(orders.call("refund", order_id="SO-1", amount=5))
    assert (error.code, error.may_have_run) == ("DATABASE_FAILED", False)
    assert (await orders.call("refund", order_id="SO-1", amount=1))["refunded"] == 1


@pytest.mark.parametrize(("when", "may_have_run"), [("IMMEDIATE", False), ("DEFERRED", True)])
async def test_only_a_connection_lost_in_the_commit_leaves_the_outcome_unknown(postgres, start, when, may_have_run):
    postgres.fill({})
    postgres.run(
        "CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NULL; END'",
        f"CREATE CONSTRAINT TRIGGER t AFTER UPDATE ON orders INITIALLY {when} FOR EACH ROW EXECUTE FUNCTION hang_up()",
    )
    orders = await start(orders=postgres.settings())
    assert (await refusal(orders.call("cancel", order_id="SO-1"))).may_have_run is may_have_run


async def test_reopening_is_opt_in_and_voids_no_card_while_it_is_off(sqlite, start):
    sqlite.fill({})
    off = await start(orders=sqlite.settings())
    assert "reopen" not in off.offered
    assert "reopen" not in off.ctx.settings.model_dump()
    assert "reopen" not in (await start(orders=sqlite.settings(reopen=True, writes=False))).offered
    assert "reopen" in (await start(orders=sqlite.settings(reopen=True))).offered


async def test_reopening_puts_back_the_status_that_cancelling_replaced(db, start):
    db.fill({"state": "paid"}, {"state": "void"}, {"state": "sent"})
    orders = await start(orders=db.settings(reopen=True))
    was = (await orders.preview("cancel", order_id="SO-1"))["stored_status"]
    await orders.call("cancel", order_id="SO-1")
    assert (await orders.card("reopen", order_id="SO-1", stored_status=was)).startswith(
        "Reopen order SO-1? It will be pending (paid) again.\nCustomer: Ann\nStatus: cancelled"
    )
    for arguments, code in [
        ({"order_id": "SO-1", "stored_status": "sent"}, "INVALID_ARGUMENTS"),
        ({"order_id": "SO-1", "region": "West"}, "ORDER_NOT_FOUND"),
        ({"order_id": "SO-3"}, "NOT_CANCELLED"),
    ]:
        assert (await refusal(orders.preview("reopen", **arguments))).code == code
        assert (await refusal(orders.call("reopen", **arguments))).code == code
    assert await orders.reply("reopen", order_id="SO-1", stored_status=was) == "Order **SO-1** is reopened."
    orders.ctx.language = "zh"
    assert (await orders.card("reopen", order_id="SO-2")).startswith("确认恢复订单 SO-2？订单将回到待发货状态。")
    await orders.call("reopen", order_id="SO-2")
    assert db.run("SELECT state FROM orders ORDER BY order_no") == [("paid",), ("new",), ("sent",)]
