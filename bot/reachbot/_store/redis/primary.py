"""Finding the primary, connecting to it, and judging whether it can be trusted with data."""

import asyncio
import ssl
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from redis.asyncio import Connection, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, NoPermissionError

from reachbot._store.backend import check_format
from reachbot._store.protocol import FORMAT_VERSION, StoreDownError, UnusableStoreError
from reachbot._store.redis.batching import BatchingClient, explain
from reachbot._store.redis.keys import FORMAT_KEY, Word
from reachbot._store.redis.url import Address, Login, RedisUrl

REPLICA_WAIT_MS = 1500
SENTINEL_WAIT = 0.25
UNCONFIRMED = "Redis has the write, but no replica confirmed it in time"

_Ask = Callable[..., Awaitable[Any]]


class RedisPrimary:
    """Knows where the primary is, and makes the redis-py clients for it.

    redis-py's `Sentinel` goes on writing to a live primary that is being replaced, and loses confirmed writes: see
    test_a_failover_from_a_live_primary_undoes_no_confirmed_commit.
    """

    def __init__(self, url: RedisUrl, *, create: bool) -> None:
        self._url = url
        self._create = create
        self.address = url.addresses[0]
        self.older_format = False
        self.sentinels = deque(
            BatchingClient(partial(self._client, address, url.sentinel_login, primary=False))
            for address in url.addresses
            if url.service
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
                problem = lasting_failure(self.sentinels[0].failure) or StoreDownError(f"Sentinel: {error}")
            self.sentinels.rotate(-1)
        raise problem or UnusableStoreError(f"No Sentinel knows a service named {self._url.service}")

    def client(self, connected: Callable[[], None] = lambda: None) -> Redis:
        """It connects only to a primary that holds this format."""
        return self._client(self.address, self._url.login, connected, primary=True)

    async def check_replication(self, client: Redis, replication: Mapping[str, Any]) -> str | None:
        """Why a failover might undo what this client has just written."""
        replicas = online_replicas(replication)
        # A manual failover picks a replica by stale offsets, so all get a moment. One that hangs must not stop work.
        moment = REPLICA_WAIT_MS // 3
        if replicas and not (await client.wait(replicas, moment) or await client.wait(1, REPLICA_WAIT_MS - moment)):
            return UNCONFIRMED
        settings = client.connection_pool.connection_kwargs
        if await self._is_deposed((settings["host"], settings["port"])):
            return "Redis is failing over"
        return None

    def ask_sentinels(self) -> dict[asyncio.Future[Any], BatchingClient]:
        """What each knows of the primary."""
        return {each.send("SENTINEL MASTER", self._url.service or ""): each for each in self.sentinels}

    async def _is_deposed(self, address: Address) -> bool:
        """WAIT cannot tell: a live primary's other replicas go on confirming after one of them has been promoted."""
        asked = self.ask_sentinels()
        if awaited := [answer for answer, sentinel in asked.items() if not sentinel.failure]:
            await asyncio.wait(awaited, timeout=SENTINEL_WAIT)
        views = [_view(answer.result()) for answer in asked if not answer.cancel() and not answer.exception()]
        if not views:
            return False
        _, failing_over, named = max(views)
        return named == address if failing_over else named != address  # until it ends, a failover names the old primary

    def _client(self, address: Address, login: Login, connected: Callable[[], None], *, primary: bool) -> Redis:
        async def on_connect(connection: Connection) -> None:
            async def ask(*words: Word) -> Any:
                await connection.send_command(*words)
                return await client.parse_response(connection, str(words[0]))

            await connection.on_connect()
            if primary:
                await self._vet(ask)
            connected()

        options = client_options(self._url, login)
        db = self._url.db if primary else 0
        client = Redis(host=address[0], port=address[1], db=db, redis_connect_func=on_connect, **options)
        return client

    async def _vet(self, ask: _Ask) -> None:
        info = await ask("INFO")
        if info.get("redis_mode", info.get("server_mode")) == "sentinel":
            raise UnusableStoreError("This is a Sentinel: use redis+sentinel://host:port/service")
        check_version(info)
        if info.get("cluster_enabled"):
            raise UnusableStoreError("This Redis is in cluster mode: use redis+cluster://host:port")
        if info["role"] != "master":
            raise StoreDownError("This Redis is a replica, not the primary")
        if version := await ask("GET", FORMAT_KEY):
            check_format(int(version))
            self.older_format = int(version) < FORMAT_VERSION
        elif self._create:
            await ask("SET", FORMAT_KEY, FORMAT_VERSION, "NX")
        else:
            raise UnusableStoreError(f"There is no store in Redis database {self._url.db}")


def client_options(url: RedisUrl, login: Login) -> dict[str, Any]:
    return {
        "username": login.username,
        "password": login.password,
        "ssl": url.tls is not None,
        "protocol": 2,
        "driver_info": None,
        "encoding_errors": "surrogatepass",
        "retry": Retry(NoBackoff(), 0),  # only a caller knows whether its command may be repeated
        "socket_timeout": None,  # see answered_within
        "socket_connect_timeout": None,
        **{name: str(path) for name, path in (url.tls or {}).items()},
    }


def check_version(info: Mapping[str, Any]) -> None:
    if int(str(info["redis_version"]).partition(".")[0]) < 7:
        raise UnusableStoreError("The store needs Redis 7 or later, or Valkey")


def online_replicas(replication: Mapping[str, Any]) -> int:
    return sum(isinstance(each, dict) and each.get("state") == "online" for each in replication.values())


def _view(state: Mapping[str, Any]) -> tuple[int, bool, Address]:
    """What one Sentinel knows. The greatest is the most recent."""
    return state["config-epoch"], "failover_in_progress" in state["flags"], (state["ip"], state["port"])


def lasting_failure(error: Exception | None) -> UnusableStoreError | None:
    """What to raise if trying again will not mend this error."""
    if error and (_is_lasting(error) or "DB index" in str(error)):
        return UnusableStoreError(f"Cannot sign in to Redis: {explain(error)}")
    return None


def _is_lasting(error: BaseException | None) -> bool:
    lasting = AuthenticationError | NoPermissionError | ssl.SSLCertVerificationError
    return error is not None and (isinstance(error, lasting) or _is_lasting(error.__cause__ or error.__context__))


def check_tls_files(files: Mapping[str, Path]) -> None:
    """redis-py would report a bad file as a failure to connect, without its name."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if "ssl_ca_certs" in files:
            context.load_verify_locations(files["ssl_ca_certs"])
        if "ssl_certfile" in files or "ssl_keyfile" in files:
            context.load_cert_chain(files.get("ssl_certfile", ""), files.get("ssl_keyfile"))
    except OSError as error:
        raise UnusableStoreError(f"Cannot load {' and '.join(map(str, files.values()))}: {error.strerror}") from None


def risks(info: Mapping[str, Any], config: Mapping[str, str], *, sentinel: bool) -> Iterator[str]:
    """`config` is empty where CONFIG is not allowed, as on most hosted services."""
    if not info.get("aof_enabled"):
        yield "appendonly is off: a Redis restart loses all that came after its last snapshot. Set appendonly yes."
    elif (fsync := config.get("appendfsync", "always")) != "always":
        yield f"appendfsync is {fsync}: a crash can lose acknowledged writes. Set appendfsync always."
    elif config.get("no-appendfsync-on-rewrite") == "yes":
        yield "no-appendfsync-on-rewrite is yes: a crash during a rewrite can lose acknowledged writes. Set it to no."
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        yield f"maxmemory-policy is {policy}: a full Redis drops stored work. Set maxmemory-policy noeviction."
    replicas = info.get("connected_slaves")
    if sentinel and not replicas:
        yield "The primary has no replica: Sentinel cannot fail over, and each write has one copy."
    if info.get("cluster_enabled") and not replicas:
        yield "A primary has no replica: the cluster cannot fail over, and its tenants' writes have one copy."
    if (sentinel or replicas) and config.get("min-replicas-to-write") == "0":
        yield (
            "min-replicas-to-write is 0: a primary that is cut off from its replicas takes writes that a failover "
            "undoes. Run two replicas and set min-replicas-to-write 1."
        )
    if not config:
        yield "CONFIG GET is not allowed, so appendfsync and min-replicas-to-write could not be checked."
