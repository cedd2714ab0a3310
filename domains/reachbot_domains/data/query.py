"""A query whose names have been resolved and checked against what the asker may see."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import reduce
from typing import Any

from reachbot import Period, Person
from reachbot._types.period_words import parse_period
from reachbot_domains.data.arguments import FieldFilter, Grain, MissingChild
from reachbot_domains.data.comparison import EarlierPeriod, like_for_like
from reachbot_domains.data.errors import QueryError
from reachbot_domains.data.model import DataEntity, Link, LinkPath, Measure, Predicate, Reference
from reachbot_domains.data.names import Names
from reachbot_domains.data.routes import distance, time_of

USUAL_FIELDS = "*"
_MOST_OWN_FIELDS = 8
_MOST_PARENTS = 4


@dataclass(frozen=True, slots=True)
class Absence:
    """The children that a row must not have."""

    child: Reference
    where: tuple[Predicate, ...] = ()
    period: Period | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class DataQuery:
    """Lists the rows of `entity` if it has one, and otherwise aggregates `measures`."""

    entity: DataEntity | None = None
    fields: tuple[Reference, ...] = ()
    measures: tuple[Measure, ...] = ()
    by: tuple[Reference, ...] = ()
    grain: Grain | None = None
    where: tuple[Predicate, ...] = ()
    having: tuple[Predicate, ...] = ()
    """The filters on each group's measures."""
    mine: tuple[Predicate, ...] = ()
    part: tuple[Predicate, ...] = ()
    without: tuple[Absence, ...] = ()
    period: Period | None = None
    earlier: EarlierPeriod | None = None
    share: bool = False
    sort: Reference | str | None = None
    """A string is `period`, `change` or `share`."""
    descending: bool = False
    limit: int | None = None

    @property
    def subject(self) -> DataEntity:
        return self.entity or self.measures[0].leaves[0].entity

    def references(self) -> Iterator[Reference]:
        """All that was named, but for the measures of an aggregate."""
        yield from (*self.fields, *self.by, *(each.reference for each in (*self.where, *self.having, *self.part)))
        if isinstance(self.sort, Reference):
            yield self.sort

    def named_links(self) -> set[Link]:
        references = [*self.references(), *(absence.child for absence in self.without)]
        return {link for reference in references for link in reference.path}


def resolve_query(names: Names, arguments: Mapping[str, Any], person: Person, today: date) -> DataQuery:
    """From the arguments of `data.query` or `data.list`. Raises `QueryError`."""
    given = {name: value for name, value in arguments.items() if value}
    where = _predicates(names, given.get("where", ()))
    period = read_period(given["period"], today) if "period" in given else None
    query = DataQuery(where=where, period=period, limit=given.get("limit"))
    query = _listing(names, given, query) if "entity" in given else _aggregate(names, given, query, today)
    absences = [Absence(each.reference) for each in query.where if _is_absence(query.subject, each)]
    if "without" in given:
        written = MissingChild.model_validate(given["without"])
        child = names.entity(written.entity)
        filters = [replace(each, per=each.per or child.root) for each in _predicates(names, written.where)]
        absences.append(Absence(child, tuple(filters), read_period(written.period, today) if written.period else None))
    return replace(
        query,
        where=tuple(each for each in query.where if not _is_absence(query.subject, each)),
        without=tuple(absences),
        mine=_mine(names, query, person) if "mine" in given else (),
    )


def read_period(written: Period | str, today: date) -> Period:
    if isinstance(written, Period):
        return written
    if not (period := parse_period(written, today)):
        raise QueryError("bad_period", value=written[:80])
    return period


def _predicates(names: Names, filters: Sequence[Any]) -> tuple[Predicate, ...]:
    return tuple(names.predicate(FieldFilter.model_validate(each)) for each in filters)


def _is_absence(subject: DataEntity, predicate: Predicate) -> bool:
    reference = predicate.reference
    return predicate.op == "empty" and not reference.item and reference.root not in subject.ancestors


def _listing(names: Names, given: Mapping[str, Any], query: DataQuery) -> DataQuery:
    entity = names.entity(given["entity"]).entity

    def resolve(name: str) -> Reference:
        first = name.partition(".")[0]
        is_own = first in {*entity.fields, *entity.links, *entity.measures} and first not in names.model.entities
        full = f"{entity.name}.{name}" if is_own else name
        reference = names.reference(full)
        return reference if reference.root in entity.ancestors else names.reference(full, measures_first=True)

    fields: list[Reference] = []
    for name in given.get("fields", [USUAL_FIELDS]):
        fields += usual_fields(names, entity) if name == USUAL_FIELDS else [resolve(name)]

    def whole_path(reference: Reference) -> LinkPath:
        paths = entity.ancestors.get(reference.root, ())
        return paths[0] + reference.path if len(paths) == 1 else reference.path

    shown = {(each.entity, whole_path(each), each.item or each.entity.label): each for each in reversed(fields)}
    if not shown:
        raise QueryError("hidden", code="FIELD_HIDDEN", name=entity.name)
    sort = given.get("sort", "")
    return replace(
        query,
        entity=entity,
        fields=tuple(dict.fromkeys(each for each in fields if each in shown.values())),
        where=tuple(replace(each, per=each.per or entity) if each.reference.measure else each for each in query.where),
        sort=resolve(sort.lstrip("+-")) if sort else None,
        descending=sort.startswith("-"),
    )


