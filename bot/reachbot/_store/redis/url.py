"""What a Redis URL says. No error quotes it, because a mistyped password can land in any of its parts."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from reachbot._store.protocol import UnusableStoreError

TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
SENTINEL_LOGIN = ("sentinel_username", "sentinel_password")
FORMS = (
    "A Redis URL is redis://[[user]:password@]host[:port][/db], "
    "redis+cluster://[[user]:password@]host[:port],host[:port], or "
    "redis+sentinel://[[user]:password@]host[:port],host[:port]/service[/db]; rediss in place of redis uses TLS. "
    "In a password, write / ? # [ ] and % as %2F %3F %23 %5B %5D and %25."
)

Address = tuple[str, int]


@dataclass(frozen=True, slots=True)
class Login:
    username: str | None
    password: str | None = field(repr=False)


@dataclass(frozen=True, slots=True)
class RedisUrl:
    addresses: tuple[Address, ...]
    """The server's, some of a cluster's nodes' or, with a `service`, the Sentinels'."""
    cluster: bool
    service: str | None
    db: int
    login: Login
    sentinel_login: Login
    tls: dict[str, Path] | None


def parse_url(url: str, folder: Path) -> RedisUrl:
    try:
        return _parse(url, folder)
    except ValueError:
        pass
    raise UnusableStoreError(FORMS)


def _parse(url: str, folder: Path) -> RedisUrl:
    parts = urlsplit(url)
    sentinel, tls = parts.scheme.endswith("+sentinel"), parts.scheme.startswith("rediss")
    cluster = parts.scheme.endswith("+cluster")
    hosts = parts.netloc.rpartition("@")[2].split(",")
    path = re.fullmatch(r"/([^/@]+)(?:/(\d*))?" if sentinel else r"()(?:/(\d*))?", parts.path)
    if not path or "#" in url or (len(hosts) > 1 and not (sentinel or cluster)):
        raise ValueError
    if cluster and int(path[2] or 0):
        raise UnusableStoreError("A Redis Cluster has only database 0")
    options = {name: unquote(value) for name, value in (pair.split("=", 1) for pair in parts.query.split("&") if pair)}
    if options.keys() - {*(TLS_FILES if tls else ()), *(SENTINEL_LOGIN if sentinel else ())}:
        raise UnusableStoreError(
            f"A Redis URL's options are {', '.join(TLS_FILES)} with rediss, "
            f"and {', '.join(SENTINEL_LOGIN)} with Sentinel"
        )
    return RedisUrl(
        addresses=tuple(_address(host, 26379 if sentinel else 6379) for host in hosts),
        cluster=cluster,
        service=unquote(path[1]) or None,
        db=int(path[2] or 0),
        login=Login(unquote(parts.username or "") or None, unquote(parts.password or "") or None),
        sentinel_login=Login(*map(options.get, SENTINEL_LOGIN)),
        tls={name: folder / options[name] for name in TLS_FILES if name in options} if tls else None,
    )


def _address(text: str, default_port: int) -> Address:
    parts = urlsplit(f"//{text.strip()}")
    if not parts.hostname:
        raise ValueError
    parts.hostname.encode("idna")  # as the resolver will, which raises no OSError for an empty label
    return parts.hostname, parts.port or default_port
