"""Looks for text that crashes or slows the readers of messages and markup. Exits with 1 if it finds any.

It draws examples from the regular expressions themselves, and repeats parts of them. Text on which an expression's time
grows faster than its length, and mutated requests, then go to each reader and to the sample company's bot.
"""

import argparse
import ast
import asyncio
import gc
import json
import random
import re
import signal
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from re import _parser

from loguru import logger

from reachbot._cli.sample import write_sample
from reachbot._turn.commands.recurrence import find_recurrence
from reachbot._turn.intake import LONGEST_MESSAGE
from reachbot._types import language_packs as packs
from reachbot._types.number_words import find_numbers
from reachbot._types.period_words import find_periods
from reachbot_channels.dingtalk import render as dingtalk
from reachbot_channels.feishu import content as feishu_content
from reachbot_channels.feishu import render as feishu
from reachbot_channels.slack import markup as slack
from reachbot_channels.teams import render as teams
from reachbot_channels.telegram import render as telegram
from reachbot_channels.wecom import parse as wecom
from tests.harness import TOKEN, running_bot

READERS = {
    "sums": find_numbers,
    "periods": partial(find_periods, today=date(2026, 3, 31)),
    "recurrence": lambda text: find_recurrence(text[:1000]),
    "from Slack": lambda text: (slack.read(text), slack.split_quote(text)),
    "from Feishu": lambda text: feishu_content.read_content("m", "text", json.dumps({"text": text}), {}),
    "from WeCom": lambda text: wecom._REPLY.fullmatch(text),
    "to Slack": slack.to_mrkdwn,
    "to Feishu": lambda text: list(map(feishu.post, feishu.pieces(text))),
    "to Teams": teams.pieces,
    "to Telegram": telegram.render_text,
    "to DingTalk": dingtalk.render_text,
}
REQUESTS = [
    "refund five hundred and twenty dollars on SO-2025-00004",
    "给 SO-2025-00004 退款 三百五十 元",
    "list orders from March 3 to last Friday",
    "top 5 customers by revenue in 2025 with more than 3 orders",
    "上个月 各 地区 销售额 前 3 名",
    "average order value per month since 2024",
    "cancel SO-2025-00001 , SO-2025-00002 and SO-2025-00005",
    "refund 20 on SO-2025-00004 and then cancel SO-2025-00001",
    "cancel all pending orders over 100 except SO-2025-00001",
    "send me the sales report every 2 weeks on Monday at 9:30",
    "每 周一 上午 9 点 给我发 销售报表",
    "tell me when SO-2025-00001 is shipped",
    "remind me in 10 minutes to call Bob",
    "forget 1 and 2",
    "tell me when the total of SO-2025-00001 goes over 500",
    "remember that I work in East",
    "only the first 3",
    "sort by total",
    "pause schedule 1",
]
ODD = [
    "0",
    "-1",
    "9" * 30,
    "9" * 350,
    "1e999",
    "²",
    "①",
    "٣",
    "½",
    "0000",
    "9999",
    "31",
    "1.5",
    "İ",
    "ß",
    "\n",
    "零",
    "万亿",
    "%",
]
LETTERS = "a1 \n-.,中A_*@<[(\"'#`&\t"
CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w", "NOT_DIGIT": r"\D", "NOT_SPACE": r"\S", "NOT_WORD": r"\W"}


def is_in(letter, kind, value):
    if kind.name == "CATEGORY":
        return re.match(CATEGORIES[value.name.removeprefix("CATEGORY_")], letter)
    return value[0] <= ord(letter) <= value[1] if kind.name == "RANGE" else value == ord(letter)


def example(tree, rng, text, repeats):
    """`text`, then something that the tree may match. `repeats` gains the spans that could go on without end."""
    for kind, value in tree:
        if kind.name == "LITERAL":
            text += chr(value)
        elif kind.name in ("ANY", "NOT_LITERAL"):
            text += rng.choice(LETTERS + text[:1] * 5 + text[-1:] * 5)
        elif kind.name == "IN":
            named = [chr(each) for part, each in value if part.name == "LITERAL"]
            negated = value[0][0].name == "NEGATE"
            fitting = [one for one in (*LETTERS, *named) if any(is_in(one, *part) for part in value) != negated]
            text += rng.choice(fitting or "a")
        elif kind.name == "BRANCH":
            text = example(rng.choice(value[1]), rng, text, repeats)
        elif kind.name in ("SUBPATTERN", "ATOMIC_GROUP"):
            text = example(value[3] if kind.name == "SUBPATTERN" else value, rng, text, repeats)
        elif kind.name.startswith("ASSERT") and rng.random() < 0.3:
            text = example(value[1], rng, text, repeats)
        elif kind.name.endswith("REPEAT"):
            (least, most, body), start = value, len(text)
            for _ in range(max(least, most > 100 or rng.random() < 0.5)):
                text = example(body, rng, text, repeats)
            if most > 100 and len(text) > start:
                repeats.append((start, len(text)))
    return text


