"""CPU to the first answer, and the cost of idling: `reach serve` with and without a model, and `reach demo`."""

import asyncio
import sys
from statistics import median
from subprocess import DEVNULL, PIPE

from benchmarks.speed.fakes import LOOKUP, require
from benchmarks.speed.report import table, target
from benchmarks.speed.rounds import someone
from benchmarks.speed.servers import cpu_seconds, laboratory, megabytes

CALM = 3
"""Seconds after which what start-up left to the background is done."""
SETUPS = {
    "Slack alone, SQLite": ("SQLite", False),
    "Slack alone, Redis": ("Redis", False),
    "Slack and a model, SQLite": ("SQLite", True),
}


async def measure(*, rounds=5, idle=20):
    results = {}
    for name in (*SETUPS, "`reach demo`"):
        start = (lambda seconds, name=name: serve(*SETUPS[name], seconds)) if name in SETUPS else demo
        starts = [await start(idle if last else 0) for last in (*[False] * (rounds - 1), True)]
        results[name] = median(seconds for seconds, _, _ in starts), *starts[-1][1:]
    rows = [[name, f"{ready:.2f}", f"{share:.2%}", f"{size:.0f}"] for name, (ready, share, size) in results.items()]
    table(["Start", "CPU seconds to the first answer", "Idle, of a core", "Peak RSS MB"], rows)
    return [
        target(f"{name}: under 2 s of CPU, 1% of a core and 150 MB", ready < 2 and share < 0.01 and size < 150)
        for name, (ready, share, size) in results.items()
    ]


async def serve(store, model, idle):
    async with laboratory() as lab:
        server = await lab.reach(store, model=model)
        async with someone(lab.fakes, server) as conversation:
            await lab.fakes.turn(conversation, LOOKUP, model_calls=0)
        return server.cpu(), *await idling(server.pid, idle)


async def demo(idle):
    command = [sys.executable, "-u", "-m", "reachbot", "demo"]
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    try:
        process.stdin.write(b"where is SO-2025-00007?\n")
        while b"Region:" not in (line := await asyncio.wait_for(process.stdout.readline(), 60)):
            require(line, "the demo ended without an answer")
        return cpu_seconds(process.pid), *await idling(process.pid, idle)
    finally:
        await process.communicate(b"exit\n")


async def idling(pid, seconds):
    """Its share of a core, and its peak memory."""
    if not seconds:
        return None, None
    await asyncio.sleep(CALM)
    before = cpu_seconds(pid)
    await asyncio.sleep(seconds)
    return (cpu_seconds(pid) - before) / seconds, megabytes(pid, peak=True)
