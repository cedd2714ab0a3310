from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.domains.harness import ORDERS, refusal


def ids(result):
    return sorted(order["id"] for order in result["orders"])


async def test_an_order_is_told_in_both_languages(db, start):
    db.fill({"state": "sent", "amount": "1234.5", "refunded": "20"})
    orders = await start(orders=db.settings())
    assert await orders.reply("get", order_id="ｓｏ－１") == (
        "Order **SO-1** is shipped.\n\n- Customer: Ann\n- Total: 1,234.50 USD\n- Refunded: 20.00 USD\n"
        "- Region: East\n- Placed: 2026-03-10"
    )
    orders.ctx.language = "zh"
    assert (await orders.reply("get", order_id="SO-1")).startswith("订单 **SO-1** 当前状态：已发货。\n\n- 客户：Ann")


async def test_an_order_outside_the_region_is_not_found_by_any_tool(db, start):
    db.fill({"area": "West"}, {"area": " east "}, {"area": None})
    orders = await start(orders=db.settings())
    before = db.run("SELECT * FROM orders")
    for number in ("SO-1", "SO-3", "SO-99"):
        outside = {"order_id": number, "region": "East"}
        for call in (
            orders.call("get", **outside),
            orders.preview("cancel", **outside),
            orders.call("cancel", **outside),
            orders.preview("refund", amount=1, **outside),
            orders.call("refund", amount=1, **outside),
        ):
            assert str(await refusal(call)) == f"I found no order {number}."
    assert ids(await orders.call("list", region="华东")) == ["SO-2"]
    assert db.run("SELECT * FROM orders") == before


async def test_pages_hold_every_order_once_and_the_newest_first(db, start):
    db.fill({"placed": None}, *({"placed": f"2026-03-{day:02}"} for day in range(1, 12)))
    orders = await start(orders=db.settings())
    pages = [await orders.call("list", page=page) for page in (1, 2, 3, 4)]
    assert [order["id"] for page in pages for order in page["orders"]] == [f"SO-{n}" for n in range(12, 0, -1)]
    reply = await orders.reply("list", status="paid", region="east")
    assert reply.startswith("12 orders with status pending, region East.")
    assert reply.endswith('Page 1 of 3. Say "more" for the next.')
    assert (await orders.reply("list", page=3)).endswith("Page 3 of 3.")
    assert "no page 4" in await orders.reply("list", page=4)


async def test_a_customer_is_searched_and_shown_as_text(db, start):
    db.fill({"buyer": "ÉCLAIR 100% | *Co*\nLtd"}, {"buyer": "O'Neil"}, {"buyer": None})
    orders = await start(orders=db.settings())
    for text, found in {"éclair": ["SO-1"], "%": ["SO-1"], "_": [], "o'n": ["SO-2"], "a\0": []}.items():
        assert ids(await orders.call("list", customer=text)) == found
    assert r"| ÉCLAIR 100% \| \*Co\* Ltd |" in await orders.reply("list")


async def test_status_words_match_in_any_case_and_unmapped_ones_are_shown(db, start):
    db.fill({"state": " PAID\r"}, {"state": "On Hold"}, {"state": None}, {"state": "pending"})
    orders = await start(orders=db.settings())
    assert ids(await orders.call("list", status="待发货")) == ["SO-1"]
    assert (await orders.call("get", order_id="SO-2"))["status"] == "On Hold"
    for number in ("SO-2", "SO-3", "SO-4"):
        assert (await refusal(orders.call("cancel", order_id=number))).code == "NOT_CANCELLABLE"


_AROUND_A_DAY_IN_SHANGHAI = ["2026-03-09 15:59:59", "2026-03-09 16:00:00", "2026-03-10 15:59:59", "2026-03-10 16:00:00"]


@pytest.mark.parametrize(
    ("kind", "placed"),
    [
        ("timestamp", _AROUND_A_DAY_IN_SHANGHAI),
        ("timestamptz", [f"{moment}+00:00" for moment in _AROUND_A_DAY_IN_SHANGHAI]),
        ("date", ["2026-03-09", "2026-03-10", "2026-03-10", "2026-03-11"]),
        ("text", ["2026-03-09T23:59:59+08:00", "2026-03-09T16:00:00Z", "2026-03-10", "2026-03-10T11:00:00.5-05:00"]),
        ("text", ["", "2026-03-09 16:00+00", " 2026-03-11T01:00:00+1400", "soon"]),
    ],
)
async def test_a_period_is_in_the_persons_time_zone(db, start, kind, placed):
    db.fill(*({"placed": moment} for moment in placed), placed=kind)
    orders = await start(orders=db.settings())
    orders.ctx.now = datetime(2026, 3, 11, 1, tzinfo=ZoneInfo("Asia/Shanghai"))
    result = await orders.call("list", period="yesterday")
    assert ids(result) == ["SO-2", "SO-3"]
    assert {order["placed_at"] for order in result["orders"]} == {"2026-03-10"}