def usual_fields(names: Names, entity: DataEntity) -> list[Reference]:
    """What names a row, its first fields, and its parents."""
    own = [Reference(entity, (), field) for field in entity.fields.values() if field is not entity.label]
    keys = {key.column for key in entity.key}
    has_key = len(keys) > 1 or any(field.column in keys for field in entity.fields.values())
    first = [Reference(entity, (), entity.label)] if entity.label else [] if has_key else [Reference(entity)]
    parents = [Reference(entity, (link,)) for link in entity.links.values() if link.name not in entity.fields]
    return [*filter(names.shows, [*first, *own])][:_MOST_OWN_FIELDS] + [*filter(names.shows, parents)][:_MOST_PARENTS]


def _aggregate(names: Names, given: Mapping[str, Any], query: DataQuery, today: date) -> DataQuery:
    measures = tuple(names.measure(name) for name in dict.fromkeys(given["measures"]))
    by = tuple(dict.fromkeys(names.reference(name) for name in given.get("by", ())))
    for group in by:
        if group.measure:
            raise QueryError("group_by_measure", name=group.name)
    query = replace(query, measures=measures, by=by, grain=given.get("grain"))
    grouped = bool(by or query.grain)
    where: list[Predicate] = []
    having: list[Predicate] = []
    for each in query.where:
        tested = each.reference.measure
        if tested and not each.per and not grouped and tested.leaves[0].entity is not query.subject:
            each = replace(each, per=query.subject)  # With no groups, it can only mean each thing that is counted.
        (having if tested and not each.per else where).append(each)
    part, share = _predicates(names, given.get("part", ())), "share" in given or "part" in given
    if share and not (grouped or part):
        part, where = tuple(where), []
    if share and not any(measure.is_total for measure in measures):
        raise QueryError("no_share", name=measures[0].full_name)
    if "compare" in given:
        if not query.period:
            raise QueryError("compare_needs_period")
        period, earlier = like_for_like(query.period, given["compare"], today)
        query = replace(query, period=period, earlier=earlier)
    query = replace(query, where=tuple(where), having=tuple(having), part=part, share=share)
    sort = given.get("sort", "")
    return replace(query, sort=_sort(names, query, sort.lstrip("+-")), descending=sort.startswith("-"))


def _sort(names: Names, query: DataQuery, name: str) -> Reference | str | None:
    if not name:
        return None
    if query.grain and name in ("period", query.grain):
        return "period"
    if (query.earlier and name == "change") or (query.share and query.measures[0].is_total and name == "share"):
        return name
    reference = names.reference(name, measures_first=name not in [group.name for group in query.by])
    if reference.measure:
        return reference
    time = time_of(query.subject)
    if query.grain and time and reference.item is time.item:
        return "period"
    for group in query.by:
        if (group.item or group.entity.label or group.entity) is (
            reference.item or reference.entity.label or reference.entity
        ):
            return reference if reference in query.by else group
    raise QueryError("bad_sort", name=name)


def _mine(names: Names, query: DataQuery, person: Person) -> tuple[Predicate, ...]:
    """By the nearest entity that says what "my" means: the subject, else a parent, else a child."""
    subject = query.subject
    owners = [each for each in subject.ancestors if each.mine]
    others = [each for each in names.model.entities.values() if each.mine]
    owners += sorted(others, key=lambda each: distance(each, subject) if subject in each.ancestors else len(others) + 9)
    if not owners:
        raise QueryError("no_mine")
    grouped = [group.entity for group in query.by if not group.item and group.entity.mine]
    own = {"id": person.id, "name": person.name, "email": person.email, "attributes": person.attributes}
    predicates = []
    for reference, fact in [*grouped, *owners][0].mine:
        facts: Any = {**person.attributes, **own}
        value = reduce(lambda at, key: at.get(key) if isinstance(at, Mapping) else None, fact.split(".")[1:], facts)
        if value in (None, "", []):
            raise QueryError("mine_unknown", code="UNBOUND", name=fact.rpartition(".")[2])
        predicates.append(Predicate(reference, "in", tuple(value) if isinstance(value, list) else (value,)))
    return tuple(predicates)
