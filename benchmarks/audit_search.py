"""The first page of an audit search in a long log, and what sealing and verifying that log cost.

python -m benchmarks.audit_search [--entries 1000000] [--store redis://127.0.0.1:6379/0] [--blobs FOLDER]

The entries are made up: 500 people and 40 tools, a few of each far busier than the rest. The store must be empty. With
`--blobs`, the log is then moved there and searched again. It exits with 1 if a search takes a second or more.
"""

import argparse
import asyncio
import random
import statistics
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import accumulate, count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from reachbot._audit import index
from reachbot._audit.archive.moving import move
from reachbot._audit.archive.store import ArchivingStore
from reachbot._audit.entries import AUDIT_LOG, Entry, audit
from reachbot._audit.keys import Key
from reachbot._audit.requests import find_requests
from reachbot._audit.sealing import seal
from reachbot._audit.search import Query, search
from reachbot._audit.verifying import verify
from reachbot._blobs import open_blobs
from reachbot._store import open_store
from reachbot._store.protocol import Commit, Lease, TenantStore

QUERIES = {
    "a busy person": Query(user="user0"),
    "a quiet person": Query(user="user499"),
    "a person who is not there": Query(user="nobody"),
    "a busy tool": Query(tool="tool0"),
    "a quiet tool": Query(tool="tool39"),
    "a common outcome": Query(status="ok"),
    "a rare outcome": Query(status="unknown"),
    "person, tool and outcome": Query(user="user7", tool="tool3", status="error"),
    "two common values that never meet": Query(kind="turn", status="ok"),
}
REQUESTS = {
    "a common order": ("SO-0", ()),
    "the oldest order": ("SO-FIRST", ()),
    "an order that is not there": ("SO-NONE", ()),
    "the oldest trace id": ("0" * 16, ()),
    "a name that 20 quiet people share": ("Wang", [f"user{number}" for number in range(480, 500)]),
}
OUTCOMES = {"ok": 9300, "error": 500, "denied": 150, "timeout": 49, "unknown": 1}


def made_up_entries() -> Iterator[Entry]:
    chance = random.Random(1)
    falling = list(accumulate(1 / rank for rank in range(1, 501)))
    for number in count():
        (user,) = chance.choices(range(500), cum_weights=falling)
        (tool,) = chance.choices(range(40), cum_weights=falling[:40])
        (status,) = chance.choices(list(OUTCOMES), list(OUTCOMES.values()))
        turn = {"trace_id": chance.randbytes(8).hex(), "user": f"user{user}", "tool": f"tool{tool}", "channel": "slack"}
        order = f"SO-{number if number % 5000 else 0}"
        if not number:
            order, turn["trace_id"] = "SO-FIRST", "0" * 16
        yield Entry(kind="call", status=status, arguments={"order_id": order}, latency_ms=12.5, **turn)
        yield Entry(kind="turn", status="resolved", latency_ms=80.0, detail={"brain": "direct"}, **turn)


async def fill(store: TenantStore, count: int) -> None:
    entries = islice(made_up_entries(), count)
    while batch := list(islice(entries, 1000)):
        commit = Commit()
        for entry in batch:
            audit(commit, entry)
        await store.commit(commit)


async def time_searches(store: TenantStore) -> float:
    slowest = 0.0
    print(f"{'first page by':36}{'rows':>5}{'median ms':>11}{'worst ms':>10}{'CPU ms':>8}")
    searches = {name: partial(search, store, query) for name, query in QUERIES.items()}
    searches |= {name: partial(find_requests, store, *asked) for name, asked in REQUESTS.items()}
    for name, find in searches.items():
        seconds, cpu = [], time.process_time()
        for _ in range(5):
            started = time.perf_counter()
            page = await find()
            seconds.append(time.perf_counter() - started)
        median, cpu = statistics.median(seconds), (time.process_time() - cpu) / len(seconds)
        print(f"{name:36}{len(page):5}{median * 1000:11.1f}{max(seconds) * 1000:10.1f}{cpu * 1000:8.1f}")
        slowest = max(slowest, *seconds)
    return slowest


async def time_the_seal(store: TenantStore, lease: Lease, count: int) -> None:
    key = Key("a key for the benchmark", "acme")
    started = time.process_time()
    await seal(store, lease, key, time.time())
    sealed = time.process_time()
    report = await verify(store, {key.id: key})
    assert (report.intact, report.findings) == (count, [])
    each = [seconds / count * 1e6 for seconds in (sealed - started, time.process_time() - sealed)]
    print("CPU an entry: {:.1f} µs to seal, {:.1f} µs to verify".format(*each))


async def time_steps(name: str, step: Callable[[], Awaitable[bool]], count: int) -> None:
    started = time.process_time()
    while await step():
        pass
    print(f"CPU an entry: {(time.process_time() - started) / count * 1e6:.1f} µs to {name}")


async def main(url: str, count: int, folder: Path, blobs: str | None) -> int:
    store = await open_store(url, folder=folder)
    try:
        acme = store.tenant("acme")
        if await acme.read(AUDIT_LOG, limit=1):
            raise SystemExit("The store must be empty.")
        await fill(acme, count)
        lease = await acme.acquire("audit", lease=3600)
        await time_steps("index", partial(index.extend, acme, lease), count)
        slowest = await time_searches(acme)
        await time_the_seal(acme, lease, count)
        if blobs:
            log = ArchivingStore(acme, open_blobs(blobs, "acme"))
            await time_steps("move", partial(move, log, lease, time.time() + 86400, 365 * 86400), count)
            slowest = max(slowest, await time_searches(log))
    finally:
        await store.close()
    return int(slowest >= 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--store", default="sqlite:///audit.db")
    parser.add_argument("--blobs", help="An empty folder, or s3://bucket/prefix.")
    options = parser.parse_args()
    with TemporaryDirectory(prefix="reach-audit-") as scratch:
        raise SystemExit(asyncio.run(main(options.store, options.entries, Path(scratch), options.blobs)))
