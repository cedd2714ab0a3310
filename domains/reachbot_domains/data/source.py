"""One tenant's database and model, as the tools and the parser share them."""

import os
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from loguru import logger

from reachbot import RowRule, ToolError
from reachbot._sql import Database, SqlBackendError, in_thread
from reachbot._types.data_sources import SettingsError, SettingsFinding
from reachbot_domains.data.building import ModelBuilder, ambiguous_paths
from reachbot_domains.data.errors import QueryError
from reachbot_domains.data.from_orders import BOUND_FIELDS, orders_model
from reachbot_domains.data.inspection import inspect_model, repeated_keys
from reachbot_domains.data.model import DataField, Link, Predicate
from reachbot_domains.data.names import Names
from reachbot_domains.data.routes import LinkRoutes
from reachbot_domains.data.settings import DataSettings
from reachbot_domains.data.sql.joins import SqlContext
from reachbot_domains.data.sql.row_rules import VisibleRows
from reachbot_domains.data.sql.selection import Compilation, Selection
from reachbot_domains.data.sql.times import TimeSql
from reachbot_domains.data.values import MOST_NAMES, MOST_OTHERS, ValueCache, ValueIndex
from reachbot_domains.orders.database import open_database
from reachbot_domains.orders.settings import OrdersSettings

T = TypeVar("T")

QUERY_SECONDS = 25
_MOST_KEYS = 6


