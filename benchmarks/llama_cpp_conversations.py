"""Fifteen model-written conversations with the sample company: the matcher alone, and then with a real model.

    python -m benchmarks.llama_cpp_conversations PATH/TO/llama-server smol.gguf

It starts the server on loopback with one thread. A conversation is right if its last message ends in the labelled
call or card, "one click" if a button leads there, and otherwise wrong.
"""

import asyncio
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from loguru import logger

from benchmarks.llama_cpp_client import TOOL_TEMPLATE, server
from reachbot._cli.sample import write_sample
from tests.harness import TOKEN, running_bot
from tests.turn.shop import session_of

WINDOW = 4096
A, B = "SO-2025-00001", "SO-2025-00002"
CONVERSATIONS = [
    ([f"cancel {A}"], "orders.cancel", {"order_id": A}),
    ([f"where is {B}"], "orders.get", {"order_id": B}),
    ([f"refund 20 on {B}"], "orders.refund", {"order_id": B, "amount": 20}),
    (["sales last week"], "reports.sales", {}),
    ([f"取消订单 {A}"], "orders.cancel", {"order_id": A}),
    (["send last month's sales report to Bob"], "reports.send", {"to": "bob"}),
    ([f"where is {A}", "cancel it"], "orders.cancel", {"order_id": A}),
    (["I need to cancel an order", A], "orders.cancel", {"order_id": A}),
    ([f"The lamp in {B} was scratched, let's refund them $25"], "orders.refund", {"order_id": B, "amount": 25}),
    ([f"a customer is fretting about {B}, what can I tell her?"], "orders.get", {"order_id": B}),
    (["show pending orders for Kite Toys"], "orders.list data.list", {}),
    ([f"pull the plug on {A}"], "orders.cancel", {"order_id": A}),
    ([f"客户在问{B}到底啥时候能到"], "orders.get", {"order_id": B}),
    ([f"don't cancel {A}"], None, {}),
    (["what is the capital of France?"], None, {}),
]


def is_right(answer, tool, params):
    if tool is None:
        return not answer["calls"]
    intent = answer["intent"]
    return (
        intent["tool"] in tool.split() and intent["status"] == "resolved" and params.items() <= intent["params"].items()
    )


async def verdict(bot, name, messages, tool, params):
    for at, text in enumerate(messages):
        # The same id again waits for the same answer.
        while (answer := await bot.say("erin", text, conversation=name, id=f"{name}-{at}")).status == 202:
            continue
    if is_right(answer, tool, params):
        return "right", answer
    question = (await session_of(bot, "erin", name)).working.question
    options = question.options if question else ()
    leads_there = any(each.tool == tool and params.items() <= each.params.items() for each in options)
    return "one click" if leads_there else "wrong", answer


async def run(label, model):
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        config = write_sample(Path(folder)).read_text()
        config = config.replace('# api: {type: api, token: "${API_TOKEN}"}', f"api: {{type: api, token: {TOKEN}}}")
        config = config.replace("direct_answers: all", "direct_answers: true")  # The default asks the model more.
        config = config.replace("    channels:", "    budgets: {turn: {steps: 4, time: null}}\n    channels:", 1)
        async with running_bot(Path(folder), f"{config}\nmodels: {json.dumps(model and {'main': model})}") as bot:
            for number, (messages, tool, params) in enumerate(CONVERSATIONS):
                started = time.monotonic()
                outcome, answer = await verdict(bot, f"c{number}", messages, tool, params)
                tally[outcome] += 1
                seconds = time.monotonic() - started
                print(
                    f"{label}: {outcome}, {seconds:.0f} s: {messages} {answer.calls} {answer.text[:200]!r}", flush=True
                )
    print(label, dict(tally), flush=True)


async def main():
    logger.remove()
    await run("matcher", None)
    async with server("--chat-template", TOOL_TEMPLATE, window=WINDOW) as url:
        model = {"base_url": url, "name": "smol", "provider": "llama_cpp", "context_window": WINDOW, "timeout": "30m"}
        await run("model", model | {"max_output_tokens": 96, "extra_body": {"temperature": 0}})


if __name__ == "__main__":
    asyncio.run(main())