@pytest.mark.parametrize("kind", ["text", "timestamp"])
async def test_times_with_no_zone_are_in_the_tables_zone(db, start, kind):
    db.fill(*({"placed": f"2026-03-{at}:00"} for at in ("10 07:59", "10 08:00", "11 07:59", "11 08:00")), placed=kind)
    orders = await start(orders=db.settings(timezone="Asia/Shanghai"))
    found = (await orders.call("list", period="2026-03-10"))["orders"]
    assert [(order["id"], order["placed_at"]) for order in found] == [("SO-3", "2026-03-10"), ("SO-2", "2026-03-10")]


@pytest.mark.parametrize(
    ("date_format", "days"),
    [
        (None, ("2026/3/9 9:30", "2026/3/10", "2026/3/11 23:59:59")),
        (None, ("2026.03.09", "2026年3月10日 8:05", "2026-03-11")),
        (None, ("2026-03-09 00:00:00 UTC", "2026-03-10 12:00:00 UTC", "2026-03-11 00:00:00 UTC")),
        (None, (20260309, 20260310, "20260311")),
        (None, (1773014400, 1773187199999, 1773187200.5)),
        ("%d/%m/%Y", ("9/3/2026", "10/03/2026", "11/03/2026")),
        ("%m/%d/%y %I:%M %p", ("3/9/26 1:00 AM", "3/10/26 11:59 PM", "3/11/26 12:00 AM")),
    ],
)
async def test_sqlite_reads_dates_as_exports_write_them(sqlite, start, date_format, days):
    sqlite.fill(*({"placed": day} for day in (*days, None, "", "n/a")), placed="")
    orders = await start(orders=sqlite.settings(date_format=date_format))
    found = (await orders.call("list", period="2026-03-09..2026-03-10"))["orders"]
    assert [(order["id"], order["placed_at"]) for order in found] == [("SO-2", "2026-03-10"), ("SO-1", "2026-03-09")]
    assert (await orders.call("cancel", order_id="SO-3"))["placed_at"] == "2026-03-11"


async def test_a_date_with_two_readings_is_not_guessed(db, start):
    db.fill({"placed": "01/02/2026"})
    with pytest.raises(ValueError, match="holds '01/02/2026'"):
        await start(orders=db.settings())


@pytest.mark.parametrize("kind", ["integer", "text"])
async def test_cents_are_read_and_written_as_cents(db, start, kind):
    db.fill({"amount": "12950", "refunded": "50"}, amount=kind, refunded=kind)
    orders = await start(orders=db.settings(cents=True))
    assert (await refusal(orders.call("refund", order_id="SO-1", amount=129.01))).code == "REFUND_TOO_LARGE"
    order = await orders.call("refund", order_id="SO-1", amount=19.99)
    assert (order["total"], order["refunded"]) == (129.5, 20.49)
    assert str(db.run("SELECT refunded FROM orders")[0][0]) == "2049"


async def test_a_long_period_has_its_middle_and_exact_ends(db, start):
    days = ("01-31T23:59:59Z", "02-01T00:00:00Z", "02-14T12:00:00Z", "03-01T07:00:00+08:00", "02-28T23:00:00-05:00")
    db.fill(*({"placed": f"2026-{day}"} for day in days))
    orders = await start(orders=db.settings())
    assert ids(await orders.call("list", period="last month")) == ["SO-2", "SO-3", "SO-4"]


async def test_a_view_with_integer_ids_and_spaces_in_its_names(db, start):
    db.fill({"order_no": "7"}, order_no="integer")
    db.run('CREATE VIEW "Web Orders" AS SELECT order_no AS "Order No", amount + 1 AS "Grand Total" FROM orders')
    columns = {"id": "order no", "total": "Grand Total"}
    orders = await start(orders={"database": db.url, "table": "web orders", "columns": columns})
    assert await orders.call("get", order_id=7) == {"id": "7", "total": 101.0, "currency": ""}
    for number in ("8", "seven", "9" * 17, "9" * 40):
        assert (await refusal(orders.call("get", order_id=number))).code == "ORDER_NOT_FOUND"


