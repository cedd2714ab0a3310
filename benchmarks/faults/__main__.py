"""python -m benchmarks.faults [--messages N | --short | --without GUARANTEE] [--store S] [--minutes M] [--keep FOLDER]

Exits with 1 if any count that must be zero is not. With `--without`, exits with 1 if that guarantee's check holds.
"""

import argparse
import asyncio
import gc
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from loguru import logger

from benchmarks.faults.removals import REMOVALS
from benchmarks.faults.run import run
from benchmarks.faults.scenario import SHORT, full
from benchmarks.faults.verdict import judge


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--messages", type=int, default=10_000, help="undos and stops come on top")
    size.add_argument("--short", action="store_true", help="the form that the tests run")
    size.add_argument("--without", choices=REMOVALS, help="a short run on Redis with this guarantee patched out")
    parser.add_argument("--store", choices=["redis", "sqlite", "sentinel"], default="redis")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, help="begin no request after so long, and judge those that were begun")
    parser.add_argument("--keep", type=Path, help="a new folder, for the config, the store, the logs and the evidence")
    options = parser.parse_args()
    scenario = _scenario(options)
    logger.remove()
    gc.set_threshold(50_000, 20, 1000)  # A full collection of a long run's evidence would stall the fakes.
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=not options.keep)
        evidence = asyncio.run(run(scenario, folder))
    verdict, used = judge(evidence), os.times()
    print(
        f"{scenario.store}, {scenario.replicas} process(es), seed {scenario.seed}, {time.monotonic() - started:.0f} s"
    )
    print(f"CPU: {used.children_user + used.children_system:.0f} s in the replicas and Redis,", end=" ")
    print(f"{used.user + used.system:.0f} s in the fakes, the people and the proxies")
    for name, count in verdict.counted.items():
        print(f"{count:8,}  {name}")
    print("Must be zero:")
    for name, cases in verdict.required.items():
        print(f"{len(cases):8,}  {name}  {' '.join(cases[:8])}".rstrip())
    return REMOVALS[options.without].check not in verdict.broken if options.without else bool(verdict.broken)


def _scenario(options):
    if options.without:
        return replace(REMOVALS[options.without].scenario, without=options.without, seed=options.seed)
    scenario = SHORT if options.short else full(options.messages)
    replicas = 1 if options.store == "sqlite" else scenario.replicas
    return replace(scenario, store=options.store, replicas=replicas, seed=options.seed, minutes=options.minutes)


sys.exit(main())
