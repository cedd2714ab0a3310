"""A directory of many people: its sync, its memory, one person's change, and a turn.

    python -m benchmarks.directory 5000

The people are in a real OpenLDAP server, in 50 departments and 100 groups, under managers of ten. One bot syncs them on
Redis, and a second replica in the same process follows it.
"""

import argparse
import asyncio
import gc
import time
import tracemalloc
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from reachbot._calls.people.changes import change_directory
from reachbot._directory.edit import PeopleEdit
from reachbot._directory.sync import sync_status
from reachbot._observe.logs import configure_logging
from reachbot._runtime.directory_sync import sync_now
from tests.directory.company import company, person
from tests.harness import running_bot, until
from tests.servers.ldap import BASE, PASSWORD, READER, LdapServer
from tests.servers.redis import RedisServer

TURNS = 200


@contextmanager
def timed(what):
    began, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{what}: {time.perf_counter() - began:.2f} s, {time.process_time() - cpu:.2f} s of CPU", flush=True)


async def megabytes_of_a_replica(folder):
    """What Python allocates for it. The resident size would hide that, as the syncs leave free memory behind."""
    tracemalloc.start()
    async with running_bot(folder):
        gc.collect()
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    return size / 2**20


def fill(server, count):
    people = [
        server.add_person(
            f"p{number}",
            cn=f"Given{number % 400} Family{number // 40}",
            departmentNumber=f"Department {number % 50}",
            manager=f"uid=p{number // 10},{BASE}",
        )
        for number in range(count)
    ]
    for number in range(min(100, count)):
        server.add_group(f"Group {number}", *people[number::100])


async def settled(bot):
    await until(lambda: bot.assistant.matcher.recipients is bot.assistant.directory.recipients, 600)


async def leave(one, other, name):
    """Seconds until the other replica has shut them out."""
    stored = one.assistant.directory.stored

    async def stage(change):
        edit = PeopleEdit(stored, "ldap", time.time())
        edit.put(replace(stored.people[stored.first_holders[name]].entry, active=False))
        change.put_people(edit.changes())

    began = time.perf_counter()
    await change_directory(one.assistant, stage)
    while not person(other, name).disabled:  # noqa: ASYNC110
        await asyncio.sleep(0.001)
    return time.perf_counter() - began


async def measure(folder, config, count):
    async with running_bot(folder, config) as one:

        async def synced():
            await asyncio.sleep(0.2)
            return (await sync_status(one.assistant.store)).succeeded

        with timed("first sync"):
            await until(synced, 1200)
        await settled(one)
        assert len(one.assistant.directory.people) == count + 1
        with timed("a sync that finds no change"):
            assert await sync_now(one.runtime.tenants["acme"].version, force=False) == []
        megabytes, began = await megabytes_of_a_replica(folder), time.perf_counter()
        async with running_bot(folder) as other:
            print(f"a replica starts in {time.perf_counter() - began:.2f} s, and takes {megabytes:.0f} MiB")
            costs = []
            for number in range(TURNS):
                cpu = time.thread_time()
                assert (await other.say(f"p{number % count}", f"show bill B-{number}")).calls == [("shop.bill", "ok")]
                costs.append(time.thread_time() - cpu)
            print(f"a turn over the API, with its client: {1000 * median(costs):.1f} ms of CPU (median of {TURNS})")
            waits = sorted([await leave(one, other, f"p{number}") for number in range(20)])
            print(
                f"the other replica shuts a leaver out in {1000 * median(waits):.0f} ms, at most {1000 * waits[-1]:.0f}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("people", type=int)
    count = parser.parse_args().people
    configure_logging("warning", "text")
    with TemporaryDirectory() as folder, LdapServer() as ldap, RedisServer() as redis:
        fill(ldap, count)
        source = {"ldap": {"url": ldap.url, "bind_dn": READER, "password": PASSWORD, "base_dn": BASE, "every": "1h"}}
        asyncio.run(measure(Path(folder), company(Path(folder), source, store=redis.url), count))


if __name__ == "__main__":
    main()
