"""`sql`: the admin's statement, with bound parameters. It is the database that keeps a query read-only."""

import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any

import sqlalchemy as sa
from loguru import logger
from pydantic import JsonValue
from pydantic_core import to_json, to_jsonable_python
from sqlalchemy.exc import ArgumentError, DataError, DBAPIError, IntegrityError

from reachbot._config.connectors import Sql
from reachbot._connectors.answers import MAX_BYTES, within_limits
from reachbot._connectors.failures import known, may_have_run, not_run, quoted, refusal
from reachbot._connectors.placeholders import Values, as_text, each_argument, placeholders
from reachbot._connectors.site import Connection, Site, UnhealthyError
from reachbot._connectors.threads import Threads
from reachbot._types.context import ToolContext, ToolError
from reachbot._types.intent import Arguments
from reachbot._types.suggest import suggestion

_LITERALS_AND_COMMENTS = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|(\$\w*\$).*?\1""", re.DOTALL)
_MAPPABLE = ("no_rows", "many_rows", "constraint")
_STATEMENT_SHARE = 0.9
"""Of the tool's timeout. If the database gives up first, we know that a write was rolled back."""


def connect(settings: Sql, site: Site) -> Connection:
    placeholders(site, settings.values, "values")
    offered = {**each_argument(site), **settings.values}
    if unknown := sorted(settings.errors.keys() - set(_MAPPABLE)):
        raise site.error(f"write one of {', '.join(_MAPPABLE)}", "errors", unknown[0])
    statement = _statement(settings.statement, offered, site)
    bound = {name: offered[name] for name in statement.compile().params}
    lists = {name for name in bound if site.spec.properties.get(name, {}).get("type") == "array"}
    statement = statement.bindparams(*(sa.bindparam(name, expanding=True) for name in lists))
    database = _Database(settings, site, statement)
    threads = Threads(site.spec.concurrency)
    site.stack.callback(database.engine.dispose)

    async def run(context: ToolContext, arguments: Arguments) -> JsonValue:
        values = Values(site, context, arguments)
        parameters = {name: _bindable(values.fill(template), name in lists) for name, template in bound.items()}
        abandoned = threading.Event()
        deadline = time.monotonic() + site.spec.timeout * _STATEMENT_SHARE
        try:
            return await threads.run(partial(database.execute, parameters, deadline, abandoned))
        finally:
            abandoned.set()

    return Connection(run=run, sends=placeholders(site, bound), probe=partial(threads.run, database.probe))


def _statement(source: str, offered: Mapping[str, JsonValue], site: Site) -> sa.TextClause:
    # SQLAlchemy would take a colon in a string or a comment for a parameter.
    source = _LITERALS_AND_COMMENTS.sub(lambda match: match[0].replace(":", "\\:"), source).strip().rstrip(";")
    code = _LITERALS_AND_COMMENTS.sub("", source).strip().rstrip(";")
    if not code or ";" in code:
        raise site.error("write exactly one statement", "statement")
    if pasted := next((name for name in offered if f"{{{name}}}" in source or f"'\\:{name}'" in source), None):
        raise site.error(f"write :{pasted}, with no quotes or braces, so that the value is bound", "statement")
    if cast := re.search(r"(?<![:\w]):(\w+)::", code):
        raise site.error(f"write CAST(:{cast[1]} AS type), since :: cannot follow a parameter", "statement")
    statement = sa.text(source)
    for name in statement.compile().params:
        if name not in offered:
            hint = suggestion(name, offered) or "; add it under parameters.properties"
            raise site.error(f":{name} is not one of the tool's parameters{hint}", "statement")
    return statement


def _bindable(value: JsonValue, expands: bool) -> object:
    if expands:
        return value or []
    return as_text(value) if isinstance(value, dict | list) else value


def _engine(settings: Sql, site: Site) -> sa.Engine:
    try:
        url = sa.make_url(settings.database.get_secret_value().strip())
    except (ArgumentError, ValueError):
        url = sa.make_url("unknown://")
    if url.get_backend_name() == "sqlite" and url.database not in {None, "", ":memory:"}:
        uri = f"{(site.folder / str(url.database)).resolve().as_uri()}?mode={'rw' if site.spec.writes else 'ro'}"
        wait = site.spec.timeout / 2
        opened = partial(sqlite3.connect, uri, uri=True, timeout=wait, isolation_level=None)
        return sa.create_engine("sqlite://", creator=opened, poolclass=sa.NullPool, hide_parameters=True)
    if url.get_backend_name() in {"postgres", "postgresql"}:
        site.need_extra("postgres", "psycopg")
        return sa.create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_size=2,
            max_overflow=site.spec.concurrency,
            pool_pre_ping=True,
            hide_parameters=True,
            execution_options={"postgresql_readonly": not site.spec.writes},
            connect_args={
                "connect_timeout": max(2, round(site.connect_timeout)),
                "tcp_user_timeout": round(site.spec.timeout * 1000),
                "prepare_threshold": None,  # PgBouncer may not keep prepared statements.
            },
        )
    raise site.error("write a URL such as sqlite:///stock.db or postgresql://bot:password@host/stock", "database")


