"""How long a year's sales report takes on a large table, and how much memory.

python -m benchmarks.sales_report [--orders 2000000]

Each database gets one table with no index, all of whose orders fall in the year. PostgreSQL and MariaDB must be
installed. It exits with 1 if a report's total differs from a plain SUM.
"""

import argparse
import asyncio
import resource
import sys
import tempfile
import time
from pathlib import Path

from reachbot._tools.instances import open_domain
from reachbot_domains.reports import domain
from reachbot_domains.reports.settings import ReportsSettings
from tests.domains.harness import Database, Opened
from tests.servers.databases import create_database
from tests.servers.mariadb import MariadbServer
from tests.servers.postgres import PostgresServer

_SECOND = "(i * 7919) % 31536000"
_NUMBERS_AND_TIMES = {
    "sqlite": (
        "(WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s LIMIT {count}) SELECT i FROM s) n",
        f"datetime('2025-01-01', '+' || ({_SECOND}) || ' seconds')",
    ),
    "postgresql": (
        "generate_series(1, CAST({count} AS bigint)) n(i)",
        f"timestamp '2025-01-01' + ({_SECOND}) * interval '1 second'",
    ),
    "mysql": (
        "(SELECT seq AS i FROM seq_1_to_{count}) n",
        f"timestamp '2025-01-01 00:00:00' + INTERVAL {_SECOND} SECOND",
    ),
}


def fill(database: Database, count: int) -> None:
    numbers, placed = _NUMBERS_AND_TIMES[database.engine.name]
    create = f"""CREATE TABLE orders AS SELECT i AS order_no, 'Ann' AS buyer, {placed} AS placed,
        CASE i % 10 WHEN 0 THEN 'void' WHEN 1 THEN 'new' WHEN 2 THEN 'sent' ELSE 'done' END AS state,
        CASE i % 7 WHEN 0 THEN 'West' WHEN 1 THEN 'North' WHEN 2 THEN 'South' ELSE 'East' END AS area,
        round((i % 99991) / 100.0, 2) AS amount, CASE WHEN i % 50 = 1 THEN 1.5 END AS refunded
        FROM {numbers.format(count=count)}"""
    database.run(create if database.engine.name == "sqlite" else create.replace("%", "%%"))


async def measure(url: str, count: int) -> bool:
    database = Database(url)
    fill(database, count)
    [(expected,)] = database.run("SELECT sum(amount) FROM orders WHERE state <> 'void'")
    settings = ReportsSettings.model_validate({}, context={"domains": {"orders": database.settings()}})
    async with open_domain(domain, "reports", settings) as instance:
        reports, year = Opened("reports", instance), "2025-01-01..2025-12-31"
        started = time.perf_counter()
        report = await reports.call("sales", period=year)
        summed = time.perf_counter()
        await reports.call("send", to="bob", period=year)
        sent = time.perf_counter()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{database.engine.name}: sales {summed - started:.1f} s, send {sent - summed:.1f} s, peak RSS {peak:.0f} MB")
    return abs(report["overall"]["sales"] - float(expected)) < 0.5


async def main(count: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        right = [await measure(f"sqlite:///{Path(folder, 'orders.db')}", count)]
    for kind in (PostgresServer, MariadbServer):
        with kind() as server:
            right.append(await measure(create_database(server), count))
    return all(right)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--orders", type=int, default=2_000_000)
    sys.exit(0 if asyncio.run(main(parser.parse_args().orders)) else 1)
