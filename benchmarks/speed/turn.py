"""CPU a turn with two model calls, against the peers; and Redis's own share."""

from functools import partial

from benchmarks.speed.report import table, target
from benchmarks.speed.rounds import interleaved, one_round
from benchmarks.speed.servers import FRAMEWORKS, PEERS, STORES, laboratory

AT_ONCE = (1, 20)


async def measure(*, peers="", rounds=5, turns=200):
    async with laboratory() as lab:
        ours = [await lab.reach(store) for store in STORES]
        servers = ours + [await lab.peer(name, peers) for name in PEERS if peers]
        measures = {
            (server.name, at_once): partial(one_round, lab.fakes, server, turns, at_once)
            for server in servers
            for at_once in AT_ONCE
        }
        costs = await interleaved(measures, rounds)
        rows = [
            [server.name, *(f"{costs[server.name, n].server:.2f}" for n in AT_ONCE), f"{server.megabytes():.0f}"]
            for server in servers
        ]
        redis = [f"{costs[ours[1].name, n].redis:.2f}" for n in AT_ONCE]
        rows.append(["Redis itself", *redis, f"{ours[1].redis.megabytes():.0f}"])
    table(["Stack", *(f"CPU ms, {n} at a time" for n in AT_ONCE), "RSS MB"], rows)
    ratios = {
        (server.name, n): min(costs[name, n].server for name in FRAMEWORKS) / costs[server.name, n].server
        for server in (ours if peers else ())
        for n in AT_ONCE
    }
    return [
        target(f"{name}, {n} at a time: {ratio:.1f}x less than the cheapest framework (3x)", ratio >= 3)
        for (name, n), ratio in ratios.items()
    ]
