"""Teaches a language model the names in the data model, through the tools' schemas. It holds no stored value."""

from functools import cache
from typing import Any

from reachbot_domains.data.model import DataEntity, DataField, Measure
from reachbot_domains.data.names import ColumnsOf, columns_of, derives
from reachbot_domains.data.settings import DataSettings
from reachbot_domains.data.source import ModelledDatabase

_MOST_WORDS = 3


def tailor(_: DataSettings, source: ModelledDatabase) -> dict[str, dict[str, Any] | None]:
    """The core shows each person's model only those of `x-fields` that are not hidden, or derived from what is."""
    model = source.model
    items = [item for item in model.items() if item is not item.entity.count]
    fields = {entity.name: _entity(entity) for entity in model.entities.values()}
    fields |= {link.full_name: _described(f"link to {link.target.name}", link.words) for link in model.links()}
    fields |= {item.full_name: _described(_kind(item), item.words) for item in items if isinstance(item, DataField)}
    for measure in (item for item in items if isinstance(item, Measure)):
        kind = f"measure: {_kind(measure)}" + (", the default for top or biggest" * (measure is model.default_measure))
        also = f"{fields[measure.full_name]}; " if measure.full_name in fields else ""
        fields[measure.full_name] = also + _described(kind, measure.words)
    columns = cache(columns_of)  # Every pair of items is compared.
    sources = {item.full_name: _sources(item, items, columns) for item in items}
    names = {"x-fields": fields, "x-derives": {name: each for name, each in sources.items() if each}}
    has_mine = any(entity.mine for entity in model.entities.values())
    return {"measures": names, "entity": names, **({} if has_mine else {"mine": None})}


def _entity(entity: DataEntity) -> str:
    return _described("entity" + ", has a time for periods" * bool(entity.time), entity.words)


def _kind(item: DataField | Measure) -> str:
    return f"{item.type if isinstance(item, DataField) else item.function} {item.currency}".strip()


def _described(kind: str, words: tuple[str, ...]) -> str:
    return f"{kind} ({', '.join(words[:_MOST_WORDS])})" if words else kind


def _sources(item: DataField | Measure, items: list[DataField | Measure], columns: ColumnsOf) -> list[str]:
    names = [other.full_name for other in items if derives(item, other, columns)]
    if isinstance(item, DataField) and item.column:
        names.append(f"{item.entity.name}.{item.column}")
    return [name for name in dict.fromkeys(names) if name != item.full_name]
