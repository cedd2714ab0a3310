import asyncio
import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.fakes import business_mcp
from tests.fakes.business import closed_port, eventually, recipe, status
from tests.fakes.business_plain_mcp import over_http

ANY = {"type": "object"}
COMMAND = f"['{sys.executable}', '-P', '{business_mcp.__file__}']"


@pytest.fixture(scope="module")
def wiki():
    with subprocess.Popen([sys.executable, "-P", business_mcp.__file__, "http"], stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        process.kill()


@pytest.fixture
def remote(declare, wiki):
    async def remote(more="", token="wiki_token"):
        server = f"{{url: '{wiki}/mcp', credential: c, timeout: 60s, {more}}}"
        tools = await declare(f"credentials: {{c: {{type: bearer, token: {token}}}}}\nmcp_servers: {{wiki: {server}}}")
        await tools.declared.settled()
        return tools

    return remote


async def test_the_recipe_offers_tools_over_stdio_and_http_once_the_servers_answer(declare, wiki):
    text = recipe("connectors/agents.md", "mcp_servers", wiki).replace("[python3, notes_server.py]", COMMAND)
    tools = await declare(text)
    assert not tools.names

    assert await tools.live_problems() == {}
    assert tools.declared.changed.is_set()
    assert {name for name in tools.names if name.startswith("notes.")} == {"notes.search", "notes.add"}
    assert tools["notes.search"].examples
    for server in ("notes", "wiki"):
        assert (tools[f"{server}.search"].writes, tools[f"{server}.add"].writes) == (False, True)
        await tools.call(f"{server}.add", text="launch 发布")
        assert await tools.call(f"{server}.search", words="发布") == {"notes": ["launch 发布"]}
    assert (await tools.failure("notes.add", text=" "))[1] == "unknown"
    assert (await tools.failure("wiki.add", text=" "))[1] == "refused"
    assert "A note cannot be empty." in tools.message


async def test_a_server_that_dies_is_restarted_and_only_the_call_in_flight_is_unknown(declare, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-servers")
    tools = await declare(f"mcp_servers: {{notes: {{command: {COMMAND}, env: {{MODE: fast}}, timeout: 60s}}}}")
    await tools.declared.settled()
    first = await tools.call("notes.about")
    assert first["user"] == "alice"
    assert {"MODE", "OPENAI_API_KEY"} & set(first["environment"]) == {"MODE"}
    tools.declared.changed.clear()

    os.kill(first["pid"], signal.SIGKILL)
    await eventually(lambda: not psutil.pid_exists(first["pid"]))
    assert await tools.call("notes.add", text="x") == {"count": 1}
    assert await tools.failure("notes.crash") == ("CONNECTION_LOST", "unknown")
    assert not tools.declared.changed.is_set()


async def test_a_changed_list_of_tools_is_noticed(remote):
    tools = await remote("probe_every: 50ms")
    tools.declared.changed.clear()
    await tools.call("wiki.learn")
    await asyncio.wait_for(tools.declared.changed.wait(), 60)
    assert "wiki.find" in tools.names


async def test_a_hung_or_oversized_call_leaves_the_server_usable(remote):
    tools = await remote()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(tools.call("wiki.wait"), 0.2)
    assert await tools.failure("wiki.search_everything", size=11_000_000) == ("RESPONSE_TOO_LARGE", "unknown")
    assert await tools.call("wiki.search_everything", size=2) == {"text": "xx"}


async def test_the_live_check_names_a_misspelt_tool_and_a_wrong_token(remote):
    (problem,) = (await (await remote("read_only: [serach]")).live_problems()).values()
    assert problem == "the server offers no tool serach; did you mean search?"
    (problem,) = (await (await remote(token="wrong_token")).live_problems()).values()
    assert "401" in problem


async def test_servers_that_are_down_stop_nothing(declare):
    with closed_port() as port:
        tools = await declare(
            f"mcp_servers: {{a: {{url: 'http://127.0.0.1:{port}/mcp'}}, b: {{command: [./missing]}}}}"
        )
        assert set(await tools.live_problems()) == {("mcp_servers", "a"), ("mcp_servers", "b")}
    assert not tools.names


@pytest.fixture
def plain(declare, business):
    async def plain(more=""):
        tools = await declare(f"mcp_servers: {{s: {{url: '{business.url}/mcp', timeout: 60s, {more}}}}}")
        await tools.declared.settled()
        return tools

    return plain


def calls_at(business, path):
    return [seen.json["params"]["name"] for seen in business.at(path) if b"tools/call" in seen.body]


async def test_tools_whose_names_would_clash_are_all_offered_whatever_their_order(plain, business):
    names, reached = ["stock_get", "stock.get", "stock/get", "查询", "删除", "only.one"], []
    for listed in (names, names[::-1]):
        business.on("/mcp", over_http(dict.fromkeys(listed, ANY)))
        tools = await plain()
        reached.append({name: (await tools.call(name))["name"] for name in tools.names})
    assert reached[0] == reached[1] and sorted(reached[0].values()) == sorted(names)
    assert (reached[0]["s.stock_get"], reached[0]["s.only_one"]) == ("stock_get", "only.one")


@pytest.mark.parametrize("code", [307, 308])
async def test_a_read_follows_a_redirect_and_a_write_does_not(plain, business, code):
    business.on("/mcp", over_http({"get": ANY, "set": ANY}, status(code, Location="/other")))
    business.on("/other", over_http({}))
    tools = await plain("read_only: [get]")
    assert (await tools.call("s.get"))["name"] == "get"
    assert await tools.failure("s.set") == ("REDIRECTED", "not run")
    assert (calls_at(business, "/mcp"), calls_at(business, "/other")) == (["get", "set"], ["get"])


async def test_a_write_goes_straight_to_a_server_that_adds_a_slash(plain, business):
    business.on("/mcp", status(307, Location="/mcp/"))
    business.on("/mcp/", over_http({"set": ANY}))
    await (await plain()).call("s.set")
    assert (calls_at(business, "/mcp"), calls_at(business, "/mcp/")) == ([], ["set"])
