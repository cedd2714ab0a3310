"""Compiles a query. Each measure is added up at its own table and the results are merged, so no join inflates one."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import sqlalchemy as sa

from reachbot import Period
from reachbot_domains.data.errors import QueryError
from reachbot_domains.data.model import DataEntity, LinkPath, Measure, Predicate, Reference
from reachbot_domains.data.query import DataQuery
from reachbot_domains.data.routes import time_of
from reachbot_domains.data.sql.predicates import field_test, number_test
from reachbot_domains.data.sql.selection import Compilation, Selection, combined, divided, ordered
from reachbot_domains.data.sql.times import Expression, number

Role: TypeAlias = Literal["value", "earlier", "change", "share", "period"]
_Variant: TypeAlias = Literal["value", "earlier", "whole"]


@dataclass(frozen=True, slots=True)
class OutputColumn:
    """What one column of a statement holds."""

    reference: Reference
    role: Role = "value"


@dataclass(frozen=True, slots=True)
class CompiledQuery:
    select: sa.Select[Any]
    """Sorted, and with no limit. An aggregate has one more column than `outputs`: how many rows there are."""
    outputs: list[OutputColumn]
    times: list[Reference]
    """The fields that a period applies to."""

    @property
    def unsorted(self) -> sa.Select[Any]:
        return self.select.order_by(None)


def compile_query(compilation: Compilation, query: DataQuery) -> CompiledQuery:
    return _listing(compilation, query) if query.entity else _Aggregation(compilation, query).compile()


def _time_for(compilation: Compilation, entity: DataEntity, involved: list[DataEntity]) -> Reference:
    """An entity with no time of its own or of a parent takes that of a child which the query involves."""
    for each in (entity, *(other for other in involved if other not in entity.ancestors)):
        if time := time_of(each):
            return compilation.names.require(time)
    for other in involved:
        if (child := compilation.routes.common_child([entity, other])) and (time := time_of(child)):
            return compilation.names.require(time)
    raise QueryError("no_time", name=entity.name)


def _path_to(compilation: Compilation, base: DataEntity, reference: Reference) -> LinkPath | None:
    path = compilation.routes.up(base, reference)
    if any(map(compilation.names.hides, path or ())):
        raise QueryError("hidden", code="FIELD_HIDDEN", name=reference.name)
    return path


def _listing(compilation: Compilation, query: DataQuery) -> CompiledQuery:
    entity, dialect = query.subject, compilation.context.dialect
    selection, where, times = Selection(compilation, entity), [*query.where], []
    if query.period:
        measured = [each.measure.leaves[0].entity for each in query.references() if each.measure]
        filtered = [each.reference.root for each in where if not each.reference.measure]
        times.append(_time_for(compilation, entity, [*measured, *filtered]))
        if time_of(entity) or not measured or any(each not in entity.ancestors for each in filtered):
            where.append(Predicate(times[0], "=", (query.period,)))
    selection.narrow(query, where, query.period)

    def value(reference: Reference) -> Expression:
        if reference.measure:
            return selection.total((), reference.measure)
        if (path := _path_to(compilation, entity, reference)) is None:
            raise QueryError("many_for_each", name=reference.name, entity=entity.name)
        return selection.value(path, reference.field) if reference.field else selection.name_of(path, reference.entity)

    columns = [value(each).label(f"c{index}") for index, each in enumerate(query.fields)]
    sort, descending = query.sort, query.descending
    if not isinstance(sort, Reference):
        usual = [Reference(entity, (), entity.label)] if entity.label else []
        usual = [entity.time, *usual] if entity.time else usual
        sort = next(filter(compilation.names.shows, usual), None)
        descending = sort is not None and sort is entity.time
    order = []
    if sort:
        nullable = not (sort.field and sort.entity is entity and not sort.path) or sort.field.nullable
        order = ordered(dialect, value(sort), descending=descending, nullable=nullable)
    is_latest = descending and sort is not None and sort.field is not None and sort.field.type == "time"
    order += [key.desc() if is_latest else key for key in selection.joins.table().key()]
    return CompiledQuery(
        selection.select(*columns).order_by(*order), [OutputColumn(each) for each in query.fields], times
    )


class _Aggregation:
    def __init__(self, compilation: Compilation, query: DataQuery) -> None:
        self._with = compilation
        self._query = query
        tested = [each.reference for each in query.having] + ([query.sort] if isinstance(query.sort, Reference) else [])
        measures = [*query.measures, *(each.measure for each in tested if each.measure)]
        self._leaves = list(dict.fromkeys(leaf for measure in measures for leaf in measure.leaves))
        self._involved = [leaf.entity for leaf in self._leaves] + [each.root for each in query.references()]
        self._variants: list[_Variant] = ["value"]
        self._variants += ["earlier"] if query.earlier else []
        self._variants += ["whole"] if query.part else []
        self._times: dict[Any, Reference] = {}
        self._shown: list[str] = []
        """The labels of the groups' columns that are shown. The others hold keys."""

    def compile(self) -> CompiledQuery:
        query, dialect = self._query, self._with.context.dialect
        merged, groups = self._merged()
        values: dict[str, Expression] = {name: merged.c[name] for name in groups}
        outputs = {
            name: OutputColumn(group) for name, group in zip(self._shown[bool(query.grain) :], query.by, strict=True)
        }
        if query.grain:
            outputs = {self._shown[0]: OutputColumn(next(iter(self._times.values())), "period"), **outputs}
        for index, measure in enumerate(query.measures):
            for role, value in self._columns(measure, merged).items():
                values[f"{role}{index}"] = value
                outputs[f"{role}{index}"] = OutputColumn(Reference(measure.entity, (), measure), role)
        for index, predicate in enumerate(query.having):
            assert predicate.reference.measure
            values[f"tested{index}"] = self._value(predicate.reference.measure, merged)
        if isinstance(query.sort, Reference) and query.sort.measure:
            values["sorted"] = self._value(query.sort.measure, merged)
        where = []
        if query.share and query.having:  # A share is of the total before any group is left out.
            shares = sa.select(*(value.label(name) for name, value in values.items())).subquery("shares")
            values = {name: shares.c[name] for name in values}
        for index, predicate in enumerate(query.having):
            where.append(self._test(values[f"tested{index}"], predicate))
        if query.grain and query.earlier and query.period:  # A longer month has days that this one lacks.
            where.append(values["g0"] <= (str(query.period.last) if dialect == "sqlite" else query.period.last))
        columns = [*(values[name].label(name) for name in outputs), sa.func.count().over().label("total")]
        select = sa.select(*columns).where(*where).order_by(*self._order(values, groups))
        return CompiledQuery(select, list(outputs.values()), list(self._times.values()))

    def _test(self, value: Expression, predicate: Predicate) -> Expression:
        picked = predicate.reference.measure and predicate.reference.measure.picks
        if picked and picked.type == "time":
            return field_test(self._with.context.times, picked, value, predicate)
        return number_test(value, predicate)

    def _order(self, values: dict[str, Expression], groups: list[str]) -> list[Expression]:
        query = self._query
        if query.sort is None:
            first = [("g0", False)] * bool(query.grain) + [("value0", True)]
        elif isinstance(query.sort, str):
            first = [("g0" if query.sort == "period" else f"{query.sort}0", query.descending)]
        else:
            name = "sorted" if query.sort.measure else self._shown[bool(query.grain) + query.by.index(query.sort)]
            first = [(name, query.descending)]
        terms = dict([*((name, False) for name in (*self._shown, *groups)), *first])
        names = dict.fromkeys([*(name for name, _ in first), *terms]) if groups else {}
        dialect = self._with.context.dialect
        return [term for name in names for term in ordered(dialect, values[name], descending=terms[name])]

    def _value(self, measure: Measure, merged: sa.Subquery, variant: _Variant = "value") -> Expression:
        return combined(measure, lambda leaf: merged.c[f"{variant}_{self._leaves.index(leaf)}"])

    def _columns(self, measure: Measure, merged: sa.Subquery) -> dict[Role, Expression]:
        value = self._value(measure, merged)
        columns: dict[Role, Expression] = {"value": value}
        if self._query.earlier:
            earlier = columns["earlier"] = self._value(measure, merged, "earlier")
            if not (measure.picks and measure.picks.type != "number"):
                columns["change"] = _percentage(value.op("-", precedence=7)(earlier), sa.func.abs(earlier))
            else:
                columns["change"] = sa.null()
        if self._query.share and measure.is_total:
            if self._query.part:
                whole = self._value(measure, merged, "whole")
            elif measure.function == "distinct" or self._base(measure) is not measure.entity:
                selection = self._selection(self._base(measure), "value")  # One thing may be in several groups.
                whole = selection.select(selection.aggregate(measure)).scalar_subquery()
            else:
                whole = sa.func.sum(value).over()
            columns["share"] = _percentage(value, whole)
        return columns

    def _base(self, leaf: Measure) -> DataEntity:
        """The entity whose rows are grouped: the measure's own or, for a count, the child that has the groups."""
        query, entity = self._query, leaf.entity
        roots = [group.root for group in query.by]
        if query.grain and not time_of(entity):
            timed = [each for each in (*self._involved, *self._with.names.model.entities.values()) if time_of(each)]
            children = [each for each in timed if entity in each.ancestors]
            if not children:
                raise QueryError("no_time", name=entity.name)
            time = time_of(children[0])
            roots.append(time.entity if time and entity in time.entity.ancestors else children[0])
        if not (beyond := [root for root in roots if root not in entity.ancestors]):
            return entity
        child = self._with.routes.common_child([entity, *roots])
        if not child:
            raise QueryError("unrelated", first=entity.name, second=beyond[0].name)
        if not leaf.counts:
            raise QueryError("would_inflate", measure=leaf.full_name, group=beyond[0].name)
        return child

    def _selection(self, base: DataEntity, variant: _Variant) -> Selection:
        query, selection = self._query, Selection(self._with, base)
        period: Period | None = query.earlier.period if query.earlier and variant == "earlier" else query.period
        where = [*query.where, *(query.part if variant != "whole" else ())]
        if period:
            time = _time_for(self._with, base, self._involved)
            self._times.setdefault(time.item, time)
            measured = any(each.reference.measure for each in where)
            others = [
                each for each in where if not each.reference.measure and each.reference.root not in base.ancestors
            ]
            if time_of(base) or others or not measured:
                where.append(Predicate(time, "=", (period,)))
        selection.narrow(query, where, period)
        return selection

    def _groups(self, selection: Selection, variant: _Variant) -> dict[str, Expression]:
        query = self._query
        groups: list[Expression] = []
        shown = []
        if query.grain:
            time = _time_for(self._with, selection.entity, [])
            self._times.setdefault(time.item, time)
            assert time.field
            value, shift = selection.value(time.path, time.field), query.earlier if variant == "earlier" else None
            shown.append(0)
            groups.append(self._with.context.times.bucket(time.field, value, query.grain, shift))
        for group in query.by:
            path = _path_to(self._with, selection.entity, group)
            assert path is not None
            if not group.field and (group.entity.label or len(group.entity.key) > 1):
                groups += selection.joins.table(path).key()
            shown.append(len(groups))
            groups.append(selection.value(path, group.field) if group.field else selection.name_of(path, group.entity))
        self._shown = [f"g{index}" for index in shown]
        return {f"g{index}": value for index, value in enumerate(groups)}

    def _merged(self) -> tuple[sa.Subquery, list[str]]:
        """One row for each group, with a column for each leaf in each variant."""
        bases = {leaf: self._base(leaf) for leaf in self._leaves}
        parts: list[sa.Subquery] = []
        for variant in self._variants:
            for base in dict.fromkeys(bases.values()):
                selection = self._selection(base, variant)
                groups = self._groups(selection, variant)
                own = {f"{variant}_{i}": selection.aggregate(x) for i, x in enumerate(self._leaves) if bases[x] is base}
                columns = [value.label(name) for name, value in (groups | own).items()]
                parts.append(selection.select(*columns).group_by(*groups.values()).subquery(f"part{len(parts)}"))
        if len(parts) == 1:
            return parts[0], list(groups)
        # A UNION and not a join, since null groups must meet and MySQL has no FULL JOIN.
        kinds = {f"{v}_{index}": leaf for v in self._variants for index, leaf in enumerate(self._leaves)}
        rows = [
            sa.select(
                *(part.c[name] for name in groups),
                *(
                    (part.c[name] if name in part.c else self._nothing(leaf)).label(name)
                    for name, leaf in kinds.items()
                ),
            )
            for part in parts
        ]
        union = sa.union_all(*rows).subquery("parts")
        keys = [union.c[name] for name in groups]
        values = [sa.func.max(union.c[name]).label(name) for name in kinds]
        return sa.select(*keys, *values).group_by(*keys).subquery("merged"), list(groups)

    def _nothing(self, leaf: Measure) -> Expression:
        """PostgreSQL takes two bare nulls in a UNION for text."""
        if self._with.context.dialect != "postgresql":
            return sa.null()
        picked = leaf.picks
        if not picked or picked.storage in ("number", "real"):
            return sa.cast(sa.null(), sa.Integer)
        return sa.cast(sa.null(), sa.Date if picked.type == "time" and not picked.in_text else sa.String)


def _percentage(part: Expression, whole: Expression) -> Expression:
    return divided(part, whole).op("*", precedence=8)(number(100))
