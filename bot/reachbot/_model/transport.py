"""The openai SDK. Importing this module takes most of a second, so the client does it in a thread."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
import openai
import yarl

from reachbot._config.models import ModelSettings

_CONNECTIONS = 4096
_CONNECT_SECONDS = 5
_IDLE_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    """0 if none came."""
    body: bytes
    retry_after: str = ""


class _OnlyAsConfigured(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The SDK would add an organisation, a project and any headers that the environment names, for any host."""
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": self.user_agent}


class _OneEndpoint(httpx2.AsyncClient):
    """The SDK's HTTP client, for whole bodies to one URL.

    Its own aiohttp client first passes each request through httpx's cookies, auth, redirects and streaming, which are
    of no use here and cost more CPU than the request does.
    """

    def __init__(self, url: str) -> None:
        super().__init__(transport=httpx2.AsyncBaseTransport(), trust_env=False)
        self._url, self._address, self._proxy = httpx2.URL(url), yarl.URL(url), _proxy_for(url)
        self._tls = httpx2.create_ssl_context()
        self._session: aiohttp.ClientSession | None = None

    def build_request(self, method: str, url: object, **parts: Any) -> httpx2.Request:
        return httpx2.Request(method, self._url, headers=parts["headers"], stream=httpx2.ByteStream(parts["content"]))

    async def send(self, request: httpx2.Request, **_: object) -> httpx2.Response:
        assert isinstance(request.stream, httpx2.ByteStream)
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=_CONNECTIONS, keepalive_timeout=_IDLE_SECONDS, ssl=self._tls),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._proxy,
        )
        headers = [(name.decode(), value.decode()) for name, value in request.headers.raw]
        async with self._session.request(
            request.method, self._address, headers=headers, data=b"".join(request.stream), allow_redirects=False
        ) as answer:
            # aiohttp has undone any Content-Encoding, so the other headers no longer describe the body.
            kept = [(name, value) for name, value in answer.raw_headers if name.lower() == b"retry-after"]
            return httpx2.Response(answer.status, headers=kept, content=await answer.read(), request=request)

    async def aclose(self) -> None:
        await super().aclose()
        if self._session:
            await self._session.close()


def _proxy_for(url: str) -> str | None:
    parts, proxies = urlsplit(url), getproxies()
    proxy = None if proxy_bypass(parts.netloc) else proxies.get(parts.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


class Transport:
    def __init__(self, settings: ModelSettings) -> None:
        key = settings.api_key.get_secret_value() if settings.api_key else None
        self._url = f"{settings.base_url}/chat/completions"  # The SDK would join and parse a relative one twice.
        self._sdk = _OnlyAsConfigured(
            base_url=settings.base_url, api_key="", admin_api_key="", http_client=_OneEndpoint(self._url)
        )
        # The SDK makes a deep copy of the default for each option that is left out, on every call.
        self._options: openai.RequestOptions = {
            "headers": {"Authorization": f"Bearer {key}" if key else openai.omit},
            "max_retries": 0,
            "timeout": None,
            "security": {},
        }

    async def post(self, body: bytes) -> Response:
        # `chat.completions.create` would walk the whole history to transform it, on every call.
        try:
            answer = await self._sdk.post(self._url, cast_to=httpx2.Response, content=body, options=self._options)
        except openai.APIStatusError as error:
            answer = error.response
        except (openai.APIConnectionError, aiohttp.ClientError) as error:
            cause = error.__cause__ or error
            return Response(0, (str(cause) or type(cause).__name__).encode(errors="replace"))
        return Response(answer.status_code, answer.content, answer.headers.get("retry-after", ""))

    async def close(self) -> None:
        await self._sdk.close()
