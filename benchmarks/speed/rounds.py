"""Interleaved rounds of the same turn, so that whatever else the machine does falls on every stack alike."""

import asyncio
import random
from contextlib import AsyncExitStack
from dataclasses import dataclass
from statistics import median

from benchmarks.speed.fakes import QUESTION, SMALL_TALK

MEASURED = 5
"""Turns of each conversation. Each adds 4 messages, so a history of 10 is the mean of 2, 6, 10, 14 and 18."""


@dataclass(frozen=True)
class Cost:
    """Milliseconds of CPU a turn."""

    server: float
    redis: float


async def each(items, work, at_once):
    waiting = iter(items)

    async def worker():
        for item in waiting:
            await work(item)

    await asyncio.gather(*(worker() for _ in range(at_once)))


def someone(fakes, server):
    return fakes.conversation(random.choice(server.hooks), random.choice(server.users))


async def one_round(fakes, server, turns, at_once, history=10):
    async def begin(conversation):
        await fakes.turn(conversation, SMALL_TALK)
        while conversation.history + 4 * (MEASURED // 2) < history:
            await fakes.turn(conversation, QUESTION)

    async def go_on(conversation):
        for _ in range(MEASURED):
            await fakes.turn(conversation, QUESTION)

    async def spent():
        await asyncio.sleep(server.settles_in)
        return server.cpu(), server.redis.cpu() if server.redis else 0.0

    async with AsyncExitStack() as stack:
        conversations = [await stack.enter_async_context(someone(fakes, server)) for _ in range(turns // MEASURED)]
        await each(conversations, begin, 20)
        before = await spent()
        await each(conversations, go_on, at_once)
        after = await spent()
    return Cost(
        *((end - start) * 1000 / (MEASURED * len(conversations)) for start, end in zip(before, after, strict=True))
    )


async def interleaved(measures, rounds):
    """Each measure's median cost. A first round warms them up, and is not counted."""
    costs = {name: [] for name in measures}
    for _ in range(1 + rounds):
        for name in random.sample(list(measures), len(measures)):
            costs[name].append(await measures[name]())
    return {
        name: Cost(median(cost.server for cost in counted), median(cost.redis for cost in counted))
        for name, (_, *counted) in costs.items()
    }
