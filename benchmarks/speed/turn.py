"""CPU a turn with two model calls, against the peers."""

import asyncio

from benchmarks.speed.report import table, target
from benchmarks.speed.rounds import Contender, interleaved
from benchmarks.speed.servers import FRAMEWORKS, PEERS, STORES, laboratory

AT_ONCE = (1, 20)


async def measure(*, peers="", tuned=1, rounds=5, turns=100):
    async with laboratory() as lab:
        starting = [lab.reach(store) for store in STORES]
        if peers:
            starting += [lab.peer(name, peers) for name in PEERS]
            starting += [lab.peer(name, peers, tuned=True) for name in list(PEERS)[1:] if tuned]
        servers = await asyncio.gather(*starting)
        ours = servers[: len(STORES)]
        contenders = [Contender(server) for server in servers]
        costs = [await interleaved(lab.fakes, contenders, rounds=rounds, turns=turns, at_once=n) for n in AT_ONCE]
        sizes = [server.megabytes() for server in servers]
    cpu = {server.name: [run[index].server for run in costs] for index, server in enumerate(servers)}
    rows = [[name, *(f"{ms:.2f}" for ms in cpu[name]), f"{size:.0f}"] for name, size in zip(cpu, sizes, strict=True)]
    table(["Stack", *(f"CPU ms, {n} at a time" for n in AT_ONCE), "RSS MB"], rows)
    return [compare(cpu, server.name, column) for server in ours for column in range(len(AT_ONCE)) if peers]


def compare(cpu, name, column):
    cheapest = min(costs[column] for stack, costs in cpu.items() if stack.removesuffix(", tuned") in FRAMEWORKS)
    ratio = cheapest / cpu[name][column]
    return target(
        f"{name}, {AT_ONCE[column]} at a time: {ratio:.2f}x less than the cheapest framework (2x)", ratio >= 2
    )
