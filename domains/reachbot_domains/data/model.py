"""The data model: entities with fields and measures, and the links between them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from reachbot_domains.data.arguments import Operator
from reachbot_domains.data.settings import FieldType

Storage: TypeAlias = Literal["text", "number", "real", "boolean", "date", "timestamp", "utc", "other"]
"""How the database holds a value. `utc` is SQLite text that names its offset."""

SQL_WORD = re.compile(r"""'(?:[^']|'')*'|"([^"]+)"|`([^`]+)`|\[([^\]]+)\]|([^\W\d][\w$]*)(?![\w$]|\s*\()""")
"""A string or a name in SQL. Only a name fills a group."""


@dataclass(eq=False, kw_only=True)
class DataField:
    """A value that each row has. Inspecting the database fills in what the model leaves out."""

    entity: "DataEntity" = field(repr=False)
    name: str
    column: str | None = None
    sql: str | None = None
    type: FieldType = "text"
    typed: bool = False
    """The model gives its type."""
    storage: Storage = "other"
    in_text: bool = False
    """A time that the database holds as text."""
    nullable: bool = True
    currency: str = ""
    words: tuple[str, ...] = ()
    values: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    caseless: bool = False
    """Row rules match it whatever its case, as the `bind` rules of orders do."""

    @property
    def full_name(self) -> str:
        return f"{self.entity.name}.{self.name}"

    @property
    def reads(self) -> frozenset[str]:
        """The names in its SQL, in lower case."""
        if self.column:
            return frozenset([self.column.lower()])
        names = {found[found.lastindex].lower() for found in SQL_WORD.finditer(self.sql or "") if found.lastindex}
        return frozenset(names)


@dataclass(frozen=True, eq=False, kw_only=True)
class Measure:
    """A number worked out over many rows."""

    entity: "DataEntity" = field(repr=False)
    name: str
    full_name: str
    function: str
    """`count`, or one of the settings' `FUNCTIONS`."""
    of: "Reference | None" = None
    parts: tuple["Measure", ...] = ()
    """Of a ratio."""
    where: tuple["Predicate", ...] = ()
    currency: str = ""
    words: tuple[str, ...] = ()

    @property
    def leaves(self) -> tuple["Measure", ...]:
        """What the database must aggregate for it."""
        return tuple(leaf for part in self.parts for leaf in part.leaves) or (self,)

    @property
    def counts(self) -> bool:
        return self.function in ("count", "distinct")

    @property
    def is_total(self) -> bool:
        """It has a share, and is 0 over no rows."""
        return self.counts or self.function == "sum"

    @property
    def picks(self) -> DataField | None:
        """The field of which it is one value."""
        return self.of.field if self.of and self.function in ("min", "max") else None


@dataclass(frozen=True, eq=False, kw_only=True)
class Link:
    name: str
    source: "DataEntity" = field(repr=False)
    target: "DataEntity" = field(repr=False)
    by: tuple[DataField, ...]
    words: tuple[str, ...] = ()

    @property
    def full_name(self) -> str:
        return f"{self.source.name}.{self.name}"


LinkPath: TypeAlias = tuple[Link, ...]


@dataclass(eq=False, kw_only=True)
class DataEntity:
    name: str
    table: str
    schema: str | None = None
    words: tuple[str, ...] = ()
    key: tuple[DataField, ...] = field(default=(), repr=False)
    label: DataField | None = field(default=None, repr=False)
    time: "Reference | None" = field(default=None, repr=False)
    """As the model gives it. `routes.time_of` also looks at the parents."""
    links: dict[str, Link] = field(default_factory=dict, repr=False)
    fields: dict[str, DataField] = field(default_factory=dict, repr=False)
    measures: dict[str, Measure] = field(default_factory=dict, repr=False)
    mine: tuple[tuple["Reference", str], ...] = field(default=(), repr=False)
    columns: frozenset[str] = field(default=frozenset(), repr=False)
    """Of the table, in lower case, once it has been inspected."""

    @property
    def count(self) -> Measure:
        return self.measures["count"]

    @cached_property
    def ancestors(self) -> dict["DataEntity", list[LinkPath]]:
        """Every path to each entity that this one links to, shortest first. It reaches itself by the empty path."""
        found: dict[DataEntity, list[LinkPath]] = {self: [()]}
        level: list[LinkPath] = [()]
        while level:
            level = [
                (*path, link)
                for path in level
                for link in (path[-1].target if path else self).links.values()
                if link.target is not self and all(link.target is not step.target for step in path)
            ]
            for path in level:
                found.setdefault(path[-1].target, []).append(path)
        return found


@dataclass(frozen=True, slots=True)
class Reference:
    """What a name such as `orders.customer.country` means. With no `item`, it is the entity that the path ends at."""

    root: DataEntity
    path: LinkPath = ()
    item: DataField | Measure | None = None

    @property
    def entity(self) -> DataEntity:
        return self.path[-1].target if self.path else self.root

    @property
    def field(self) -> DataField | None:
        return self.item if isinstance(self.item, DataField) else None

    @property
    def measure(self) -> Measure | None:
        return self.item if isinstance(self.item, Measure) else None

    @property
    def name(self) -> str:
        if self.measure:
            return self.measure.full_name
        return ".".join([self.root.name, *(link.name for link in self.path), *([self.item.name] if self.item else [])])

    def at(self, item: DataField | None) -> "Reference":
        return Reference(self.root, self.path, item)


@dataclass(frozen=True, slots=True)
class Predicate:
    """A filter whose names have been resolved. One on an entity tests its key."""

    reference: Reference
    op: Operator
    values: tuple[Any, ...] = ()
    per: DataEntity | None = None


@dataclass(eq=False)
class DataModel:
    entities: dict[str, DataEntity]
    default_measure: Measure | None = None

    def items(self) -> Iterator[DataField | Measure]:
        for entity in self.entities.values():
            yield from entity.fields.values()
            yield from entity.measures.values()

    def links(self) -> Iterator[Link]:
        for entity in self.entities.values():
            yield from entity.links.values()
