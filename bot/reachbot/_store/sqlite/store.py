"""The protocol on SQLite: which thread does what, and how news reaches this process and others."""

import asyncio
import secrets
import sqlite3
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from typing import Self

from reachbot._store.backend import Backend, Row, encode, seq_span
from reachbot._store.protocol import FORMAT_VERSION, Claim, Commit, Lease, LogEntry, Record, StoreDownError, TenantStore
from reachbot._store.sqlite import changes, logs, transfer
from reachbot._store.sqlite.changes import News
from reachbot._store.sqlite.file import SqliteConnection, prepare, raise_format
from reachbot._store.sqlite.worker import ConnectionThread
from reachbot._store.waiting import Taken, Waiters

LISTEN_EVERY = 0.2
RECORDS = "SELECT key, value, version FROM records WHERE tenant = ? AND coalesce(expires > ?, 1)"


class SqliteStore(Backend):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._origin = secrets.randbits(62)
        self._chores: list[asyncio.Task[None]] = []
        self.writer = ConnectionThread(path, begin="BEGIN IMMEDIATE")
        self.reader = ConnectionThread(path, begin=None)
        self.searcher = ConnectionThread(path, begin="BEGIN")  # so that a long search holds up no turn
        self.waiters = Waiters()
        self.has_committed = False

    @classmethod
    async def open(cls, path: Path, *, create: bool) -> Self:
        await asyncio.to_thread(prepare, path, create=create)
        store = cls(path)
        try:
            heard = await store.reader.submit(lambda db: db.value("SELECT max(id) FROM news") or 0)
        except BaseException:
            await store.close()
            raise
        store._chores = [asyncio.create_task(store._listen(heard)), asyncio.create_task(store.keep_sweeping())]
        return store

    def tenant(self, name: str) -> TenantStore:
        return SqliteTenant(self, name)

    async def ping(self) -> None:
        """A real write, because a file that can only be read takes no messages."""
        await self.writer.submit(raise_format)

    async def review(self) -> Sequence[str]:
        return []

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, self.waiters.settle(), return_exceptions=True)
        for worker in (self.searcher, self.reader, self.writer):
            await worker.close()
        self.waiters.wake_all()

    async def dump(self) -> AsyncGenerator[Sequence[Row]]:
        batches, loop = transfer.dump(self._path), asyncio.get_running_loop()
        with ThreadPoolExecutor(1) as thread:
            try:
                while rows := await loop.run_in_executor(thread, next, batches, None):
                    yield rows
            except sqlite3.Error as error:
                raise StoreDownError(f"SQLite cannot read {self._path}: {error}") from None
            finally:
                await loop.run_in_executor(thread, batches.close)

    async def load(self, rows: Sequence[Row]) -> None:
        await self.writer.submit(lambda db: transfer.load(db, rows), durable=True)
        self.waiters.wake_all()

    async def sweep(self) -> None:
        while await self.writer.submit(changes.sweep):
            pass

    def change(
        self, tenant: str, work: Callable[[SqliteConnection], News], *, durable: bool, looking: Collection[str] = ()
    ) -> Awaitable[News]:
        """Write, and tell those who wait, even if the caller is cancelled meanwhile.

        The claimers of the queues in `looking` look right behind the write, and so need no news.
        """

        def write(db: SqliteConnection) -> News:
            news = work(db)
            db.insert("INSERT INTO news", [(None, self._origin, tenant, name, at) for name, at in news])
            return news

        def announce(news: News) -> None:
            for name, at in news:
                if at is None or name not in looking:
                    self._hear(tenant, name, at)

        return self.writer.submit(write, durable=durable, then=announce)

    def _hear(self, tenant: str, name: str, at: float | None) -> None:
        if at is None:
            self.waiters.signal(tenant, name)
        else:
            self.waiters.ready(tenant, name, at - time.time())

    async def _listen(self, heard: int) -> None:
        def catch_up(db: SqliteConnection) -> tuple[int, int, list[tuple[str, str, float | None]]]:
            last = db.value("SELECT max(id) FROM news")
            rows = db.rows("SELECT tenant, name, at FROM news WHERE id > ? AND origin != ?", heard, self._origin)
            first = db.value("SELECT min(id) FROM news")  # in this order, what is swept meanwhile counts as missed
            return first or 0, last or 0, [(tenant, name, at) for tenant, name, at in rows]

        while True:
            await asyncio.sleep(LISTEN_EVERY)
            with suppress(StoreDownError):
                first, last, news = await self.reader.submit(catch_up)
                if first > heard + 1:
                    self.waiters.wake_all()
                heard = last
                for one in news:
                    self._hear(*one)


