import asyncio
import threading

import pytest
import sqlalchemy as sql

from reachbot_domains.orders import table
from tests.domains.harness import Database, refusal
from tests.servers.databases import create_database
from tests.servers.silent_proxy import silent_proxy

on_servers = pytest.mark.parametrize("database_url", ["postgres", "mariadb"], indirect=True)


async def until(condition):
    async with asyncio.timeout(30):
        while not await asyncio.to_thread(condition):  # noqa: ASYNC110
            await asyncio.sleep(0.02)


@on_servers
async def test_calls_that_time_out_on_a_silent_server_free_their_threads_and_connections(db, start):
    db.fill({})
    url = sql.make_url(db.url)
    lock, waiting = {
        "postgresql": ("LOCK TABLE orders", "SELECT count(*) FROM pg_locks WHERE NOT granted"),
        "mysql": (
            "LOCK TABLES orders WRITE",
            "SELECT count(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for table%%'",
        ),
    }[db.engine.name]
    async with silent_proxy(url.port) as proxy:
        settings = db.settings(database=url.set(port=proxy.port).render_as_string())
        orders, reports = await start(orders=settings), await start(reports={}, orders=settings)

        def as_many_as_they_have_threads():
            calls = [orders.call("get", order_id="SO-1") for _ in range(10)]
            return asyncio.gather(*calls, *(reports.call("sales") for _ in range(4)))

        with db.engine.connect() as holder:
            holder.exec_driver_sql(lock)
            stuck = as_many_as_they_have_threads()
            await until(lambda: db.run(waiting) == [(14,)])
            proxy.fall_silent()
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(stuck, 0.01)
            await until(lambda: not proxy.clients and db.run(waiting) == [(0,)])
        assert len(await asyncio.wait_for(as_many_as_they_have_threads(), 30)) == 14
        orders.ctx.resources.close()
        reports.ctx.resources.close()


@pytest.mark.parametrize(("tool", "arguments"), [("sales", {}), ("send", {"to": "bob"})])
async def test_a_report_that_is_given_up_stops_working(sqlite, start, monkeypatch, tool, arguments):
    sqlite.fill({})
    reports = await start(reports={}, orders=sqlite.settings())
    sqlite.run(
        "ALTER TABLE orders RENAME TO few",
        "CREATE VIEW orders AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) "
        "SELECT few.* FROM n CROSS JOIN few WHERE i < 0",
    )
    started, ended, subtotals = threading.Event(), threading.Event(), table.subtotals

    def watched(*arguments):
        started.set()
        try:
            yield from subtotals(*arguments)
        finally:
            ended.set()

    monkeypatch.setattr(table, "subtotals", watched)
    call = asyncio.create_task(reports.call(tool, **arguments))
    await until(started.is_set)
    await asyncio.sleep(0.1)
    assert not ended.is_set()
    call.cancel()
    await until(ended.is_set)


async def test_a_refund_runs_during_a_colleagues_report(sqlite, start, monkeypatch):
    sqlite.fill({})
    orders, reports = await start(orders=sqlite.settings()), await start(reports={}, orders=sqlite.settings())
    started, subtotals = threading.Event(), table.subtotals

    def slow_at_first(connection, *arguments):
        if not started.is_set():
            started.set()
            connection.exec_driver_sql(
                "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
            )
        return subtotals(connection, *arguments)

    monkeypatch.setattr(table, "subtotals", slow_at_first)
    report = asyncio.create_task(reports.call("sales"))
    await until(started.is_set)
    assert (await orders.call("refund", order_id="SO-1", amount=5))["refunded"] == 5
    assert (await report)["overall"] == {"orders": 1, "sales": 100, "refunded": 5, "net": 95}


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_cells_that_are_not_utf8_lose_a_letter_and_nothing_else(request, start, kind):
    if kind == "sqlite":
        db, bad = request.getfixturevalue("sqlite"), "CAST(x'436166e9' AS text)"
        db.fill({}, {"area": "Zürich", "placed": "2026/3/10"})
    else:
        options = "ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0"
        url = create_database(request.getfixturevalue("postgres_server"), options)
        db, bad = Database(f"{url}?client_encoding=utf8"), r"convert_from('\x436166e9', 'SQL_ASCII')"
        db.fill({}, {"area": "Zürich"})
        db.url = url
    db.run(f"UPDATE orders SET buyer = {bad}, area = {bad}, state = {bad}, placed = {bad} WHERE order_no = 'SO-1'")
    orders, reports = await start(orders=db.settings()), await start(reports={}, orders=db.settings())
    assert [order["customer"] for order in (await orders.call("list", customer="caf"))["orders"]] == ["Caf\ufffd"]
    assert (await orders.call("list", region="Zürich", period="this month"))["total"] == 1
    assert (await orders.call("refund", order_id="SO-1", amount=1))["refunded"] == 1
    assert (await reports.call("sales", period="1900-01-01..2026-03-15"))["overall"]["net"] == 199


@pytest.mark.parametrize(("kind", "odd"), [("timestamp", "infinity"), ("text", "2026-03-10 noon")])
async def test_a_time_that_cannot_be_read_fails_no_list(postgres, start, kind, odd):
    postgres.fill({}, {"placed": odd}, placed=kind)
    orders = await start(orders=postgres.settings())
    assert [order["placed_at"] for order in (await orders.call("list"))["orders"]] == [None, "2026-03-10"]
    assert (await orders.call("list", period="2026-03-10"))["total"] == 1


@on_servers
async def test_the_live_check_fails_for_writes_on_a_view_that_cannot_be_updated(db, start):
    db.fill({})
    db.run("CREATE VIEW plain AS SELECT * FROM orders", "CREATE VIEW merged AS SELECT DISTINCT * FROM orders")
    for changes in ({"table": "plain"}, {"table": "merged", "writes": False}):
        assert await (await start(orders=db.settings(**changes))).tools["get"].check_domain() is None
    orders = await start(orders=db.settings(table="merged"))
    assert "writes is true, but state of merged cannot be updated" in await orders.tools["get"].check_domain()
    assert (await refusal(orders.call("cancel", order_id="SO-1"))).code == "ORDERS_MISCONFIGURED"
