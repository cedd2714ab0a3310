"""What the environment says of trust and proxies, read in one way for every client of the core."""

import os
import ssl
from functools import lru_cache
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def trusted_context() -> ssl.SSLContext:
    """The system's authorities, as `SSL_CERT_FILE` and `SSL_CERT_DIR` have them. It is shared: do not change it."""
    return _context_for(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@lru_cache(maxsize=1)
def _context_for(*_variables: str | None) -> ssl.SSLContext:
    return ssl.create_default_context()


def environment_proxy(url: str, *, or_all: bool = False) -> str | None:
    """`HTTPS_PROXY` or `HTTP_PROXY` by scheme, unless `NO_PROXY` names its host. `or_all` adds `ALL_PROXY`."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or (proxies.get("all") if or_all else None)
    return proxy_url(proxy) if proxy and not proxy_bypass(parts.netloc) else None


def proxy_url(address: str) -> str:
    """People also write a proxy as `host:port`."""
    return address.strip() if "://" in address else f"http://{address.strip()}"
