"""Typed queries on real databases."""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

from benchmarks.data import shop
from benchmarks.data.asking import Asker, connected
from benchmarks.data.random_queries import disagreements
from reachbot import Period, RowRule, ToolError
from reachbot_domains.data.comparison import like_for_like

EVENTS = {"entities": {"events": {"key": "id", "time": "at", "fields": {"at": {"column": "happened"}}}}}


def test_random_queries_under_random_row_rules_agree_with_plain_loops(database_url):
    wrong, filled = disagreements(database_url, 60, seed=1)
    assert not wrong
    assert filled > 30


@pytest.fixture
def asker(sqlite_url):
    shop.load(sqlite_url, shop.invent(0))
    with Asker(sqlite_url, shop.MODEL) as asker:
        yield asker


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ({"measures": ["orders.total_freight"], "by": ["products"]}, "counted more than once"),
        ({"measures": ["orders.count"], "by": ["reps"]}, "orders.taker, orders.customer.rep"),
        ({"measures": ["lines.sale"]}, "There are: lines.sales"),
        ({"measures": ["products.count"], "period": "May"}, "no date on products"),
        ({"measures": ["orders.mean_freight"], "by": ["customers"], "share": True}, "no share"),
        ({"measures": ["lines.sales"], "compare": "previous"}, "needs a period"),
        ({"measures": ["sum(customers.name)"]}, "no numeric field"),
        ({"entity": "customers", "fields": ["orders.status"]}, "can have many"),
        ({"entity": "orders", "without": {"entity": "customers"}}, "can have many"),
        ({"entity": "orders", "where": [{"field": "orders.freight", "op": ">", "value": "1 OR 1=1"}]}, "no value"),
        ({"entity": "orders", "where": [{"field": "orders.id; DROP TABLE orders", "value": 1}]}, "There is no"),
    ],
)
def test_what_cannot_be_answered_is_refused_with_the_reason(asker, query, said):
    with pytest.raises(ToolError, match=said):
        asker.run(query)


@pytest.mark.parametrize(
    "query",
    [
        {"measures": ["lines.sales"]},
        {"measures": ["lines.average_order"]},
        {"measures": ["max(lines.quantity)"]},
        {"measures": ["orders.count"], "by": ["customers"], "sort": "-lines.sales"},
        {"entity": "orders", "where": [{"field": "lines.quantity", "op": ">", "value": 5}]},
        {"entity": "orders", "without": {"entity": "lines", "where": [{"field": "lines.quantity", "value": 5}]}},
        {"entity": "orders", "fields": ["orders.heavy"]},
        {"entity": "orders", "sort": "freight"},
        {"measures": ["orders.paid_freight"]},
    ],
)
def test_what_derives_from_a_hidden_field_is_hidden(asker, query):
    asker.run(query)
    asker.ctx.hidden_fields = frozenset({"lines.quantity", "freight"})
    with pytest.raises(ToolError) as refusal:
        asker.run(query)
    assert refusal.value.code == "FIELD_HIDDEN"


def test_neither_a_list_nor_an_error_shows_a_hidden_field(asker):
    asker.ctx.hidden_fields = frozenset({"credit"})
    assert [each.name for each in asker.run({"entity": "customers"}).columns] == [
        "customers.name",
        "customers.country",
        "customers.rep",
    ]
    with pytest.raises(ToolError) as refusal:
        asker.run({"entity": "customers", "fields": ["customers.cred"]})
    assert "customers.country" in str(refusal.value)
    assert "credit" not in str(refusal.value)


def test_a_link_within_an_entity_shows_no_row_that_the_rule_keeps_back(asker):
    query = {"entity": "reps", "fields": ["reps", "reps.manager"]}
    assert ("Rep 3", "Rep 1") in asker.run(query).rows
    asker.ctx.row_rules = [RowRule(allowed={"reps": (3,)})]
    assert asker.run(query).rows == [("Rep 3", None)]


def test_a_rule_matches_exactly_whatever_the_collation_or_type(database_url):
    shop.load(database_url, shop.invent(0))
    with Asker(database_url, shop.MODEL) as asker:

        def seen(name, value):
            asker.ctx.row_rules = [RowRule(allowed={name: (value,)})]
            return asker.run({"measures": ["orders.count"]}).rows[0][0]

        assert seen("customers.rep", "2") == seen("customers.rep", 2) > 0
        assert seen("orders.status", "paid") > 0
        assert seen("customers.rep", "2x") == seen("orders.status", 0) == seen("orders.status", "PAID") == 0


