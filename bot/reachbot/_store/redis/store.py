"""The protocol on Redis."""

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator, Awaitable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from reachbot._store.backend import COMMIT_MEMORY, Backend, Row, decode, encode, seq_span
from reachbot._store.protocol import (
    Claim,
    Commit,
    ConflictError,
    Lease,
    LeaseLostError,
    LogEntry,
    Record,
    StoreDownError,
    TenantStore,
    UnusableStoreError,
)
from reachbot._store.redis import permissions, transfer
from reachbot._store.redis.batching import FAILURES, RefusedCommandError, Sender, explain
from reachbot._store.redis.cluster import ClusterConnections
from reachbot._store.redis.connections import LuaScript, PrimaryConnections, RedisConnections
from reachbot._store.redis.keys import (
    Word,
    commit_words,
    counted,
    escape,
    held_words,
    millis,
    moment,
    parse_entry,
    unpack_value,
)
from reachbot._store.redis.primary import RedisPrimary, check_tls_files, lasting_failure, risks
from reachbot._store.redis.url import parse_url
from reachbot._store.waiting import Taken

SETTINGS = ("appendfsync", "no-appendfsync-on-rewrite", "min-replicas-to-write")


class RedisStore(Backend):
    """The `Store` on one Redis database, or on a cluster."""

    def __init__(self, redis: RedisConnections, *, sentinel: bool) -> None:
        self._redis = redis
        self._sentinel = sentinel
        self._tenants: dict[str, RedisTenant] = {}
        self._sweeper = asyncio.create_task(self.keep_sweeping())

    @classmethod
    async def open(cls, text: str, *, folder: Path, create: bool) -> Self:
        url = parse_url(text, folder)
        await asyncio.to_thread(check_tls_files, url.tls or {})
        script = await asyncio.to_thread(LuaScript)
        redis: RedisConnections
        if url.cluster:
            redis = ClusterConnections(url, script, create=create)
        else:
            redis = PrimaryConnections(RedisPrimary(url, create=create), script, url.db)
        try:
            await redis.start()
        except BaseException as error:
            await redis.close()
            if not isinstance(error, FAILURES) or isinstance(error, UnusableStoreError | StoreDownError):
                raise
            raise lasting_failure(error) or StoreDownError(f"Redis is unavailable: {explain(error)}") from None
        return cls(redis, sentinel=bool(url.service))

    def tenant(self, name: str) -> TenantStore:
        if name not in self._tenants:
            self._tenants[name] = RedisTenant(self._redis, name)
        return self._tenants[name]

    async def ping(self) -> None:
        redis = self._redis
        await asyncio.gather(*(redis.run(each, "ping", "") for each in redis.primaries()))

    async def review(self) -> Sequence[str]:
        if isinstance(self._redis, PrimaryConnections):
            for answer in await asyncio.gather(*self._redis.primary.ask_sentinels(), return_exceptions=True):
                if isinstance(answer, RefusedCommandError):
                    raise UnusableStoreError(f"A Sentinel must answer SENTINEL MASTER. {answer}")
        remarks = [remark for server in self._redis.primaries() for remark in await self._review(server)]
        await self.ping()
        return list(dict.fromkeys(remarks))

    async def _review(self, server: Sender) -> Sequence[str]:
        info, config = await server.send("INFO"), {}
        with suppress(StoreDownError):
            config = await server.send("CONFIG GET", *SETTINGS)
        remarks = [*risks(info, config, sentinel=self._sentinel)]
        replicated = self._sentinel or info.get("connected_slaves")
        needed = [*permissions.ALWAYS, *(permissions.WITH_REPLICAS if replicated else ())]
        if denied := await self._denied(server, needed):
            raise UnusableStoreError(f"Redis does not let this user run {denied}. Give it {permissions.ACL}")
        if denied := await self._denied(server, permissions.WITH_REPLICAS):
            remarks.append(f"{denied} is not allowed: once there is a replica, no message can be stored.")
        if denied := await self._denied(server, permissions.FOR_COPYING):
            remarks.append(f"`reach store copy` cannot read this store, as these are not allowed: {denied}.")
        return remarks

    async def _denied(self, server: Sender, commands: Sequence[str]) -> str:
        """The names of those that an ACL denies, or that the server has renamed."""
        examples = [command.format(channel=self._redis.channel) for command in commands]
        try:
            denied = await self._redis.run(server, "denied", "", *examples)
        except RefusedCommandError as error:
            raise UnusableStoreError(f"The store's script cannot run. {error}") from None
        return ", ".join(sorted({decode(name) for name in denied}))

    async def close(self) -> None:
        self._sweeper.cancel()
        await asyncio.wait([self._sweeper])
        await self._redis.close()

    def dump(self) -> AsyncGenerator[Sequence[Row]]:
        return transfer.dump(self._redis)

    async def load(self, rows: Sequence[Row]) -> None:
        self._redis.upgrade_format(self._redis.replicated)
        await transfer.load(self._redis, rows)

    async def sweep(self) -> None:
        """Redis expires the records themselves; this takes them out of their indexes."""
        pending = [self._redis.prefix_of(name) for name in self._tenants]
        while pending:
            more = await asyncio.gather(*[self._redis.run(self._redis.search, "sweep", prefix) for prefix in pending])
            pending = [prefix for prefix, again in zip(pending, more, strict=True) if again]


