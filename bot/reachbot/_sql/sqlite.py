"""SQLite files, in which a reader blocks a writer unless the file is in WAL mode."""

import sqlite3
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from reachbot._sql.drivers import Driver
from reachbot._sql.watchdog import Watchdog

_LOCK_POLL = 0.05
_LONGEST_COMMIT = 8.0
_READERS_GRACE = 1.0
"""How long a commit waits for this process's readers before it makes them start again."""

# Of the whole process, as the file's locks are: several domains and tools may open one file.
_readers: WeakKeyDictionary[Watchdog, Path] = WeakKeyDictionary()


class SqliteDriver(Driver):
    def __init__(self, path: Path, *, writes: bool, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._path = path.resolve()
        self._uri = f"{self._path.as_uri()}?mode={'rw' if writes else 'ro'}"
        self._functions = functions
        super().__init__(
            sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.NullPool, hide_parameters=True)
        )

    def watch(self, connection: sa.Connection, watchdog: Watchdog) -> None:
        raw: Any = connection.connection.driver_connection
        watchdog.guard(raw.interrupt)

    def begin(self, connection: sa.Connection, watchdog: Watchdog, *, writes: bool, seconds: float) -> None:
        if writes:
            connection.exec_driver_sql("PRAGMA foreign_keys = ON")
            _when_unlocked(connection, "BEGIN IMMEDIATE", watchdog, seconds / 2)
        else:
            connection.exec_driver_sql("PRAGMA query_only = ON")
            connection.exec_driver_sql("BEGIN")
            # This takes the read lock.
            _when_unlocked(connection, "PRAGMA schema_version", watchdog, min(seconds / 2, _LONGEST_COMMIT))
            _readers[watchdog] = self._path

    def commit(self, connection: sa.Connection, watchdog: Watchdog, *, seconds: float) -> None:
        try:
            _when_unlocked(connection, "COMMIT", watchdog, min(_READERS_GRACE, seconds / 4))
        except sa.exc.OperationalError as error:
            if not _is_locked(error):
                raise
            for reference in _readers.keyrefs():
                if (reader := reference()) and _readers[reader] == self._path:
                    reader.stop("writer")
            _when_unlocked(connection, "COMMIT", watchdog, seconds / 2)

    def _connect(self) -> sqlite3.Connection:
        raw = sqlite3.connect(self._uri, uri=True, timeout=_LOCK_POLL, isolation_level=None, check_same_thread=False)
        raw.text_factory = lambda stored: stored.decode(errors="replace")
        for name, function in self._functions.items():
            raw.create_function(name, -1, function, deterministic=True)
        return raw


def _when_unlocked(connection: sa.Connection, statement: str, watchdog: Watchdog, seconds: float) -> None:
    """SQLite's own wait for a lock cannot be interrupted, so it is kept short and repeated."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            connection.exec_driver_sql(statement).close()
        except sa.exc.OperationalError as error:
            if not _is_locked(error) or watchdog.stopped or time.monotonic() > deadline:
                raise
        else:
            return


def _is_locked(error: sa.exc.OperationalError) -> bool:
    return getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY")
