"""Sums made in the database, which come out as if each order had been read and added up here.

SQL adds up the amounts that are plain numbers. Any other value becomes a group of its own, and is read as in a lookup.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, tzinfo
from decimal import Decimal
from typing import Any, Literal, TypeAlias

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql

from reachbot._sql import stream
from reachbot_domains.orders.layout import Condition, Layout
from reachbot_domains.orders.settings import OrdersSettings, fold
from reachbot_domains.orders.values import ZERO, read_amount, read_day, read_text

Grouping: TypeAlias = Literal["region", "placed_at"]
Expression: TypeAlias = sql.ColumnElement[Any]

_LARGEST = 10**9  # Sums of these fit SQLite's integers, and a float holds each to far less than a cent.
_QUARTER_HOUR = 900  # Every time zone's day starts on one.


@dataclass(frozen=True, slots=True, kw_only=True)
class Subtotal:
    """Orders that are alike in all but their amounts. An amount is None if theirs are unreadable."""

    orders: int
    cancelled: bool
    total: Decimal | None
    refunded: Decimal | None
    region: str | None = None
    placed_at: date | None = None


def subtotals(
    connection: sql.Connection,
    layout: Layout,
    settings: OrdersSettings,
    conditions: Sequence[Condition],
    by: Grouping,
    zone: tzinfo,
) -> Iterator[Subtotal]:
    cancelled = {fold(word) for word in settings.statuses.get("cancelled", ())}
    with stream(connection, _query(layout, conditions, by, cents=bool(settings.cents))) as rows:
        for row in rows.mappings():
            yield Subtotal(
                orders=row["orders"],
                cancelled=fold(read_text(row.get("status")) or "") in cancelled,
                total=_amount(row, "total", settings),
                refunded=_amount(row, "refunded", settings),
                region=read_text(row.get("region")),
                placed_at=read_day(row.get("placed_at"), layout.stored_in, zone),
            )


def _query(layout: Layout, conditions: Sequence[Condition], by: Grouping, *, cents: bool) -> sql.Select[Any]:
    keys: dict[str, Expression] = {name: layout.text(name) for name in ("status", by) if name in layout.columns}
    values: dict[str, Expression] = {}
    if keys.pop("placed_at", None) is not None:
        keys |= {f"time_{index}": part for index, part in enumerate(_quarter_hour(layout))}
        values["placed_at"] = layout.value("placed_at")
    for field in ("total", "refunded"):
        if field in layout.columns:
            values[field], keys[f"odd_{field}"] = _hundredths(layout, field, cents=cents)
    # Through a subquery, since a server does not see that two expressions with bound values are the same.
    orders = sql.select(*(each.label(name) for name, each in (keys | values).items())).where(*conditions).subquery()
    groups = [orders.c[name] for name in keys]
    merged = [(sql.func.min if name == "placed_at" else sql.func.sum)(orders.c[name]).label(name) for name in values]
    return sql.select(*groups, *merged, sql.func.count().label("orders")).group_by(*groups)


def _hundredths(layout: Layout, field: str, *, cents: bool) -> tuple[Expression, Expression]:
    """An amount as a whole number, and the stored value wherever that number is not to be trusted."""
    column, number = layout.columns[field], _number(layout, field)
    scaled = number if cents else number * 100
    whole = sql.func.round(scaled, 0)
    # Databases round halves in different ways. A negative refund must not hide in a sum.
    plain = number.between(-_LARGEST if field == "total" else 0, _LARGEST) & (sql.func.abs(scaled - whole) < 0.4)
    text = (
        sql.cast(number, sql.String) if isinstance(layout.types[field], sql.Float) else layout.text(field)
    )  # No 1e+10.
    stored = sql.func.coalesce(column if layout.dialect == "sqlite" else text, "")
    summed = sql.cast(whole, sql.BigInteger) if layout.dialect == "sqlite" else whole
    return sql.type_coerce(summed, sql.types.NullType()), sql.case((plain, sql.null()), else_=stored)


def _number(layout: Layout, field: str) -> Expression:
    """NULL unless the value is a number, or text with only digits and a point."""
    column, kind, text = layout.columns[field], layout.types[field], layout.text(field)
    exact = sql.Numeric(30, 8) if layout.dialect == "mysql" else sql.Numeric()
    if layout.dialect == "sqlite":
        glob = column.bool_op("GLOB")
        digits = glob("*[0-9]") & ~glob("*[^0-9.]*") & ~glob("*.*.*")
        is_number = sql.func.typeof(column).in_(["real", "integer"])
        return sql.case((is_number, column), (digits, sql.cast(column, sql.Float)))
    if isinstance(kind, sql.Float):  # As the driver gets it, not as its bits are.
        return sql.cast(text, exact)
    if isinstance(kind, sql.Integer | sql.Numeric | postgresql.MONEY):
        return sql.cast(column, exact)
    if layout.dialect in ("postgresql", "mysql"):
        return sql.case((text.regexp_match("^[0-9]{1,15}([.][0-9]+)?$"), sql.cast(text, exact)))
    return sql.cast(sql.null(), exact)


def _quarter_hour(layout: Layout) -> list[Expression]:
    """Orders that agree in these were placed on one day, in any time zone."""
    column, kind = layout.value("placed_at"), layout.types["placed_at"]
    if layout.dialect not in ("sqlite", "postgresql", "mysql"):
        return [column]
    if layout.dialect != "sqlite" and isinstance(kind, sql.Date):
        return [column]
    if layout.dialect != "sqlite" and isinstance(kind, sql.DateTime):
        seconds = sql.func.to_seconds(column) if layout.dialect == "mysql" else sql.extract("epoch", column)
        return [sql.func.floor(seconds / _QUARTER_HOUR)]
    text = sql.func.trim(layout.text("placed_at"))
    minute, rest = sql.func.substr(text, 15, 2), sql.func.substr(text, 17)
    quarter = sql.case(*((minute < str(start), start) for start in (15, 30, 45, 60)))
    if layout.dialect == "mysql":
        return [sql.func.substr(text, 1, 14), quarter, sql.func.regexp_replace(rest, "^[0-9:.]+", "")]
    return [sql.func.substr(text, 1, 14), quarter, sql.func.ltrim(rest, "0123456789:.")]


def _amount(row: Mapping[Any, Any], field: str, settings: OrdersSettings) -> Decimal | None:
    odd = row.get(f"odd_{field}", "")
    if odd is None:
        return Decimal(int(row[field])).scaleb(-2)
    if field == "refunded" and not read_text(odd):
        return ZERO
    each = read_amount(odd, cents=settings.cents)
    return None if each is None else each * int(row["orders"])
