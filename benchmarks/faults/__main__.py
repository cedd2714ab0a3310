"""python -m benchmarks.faults [--store redis|sqlite|sentinel] [--seed N] [--short] [--keep FOLDER]

Exits with 1 if any count that must be zero is not.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from loguru import logger

from benchmarks.faults.plan import FULL, SHORT
from benchmarks.faults.run import run
from benchmarks.faults.verdict import judge


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--store", choices=["redis", "sqlite", "sentinel"], default="redis")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="the form that the tests run")
    parser.add_argument("--keep", type=Path, help="a new folder, for the config, the store, the logs and the evidence")
    options = parser.parse_args()
    plan = replace(SHORT if options.short else FULL, store=options.store, seed=options.seed)
    logger.remove()
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=not options.keep)
        evidence = asyncio.run(run(plan, folder))
        (folder / "evidence.txt").write_text("\n".join(map(repr, [*evidence.sightings, *evidence.writes])))
    verdict = judge(evidence)
    print(f"{plan.store}, {plan.replicas} process(es), seed {plan.seed}, {time.monotonic() - started:.0f} s")
    for name, count in verdict.counted.items():
        print(f"{count:8,}  {name}")
    print("Must be zero:")
    for name, cases in verdict.required.items():
        print(f"{len(cases):8,}  {name}  {' '.join(cases[:8])}".rstrip())
    return 1 if verdict.broken else 0


sys.exit(main())
