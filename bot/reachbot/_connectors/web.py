"""The HTTP client under every connector that speaks HTTP. Each tool has its own, so none can starve another."""

import asyncio
import secrets
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import quote

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from loguru import logger
from pydantic import JsonValue
from pydantic_core import to_json
from yarl import URL

from reachbot._config.credentials import Route, Tls, proxy_for
from reachbot._config.network import trusted_context
from reachbot._connectors.answers import MAX_BYTES, decoded, parse_json
from reachbot._connectors.failures import may_have_run, not_run, quoted, refusal
from reachbot._connectors.section import Place, Proof, Signer, UnhealthyError
from reachbot._connectors.threads import Threads
from reachbot._types.context import ToolContext, ToolError

_MAX_REDIRECTS = 5
_NOT_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    url: URL
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    content_type: str = "application/json"

    @classmethod
    def post(cls, url: URL, headers: Mapping[str, str], body: JsonValue) -> "Request":
        return cls("POST", url, headers, to_json(body))


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    body: bytes
    content_type: str
    charset: str
    location: str | None

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> JsonValue:
        return parse_json(decoded(self.body, self.charset))

    def json_or_none(self) -> JsonValue:
        try:
            return self.json()
        except ToolError:
            return None

    def failure(self, reason: JsonValue = None) -> ToolError:
        """What the status means where the admin has not said."""
        match self.status:
            case 401 | 407:
                return not_run("sign_in_failed")
            case 403:
                return refusal("forbidden")
            case 404 | 410:
                return refusal("not_found")
            case 408 | 425 | 429:
                return not_run("backend_busy")
            case 307 | 308:
                return not_run("redirected")
            case status if status < 400:
                return may_have_run("redirected")
            case status if status < 500:
                return refusal("refused", detail=quoted(reason) if isinstance(reason, str) else f"HTTP {status}")
        return may_have_run("backend_error", detail=f"HTTP {self.status}")


def call_headers(context: ToolContext, *, writes: bool) -> dict[str, str]:
    headers = {
        "X-Reach-User": quote(context.user.id, safe=":@"),
        "X-Reach-Tenant": context.tenant,
        "X-Trace-Id": context.trace_id,
        "traceparent": f"00-{context.trace_id:0>32}-{secrets.token_hex(8)}-01",
    }
    if writes:
        headers["Idempotency-Key"] = context.invocation_id
    return headers


def tls_context(place: Place, tls: Tls | None) -> ssl.SSLContext:
    if tls is None:
        return trusted_context()
    try:
        context = ssl.create_default_context(cafile=tls.ca)
        if tls.cert:
            context.load_cert_chain(tls.cert, tls.key, password="")  # Without one, OpenSSL would prompt.
    except OSError as error:
        raise place.error(f"these must be PEM files that exist, the key unencrypted: {error.strerror}", "tls") from None
    return context


class WebClient:
    def __init__(
        self, place: Place, route: Route, url: str, *, signer: Signer, writes: bool, connect_timeout: float
    ) -> None:
        self._origin = URL(url).origin()
        self._signer = signer
        self._writes = writes
        self._connect_timeout = connect_timeout
        self._tls = tls_context(place, route.tls)
        self._proxy = URL(proxy) if (proxy := proxy_for(route.proxy, url)) else None
        self._session = aiohttp.ClientSession(
            # A write gets a new connection: on a stale one, its outcome would be unknown for no good reason.
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0, force_close=writes, resolver=_Resolver()),
            timeout=aiohttp.ClientTimeout(connect=connect_timeout),
            cookie_jar=aiohttp.DummyCookieJar(),  # One person's cookie must not go out with another's call.
            proxy=self._proxy,
            middlewares=(self._once,),
        )
        place.stack.push_async_callback(self._session.close)

    async def send(self, request: Request) -> Response:
        """Raises `BackendError`. Only a read follows a redirect, and only within its origin."""
        for _ in range(_MAX_REDIRECTS):
            response = await self._signed(request)
            repeatable = (301, 302, 303, 307, 308) if request.method == "GET" else (307, 308)
            if self._writes or response.status not in repeatable or not (url := self._own(request, response.location)):
                break
            request = replace(request, url=url)
        return response

    async def probe(self) -> None:
        """Connect and send nothing, since any request might do something."""
        url = self._proxy or self._origin
        tls = self._tls if url.scheme == "https" else None
        try:
            async with asyncio.timeout(self._connect_timeout):
                _, writer = await asyncio.open_connection(url.host, url.port, ssl=tls)
        except OSError as error:
            raise UnhealthyError(f"cannot connect to {url.host}:{url.port}: {str(error) or 'no answer'}") from None
        writer.transport.abort()

    def _own(self, request: Request, location: str | None) -> URL | None:
        try:
            url = request.url.join(URL(location)) if location else None
        except ValueError:
            return None
        home = self._origin
        return url if url and (url.scheme, url.host, url.port) == (home.scheme, home.host, home.port) else None

    async def _signed(self, request: Request) -> Response:
        response = await self._exchange(request, proof := await self._signer.proof())
        if response.status == 401 and self._signer.renew(proof):
            return await self._exchange(request, await self._signer.proof())
        return response

    async def _exchange(self, request: Request, proof: Proof) -> Response:
        usual = {"Accept": "application/json", **({"Content-Type": request.content_type} if request.body else {})}
        headers = {name.lower(): (name, value) for name, value in {**usual, **request.headers, **proof.headers}.items()}
        url = request.url.update_query(proof.query) if proof.query else request.url
        try:
            async with self._session.request(
                request.method, url, headers=dict(headers.values()), data=request.body, allow_redirects=False
            ) as response:
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MAX_BYTES:
                        raise may_have_run("response_too_large")
                charset, location = response.charset or "utf-8", response.headers.get("Location")
                return Response(response.status, bytes(body), response.content_type, charset, location)
        except (aiohttp.ClientError, OSError) as error:
            raise self._failure(error) from None

    async def _once(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        """aiohttp sends a GET, PUT or DELETE again if it sees the connection drop, so it must not see that."""
        try:
            return await send(request)
        except (aiohttp.ClientError, OSError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> ToolError:
        # The text of most of these holds the URL, whose query may hold a key.
        cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
        logger.warning("A request to {} failed: {}", self._origin, cause)
        if isinstance(error, aiohttp.ClientSSLError):
            return not_run("untrusted_certificate")
        return not_run("unreachable") if isinstance(error, _NOT_SENT) else may_have_run("connection_lost")


class _Resolver(AbstractResolver):
    """aiohttp's own looks names up in the loop's few shared threads, which one silent name server could fill."""

    def __init__(self) -> None:
        self._threads = Threads(1)

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_INET) -> list[ResolveResult]:
        found = await self._threads.run(partial(socket.getaddrinfo, host, port, family, socket.SOCK_STREAM))
        flags = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
        return [
            ResolveResult(hostname=host, host=str(address[0]), port=port, family=kind, proto=protocol, flags=flags)
            for kind, _, protocol, _, address in found
        ]

    async def close(self) -> None:
        pass
