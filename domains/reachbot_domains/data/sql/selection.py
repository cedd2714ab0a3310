"""The rows of one entity that pass a query's filters, and the measures over them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from reachbot import Period
from reachbot_domains.data.errors import QueryError
from reachbot_domains.data.model import DataEntity, DataField, Link, LinkPath, Measure, Predicate, Reference
from reachbot_domains.data.names import Names
from reachbot_domains.data.query import Absence, DataQuery
from reachbot_domains.data.routes import LinkRoutes, Route, downward, time_of, upward
from reachbot_domains.data.sql.joins import SqlContext, equal, row
from reachbot_domains.data.sql.predicates import as_boolean, field_test, number_test
from reachbot_domains.data.sql.row_rules import VisibleRows
from reachbot_domains.data.sql.times import Expression, number, text

_FUNCTIONS: dict[str, Callable[[Expression], Expression]] = {
    "sum": sa.func.sum,
    "average": sa.func.avg,
    "min": sa.func.min,
    "max": sa.func.max,
}


@dataclass(frozen=True, slots=True)
class Compilation:
    """What is needed to turn one person's query into SQL."""

    context: SqlContext
    names: Names
    routes: LinkRoutes
    visible: VisibleRows


class RoutedFilter(NamedTuple):
    route: Route
    predicate: Predicate | None
    """None only asks that the route leads somewhere."""
    exact: bool = False


