"""The HTTP client under an MCP server's `url`: its credential, its limits, and what the SDK must not do to a call."""

import json
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import contextmanager

import anyio
import httpx2

from reachbot._connectors.answers import MAX_BYTES
from reachbot._connectors.section import Signer
from reachbot._types.context import BackendError
from reachbot._types.limited_stream import limit_body

CALL_KEY = "reachbot/attempt-id"


class SignInRejectedError(httpx2.RequestError):
    pass


class WriteRedirectedError(httpx2.RequestError):
    pass


class CallInFlight:
    """Lets a caller that has given up end its request. For servers before 2026, the SDK leaves that open."""

    def __init__(self, *, writes: bool) -> None:
        self.writes = writes
        self._abandoned = False
        self._scope: anyio.CancelScope | None = None

    def abandon(self) -> None:
        self._abandoned = True
        if self._scope:
            self._scope.cancel()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        if not self._abandoned:
            with anyio.CancelScope() as self._scope:
                yield
                return
        raise httpx2.ReadError("the call timed out")


class McpTransport(httpx2.AsyncBaseTransport):
    def __init__(self, tls: ssl.SSLContext, proxy: str | None, calls: Mapping[str, CallInFlight]) -> None:
        """`calls` are by the `CALL_KEY` in their `_meta`."""
        self._calls = calls
        # Each tool has its own cap on connections.
        self._inner = httpx2.AsyncHTTPTransport(verify=tls, proxy=proxy, limits=httpx2.Limits(max_connections=None))
        self._endpoint: httpx2.URL | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method != "POST":
            return await self._inner.handle_async_request(request)
        match json.loads(await request.aread()):
            case {"method": "tools/call", "params": {"_meta": meta}}:
                response = await self._call(request, self._calls.get(meta.get(CALL_KEY)))
            case message:
                response = await self._inner.handle_async_request(request)
                if message.get("method") == "tools/list" and response.is_success:
                    self._endpoint = request.url
        limit_body(response, MAX_BYTES)
        return response

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def _call(self, request: httpx2.Request, call: CallInFlight | None) -> httpx2.Response:
        if call is None:
            raise httpx2.ConnectError("the call timed out before it was sent")
        # The SDK would send a write again after a 307 or 308. So it goes straight to where the listing before it ended.
        if call.writes and self._endpoint:
            request.url = self._endpoint
        with call.waiting():
            response = await self._inner.handle_async_request(request)
        if call.writes and response.status_code in (307, 308):
            await response.aclose()
            raise WriteRedirectedError("a write follows no redirect")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _AbandonableStream(response.stream, call)
        return response


def web_client(transport: McpTransport, headers: Mapping[str, str], signer: Signer) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        transport=transport,
        headers={"Accept-Encoding": "identity", **headers},
        auth=_Signed(signer),
        trust_env=False,
        timeout=httpx2.Timeout(None, connect=3.0),
    )


class _AbandonableStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, call: CallInFlight) -> None:
        self._stream, self._call = stream, call

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self._stream)
        while True:
            with self._call.waiting():
                chunk = await anext(chunks, None)
            if chunk is None:
                return
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


class _Signed(httpx2.Auth):
    def __init__(self, signer: Signer) -> None:
        self._signer = signer

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        for _ in range(2):
            try:
                proof = await self._signer.proof()
            except BackendError:
                raise SignInRejectedError("the credential has no token") from None
            request.headers.update(proof.headers)
            if proof.query:
                request.url = request.url.copy_merge_params(proof.query)
            response = yield request
            if response.status_code != 401:
                return
            if not self._signer.renew(proof):
                break
        raise SignInRejectedError("HTTP 401: check the credential")
