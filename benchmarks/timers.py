"""What 10,000 waiting timers cost a real `reach serve`, and how late a due one is: `python -m benchmarks.timers`."""

import asyncio
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from reachbot._audit.entries import AUDIT_LOG, Entry
from reachbot._calls.queues import TIMERS
from reachbot._calls.scheduled.schedules import ScheduledCall, StoredSchedule, own_key
from reachbot._calls.scheduled.timing import Timing
from reachbot._store import open_store
from reachbot._store.protocol import Commit
from tests.automation.company import company
from tests.harness import until
from tests.servers.reach import ReachServer
from tests.servers.redis import RedisServer

WAITING, DUE, IDLE_SECONDS = 10_000, 50, 30
MOST_CPU_PERCENT, MOST_SECONDS_LATE = 1.0, 2.0
PLAN = ScheduledCall(owner="alice", timing=Timing(cron="0 9 1 1 *", zone="UTC"), tool="shop.takings", arguments={})


async def arm(store, dues):
    for start in range(0, len(dues), 500):
        commit = Commit()
        for name, due in list(dues.items())[start : start + 500]:
            StoredSchedule(key=own_key("alice", name), plan=PLAN, due=due).arm(commit)
        await store.commit(commit)


async def idle_percent(processes):
    def used():
        return [sum(process.cpu_times()[:2]) for process in processes]

    before, started = used(), time.monotonic()
    await asyncio.sleep(IDLE_SECONDS)
    return [100 * (now - then) / (time.monotonic() - started) for then, now in zip(before, used(), strict=True)]


async def lateness(store, dues):
    """From each due time to the commit that holds the run's reply."""

    async def runs():
        entries = await store.read(AUDIT_LOG, tags=["status:schedule_ran"], limit=1000)
        return entries if len(entries) >= len(dues) else None

    await asyncio.sleep(max(dues.values()) - time.time())
    return [each.at - dues[Entry.model_validate_json(each.body).detail["schedule"]] for each in await until(runs)]


async def measure(name, url, *store_processes):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        config = folder / "reach.yaml"
        config.write_text('server: {port: "${PORT}"}\n' + company(folder, store=url))
        opened = await open_store(url, folder=folder)
        try:
            store, now = opened.tenant("acme"), time.time()
            # They are set before the server starts, as after a restart.
            await arm(store, {f"W{number}": now + 3600 + 60 * number for number in range(WAITING)})
            async with ReachServer(config) as server:
                assert await store.backlog(TIMERS) == WAITING
                await asyncio.sleep(5)
                cpu = await idle_percent([psutil.Process(each.pid) for each in (server.process, *store_processes)])
                dues = {f"D{number}": time.time() + 1 + 0.2 * number for number in range(DUE)}
                await arm(store, dues)
                late = await lateness(store, dues)
        finally:
            await opened.close()
    print(
        f"{name}: {' + '.join(f'{each:.2f}%' for each in cpu)} of a core with {WAITING:,} waiting;"
        f" {len(late)} runs late by {statistics.median(late):.3f} s (median), {max(late):.3f} s (worst)"
    )
    return sum(cpu) < MOST_CPU_PERCENT and max(late) < MOST_SECONDS_LATE and len(late) == DUE


async def main():
    passed = await measure("SQLite", "sqlite:///reach.db")
    with RedisServer() as redis:
        return await measure("Redis (bot + server)", redis.url, redis._process) and passed


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