def stretched(shape, length):
    before, unit, after = shape
    return before + unit * ((length - len(before + after)) // len(unit)) + after


def cpu(read, text, limit):
    start = time.process_time()
    with suppress(TimeoutError):
        signal.setitimer(signal.ITIMER_VIRTUAL, limit)
        try:
            read(text)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return time.process_time() - start


def out_of_time(*_):
    raise TimeoutError


def expressions():
    """Those of our modules, and those of the language packs."""
    ours = [vars(module) for name, module in sys.modules.items() if name.startswith("reachbot")]
    found = {value for names in ours for value in names.values() if isinstance(value, re.Pattern)}
    for source in (Path(names["__file__"]).read_text("utf-8") for names in ours if names.get("__file__")):
        inline = re.findall(r'\bre\.(?:sub|search|split|find\w+|\w*match)\((r"[^"]*[*+][^"]*"),', source)
        found.update(re.compile(ast.literal_eval(each)) for each in inline)
    for language in packs.languages():
        for file in (Path(packs.files("reachbot_prompts")) / "languages" / language).glob("*.toml"):
            for entry in packs.pack(language, file.stem):
                with suppress(re.error, KeyError, TypeError):  # Not every entry is an expression.
                    written = packs.expressions(language, f"{file.stem}.{entry}")
                    found.update(re.compile(each) for each in written if re.search("[*+]", each))
    return sorted((each for each in found if isinstance(each.pattern, str)), key=lambda each: each.pattern)


def slowest_shape(expression, rng):
    tree, shapes = _parser.parse(expression.pattern, expression.flags), set()
    for _ in range(6):
        text = example(tree, rng, "", repeats := [])
        for start, end in rng.sample(repeats, min(2, len(repeats))):
            shapes |= {(text[:start], text[start:end], "x\x7f"), ("", text[:end], "x\x7f")}
    took, shape = max(
        ((cpu(expression.findall, stretched(each, 1200), 0.05), each) for each in shapes), default=(0, ())
    )
    grows = took > 0.002 and took > min(0.04, 9 * cpu(expression.findall, stretched(shape, 300), 0.05))
    return shape if grows else None


def mutated(rng, words):
    parts = rng.choice(REQUESTS).split()
    for _ in range(rng.randint(1, 2)):
        numbers = [at for at, part in enumerate(parts) if part.isdigit()]
        at = rng.choice(numbers) if numbers and rng.random() < 0.5 else rng.randrange(len(parts))
        parts[at : at + rng.randint(0, 1)] = [rng.choice(rng.choice([ODD, ODD, words]))]
    return " ".join(parts)


async def faults_on(bot, readers, text, slowest):
    """Each reader that crashed or was slow. `slowest` keeps every reader's longest time."""
    faults, times = [], {}
    sink = logger.add(lambda line: faults.append(line.strip()[-600:]), level="ERROR", diagnose=False)
    for name, read in readers.items():
        with logger.catch(message=name):
            times[name] = cpu(read, text, 3)
    start = time.process_time()
    answer = await bot.say("erin", text, conversation=uuid.uuid4().hex)
    if answer.status == 200 and not answer.confirmation:  # A plan's time goes on its rows, and not on reading.
        times["bot"] = time.process_time() - start
    logger.remove(sink)
    if answer.status != 200:
        faults.append(f"the bot answered {answer.status}")
    for name, took in times.items():
        slowest[name] = max(slowest.get(name, 0), took)
        if took > 0.3 + len(text) / LONGEST_MESSAGE:
            faults.append(f"{name} took {took:.1f} s of CPU")
    for fault in faults:
        print(f"{fault}, on {len(text):,} characters: {text[:100]!r}", flush=True)
    return faults


async def fuzz(options, folder):
    rng, faults, slowest = random.Random(options.seed), [], {}
    config = write_sample(folder)
    text = config.read_text().replace("# api:", "api:").replace("${API_TOKEN}", TOKEN)
    config.write_text(text + "\nlimits: {messages_per_user: 100000/min}\n")
    readers = {name: read for name, read in READERS.items() if not (options.no_replies and name.startswith("to "))}
    async with running_bot(folder) as bot:
        for request in REQUESTS:
            await bot.say("erin", request)
        found = expressions()
        gc.freeze()
        shapes = {shape[1]: shape for each in found if options.longest and (shape := slowest_shape(each, rng))}
        print(f"{len(found)} expressions, {len(shapes)} texts to stretch", flush=True)
        words = [example(_parser.parse(each.pattern, each.flags), rng, "", []) for each in found]
        for _ in range(options.messages):
            faults += await faults_on(bot, readers, mutated(rng, words), slowest)
        for before, unit, after in shapes.values():
            shape = (rng.choice(["", "cancel SO-2025-00001, "]) + before, unit, after)
            short = await faults_on(bot, readers, stretched(shape, 1000), slowest)
            faults += short or await faults_on(bot, readers, stretched(shape, options.longest), slowest)
    print(f"{len(faults)} faults. Most CPU:", ", ".join(f"{name} {took:.2f} s" for name, took in slowest.items()))
    return bool(faults)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--messages", type=int, default=300, help="how many mutated requests")
    parser.add_argument(
        "--longest", type=int, default=LONGEST_MESSAGE, help="in characters; with 0, nothing is stretched"
    )
    parser.add_argument(
        "--no-replies", action="store_true", help="leave out the drawing of replies, which takes longest"
    )
    signal.signal(signal.SIGVTALRM, out_of_time)
    logger.remove()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(fuzz(parser.parse_args(), Path(scratch))))
