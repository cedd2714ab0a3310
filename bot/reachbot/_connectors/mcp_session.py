"""One connection to an MCP server, through the official SDK."""

import asyncio
import os
import secrets
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from loguru import logger
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import CONNECTION_CLOSED, INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult, TextContent
from pydantic import JsonValue, SecretStr, ValidationError
from pydantic_core import to_json

from reachbot._config.credentials import proxy_for
from reachbot._config.declared import McpServer
from reachbot._connectors.answers import MAX_BYTES, parse_json, within_limits
from reachbot._connectors.failures import may_have_run, not_run, quoted, refusal
from reachbot._connectors.mcp_http import (
    CALL_KEY,
    CallInFlight,
    McpTransport,
    SignInRejectedError,
    WriteRedirectedError,
    web_client,
)
from reachbot._connectors.section import Signer, UnhealthyError
from reachbot._types.context import BackendError, ToolContext
from reachbot._types.intent import Arguments
from reachbot._types.limited_stream import AnswerTooLargeError

_MAX_TOOLS = 1000
_BROKEN = (RuntimeError, anyio.ClosedResourceError, anyio.BrokenResourceError)


@dataclass(frozen=True, slots=True)
class Listed:
    name: str
    title: str | None
    description: str | None
    parameters: Mapping[str, Any]


class McpSession:
    def __init__(self, client: Client, calls: dict[str, CallInFlight]) -> None:
        self._client = client
        self._calls = calls

    async def list_tools(self) -> list[Listed]:
        """Raises `UnhealthyError`."""
        tools: list[Listed] = []
        cursor = None
        while len(tools) <= _MAX_TOOLS:
            try:
                page = await self._client.list_tools(cursor=cursor)
            except (MCPError, ValidationError, *_BROKEN) as error:
                raise UnhealthyError(str(error.__cause__ or error)) from None
            tools += (Listed(tool.name, tool.title, tool.description, tool.input_schema) for tool in page.tools)
            if not (cursor := page.next_cursor):
                return tools
        raise UnhealthyError(f"it lists more than {_MAX_TOOLS} tools")

    async def call(
        self, name: str, arguments: Arguments, context: ToolContext, *, writes: bool, harmless: bool
    ) -> JsonValue:
        """MCP does not say what a tool that failed has changed. `harmless` says that the answer is nothing."""
        meta: Any = {
            "reachbot/user": context.user.id,
            "reachbot/tenant": context.tenant,
            "reachbot/invocation-id": context.invocation_id,
            CALL_KEY: (key := secrets.token_hex(8)),
            "reachbot/trace-id": context.trace_id,
        }
        self._calls[key] = CallInFlight(writes=writes)
        try:
            result = await self._client.call_tool(name, arguments, meta=meta)
        except MCPError as error:
            raise _failure(error) from None
        except ValidationError:
            raise may_have_run("unreadable_response") from None
        except _BROKEN:
            raise may_have_run("connection_lost") from None
        except asyncio.CancelledError:
            self._calls[key].abandon()
            raise
        finally:
            del self._calls[key]
        if not result.is_error:
            return _content(result)
        detail = quoted(_text(result))
        raise refusal("refused", detail=detail) if harmless else may_have_run("backend_error", detail=detail)


def _failure(error: MCPError) -> Exception:
    if isinstance(error.__cause__, SignInRejectedError):
        return not_run("sign_in_failed")
    if isinstance(error.__cause__, WriteRedirectedError):
        return not_run("redirected")
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
        return not_run("unreachable")
    if isinstance(error.__cause__, AnswerTooLargeError):
        return may_have_run("response_too_large")
    if error.code in {INVALID_PARAMS, METHOD_NOT_FOUND}:
        return refusal("refused", detail=quoted(error.message))
    if error.code == CONNECTION_CLOSED:
        return may_have_run("connection_lost")
    return may_have_run("backend_error", detail=quoted(error.message))


def _text(result: CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if isinstance(block, TextContent))


def _content(result: CallToolResult) -> JsonValue:
    structured, text = result.structured_content, _text(result)
    if len(to_json(text if structured is None else structured)) > MAX_BYTES:
        raise may_have_run("response_too_large")
    if structured is not None:
        return within_limits(structured)
    try:
        return parse_json(text) if text.startswith(("{", "[")) else {"text": text}
    except BackendError:
        return {"text": text}


@asynccontextmanager
async def open_session(
    name: str, settings: McpServer, folder: Path, signer: Signer, tls: ssl.SSLContext
) -> AsyncIterator[McpSession]:
    calls: dict[str, CallInFlight] = {}
    async with AsyncExitStack() as stack:
        if settings.command:
            program, *arguments = settings.command
            process = StdioServerParameters(command=program, args=arguments, env=_revealed(settings.env), cwd=folder)
            transport = stdio_client(process, await stack.enter_async_context(_into_the_log(name)))
        else:
            http = await asyncio.to_thread(McpTransport, tls, proxy_for(settings.proxy, settings.url or ""), calls)
            web = await stack.enter_async_context(web_client(http, _revealed(settings.headers), signer))
            transport = streamable_http_client(
                settings.url or "", http_client=web, max_sse_event_size=MAX_BYTES, keep_open_on_network_error=True
            )
        async with Client(transport, cache=None, validate_tool_results=False) as client:
            yield McpSession(client, calls)


@asynccontextmanager
async def _into_the_log(name: str) -> AsyncIterator[TextIO]:
    """A pipe for a server's standard error, so that secrets in it are scrubbed as in any other line."""

    class Lines(asyncio.Protocol):
        def data_received(self, data: bytes) -> None:
            logger.info("MCP server {}: {}", name, quoted(data.decode(errors="replace"), 2000))

    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as pipe:
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(Lines, os.fdopen(reading, "rb", 0))
        try:
            yield pipe
        finally:
            transport.close()


def _revealed(values: Mapping[str, SecretStr]) -> dict[str, str]:
    return {name: value.get_secret_value().strip() for name, value in values.items()}
