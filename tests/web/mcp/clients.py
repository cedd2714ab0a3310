"""The SDK's client with a person's token, and a help desk that serves MCP."""

from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from reachbot._turn.personal import access_tokens
from tests.web.pages import visitors

INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}},
}


def tenant(web=(), mcp=(), **more):
    own = visitors.tenant(web, **more)
    own["channels"]["mcp"] = {"type": "mcp", **dict(mcp)}
    own["roles"]["staff"] = {"allow": ["tickets.get"]}
    own["users"]["alice"]["attributes"] = {"region": "East"}
    own["users"]["bob"] = {"roles": ["staff"]}
    return own


def config(*rules, **more):
    return visitors.config(acme=tenant(guard=list(rules), **more))


async def token_for(assistant, user):
    return (await access_tokens.create(assistant, assistant.directory.people[user], name="", life=None, by="test"))[0]


@asynccontextmanager
async def connected(url, token, mode="auto"):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
        Client(streamable_http_client(f"{url}/mcp/acme", http_client=http), mode=mode) as client,
    ):
        yield client


@asynccontextmanager
async def client_of(bot, user, mode="auto"):
    async with connected(bot.url, await token_for(bot.assistant, user), mode) as client:
        yield client


async def call(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == (result.structured_content["status"] not in ("ok", "waiting"))
    return result.structured_content


async def opening(bot, token, tenant="acme", **headers):
    """The HTTP response to a first request."""
    headers |= {"Accept": "application/json, text/event-stream"} | (
        {"Authorization": f"Bearer {token}"} if token else {}
    )
    async with bot.http.post(f"{bot.url}/mcp/{tenant}", json=INITIALIZE, headers=headers) as response:
        return response