class SqliteTenant:
    def __init__(self, store: SqliteStore, name: str) -> None:
        self._store = store
        self._name = name

    async def commit(self, commit: Commit) -> None:
        store, name = self._store, self._name
        looking = store.waiters.awaited(name, commit)

        def apply(db: SqliteConnection) -> News:
            news = changes.commit(db, name, commit)
            if not store.has_committed:
                raise_format(db, FORMAT_VERSION)
            return news

        written = store.change(name, apply, durable=True, looking=looking)
        store.waiters.look_now(name, looking, self._take)
        await written
        store.has_committed = True

    async def claim(self, queue: str, *, limit: int, lease: float) -> list[Claim]:
        return await self._store.waiters.claim(self._name, queue, limit, lease, self._take, self.release)

    async def backlog(self, queue: str) -> int:
        sql = "SELECT count(*) FROM items WHERE tenant = ? AND queue = ?"
        return await self._store.searcher.submit(lambda db: int(db.value(sql, self._name, queue)))

    async def acquire(self, name: str, *, lease: float) -> Lease | None:
        return await self._store.writer.submit(lambda db: changes.acquire(db, self._name, name, lease))

    async def renew(self, held: Sequence[Claim | Lease], *, lease: float) -> list[bool]:
        return await self._store.writer.submit(lambda db: changes.renew(db, self._name, held, lease))

    async def release(self, held: Claim | Lease) -> None:
        await self._store.change(self._name, lambda db: changes.release(db, self._name, held), durable=False)

    async def get(self, key: str) -> Record | None:
        rows = await self._store.reader.submit(
            lambda db: db.rows(f"{RECORDS} AND key = ?", self._name, time.time(), key)
        )
        return Record(*rows[0]) if rows else None

    async def list(self, prefix: str, *, after: str = "", limit: int = 1000) -> Sequence[Record]:
        sql = f"{RECORDS} AND key >= ? AND key < ? ORDER BY key LIMIT ?"
        span = max(prefix, after and after + "\0"), encode(prefix) + b"\xff"
        rows = await self._store.reader.submit(lambda db: db.rows(sql, self._name, time.time(), *span, limit))
        return [Record(*row) for row in rows]

    def watch(self, topic: str) -> AbstractAsyncContextManager[asyncio.Event]:
        return self._store.waiters.watch(self._name, topic)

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
        span = seq_span(after, before)
        return await self._store.searcher.submit(
            lambda db: logs.read(db, self._name, log, tags, *span, limit, newest_first)
        )

    async def seq_at(self, log: str, at: float) -> int:
        return await self._store.searcher.submit(lambda db: logs.seq_at(db, self._name, log, at))

    async def trim(self, log: str, *, through: int) -> None:
        while await self._store.writer.submit(lambda db: logs.trim(db, self._name, log, through), durable=True):
            pass

    async def count(self, key: str, amount: int, *, window: float) -> int:
        if not amount:
            return await self._store.reader.submit(lambda db: changes.read_mark(db, self._name, "counter", key))
        return await self._store.writer.submit(lambda db: changes.count(db, self._name, key, amount, window))

    def _take(self, queue: str, limit: int, lease: float) -> Awaitable[Taken]:
        return self._store.writer.submit(lambda db: changes.take(db, self._name, queue, limit, lease))
