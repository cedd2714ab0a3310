"""A result cut down to about 2 KB, a page at a time, for a model or a person."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from pydantic import JsonValue
from pydantic_core import to_json

ROWS = 5
_BYTES = 1850


class _Squeeze(NamedTuple):
    text_page: int
    text_in_row: int
    fields_in_row: int


_SQUEEZES = (
    _Squeeze(1800, 1800, 200),
    _Squeeze(1500, 300, 40),
    _Squeeze(550, 100, 20),
    _Squeeze(250, 40, 10),
    _Squeeze(100, 24, 6),
    _Squeeze(24, 12, 4),
)


@dataclass(slots=True)
class Excerpt:
    """Some rows of each list, and a stretch of each long text."""

    page: int
    rows: int
    _squeeze: _Squeeze
    value: JsonValue = None
    total: int | None = None
    """The length of the longest list that was cut."""
    more: bool = False

    @classmethod
    def of(cls, result: JsonValue, page: int = 1, *, rows: int = ROWS) -> "Excerpt":
        """Every page is squeezed as much as the first must be, so that the pages of a text join up."""
        for squeeze in _SQUEEZES:
            first = cls(1, rows, squeeze)._filled(result)
            if len(to_json(first.value)) <= _BYTES * rows / ROWS:
                break
        return first if page == 1 else cls(page, rows, squeeze)._filled(result)

    def _filled(self, result: JsonValue) -> "Excerpt":
        self.value = self._paged(result)
        return self

    def _paged(self, value: JsonValue) -> JsonValue:
        if isinstance(value, dict):
            kept = {key: self._paged(item) for key, item in islice(value.items(), 4 * self._squeeze.fields_in_row)}
            return _with_remainder(kept, value)
        if isinstance(value, str) and len(value) > (size := self._squeeze.text_page):
            self.more |= len(value) > self.page * size
            return value[(self.page - 1) * size : self.page * size]
        if not isinstance(value, list):
            return value
        if len(value) > self.rows:
            self.total = max(self.total or 0, len(value))
            self.more |= len(value) > self.page * self.rows
            value = value[(self.page - 1) * self.rows : self.page * self.rows]
        return [self._squeezed(row) for row in value]

    def _squeezed(self, value: JsonValue) -> JsonValue:
        if isinstance(value, dict):
            kept = {key: self._squeezed(item) for key, item in islice(value.items(), self._squeeze.fields_in_row)}
            return _with_remainder(kept, value)
        if isinstance(value, list):
            rest = [f"… {len(value) - ROWS} more"] if len(value) > ROWS else []
            return [*map(self._squeezed, value[:ROWS]), *rest]
        if isinstance(value, str) and len(value) > self._squeeze.text_in_row:
            return value[: self._squeeze.text_in_row] + "…"
        return value


def _with_remainder(kept: dict[str, JsonValue], whole: dict[str, JsonValue]) -> JsonValue:
    return kept if len(kept) == len(whole) else {**kept, "…": f"{len(whole) - len(kept)} more fields"}
