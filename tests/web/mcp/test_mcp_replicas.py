"""The sample company on two `reach serve` processes, behind a balancer that never sticks."""

import asyncio
import itertools
import json
import re
import shutil
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import playwright
import pytest
import pytest_asyncio
import yaml
from aiohttp import web
from jsonschema import Draft202012Validator

from reachbot._tools.rows import rows_in
from tests.harness import TOKEN, Api, until
from tests.servers.reach import ReachServer
from tests.servers.redis import RedisServer
from tests.web.mcp.clients import call, connected, opening

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]
SCENARIOS = ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"]


async def run(*command, cwd=None):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*map(str, command), stdout=pipe, stderr=pipe, cwd=cwd)
    printed, errors = await process.communicate()
    assert process.returncode == 0, (printed + errors).decode()
    return printed.decode()


async def reach(folder, *arguments):
    return await run("env", "PORT=8080", sys.executable, "-m", "reachbot", *arguments, cwd=folder)


@asynccontextmanager
async def balancer(urls, token):
    """The conformance suite cannot send a token, so a request without one gets this."""
    turns = itertools.cycle(urls)

    async def forward(request):
        headers = {"Authorization": f"Bearer {token}"} if "Authorization" not in request.headers else {}
        options = {"headers": {**request.headers, **headers}, "data": await request.read()}
        async with http.request(request.method, next(turns) + request.path, **options) as answer:
            return web.Response(status=answer.status, body=await answer.read(), content_type=answer.content_type)

    app = web.Application()
    app.router.add_route("*", "/mcp/acme", forward)
    await (runner := web.AppRunner(app)).setup()
    async with aiohttp.ClientSession() as http:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    await reach(folder, "init")
    with RedisServer() as redis:
        config = yaml.safe_load((path := folder / "reach.yaml").read_text("utf-8"))
        (tenant,) = config["tenants"].values()
        tenant["channels"] |= {"mcp": {"type": "mcp"}, "api": {"type": "api", "token": TOKEN}}
        tenant["domains"].setdefault("data", {"orders": "orders"})
        tenant["guard"] = [rule for rule in tenant["guard"] if "request" not in rule.get("when", "")]
        config |= {"store": redis.url, "server": {"port": "${PORT}"}, "tenants": {"acme": tenant}}
        path.write_text(yaml.safe_dump(config), "utf-8")
        token = (await reach(folder, "token", "create", "--as", "erin")).splitlines()[-1]
        async with (
            ReachServer(path) as one,
            ReachServer(path) as other,
            balancer([one.url, other.url], token) as url,
            aiohttp.ClientSession() as http,
        ):
            yield SimpleNamespace(folder=folder, url=url, token=token, api=Api(http, one.url))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_sdks_client_reads_and_asks_on_any_replica(cluster, mode):
    async with connected(cluster.url, cluster.token, mode) as erin:
        tools = {tool.name: tool for tool in (await erin.list_tools()).tools}
        for tool in tools.values():
            Draft202012Validator.check_schema(tool.input_schema)
        counted = await call(erin, "data.query", measures=["orders.count"])
        pending = await call(erin, "orders.list", status="pending")
        assert (counted["status"], pending["status"]) == ("ok", "ok")

        order = rows_in(pending["result"])[0][0]["id"]
        asked = await asyncio.gather(*(call(erin, "orders.cancel", order_id=order) for _ in range(6)))
        (request,) = {each["id"] for each in asked}
        await cluster.api.decide("erin", request)

        async def has_run():
            return (await call(erin, "reach.status", id=request))["status"] == "ok"

        await until(has_run)
        assert (await call(erin, "orders.get", order_id=order))["result"]["status"] == "cancelled"


@pytest.mark.parametrize("scenario", SCENARIOS)
async def test_the_conformance_suite_passes(cluster, scenario, tmp_path):
    if not (suite := shutil.which("conformance")):
        pytest.skip("@modelcontextprotocol/conformance is not installed")
    node = Path(playwright.__file__).with_name("driver") / "node"  # The suite needs a newer Node than Debian's.
    printed = await run(node, suite, "server", "--url", f"{cluster.url}/mcp/acme", "--scenario", scenario, cwd=tmp_path)
    assert re.search(r"Passed: ([1-9])/\1, 0 failed", printed), printed


async def test_a_revoked_token_is_refused_by_both_replicas(cluster):
    token = (await reach(cluster.folder, "token", "create", "--as", "alice", "--name", "laptop", "--days", "1")).strip()
    (listed,) = json.loads(await reach(cluster.folder, "token", "list", "--as", "alice", "--json"))
    site = SimpleNamespace(http=cluster.api.http, url=cluster.url)
    assert [(await opening(site, token)).status for _ in "12"] == [200, 200]
    await reach(cluster.folder, "token", "revoke", listed["id"], "--as", "alice")
    assert [(await opening(site, token)).status for _ in "12"] == [401, 401]