class _Database:
    """Its methods block."""

    def __init__(self, settings: Sql, site: Site, statement: sa.TextClause) -> None:
        self.engine = _engine(settings, site)
        self._settings = settings
        self._statement = statement
        self._name = site.spec.name
        self._writes = site.spec.writes
        self._sqlite = self.engine.name == "sqlite"

    def probe(self) -> None:
        try:
            with self.engine.connect() as connection:
                if self._sqlite:  # EXPLAIN checks the tables and columns, and runs nothing.
                    nulls = dict.fromkeys(self._statement.compile().params)
                    text = re.sub(r"(?i)\bIN\s*(:\w+)", r"IN (\1)", self._statement.text)
                    connection.execute(sa.text(f"EXPLAIN {text}"), nulls)
        except DBAPIError as error:
            raise UnhealthyError(f"the database says: {quoted(error.orig)}") from None

    def execute(self, parameters: Mapping[str, object], deadline: float, abandoned: threading.Event) -> JsonValue:
        def over() -> bool:
            return abandoned.is_set() or time.monotonic() > deadline

        try:
            connection = self.engine.connect()
        except DBAPIError as error:
            logger.warning("{} cannot reach its database: {}", self._name, quoted(error.orig))
            raise not_run("unreachable") from None
        with connection:  # Rolls back whatever was not committed.
            try:
                self._begin(connection, deadline, over)
                result = self._result(connection, parameters)
            except DBAPIError as error:
                raise self._failure(error) from None
            except OverflowError:
                raise refusal("bad_value") from None
            if self._writes:
                if over():
                    raise not_run("statement_timeout")
                try:
                    connection.commit()
                except DBAPIError as error:
                    lost = error.connection_invalidated
                    raise may_have_run("connection_lost") if lost else self._failure(error) from None
            return result

    def _begin(self, connection: sa.Connection, deadline: float, over: Callable[[], bool]) -> None:
        if self._sqlite:
            connection.exec_driver_sql(f"PRAGMA {'foreign_keys' if self._writes else 'query_only'} = ON")
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._writes else "BEGIN")
            driver: Any = connection.connection.driver_connection
            driver.set_progress_handler(over, 100_000)
        else:
            milliseconds = max(1, round((deadline - time.monotonic()) * 1000))
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = {milliseconds}")

    def _result(self, connection: sa.Connection, parameters: Mapping[str, object]) -> JsonValue:
        limit = 1 if self._settings.one else self._settings.max_rows
        options = {"stream_results": not self._writes, "preserve_rowcount": True}
        with connection.execute(self._statement, parameters, execution_options=options) as cursor:
            rows = self._rows(cursor, limit + 1) if cursor.returns_rows else None
            count = cursor.rowcount if rows is None else len(rows)
        if rows is None and self._sqlite:  # The driver does not count for a statement that starts with WITH.
            count = connection.exec_driver_sql("SELECT changes()").scalar_one()
        if count > limit and (self._writes or self._settings.one):
            raise self._mapped("many_rows", refusal("many_rows", limit=limit))
        if count == 0 and (self._settings.one or "no_rows" in self._settings.errors):
            raise self._mapped("no_rows", refusal("not_found"))
        result: dict[str, Any] = {}
        if rows is not None:
            result = rows[0] if self._settings.one else {"rows": rows[:limit]}
        if count > limit:
            result["truncated"] = True
        if self._writes and count >= 0:
            result["rows_affected"] = count
        return result

    def _rows(self, cursor: sa.CursorResult[Any], most: int) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        size = 0
        names = _told_apart(cursor.keys())
        for row in cursor:
            rows.append(dict(zip(names, map(_as_json, row), strict=True)))
            if (size := size + len(to_json(rows[-1]))) > MAX_BYTES:
                raise not_run("response_too_large")
            if len(rows) == most:
                break
        try:
            within_limits(list(rows))
        except ToolError:
            raise not_run("unreadable_response") from None
        return rows

    def _failure(self, error: DBAPIError) -> ToolError:
        """Nothing was committed."""
        if isinstance(error, IntegrityError):
            return self._mapped("constraint", refusal("constraint"))
        if isinstance(error, DataError):
            return refusal("bad_value")
        state = str(getattr(error.orig, "sqlstate", None) or getattr(error.orig, "sqlite_errorname", ""))
        reason = quoted(str(error.orig).partition("\n")[0])  # Later lines may quote values.
        if state == "P0001":  # RAISE EXCEPTION in a function or trigger
            return refusal("refused", detail=reason)
        logger.warning("{}'s statement failed: {}", self._name, reason)
        if error.connection_invalidated:
            return not_run("connection_lost")
        if state in {"57014", "SQLITE_INTERRUPT"}:
            return not_run("statement_timeout")
        busy = state.startswith(("40", "53", "55P03", "SQLITE_BUSY", "SQLITE_LOCKED"))
        return not_run("backend_busy" if busy else "misconfigured")

    def _mapped(self, key: str, usual: ToolError) -> ToolError:
        return known(self._settings.errors[key], usual) if key in self._settings.errors else usual


def _told_apart(columns: Iterable[str]) -> list[str]:
    """In a join, a later table's `id` must not take the place of the first's."""
    names: list[str] = []
    for column in map(str, columns):
        numbered = (f"{column}_{number}" for number in range(2, len(names) + 2))
        names.append(next(name for name in (column, *numbered) if name not in names))
    return names


def _as_json(value: object) -> Any:
    if isinstance(value, Decimal) and value.is_finite():
        number = int(value) if value.as_tuple().exponent == 0 else float(value)
        return number if Decimal(str(number)) == value else str(value)  # Text where a float would lose digits.
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    return to_jsonable_python(value, bytes_mode="base64", fallback=str)
