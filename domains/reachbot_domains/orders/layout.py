"""The company's table as it is found, and the SQL conditions that fit its column types."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from difflib import get_close_matches
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import sqlalchemy as sql
from loguru import logger
from sqlalchemy.types import TypeEngine

from reachbot import Period
from reachbot_domains.orders.settings import OrdersSettings, fold
from reachbot_domains.orders.values import iso_text, read_amount, read_day

Condition: TypeAlias = sql.ColumnElement[bool]
_DAY = timedelta(days=1)
_ISO_DATE = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*"


@dataclass(frozen=True, slots=True)
class Layout:
    dialect: str
    table: sql.TableClause
    columns: dict[str, sql.ColumnElement[Any]]
    """By our name for each. They carry no type, so that values arrive as they are stored."""
    types: dict[str, TypeEngine[Any]]
    stored_in: tzinfo

    def select(self) -> sql.Select[Any]:
        return sql.select(*(column.label(field) for field, column in self.columns.items()))

    def text(self, field: str) -> sql.ColumnElement[str]:
        return sql.cast(self.columns[field], sql.String)

    def has_id(self, order_id: str) -> Condition:
        column, kind = self.columns["id"], self.types["id"]
        number = sql.literal(int(order_id), sql.BigInteger) if re.fullmatch(r"[0-9]{1,18}", order_id) else None
        if isinstance(kind, sql.Integer):
            return sql.false() if number is None else column == number
        return (column if isinstance(kind, sql.String) else self.text("id")) == _storable(order_id)

    def is_one_of(self, field: str, words: Iterable[str]) -> Condition:
        folded = [fold(_storable(word)) for word in words]
        return self._folded(field, "".join(folded)).in_(folded)

    def contains(self, field: str, words: str) -> Condition:
        return self._folded(field, words).contains(fold(_storable(words)), autoescape=True)

    def placed_in(self, period: Period, zone: tzinfo | None) -> Condition:
        column, kind = self.columns["placed_at"], self.types["placed_at"]
        first, last = (min(max(day, date(1000, 1, 3)), date(9999, 12, 28)) for day in (period.first, period.last))
        start, end = (datetime.combine(day, time(), zone).astimezone(self.stored_in) for day in (first, last + _DAY))
        if self.dialect != "sqlite" and isinstance(kind, sql.Date):
            return column.between(first, last)
        if not getattr(kind, "timezone", False):
            start, end = start.replace(tzinfo=None), end.replace(tzinfo=None)
        if self.dialect != "sqlite" and isinstance(kind, sql.DateTime):
            return (column >= start) & (column < end)
        # ISO text. A bare date is that day in every zone. Only the times near the period's ends are parsed.
        text = sql.func.trim(column, type_=sql.String)
        near = text.between(str(first - 2 * _DAY), str(last + 3 * _DAY))
        inside = text.between(str(first + 2 * _DAY), str(last - _DAY))
        moment: sql.ColumnElement[Any] = sql.cast(text, sql.DateTime(timezone=True))
        within = (moment >= start) & (moment < end)
        if self.dialect == "sqlite":
            moment = sql.func.local_text(text)
            within = (moment >= str(start)) & (moment < str(end))
        is_date = sql.func.char_length(text) == 10
        on_a_day = text.between(str(first), str(last))
        return sql.case((~near, sql.false()), (inside, sql.true()), (is_date, on_a_day), else_=within)

    def _folded(self, field: str, sought: str) -> sql.ColumnElement[str]:
        # A call into Python for each row is slow, so it is kept for letters whose case SQLite does not know.
        if self.dialect == "sqlite" and any(not each.isascii() and each.lower() != each.upper() for each in sought):
            return sql.func.fold(self.columns[field], type_=sql.String)
        blanks = [" \t\r\n"] if self.dialect in ("sqlite", "postgresql") else []
        return sql.func.lower(sql.func.trim(self.text(field), *blanks), type_=sql.String)


def inspect_layout(connection: sql.Connection, settings: OrdersSettings) -> Layout:
    """Raises `ValueError` where the settings do not fit the database."""
    inspector, dialect = sql.inspect(connection), connection.dialect.name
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
    )
    totals = _samples(connection, layout, "total")
    if totals and all(read_amount(total) is None for total in totals):
        raise ValueError(
            f"the column {names['total']!r} holds {totals[0]!r}: total needs numbers, or text such as 1,234.50, which "
            "a view can convert to"
        )
    return _with_readable_dates(connection, layout, settings) if "placed_at" in names else layout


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
    return replace(layout, columns={**layout.columns, "placed_at": sql.func.iso_text(layout.columns["placed_at"])})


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
