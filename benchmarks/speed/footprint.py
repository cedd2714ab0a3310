"""What a turn adds to Redis's memory, by how long it stays there at the default retentions."""

import asyncio
from collections import Counter

import redis.asyncio

from benchmarks.speed.fakes import QUESTION
from benchmarks.speed.report import table
from benchmarks.speed.rounds import MEASURED, SETTLE, each, someone
from benchmarks.speed.servers import laboratory

KINDS = {
    "Commit ids and counters, for minutes": 3600,
    "Sessions and dedupe keys, for days": 30 * 86400,
    "The audit log, its words and the indexes, for a year": float("inf"),
}


async def measure(*, turns=2000):
    async with laboratory() as lab:
        server, sizes = await lab.reach("Redis"), Counter()

        async def converse(_):
            async with someone(lab.fakes, server) as conversation:
                for _ in range(MEASURED):
                    await lab.fakes.turn(conversation, QUESTION)

        await each(range(turns // MEASURED), converse, 20)
        await asyncio.sleep(SETTLE)
        async with redis.asyncio.Redis(host="127.0.0.1", port=server.redis.port) as client:
            for key in {key async for key in client.scan_iter(count=1000)}:
                life = float("inf") if (ttl := await client.ttl(key)) == -1 else ttl
                kind = next(kind for kind, longest in KINDS.items() if life <= longest)
                sizes[kind] += await client.memory_usage(key, samples=0) or 0
    table(["Kept", "Bytes a turn"], [[kind, f"{sizes[kind] / turns:,.0f}"] for kind in KINDS])
    return []
