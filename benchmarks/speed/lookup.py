"""A routine lookup, with a model that takes 800 ms: from the webhook's first byte to the reply's arrival."""

from statistics import median

from benchmarks.speed.fakes import LOOKUP, SMALL_TALK
from benchmarks.speed.report import table, target
from benchmarks.speed.rounds import someone
from benchmarks.speed.servers import FRAMEWORKS, STORES, laboratory


async def measure(*, peers="", rounds=9):
    async with laboratory() as lab:
        fakes = lab.fakes
        ours = [await lab.reach(store) for store in STORES]
        servers = ours + [await lab.peer(name, peers) for name in FRAMEWORKS if peers]
        turns = {server.name: [] for server in servers}
        for _ in range(rounds):
            for server in servers:
                async with someone(fakes, server) as conversation:
                    fakes.model_seconds = 0
                    await fakes.turn(conversation, SMALL_TALK)
                    fakes.model_seconds = 0.8
                    turn = await fakes.turn(conversation, LOOKUP, model_calls=0 if server in ours else 2)
                    turns[server.name].append(turn)
    waits = {name: median(turn.reply_seconds for turn in taken) * 1000 for name, taken in turns.items()}
    rows = [[name, max(turn.model_calls for turn in turns[name]), f"{wait:.0f}"] for name, wait in waits.items()]
    table(["Stack", "Model calls", "Median ms to the reply"], rows)
    ratios = {server.name: min(map(waits.get, FRAMEWORKS)) / waits[server.name] for server in ours if peers}
    return [target(f"{name}: {ratio:.0f}x sooner (30x)", ratio >= 30) for name, ratio in ratios.items()]