def test_a_value_is_found_as_it_is_stored_and_a_missing_one_is_named(asker):
    def count(value):
        return asker.run({"measures": ["customers.count"], "where": [{"field": "customers.country", "value": value}]})

    assert count("cote d’ivoire").rows == count("Côte d'Ivoire").rows != [(0,)]
    assert "Côte d'Ivoire" in count("ivoire").caption
    assert (count("Atlantis").rows, count("Atlantis").note) == (
        [(0,)],
        "I found no customer country called “Atlantis”.",
    )


def test_a_list_that_is_cut_short_says_how_many_there_are(asker):
    table = asker.run({"entity": "orders"}, most_rows=7)
    assert (len(table.rows), table.total, table.page_size) == (7, 120, 10)
    table = asker.run({"entity": "orders", "limit": 25})
    assert (table.total, table.page_size) == (25, 25)


def test_a_share_with_no_groups_is_of_all_that_can_be_seen(asker):
    paid = [{"field": "orders.status", "value": "paid"}]
    [(count, share)] = asker.run({"measures": ["orders.count"], "where": paid, "share": True}).rows
    assert count == sum(order["status"] == "paid" for order in shop.invent(0)["orders"])
    assert share == pytest.approx(count / 120 * 100)


@pytest.mark.parametrize(
    ("period", "compare", "now", "earlier"),
    [
        ("2026-03-01..2026-03-31", "previous", "2026-03-01..2026-03-30", "2026-02-01..2026-02-28"),
        ("2026-02-01..2026-02-28", "previous", "2026-02-01..2026-02-28", "2026-01-01..2026-01-31"),
        ("2026-01-01..2026-12-31", "previous", "2026-01-01..2026-03-30", "2025-01-01..2025-03-30"),
        ("2026-01-01..2026-03-31", "previous", "2026-01-01..2026-03-30", "2025-10-01..2025-12-30"),
        ("2026-03-30..2026-04-05", "previous", "2026-03-30..2026-03-30", "2026-03-23..2026-03-23"),
        ("2026-03-10..2026-03-19", "previous", "2026-03-10..2026-03-19", "2026-02-28..2026-03-09"),
        ("2025-02-01..2025-02-28", "last_year", "2025-02-01..2025-02-28", "2024-02-01..2024-02-29"),
    ],
)
def test_a_comparison_is_like_for_like(period, compare, now, earlier):
    cut, before = like_for_like(Period(*map(date.fromisoformat, period.split(".."))), compare, date(2026, 3, 30))
    assert (str(cut), str(before.period)) == (now, earlier)


def days_in_shanghai(url, column, values, **options):
    with connected(url) as connection:
        connection.exec_driver_sql(f"CREATE TABLE events (id INTEGER, happened {column})")
        rows = [{"id": key, "at": value} for key, value in enumerate(values)]
        connection.execute(sa.text("INSERT INTO events VALUES (:id, :at)"), rows)
    with Asker(url, EVENTS, datetime(2026, 6, 1, tzinfo=ZoneInfo("Asia/Shanghai")), **options) as asker:
        by_day = asker.run({"measures": ["events.count"], "grain": "day"}).rows
        return by_day, asker.run({"measures": ["events.count"], "period": "May"}).rows[0][0]


@pytest.mark.parametrize(
    ("database_url", "column", "values"),
    [
        ("sqlite", "TEXT", ["2026-04-30T15:59:59", "2026-04-30 16:00:00.5"]),
        ("sqlite", "TEXT", ["2026-04-30T10:59:00-05:00", "2026-04-30T16:00:00Z"]),
        ("sqlite", "TEXT", ["2026-04-30", "2026-04-30 16:00"]),
        ("postgres", "TIMESTAMPTZ", [datetime(2026, 4, 30, hour, tzinfo=UTC) for hour in (15, 16)]),
        ("postgres", "TEXT", ["2026-04-30 15:59:59", "2026-04-30T16:00:00Z"]),
        ("mariadb", "VARCHAR(30)", ["2026-04-30 15:59:59", "2026-04-30 16:00:00"]),
        *((name, "BIGINT", [1777564799, 1777564800]) for name in ("sqlite", "postgres", "mariadb")),
    ],
    indirect=["database_url"],
)
def test_a_day_is_the_askers_however_times_are_stored(database_url, column, values):
    assert days_in_shanghai(database_url, column, values) == ([("2026-04-30", 1), ("2026-05-01", 1)], 1)


def test_times_that_name_no_zone_are_in_the_configured_one(sqlite_url):
    times = ["2026-04-30 23:00:00", "2026-04-30 17:00:00"]
    assert days_in_shanghai(sqlite_url, "TEXT", times, timezone="Asia/Shanghai") == ([("2026-04-30", 2)], 0)
