"""Reads and writes of the orders table. Everything here blocks, and so runs in a thread."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sql
from loguru import logger

from reachbot import BackendError, Period, ToolError
from reachbot._sql import SqlBackendError, SqlRefusedError, in_thread, stream
from reachbot_domains.orders.database import open_database, worded_failures
from reachbot_domains.orders.layout import Condition, Layout, inspect_layout
from reachbot_domains.orders.periods import placed_in
from reachbot_domains.orders.regions import MAX_REGIONS, Regions
from reachbot_domains.orders.settings import OrdersSettings, Status, fold
from reachbot_domains.orders.totals import Grouping, Subtotal, subtotals
from reachbot_domains.orders.values import Order, read_order, stored_amount

T = TypeVar("T")

WRITE_SECONDS = 6
"""Under a tool's timeout, so that a blocked write is known to have failed."""
_READ_SECONDS = 100
"""For a read whose tool's timeout has not ended it before."""
_OPEN_SECONDS = 20
_WRITE_TRIES = 25
_PRECONDITIONS = ("status", "total", "refunded")


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    now: datetime
    """In the person's time zone."""
    order_id: str | None = None
    status: Status | None = None
    region: str | None = None
    customer: str | None = None
    period: Period | None = None

    @property
    def zone(self) -> tzinfo:
        return self.now.tzinfo or UTC


