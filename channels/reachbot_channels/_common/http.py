"""Calling a platform, and telling what became of a call that failed. URLs hold tokens, so no reason quotes one."""

import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from reachbot import SendError, UnavailableError

_NEVER_LEFT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
_LONGEST_WAIT = 3600


class PlatformResponse(NamedTuple):
    status: int
    headers: Mapping[str, str]
    """Ask for a name in lower case."""
    body: bytes

    def unexplained(self, *, repeatable: bool) -> SendError:
        """What it means if the body has no error code of the platform's own."""
        return status_error(self.status, retry_after=self.headers.get("retry-after"), repeatable=repeatable)


class LazySession:
    """One pool of connections, opened on first use because a channel's constructor does no I/O.

    Every call of a channel goes through it, so that all trust the same certificates and take the same proxy.
    """

    def __init__(self, api_url: str) -> None:
        self.api_url = api_url
        self._session: aiohttp.ClientSession | None = None

    def get(self) -> aiohttp.ClientSession:
        if self._session is None:
            trust = _trust(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=trust),
                timeout=aiohttp.ClientTimeout(total=30, connect=5),
                cookie_jar=aiohttp.DummyCookieJar(),
                proxy=_proxy(self.api_url),
            )
        return self._session

    async def fetch(self, method: str, url: str | URL, *, repeatable: bool, **options: Any) -> PlatformResponse:
        """Raises `SendError`. It follows no redirect, which would carry the token elsewhere."""
        with network_errors(repeatable=repeatable):
            async with self.get().request(method, url, allow_redirects=False, **options) as response:
                return PlatformResponse(response.status, response.headers, await response.read())

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()


@cache
def _trust(_file: str | None, _folder: str | None) -> ssl.SSLContext:
    """OpenSSL reads the two variables itself. aiohttp's own context has them as they were when it was imported."""
    return ssl.create_default_context()


def _proxy(api_url: str) -> str | None:
    """`HTTPS_PROXY`, for an encrypted API that `NO_PROXY` does not name. As for curl, `host:port` will do."""
    api, proxy = urlsplit(api_url), getproxies().get("https")
    if not proxy or api.scheme not in ("https", "wss") or proxy_bypass(api.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def describe(error: BaseException) -> str:
    """A reason that is safe to log."""
    if isinstance(error, SendError | UnavailableError):
        return str(error)
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its certificate is not trusted: name a private CA in SSL_CERT_FILE"
    if isinstance(error, aiohttp.ClientResponseError):
        return f"{type(error).__name__} (HTTP {error.status})"
    return type(error).__name__


@contextmanager
def network_errors(*, repeatable: bool = False) -> Iterator[None]:
    """Turn aiohttp's failures into `SendError`. A `repeatable` call, such as fetching a token, is never doubtful."""
    try:
        yield
    except aiohttp.InvalidURL:
        raise SendError("refused", "the address is not a URL") from None
    except (aiohttp.ClientError, OSError) as error:
        safe = repeatable or isinstance(error, _NEVER_LEFT)
        raise SendError("never_sent" if safe else "doubtful", describe(error)) from None


def status_error(status: int, *, retry_after: str | None = None, repeatable: bool = False) -> SendError:
    """For an answer with no error code of the platform's own, such as a proxy's page or a 200 that is not JSON."""
    reason = f"HTTP {status}"
    if status in (408, 429):
        return SendError("never_sent", reason, retry_after=seconds_to_wait(retry_after))
    if status in (400, 413, 415, 422):
        return SendError("bad_content", reason)
    if 300 <= status < 500:
        return SendError("refused", reason)
    return SendError("never_sent" if repeatable else "doubtful", reason, retry_after=seconds_to_wait(retry_after))


def seconds_to_wait(header: str | None) -> float | None:
    """The value of a header such as `Retry-After`."""
    return min(float(header), _LONGEST_WAIT) if header and header.replace(".", "", 1).isdecimal() else None
