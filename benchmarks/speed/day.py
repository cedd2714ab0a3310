"""The share of a mixed day's requests that the sample company answers with no call to its model."""

import asyncio
import tempfile
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import yaml
from aiohttp import web
from loguru import logger

from benchmarks.speed.report import table, target
from reachbot._cli.sample import write_sample
from reachbot._types.text import has_chinese
from tests.harness import TOKEN, running_bot


async def measure(*, day="second_day", transcript=""):
    """`day` may be `day`, the one to tune on. `transcript` is a file for every reply, since one may be wrong."""
    logger.remove()
    written = await asyncio.to_thread(Path(__file__).with_name(f"{day}.tsv").read_text)
    requests = [line.split("\t") for line in written.splitlines() if not line.startswith("#")]
    asked, alone, lines = Counter(), Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        async with counting_model() as (url, calls), running_bot(sample_with_model(Path(folder), url)) as bot:
            for user, kind, text in requests:
                before = len(calls)
                answer = await bot.say(user, text)
                needed_model = len(calls) > before
                groups = [kind, "in Chinese" if has_chinese(text) else "in English", "all"]
                asked.update(groups)
                alone.update([] if needed_model else groups)
                lines.append(f"## {user}: {text}\nmodel: {needed_model}, calls: {answer.calls}\n{answer.text}\n")
                if answer.confirmation:
                    await bot.decide(user, answer.confirmation)
    if transcript:
        await asyncio.to_thread(Path(transcript).write_text, "\n".join(lines))
    table(["Requests", "Count", "With no model"], [[name, count, alone[name]] for name, count in asked.most_common()])
    share = alone["all"] / asked["all"]
    return [target(f"{share:.1%} need no model (80%)", share >= 0.8)]


def sample_with_model(folder, url):
    path = write_sample(folder)
    config = yaml.safe_load(path.read_text())
    config["models"] = {"main": {"base_url": url, "api_key": "day-model-key", "name": "gpt-4o"}}
    config["models"]["main"]["context_window"] = 128000
    config["limits"] = {"messages_per_user": "100000/min"}
    config["tenants"]["acme"]["channels"]["api"] = {"type": "api", "token": TOKEN}
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    return folder


@asynccontextmanager
async def counting_model():
    """It calls no tool, so a follow-up to one of its answers has no result to build on."""
    calls = []

    async def complete(request):
        calls.append(await request.json())
        message = {"role": "assistant", "content": "This is the model's answer."}
        return web.json_response({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})

    application = web.Application()
    application.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1", calls
    finally:
        await runner.cleanup()