class OrderTable:
    """The company's orders, as the orders and reports tools read and change them."""

    def __init__(self, settings: OrdersSettings) -> None:
        self.settings = settings
        self._status_of = {fold(word): status for status, words in settings.statuses.items() for word in words}
        self._database = open_database(settings)
        self._layout: Layout | None = None
        self.regions = Regions((), settings.regions)

    def open(self, *, offline: bool) -> None:
        """Check the settings against the table, and learn its regions. If the server is down, first use checks."""
        if offline and self._database.dialect != "sqlite":
            return
        try:
            self._database.read(self._learn, seconds=_OPEN_SECONDS)
        except (SqlBackendError, SqlRefusedError):
            if self._database.dialect == "sqlite" and self._layout is None:
                raise ValueError("the database file is locked, unreadable or not a SQLite database") from None

    def trouble(self) -> str | None:
        """Why it cannot be used now. Changes nothing."""
        problem = "the database cannot be used"
        try:
            layout = self._database.read(partial(inspect_layout, settings=self.settings), seconds=_OPEN_SECONDS)
            for field, written in (("status", self.settings.can_cancel), ("refunded", self.settings.can_refund)):
                if written:
                    column = layout.columns[field]
                    problem = (
                        f"writes is true, but {self.settings.mapped[field]} of {self.settings.table} cannot be updated"
                    )
                    nothing = sql.update(layout.table).where(sql.false()).values({column: column})
                    self._database.write(partial(_rows_changed, nothing), seconds=WRITE_SECONDS, commit=False)
        except (SqlBackendError, SqlRefusedError) as error:
            return f"{problem}: {error.reason}"
        except ValueError as error:
            return str(error)
        return None

    def close(self) -> None:
        self._database.close()

    def one(self, wanted: Filter) -> Order:
        return self._reading(lambda connection, layout: self._read(self._row(connection, wanted), layout, wanted))

    def page(self, wanted: Filter, *, offset: int, limit: int, by_date: bool = True) -> tuple[list[Order], int]:
        """Some of the matching orders, newest first or else by their numbers, and how many match."""

        def work(connection: sql.Connection, layout: Layout) -> tuple[list[Order], int]:
            counting = sql.select(sql.func.count()).select_from(layout.table).where(*self._conditions(layout, wanted))
            total = connection.scalar(counting) or 0
            rows = connection.execute(self._listing(layout, wanted, by_date).offset(offset).limit(limit))
            return [self._read(row, layout, wanted) for row in rows.mappings()], total

        return self._reading(work)

    def first(self, wanted: Filter, limit: int, *, by_date: bool = True) -> list[Order]:
        """In the order of the pages."""

        def work(connection: sql.Connection, layout: Layout) -> list[Order]:
            with stream(connection, self._listing(layout, wanted, by_date).limit(limit)) as rows:
                return [self._read(row, layout, wanted) for row in rows.mappings()]

        return self._reading(work)

    def add_up(self, wanted: Filter, add: Callable[[Callable[[Grouping], Iterator[Subtotal]]], T]) -> T:
        """`add` gets a way to ask for subtotals by region or by day, all of one moment. It may be called again."""

        def work(connection: sql.Connection, layout: Layout) -> T:
            conditions = self._conditions(layout, wanted)
            return add(lambda by: subtotals(connection, layout, self.settings, conditions, by, wanted.zone))

        return self._reading(work)

    def change(self, wanted: Filter, field: str, decide: Callable[[Order], str | Decimal]) -> Order:
        """Set one field to what `decide` makes of the order, and return the order as it then is.

        The UPDATE matches only while the row is as `decide` saw it. Otherwise the row is read and judged again.
        """
        for _ in range(_WRITE_TRIES):
            with worded_failures():
                if order := self._database.write(partial(self._update, wanted, field, decide), seconds=WRITE_SECONDS):
                    return order
        raise BackendError(
            "ORDER_NOT_UPDATED",
            {
                "en": "The order keeps changing, or the database does not let the bot update it.",
                "zh": "订单正被频繁修改，或数据库不允许机器人更新它。",
            },
            may_have_run=False,
        )

    def _update(
        self, wanted: Filter, field: str, decide: Callable[[Order], str | Decimal], connection: sql.Connection
    ) -> Order | None:
        layout = self._inspected(connection)
        # Compared as text, since a float does not come back as it is stored. A replaced letter cannot be compared.
        seen = [layout.text(name).label(f"seen_{name}") for name in _PRECONDITIONS if name in layout.columns]
        row = self._row(connection, wanted, *seen)
        value = decide(self._read(row, layout, wanted))
        unchanged = [label.element == row[label.name] for label in seen if "\ufffd" not in (row[label.name] or "")]
        update = sql.update(layout.table).where(*self._conditions(layout, wanted), *unchanged)
        stored = stored_amount(value, cents=self.settings.cents) if isinstance(value, Decimal) else value
        if not _rows_changed(update.values({layout.columns[field]: stored}), connection):
            return None
        order = self._read(self._row(connection, wanted), layout, wanted)
        if isinstance(value, Decimal) and getattr(order, field) != value:
            raise ToolError(
                "AMOUNT_NOT_STORABLE",
                {"en": f"The orders table cannot hold {value} exactly.", "zh": f"订单表无法精确保存金额 {value}。"},
            )
        return order

    def _reading(self, work: Callable[[sql.Connection, Layout], T]) -> T:
        with worded_failures():
            return self._database.read(lambda link: work(link, self._inspected(link)), seconds=_READ_SECONDS)

    def _learn(self, connection: sql.Connection) -> None:
        layout = self._layout = inspect_layout(connection, self.settings)
        if "region" in layout.columns:
            found = connection.scalars(sql.select(layout.text("region")).distinct().limit(MAX_REGIONS))
            self.regions = Regions(found, self.settings.regions)

    def _listing(self, layout: Layout, wanted: Filter, by_date: bool) -> sql.Select[Any]:
        query = layout.select().where(*self._conditions(layout, wanted))
        if by_date and (placed := layout.columns.get("placed_at")) is not None:
            query = query.order_by(sql.case((placed.is_(None), 1), else_=0), placed.desc())
        return query.order_by(layout.columns["id"].desc())

    def _inspected(self, connection: sql.Connection) -> Layout:
        if self._layout is None:
            try:
                self._layout = inspect_layout(connection, self.settings)
            except ValueError as error:
                logger.warning("The orders settings do not fit the table: {}", error)  # It may quote a cell.
                raise ToolError(
                    "ORDERS_MISCONFIGURED",
                    {
                        "en": "Ask an admin to fix the orders settings. The log says what is wrong.",
                        "zh": "请管理员修正订单配置，具体原因见日志。",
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
            conditions.append(placed_in(layout, wanted.period, wanted.now))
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

    def _read(self, row: sql.RowMapping, layout: Layout, wanted: Filter) -> Order:
        return read_order(row, self.settings, self._status_of, layout.stored_in, wanted.zone)


def _rows_changed(update: sql.Update, connection: sql.Connection) -> int:
    return connection.execute(update).rowcount


@asynccontextmanager
async def open_table(settings: OrdersSettings, *, offline: bool) -> AsyncIterator[OrderTable]:
    table = await in_thread(partial(OrderTable, settings))
    try:
        await in_thread(partial(table.open, offline=offline))
        yield table
    finally:
        await in_thread(table.close)
