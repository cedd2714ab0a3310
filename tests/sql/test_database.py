import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import pytest
import sqlalchemy as sa

from reachbot._sql import Database, SqlBackendError, SqlRefusedError, in_thread, stream, urls
from tests.servers.databases import create_database
from tests.servers.silent_proxy import silent_proxy

on_servers = pytest.mark.parametrize("database_url", ["postgres", "mariadb"], indirect=True)
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n"
ENDLESS_ROWS = {"sqlite": COUNTING, "postgresql": COUNTING, "mysql": "SELECT seq FROM seq_1_to_99999999999"}
ENDLESS = {
    "sqlite": f"SELECT count(*) FROM ({COUNTING})",
    "postgresql": "SELECT pg_sleep(999)",
    "mysql": "SELECT BENCHMARK(99999999999, 1)",
}
RUNNING = {
    "postgresql": "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'SELECT pg_sleep%'",
    "mysql": "SELECT count(*) FROM information_schema.processlist WHERE info LIKE 'SELECT BENCHMARK%'",
}


def run(statement):
    def work(connection):
        result = connection.execute(sa.text(statement))
        return result.scalar() if result.returns_rows else None

    return work


async def until(condition):
    async with asyncio.timeout(30):
        while not await asyncio.to_thread(condition):  # noqa: ASYNC110
            await asyncio.sleep(0.02)


@pytest.fixture
def database(database_url):
    with sa.create_engine(database_url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("CREATE TABLE stock (n INT CHECK (n >= 0))")
        connection.exec_driver_sql("INSERT INTO stock VALUES (5)")
    plain = database_url.replace("+psycopg", "").replace("+pymysql", "")
    with closing(Database(plain, writes=True)) as database:
        yield database


def test_only_a_write_that_returns_changes_anything(database):
    for statement in ("DELETE FROM stock", "DROP TABLE stock"):
        with pytest.raises(SqlBackendError, match="does not fit"):
            database.read(run(statement), seconds=30)
    with pytest.raises(SqlRefusedError) as refused:
        database.write(run("UPDATE stock SET n = -1"), seconds=30)
    with pytest.raises(ZeroDivisionError):
        database.write(lambda connection: (run("DELETE FROM stock")(connection), 1 / 0), seconds=30)
    database.write(run("DELETE FROM stock"), seconds=30, commit=False)
    database.write(run("UPDATE stock SET n = n + 1"), seconds=30)
    assert (refused.value.code, database.read(run("SELECT n FROM stock"), seconds=30)) == ("CONSTRAINT", 6)


def test_rows_are_fetched_as_they_are_used(database):
    def three(connection):
        with stream(connection, sa.text(ENDLESS_ROWS[database.dialect])) as rows:
            return len(list(islice(rows, 3)))

    assert [database.read(three, seconds=30) for _ in range(2)] == [3, 3]


def test_a_query_ends_at_its_deadline(database):
    with pytest.raises(SqlBackendError) as failure:
        database.read(run(ENDLESS[database.dialect]), seconds=0.3)
    assert (failure.value.code, failure.value.may_have_run) == ("STATEMENT_TIMEOUT", False)


async def test_cancelling_the_caller_ends_the_query_and_frees_its_thread(database):
    started = threading.Event()

    def endless(connection):
        started.set()
        run(ENDLESS[database.dialect])(connection)

    def running():
        return database.read(run(RUNNING[database.dialect]), seconds=30)

    with ThreadPoolExecutor(1) as thread:
        call = asyncio.create_task(in_thread(lambda: database.read(endless, seconds=100), thread))
        await until(started.is_set if database.path else running)
        call.cancel()
        after = in_thread(lambda: database.read(run("SELECT n FROM stock"), seconds=30), thread)
        assert await asyncio.wait_for(after, 30) == 5
    await until(lambda: database.path or not running())


@on_servers
async def test_a_silent_server_is_given_up_when_idle_at_login_and_at_commit(database, database_url):
    url = sa.make_url(database_url)
    async with silent_proxy(url.port) as proxy:
        with closing(Database(str(url.set(port=proxy.port)), writes=True, connect_timeout=1)) as far:

            def read():
                return far.read(run("SELECT n FROM stock"), seconds=30)

            await in_thread(read)
            proxy.fall_silent()
            assert await in_thread(read) == 5

            def change(connection):
                run("UPDATE stock SET n = 0")(connection)
                proxy.fall_silent()

            with pytest.MonkeyPatch.context() as patch, pytest.raises(SqlBackendError) as failure:
                patch.setattr("reachbot._sql.watchdog._COMMIT_GRACE", 0)
                await in_thread(lambda: far.write(change, seconds=1))
            assert failure.value.may_have_run

            proxy.answers_new = False
            with pytest.raises(SqlBackendError) as failure:
                await in_thread(read)
            assert failure.value.code == "UNREACHABLE"


@on_sqlite
async def test_a_long_read_makes_way_for_a_write_and_starts_again(database, database_url):
    seen = []

    def long_read(connection):
        seen.append(run("SELECT n FROM stock")(connection))
        return run(ENDLESS["sqlite"])(connection) if seen == [5] else seen

    reading = asyncio.create_task(in_thread(lambda: Database(database_url).read(long_read, seconds=100)))
    await until(lambda: seen)
    await in_thread(lambda: database.write(run("UPDATE stock SET n = 6"), seconds=6))
    assert await reading == [5, 6]


def test_postgres_text_that_is_not_utf8_loses_only_a_letter(postgres_server):
    url = create_database(postgres_server, "ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    with closing(Database(url)) as database:
        assert database.read(run(r"SELECT CAST(E'Caf\351 ' AS text)"), seconds=30) == "Caf\ufffd "


@pytest.mark.parametrize(("url", "extra"), [("postgres://h/db", "postgres"), ("mariadb://h/db", "mysql")])
def test_a_missing_driver_names_its_extra(monkeypatch, url, extra):
    monkeypatch.setattr(urls, "find_spec", lambda _: None)
    with pytest.raises(ValueError, match=rf"pip install '\.\[{extra}\]'"):
        Database(url)


def test_importing_reachbot_loads_no_sqlalchemy():
    subprocess.run([sys.executable, "-c", "import reachbot, sys; assert 'sqlalchemy' not in sys.modules"], check=True)
