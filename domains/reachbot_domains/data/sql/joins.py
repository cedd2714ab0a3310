"""The FROM clause of one SELECT: an entity, and the parents that are joined to it as they are needed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import sqlalchemy as sa

from reachbot_domains.data.model import SQL_WORD, DataEntity, DataField, LinkPath
from reachbot_domains.data.sql.times import Expression, TimeSql


@dataclass(slots=True)
class SqlContext:
    """What every part of one statement shares."""

    times: TimeSql
    quote: Callable[[str], str]
    numbers: Iterator[int] = field(default_factory=lambda: count(1))

    @property
    def dialect(self) -> str:
        return self.times.dialect

    def alias(self, name: str) -> str:
        initial = name[0].lower() if name[0].isascii() and name[0].isalpha() else "t"
        return f"{initial}{next(self.numbers)}"

    def once(self, keys: sa.Select[Any]) -> sa.Select[Any]:
        """For IN. MySQL would merge nested subqueries into one join, and then take minutes to order its tables."""
        if self.dialect != "mysql":
            return keys
        named = keys.with_only_columns(*(each.label(f"k{index}") for index, each in enumerate(keys.selected_columns)))
        return sa.select(*named.distinct().subquery(self.alias("keys")).c)


def written_sql(field: DataField, quote: Callable[[str], str], within: tuple[DataField, ...] = ()) -> str:
    """The model's own SQL, in which the name of a field that is no column stands for that field."""
    if field.column:
        return quote(field.column)
    entity, seen = field.entity, (*within, field)

    def expanded(found: Any) -> str:
        other = entity.fields.get(found[4] or "")
        if (
            not other
            or other in seen
            or found[4].lower() in entity.columns
            or found.string[: found.start()][-1:] == "."
        ):
            return str(found[0])
        return written_sql(other, quote, seen)

    return f"({SQL_WORD.sub(expanded, field.sql or '')})"


class TableUse:
    """One use of an entity's table. If it needs the model's SQL it is a subquery, so that bare names stay its own."""

    def __init__(self, context: SqlContext, entity: DataEntity) -> None:
        self._context = context
        self.entity = entity
        self._alias = context.alias(entity.name)
        self._columns: dict[str, None] = {}
        self._computed: dict[str, str] = {}

    def value(self, field: DataField) -> Expression:
        is_bare = field.sql and field.sql in self.entity.columns and self._context.quote(field.sql) == field.sql
        if name := field.sql if is_bare else field.column:
            self._columns[name] = None
        else:
            name = self._computed.setdefault(written_sql(field, self._context.quote), f"_x{len(self._computed)}")
        return sa.literal_column(f"{self._alias}.{self._context.quote(name)}")

    def names(self, fields: Sequence[DataField]) -> list[str]:
        """Of plain columns, which are thereby used."""
        names = [str(each.column) for each in fields]
        self._columns |= dict.fromkeys(names)
        return names

    def key(self) -> list[Expression]:
        return [self.value(each) for each in self.entity.key]

    def clause(self) -> sa.FromClause:
        table = sa.table(self.entity.table, *map(sa.column, self._columns), schema=self.entity.schema)
        if not self._computed:
            return table.alias(self._alias)
        computed: list[Expression] = [sa.literal_column(sql).label(name) for sql, name in self._computed.items()]
        return sa.select(*table.c, *computed).select_from(table).subquery(self._alias)


class _Join(NamedTuple):
    table: TableUse
    by: Sequence[str]
    other: TableUse | sa.Subquery
    keys: Sequence[str]
    visible: sa.Select[Any] | None = None


class Joins:
    """Every join goes from many to one, so it never repeats a row of `entity`.

    `mask` takes a path and gives the keys that may be seen at its end, or None if all that it reaches may be.
    """

    def __init__(
        self, context: SqlContext, entity: DataEntity, mask: Callable[[LinkPath], sa.Select[Any] | None] | None = None
    ) -> None:
        self.entity = entity
        self._context = context
        self._mask = mask
        self._root = TableUse(context, entity)
        self._tables: dict[tuple[TableUse, object, bool], TableUse] = {}
        self._joined: list[_Join] = []

    def table(self, path: LinkPath = (), *, masked: bool = True) -> TableUse:
        table = self._root
        for length, link in enumerate(path, 1):
            visible = self._mask(path[:length]) if self._mask and masked else None
            if (key := (table, link, visible is not None)) not in self._tables:
                parent = self._tables[key] = TableUse(self._context, link.target)
                self._joined.append(_Join(table, table.names(link.by), parent, parent.names(link.target.key), visible))
            table = self._tables[key]
        return table

    def join(self, path: LinkPath, subquery: sa.Subquery, keys: Sequence[str]) -> None:
        """The subquery has at most one row for each key at the end of the path."""
        table = self.table(path)
        self._joined.append(_Join(table, table.names(table.entity.key), subquery, keys))

    def select(self, *columns: Expression, where: Sequence[Expression] = ()) -> sa.Select[Any]:
        """Call it after everything that may add a join or a column."""
        source = self._root.clause()
        clauses: dict[object, sa.FromClause] = {self._root: source}
        for each in self._joined:
            other = clauses[each.other] = each.other.clause() if isinstance(each.other, TableUse) else each.other
            keys = [other.c[name] for name in each.keys]
            on = equal(keys, [clauses[each.table].c[name] for name in each.by])
            source = source.outerjoin(other, on if each.visible is None else on & row(keys).in_(each.visible))
        return sa.select(*columns).select_from(source).where(*where)


def equal(left: Sequence[Expression], right: Sequence[Expression]) -> Expression:
    return sa.and_(*(one == other for one, other in zip(left, right, strict=True)))


def row(values: Sequence[Expression]) -> Expression:
    return values[0] if len(values) == 1 else sa.tuple_(*values)
