"""The line that says what an answer counted, over which dates and under which restriction."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date

from reachbot import Period, RowRule
from reachbot._types.phrases import plain
from reachbot._types.text import Language
from reachbot_domains.data.errors import AmbiguousPathError
from reachbot_domains.data.labels import capitalized, label, reference_label
from reachbot_domains.data.model import DataEntity, Measure, Predicate, Reference
from reachbot_domains.data.names import ZERO_OR_NULL, Names
from reachbot_domains.data.query import Absence, DataQuery, read_period
from reachbot_domains.data.routes import time_of
from reachbot_domains.data.sql.row_rules import rule_predicates

_OPERATORS = {"=": "is", "in": "is", "!=": "is_not", "not_in": "is_not"}
_SIGNS = {">": ">", ">=": "≥", "<": "<", "<=": "≤"}
_MOST_VALUES = 8
_NO_START = date(1900, 1, 1)


class Caption:
    def __init__(self, query: DataQuery, names: Names, language: Language, today: date) -> None:
        self._query = query
        self._names = names
        self._language: Language = language
        self._today = today

    def text(self, times: Sequence[Reference], rules: Sequence[RowRule]) -> str:
        clauses = [self._subject(), *self._filters(), *self._dates(times), *self._order(), *self._restrictions(rules)]
        return capitalized(self._say("between_clauses").join(clauses))

    def _say(self, key: str, **values: object) -> str:
        return plain(f"data.{key}", self._language, **values)

    def _listed(self, texts: Iterable[str]) -> str:
        return self._say("between_items").join(texts)

    def _label(self, reference: Reference, subject: DataEntity | None = None) -> str:
        return reference_label(reference, self._language, subject or self._query.subject)

    def _subject(self) -> str:
        query = self._query
        if query.entity:
            return label(query.entity, self._language)
        measures = self._listed(map(self._measure, query.measures))
        groups = [*([self._say(query.grain)] if query.grain else []), *map(self._label, query.by)]
        return self._say("grouped", measures=measures, groups=self._listed(groups)) if groups else measures

    def _measure(self, measure: Measure) -> str:
        """With its own filters, where they are on fields of the model."""
        name = label(measure, self._language)
        own = [each for each in measure.where if each.reference.field in each.reference.entity.fields.values()]
        return self._say("detailed", text=name, details=self._listed(map(self._predicate, own))) if own else name

    def _filters(self) -> Iterator[str]:
        query = self._query
        yield from map(self._predicate, (*query.where, *query.having))
        yield from map(self._absence, query.without)
        if query.mine:
            yield self._say("mine", name=label(query.mine[0].reference.root, self._language))
        if query.part:
            yield self._say("part", filters=self._listed(map(self._predicate, query.part)))

    def _predicate(self, predicate: Predicate, subject: DataEntity | None = None) -> str:
        reference, op = predicate.reference, predicate.op
        name = self._label(reference, subject)
        if reference.measure and predicate.per and predicate.per is not self._query.entity:
            name = self._say("ratio", above=name, below=self._label(Reference(predicate.per)))
        if op in ("empty", "not_empty"):
            return self._say(op, name=name if reference.item else label(reference.entity, self._language))
        if predicate.values == ZERO_OR_NULL:
            return self._say("empty", name=name)
        field = reference.field or (reference.measure.picks if reference.measure else None)
        if field and field.type == "boolean" and len(predicate.values) == 1:
            wanted = str(predicate.values[0]).lower() in ("true", "yes", "1")
            return self._say("holds" if wanted == (op in ("=", "in")) else "does_not_hold", name=name)
        values = [str(each) for each in predicate.values[:_MOST_VALUES]] + ["…"] * (
            len(predicate.values) > _MOST_VALUES
        )
        if field and field.type == "time":
            periods = [read_period(str(each), self._today) for each in predicate.values]
            bounds = [str(each.first if op in ("<", ">=") else each.last) for each in periods]
            values = bounds if op in _SIGNS else list(map(self._period, periods))
        value = self._say("between_choices").join(values)
        if op in _SIGNS:
            return f"{name} {_SIGNS[op]} {value}"
        return self._say(_OPERATORS.get(op, op), name=name, value=value)

    def _absence(self, absence: Absence) -> str:
        child = absence.child.root
        details = [self._predicate(each, child) for each in absence.where]
        details += [self._period(absence.period)] if absence.period else []
        text = self._say("without", name=label(child, self._language))
        return self._say("detailed", text=text, details=self._listed(details)) if details else text

    def _period(self, period: Period) -> str:
        if period.first <= _NO_START:
            return self._say("until", last=period.last)
        return (
            str(period.first)
            if period.first == period.last
            else self._say("range", first=period.first, last=period.last)
        )

    def _dates(self, times: Sequence[Reference]) -> Iterator[str]:
        query = self._query
        if query.period:
            name = self._listed(label(each.field, self._language) for each in times if each.field)
            dates = f"{name} {self._period(query.period)}"
            yield (
                self._say("against", now=dates, earlier=self._period(query.earlier.period)) if query.earlier else dates
            )
            return
        dated = any(each.reference.field and each.reference.field.type == "time" for each in query.where)
        with suppress(AmbiguousPathError):
            measured = [each.measure.leaves[0].entity for each in query.references() if each.measure]
            if not dated and any(map(time_of, (query.subject, *measured))):
                yield self._say("all_dates")

    def _order(self) -> Iterator[str]:
        query = self._query
        if isinstance(query.sort, Reference):
            direction = "descending" if query.descending else "ascending"
            is_time = query.sort.field and query.sort.field.type == "time"
            yield self._say(f"{direction}_time" if is_time else direction, name=self._label(query.sort))
        if query.limit:
            yield self._say("limited" if query.limit > 1 else "limited_to_one", count=query.limit)

    def _restrictions(self, rules: Sequence[RowRule]) -> Iterator[str]:
        predicates = [each for rule in rules for each in rule_predicates(self._names.model, rule)]
        if shown := [self._predicate(each) for each in predicates if self._names.shows(each.reference)]:
            yield self._say("detailed", text=self._say("restricted"), details=self._listed(shown))
        elif predicates:
            yield self._say("restricted")
