"""Transactions that are bounded, cancellable, and read-only unless they say otherwise."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from loguru import logger
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from reachbot._sql.drivers import WATCHDOG, Driver, MysqlDriver, PostgresDriver, pooled_engine
from reachbot._sql.errors import SqlBackendError, SqlRefusedError, translated
from reachbot._sql.sqlite import SqliteDriver
from reachbot._sql.urls import parse_url, with_driver
from reachbot._sql.watchdog import Watchdog

T = TypeVar("T")

_DRAINED_ROWS = 1000
_FAILURES = (SQLAlchemyError, OverflowError, UnicodeError)


class _StaleConnectionError(Exception):
    """A pooled connection was closed or silent, before any work was sent."""


class _MadeWayError(Exception):
    """A SQLite read was stopped so that a write could commit."""


class Database:
    """A company's database, shared by the threads of a domain or a tool. Raises `ValueError` for an unusable URL.

    Args:
        url: As SQLAlchemy writes it. Only SQLite, psycopg and PyMySQL can be cancelled.
        folder: Where a relative SQLite path starts.
        writes: Whether `write` will be used. If not, a SQLite file is opened read-only.
        timezone: PostgreSQL's zone for times that name none. The default is the server's.
        connect_timeout: Seconds in which a server must answer at the start of a transaction.
        functions: Python functions for SQLite, by their names in SQL. Text that may not be UTF-8 must be cast to a
            BLOB on its way into one.
    """

    def __init__(
        self,
        url: str,
        *,
        folder: Path = Path(),
        writes: bool = False,
        timezone: str | None = None,
        connect_timeout: float = 3.0,
        functions: Mapping[str, Callable[..., Any]] | None = None,
    ) -> None:
        parsed = with_driver(parse_url(url))
        self.dialect = parsed.get_backend_name().replace("mariadb", "mysql")
        """`sqlite`, `postgresql`, `mysql` (for MariaDB too), or SQLAlchemy's name for another."""
        self.path = folder / Path(parsed.database or "").expanduser() if self.dialect == "sqlite" else None
        self._password = parsed.password
        self._connect_timeout = connect_timeout
        self._driver: Driver
        try:
            if self.path:
                self._driver = SqliteDriver(self.path, writes=writes, functions=functions or {})
            elif self.dialect == "postgresql":
                self._driver = PostgresDriver(parsed, connect_timeout=connect_timeout, timezone=timezone)
            elif self.dialect == "mysql":
                self._driver = MysqlDriver(parsed, connect_timeout=connect_timeout)
            else:
                self._driver = Driver(pooled_engine(parsed))
        except ArgumentError:
            raise ValueError(f"SQLAlchemy knows no database called {parsed.drivername}") from None
        except ImportError as error:
            raise ValueError(f"the driver for {parsed.drivername} is missing: install {error.name}") from None

    def read(self, work: Callable[[sa.Connection], T], *, seconds: float) -> T:
        """Run `work` in a transaction that the database keeps read-only, for at most `seconds`.

        On SQLite a long read makes way for a write and starts again, so `work` must be safe to repeat.
        """
        return self._run(work, seconds, writes=False, commits=False)

    def write(self, work: Callable[[sa.Connection], T], *, seconds: float, commit: bool = True) -> T:
        """Run `work` once, and commit unless it raises. Only an error with `may_have_run` leaves that in doubt."""
        return self._run(work, seconds, writes=True, commits=commit)

    def close(self) -> None:
        self._driver.engine.dispose()

    def _run(self, work: Callable[[sa.Connection], T], seconds: float, *, writes: bool, commits: bool) -> T:
        deadline, first = time.monotonic() + seconds, True
        while True:
            try:
                return self._try(work, deadline, writes=writes, commits=commits, first=first)
            except _StaleConnectionError:
                first = False
                self._driver.engine.dispose()  # What befell one idle connection has befallen the others.
            except _MadeWayError:
                continue
            except SqlBackendError as error:
                logger.warning("A {} database failed: {}", self.dialect, error.reason)
                raise

    def _try(
        self, work: Callable[[sa.Connection], T], deadline: float, *, writes: bool, commits: bool, first: bool
    ) -> T:
        answer_by = deadline if self.path else min(deadline, time.monotonic() + self._connect_timeout)
        with Watchdog(answer_by) as watchdog, self._connection(watchdog) as connection:
            begun = False
            try:
                self._driver.watch(connection, watchdog)
                self._driver.begin(connection, watchdog, writes=writes, seconds=deadline - time.monotonic())
                watchdog.extend(deadline)
                if watchdog.stopped:
                    raise SQLAlchemyError("stopped before it began")
                begun = True
                result = work(connection)
                if not watchdog.may_end(commits=commits):
                    raise SQLAlchemyError("stopped before it ended")
                if commits:
                    self._driver.commit(connection, watchdog, seconds=deadline - time.monotonic())
            except _FAILURES as error:
                if watchdog.stopped == "writer":
                    raise _MadeWayError from None
                lost = watchdog.stopped == "timeout" or getattr(error, "connection_invalidated", False)
                if lost and first and not begun and time.monotonic() < deadline:
                    raise _StaleConnectionError from None
                raise self._failure(error, watchdog) from None
            return result

    @contextmanager
    def _connection(self, watchdog: Watchdog) -> Iterator[sa.Connection]:
        token = WATCHDOG.set(watchdog)
        try:
            connection = self._driver.engine.connect()
        except _FAILURES as error:
            raise SqlBackendError("unreachable", translated(error, self._password).reason) from None
        finally:
            WATCHDOG.reset(token)
        with connection:
            try:
                yield connection
            finally:
                with suppress(SQLAlchemyError):
                    connection.rollback()
                watchdog.finish()
                if watchdog.stopped:  # A cancel request may still be on its way, and must hit no other query.
                    connection.invalidate()

    def _failure(self, error: Exception, watchdog: Watchdog) -> SqlBackendError | SqlRefusedError:
        failure = translated(error, self._password)
        if watchdog.committing:
            rolled_back = isinstance(failure, SqlRefusedError) or failure.code == "BACKEND_BUSY"
            return failure if rolled_back else SqlBackendError("connection_lost", failure.reason, may_have_run=True)
        if watchdog.stopped:
            reason = "its caller stopped waiting" if watchdog.stopped == "cancelled" else "it did not answer in time"
            return SqlBackendError("statement_timeout", reason)
        return failure


@contextmanager
def stream(
    connection: sa.Connection, query: sa.Executable, parameters: Mapping[str, Any] | None = None
) -> Iterator[sa.CursorResult[Any]]:
    """A query's rows, fetched as they are used."""
    with connection.execute(query, parameters, execution_options={"stream_results": True}) as rows:
        try:
            yield rows
        finally:
            # MySQL sends every row, wanted or not, and closing the cursor would wait for the last.
            kill = None if connection.invalidated else connection.info.get("kill")
            if kill and rows.returns_rows and len(rows.fetchmany(_DRAINED_ROWS)) == _DRAINED_ROWS:
                kill()
                with suppress(connection.dialect.loaded_dbapi.Error):
                    rows.cursor.close()
