"""`sql`: the admin's statement, with bound parameters. It is the database that keeps a query read-only."""

import re
import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic import JsonValue
from pydantic_core import to_json

from reachbot._config.connectors import Sql
from reachbot._connectors.answers import MAX_BYTES
from reachbot._connectors.failures import known, not_run, refusal
from reachbot._connectors.placeholders import Values, as_text, each_argument, placeholders
from reachbot._connectors.section import Connection, ConnectorSection, UnhealthyError
from reachbot._connectors.threads import Threads
from reachbot._sql import Database, SqlBackendError, SqlRefusedError, as_json, stream
from reachbot._types.context import ToolContext, ToolError
from reachbot._types.defaults import BACKGROUND_TIMEOUT, MOST_ROWS
from reachbot._types.intent import Arguments
from reachbot._types.json_values import is_finite_and_shallow
from reachbot._types.suggest import suggestion

_LITERALS_AND_COMMENTS = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|(\$\w*\$).*?\1""", re.DOTALL)
_MYSQL_LITERALS_AND_COMMENTS = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|(?:--\s|#)[^\n]*|/\*.*?\*/""", re.DOTALL
)
_EXPLAINABLE = re.compile(r"\s*(select|insert|update|delete|with)\b", re.IGNORECASE)
_MAPPABLE = ("no_rows", "many_rows", "constraint")
_STATEMENT_SHARE = 0.9
"""Of the tool's timeout. If the database gives up first, we know that a write was rolled back."""
_MAX_BYTES_OF_ALL_ROWS = 10 * MAX_BYTES


def connect(settings: Sql, section: ConnectorSection) -> Connection:
    placeholders(section, settings.values, "values")
    offered = {**each_argument(section), **settings.values}
    if unknown := sorted(settings.errors.keys() - set(_MAPPABLE)):
        raise section.error(f"write one of {', '.join(_MAPPABLE)}", "errors", unknown[0])
    database = _database(settings, section)
    section.stack.callback(database.close)
    statement = _statement(settings.statement, offered, section, database.dialect)
    bound = {name: offered[name] for name in statement.compile().params}
    lists = {name for name in bound if section.spec.properties.get(name, {}).get("type") == "array"}
    statement = statement.bindparams(*(sa.bindparam(name, expanding=True) for name in lists))
    runner = _StatementRunner(settings, section, database, statement)
    threads = Threads(section.spec.concurrency)

    async def run(context: ToolContext, arguments: Arguments, *, whole: bool = False) -> JsonValue:
        values = Values(section, context, arguments)
        parameters = {name: _bindable(values.fill(template), name in lists) for name, template in bound.items()}
        timeout = max(section.spec.timeout, BACKGROUND_TIMEOUT) if whole else section.spec.timeout
        deadline = time.monotonic() + timeout * _STATEMENT_SHARE
        return await threads.run(partial(runner.execute, parameters, deadline, whole=whole))

    return Connection(
        run=run,
        all_rows=None if section.spec.writes or settings.one else partial(run, whole=True),
        sends=placeholders(section, bound),
        probe=partial(threads.run, runner.probe),
    )


def _statement(source: str, offered: Mapping[str, JsonValue], section: ConnectorSection, dialect: str) -> sa.TextClause:
    inert = _MYSQL_LITERALS_AND_COMMENTS if dialect == "mysql" else _LITERALS_AND_COMMENTS
    # SQLAlchemy would take a colon in a string or a comment for a parameter.
    source = inert.sub(lambda match: match[0].replace(":", "\\:"), source).strip().rstrip(";")
    code = inert.sub("", source).strip().rstrip(";")
    if not code or ";" in code:
        raise section.error("write exactly one statement", "statement")
    if pasted := next((name for name in offered if f"{{{name}}}" in source or f"'\\:{name}'" in source), None):
        raise section.error(f"write :{pasted}, with no quotes or braces, so that the value is bound", "statement")
    if cast := re.search(r"(?<![:\w]):(\w+)::", code):
        raise section.error(f"write CAST(:{cast[1]} AS type), since :: cannot follow a parameter", "statement")
    statement = sa.text(source)
    for name in statement.compile().params:
        if name not in offered:
            hint = suggestion(name, offered) or "; add it under parameters.properties"
            raise section.error(f":{name} is not one of the tool's parameters{hint}", "statement")
    return statement


