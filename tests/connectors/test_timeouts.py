"""The executor cancels a call that is out of time. Its system must then see it go."""

import asyncio
import sys

import psutil
import pytest
from aiohttp import web

from tests.fakes.business import eventually
from tests.fakes.business_grpc import Stock
from tests.fakes.business_plain_mcp import over_http


class Silence:
    """An answer that never comes, and knows when its caller has gone."""

    def __init__(self, content_type=None):
        self.began = self.ended = False
        self._content_type = content_type

    async def __call__(self, seen):
        try:
            if self._content_type:
                await web.StreamResponse(headers={"Content-Type": self._content_type}).prepare(seen.request)
                await asyncio.sleep(0.05)  # For the caller to be reading the body.
            self.began = True
            await asyncio.Event().wait()
        finally:
            self.ended = True


async def given_up(call, began):
    task = asyncio.create_task(call)
    await eventually(began)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


@pytest.mark.parametrize("content_type", [None, "application/json"])
@pytest.mark.parametrize(
    "keys", ["http: {url: URL}", "graphql: {url: URL, query: '{a}'}", "agent: {url: URL, credential: c, text: hi}"]
)
async def test_a_web_request_is_closed(tool, business, keys, content_type):
    business.on("*", silence := Silence(content_type))
    tools = await tool(
        keys.replace("URL", f"'{business.url}/v1/hr'"), beside="credentials: {c: {type: bearer, token: t}}"
    )
    await given_up(tools.call("t"), lambda: silence.began)
    await eventually(lambda: silence.ended)


@pytest.mark.parametrize("content_type", [None, "application/json", "text/event-stream"])
async def test_a_request_to_an_mcp_server_that_ignores_cancellation_is_closed(declare, business, content_type):
    listed = {"wait": {"type": "object"}}
    business.on("/", over_http(listed, silence := Silence(content_type)))
    tools = await declare(f"mcp_servers: {{s: {{url: '{business.url}/', timeout: 600s}}}}")
    await tools.declared.settled()
    await given_up(tools.call("s.wait"), lambda: silence.began)
    await eventually(lambda: silence.ended and any(b"notifications/cancelled" in seen.body for seen in business.seen))

    business.on("/", over_http(listed))
    assert (await tools.call("s.wait"))["name"] == "wait"
    assert sum(b'"initialize"' in seen.body for seen in business.seen) == 1


async def test_a_grpc_call_is_cancelled(tool):
    async with Stock().serving() as stock:
        stock.delay = silence = Silence()
        keys = f"grpc: {{target: '{stock.target}', method: shop.Stock/Get, plaintext: true}}"
        await given_up((await tool(keys)).call("t"), lambda: silence.began)
        await eventually(lambda: silence.ended)


async def test_a_connection_to_a_silent_redis_is_closed(tool):
    readers = []
    async with await asyncio.start_server(lambda *pair: readers.append(pair), "127.0.0.1", 0) as server:
        url = f"redis://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        tools = await tool(f"timeout: 600s, redis_stream: {{url: '{url}', stream: s}}", "send")
        await given_up(tools.call("t", a=1), lambda: readers)
        reader, writer = readers[0]
        await asyncio.wait_for(reader.read(), 60)
        assert reader.at_eof()
        writer.close()


async def test_a_script_is_killed(tool, tmp_path):
    (tmp_path / "s.py").write_text("import os, time\nos.mkdir(f'pid-{os.getpid()}')\ntime.sleep(600)")
    tools = await tool(f"script: {{command: ['{sys.executable}', s.py]}}")
    await given_up(tools.call("t"), lambda: any(tmp_path.glob("pid-*")))
    pid = int(next(tmp_path.glob("pid-*")).name.removeprefix("pid-"))
    await eventually(lambda: not psutil.pid_exists(pid))
