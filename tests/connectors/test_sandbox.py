"""The manual's sandbox, around a script and an MCP server."""

import asyncio
import json
import re
import shutil
import socket
from textwrap import indent

import psutil
import pytest

from tests.fakes import business_plain_mcp
from tests.fakes.business import DOCS, recipe
from tests.harness import TOKEN, running_bot, until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("bwrap"), reason="there is no bwrap on PATH")]
PROBE = """
import json, os, resource, socket

def works(action):
    try:
        action()
    except (OSError, MemoryError):
        return False
    return True

print(json.dumps({{"owed": 12, "found": {{
    "reads the config": works(lambda: open({config!r})),
    "writes beside itself": works(lambda: open("new", "w")),
    "writes to /tmp": works(lambda: __import__("tempfile").TemporaryFile(dir="/tmp").write(b"x")),
    "connects": works(lambda: socket.create_connection({address!r}, 5)),
    "takes 300 MiB": works(lambda: bytes(300 << 20)),
    "limits": [resource.getrlimit(each)[1] for each in (resource.RLIMIT_CPU, resource.RLIMIT_NOFILE)],
    "user": os.environ["REACH_USER"],
}}}}))
"""


@pytest.fixture
def company(tmp_path):
    page = (DOCS / "connectors/recipes.md").read_text("utf-8")
    (tmp_path / "sandbox").write_text(re.search(r"(?s)```sh\n(#!/bin/sh\nexec bwrap.*?)```", page)[1])
    (tmp_path / "sandbox").chmod(0o755)
    (tools := tmp_path / "tools").mkdir()
    shutil.copy(business_plain_mcp.__file__, tools / "notes_server.py")
    (tools / "tools.json").write_text(json.dumps({"search": {"type": "object"}}))
    people = f"channels: {{api: {{type: api, token: {TOKEN}}}}}\n"
    people += "roles: {all: {allow: ['*']}}\nusers: {al: {roles: [all]}}\n"
    keys = recipe("connectors/recipes.md", "A script or an MCP server in a sandbox")
    keys += "    tools: {search: {examples: [search my notes], reply: 'It ran {{ result.name }}.'}}\n"
    return "tenants:\n  acme:\n" + indent(people + keys, "    ")


async def test_a_script_has_only_what_the_sandbox_gives_it_and_a_server_answers(tmp_path, company):
    company = company.replace(
        "{{ result.owed | money }}", "{% for a, b in result.found.items() %}{{ a }}={{ b }};{% endfor %}"
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        probe = PROBE.format(config=str(tmp_path / "reach.yaml"), address=listener.getsockname())
        (tmp_path / "tools/owed.py").write_text(probe)
        async with running_bot(tmp_path, company) as bot:

            async def found():
                return dict(re.findall(r"([\w /]+)=([^;]+);", (await bot.say("al", "how much does C-7 owe")).text[9:]))

            inside = await found()
            await until(lambda: "notes.search" in bot.assistant.registry)
            assert (await bot.say("al", "search my notes")).text == "It ran search."
            await bot.edit("./sandbox, python3, owed.py", "/usr/bin/python3, tools/owed.py")
            outside = await found()
    for action in ("reads the config", "writes beside itself", "connects", "takes 300 MiB"):
        assert (inside[action], outside[action]) == ("False", "True"), action
    assert (inside["writes to /tmp"], inside["user"]) == ("True", "al")
    assert re.findall(r"\d+", inside["limits"]) == ["60", "256"]


async def test_a_timeout_ends_even_a_process_that_left_its_group(tmp_path, company):
    (tmp_path / "tools/owed.py").write_text("import os, time\nif not os.fork(): os.setsid()\ntime.sleep(90)")
    company = company.replace("action: query", "action: query\n        timeout: 4s\n        retries: 0")

    def scripts():
        children = psutil.Process().children(recursive=True)
        found = [each for each in psutil.process_iter(["cmdline"]) if each in children]
        found = [each for each in found if (each.info["cmdline"] or [])[:2] == ["python3", "owed.py"]]
        return found if len(found) == 2 else None

    async with running_bot(tmp_path, company) as bot:
        asking = asyncio.create_task(bot.say("al", "how much does C-7 owe"))
        started = await until(scripts)
        assert (await asking).calls != [("invoices.total", "ok")]
        await until(lambda: not any(each.is_running() for each in started))
