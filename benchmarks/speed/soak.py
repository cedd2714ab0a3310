"""Steady traffic on both stores with every retention cut to 2 minutes: memory, descriptors and size must level off."""

import asyncio
import itertools
import random
import time
from collections import defaultdict
from statistics import mean

import psutil
import redis.asyncio

from benchmarks.speed.fakes import CANCELLATION, LOOKUP, QUESTION, SMALL_TALK, require
from benchmarks.speed.report import table, target
from benchmarks.speed.servers import STORES, laboratory
from reachbot._config.schema import Retention

KEPT = "2m"
SAMPLE_EVERY = 5
MOST_GROWTH = 1.05
"""From the third quarter of the run to the last. What is never freed would grow by 1.4x."""
LEEWAY = {"descriptors": 8}
"""Pooled connections follow the busiest moment. One lost in every fifty visits would exceed this."""


async def measure(*, minutes=20.0, rate=2.0):
    """`rate` is of visits a second to each store."""
    async with laboratory() as lab:
        brief = {"retention": dict.fromkeys(Retention.model_fields, KEPT), "memory": {"keep": KEPT}}
        servers = [await lab.reach(store, newcomers=True, **brief) for store in STORES]
        samples, started = defaultdict(list), time.monotonic()
        async with asyncio.TaskGroup() as group:
            visits = [group.create_task(traffic(lab.fakes, server, minutes * 60, rate)) for server in servers]
            while (elapsed := time.monotonic() - started) < minutes * 60:
                for store, server in zip(STORES, servers, strict=True):
                    for gauge, value in (await gauges(server)).items():
                        samples[store, gauge].append((int(4 * elapsed / (minutes * 60)), value))
                await asyncio.sleep(SAMPLE_EVERY)
    quarters = {
        name: [mean(value for taken, value in series if taken == quarter) for quarter in range(4)]
        for name, series in samples.items()
    }
    print(f"{visits[0].result():,} visits to each store, all answered as they should be\n")
    spans = [f"Minutes {minutes * n / 4:g} to {minutes * (n + 1) / 4:g}" for n in range(4)]
    table(["Store", "Mean of", *spans], [[*name, *(f"{x:.1f}" for x in means)] for name, means in quarters.items()])
    return [
        target(f"{store}, {gauge}: level", means[3] <= means[2] * MOST_GROWTH + LEEWAY.get(gauge, 0))
        for (store, gauge), means in quarters.items()
    ]


async def gauges(server):
    if server.redis:
        async with redis.asyncio.Redis(host="127.0.0.1", port=server.redis.port) as client:
            size = (await client.info("memory"))["used_memory"]
    else:
        size = sum(file.stat().st_size for file in server.folder.glob("reach.db*"))
    return {"RSS MB": server.megabytes(), "descriptors": psutil.Process(server.pid).num_fds(), "store MB": size / 1e6}


async def traffic(fakes, server, seconds, rate):
    """Each visit is a new person's, so whatever is kept for a person or a chat and never freed shows as growth."""
    count, endings = int(seconds * rate), itertools.cycle([lookup, remember, confirm, walk_away])
    async with asyncio.TaskGroup() as visits:
        for number in range(count):
            visits.create_task(visit(fakes, server, f"W{number:08}", next(endings)))
            await asyncio.sleep(1 / rate)
    return count


async def visit(fakes, server, user, ending):
    async with fakes.conversation(random.choice(server.hooks), user) as conversation:
        await fakes.turn(conversation, SMALL_TALK)
        await fakes.turn(conversation, QUESTION)
        await ending(fakes, conversation)


async def lookup(fakes, conversation):
    await fakes.turn(conversation, LOOKUP, model_calls=0)


async def remember(fakes, conversation):
    await fakes.say(conversation, "remember that I look after the Leeds warehouse")
    await expect(fakes, conversation, "Leeds")


async def confirm(fakes, conversation):
    await fakes.turn(conversation, CANCELLATION)
    await fakes.click(conversation, await fakes.next_post(conversation))
    await expect(fakes, conversation, "It is cancelled")


async def walk_away(fakes, conversation):
    await fakes.turn(conversation, CANCELLATION)
    require("blocks" in await fakes.next_post(conversation), "no card came")


async def expect(fakes, conversation, words):
    reply = (await fakes.next_post(conversation))["text"]
    require(words in reply, f"a wrong reply: {reply}")
