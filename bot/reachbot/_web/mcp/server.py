"""One HTTP request through the SDK. Nothing outlives it, so any replica can take the next, in either protocol era."""

import base64
import json
from functools import cache
from importlib.metadata import version
from typing import Any
from urllib.parse import quote, urlsplit

import httpx2
from aiohttp import web
from loguru import logger
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from mcp_types import (
    BlobResourceContents,
    CallToolRequestParams,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ImageContent,
    ListToolsResult,
    TextContent,
)

from reachbot._config.web import is_loopback
from reachbot._observe.secrets import scrub
from reachbot._observe.spans import span
from reachbot._turn.assistant import Assistant
from reachbot._types.channel import UnavailableError
from reachbot._types.messages import File
from reachbot._types.phrases import plain
from reachbot._web.mcp.calls import STATUS_TOOL, McpAnswer, McpCaller
from reachbot._web.mcp.listing import listed_tools

_LOOPBACK = [name + port for name in ("localhost", "127.0.0.1", "[::1]") for port in ("", ":*")]


async def answer(request: web.Request, caller: McpCaller) -> web.Response:
    async def list_tools(context: object, params: object) -> ListToolsResult:
        return ListToolsResult(tools=listed_tools(caller))

    async def call_tool(context: object, params: CallToolRequestParams) -> CallToolResult:
        return _as_result(await _called(caller, params))

    server: Server[Any] = Server(
        "Agent-Reach",
        version=_version(),
        instructions=plain("mcp.instructions", "en", tool=STATUS_TOOL),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=lambda name: None,  # No argument travels in a header.
    )
    security = _security(caller.assistant)
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True, security_settings=security)
    headers = [(name, value) for name, value in request.raw_headers if name.lower() != b"authorization"]
    passed_on = httpx2.Request(request.method, "http://localhost/", headers=headers, content=await request.read())
    async with manager.run():  # The SDK speaks only ASGI.
        response = await httpx2.ASGITransport(manager.handle_request).handle_async_request(passed_on)
        body = await response.aread()
    kept = {name: value for name, value in response.headers.items() if name != "content-length"}
    return web.Response(status=response.status_code, body=body, headers={**kept, "Cache-Control": "no-store"})


@cache
def _version() -> str:
    return version("reachbot")


def _security(assistant: Assistant) -> TransportSecuritySettings:
    """Against DNS rebinding. A server that listens beyond loopback may be reached under names that it cannot know."""
    server = assistant.config.server
    public = [urlsplit(server.public_url)] if server.public_url else []
    return TransportSecuritySettings(
        validate_host=is_loopback(server.host),
        allowed_hosts=[*_LOOPBACK, *(url.netloc for url in public)],
        allowed_origins=[
            *(f"http://{host}" for host in _LOOPBACK),
            *(f"{url.scheme}://{url.netloc}" for url in public),
        ],
    )


async def _called(caller: McpCaller, params: CallToolRequestParams) -> McpAnswer:
    trace, language = caller.request.trace_id, caller.request.language
    with logger.contextualize(trace=trace), span("mcp", tenant=caller.assistant.name, trace=trace):
        try:
            return await caller.call(params.name, params.arguments or {})
        except UnavailableError as error:
            logger.warning("an MCP call was not answered: {}", error)
            code = "unavailable"
        except Exception:  # The SDK would send the error's own text
            logger.exception("an MCP call failed")
            code = "internal"
    return McpAnswer(
        {"status": "error", "code": code.upper(), "message": plain(f"mcp.{code}", language), "trace_id": trace}
    )


def _as_result(answered: McpAnswer) -> CallToolResult:
    """Some clients show a model only the text, and some only the structure, so both hold everything."""
    fields = _scrubbed(answered.fields)
    content: list[ContentBlock] = [TextContent(text=json.dumps(fields, ensure_ascii=False))]
    failed = fields["status"] not in ("ok", "waiting")
    return CallToolResult(
        content=content + list(map(_as_content, answered.files)), structured_content=fields, is_error=failed
    )


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {_scrubbed(name): _scrubbed(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item) for item in value]
    return scrub(value).encode(errors="replace").decode() if isinstance(value, str) else value


def _as_content(file: File) -> ContentBlock:
    data = base64.b64encode(file.content).decode()
    if file.media_type in ("image/png", "image/jpeg"):
        return ImageContent(data=data, mime_type=file.media_type)
    uri = f"attachment:///{quote(file.name, safe='', errors='replace')}"
    return EmbeddedResource(resource=BlobResourceContents(uri=uri, mime_type=file.media_type, blob=data))
