"""The company's table as it is found, and the SQL conditions that fit its column types."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from difflib import get_close_matches
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import sqlalchemy as sql
from loguru import logger
from sqlalchemy.dialects import mysql
from sqlalchemy.types import TypeEngine

from reachbot_domains.orders import lookalikes
from reachbot_domains.orders.settings import OrdersSettings, fold
from reachbot_domains.orders.values import iso_text, read_amount, read_day

Condition: TypeAlias = sql.ColumnElement[bool]
_SESSION_ZONE: sql.ColumnElement[str] = sql.literal_column("@@session.time_zone")
_ISO_DATE = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*"


@dataclass(frozen=True, slots=True)
class Layout:
    dialect: str
    table: sql.TableClause
    columns: dict[str, sql.ColumnElement[Any]]
    """By our name for each. They carry no type, so that values arrive as they are stored."""
    types: dict[str, TypeEngine[Any]]
    stored_in: tzinfo
    """The zone of the times that `value` gives with none."""
    encoding: str
    """Of the text that the database takes, as Python names it."""

    def select(self) -> sql.Select[Any]:
        return sql.select(*(self.value(field).label(field) for field in self.columns))

    def value(self, field: str) -> sql.ColumnElement[Any]:
        if field == "placed_at" and self.in_session_zone:
            return sql.func.convert_tz(self.columns[field], _SESSION_ZONE, "+00:00")
        return self.columns[field]

    @property
    def in_session_zone(self) -> bool:
        """MySQL shows a TIMESTAMP in the session's zone, and does not say which that is."""
        return self.dialect == "mysql" and isinstance(self.types.get("placed_at"), sql.TIMESTAMP)

    def stored_time(self, moment: datetime) -> object:
        """A time in `stored_in`, as `placed_at` is compared with it."""
        if self.in_session_zone:
            return sql.func.convert_tz(moment.replace(tzinfo=None), "+00:00", _SESSION_ZONE)
        return moment if getattr(self.types["placed_at"], "timezone", False) else moment.replace(tzinfo=None)

    def text(self, field: str) -> sql.ColumnElement[str]:
        if self.dialect == "mysql":  # Its usual collations take Zürich for Zurich.
            return sql.cast(self.columns[field], mysql.CHAR(charset="utf8mb4")).collate("utf8mb4_bin")
        return sql.cast(self.columns[field], sql.String)

    def for_python(self, value: sql.ColumnElement[Any]) -> sql.ColumnElement[Any]:
        """SQLite fails a whole query that hands a Python function text which is not UTF-8."""
        return sql.cast(value, sql.LargeBinary) if self.encoding == "utf-8" else value

    def has_id(self, order_id: str) -> Condition:
        column, kind = self.columns["id"], self.types["id"]
        if not isinstance(kind, sql.Integer):
            return (column if isinstance(kind, sql.String) else self.text("id")) == _storable(order_id)
        limit = 2**64 if getattr(kind, "unsigned", False) else 2**63
        if re.fullmatch(r"-?[0-9]+", order_id) and abs(int(order_id)) < limit:
            return column == sql.literal(int(order_id), sql.BigInteger)
        return sql.false()

    def is_one_of(self, field: str, words: Iterable[str]) -> Condition:
        folded = [fold(_storable(word)) for word in words]
        return self._folded(field, "".join(folded)).in_(folded)

    def contains(self, field: str, words: str) -> Condition:
        text, words = self.text(field), _storable(words).strip()
        if self.dialect not in ("sqlite", "postgresql", "mysql"):
            return self._folded(field, words).contains(fold(words), autoescape=True)
        if lookalikes.has_brackets_or_commas(words):
            text, words = sql.func.replace(text, " ", "", type_=sql.String), "".join(words.split())
        places = [[c for c in place if c.encode(self.encoding, "ignore")] for place in lookalikes.alternatives(words)]
        if not all(places):
            return sql.false()
        if self.dialect == "sqlite":
            return text.bool_op("GLOB")(lookalikes.as_glob(places))
        return text.regexp_match(lookalikes.as_regex(places))

    def _folded(self, field: str, sought: str) -> sql.ColumnElement[str]:
        # A call into Python for each row is slow, so it is kept for letters whose case SQLite does not know.
        if self.dialect == "sqlite" and any(not each.isascii() and each.lower() != each.upper() for each in sought):
            return sql.func.fold(self.for_python(self.columns[field]), type_=sql.String)
        text = self.text(field)
        if self.dialect == "mysql":  # Its trim() takes no set of characters.
            for blank in "\t\r\n":
                text = sql.func.replace(text, blank, " ")
        blanks = [" \t\r\n"] if self.dialect in ("sqlite", "postgresql") else []
        return sql.func.lower(sql.func.trim(text, *blanks), type_=sql.String)


