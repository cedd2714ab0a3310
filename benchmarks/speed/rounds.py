"""Interleaved rounds of the same turn, so that whatever else the machine does falls on every stack alike."""

import asyncio
import random
from contextlib import AsyncExitStack
from dataclasses import dataclass
from statistics import median

from benchmarks.speed.fakes import QUESTION, SMALL_TALK
from benchmarks.speed.servers import Server

MEASURED = 5
"""Turns of each conversation. Each adds 4 messages, so a history of 10 is the mean of 2, 6, 10, 14 and 18."""
SETTLE = 2.3
"""What a stack does after its reply is part of the turn, and the audit log is sealed within 2 seconds."""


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


@dataclass(frozen=True)
class Contender:
    server: Server
    history: int = 10


async def interleaved(fakes, contenders, *, rounds, turns, at_once):
    """Each contender's median cost. A first, short round warms them up, and is not counted."""
    await _round(fakes, contenders, turns // 4, at_once)
    results = [await _round(fakes, contenders, turns, at_once) for _ in range(rounds)]
    return [
        Cost(median(cost.server for cost in costs), median(cost.redis for cost in costs))
        for costs in zip(*results, strict=True)
    ]


async def _round(fakes, contenders, turns, at_once):
    count, costs = max(1, turns // MEASURED), {}

    async def go_on(conversation):
        for _ in range(MEASURED):
            await fakes.turn(conversation, QUESTION)

    async def settled(server, before):
        await asyncio.sleep(SETTLE)
        spent = (end - start for start, end in zip(before, _clocks(server), strict=True))
        return Cost(*(seconds * 1000 / (MEASURED * count) for seconds in spent))

    async with AsyncExitStack() as stack:
        conversations = [await _begun(fakes, contender, count, stack) for contender in contenders]
        await asyncio.sleep(SETTLE)
        for index in random.sample(range(len(contenders)), len(contenders)):
            server = contenders[index].server
            before = _clocks(server)
            await each(conversations[index], go_on, at_once)
            costs[index] = asyncio.create_task(settled(server, before))
        return [await costs[index] for index in sorted(costs)]


async def _begun(fakes, contender, count, stack):
    """Conversations whose next turns have the contender's history, on average."""

    async def begin(conversation):
        await fakes.turn(conversation, SMALL_TALK)
        while conversation.history + 4 * (MEASURED // 2) < contender.history:
            await fakes.turn(conversation, QUESTION)

    conversations = [await stack.enter_async_context(someone(fakes, contender.server)) for _ in range(count)]
    await each(conversations, begin, 20)
    return conversations


def _clocks(server):
    return server.cpu(), server.redis.cpu() if server.redis else 0.0