class RedisTenant:
    """The `TenantStore` for the keys with one tenant's prefix."""

    def __init__(self, redis: RedisConnections, name: str) -> None:
        self._redis = redis
        self._name = name
        self._prefix = redis.prefix_of(name)

    async def commit(self, commit: Commit) -> None:
        redis = self._redis
        client = redis.replicated if commit.critical else redis.main
        redis.upgrade_format(client)
        looking = redis.waiters.awaited(self._name, commit)
        words = redis.channel, redis.origin, commit.id, millis(COMMIT_MEMORY), *commit_words(commit, looking)
        written = redis.run(client, "commit_even_if_full" if commit.even_if_full else "commit", self._prefix, *words)
        redis.waiters.look_now(self._name, looking, partial(self._take, client))
        if refusal := await written:
            reason, key = refusal
            raise LeaseLostError if reason == b"lease" else ConflictError(decode(key))

    async def claim(self, queue: str, *, limit: int, lease: float) -> list[Claim]:
        take = partial(self._take, self._redis.main)
        return await self._redis.waiters.claim(self._name, queue, limit, lease, take, self.release)

    async def backlog(self, queue: str) -> int:
        return int(await self._redis.main.send("HGET", f"{self._prefix}backlog", escape(queue)) or 0)

    async def acquire(self, name: str, *, lease: float) -> Lease | None:
        token = secrets.token_hex(12)
        won = await self._run("acquire", name, token, millis(lease))
        return Lease(name, token) if won else None

    async def renew(self, held: Sequence[Claim | Lease], *, lease: float) -> list[bool]:
        return [bool(still) for still in await self._run("renew", lease, *counted([held_words(one) for one in held]))]

    async def release(self, held: Claim | Lease) -> None:
        await self._run("release", self._redis.channel, *held_words(held))

    async def get(self, key: str) -> Record | None:
        value, version = await self._redis.main.send("HMGET", f"{self._prefix}record:{key}", "value", "version")
        return None if value is None else Record(key, unpack_value(value), int(version))

    async def list(self, prefix: str, *, after: str = "", limit: int = 1000) -> Sequence[Record]:
        start = b"[" + encode(max(prefix, after and after + "\0"))
        records: list[Record] = []
        while len(records) < limit:
            found, last = await self._run("list", start, b"(" + encode(prefix) + b"\xff", limit - len(records))
            records += [Record(decode(key), unpack_value(value), int(version)) for key, value, version in found]
            if last is None:
                break
            start = b"(" + last
        return records

    def watch(self, topic: str) -> AbstractAsyncContextManager[asyncio.Event]:
        return self._redis.waiters.watch(self._name, topic)

    async def read(
        self,
        log: str,
        *,
        tags: Sequence[str] = (),
        after: int = 0,
        before: int | None = None,
        limit: int = 100,
        newest_first: bool = False,
    ) -> Sequence[LogEntry]:
        after, before = seq_span(after, before)
        entries: list[LogEntry] = []
        while len(entries) < limit:
            words = escape(log), after, before, limit - len(entries), -1 if newest_first else 1, *tags
            found, reached = await self._search("read", *words)
            entries += [parse_entry(entry_id, fields[1::2]) for entry_id, fields in found]
            if reached is None:
                break
            after, before = (after, reached) if newest_first else (reached, before)
        return entries

    async def seq_at(self, log: str, at: float) -> int:
        return int(await self._search("seq_at", escape(log), moment(at)))

    async def trim(self, log: str, *, through: int) -> None:
        while await self._search("trim", escape(log), through):
            pass

    async def count(self, key: str, amount: int, *, window: float) -> int:
        if not amount:
            return int(await self._redis.main.send("GET", f"{self._prefix}counter:{key}") or 0)
        return int(await self._run("count", key, amount, millis(window)))

    def _take(self, client: Sender, queue: str, limit: int, lease: float) -> Awaitable[Taken]:
        fresh = time.monotonic() + lease / 2
        words = escape(queue), limit, lease, secrets.token_hex(12)
        # Claims that were dropped would cost their items an attempt and a lease's wait.
        answer = self._redis.run(client, "take", self._prefix, *words, even_unreplicated=True)

        async def taken() -> Taken:
            found, delay = await answer
            claims = [Claim(queue, decode(key), decode(token), decode(item), n, fresh) for key, token, item, n in found]
            return claims, None if delay is None else float(delay)

        return taken()

    def _run(self, op: str, *words: Word) -> asyncio.Future[Any]:
        return self._redis.run(self._redis.main, op, self._prefix, *words)

    def _search(self, op: str, *words: Word) -> asyncio.Future[Any]:
        return self._redis.run(self._redis.search, op, self._prefix, *words)