async def test_a_schema_with_enums_uuids_and_money(postgres, start):
    number = "0b0e7b0a-5c1f-4a0e-9d53-2f6f4f1d8a11"
    postgres.run(
        "CREATE SCHEMA shop",
        "CREATE TYPE shop.state AS ENUM ('new', 'void')",
        "CREATE TABLE shop.sale (id uuid, state shop.state, total money, back money)",
        f"INSERT INTO shop.sale VALUES ('{number}', 'new', 1200.5, NULL)",
    )
    columns = {"id": "id", "status": "state", "total": "total", "refunded": "back"}
    orders = await start(orders=postgres.settings(table="shop.sale", columns=columns, id_pattern=None))
    assert (await orders.call("list", status="shipped"))["total"] == 0
    assert (await orders.call("refund", order_id=number, amount=1000.25))["refundable"] == 200.25
    assert (await orders.call("cancel", order_id=number))["status"] == "cancelled"


async def test_with_only_an_id_mapped_the_rest_is_switched_off(sqlite, start):
    sqlite.fill({})
    orders = await start(orders=sqlite.settings(columns={"id": "order_no"}))
    assert orders.offered == {"get", "list"}
    assert list(orders.tools["list"].properties) == ["page"]
    assert await orders.reply("get", order_id="SO-1") == "Order **SO-1**."
    assert await orders.reply("list") == "1 order.\n\n| Order |\n| --- |\n| SO-1 |"


async def test_a_table_of_hash_ids_and_state_codes_with_no_dates_needs_only_config(db, start):
    db.run(
        "CREATE TABLE sales (no text, us_state text, state text, amount text, parcel text)",
        "INSERT INTO sales VALUES ('#W0000001', 'TX', 'pending', '10.50', '')",
        "INSERT INTO sales VALUES ('#W0000002', 'NY', 'processed', '7', '1')",
    )
    settings = db.settings(
        table="sales",
        id_pattern=r"#W\d{7}",
        columns={"id": "no", "region": "us_state", "status": "state", "total": "amount", "tracking": "parcel"},
        statuses={"pending": "pending", "shipped": "processed", "cancelled": "cancelled"},
        regions={"TX": ["Texas", "得州"]},
    )
    orders = await start(orders=settings)
    assert orders.offered == {"get", "list", "cancel"}
    assert orders.tools["list"].properties["region"]["x-values"] == {"NY": [], "TX": ["Texas", "得州"]}
    assert orders.tools["list"].properties["status"]["enum"] == ["pending", "shipped", "cancelled"]
    assert ids(await orders.call("list", region="texas")) == ["#W0000001"]
    assert (await orders.call("cancel", order_id="#w0000001"))["status"] == "cancelled"


async def test_a_compass_word_never_takes_another_regions_name(sqlite, start):
    sqlite.fill({"area": "East"}, {"area": "华东"})
    orders = await start(orders=sqlite.settings())
    assert ids(await orders.call("list", region="华东")) == ["SO-2"]
    assert ids(await orders.call("list", region="east")) == ["SO-1"]


@pytest.mark.parametrize("pattern", [r"SO-\d+|X\d", r"^SO-\d+$"])
async def test_the_id_pattern_is_anchored(sqlite, start, pattern):
    sqlite.fill({})
    orders = await start(orders=sqlite.settings(id_pattern=pattern))
    assert (await orders.call("get", order_id="SO-1"))["id"] == "SO-1"
    assert (await refusal(orders.call("get", order_id="SO-1 too"))).code == "INVALID_ARGUMENTS"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"table": "order"}, "no table or view 'order'; the nearest is 'orders'"),
        ({"columns": {"id": "order_num"}}, "orders has no column 'order_num'; the nearest is 'order_no'"),
        ({"columns": {**ORDERS["columns"], "placed_at": "amount"}}, "placed_at needs dates"),
        ({"statuses": {"pending": "new", "shipped": "NEW"}}, "under both pending and shipped"),
        ({"columns": {**ORDERS["columns"], "total": "buyer"}}, "holds 'Ann': total needs numbers"),
        ({"columns": {**ORDERS["columns"], "total": "total_cents"}}, "add cents: true"),
        ({"date_format": "DD/MM/YYYY"}, "as for strptime"),
        ({"timezone": "Beijing"}, "write a time zone"),
        ({"id_pattern": "SO-("}, "no regular expression"),
        ({"database": "postgresql://me:s3cret@s3cret@127.0.0.1/db"}, "as %40"),
        ({"database": "nosuchsql://me:s3cret@127.0.0.1/db"}, "no database called nosuchsql"),
        ({"database": "s3cret"}, "write a URL"),
    ],
)
async def test_wrong_settings_name_their_cause_and_no_password(sqlite, start, changes, message):
    sqlite.fill({})
    with pytest.raises(ValueError, match=message) as raised:
        await start(orders=sqlite.settings(**changes))
    assert "s3cret" not in str(raised.value)


