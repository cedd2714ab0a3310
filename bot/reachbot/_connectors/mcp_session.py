"""One connection to an MCP server, through the official SDK."""

import asyncio
import os
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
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

from reachbot._config.declared import McpServer
from reachbot._connectors.answers import MAX_BYTES, parse_json, within_limits
from reachbot._connectors.failures import may_have_run, not_run, quoted, refusal
from reachbot._connectors.site import Signer, UnhealthyError
from reachbot._types.context import BackendError, ToolContext
from reachbot._types.intent import Arguments

_MAX_TOOLS = 1000
_BROKEN = (RuntimeError, anyio.ClosedResourceError, anyio.BrokenResourceError)


@dataclass(frozen=True, slots=True)
class Listed:
    name: str
    title: str | None
    description: str | None
    parameters: Mapping[str, Any]


class Session:
    def __init__(self, client: Client) -> None:
        self._client = client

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

    async def call(self, name: str, arguments: Arguments, context: ToolContext, *, harmless: bool) -> JsonValue:
        """MCP does not say what a tool that failed has changed. `harmless` says that the answer is nothing."""
        meta: Any = {
            "reachbot/user": context.user.id,
            "reachbot/tenant": context.tenant,
            "reachbot/invocation-id": context.invocation_id,
            "reachbot/trace-id": context.trace_id,
        }
        try:
            result = await self._client.call_tool(name, arguments, meta=meta)
        except MCPError as error:
            raise _failure(error) from None
        except ValidationError:
            raise may_have_run("unreadable_response") from None
        except _BROKEN:
            raise may_have_run("connection_lost") from None
        if not result.is_error:
            return _content(result)
        detail = quoted(_text(result))
        raise refusal("refused", detail=detail) if harmless else may_have_run("backend_error", detail=detail)


def _failure(error: MCPError) -> Exception:
    if isinstance(error.__cause__, _RejectedError):
        return not_run("sign_in_failed")
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
        return not_run("unreachable")
    if isinstance(error.__cause__, _TooLargeError):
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
    name: str, settings: McpServer, folder: Path, signer: Signer, tls: ssl.SSLContext | None
) -> AsyncIterator[Session]:
    async with AsyncExitStack() as stack:
        if settings.command:
            program, *arguments = settings.command
            process = StdioServerParameters(command=program, args=arguments, env=_revealed(settings.env), cwd=folder)
            transport = stdio_client(process, await stack.enter_async_context(_into_the_log(name)))
        else:
            web = await stack.enter_async_context(await asyncio.to_thread(_web_client, settings, signer, tls))
            transport = streamable_http_client(
                settings.url or "", http_client=web, max_sse_event_size=MAX_BYTES, keep_open_on_network_error=True
            )
        async with Client(transport, cache=None, validate_tool_results=False) as client:
            yield Session(client)


def _web_client(settings: McpServer, signer: Signer, tls: ssl.SSLContext | None) -> httpx2.AsyncClient:
    async def limit(response: httpx2.Response) -> None:
        if response.request.method == "POST" and isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = _Limited(response.stream)

    return httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity", **_revealed(settings.headers)},
        auth=_Signed(signer),
        verify=tls or True,
        proxy=settings.proxy.get_secret_value() if settings.proxy else None,
        trust_env=False,
        timeout=httpx2.Timeout(None, connect=3.0),
        limits=httpx2.Limits(max_connections=None),  # Each tool has its own cap.
        event_hooks={"response": [limit]},
    )


class _Signed(httpx2.Auth):
    def __init__(self, signer: Signer) -> None:
        self._signer = signer

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        for _ in range(2):
            try:
                proof = await self._signer.proof()
            except BackendError:
                raise _RejectedError("the credential has no token") from None
            request.headers.update(proof.headers)
            if proof.query:
                request.url = request.url.copy_merge_params(proof.query)
            response = yield request
            if response.status_code != 401:
                return
            if not self._signer.renew(proof):
                break
        raise _RejectedError("HTTP 401: check the credential")


class _RejectedError(httpx2.RequestError):
    pass


class _TooLargeError(httpx2.ReadError):
    pass


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_BYTES:
                raise _TooLargeError("the answer is too large")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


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


def _revealed(secrets: Mapping[str, SecretStr]) -> dict[str, str]:
    return {name: value.get_secret_value().strip() for name, value in secrets.items()}
