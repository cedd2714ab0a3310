"""One session of 1,000 turns against a strict fake model, and the prompt's size with 8 tools and with 500.

python -m benchmarks.long_conversation [--turns 1000] [--window 8000] [--provider deepseek]

Tokens are as the fake counts them. The exit status is 1 if a limit is passed.
"""

import argparse
import asyncio
import itertools
import re
import sys
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory

from loguru import logger

from tests.fakes.model import PROVIDERS, call, calls, count_tokens, garbage, say
from tests.turn.shop import idle, offered, results, session_of, shop

MESSAGES = (
    "where is PK-{a}?",
    "compare PK-{a} with PK-{b} for me, as the customer has written twice and sounds upset",
    "客户一直在催，帮我看看 PK-{a} 和 PK-{b} 现在分别是什么情况，顺便给个建议",
    "cancel PK-{a}",
    "I prefer short answers on day {a}. What else is going on?",
    "here is what the customer wrote about PK-{a}: " + "It has been a week and nobody answers the phone. " * 25,
)
THINGS = (
    *("invoice", "payslip", "laptop", "contract", "holiday", "visitor", "badge", "vehicle", "supplier"),
    *("ticket", "course", "expense", "shipment", "lease", "licence", "budget", "survey", "asset"),
    *("shift", "candidate", "warranty", "permit", "policy", "meeting", "donation"),
)
PARTS = (
    *("owner", "history", "status", "cost", "deadline", "documents", "comments", "location", "category"),
    *("approver", "priority", "currency", "vendor", "rating", "balance", "schedule", "contacts", "summary"),
    *("version", "tags"),
)


def tokens(request: dict) -> int:
    return count_tokens([request["messages"], request.get("tools")])


def act_like_a_model(request: dict) -> object:
    said = request["messages"][-1]["content"]
    if results(request) or not (parcels := re.findall(r"PK-\d+", said)):
        return say("Here is what I found, with a few words on what I would do about it. " * 4)
    if said.startswith("cancel"):
        return call("shop__cancel", parcel=parcels[0])
    return calls(*(call("shop__track", parcel=parcel) for parcel in parcels))


async def long_session(folder: Path, turns: int, window: int, provider: str) -> bool:
    random, sizes = Random(0), []
    async with shop(folder, provider=provider, window=window, models=("main", "light")) as bot:
        bot.main.respond = act_like_a_model
        bot.light.respond = lambda _: garbage() if random.random() < 0.25 else "They chase late parcels. " * 40
        for _ in range(turns):
            text = random.choice(MESSAGES).format(a=random.randrange(1000, 5000), b=random.randrange(6000, 9999))
            if card := (await bot.say("alice", text)).confirmation:
                await bot.decide("alice", card, random.choice(["confirm", "cancel"]))
            sizes.append(len((await session_of(bot)).model_dump_json().encode()))
        await idle(bot)
        requests, refused = [*bot.main.requests, *bot.light.requests], [*bot.main.violations, *bot.light.violations]
        bot.main.violations.clear()
        bot.light.violations.clear()
    fullest = max(map(tokens, requests)) / window
    fifths = [sizes[part * turns // 5 : (part + 1) * turns // 5] for part in range(5)]
    print(f"{turns} turns, {len(requests)} requests ({len(bot.light.requests)} for summaries), {len(refused)} refused")
    print(f"largest prompt: {fullest:.1%} of {window} tokens")
    print("stored session in each fifth, mean and largest kB:")
    print("  " + ", ".join(f"{fmean(part) / 1000:.1f} {max(part) / 1000:.1f}" for part in fifths))
    return not refused and fullest < 0.7 and fmean(fifths[-1]) < 1.15 * fmean(fifths[2])


async def prompt_with(folder: Path, count: int) -> float:
    """The mean first prompt, over requests for each of the first 8 tools."""
    subjects = list(itertools.product(THINGS, PARTS))
    Random(0).shuffle(subjects)
    tools = [
        {
            "name": f"{thing}.{part}",
            "description": f"Look up the {part} of one {thing} in the company's records, by its number.",
            "action": "query",
            "parameters": {"type": "object", "properties": {"number": {"type": "string"}}, "required": ["number"]},
            "http": {"url": "http://127.0.0.1:9/{number}"},
        }
        for thing, part in subjects[:count]
    ]
    roles = {"all": {"allow": [tool["name"] for tool in tools]}, "reader": {}}
    async with shop(folder, tools=tools, roles=roles) as bot:
        bot.main.respond = lambda _: "Which number?"
        for thing, part in subjects[:8]:
            await bot.say("alice", f"I need the {part} of a {thing}", conversation=f"{count} {thing} {part}")
            assert f"{thing}__{part}" in offered(bot.main.requests[-1])
        return fmean(map(tokens, bot.main.requests))


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--window", type=int, default=8000)
    parser.add_argument("--provider", choices=PROVIDERS, default="deepseek")
    options = parser.parse_args()
    logger.remove()
    with TemporaryDirectory() as folder:
        few, many = [await prompt_with(Path(folder), count) for count in (8, 500)]
        print(f"prompt with 8 tools: {few:.0f} tokens; with 500: {many:.0f}; ratio {many / few:.2f}")
        steady = await long_session(Path(folder), options.turns, options.window, options.provider)
    return 0 if steady and many / few <= 1.2 else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
