"""The guard's `rows`, as SQL. Every use of an entity's table starts here."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from reachbot import RowRule
from reachbot._types.suggest import suggestion_or_list
from reachbot_domains.data.errors import QueryError
from reachbot_domains.data.model import DataEntity, DataModel, LinkPath, Predicate
from reachbot_domains.data.names import Names
from reachbot_domains.data.sql.joins import Joins, SqlContext, row
from reachbot_domains.data.sql.predicates import exact_test
from reachbot_domains.data.sql.times import Expression


@dataclass(frozen=True, slots=True)
class _Restriction:
    predicates: list[Predicate]
    own: list[DataEntity]
    """The entities that the rule names, and all that link to them."""
    open: frozenset[str]


def rule_fault(model: DataModel, rows: Collection[str], opened: Collection[str]) -> str | None:
    """What is wrong with a rule's `rows` and `open`."""
    try:
        references = [Names(model).reference(name) for name in rows]
    except QueryError as error:
        return str(error)
    for reference in references:
        if reference.measure or (not reference.item and len(reference.entity.key) > 1):
            return f"rows takes a field, or a link to an entity with one key column, and {reference.name} is neither"
    for name in opened:
        if name not in model.entities:
            return f"open names no entity {name}{suggestion_or_list(name, model.entities, 'entities')}"
        if restricted := [each.root.name for each in references if each.root in model.entities[name].ancestors]:
            return f"{name} cannot be open, as it is or links to {restricted[0]}, which rows restricts"
    return None


def rule_predicates(model: DataModel, rule: RowRule) -> list[Predicate]:
    return [Predicate(Names(model).reference(name), "in", values) for name, values in rule.allowed.items()]


class VisibleRows:
    """The rows that one person may see."""

    def __init__(self, context: SqlContext, model: DataModel, rules: Sequence[RowRule]) -> None:
        self._context = context
        self._rules = []
        for rule in rules:
            predicates = rule_predicates(model, rule)
            roots = {each.reference.root for each in predicates}
            own = [entity for entity in model.entities.values() if not roots.isdisjoint(entity.ancestors)]
            self._rules.append(_Restriction(predicates, own, rule.open))
        self._masks: dict[DataEntity, sa.Select[Any] | None] = {}

    def of(self, entity: DataEntity) -> tuple[Joins, list[Expression]]:
        """A new FROM clause, and the conditions that its SELECT must have."""
        joins = Joins(self._context, entity, self._mask)
        tests = self._named_tests(joins)
        for rule in self._rules:
            if entity not in rule.own and entity.name not in rule.open:
                tests.append(self._is_linked_to(joins, rule))
        return joins, tests

    def _named_tests(self, joins: Joins) -> list[Expression]:
        """Every rule holds along every path. A null link joins nothing, and so fails the test."""
        return [
            self.equals(joins, path + predicate.reference.path, predicate, masked=False)
            for rule in self._rules
            for predicate in rule.predicates
            for path in joins.entity.ancestors.get(predicate.reference.root, ())
        ]

    def equals(self, joins: Joins, path: LinkPath, predicate: Predicate, *, masked: bool = True) -> Expression:
        """Whether the field at the end of the path, or else the key there, is one of the predicate's values."""
        field = predicate.reference.field
        if not field and path and not masked:
            path, field = path[:-1], path[-1].by[0]
        field = field or predicate.reference.entity.key[0]
        return exact_test(self._context.times, field, joins.table(path, masked=masked).value(field), predicate.values)

    def _is_linked_to(self, joins: Joins, rule: _Restriction) -> Expression:
        tests = []
        for entity in rule.own:
            for path in entity.ancestors.get(joins.entity, ()):
                if path[0].target in rule.own:
                    continue  # That parent is visible too, and links to the same rows.
                inner = Joins(self._context, entity)
                where = self._named_tests(inner)
                keys = [inner.table(path[:-1]).value(each) for each in path[-1].by]
                tests.append(row(joins.table().key()).in_(self._context.once(inner.select(*keys, where=where))))
        return sa.or_(sa.false(), *tests)

    def _mask(self, path: LinkPath) -> sa.Select[Any] | None:
        """A visible row's parents are visible, unless the row is only open or the path goes round in a circle."""
        link = path[-1]
        passed = [step.source for step in path]
        circles = len({*passed, link.target}) <= len(path)
        from_open = any(
            link.target.name not in rule.open and any(each.name in rule.open for each in passed) for rule in self._rules
        )
        if not (circles or from_open):
            return None
        if link.target not in self._masks:
            joins, tests = self.of(link.target)
            keys = joins.select(*joins.table().key(), where=tests)
            self._masks[link.target] = self._context.once(keys) if tests else None
        return self._masks[link.target]
