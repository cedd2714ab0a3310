"""50 arrivals a second, with 1,000 conversations already waiting on a model that answers none until the end."""

import asyncio
from statistics import median, quantiles

from benchmarks.speed.fakes import PATIENCE, QUESTION
from benchmarks.speed.report import table, target
from benchmarks.speed.rounds import someone
from benchmarks.speed.servers import STORES, laboratory


async def measure(*, waiting=1000, rate=50, seconds=20):
    results = {store: await burst(store, waiting, rate, seconds) for store in STORES}
    rows = [[store, *(f"{figure:.0f}" for figure in figures)] for store, figures in results.items()]
    table(["Store", "Median ack ms", "p99", "Slowest", "Peak RSS MB", "Once all are answered together"], rows)
    return [
        target(f"{store}: ack p99 under 100 ms, and under 250 MB", p99 < 100 and peak < 250)
        for store, (_, p99, _, peak, _) in results.items()
    ]


async def burst(store, waiting, rate, seconds):
    async with laboratory() as lab:
        fakes, server = lab.fakes, await lab.reach(store)

        async def ask(delay):
            await asyncio.sleep(delay)
            async with someone(fakes, server) as conversation:
                return await fakes.turn(conversation, QUESTION)

        async def arrivals(count, per_second):
            """On schedule, however slow the acks are. Returns once all have reached the model."""
            goal = fakes.waiting + count
            tasks = [asyncio.create_task(ask(number / per_second)) for number in range(count)]
            async with asyncio.timeout(PATIENCE):
                while fakes.waiting < goal and not any(task.done() for task in tasks):  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
            return tasks

        await ask(0)
        fakes.model_answers.clear()
        earlier = await arrivals(waiting, 200)
        measured = await arrivals(rate * seconds, rate)
        peak = server.megabytes(peak=True)
        fakes.model_answers.set()
        acks = [turn.ack_seconds * 1000 for turn in await asyncio.gather(*earlier, *measured)][waiting:]
        return median(acks), quantiles(acks, n=100)[-1], max(acks), peak, server.megabytes(peak=True)
