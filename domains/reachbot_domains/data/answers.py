"""Runs a query for one person, and returns it as a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from reachbot import Column, Table, ToolContext
from reachbot._sql import as_json
from reachbot._types.phrases import plain
from reachbot_domains.data.captions import Caption
from reachbot_domains.data.errors import QueryError
from reachbot_domains.data.labels import capitalized, label, reference_label
from reachbot_domains.data.model import DataField, Predicate, Reference
from reachbot_domains.data.names import Names
from reachbot_domains.data.query import resolve_query
from reachbot_domains.data.source import ModelledDatabase
from reachbot_domains.data.sql.selection import Compilation
from reachbot_domains.data.sql.statements import OutputColumn, compile_query
from reachbot_domains.data.sql.times import TimeSql
from reachbot_domains.data.words import words_of

_PAGE = 10
_LONGEST_PAGE = 25
_CHARTED_ROWS = range(3, 61)
_MOST_OFFERED = 5
_DECIMALS = 6


class DataAnswer:
    """One call of `data.query` or `data.list`."""

    def __init__(self, ctx: ToolContext, arguments: Mapping[str, Any]) -> None:
        self._ctx = ctx
        self._source: ModelledDatabase = ctx.resources
        self._source.require_inspected()
        self._names = Names(self._source.model, ctx.hidden_fields)
        self._notes: list[str] = []
        query = resolve_query(self._names, arguments, ctx.user, ctx.now.date())
        self._query = replace(
            query,
            where=self._settled(query.where),
            part=self._settled(query.part),
            without=tuple(replace(each, where=self._settled(each.where)) for each in query.without),
        )

    def table(self, most_rows: int) -> Table:
        ctx = self._ctx

        def run(connection: sa.Connection, compilation: Compilation) -> Table:
            return self._table(connection, compilation, most_rows)

        return self._source.read(run, self._names, ctx.row_rules, ctx.now, self._query.named_links())

    def _table(self, connection: sa.Connection, compilation: Compilation, most_rows: int) -> Table:
        ctx, query = self._ctx, self._query
        compiled = compile_query(compilation, query)
        wanted = min(query.limit or most_rows, most_rows)
        select = compiled.select.limit(wanted)
        ctx.trace("sql", _as_text(select, connection))
        found = connection.execute(select).all()
        total = len(found)
        if total == wanted != query.limit:
            counting = sa.select(sa.func.count()).select_from(compiled.unsorted.subquery("listed"))
            total = connection.execute(counting).scalar_one() if query.entity else found[0][-1]
        times = compilation.context.times
        cells = [[_cell(times, output, row[index]) for row in found] for index, output in enumerate(compiled.outputs)]
        is_series = len(query.by) + bool(query.grain) == 1
        return Table(
            columns=[self._column(output, values) for output, values in zip(compiled.outputs, cells, strict=True)],
            rows=list(zip(*cells, strict=True)),
            total=min(total, query.limit or total),
            caption=Caption(query, self._names, ctx.language, ctx.now.date()).text(compiled.times, ctx.row_rules),
            note=" ".join(self._notes),
            page_size=query.limit if query.limit and query.limit <= _LONGEST_PAGE else _PAGE,
            chart=is_series and len(found) in _CHARTED_ROWS and bool(query.grain or query.limit or len(found) <= 12),
        )

    def _column(self, output: OutputColumn, values: Sequence[Any]) -> Column:
        query, reference, language = self._query, output.reference, self._ctx.language
        if output.role == "period":
            return Column(name="period", label=capitalized(plain(f"data.{query.grain}", language)), type="time")
        heading = reference_label(reference, language, query.subject)
        name = reference.name
        if reference.measure and any(each.name == name and each.field for each in (*query.by, *query.fields)):
            name += "_total"
        if output.role != "value":
            key = f"{output.role}_of" if len(query.measures) > 1 or output.role == "earlier" else output.role
            name, heading = f"{name}_{output.role}", plain(f"data.{key}", language, name=heading)
        if output.role in ("change", "share"):
            return Column(name=name, label=capitalized(heading), type="number", unit="%", decimals=1)
        field = _field_shown(reference)
        item = reference.measure or field
        if field and field is field.entity.key[0] and reference.entity is query.entity:
            heading = label(field, language)
        fractional = any(isinstance(value, float) and not value.is_integer() for value in values)
        return Column(
            name=name,
            label=capitalized(heading),
            type=field.type if field else "number" if reference.measure else "text",
            unit=item.currency if item else "",
            decimals=2 if fractional else 0 if reference.measure and not reference.measure.currency else None,
        )

    def _settled(self, predicates: Sequence[Predicate]) -> tuple[Predicate, ...]:
        return tuple(map(self._with_stored_values, predicates))

    def _with_stored_values(self, predicate: Predicate) -> Predicate:
        """Respells the values as they are stored. An entity is given by its label, or else by its key."""
        reference = predicate.reference
        field = reference.field if reference.item else reference.entity.label
        texts = [value for value in predicate.values if isinstance(value, str)]
        if not field or field.type != "text" or not texts:
            return predicate
        if predicate.op not in ("=", "!=", "in", "not_in"):
            return replace(predicate, reference=reference.at(field))
        index = self._source.values.index(field, self._ctx.row_rules)
        if not reference.item and not any(index.whole(words_of(text)) for text in texts) and self._are_keys(predicate):
            return predicate
        values: list[object] = []
        for value in predicate.values:
            found = index.find(value) if isinstance(value, str) and index.complete else (value,)
            if len(found) > 1 and not index.whole(words_of(value)):
                choices = ", ".join(found[:_MOST_OFFERED])
                raise QueryError("several_values", code="AMBIGUOUS_VALUE", value=value[:80], choices=choices)
            if not found:
                name = reference_label(reference, self._ctx.language)
                self._notes.append(plain("data.no_such_value", self._ctx.language, name=name, value=value[:80]))
            values += found or [value]
        return replace(predicate, reference=reference.at(field), values=tuple(values))

    def _are_keys(self, predicate: Predicate) -> bool:
        entity = predicate.reference.entity
        if len(entity.key) > 1 or self._names.hides(entity.key[0]):
            return False
        if entity.key[0].type == "number":
            return all(str(value).isdecimal() for value in predicate.values)
        ctx = self._ctx
        return bool(self._source.keys(Predicate(Reference(entity), "in", predicate.values), ctx.row_rules, ctx.now))


def _field_shown(reference: Reference) -> DataField | None:
    if reference.measure:
        return reference.measure.picks
    entity = reference.entity
    return reference.field or entity.label or (entity.key[0] if len(entity.key) == 1 else None)


def _cell(times: TimeSql, output: OutputColumn, value: Any) -> Any:
    field = _field_shown(output.reference) if output.role in ("value", "earlier") else None
    if value is None:
        return None
    if output.role == "period":
        return str(value)[:10]
    if field and field.type == "time":
        return times.read(field, value)
    if field and field.type == "boolean":
        return bool(value)
    if field and field.type == "text":
        return str(as_json(value))
    if isinstance(value, Decimal) and value.is_finite() and value.as_tuple().exponent == 0:
        return int(value)
    if isinstance(value, float | Decimal):
        return round(float(value), _DECIMALS) if math.isfinite(value) else None
    return as_json(value)


def _as_text(select: sa.Select[Any], connection: sa.Connection) -> str:
    text = str(select.compile(connection, compile_kwargs={"literal_binds": True}))
    return text if connection.dialect.name == "sqlite" else text.replace("%%", "%")