def inspect_layout(connection: sql.Connection, settings: OrdersSettings) -> Layout:
    """Raises `ValueError` where the settings do not fit the database."""
    inspector, dialect = sql.inspect(connection), connection.dialect.name.replace("mariadb", "mysql")
    prefix, _, name = settings.table.rpartition(".")
    schema = _find("schema", prefix, inspector.get_schema_names(), "the database") if prefix else None
    views = inspector.get_view_names(schema)
    if dialect == "postgresql":
        views += inspector.get_materialized_view_names(schema)
    name = _find("table or view", name, inspector.get_table_names(schema) + views, "the database")
    if settings.writes and dialect == "sqlite" and name in views:
        raise ValueError(f"{name} is a view, which SQLite cannot update: name its table, or set writes to false")
    types = {column["name"]: column["type"] for column in inspector.get_columns(name, schema)}
    names = {field: _find("column", wanted, list(types), name) for field, wanted in settings.mapped.items()}
    table = sql.table(name, *map(sql.column, set(names.values())), schema=schema)
    layout = Layout(
        dialect,
        table,
        {field: table.c[name] for field, name in names.items()},
        {field: types[name] for field, name in names.items()},
        ZoneInfo(settings.timezone),
        _encoding(connection),
    )
    if layout.in_session_zone:
        layout = replace(layout, stored_in=UTC)
    totals = _samples(connection, layout, "total")
    if totals and all(read_amount(total) is None for total in totals):
        raise ValueError(
            f"the column {names['total']!r} holds {totals[0]!r}: total needs numbers, or text such as 1,234.50, which "
            "a view can convert to"
        )
    return _with_readable_dates(connection, layout, settings) if "placed_at" in names else layout


def _encoding(connection: sql.Connection) -> str:
    if connection.dialect.name == "sqlite":
        return str(connection.exec_driver_sql("PRAGMA encoding").scalar()).lower()
    raw: Any = connection.connection.driver_connection
    named = raw.info.encoding if connection.dialect.driver == "psycopg" else "utf-8"
    return "utf-8" if named == "ascii" else named  # SQL_ASCII takes any bytes.


def _samples(connection: sql.Connection, layout: Layout, field: str, *conditions: Condition) -> Sequence[object]:
    if field not in layout.columns:
        return []
    filled = sql.select(layout.columns[field]).where(sql.func.trim(layout.text(field)) != "", *conditions)
    return connection.scalars(filled.limit(20)).all()


def _with_readable_dates(connection: sql.Connection, layout: Layout, settings: OrdersSettings) -> Layout:
    """Elsewhere a view does this, but SQLite could not cancel or refund through one."""
    samples, holds = _samples(connection, layout, "placed_at"), f"the column {settings.columns.placed_at!r} holds"
    if layout.dialect != "sqlite":
        if settings.date_format:
            raise ValueError("date_format is for SQLite: on this database, convert placed_at in a view")
        if samples and not any(read_day(sample, UTC, UTC) for sample in samples):
            raise ValueError(
                f"{holds} {samples[0]!r}: placed_at needs dates, timestamps or text such as 2026-01-31 09:30:00, "
                "which a view can convert to"
            )
        return layout
    text = sql.func.trim(layout.text("placed_at"), type_=sql.String)
    unusual = _samples(connection, layout, "placed_at", ~text.bool_op("GLOB")(_ISO_DATE) | text.endswith("UTC"))
    advice = "placed_at needs dates with the year first, Unix times, or a date_format such as '%d/%m/%Y %H:%M'"
    if samples and not any(iso_text(sample, settings.date_format) for sample in samples):
        raise ValueError(f"{holds} {samples[0]!r}: {advice}")
    if unreadable := [sample for sample in unusual if not iso_text(sample, settings.date_format)]:
        logger.warning("Some orders are in no period, as {} {!r}: {}", holds, unreadable[0], advice)
    if not (unusual or settings.date_format):  # A call into Python for each row is slow.
        return layout
    converted = sql.func.iso_text(layout.for_python(layout.columns["placed_at"]))
    return replace(layout, columns={**layout.columns, "placed_at": converted})


def _find(kind: str, wanted: str, names: list[str], owner: str) -> str:
    if wanted in names:
        return wanted
    folded = {fold(name): name for name in names}
    if fold(wanted) in folded:
        return folded[fold(wanted)]
    nearest = get_close_matches(fold(wanted), folded, n=1, cutoff=0)
    hint = f"; the nearest is {folded[nearest[0]]!r}" if nearest else ""
    raise ValueError(f"{owner} has no {kind} {wanted!r}{hint}")


def _storable(text: str) -> str:
    # PostgreSQL fails on NUL, where finding nothing is the answer.
    return text.replace("\0", "\ufffd")