class Selection:
    """One SELECT over the rows of `entity` that the person may see."""

    def __init__(self, compilation: Compilation, entity: DataEntity) -> None:
        self.entity = entity
        self._with = compilation
        self.joins, self._where = compilation.visible.of(entity)
        self._filters: list[Predicate] = []
        self._period: Period | None = None
        self._totals: dict[tuple[LinkPath, str], Expression] = {}

    def select(self, *columns: Expression) -> sa.Select[Any]:
        return self.joins.select(*columns, where=self._where)

    def require(self, *tests: Expression) -> None:
        self._where += tests

    def narrow(self, query: DataQuery, predicates: Sequence[Predicate], period: Period | None) -> None:
        """Applies filters, "my" and `without`. `period` is for the measures of entities that have no time."""
        self._filters = [each for each in predicates if not each.reference.measure and each not in query.part]
        self._period = period
        mine = [RoutedFilter(self._route(each), each, exact=True) for each in query.mine]
        self.require(*self.tests([*self.routed(predicates), *mine]))
        self.require(*map(self._lacks, query.without))

    def during(self, entity: DataEntity, period: Period) -> Predicate:
        if not (time := time_of(entity)):
            raise QueryError("no_time", name=entity.name)
        return Predicate(self._with.names.require(time), "=", (period,))

    def routed(self, predicates: Iterable[Predicate]) -> list[RoutedFilter]:
        return [RoutedFilter(self._route(each), each) for each in predicates]

    def _route(self, predicate: Predicate, base: DataEntity | None = None) -> Route:
        per = predicate.per if predicate.reference.measure else None
        route = self._with.routes.route(base or self.entity, Reference(per) if per else predicate.reference)
        if any(self._with.names.hides(step.link) for step in route):
            raise QueryError("hidden", code="FIELD_HIDDEN", name=predicate.reference.name)
        return route

    def value(self, path: LinkPath, field: DataField) -> Expression:
        value = self.joins.table(path).value(field)
        return as_boolean(field, value) if field.type == "boolean" else value

    def name_of(self, path: LinkPath, entity: DataEntity) -> Expression:
        return self.value(path, entity.label) if entity.label else self.key_of(path)

    def key_of(self, path: LinkPath, separator: str = "-") -> Expression:
        """As one value."""
        first, *others = self.joins.table(path).key()
        for other in others:
            first = sa.cast(first, sa.String).concat(text(separator)).concat(sa.cast(other, sa.String))
        return first

    def tests(self, filters: Sequence[RoutedFilter]) -> list[Expression]:
        """The filters on one child share a subquery, so that they hold for the same row of it."""
        tests = []
        children: dict[tuple[LinkPath, Link], list[RoutedFilter]] = {}
        for each in filters:
            path, rest = _split(each.route)
            if rest:
                children.setdefault((path, rest[0].link), []).append(each._replace(route=rest[1:]))
            elif each.predicate:
                tests.append(self._test(path, each.predicate, exact=each.exact))
        return tests + [self._has(path, link, inner) for (path, link), inner in children.items()]

    def _test(self, path: LinkPath, predicate: Predicate, *, exact: bool) -> Expression:
        reference, times = predicate.reference, self._with.context.times
        if exact:
            return self._with.visible.equals(self.joins, path, predicate, masked=False)
        if reference.measure:
            if (picked := reference.measure.picks) and picked.type == "time":
                return field_test(times, picked, self.total(path, reference.measure), predicate)
            return number_test(self.total(path, reference.measure), predicate)
        if reference.field:
            return field_test(times, reference.field, self.joins.table(path).value(reference.field), predicate)
        key = reference.entity.key[0]
        if not predicate.values and predicate.op in ("empty", "not_empty"):
            value = self.joins.table(path).value(key)
            return value.is_(None) if predicate.op == "empty" else value.is_not(None)
        if len(reference.entity.key) > 1:
            raise QueryError("bad_operator", name=reference.name, op=predicate.op)
        return field_test(times, key, self.joins.table(path).value(key), predicate)

    def _has(self, path: LinkPath, link: Link, filters: Sequence[RoutedFilter], *, none: bool = False) -> Expression:
        child = Selection(self._with, link.source)
        child._filters, child._period = self._filters, self._period
        child.require(*child.tests(filters))
        ours, theirs = self.joins.table(path).key(), [child.joins.table().value(each) for each in link.by]
        if not none:  # Unlike a correlated EXISTS, IN is quick on SQLite with no index.
            return row(ours).in_(self._with.context.once(child.select(*theirs)))
        if self._with.context.dialect == "postgresql":  # There NOT IN is slow once its rows outgrow work_mem.
            child.require(equal(theirs, ours))
            return ~child.select(number(1)).exists()
        child.require(*(each.is_not(None) for each in theirs))
        return row(ours).not_in(self._with.context.once(child.select(*theirs))) | ours[0].is_(None)

    def _lacks(self, absence: Absence) -> Expression:
        reference, routes = absence.child, self._with.routes
        if reference.path and reference.entity in self.entity.ancestors:  # It names the link, as in orders.rep.
            child, route = reference.root, upward(routes.path(self.entity, reference.entity)) + downward(reference.path)
        else:
            child, route = reference.entity, routes.route(self.entity, reference)
        path, rest = _split(route)
        if not rest:
            raise QueryError("not_a_child", child=child.name, parent=self.entity.name)
        # Filters start at the last child on the way, so that they hold for the row that the route passed through.
        turn = max(index for index, step in enumerate(rest) if not step.to_parent)
        start = rest[turn].link.source
        predicates = [*absence.where, *([self.during(start, absence.period)] if absence.period else [])]
        filters = [RoutedFilter(rest[1 : turn + 1] + self._route(each, start), each) for each in predicates]
        return self._has(path, rest[0].link, [RoutedFilter(rest[1:], None), *filters], none=True)

    def aggregate(self, measure: Measure) -> Expression:
        """Of a measure that is no ratio. If it is a parent's, it is a count, and each parent is counted once."""
        path = self._with.routes.path(self.entity, measure.entity)
        if not measure.of:
            value = self.key_of(path, "\x1f") if path else None
        elif measure.of.field:
            value = self.value(path + measure.of.path, measure.of.field)
            if measure.of.field.storage == "real":  # PostgreSQL would add them up with six digits.
                value = sa.cast(value, sa.Double)
        else:
            value = self.key_of(path + measure.of.path, "\x1f")
        if measure.where:
            filters = [RoutedFilter(self._with.routes.route(self.entity, p.reference), p) for p in measure.where]
            value = sa.case((sa.and_(*self.tests(filters)), number(1) if value is None else value))
        if value is None:
            return sa.func.count()
        if measure.counts:
            return sa.func.count(value.distinct() if path or measure.of else value)
        is_coarse = measure.function == "average" and self._with.context.dialect == "mysql"
        result: Expression = _FUNCTIONS[measure.function](_as_float(value) if is_coarse else value)
        return result

    def total(self, path: LinkPath, measure: Measure) -> Expression:
        """A measure for each row at the end of the path, over that row's children."""
        if (key := (path, measure.full_name)) not in self._totals:
            self._totals[key] = combined(measure, lambda leaf: self._joined_total(path, leaf))
        return self._totals[key]

    def _joined_total(self, path: LinkPath, measure: Measure) -> Expression:
        owner, routes = path[-1].target if path else self.entity, self._with.routes
        base = measure.entity
        if owner not in base.ancestors:
            base = (measure.counts and routes.common_child([owner, base])) or base
        if owner not in base.ancestors:
            raise QueryError("would_inflate", measure=measure.full_name, group=owner.name)
        inner, down = Selection(self._with, base), routes.path(base, owner)
        predicates = [*self._filters]
        if self._period and not time_of(owner):
            predicates.append(self.during(base, self._period))
        for each in predicates:
            # The owner's filters hold outside already. Repeated here, they spare adding up every other row.
            if (above := routes.up(owner, each.reference)) is not None:
                inner.require(*inner.tests([RoutedFilter(upward(down + above), each)]))
        inner.require(*inner.tests(inner.routed(p for p in predicates if p.reference.root not in owner.ancestors)))
        keys = [inner.joins.table(down[:-1]).value(each) for each in down[-1].by] if down else inner.joins.table().key()
        columns = [*(each.label(f"k{index}") for index, each in enumerate(keys)), inner.aggregate(measure).label("v")]
        totals = inner.select(*columns).group_by(*keys).subquery(self._with.context.alias("sums"))
        self.joins.join(path, totals, [f"k{index}" for index in range(len(keys))])
        return totals.c.v


def combined(measure: Measure, value_of: Callable[[Measure], Expression]) -> Expression:
    """A measure, from the values of its leaves."""
    if measure.parts:
        return divided(*(combined(part, value_of) for part in measure.parts))
    return sa.func.coalesce(value_of(measure), number(0)) if measure.is_total else value_of(measure)


def divided(above: Expression, below: Expression) -> Expression:
    return _as_float(above).op("/", precedence=8)(sa.func.nullif(below, number(0)))


def _as_float(value: Expression) -> Expression:
    return value.op("*", precedence=8)(sa.literal_column("1e0"))


def ordered(dialect: str, value: Expression, *, descending: bool, nullable: bool = True) -> list[Expression]:
    """Nulls come last. That is said only where it must be, as it can keep an index from being used."""
    term: Expression = value.desc() if descending else value.asc()
    if not nullable or descending != (dialect == "postgresql"):
        return [term]
    return [value.is_(None), term] if dialect == "mysql" else [term.nulls_last()]


def _split(route: Route) -> tuple[LinkPath, Route]:
    """The links to parents that it starts with, and the rest."""
    ups = next((index for index, step in enumerate(route) if not step.to_parent), len(route))
    return tuple(step.link for step in route[:ups]), route[ups:]
