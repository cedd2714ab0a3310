"""Redis's memory for a company with a year of audit log, when the config names `blobs`.

python -m benchmarks.audit_footprint [--turns 1000] [--employees 20000]

A real server takes the turns of docs/performance.md. Each kind of data is then removed, the audit log by moving it, and
the fall in Redis's `used_memory` is its size. The total is an estimate from those sizes. It exits with 1 above 4 GB.
"""

import argparse
import asyncio
import math
import time
from collections import Counter

import redis.asyncio

from benchmarks.speed.fakes import QUESTION
from benchmarks.speed.report import table
from benchmarks.speed.rounds import MEASURED, SETTLE, each, someone
from benchmarks.speed.servers import laboratory
from reachbot._audit.archive import moving
from reachbot._audit.archive.store import ArchivingStore
from reachbot._blobs import open_blobs
from reachbot._store import open_store
from reachbot._store.protocol import Commit, Put

MESSAGES_A_DAY, DAYS, BUSIEST_HOUR = 20, 250, 1 / 5
HOURS_IN_STORE = 2 * moving.KEPT_IN_STORE / 3600 + 1 / 6
YEAR = 365 * 86400


class Scales:
    """Says by how much Redis has shrunk since it was last asked."""

    def __init__(self, client):
        self._client, self._last = client, 0

    async def freed(self):
        await asyncio.sleep(0.5)
        info = await self._client.info("memory")
        used = info["used_memory"] - info["mem_clients_normal"] - info["mem_aof_buffer"]
        freed, self._last = self._last - used, used
        return freed


async def measure(server, client, store):
    """The bytes of each kind, and of the blobs."""
    scales, sizes = Scales(client), {}

    async def remove(*kinds):
        for kind in kinds:
            if keys := await client.keys(f"reach:_t0:{kind}:*"):
                await client.delete(*keys)

    async def remove_records(wanted):
        keys = [record.key for record in await store.list("", limit=10**6) if wanted(record.key)]
        await store.commit(Commit(puts=[Put(key, None, None) for key in keys]))
        await remove("commit")
        return len(keys)

    await scales.freed()
    await remove("commit", "counter")
    sizes["minutes"] = await scales.freed()
    await remove("dedupe")
    sizes["dedupe"] = await scales.freed()
    log, lease = ArchivingStore(store, open_blobs(str(server.folder / "blobs"), "t0")), None
    while not lease:
        lease = await store.acquire("audit", lease=600)
    while await moving.move(log, lease, time.time() + 86400, YEAR):
        pass
    assert not await store.read("audit")
    await moving.sweep(log, lease, time.time() + 86400, YEAR)
    await remove("commit")
    moved = await scales.freed()
    people = await remove_records(lambda key: "/words-key/" in key)
    keys = await scales.freed()
    sizes["audit"], sizes["person"] = moved + keys, keys / people
    segments = await client.keys("reach:_t0:record:audit/segment/*")
    # With its two entries in the indexes of records.
    sizes["segment"] = max([await client.memory_usage(key) + 2 * (len(key) + 64) for key in segments])
    others = [each.key for each in await store.list("", limit=10**6) if not each.key.startswith("audit/")]
    counts = Counter(map(kind_of, others))
    # A kind with a handful of records does not grow with the turns.
    kinds = {kind_of(key): key for key in others if counts[kind_of(key)] > 10}
    sizes["records"] = {}
    for kind, sample in kinds.items():
        life = await client.ttl(f"reach:_t0:record:{sample}")
        await remove_records(lambda key, kind=kind: kind_of(key) == kind)
        sizes["records"][kind] = await scales.freed(), life if life > 0 else YEAR
    sizes["blobs"] = sum(path.stat().st_size for path in (server.folder / "blobs").rglob("*") if path.is_file())
    return sizes


def kind_of(key):
    return key.split("/")[2 if key.startswith("person/") else 0]


def turns_within(seconds, day):
    """The most, in a week of five working days."""
    weeks, days = divmod(math.ceil(seconds / 86400), 7)
    return min(day * BUSIEST_HOUR * seconds / 3600, day * (5 * weeks + min(days, 5)))


def estimate(sizes, turns, employees):
    day = employees * MESSAGES_A_DAY
    hour, in_blobs = day * BUSIEST_HOUR, sizes["blobs"] / turns * day * DAYS
    rows = [
        ("Commit ids and counters: 5 minutes of the busiest hour", sizes["minutes"] / turns, hour / 12),
        ("Audit log and words: 130 minutes at that rate", sizes["audit"] / turns, hour * HOURS_IN_STORE),
        ("Dedupe keys: 2 days", sizes["dedupe"] / turns, 2 * day),
        *(
            (f"Records of `{kind}`: {life / 3600:.0f} hours", size / turns, turns_within(life, day))
            for kind, (size, life) in sizes["records"].items()
        ),
        ("A key for each person's words", sizes["person"], employees),
        ("A record for each segment", sizes["segment"], in_blobs / (8 << 20) + 3 * 53),
    ]
    table(
        ["In Redis", "Bytes each", "How many", "MB"],
        [[name, f"{size:,.0f}", f"{count:,.0f}", f"{size * count / 1e6:,.0f}"] for name, size, count in rows],
    )
    total = sum(size * count for _, size, count in rows)
    print(f"Redis: {total / 1e9:.2f} GB. Blobs: {sizes['blobs'] / turns:.0f} B a turn, {in_blobs / 1e9:.0f} GB a year.")
    return total


async def main(turns, employees):
    async with laboratory() as lab:
        server = await lab.reach("Redis", users=turns // MEASURED)

        async def converse(_):
            async with someone(lab.fakes, server) as conversation:
                for _ in range(MEASURED):
                    await lab.fakes.turn(conversation, QUESTION)

        await each(range(turns // MEASURED), converse, 20)
        await asyncio.sleep(SETTLE + 3)
        store = await open_store(url := f"redis://127.0.0.1:{server.redis.port}/0", folder=server.folder)
        try:
            async with redis.asyncio.from_url(url) as client:
                sizes = await measure(server, client, store.tenant("t0"))
        finally:
            await store.close()
    return int(estimate(sizes, turns // MEASURED * MEASURED, employees) > 4e9)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--employees", type=int, default=20_000)
    options = parser.parse_args()
    raise SystemExit(asyncio.run(main(options.turns, options.employees)))
