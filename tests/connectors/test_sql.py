import asyncio

import pytest
import sqlalchemy as sa

from tests.fakes.business import closed_port, recipe

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
MARIADB_ENDLESS = "SELECT count(*) FROM seq_1_to_99999999999 WHERE seq % 7 <> 9"


class Database:
    def __init__(self, url):
        self.url = url
        self.engine = sa.create_engine(url, poolclass=sa.NullPool)

    def run(self, statement):
        with self.engine.begin() as connection:
            result = connection.exec_driver_sql(statement)
            return result.scalar() if result.returns_rows else None

    @property
    def on_hand(self):
        return self.run("SELECT sum(on_hand) FROM stock")


@pytest.fixture
def database(database_url):
    database = Database(database_url)
    database.run(
        "CREATE TABLE stock (sku VARCHAR(9) PRIMARY KEY, on_hand INT CHECK (on_hand >= 0), site TEXT, changed_by TEXT)"
    )
    database.run(
        "INSERT INTO stock VALUES ('SKU-1', 5, '东区', ''), ('SKU-2', 2, 'West', ''), ('SKU-3', 50, 'West', '')"
    )
    return database


@pytest.fixture
def statement(tool, database):
    def statement(text, action="query", more="", options=""):
        if database.engine.name == "mysql":  # It has no endless recursion, and no WITH before an UPDATE.
            text = text.replace(ENDLESS, MARIADB_ENDLESS).replace("WITH unused AS (SELECT 1) ", "")
            text = text.replace(ENDLESS.replace("count(*)", "i"), "SELECT 1 AS i FROM seq_1_to_99999999999")
        return tool(f"""{options} sql: {{database: '{database.url}', statement: "{text}", {more}}}""", action)

    return statement


@pytest.mark.parametrize("database_url", ["sqlite", "postgres"], indirect=True)
async def test_the_recipe_reads_and_writes(declare, database):
    written = recipe("connectors/data.md", "sql").replace("${STOCK_DATABASE}", database.url)
    tools = await declare(written)

    assert [row["sku"] for row in (await tools.call("stock.low"))["rows"]] == ["SKU-2", "SKU-1"]
    assert await tools.call("stock.low", site="东区") == {"rows": [{"sku": "SKU-1", "on_hand": 5}]}
    assert await tools.call("stock.low", site="x' OR '1'='1") == {"rows": []}
    assert await tools.call("stock.reserve", sku="SKU-1", count=3) == {"on_hand": 2, "rows_affected": 1}
    assert database.run("SELECT changed_by FROM stock WHERE sku = 'SKU-1'") == "alice"
    assert await tools.failure("stock.reserve", sku="SKU-1", count=3) == ("NOT_FOUND", "refused")
    assert tools.message == "There are not that many in stock."
    assert await tools.live_problems() == {}


@pytest.mark.parametrize(
    "text",
    ["DELETE FROM stock", "WITH gone AS (DELETE FROM stock RETURNING sku) SELECT * FROM gone", "DROP TABLE stock"],
)
async def test_a_query_cannot_write(statement, database, text):
    assert await (await statement(text)).failure("t") == ("MISCONFIGURED", "not run")
    assert database.on_hand == 57


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_a_query_cannot_write_through_a_function(statement, database):
    database.run("CREATE OR REPLACE FUNCTION wipe() RETURNS int AS 'DELETE FROM stock RETURNING 1' LANGUAGE sql")
    assert await (await statement("SELECT wipe()")).failure("t") == ("MISCONFIGURED", "not run")
    assert database.on_hand == 57


async def test_an_endless_query_is_cut_at_the_row_cap(statement):
    tools = await statement(ENDLESS.replace("count(*)", "i"), more="max_rows: 2")
    assert await tools.call("t") == {"rows": [{"i": 1}, {"i": 1}], "truncated": True}


async def test_a_slow_statement_is_stopped(statement):
    assert await (await statement(ENDLESS, options="timeout: 200ms,")).failure("t") == ("STATEMENT_TIMEOUT", "not run")


@pytest.mark.parametrize("start", ["", "WITH unused AS (SELECT 1) "])
async def test_a_write_reports_its_rows_and_too_many_are_rolled_back(statement, database, start):
    tools = await statement(f"{start}UPDATE stock SET on_hand = 0 WHERE on_hand < :a", "update", "max_rows: 2")

    assert await tools.failure("t", a=100) == ("MANY_ROWS", "refused")
    assert database.on_hand == 57
    assert await tools.call("t", a=0) == {"rows_affected": 0}
    assert await tools.call("t", a=10) == {"rows_affected": 2}
    assert database.on_hand == 50


async def test_a_broken_constraint_or_an_impossible_value_is_a_refusal(statement, database):
    tools = await statement("UPDATE stock SET on_hand = :a", "update")
    assert await tools.failure("t", a=-1) == ("CONSTRAINT", "refused")
    assert await tools.failure("t", a=10**30) == ("BAD_VALUE", "refused")
    assert database.on_hand == 57


