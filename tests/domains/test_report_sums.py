"""A report's sums are made in SQL. They must be what reading each order and adding it up would give."""

import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from io import BytesIO
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sql
from openpyxl import load_workbook

NUMBERS = ["0", "19.99", "0.005", "0.015", "2.675", "-4.50", "1234.5", "12000000000", None]
TEXTS = [*NUMBERS, "", " 7 ", "1,234.50", "$12", "￥８", "n/a", "1e3", "5.", "1.2.3", "12,50"]


def random_orders(amounts, times):
    dice = random.Random(1)
    for _ in range(300):
        moment = datetime(2026, 3, 5, tzinfo=UTC) + timedelta(minutes=dice.randrange(0, 6 * 24 * 60, 5))
        if dice.random() < 0.5:  # Around midnight in Kathmandu.
            moment = moment.replace(hour=18, minute=dice.choice([0, 14, 15, 29]))
        written = [
            f"{moment:%Y-%m-%d %H:%M:%S}+00:00" if times == "timestamptz" else f"{moment:%Y-%m-%d %H:%M:%S}",
            None,
        ]
        if times == "text":
            zone = ZoneInfo(dice.choice(["Asia/Kolkata", "America/St_Johns"]))
            written += [moment.astimezone(zone).isoformat(), f"{moment:%Y-%m-%dT%H:%M:%S.5Z}", str(moment.date())]
        yield {
            "amount": dice.choice(amounts),
            "refunded": dice.choice([None, None, "1", dice.choice(amounts)]),
            "state": dice.choice(["new", "sent", "sent", " VOID\r", None]),
            "area": dice.choice(["East", " east", "Zürich", "ZÜRICH", "Zurich", "华东", "", None]),
            "placed": dice.choice([written[0], dice.choice(written)]),
        }


@pytest.mark.parametrize(
    ("amounts", "times", "cents"),
    [
        ("numeric(18,3)", "timestamp", False),
        ("real", "timestamptz", False),
        ("double precision", "timestamp", True),
        ("text", "text", False),
    ],
)
async def test_sums_agree_with_the_orders_read_one_by_one(db, start, amounts, times, cents):
    rows = list(random_orders(TEXTS if amounts == "text" else NUMBERS, times))
    db.fill(*rows, amount=amounts, refunded=amounts, placed=times)
    settings, period = db.settings(cents=cents, timezone="Europe/Berlin"), "2026-03-06..2026-03-09"
    orders, reports = await start(orders=settings), await start(reports={}, orders=settings)
    orders.ctx.now = reports.ctx.now = datetime(2026, 3, 15, tzinfo=ZoneInfo("Asia/Kathmandu"))

    regions, days = (defaultdict(lambda: [0, Decimal(), Decimal()]) for _ in range(2))
    left_out = {"cancelled": 0, "unreadable": 0}
    for order in await orders.all_rows("list"):
        if not "2026-03-06" <= (order["placed_at"] or "") <= "2026-03-09":
            continue
        if order["status"] == "cancelled":
            left_out["cancelled"] += 1
        elif order["total"] is None or order["refunded"] is None or order["refunded"] < 0:
            left_out["unreadable"] += 1
        else:
            for sums in (regions[(order["region"] or "-").lower()], days[order["placed_at"]]):
                for index, figure in enumerate([1, order["total"], order["refunded"]]):
                    sums[index] += Decimal(str(figure))

    def figures(groups):
        return {name: list(map(float, sums)) for name, sums in groups.items()}

    report = await reports.call("sales", period=period)
    assert len(regions) == 5
    assert {row["region"].lower(): [row["orders"], row["sales"], row["refunded"]] for row in report["regions"]} == (
        figures(regions)
    )
    assert {name: report[name] for name in left_out} == left_out
    await reports.call("send", to="bob", period=period)
    [(_, _, [file])] = reports.ctx.sent
    by_day = list(load_workbook(BytesIO(file.content))["By day"].values)[1:]
    assert {f"{row[0]:%Y-%m-%d}": list(row[1:4]) for row in by_day} == figures(days)


async def test_a_report_fetches_sums_and_not_orders(db, start):
    db.fill(*({"amount": f"{n}.25"} for n in range(200)))
    reports, statements = await start(reports={}, orders=db.settings()), []

    def note(_connection, _cursor, statement, parameters, *_):
        statements.append((statement, parameters))

    sql.event.listen(sql.Engine, "before_cursor_execute", note)
    try:
        assert (await reports.call("sales"))["overall"]["sales"] == 19950
    finally:
        sql.event.remove(sql.Engine, "before_cursor_execute", note)
    with db.engine.connect() as connection:
        if db.engine.name == "sqlite":
            connection.connection.create_function("local_text", 1, str)
        assert len(connection.exec_driver_sql(*statements[-1]).all()) == 1


@pytest.mark.parametrize("kind", ["text", "date", "timestamp", "timestamptz"])
async def test_all_time_holds_every_order_so_far_and_is_worded_so(db, start, kind):
    db.fill({"placed": "1999-01-02"}, {}, {"placed": None}, {"placed": "2027-01-01"}, placed=kind)
    orders, reports = await start(orders=db.settings()), await start(reports={}, orders=db.settings())
    ever = "1900-01-01..2026-03-15"
    assert (await orders.reply("list", period=ever)).startswith("3 orders with period all dates up to 2026-03-15.")
    assert (await orders.call("list", period="1900-01-01..2025-12-31"))["total"] == 1
    reply = await reports.reply("sales", period=ever)
    assert "(all dates up to 2026-03-15)" in reply
    assert "| East | 3 | 300.00 |" in reply


async def test_an_export_of_all_time_names_no_made_up_start(sqlite, start):
    sqlite.fill({"placed": "1999-01-02"}, {}, {"placed": None})
    reports = await start(reports={}, orders=sqlite.settings())
    reports.ctx.language = "zh"
    reply = await reports.reply("export", period="1900-01-01..2026-03-15")
    book, chart = reports.ctx.files
    assert "共有 3 个订单" in reply
    assert "（全部日期，截至 2026-03-15）" in reply
    assert (book.name, chart.name) == ("sales_up-to_2026-03-15.xlsx", "sales_up-to_2026-03-15.png")
    assert "1900" not in str([list(sheet.values) for sheet in load_workbook(BytesIO(book.content))])
