"""Reads and writes of the orders table. Everything here blocks, and so runs in a thread."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, tzinfo
from decimal import Decimal
from typing import Any

import sqlalchemy as sql

from reachbot import BackendError, Period, ToolError
from reachbot_domains.orders.database import Database
from reachbot_domains.orders.layout import Condition, Layout, inspect_layout
from reachbot_domains.orders.regions import MAX_REGIONS, Regions
from reachbot_domains.orders.settings import OrdersSettings, Status, fold
from reachbot_domains.orders.values import Order, read_order, stored_amount

SCAN_SECONDS = 45
_WRITE_TRIES = 25
_PRECONDITIONS = ("status", "total", "refunded")


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    zone: tzinfo | None
    order_id: str | None = None
    status: Status | None = None
    region: str | None = None
    customer: str | None = None
    period: Period | None = None


class OrderTable:
    def __init__(self, settings: OrdersSettings) -> None:
        self.settings = settings
        self._status_of = {fold(word): status for status, words in settings.statuses.items() for word in words}
        self._database = Database(settings)
        self._layout: Layout | None = None
        self.regions = Regions((), settings.regions)

    def open(self, *, offline: bool) -> None:
        """Check the settings against the table, and learn its regions. If the server is down, first use checks."""
        if offline and self._database.dialect != "sqlite":
            return
        try:
            with self._database.transaction() as connection:
                layout = self._layout = inspect_layout(connection, self.settings)
                if "region" in layout.columns:
                    found = connection.scalars(sql.select(layout.text("region")).distinct().limit(MAX_REGIONS))
                    self.regions = Regions(found, self.settings.regions)
        except BackendError:
            if self._database.dialect == "sqlite":
                raise ValueError("the database file is locked, unreadable or not a SQLite database") from None

    def trouble(self) -> str | None:
        return self._database.trouble()

    def close(self) -> None:
        self._database.close()

    def one(self, wanted: Filter) -> Order:
        with self._database.transaction() as connection:
            return self._read(self._row(connection, wanted), wanted)

    def page(self, wanted: Filter, *, offset: int, limit: int) -> tuple[list[Order], int]:
        """Some of the matching orders, newest first, and how many match."""
        with self._database.transaction() as connection:
            layout = self._inspected(connection)
            conditions = self._conditions(layout, wanted)
            total = connection.scalar(sql.select(sql.func.count()).select_from(layout.table).where(*conditions))
            query = layout.select().where(*conditions)
            if (placed := layout.columns.get("placed_at")) is not None:
                query = query.order_by(sql.case((placed.is_(None), 1), else_=0), placed.desc())
            rows = connection.execute(query.order_by(layout.columns["id"].desc()).offset(offset).limit(limit))
            return [self._read(row, wanted) for row in rows.mappings()], total or 0

    def scan(self, wanted: Filter) -> Iterator[Order]:
        with self._database.transaction(SCAN_SECONDS) as connection:
            layout = self._inspected(connection)
            query = layout.select().where(*self._conditions(layout, wanted)).execution_options(yield_per=2000)
            with connection.execute(query) as rows:
                for row in rows.mappings():
                    yield self._read(row, wanted)

    def change(self, wanted: Filter, field: str, decide: Callable[[Order], str | Decimal]) -> Order:
        """Set one field to what `decide` makes of the order, and return the order as it then is.

        The UPDATE matches only while the row is as `decide` saw it. Otherwise the row is read and judged again.
        """
        for _ in range(_WRITE_TRIES):
            with self._database.transaction() as connection:
                layout = self._inspected(connection)
                # Compared as text, since a float does not come back from the driver as it is stored.
                seen = [layout.text(name).label(f"seen_{name}") for name in _PRECONDITIONS if name in layout.columns]
                row = self._row(connection, wanted, *seen)
                value = decide(self._read(row, wanted))
                unchanged = [label.element == row[label.name] for label in seen]
                update = sql.update(layout.table).where(*self._conditions(layout, wanted), *unchanged)
                stored = stored_amount(value, cents=self.settings.cents) if isinstance(value, Decimal) else value
                if connection.execute(update.values({layout.columns[field]: stored})).rowcount == 0:
                    continue
                order = self._read(self._row(connection, wanted), wanted)
                if isinstance(value, Decimal) and getattr(order, field) != value:
                    raise ToolError(
                        "AMOUNT_NOT_STORABLE",
                        {
                            "en": f"The orders table cannot hold {value} exactly.",
                            "zh": f"订单表无法精确保存金额 {value}。",
                        },
                    )
                self._database.commit(connection)
                return order
        raise BackendError(
            "ORDER_NOT_UPDATED",
            {
                "en": "The order keeps changing, or the database does not let the bot update it.",
                "zh": "订单正被频繁修改，或数据库不允许机器人更新它。",
            },
            may_have_run=False,
        )

    def _inspected(self, connection: sql.Connection) -> Layout:
        if self._layout is None:
            try:
                self._layout = inspect_layout(connection, self.settings)
            except ValueError as error:
                raise ToolError(
                    "ORDERS_MISCONFIGURED",
                    {
                        "en": f"Ask an admin to fix the orders settings: {error}.",
                        "zh": f"请管理员修正订单配置：{error}。",
                    },
                ) from None
        return self._layout

    def _conditions(self, layout: Layout, wanted: Filter) -> list[Condition]:
        conditions = []
        if wanted.order_id is not None:
            conditions.append(layout.has_id(wanted.order_id))
        if wanted.status is not None:
            conditions.append(layout.is_one_of("status", self.settings.statuses[wanted.status]))
        if wanted.region is not None:
            conditions.append(layout.is_one_of("region", [self.regions.name(wanted.region)]))
        if wanted.customer is not None:
            conditions.append(layout.contains("customer", wanted.customer))
        if wanted.period is not None:
            conditions.append(layout.placed_in(wanted.period, wanted.zone or UTC))
        return conditions

    def _row(self, connection: sql.Connection, wanted: Filter, *more: sql.Label[Any]) -> sql.RowMapping:
        layout, number = self._inspected(connection), wanted.order_id
        query = layout.select().add_columns(*more).where(*self._conditions(layout, wanted)).limit(2)
        match connection.execute(query).mappings().all():
            case [row]:
                return row
            case []:
                raise ToolError(
                    "ORDER_NOT_FOUND", {"en": f"I found no order {number}.", "zh": f"没有找到订单 {number}。"}
                )
        raise ToolError(
            "ORDER_AMBIGUOUS",
            {
                "en": f"More than one row of the orders table has the number {number}. Tell an admin.",
                "zh": f"订单表中有多行使用订单号 {number}，请联系管理员。",
            },
        )

    def _read(self, row: sql.RowMapping, wanted: Filter) -> Order:
        return read_order(row, self.settings, self._status_of, wanted.zone or UTC)


@asynccontextmanager
async def open_table(settings: OrdersSettings, *, offline: bool) -> AsyncIterator[OrderTable]:
    table = await asyncio.to_thread(OrderTable, settings)
    try:
        await asyncio.to_thread(table.open, offline=offline)
        yield table
    finally:
        await asyncio.to_thread(table.close)
