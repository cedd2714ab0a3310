"""Redis's own CPU a turn as replicas are added. Each one hears of all new work, and asks for it if it is idle."""

from dataclasses import replace

from benchmarks.speed.report import table
from benchmarks.speed.rounds import Contender, interleaved
from benchmarks.speed.servers import laboratory

REPLICAS = (1, 2, 4)
AT_ONCE = (1, 20)


async def measure(*, rounds=3, turns=200):
    async with laboratory() as lab:
        contenders = [Contender(await fleet(lab, count)) for count in REPLICAS]
        costs = [await interleaved(lab.fakes, contenders, rounds=rounds, turns=turns, at_once=n) for n in AT_ONCE]
    rows = [[count, *(f"{run[index].redis:.2f}" for run in costs)] for index, count in enumerate(REPLICAS)]
    table(["Replicas", *(f"Redis's CPU ms, {n} at a time" for n in AT_ONCE)], rows)
    return []


async def fleet(lab, count):
    first = await lab.reach("Redis")
    others = [await lab.reach("Redis", beside=first) for _ in range(count - 1)]
    return replace(first, hooks=[hook for server in (first, *others) for hook in server.hooks])
