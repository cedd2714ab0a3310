"""Resolves the names in a query, and keeps from a person what `hide` takes from them."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import cached_property

from reachbot._types.suggest import nearest
from reachbot_domains.data.arguments import MOST_VALUES, FieldFilter
from reachbot_domains.data.errors import QueryError
from reachbot_domains.data.model import DataEntity, DataField, DataModel, Link, Measure, Predicate, Reference

_CALL = re.compile(r"(sum|average|avg|min|max|distinct)\((.+)\)")
ZERO_OR_NULL = (0, None)
"""The one list that may hold a null. It is what "no discount" means."""
_MOST_LISTED = 40
_MOST_LINKS = 8

ColumnsOf = Callable[[DataField | Measure], frozenset[tuple[str, str]]]


def columns_of(item: DataField | Measure) -> frozenset[tuple[str, str]]:
    """The tables and columns that it is worked out from."""
    if isinstance(item, DataField):
        entity = item.entity
        names = {name for name in item.reads if not entity.columns or name in entity.columns}
        others = [other for other in entity.fields.values() if other is not item and item.sql]
        named = [other for other in others if other.name.lower() in item.reads - entity.columns]
        names |= {name for other in named for name in other.reads if not entity.columns or name in entity.columns}
        return frozenset((entity.table.lower(), name) for name in names)
    references = [*([item.of] if item.of else []), *(each.reference for each in item.where)]
    inputs = [*item.parts, *(reference.item for reference in references if reference.item)]
    return frozenset().union(*map(columns_of, inputs))


def derives(item: DataField | Measure, source: DataField | Measure, columns: ColumnsOf = columns_of) -> bool:
    """Whether `item` could tell something of `source`: it is made from it, or from every column that it is."""
    if item is source or (isinstance(item, Measure) and any(derives(part, source, columns) for part in item.parts)):
        return True
    if isinstance(source, Measure) and source.parts:
        return isinstance(item, Measure) and item.parts == source.parts
    return bool(needed := columns(source)) and needed <= columns(item)


class Names:
    """The model as one person may see it."""

    def __init__(self, model: DataModel, hidden: Collection[str] = ()) -> None:
        self.model = model
        self._hidden = {name.lower() for name in hidden}

    @cached_property
    def _hidden_items(self) -> list[DataField | Measure]:
        links = [by for link in self.model.links() if self._is_named(link.full_name) for by in link.by]
        return [*links, *(item for item in self.model.items() if self._is_hidden_itself(item))]

    def _is_hidden_itself(self, item: DataField | Measure) -> bool:
        column = f"{item.entity.name}.{item.column}" if isinstance(item, DataField) and item.column else ""
        return self._is_named(item.full_name) or self._is_named(column) or self._is_named(item.entity.name)

    def _is_named(self, full_name: str) -> bool:
        return not self._hidden.isdisjoint([full_name.lower(), full_name.lower().rpartition(".")[2]])

    def hides(self, item: DataField | Measure | Link) -> bool:
        if not self._hidden:
            return False
        if isinstance(item, Link):
            return self._is_named(item.full_name) or self._is_named(item.target.name)
        return any(derives(item, source) for source in self._hidden_items)

    def shows(self, reference: Reference) -> bool:
        """An entity is shown by its label, or else its key."""
        entity = reference.entity
        item = reference.item or entity.label
        return not any(map(self.hides, reference.path)) and not (
            self.hides(item) if item else any(map(self.hides, entity.key))
        )

    def require(self, reference: Reference) -> Reference:
        if not self.shows(reference):
            raise QueryError("hidden", code="FIELD_HIDDEN", name=reference.name)
        return reference

    def entity(self, name: str) -> Reference:
        """An entity, perhaps at the end of a path."""
        reference = self._resolve(name, measures_first=False, links_first=True)
        if reference.item:
            raise self._unknown(name, "entities", list(self.model.entities))
        if any(map(self.hides, reference.path)) or self.hides(reference.entity.count):
            raise QueryError("hidden", code="FIELD_HIDDEN", name=name)
        return reference

    def reference(self, name: str, *, measures_first: bool = False) -> Reference:
        """Where a field and a measure share a name, `measures_first` chooses."""
        if "/" in name or _CALL.fullmatch(name.strip()):
            measure = self.measure(name)
            return Reference(measure.entity, (), measure)
        return self.require(self._resolve(name, measures_first=measures_first))

    def measure(self, name: str) -> Measure:
        name = name.strip()
        if name.count("/") == 1:
            above, below = map(self.measure, name.split("/"))
            if not all(part.picks is None or part.picks.type == "number" for part in (above, below)):
                raise QueryError("not_a_number", name=name)
            currency = "" if below.currency else above.currency
            return Measure(
                entity=above.entity, name="", full_name=name, function="ratio", parts=(above, below), currency=currency
            )
        if call := _CALL.fullmatch(name):
            return self._made_measure(name, call[1].replace("avg", "average"), call[2])
        if measure := self.require(self._resolve(name, measures_first=True)).measure:
            return measure
        raise self._unknown(name, "measures", [each.full_name for each in self.measures()])

    def _made_measure(self, name: str, function: str, argument: str) -> Measure:
        of = self.require(self._resolve(argument, measures_first=False))
        allowed = {"min": ("number", "time"), "max": ("number", "time")}.get(function, ("number",))
        if of.measure or (function != "distinct" and not (of.field and of.field.type in allowed)):
            raise QueryError("not_a_number", name=argument)
        currency = of.field.currency if of.field and function != "distinct" else ""
        return Measure(entity=of.root, name="", full_name=name, function=function, of=of, currency=currency)

    def predicate(self, written: FieldFilter) -> Predicate:
        listed = written.value if isinstance(written.value, list) else [written.value]
        op, values = written.op, tuple(listed)
        if op in ("=", "!=") and written.value is None:
            op = "empty" if op == "=" else "not_empty"
        if op in ("empty", "not_empty"):
            values = ()
        elif (
            not (all(isinstance(value, str | int | float) for value in values) or (op, values) == ("in", ZERO_OR_NULL))
            or len(values) > MOST_VALUES
            or (len(values) != 1 and op not in ("=", "!=", "in", "not_in"))
        ):
            raise QueryError("bad_value", name=written.field, value=str(written.value)[:80])
        per = self.entity(written.per).entity if written.per else None
        return Predicate(self.reference(written.field, measures_first=bool(per)), op, values, per)

    def measures(self) -> Iterator[Measure]:
        return (item for item in self.model.items() if isinstance(item, Measure) and not self.hides(item))

    def fields(self) -> Iterator[DataField]:
        return (item for item in self.model.items() if isinstance(item, DataField) and not self.hides(item))

    def _resolve(self, name: str, *, measures_first: bool, links_first: bool = False) -> Reference:
        first, *rest = name.strip().split(".")
        if first not in self.model.entities and not rest:
            named = [item for item in self.model.items() if item.name == first and not self.hides(item)]
            if len({item.entity for item in named}) == 1:
                first, rest = named[0].entity.name, [first]
        if first not in self.model.entities or len(rest) > _MOST_LINKS:
            raise self._unknown(name, "entities", list(self.model.entities))
        reference = Reference(self.model.entities[first])
        for position, part in enumerate(rest, 1):
            entity = reference.entity
            items: dict[str, DataField | Measure] = {**entity.measures, **entity.fields}
            items |= entity.measures if measures_first else {}
            if position == len(rest) and part in items and not (links_first and part in entity.links):
                return Reference(reference.root, reference.path, items[part])
            if part not in entity.links:
                raise self._unknown(name, "names", self._names_of(entity))
            reference = Reference(reference.root, (*reference.path, entity.links[part]))
        return reference

    def _names_of(self, entity: DataEntity) -> list[str]:
        items: list[DataField | Measure | Link] = [*entity.fields.values(), *entity.measures.values()]
        return [item.full_name for item in (*items, *entity.links.values()) if not self.hides(item)]

    def _unknown(self, name: str, kind: str, known: list[str]) -> QueryError:
        meant = nearest(name, known)
        listed = sorted(dict.fromkeys(known), key=lambda each: each != meant)[:_MOST_LISTED]
        return QueryError(f"unknown_{kind}", name=name[:80], known=", ".join(listed))
