"""A watch's condition: one value of a read's result, and what it is waiting for."""

from typing import Literal

from pydantic import BaseModel, JsonValue

from reachbot._tools.rows import as_text, declared_table
from reachbot._types.phrases import plain
from reachbot._types.text import Language, caseless

CHECKS = "*/5 * * * *"
WATCH_LIFE = 7 * 86400.0


class WatchCondition(BaseModel, frozen=True):
    field: str
    """A key of `values_in`."""
    label: str
    op: Literal["gt", "gteq", "lt", "in", "notin"]
    value: float | tuple[str, ...]
    shown: str
    """The value as the person would put it."""
    expires: float

    def words(self, language: Language) -> str:
        return plain(f"watches.when_{self.op}", language, label=self.label, value=self.shown)

    def holds(self, result: JsonValue) -> bool:
        if (present := values_in(result).get(self.field)) is None:
            return False
        if isinstance(self.value, tuple):
            return (caseless(as_text(present)) in self.value) == (self.op == "in")
        if not isinstance(present, int | float):
            return False
        return {"gt": present > self.value, "gteq": present >= self.value, "lt": present < self.value}[self.op]


def values_in(result: JsonValue, path: str = "") -> dict[str, JsonValue]:
    """A result's single values by their dotted path. A list has none, except that a table's only row is one thing."""
    if table := declared_table(result):
        only = (
            zip((column.name for column in table.columns), table.rows[0], strict=True) if len(table.rows) == 1 else ()
        )
        return {"total": table.total, **dict(only)}
    if isinstance(result, list):
        return {} if path else {"total": len(result)}
    if not isinstance(result, dict):
        return {path: result}
    return {
        key: value
        for name, item in result.items()
        for key, value in values_in(item, f"{path}.{name}".lstrip(".")).items()
    }
