"""What differs between database servers: connecting, starting a transaction, and cancelling a query."""

import socket
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import sqlalchemy as sa

from reachbot._sql.watchdog import Watchdog

WATCHDOG: ContextVar[Watchdog] = ContextVar("watchdog")
"""Of the transaction that is connecting, so that a server that falls silent during the login is given up too."""

_CANCEL_SECONDS = 1


class Driver:
    """Any database that SQLAlchemy knows. Its subclasses add read-only transactions and cancellation."""

    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine

    def watch(self, connection: sa.Connection, watchdog: Watchdog) -> None:
        """Tell the watchdog how to stop this connection."""

    def begin(self, connection: sa.Connection, watchdog: Watchdog, *, writes: bool, seconds: float) -> None:
        """Also finds out whether a pooled connection still works."""
        connection.execute(sa.select(1))

    def commit(self, connection: sa.Connection, watchdog: Watchdog, *, seconds: float) -> None:
        connection.commit()


class PostgresDriver(Driver):
    def __init__(self, url: sa.URL, *, connect_timeout: float, timezone: str | None) -> None:
        self._timezone = timezone
        self._psycopg = url.get_driver_name() == "psycopg"
        url = url.set(query={"connect_timeout": str(max(2, round(connect_timeout))), **url.query})
        super().__init__(pooled_engine(url))
        if self._psycopg:
            sa.event.listen(self.engine, "do_connect", self._connect)

    def watch(self, connection: sa.Connection, watchdog: Watchdog) -> None:
        if self._psycopg:
            raw: Any = connection.connection.driver_connection
            watchdog.guard_socket(raw.fileno(), partial(self._cancel, raw))

    def begin(self, connection: sa.Connection, watchdog: Watchdog, *, writes: bool, seconds: float) -> None:
        if not writes:  # So that a read's queries agree with each other.
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        # For this transaction alone, since PgBouncer shares sessions.
        settings = {"statement_timeout": str(max(1, round(seconds * 1000))), "TimeZone": self._timezone}
        connection.execute(sa.select(*(sa.func.set_config(*each, True) for each in settings.items() if each[1])))

    def _connect(self, dialect: Any, _record: object, arguments: Any, options: Any) -> Any:
        from reachbot._sql.postgres_loaders import load_leniently

        raw = dialect.connect(*arguments, **options, prepare_threshold=None)  # PgBouncer may not keep them.
        WATCHDOG.get().guard_socket(raw.fileno())
        load_leniently(raw)
        return raw

    def _cancel(self, raw: Any) -> None:
        with suppress(self.engine.dialect.loaded_dbapi.Error):
            raw.cancel_safe(timeout=_CANCEL_SECONDS)


class MysqlDriver(Driver):
    def __init__(self, url: sa.URL, *, connect_timeout: float) -> None:
        self._pymysql = url.get_driver_name() == "pymysql"
        url = url.set(query={"connect_timeout": str(max(2, round(connect_timeout))), **url.query})
        super().__init__(pooled_engine(url))
        if self._pymysql:
            sa.event.listen(self.engine, "do_connect", self._connect)

    def watch(self, connection: sa.Connection, watchdog: Watchdog) -> None:
        if self._pymysql:
            connection.info["kill"] = kill = partial(self._kill, connection.info["login"], connection.info["thread"])
            watchdog.guard_socket(connection.info["descriptor"], kill)

    def begin(self, connection: sa.Connection, watchdog: Watchdog, *, writes: bool, seconds: float) -> None:
        # For the session: a statement such as DROP TABLE ends the transaction first, and would then be let through.
        connection.exec_driver_sql(f"SET SESSION TRANSACTION READ {'WRITE' if writes else 'ONLY'}")
        seconds = max(seconds, 0) + 1  # After the watchdog: a function that this limit cuts short may return no error.
        if getattr(connection.dialect, "is_mariadb", False):
            connection.exec_driver_sql(f"SET SESSION max_statement_time = {seconds:.3f}")
        else:
            connection.exec_driver_sql(f"SET SESSION max_execution_time = {round(seconds * 1000)}")

    def _connect(self, dialect: Any, record: Any, _arguments: object, options: Any) -> Any:
        """On a socket of our own, as PyMySQL shows its own to nobody."""
        raw = dialect.connect(**options, defer_connect=True)
        try:
            if raw.unix_socket:
                link = socket.socket(socket.AF_UNIX)
                link.connect(raw.unix_socket)
            else:
                link = socket.create_connection((raw.host, raw.port), raw.connect_timeout)
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError as error:
            raise dialect.loaded_dbapi.OperationalError(2003, f"cannot connect to {raw.host}: {error}") from None
        descriptor = link.fileno()
        WATCHDOG.get().guard_socket(descriptor)
        raw.connect(link)
        record.info.update(descriptor=descriptor, thread=raw.thread_id(), login=dict(options))
        return raw

    def _kill(self, login: dict[str, Any], thread: int) -> None:
        pymysql = self.engine.dialect.loaded_dbapi
        quick = dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout"), _CANCEL_SECONDS)
        with suppress(pymysql.Error), pymysql.connect(**login | quick) as other:
            other.cursor().execute(f"KILL QUERY {thread:d}")


def pooled_engine(url: sa.URL) -> sa.Engine:
    # A tool's concurrency limits the connections. The pool's own ping and rollback would run with no watchdog.
    return sa.create_engine(url, max_overflow=-1, pool_reset_on_return=None, hide_parameters=True)
