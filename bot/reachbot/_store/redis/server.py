"""Finding the primary, connecting to it, and judging whether it can be trusted with data."""

import asyncio
import ssl
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from redis.asyncio.connection import Connection, RedisSSLContext, SSLConnection
from redis.exceptions import AuthenticationError, NoPermissionError

from reachbot._store.backend import check_format
from reachbot._store.protocol import FORMAT_VERSION, StoreDownError, UnusableStoreError
from reachbot._store.redis.keys import FORMAT_KEY
from reachbot._store.redis.lane import FAILURES, Lane, ask, explain
from reachbot._store.redis.url import Address, Login, RedisUrl

REPLICA_WAIT_MS = 1500
SENTINEL_WAIT = 0.25


class Server:
    def __init__(self, url: RedisUrl, tls: RedisSSLContext | None, *, create: bool) -> None:
        self._url = url
        self._tls = tls
        self._create = create
        self.address = url.addresses[0]
        self.sentinels = deque(
            Lane(partial(self._dial, address, url.sentinel_login)) for address in url.addresses if url.service
        )

    async def locate(self) -> bool:
        """Ask the Sentinels, if there are any, where the primary is, and say whether it has moved."""
        if not self._url.service:
            return False
        problem: Exception | None = None
        for _ in range(len(self.sentinels)):
            try:
                if found := await self.sentinels[0].send("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._url.service):
                    before, self.address = self.address, (found[0].decode(), int(found[1]))
                    return self.address != before
            except StoreDownError as error:
                failure = self.sentinels[0].failure
                problem = failure if isinstance(failure, UnusableStoreError) else StoreDownError(f"Sentinel: {error}")
            self.sentinels.rotate(-1)
        raise problem or UnusableStoreError(f"No Sentinel knows a service named {self._url.service}")

    async def connect(self, **options: Any) -> Connection:
        """A connection to a primary that holds this format."""
        connection = await self._dial(self.address, self._url.login, db=self._url.db, **options)
        try:
            await self._vet(connection)
        except BaseException:
            await connection.disconnect(nowait=True)
            raise
        return connection

    async def doubt(self, connection: Connection, replication: bytes) -> str | None:
        """Why a failover might undo what was just written on this connection."""
        replicas = replication.count(b"state=online")
        # A manual failover picks a replica by stale offsets, so all get a moment. One that hangs must not stop work.
        moment = REPLICA_WAIT_MS // 3
        if replicas and not (
            await ask(connection, "WAIT", replicas, moment)
            or await ask(connection, "WAIT", 1, REPLICA_WAIT_MS - moment)
        ):
            return "Redis has the write, but no replica confirmed it in time"
        if await self._is_deposed((connection.host, connection.port)):
            return "Redis is failing over"
        return None

    async def _is_deposed(self, address: Address) -> bool:
        """WAIT cannot tell: a live primary's other replicas go on confirming after one of them has been promoted."""
        if not self._url.service:
            return False
        asked = {lane.send("SENTINEL", "MASTER", self._url.service): lane for lane in self.sentinels}
        if awaited := [answer for answer, lane in asked.items() if not lane.failure]:
            await asyncio.wait(awaited, timeout=SENTINEL_WAIT)
        views = [_view(answer.result()) for answer in asked if not answer.cancel() and not answer.exception()]
        if not views:
            return False
        _, failing_over, named = max(views)
        return named == address if failing_over else named != address  # until it ends, a failover names the old primary

    async def _dial(self, address: Address, login: Login, **options: Any) -> Connection:
        connection = (SSLConnection if self._tls else Connection)(
            host=address[0],
            port=address[1],
            username=login.username,
            password=login.password,
            protocol=2,
            driver_info=None,
            socket_timeout=None,  # each user of a connection keeps its own, cheaper, deadline
            socket_connect_timeout=None,
            **options,
        )
        if isinstance(connection, SSLConnection) and self._tls:
            connection.ssl_context = self._tls
        try:
            await connection.connect()  # type: ignore[no-untyped-call]
        except BaseException as error:
            await connection.disconnect(nowait=True)
            if isinstance(error, FAILURES) and _is_lasting(error):
                raise UnusableStoreError(f"Cannot sign in to Redis: {explain(error)}") from None
            raise
        return connection

    async def _vet(self, connection: Connection) -> None:
        info = parse_info(await ask(connection, "INFO"))
        if info.get("redis_mode", info.get("server_mode")) == "sentinel":
            raise UnusableStoreError("This is a Sentinel: use redis+sentinel://host:port/service")
        if int(info["redis_version"].partition(".")[0]) < 7 or info.get("cluster_enabled") == "1":
            raise UnusableStoreError("The store needs Redis 7 or later, or Valkey, with cluster mode off")
        if info["role"] != "master":
            raise StoreDownError("This Redis is a replica, not the primary")
        if version := await ask(connection, "GET", FORMAT_KEY):
            check_format(int(version))
        elif self._create:
            await ask(connection, "SET", FORMAT_KEY, FORMAT_VERSION, "NX")
        else:
            raise UnusableStoreError(f"There is no store in Redis database {self._url.db}")


def parse_pairs(words: Sequence[bytes]) -> dict[str, str]:
    return {name.decode(): value.decode() for name, value in zip(words[::2], words[1::2], strict=True)}


def _view(words: Sequence[bytes]) -> tuple[int, bool, Address]:
    """What one Sentinel knows. The greatest is the most recent."""
    state = parse_pairs(words)
    return int(state["config-epoch"]), "failover_in_progress" in state["flags"], (state["ip"], int(state["port"]))


def _is_lasting(error: BaseException | None) -> bool:
    lasting = AuthenticationError | NoPermissionError | ssl.SSLCertVerificationError
    return error is not None and (isinstance(error, lasting) or _is_lasting(error.__context__))


async def load_tls(files: Mapping[str, Path]) -> RedisSSLContext:
    """Once and off the loop, because reading the system's certificates is slow."""
    paths: dict[str, Any] = {name.removeprefix("ssl_"): str(path) for name, path in files.items()}
    context = RedisSSLContext(cert_reqs="required", check_hostname=True, **paths)
    try:
        await asyncio.to_thread(context.get)
    except OSError as error:
        raise UnusableStoreError(f"Cannot load {' and '.join(paths.values())}: {error.strerror}") from None
    return context


def parse_info(info: bytes) -> dict[str, str]:
    return dict(line.split(":", 1) for line in info.decode(errors="replace").splitlines() if ":" in line)


def risks(info: Mapping[str, str], config: Mapping[str, str], *, sentinel: bool) -> Iterator[str]:
    """`config` is empty where CONFIG is not allowed, as on most hosted services."""
    if info.get("aof_enabled") != "1":
        yield "appendonly is off: a Redis restart loses all that came after its last snapshot. Set appendonly yes."
    elif (fsync := config.get("appendfsync", "always")) != "always":
        yield f"appendfsync is {fsync}: a crash can lose acknowledged writes. Set appendfsync always."
    elif config.get("no-appendfsync-on-rewrite") == "yes":
        yield "no-appendfsync-on-rewrite is yes: a crash during a rewrite can lose acknowledged writes. Set it to no."
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        yield f"maxmemory-policy is {policy}: a full Redis drops stored work. Set maxmemory-policy noeviction."
    replicas = int(info.get("connected_slaves", 0))
    if sentinel and not replicas:
        yield "The primary has no replica: Sentinel cannot fail over, and each write has one copy."
    if (sentinel or replicas) and config.get("min-replicas-to-write") == "0":
        yield (
            "min-replicas-to-write is 0: a primary that is cut off from its replicas takes writes that a failover "
            "undoes. Run two replicas and set min-replicas-to-write 1."
        )
    if not config:
        yield "CONFIG GET is not allowed, so appendfsync and min-replicas-to-write could not be checked."
