"""What the peers share. Each is started with its port, the fakes' URL and a database file."""

import asyncio
import inspect
import json
import sys

from aiohttp import web

from benchmarks.speed.tools import TOOLS

PORT, FAKES, DATABASE = int(sys.argv[1]), sys.argv[2], sys.argv[3]
TUNED = "--tuned" in sys.argv
MODEL, SIGNING_SECRET, BOT_TOKEN = "gpt-4o", "speed-signing-secret", "xoxb-speed"
INSTRUCTIONS = "You are a company's work assistant. Answer briefly, and use the tools for every fact."


def definition(tool):
    names = list(inspect.signature(tool).parameters)
    parameters = {"type": "object", "properties": {name: {"type": "string"} for name in names}, "required": names}
    function = {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}
    return {"type": "function", "function": function}


DEFINITIONS = [definition(tool) for tool in TOOLS]
BY_NAME = {tool.__name__: tool for tool in TOOLS}


def plain_loop(complete):
    """A tool loop over `complete(messages)`. It stores nothing: conversations are lists in memory."""
    conversations = {}

    async def answer(conversation, text):
        messages = conversations.setdefault(conversation, [{"role": "system", "content": INSTRUCTIONS}])
        messages.append({"role": "user", "content": text})
        while True:
            messages.append(message := await complete(messages))
            if not message.get("tool_calls"):
                return message["content"]
            for call in message["tool_calls"]:
                result = await BY_NAME[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})

    return answer


async def serve(application):
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", PORT).start()
    await asyncio.Event().wait()
