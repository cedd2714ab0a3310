"""The cost of a plan of 100 and of 1,000 cancellations in the sample company: `python -m benchmarks.plans`."""

import asyncio
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from loguru import logger

from reachbot._cli.sample import write_sample
from tests.harness import TOKEN, running_bot

SIZES = (5, 100, 1000)
"""The first only warms up."""
MOST_GROWTH = 1.5


async def reply_with(bot, words):
    while True:
        if found := [each for each in (await bot.replies("alice"))["replies"] if words in each["text"]]:
            return found[0]
        await asyncio.sleep(0.5)


async def measure(folder, size):
    """CPU seconds until the card, and from the click until the summary."""
    config = write_sample(folder).read_text().partition("    schedules:")[0]
    orders = [f"SO-2025-{90_000 + number}" for number in range(size)]
    with closing(sqlite3.connect(folder / "orders.db")) as database, database:
        insert = "INSERT INTO orders VALUES (?, 'new', 'Sample', 75, 'East', '2020-01-01', NULL, 0)"
        database.executemany(insert, [(order,) for order in orders])
    async with running_bot(folder, config.replace("web: {type: web}", f"api: {{type: api, token: {TOKEN}}}")) as bot:
        started = time.process_time()
        await bot.say("alice", "cancel " + " ".join(orders), plan=True)
        card, drawn = await reply_with(bot, "Do all of this?"), time.process_time()
        await bot.decide("alice", card["confirmation"]["id"])
        summary = (await reply_with(bot, "has ended"))["text"]
        assert f"{size:,} done." in summary, summary
        return drawn - started, time.process_time() - drawn


def main():
    logger.remove()
    each = {}
    for size in SIZES:
        with TemporaryDirectory() as folder:
            card, run = asyncio.run(measure(Path(folder), size))
        each[size] = (card + run) / size
        print(f"{size:>5} items: card {card:.2f} s, run {run:.2f} s of CPU; {1000 * each[size]:.1f} ms an item")
    sys.exit(each[1000] > MOST_GROWTH * each[100])


if __name__ == "__main__":
    main()