async def test_a_write_that_was_given_up_while_it_waited_for_a_lock_is_not_committed(statement, database):
    tools = await statement(
        "UPDATE stock SET on_hand = on_hand + :a", "update", options="concurrency: 1, timeout: 60s,"
    )
    with database.engine.begin() as holder:
        holder.exec_driver_sql("UPDATE stock SET site = site")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(tools.call("t", a=100), 0.1)
    await tools.call("t", a=1)  # It runs once the first has ended.
    assert database.on_hand == 60


async def test_lists_expand_and_colons_in_text_stay_text(statement):
    text = "SELECT sku, ' :x; 100%' AS note FROM stock WHERE sku IN :skus; -- :y"
    tools = await statement(text, options="parameters: {properties: {skus: {type: array}}},")
    assert await tools.call("t", skus=["SKU-2", "none"]) == {"rows": [{"sku": "SKU-2", "note": " :x; 100%"}]}
    assert await tools.live_problems() == {}


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_postgres_values_become_json_without_losing_digits(statement):
    text = "SELECT 19.90 AS price, 12345678901234567.89 AS big, DATE '2026-01-31' AS day, jsonb_build_array(1) AS doc"
    row = await (await statement(text, more="one: true")).call("t")
    assert row == {"price": 19.9, "big": "12345678901234567.89", "day": "2026-01-31", "doc": [1]}
    assert (await (await statement("SELECT CAST('NaN' AS float) AS n")).failure("t"))[0] == "UNREADABLE_RESPONSE"
    huge = await statement("SELECT repeat('x', 6000000) FROM stock")
    assert (await huge.failure("t"))[0] == "RESPONSE_TOO_LARGE"


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_a_connection_that_the_server_closed_is_replaced(statement, database):
    tools = await statement("UPDATE stock SET site = site", "update")
    await tools.call("t")
    others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
    database.run(f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE {others}")
    assert await tools.call("t") == {"rows_affected": 3}


async def test_a_database_that_is_not_there_is_unreachable_and_is_not_created(tool, tmp_path):
    with closed_port() as port:
        for url in ("sqlite:///missing.db", f"postgresql://bot:db-password@127.0.0.1:{port}/stock"):
            tools = await tool(f"sql: {{database: '{url}', statement: DELETE FROM stock}}", "delete")
            assert await tools.failure("t") == ("UNREACHABLE", "not run")
            assert "db-password" not in (await tools.live_problems())["tools", 0, "sql"]
    assert not (tmp_path / "missing.db").exists()


async def test_columns_of_one_name_are_all_kept(statement):
    tools = await statement("SELECT a.sku, b.sku FROM stock a, stock b WHERE a.on_hand = 5 AND b.on_hand = 2")
    assert await tools.call("t") == {"rows": [{"sku": "SKU-1", "sku_2": "SKU-2"}]}


async def test_all_rows_go_past_the_tools_cap_and_stop_at_the_cores(statement, monkeypatch):
    monkeypatch.setattr("reachbot._connectors.sql.MOST_ROWS", 5)
    tools = await statement(ENDLESS.replace("count(*)", "i"), more="max_rows: 2")
    assert (await tools["t"].all_rows(tools.context, {}))["rows"] == [{"i": 1}] * 6
    assert (await statement("DELETE FROM stock", "delete"))["t"].all_rows is None


async def test_dates_decimals_and_long_integers_keep_their_values(statement, database):
    database.run("CREATE TABLE sale (id BIGINT, day DATE, price DECIMAL(8, 2))")
    database.run("INSERT INTO sale VALUES (1234567890123456789, '2026-01-31', 19.90), (1234567890123456788, NULL, 1)")
    tools = await statement(
        "SELECT * FROM sale WHERE id = :a", options="parameters: {properties: {a: {type: integer}}},"
    )
    for given in (1234567890123456789, "1234567890123456789"):
        rows = (await tools.call("t", a=given))["rows"]
        assert rows == [{"id": 1234567890123456789, "day": "2026-01-31", "price": 19.9}]


async def test_the_live_check_finds_a_wrong_column_and_a_view_that_cannot_be_updated(statement, database):
    database.run("CREATE VIEW sites AS SELECT DISTINCT site FROM stock")
    assert await (await statement("SELECT sku FROM stock WHERE :a IS NULL LIMIT :b")).live_problems() == {}
    assert await (await statement("UPDATE stock SET on_hand = 0", "update")).live_problems() == {}
    assert "skew" in str(await (await statement("SELECT skew FROM stock")).live_problems())
    assert "sites" in str(await (await statement("UPDATE sites SET site = :a", "update")).live_problems())
    assert database.on_hand == 57


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_cell_that_is_not_utf8_loses_a_letter(statement):
    assert await (await statement("SELECT CAST(x'436166e9' AS text) AS name")).call("t") == {
        "rows": [{"name": "Caf\ufffd"}]
    }
