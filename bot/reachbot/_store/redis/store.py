"""The protocol on Redis."""

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator, Awaitable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from redis.exceptions import AuthenticationError, NoPermissionError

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
from reachbot._store.redis import transfer
from reachbot._store.redis.keys import (
    Word,
    commit_words,
    counted,
    escape,
    held_words,
    millis,
    moment,
    parse_entry,
    prefix_of,
)
from reachbot._store.redis.lane import FAILURES, Lane, explain
from reachbot._store.redis.link import Link, Script
from reachbot._store.redis.server import Server, load_tls, parse_info, parse_pairs, risks
from reachbot._store.redis.url import parse_url
from reachbot._store.waiting import Taken

SETTINGS = ("appendfsync", "no-appendfsync-on-rewrite", "min-replicas-to-write")


class RedisStore(Backend):
    def __init__(self, link: Link, *, sentinel: bool) -> None:
        self._link = link
        self._sentinel = sentinel
        self._tenants: dict[str, RedisTenant] = {}
        self._sweeper = asyncio.create_task(self.keep_sweeping())

    @classmethod
    async def open(cls, text: str, *, folder: Path, create: bool) -> Self:
        url = parse_url(text, folder)
        tls = None if url.tls is None else await load_tls(url.tls)
        script = await asyncio.to_thread(Script)
        link = Link(Server(url, tls, create=create), script, url.db)
        try:
            await link.start()
        except BaseException as error:
            await link.close()
            if not isinstance(error, FAILURES) or isinstance(error, UnusableStoreError | StoreDownError):
                raise
            if isinstance(error, AuthenticationError | NoPermissionError) or "DB index" in str(error):
                raise UnusableStoreError(f"Redis refused: {explain(error)}") from None
            raise StoreDownError(f"Redis is unavailable: {explain(error)}") from None
        return cls(link, sentinel=bool(url.service))

    def tenant(self, name: str) -> TenantStore:
        if name not in self._tenants:
            self._tenants[name] = RedisTenant(self._link, name)
        return self._tenants[name]

    async def ping(self) -> None:
        await self._link.run(self._link.main, "ping", "")

    async def review(self) -> Sequence[str]:
        info, config = parse_info(await self._link.search.send("INFO")), {}
        with suppress(StoreDownError):
            config = parse_pairs(await self._link.search.send("CONFIG", "GET", *SETTINGS))
        return [*risks(info, config, sentinel=self._sentinel)]

    async def close(self) -> None:
        self._sweeper.cancel()
        await asyncio.wait([self._sweeper])
        await self._link.close()

    def dump(self) -> AsyncGenerator[Sequence[Row]]:
        return transfer.dump(self._link)

    async def load(self, rows: Sequence[Row]) -> None:
        await transfer.load(self._link, rows)

    async def sweep(self) -> None:
        """Redis expires the records themselves; this takes them out of their indexes."""
        pending = [prefix_of(name) for name in self._tenants]
        while pending:
            more = await asyncio.gather(*[self._link.run(self._link.search, "sweep", prefix) for prefix in pending])
            pending = [prefix for prefix, again in zip(pending, more, strict=True) if again]


class RedisTenant:
    def __init__(self, link: Link, name: str) -> None:
        self._link = link
        self._name = name
        self._prefix = prefix_of(name)

    async def commit(self, commit: Commit) -> None:
        link = self._link
        lane = link.replicated if commit.critical else link.main
        looking = link.waiters.awaited(self._name, commit)
        words = link.channel, link.origin, commit.id, millis(COMMIT_MEMORY), *commit_words(commit, looking)
        written = link.run(lane, "commit", self._prefix, *words)
        link.waiters.look_now(self._name, looking, partial(self._take, lane))
        if refusal := await written:
            reason, key = refusal
            raise LeaseLostError if reason == b"lease" else ConflictError(decode(key))

    async def claim(self, queue: str, *, limit: int, lease: float) -> list[Claim]:
        take = partial(self._take, self._link.main)
        return await self._link.waiters.claim(self._name, queue, limit, lease, take, self.release)

    async def backlog(self, queue: str) -> int:
        return int(await self._link.main.send("HGET", f"{self._prefix}backlog", escape(queue)) or 0)

    async def acquire(self, name: str, *, lease: float) -> Lease | None:
        token = secrets.token_hex(12)
        won = await self._link.main.send("SET", f"{self._prefix}lease:{name}", token, "NX", "PX", millis(lease))
        return Lease(name, token) if won else None

    async def renew(self, held: Sequence[Claim | Lease], *, lease: float) -> list[bool]:
        return [bool(still) for still in await self._run("renew", lease, *counted([held_words(one) for one in held]))]

    async def release(self, held: Claim | Lease) -> None:
        await self._run("release", self._link.channel, *held_words(held))

    async def get(self, key: str) -> Record | None:
        value, version = await self._link.main.send("HMGET", f"{self._prefix}record:{key}", "value", "version")
        return None if value is None else Record(key, decode(value), int(version))

    async def list(self, prefix: str, *, after: str = "", limit: int = 1000) -> Sequence[Record]:
        start = b"[" + encode(max(prefix, after and after + "\0"))
        records: list[Record] = []
        while len(records) < limit:
            found, last = await self._run("list", start, b"(" + encode(prefix) + b"\xff", limit - len(records))
            records += [Record(decode(key), decode(value), int(version)) for key, value, version in found]
            if last is None:
                break
            start = b"(" + last
        return records

    def watch(self, topic: str) -> AbstractAsyncContextManager[asyncio.Event]:
        return self._link.waiters.watch(self._name, topic)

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
            entries += [parse_entry(*entry) for entry in found]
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
            return int(await self._link.main.send("GET", f"{self._prefix}counter:{key}") or 0)
        return int(await self._run("count", key, amount, millis(window)))

    def _take(self, lane: Lane, queue: str, limit: int, lease: float) -> Awaitable[Taken]:
        fresh = time.monotonic() + lease / 2
        words = escape(queue), limit, lease, secrets.token_hex(12)
        # Claims that were dropped would cost their items an attempt and a lease's wait.
        answer = self._link.run(lane, "take", self._prefix, *words, despite_doubt=True)

        async def taken() -> Taken:
            found, delay = await answer
            claims = [Claim(queue, decode(key), decode(token), decode(item), n, fresh) for key, token, item, n in found]
            return claims, None if delay is None else float(delay)

        return taken()

    def _run(self, op: str, *words: Word) -> asyncio.Future[Any]:
        return self._link.run(self._link.main, op, self._prefix, *words)

    def _search(self, op: str, *words: Word) -> asyncio.Future[Any]:
        return self._link.run(self._link.search, op, self._prefix, *words)
