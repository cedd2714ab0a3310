"""The cost of a question over many orders, against hand-written SQL, and of finding a name among many customers.

python -m benchmarks.data.scale [sqlite|postgres] [how many orders]
"""

import sys
import time
from datetime import UTC, date, datetime, timedelta
from functools import partial
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from benchmarks.data.asking import Asker, connected, empty_database

_CUSTOMERS = 100_000
_ROUNDS = 3
_MODEL = """
entities:
  customers: {key: id, label: name, fields: {name: {}, country: {}}}
  orders:
    key: id
    time: placed
    links: {customer: {to: customers, by: customer_id}}
    fields: {placed: {}, status: {}, total: {currency: USD}}
    measures: {sales: {sum: total, currency: USD}}
default_measure: orders.sales
"""
_JOINED = "FROM orders o JOIN customers c ON c.id = o.customer_id"
_YEAR = "placed >= '2025-01-01' AND placed < '2026-01-01'"
_QUESTIONS = {
    "total sales": "SELECT sum(total) FROM orders",
    "how many orders last month": "SELECT count(*) FROM orders WHERE placed >= '2026-05-01' AND placed < '2026-06-01'",
    "sales by month last year": f"SELECT {{month}} m, sum(total) FROM orders WHERE {_YEAR} GROUP BY m ORDER BY m",
    "sales by country last year": f"SELECT country, sum(total) s {_JOINED} WHERE {_YEAR} GROUP BY 1 ORDER BY s DESC",
    "top 10 customers last year": (
        f"SELECT name, sum(total) s {_JOINED} WHERE {_YEAR} GROUP BY c.id, name ORDER BY s DESC LIMIT 10"
    ),
    "how much has {name} spent": f"SELECT sum(total) {_JOINED} WHERE name = '{{name}}'",
    "latest 10 orders": (
        "SELECT o.id, placed, status, total, name FROM orders o LEFT JOIN customers c ON c.id = o.customer_id "
        "ORDER BY placed DESC LIMIT 10"
    ),
    "how many customers have no order this year": ("SELECT count(*) FROM customers WHERE {none}"),
}
_FORMS = {
    "in full": lambda first, second, kind: f"{first} {second} {kind}",
    "in part": lambda first, second, kind: first,
    "with a slip": lambda first, second, kind: f"{first} {second[:-1]}x",
}
_DIALECTS = {
    "sqlite": {
        "month": "substr(placed, 1, 7)",
        "none": "id NOT IN (SELECT customer_id FROM orders WHERE placed >= '2026-01-01')",
    },
    "postgres": {
        "month": "date_trunc('month', placed::timestamp)",
        "none": "NOT EXISTS (SELECT 1 FROM orders WHERE customer_id = customers.id AND placed >= '2026-01-01')",
    },
}


def _names():
    random, syllables = Random(0), [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    names = {}
    while len(names) < _CUSTOMERS:
        words = ["".join(random.choices(syllables, k=length)).title() for length in (4, 3)]
        names[" ".join([*words, random.choice(["Ltd", "GmbH", "Inc"])])] = None
    return list(names)


def _fill(connection, kind, names, orders):
    run = connection.exec_driver_sql
    run("CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, country TEXT)")
    run(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, placed DATE NOT NULL, "
        "status TEXT, total DOUBLE PRECISION)"
    )
    random, days = Random(1), [str(date(2026, 6, 15) - timedelta(back)) for back in reversed(range(1460))]
    tables = {
        "customers": ((key, name, f"Land {key % 20}") for key, name in enumerate(names)),
        "orders": (
            (key, random.randrange(_CUSTOMERS), days[key * 1460 // orders], ("paid", "void")[key % 9 == 0], key % 997)
            for key in range(orders)
        ),
    }
    driver = connection.connection.driver_connection
    for (table, rows), width in zip(tables.items(), (3, 5), strict=True):
        if kind == "sqlite":
            driver.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * width)})", rows)
            continue
        with driver.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    for column in ("orders (placed)", "orders (customer_id)", "customers (name)"):
        run(f"CREATE INDEX {column.replace(' (', '_').rstrip(')')} ON {column}")
    run("ANALYZE")


def _milliseconds(clock, work, *arguments):
    began = clock()
    work(*arguments)
    return (clock() - began) * 1000


def main(kind="sqlite", orders="2000000"):
    names, process = _names(), psutil.Process()
    # SQLite runs in this process, so its CPU time is the cost, whatever else the machine does.
    timed = partial(_milliseconds, time.process_time if kind == "sqlite" else time.perf_counter)
    with TemporaryDirectory() as folder, empty_database(kind, folder) as url:
        with connected(url) as connection:
            _fill(connection, kind, names, int(orders))
        with Asker(url, _MODEL, datetime(2026, 6, 15, tzinfo=UTC)) as asker, connected(url) as connection:
            empty = process.memory_info().rss
            print(f"The first question reads the stored values: {timed(asker.read, 'total sales'):.0f} ms")
            for form, typed in _FORMS.items():
                texts = {name: f"sales for {typed(*name.lower().split())}" for name in names[len(form) :: 20_000]}
                took = median(timed(asker.read, text) for text in texts.values())
                assert all(name in str(asker.read(text)) for name, text in texts.items())
                print(f"A name among {_CUSTOMERS:,}, {form}: {took:.0f} ms")
            before = process.memory_info().rss

            def ask(text):
                return asker.run(asker.read(text).intent.params, 500)

            def by_hand(sql):
                return connection.exec_driver_sql(sql).all()

            for text, sql in _QUESTIONS.items():
                text, sql = (each.format(name=names[5], **_DIALECTS[kind]) for each in (text, sql))
                assert len(ask(text).rows) == len(by_hand(sql))
                rounds = [(timed(ask, text), timed(by_hand, sql)) for _ in range(_ROUNDS)]
                ours, theirs = map(min, zip(*rounds, strict=True))
                print(f"{text}: {ours:.0f} ms, by hand {theirs:.0f} ms{'' if ours <= 1.2 * theirs + 20 else '  OVER'}")
            listed = ask("list all orders")
            grown = process.memory_info().rss - before
            print(f"Stored values hold {(before - empty) / 2**20:.0f} MB.", end=" ")
            print(f"The questions, and a list of {listed.total:,} orders, added {grown / 2**20:.0f} MB.")


if __name__ == "__main__":
    main(*sys.argv[1:])
