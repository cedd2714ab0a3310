"""Runs the model client against a real llama.cpp server, which it starts on loopback with one thread.

    python benchmarks/llama_cpp_client.py PATH/TO/llama-server smol.gguf

It tests the protocol, not the answers. A model this small calls no tool unasked, so a second server gets a chat
template with tools, and `tool_choice: required`.
"""

import asyncio
import json
import socket
import subprocess
import sys
from contextlib import asynccontextmanager

from reachbot._config.models import ModelSettings
from reachbot._model.client import ModelClient, ModelError
from reachbot._model.tokens import estimate_tokens

WINDOW = 2048
ORDER = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
TOOLS = [
    {"type": "function", "function": {"name": "orders__get", "description": "Look up one order.", "parameters": ORDER}}
]
TOOL_TEMPLATE = """\
{%- if tools %}<|im_start|>system
You can call these tools: {{ tools | tojson }}
To call one, write <tool_call>{"name": NAME, "arguments": ARGUMENTS}</tool_call><|im_end|>
{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or '' }}
{%- for call in message.tool_calls or [] %}<tool_call>{"name": "{{ call.function.name }}", "arguments": \
{{ call.function.arguments | tojson }}}</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def user(text):
    return {"role": "user", "content": text}


def example(order_id):
    function = {"name": "orders__get", "arguments": json.dumps({"order_id": order_id})}
    return [
        user(f"Where is order {order_id}?"),
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": order_id, "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": order_id, "content": '{"status": "pending"}'},
        {"role": "assistant", "content": f"Order {order_id} is pending."},
    ]


@asynccontextmanager
async def server(*options, window=WINDOW):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.argv[1], "-m", sys.argv[2], "--host", "127.0.0.1", "--port", str(port), "-c", str(window)]
    process = await asyncio.create_subprocess_exec(
        *command, "-t", "1", "-np", "1", "--jinja", *options, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    url = f"http://127.0.0.1:{port}/v1"
    try:
        async with asyncio.timeout(600):
            while getattr(await ask(url, [user("Hi")]), "kind", None) == "unavailable":
                if process.returncode is not None:
                    sys.exit("llama-server stopped")
        yield url
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


async def ask(url, messages, tools=(), **settings):
    defaults = {"provider": "llama_cpp", "timeout": 120, "max_output_tokens": 48, "extra_body": {"temperature": 0}}
    client = ModelClient(ModelSettings(base_url=url, name="smol", context_window=WINDOW, **defaults | settings))
    try:
        return await client.complete(messages, tools)
    except ModelError as error:
        return error
    finally:
        await client.close()


def show(label, outcome):
    if isinstance(outcome, ModelError):
        print(f"{label}: {outcome.kind}: {outcome}")
    else:
        print(f"{label}: {outcome.text[:70]!r} {[(call.name, call.arguments) for call in outcome.calls]}")


async def main():
    async with server() as url:
        show("text", await ask(url, [user("What is the capital of France?")]))
        show("tools, the model's own template", await ask(url, [user("Where is order SO-17?")], TOOLS))
        show("overflow", await ask(url, [user("word " * 2 * WINDOW)]))
        show("deadline", await ask(url, [user("Tell a long story. " * 50)], timeout="50ms"))
        rows = [{"id": f"SO-2025-{n:05}", "status": "shipped", "total": n * 37.5} for n in range(10)]
        samples = {
            "English": "Please send last week's sales report for the eastern region to Alice. " * 10,
            "JSON": json.dumps(rows),
            "Chinese": "请把上周华东地区的销售报表发给陈经理。" * 10,
        }
        for label, text in samples.items():
            counted = (await ask(url, [user(text)], max_output_tokens=4)).prompt_tokens
            print(f"tokens, {label}: estimated {estimate_tokens([user(text)])}, counted {counted}")

    async with server("--chat-template", TOOL_TEMPLATE) as url:
        for order_id in ("SO-17", "SO-2025-00042", "A9", "SO-808"):
            history = [*example("SO-1"), *example("SO-52"), user(f"Where is order {order_id}?")]
            first = await ask(url, history, TOOLS, extra_body={"temperature": 0, "tool_choice": "required"})
            show(f"call for {order_id}", first)
            if calls := getattr(first, "calls", ()):
                results = [
                    {"role": "tool", "tool_call_id": call.id, "content": '{"status": "shipped"}'} for call in calls
                ]
                show("  after its result", await ask(url, [*history, first.message, *results], TOOLS))


if __name__ == "__main__":
    asyncio.run(main())