async def test_a_missing_file_is_not_created_and_another_kind_is_named(start, tmp_path):
    settings = {**ORDERS, "database": "sqlite:///my orders #1.db"}
    with pytest.raises(ValueError, match="does not exist"):
        await start(orders=settings)
    assert not list(tmp_path.iterdir())
    (tmp_path / "my orders #1.db").write_text("order_no,state\n" * 20)
    with pytest.raises(ValueError, match="not a SQLite database"):
        await start(orders=settings)


async def test_a_server_that_is_down_at_start_is_used_once_it_is_back(postgres, postgres_server, start):
    postgres.fill({})
    postgres_server.stop()
    try:
        orders, misnamed = await start(orders=postgres.settings()), await start(orders=postgres.settings(table="x"))
        error = await refusal(orders.call("cancel", order_id="SO-1"))
        assert "the database cannot be used" in await orders.tools["get"].check_domain()
    finally:
        postgres_server.start()
    assert await orders.tools["get"].check_domain() is None
    assert (error.code, error.may_have_run) == ("DATABASE_FAILED", False)
    assert (await orders.call("get", order_id="SO-1", region="East"))["status"] == "pending"
    assert (await refusal(misnamed.call("list"))).code == "ORDERS_MISCONFIGURED"


async def test_the_longest_integer_ids_are_found(db, start):
    numbers = [2**63 - 1, 1234567890123456789, 1234567890123456788]
    db.fill(*({"order_no": number} for number in numbers), order_no="bigint")
    orders = await start(orders=db.settings(id_pattern=None))
    for number in numbers:
        for given in (number, str(number)):
            assert (await orders.call("get", order_id=given))["id"] == str(number)
    assert (await refusal(orders.call("get", order_id=2**63))).code == "ORDER_NOT_FOUND"


async def test_characters_that_look_alike_match_both_ways(db, start):
    alike = [
        ("恒达（上海）贸易", "恒达(上海)贸易"),
        ("Acme (Beijing) Ltd", "acme（Beijing）ltd"),
        ("ＡＢＣ　１２３", "abc 123"),
        ("O’Neil–Smith", "O'Neil-Smith"),
        ("【旗舰】店", "[旗舰]店"),
        ("约翰·史密斯", "约翰・史密斯"),
        (r"a^b*c?\d.", r"Ａ＾ｂ＊ｃ？＼ｄ．"),
    ]
    db.fill(*({"buyer": name} for pair in alike for name in pair), {"buyer": "恒达上海贸易 a^bxxcx\\dx"})
    orders = await start(orders=db.settings())
    for pair in alike:
        for typed in pair:
            assert {order["customer"] for order in (await orders.call("list", customer=typed))["orders"]} == {
                " ".join(name.split()) for name in pair
            }


async def test_a_region_is_not_taken_for_one_with_other_accents(db, start):
    db.fill({"area": "Mure"}, {"area": "Muré"})
    assert ids(await (await start(orders=db.settings())).call("list", region="MURÉ")) == ["SO-2"]


async def test_all_rows_are_the_pages_rows_in_their_order(db, start):
    db.fill({"state": "void"}, {"placed": None}, *({"placed": f"2026-03-0{day % 4 + 1}"} for day in range(10)))
    orders = await start(orders=db.settings())
    pages = [await orders.call("list", status="pending", page=page) for page in (1, 2, 3)]
    rows = await orders.all_rows("list", status="pending", page=2)
    assert (len(rows), rows) == (11, [order for page in pages for order in page["orders"]])
