"""Connections to the company's database, and what their failures mean."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from loguru import logger
from sqlalchemy import URL, Connection, Engine, create_engine, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from reachbot import BackendError
from reachbot_domains._wording import one_line
from reachbot_domains.orders.settings import OrdersSettings, fold
from reachbot_domains.orders.values import iso_text, local_text

# Under a tool's timeout, so that a blocked write is known to have failed.
STATEMENT_SECONDS = 6


class Database:
    def __init__(self, settings: OrdersSettings) -> None:
        url = make_url(settings.database.get_secret_value())
        self.dialect = url.get_backend_name()
        self._password = url.password
        self._zone = settings.timezone
        self._engine = _sqlite(url, settings) if self.dialect == "sqlite" else _server(url)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self, seconds: int = STATEMENT_SECONDS) -> Iterator[Connection]:
        """Rolled back unless it is passed to `commit`."""
        try:
            with self._engine.connect() as connection:
                if self.dialect == "postgresql":
                    connection.exec_driver_sql(f"SET LOCAL statement_timeout = {seconds * 1000}")
                    connection.exec_driver_sql("SELECT set_config('TimeZone', %s, true)", (self._zone,))
                yield connection
        except SQLAlchemyError as error:
            raise self._failure(error, may_have_run=False) from None

    def commit(self, connection: Connection) -> None:
        try:
            connection.commit()
        except SQLAlchemyError as error:
            connection.invalidate()  # SQLite keeps the transaction open after a failed commit.
            locked = getattr(getattr(error, "orig", None), "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            raise self._failure(error, may_have_run=not locked) from None

    def trouble(self) -> str | None:
        """Why it cannot be used now."""
        try:
            self._engine.connect().close()
        except SQLAlchemyError as error:
            return f"the database cannot be used: {self._reason(error)}"
        return None

    def _reason(self, error: SQLAlchemyError) -> str:
        # Later lines of a driver's message can quote a row.
        reason = one_line(str(getattr(error, "orig", error)).partition("\n")[0])
        return reason.replace(self._password, "***") if self._password else reason

    def _failure(self, error: SQLAlchemyError, *, may_have_run: bool) -> BackendError:
        logger.warning("The orders database failed: {}", self._reason(error))
        return BackendError(
            "DATABASE_FAILED",
            {
                "en": "The orders database is unavailable or refused the request.",
                "zh": "订单数据库暂时不可用，或拒绝了请求。",
            },
            may_have_run=may_have_run,
        )


def _sqlite(url: URL, settings: OrdersSettings) -> Engine:
    path, zone = Path(url.database or ""), ZoneInfo(settings.timezone)
    if not path.is_file():
        raise ValueError(f"the database file {path} does not exist")

    def connect() -> sqlite3.Connection:
        uri = f"{path.as_uri()}?mode={'rw' if settings.writes else 'ro'}"
        connection = sqlite3.connect(uri, uri=True, timeout=STATEMENT_SECONDS / 2, check_same_thread=False)
        # SQLite's own lower() knows only ASCII, and its datetime() no offset such as +08 or +0800.
        connection.create_function("fold", 1, lambda word: None if word is None else fold(word), deterministic=True)
        connection.create_function("local_text", 1, partial(local_text, stored_in=zone), deterministic=True)
        connection.create_function("iso_text", 1, lambda at: iso_text(at, settings.date_format), deterministic=True)
        return connection

    return create_engine(url, creator=connect, hide_parameters=True)


def _server(url: URL) -> Engine:
    if url.get_backend_name() in ("postgresql", "mysql", "mariadb") and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": "3"})
    try:
        return create_engine(url, pool_pre_ping=True, pool_timeout=3, hide_parameters=True)
    except ArgumentError:
        raise ValueError(f"SQLAlchemy knows no database called {url.drivername}") from None
    except ImportError as error:
        fix = "reachbot's postgres extra" if url.drivername == "postgresql+psycopg" else error.name
        raise ValueError(f"the driver for {url.drivername} is missing: install {fix}") from None