class ModelledDatabase:
    """The `data` domain's resources. Its methods block."""

    def __init__(self, settings: DataSettings) -> None:
        self.mirrors = settings.orders
        self._settings = settings
        orders = settings.order_domains.get(settings.orders or "")
        if orders:
            self.database = open_database(orders.model_copy(update={"writes": False}))
        else:
            assert settings.database
            self.database = Database(settings.database.get_secret_value(), timezone=settings.timezone)
        if self.database.path and not self.database.path.is_file():
            raise SettingsError(
                SettingsFinding(("database",), f"the database file {self.database.path} does not exist")
            )
        written = orders_model(orders, self.database) if orders else settings.model
        assert written
        self.model = ModelBuilder(written).build()
        self.bound_fields: Mapping[str, str] = {}
        if orders:
            fields = {field.full_name: field for field in self.model.entities["orders"].fields.values()}
            self.bound_fields = {argument: name for argument, name in BOUND_FIELDS.items() if name in fields}
            for name in self.bound_fields.values():
                fields[name].caseless = True
        self.stored_in = ZoneInfo(orders.timezone if orders else settings.timezone)
        self.values = ValueCache(self._read_values)
        self.vocabularies: dict[frozenset[str], Any] = {}
        """The parser's, by what is hidden."""
        self.has_orders_domain = bool(settings.order_domains)
        self.is_inspected = False
        self._inspecting = threading.Lock()

    @property
    def shares_table_with(self) -> list[str]:
        if not self._settings.database:
            return []
        place = _place(self._settings.database.get_secret_value())
        tables = {entity.table.lower() for entity in self.model.entities.values()}

        def shared(orders: OrdersSettings) -> bool:
            return (
                orders.table.rpartition(".")[2].lower() in tables
                and _place(orders.database.get_secret_value()) == place
            )

        return [name for name, orders in self._settings.order_domains.items() if shared(orders)]

    @property
    def hideable(self) -> list[str]:
        fields = [field for entity in self.model.entities.values() for field in entity.fields.values()]
        columns = [f"{field.entity.name}.{field.column}" for field in fields if field.column]
        named = [item.full_name for item in self.model.items()] + [link.full_name for link in self.model.links()]
        return [*self.model.entities, *named, *columns]

    def open(self, *, offline: bool) -> None:
        """Raises `SettingsError`. If a server is down, the model is held against it at its first use."""
        if offline and not self.database.path:
            return
        try:
            findings = self._inspect()
        except SqlBackendError as error:
            findings = (
                [SettingsFinding(("database",), f"it cannot be read: {error.reason}")] if self.database.path else []
            )
        if findings:
            raise SettingsError(*findings)

    def require_inspected(self) -> None:
        if findings := self._inspect():
            logger.error("The data model does not fit its database: {}", findings[0].message)
            raise QueryError("misconfigured", code="MISCONFIGURED")

    def review(self, *, live: bool) -> list[SettingsFinding]:
        findings = ambiguous_paths(self.model)
        try:
            if live or self.database.path:
                findings += self._inspect() or repeated_keys(self.database, self.model)
        except ToolError as error:
            findings.append(SettingsFinding(("database",), f"it cannot be read: {getattr(error, 'reason', error)}"))
        return findings

    def read(
        self,
        work: Callable[[sa.Connection, Compilation], T],
        names: Names,
        rules: Sequence[RowRule],
        now: datetime,
        named_links: set[Link] | None = None,
    ) -> T:
        """The one way to the tables: whatever `work` compiles starts from the rows that the rules allow."""

        def compile_and_run(connection: sa.Connection) -> T:
            quote = connection.dialect.identifier_preparer.quote
            return work(connection, self.compilation(names, rules, now, named_links or set(), quote))

        return self.database.read(compile_and_run, seconds=QUERY_SECONDS)

    def compilation(
        self, names: Names, rules: Sequence[RowRule], now: datetime, named: set[Link], quote: Callable[[str], str]
    ) -> Compilation:
        context = SqlContext(TimeSql(self.database.dialect, self.stored_in, now.tzinfo or UTC, now.date()), quote)
        return Compilation(context, names, LinkRoutes(self.model, named), VisibleRows(context, self.model, rules))

    def keys(self, predicate: Predicate, rules: Sequence[RowRule], now: datetime) -> list[Any]:
        """Of the first few visible rows that pass a filter on their entity's own field or key."""

        def read(connection: sa.Connection, compilation: Compilation) -> list[Any]:
            selection = Selection(compilation, predicate.reference.entity)
            selection.require(*selection.tests(selection.routed([predicate])))
            return list(connection.scalars(selection.select(selection.key_of(())).limit(_MOST_KEYS)))

        return self.read(read, Names(self.model), rules, now)

    def _inspect(self) -> list[SettingsFinding]:
        with self._inspecting:
            findings = [] if self.is_inspected else inspect_model(self.database, self.model)
            self.is_inspected = not findings
            return findings

    def _read_values(self, field: DataField, rules: Sequence[RowRule]) -> ValueIndex:
        entity = field.entity
        is_name = field is entity.label and field.column != entity.key[0].column
        most = MOST_NAMES if is_name else MOST_OTHERS

        def read(connection: sa.Connection, compilation: Compilation) -> list[Any]:
            selection = Selection(compilation, entity)
            value = selection.value((), field)
            selection.require(value.is_not(None))
            first = selection.select(value).limit(most + 1)
            found = list(connection.scalars(first))
            if len(found) <= most or len(set(found)) > most * 0.95:  # It is whole, or too varied to be held.
                return found
            return list(connection.scalars(first.distinct()))

        found = self.read(read, Names(self.model), rules, datetime.now(UTC))
        return ValueIndex(field, map(str, found)) if len(found) <= most else ValueIndex(field, (), complete=False)


def _place(written: str) -> tuple[object, ...]:
    """Hosts and accounts are left out, as one server goes by many names."""
    url = sa.make_url(written)
    kind = url.get_backend_name().replace("mariadb", "mysql")
    return kind, os.path.realpath(url.database or "") if kind == "sqlite" else url.database


@asynccontextmanager
async def open_source(settings: DataSettings, *, offline: bool) -> AsyncIterator[ModelledDatabase]:
    source = await in_thread(partial(ModelledDatabase, settings))
    try:
        await in_thread(partial(source.open, offline=offline))
        yield source
    finally:
        await in_thread(source.database.close)
