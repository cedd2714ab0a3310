"""A thread that owns a connection, and runs all the jobs that are waiting in one transaction."""

import asyncio
import queue
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from reachbot._store.protocol import ConflictError, LeaseLostError, StoreDownError
from reachbot._store.sqlite.file import SqliteConnection, connect

BATCH = 512

T = TypeVar("T")


@dataclass(slots=True)
class QueuedWork:
    work: Callable[[SqliteConnection], Any]
    durable: bool
    then: Callable[[Any], None] | None
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class ConnectionThread:
    def __init__(self, path: Path, *, begin: str | None) -> None:
        """With no `begin`, each statement is a transaction of its own."""
        self._path = path
        self._begin = begin
        self._loop = asyncio.get_running_loop()
        self._jobs: queue.SimpleQueue[QueuedWork | None] = queue.SimpleQueue()  # at most one for each waiting caller
        self._db: SqliteConnection | None = None
        self._durable: bool | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="reach-store", daemon=True)
        self._thread.start()

    def submit(
        self, work: Callable[[SqliteConnection], T], *, durable: bool = False, then: Callable[[T], None] | None = None
    ) -> asyncio.Future[T]:
        """Work that is not `durable` outlives the process at once, and a power cut after the next that is.

        It may raise `ConflictError` or `LeaseLostError` only if it has changed nothing. If it succeeds, `then`
        gets its result on the loop, even if the caller has been cancelled.
        """
        if self._closed:
            raise StoreDownError("The store is closed")
        future = self._loop.create_future()
        self._jobs.put(QueuedWork(work, durable, then, future))
        return future

    async def close(self) -> None:
        self._closed = True
        self._jobs.put(None)
        await asyncio.to_thread(self._thread.join)

    def _serve(self) -> None:
        while job := self._jobs.get():
            batch = [job]
            while len(batch) < BATCH and not self._jobs.empty():
                if (job := self._jobs.get()) is None:
                    self._jobs.put(None)
                    break
                batch.append(job)
            self._run(batch)
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(_answer, batch)
            del job, batch  # their values can be large
        self._disconnect()

    def _run(self, batch: list[QueuedWork]) -> None:
        try:
            self._transact(batch)
        except Exception as error:  # noqa: BLE001 - handed to the callers
            self._disconnect()  # rolls back, and lets a file that was unwritable be opened afresh
            if isinstance(error, sqlite3.OperationalError) or type(error) is sqlite3.DatabaseError:
                for job in batch:
                    job.error = StoreDownError(f"SQLite cannot use {self._path}: {error}")
            elif len(batch) == 1:
                batch[0].error = error
            else:  # one caller's mistake must not fail the others
                for job in batch:
                    self._run([job])

    def _transact(self, batch: list[QueuedWork]) -> None:
        db = self._db = self._db or connect(self._path)
        durable = any(job.durable for job in batch)
        if durable is not self._durable:
            db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        if self._begin:
            db.execute(self._begin)
        for job in batch:
            try:
                job.result, job.error = job.work(db), None
            except (ConflictError, LeaseLostError) as refusal:
                job.error = refusal
        db.commit()

    def _disconnect(self) -> None:
        if self._db:
            with suppress(sqlite3.Error):
                self._db.rollback()
            self._db.close()
        self._db = self._durable = None


def _answer(batch: list[QueuedWork]) -> None:
    for job in batch:
        if job.then and not job.error:
            job.then(job.result)
        if job.future.cancelled():
            continue
        if job.error:
            job.future.set_exception(job.error)
        else:
            job.future.set_result(job.result)
