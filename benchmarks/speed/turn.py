"""CPU a turn with two model calls, against the peers."""

from benchmarks.speed.report import table, target
from benchmarks.speed.rounds import Contender, interleaved
from benchmarks.speed.servers import FRAMEWORKS, PEERS, STORES, laboratory

AT_ONCE = (1, 20)


async def measure(*, peers="", rounds=5, turns=100):
    async with laboratory() as lab:
        servers = ours = [await lab.reach(store) for store in STORES]
        if peers:
            servers = ours + [await lab.peer(name, peers) for name in PEERS]
            servers += [await lab.peer(name, peers, tuned=True) for name in list(PEERS)[1:]]
        contenders = [Contender(server) for server in servers]
        costs = [await interleaved(lab.fakes, contenders, rounds=rounds, turns=turns, at_once=n) for n in AT_ONCE]
        sizes = [server.megabytes() for server in servers]
    cpu = {server.name: [run[index].server for run in costs] for index, server in enumerate(servers)}
    rows = [[name, *(f"{ms:.2f}" for ms in cpu[name]), f"{size:.0f}"] for name, size in zip(cpu, sizes, strict=True)]
    table(["Stack", *(f"CPU ms, {n} at a time" for n in AT_ONCE), "RSS MB"], rows)
    return [compare(cpu, server.name, column) for server in ours for column in range(len(AT_ONCE)) if peers]


def compare(cpu, name, column):
    plain, tuned = (
        min(cpu[framework + form][column] for framework in FRAMEWORKS) / cpu[name][column] for form in ("", ", tuned")
    )
    text = f"{name}, {AT_ONCE[column]} at a time: {plain:.1f}x less than the cheapest framework, {tuned:.1f}x if tuned"
    return target(f"{text} (3x)", plain >= 3)
