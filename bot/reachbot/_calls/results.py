"""A tool's result: checked before anyone sees it, and cut down before a model does."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from jsonschema.exceptions import best_match
from pydantic import JsonValue
from pydantic_core import PydanticSerializationError, to_json

from reachbot._audit.entries import masked
from reachbot._observe.logs import tool_log
from reachbot._tools.registry import schema_validator
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import BackendError
from reachbot._types.phrases import in_each_language

ROWS = 5
_COUNTS = ("total", "page", "rows_affected", "truncated")
_LARGEST_RESULT = 10 * 1024 * 1024
_CHECKED_ON_THE_LOOP = 20_000
_EXCERPT_BYTES = 1900
_TEXT_PAGE = 1500
# Longest text in a row, and most fields in it, from generous to tight.
_SQUEEZES = ((2000, 200), (300, 40), (100, 20), (40, 10), (24, 5))


class ResultChecker:
    def __init__(self, tool: ToolSpec) -> None:
        self._tool = tool
        self._validator = schema_validator(tool.returns) if tool.returns else None

    async def checked(self, result: JsonValue) -> JsonValue:
        """The result with only its chosen fields, and sensitive ones masked. Raises `BackendError`."""
        try:
            size = len(to_json(result))
        except PydanticSerializationError:
            raise self._bad("it is not valid Unicode") from None
        if size > _LARGEST_RESULT:
            raise self._bad("it is over 10 MiB")
        return self._shaped(result) if size < _CHECKED_ON_THE_LOOP else await asyncio.to_thread(self._shaped, result)

    def _shaped(self, result: JsonValue) -> JsonValue:
        if self._validator and (error := best_match(self._validator.iter_errors(result))):
            raise self._bad(f"it breaks `returns` at {'/'.join(map(str, error.absolute_schema_path))}")
        if self._tool.fields:
            result = _chosen(result, self._tool.fields)
        return masked(result, self._tool.sensitive) if self._tool.sensitive else result

    def _bad(self, reason: str) -> BackendError:
        tool_log.error("the result of {} was dropped: {}", self._tool.name, reason)
        return BackendError("BAD_RESULT", in_each_language("calls.bad_result", tool=self._tool.name), may_have_run=True)


def _chosen(value: JsonValue, fields: Collection[str], *, in_row: bool = False) -> JsonValue:
    """Keep the named fields of the result and of its rows, the way to those rows, and what paging needs."""
    if isinstance(value, list):
        return [_chosen(row, fields, in_row=True) for row in value]
    if not isinstance(value, dict):
        return value
    kept: dict[str, JsonValue] = {}
    for key, item in value.items():
        if key in fields or (not in_row and key in _COUNTS and isinstance(item, int)):
            kept[key] = item
        elif not in_row and isinstance(item, dict) and (inner := _chosen(item, fields)):
            kept[key] = inner
        elif not in_row and isinstance(item, list) and all(isinstance(row, dict) for row in item):
            rows = [_chosen(row, fields, in_row=True) for row in item]
            if any(rows) or not rows:
                kept[key] = rows
    return kept


def rows_affected(result: JsonValue) -> int | None:
    count = result.get("rows_affected") if isinstance(result, dict) else None
    return count if isinstance(count, int) else None


@dataclass(slots=True)
class Excerpt:
    """One page of a result: 5 rows of each list, or a stretch of each long text."""

    page: int
    value: JsonValue = None
    total: int | None = None
    """The length of the longest list that was cut."""
    more: bool = False
    _longest_text: int = 0
    _most_fields: int = 0

    @classmethod
    def of(cls, result: JsonValue, page: int = 1) -> "Excerpt":
        for longest_text, most_fields in _SQUEEZES:
            excerpt = cls(page, _longest_text=longest_text, _most_fields=most_fields)
            excerpt.value = excerpt._paged(result)
            if len(to_json(excerpt.value)) <= _EXCERPT_BYTES:
                break
        return excerpt

    def _paged(self, value: JsonValue) -> JsonValue:
        if isinstance(value, dict):
            return {key: self._paged(item) for key, item in islice(value.items(), 4 * self._most_fields)}
        if isinstance(value, str) and len(value) > _TEXT_PAGE:
            self.more |= len(value) > self.page * _TEXT_PAGE
            return value[(self.page - 1) * _TEXT_PAGE : self.page * _TEXT_PAGE]
        if not isinstance(value, list):
            return value
        if len(value) > ROWS:
            self.total = max(self.total or 0, len(value))
            self.more |= len(value) > self.page * ROWS
            value = value[(self.page - 1) * ROWS : self.page * ROWS]
        return [self._squeezed(row) for row in value]

    def _squeezed(self, value: JsonValue) -> JsonValue:
        if isinstance(value, dict):
            kept = {key: self._squeezed(item) for key, item in islice(value.items(), self._most_fields)}
            return kept if len(kept) == len(value) else {**kept, "…": f"{len(value) - len(kept)} more fields"}
        if isinstance(value, list):
            rest = [f"… {len(value) - ROWS} more"] if len(value) > ROWS else []
            return [*map(self._squeezed, value[:ROWS]), *rest]
        if isinstance(value, str) and len(value) > self._longest_text:
            return value[: self._longest_text] + "…"
        return value