def _bindable(value: JsonValue, expands: bool) -> object:
    if expands:
        return value or []
    return as_text(value) if isinstance(value, dict | list) else value


def _database(settings: Sql, section: ConnectorSection) -> Database:
    # Another driver that the URL names could not be cancelled.
    url = re.sub(r"^(\w+)\+\w+:", r"\1:", settings.database.get_secret_value().strip())
    if not url.startswith(("sqlite:", "postgres:", "postgresql:", "mysql:", "mariadb:")):
        raise section.error(
            "write a URL such as sqlite:///stock.db, postgresql://bot:password@host/stock or mysql://…", "database"
        )
    try:
        return Database(url, folder=section.folder, writes=section.spec.writes, connect_timeout=section.connect_timeout)
    except ValueError as error:
        raise section.error(str(error), "database") from None


class _StatementRunner:
    """Runs one tool's statement. Its methods block."""

    def __init__(self, settings: Sql, section: ConnectorSection, database: Database, statement: sa.TextClause) -> None:
        self._settings = settings
        self._database = database
        self._statement = statement
        self._writes = section.spec.writes
        self._timeout = section.spec.timeout
        self._sqlite = database.dialect == "sqlite"

    def probe(self) -> None:
        """EXPLAIN checks the tables, the columns and the right to change them, and runs nothing."""
        text = re.sub(r"(?i)\bIN\s*(:\w+)", r"IN (\1)", self._statement.text)
        explainable = self._sqlite or _EXPLAINABLE.match(_LITERALS_AND_COMMENTS.sub("", text))
        nulls = dict.fromkeys(self._statement.compile().params)

        def explain(connection: sa.Connection) -> None:
            if explainable:
                connection.execute(sa.text(f"EXPLAIN {text}"), nulls).close()

        try:
            if self._writes:
                self._database.write(explain, seconds=self._timeout, commit=False)
            else:
                self._database.read(explain, seconds=self._timeout)
        except SqlRefusedError:
            return  # The NULLs were refused.
        except SqlBackendError as error:
            # A server may fail to plan with NULLs what it can plan with values.
            if self._sqlite or error.code != "MISCONFIGURED" or error.state in error.SCHEMA_STATES:
                raise UnhealthyError(f"the database says: {error.reason}") from None

    def execute(self, parameters: Mapping[str, object], deadline: float, *, whole: bool) -> JsonValue:
        transaction = self._database.write if self._writes else self._database.read
        try:
            return transaction(partial(self._result, parameters, whole), seconds=deadline - time.monotonic())
        except SqlRefusedError as error:
            raise self._mapped(error.code.lower(), error) from None

    def _result(self, parameters: Mapping[str, object], whole: bool, connection: sa.Connection) -> JsonValue:
        limit = 1 if self._settings.one else MOST_ROWS + 1 if whole else self._settings.max_rows
        if self._writes:
            running: Any = connection.execute(
                self._statement, parameters, execution_options={"preserve_rowcount": True}
            )
        else:
            running = stream(connection, self._statement, parameters)
        with running as cursor:
            room = _MAX_BYTES_OF_ALL_ROWS if whole else MAX_BYTES
            rows = _rows(cursor, limit + 1, room) if cursor.returns_rows else None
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

    def _mapped(self, key: str, usual: ToolError) -> ToolError:
        return known(self._settings.errors[key], usual) if key in self._settings.errors else usual


def _told_apart(columns: Iterable[str]) -> list[str]:
    """In a join, a later table's `id` must not take the place of the first's."""
    names: list[str] = []
    for column in map(str, columns):
        numbered = (f"{column}_{number}" for number in range(2, len(names) + 2))
        names.append(next(name for name in (column, *numbered) if name not in names))
    return names


def _rows(cursor: sa.CursorResult[Any], most: int, room: int) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    names = _told_apart(cursor.keys())
    for row in cursor:
        rows.append(dict(zip(names, map(as_json, row), strict=True)))
        if (room := room - len(to_json(rows[-1]))) < 0:
            raise not_run("response_too_large")
        if len(rows) == most:
            break
    if not is_finite_and_shallow(list(rows)):
        raise refusal("unreadable_response")  # Bad data is no outage.
    return rows
