"""A tool's result: checked, cut to its chosen fields and masked, before anyone sees it."""

import asyncio
from collections.abc import Collection

from jsonschema.exceptions import best_match
from pydantic import JsonValue
from pydantic_core import PydanticSerializationError, to_json

from reachbot._audit.entries import masked
from reachbot._observe.logs import tool_log
from reachbot._tools.registry import schema_validator
from reachbot._tools.rows import declared_table
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import BackendError
from reachbot._types.phrases import in_each_language

_COUNTS = ("total", "page", "rows_affected", "truncated")
_CHECKED_ON_THE_LOOP = 20_000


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
        if size > self._tool.largest_result * 1024 * 1024:
            raise self._bad(f"it is over {self._tool.largest_result} MiB")
        return self._shaped(result) if size < _CHECKED_ON_THE_LOOP else await asyncio.to_thread(self._shaped, result)

    def _shaped(self, result: JsonValue) -> JsonValue:
        if self._validator and (error := best_match(self._validator.iter_errors(result))):
            raise self._bad(f"it breaks `returns` at {'/'.join(map(str, error.absolute_schema_path))}")
        if self._tool.fields:
            chosen = _chosen(result, self._tool.fields)
            if declared_table(result) and isinstance(result, dict):
                chosen = {**result, "rows": _chosen(result["rows"], self._tool.fields)}
            if _holds_any(result) and not _holds_any(chosen):
                tool_log.warning("the result of {} has none of its `fields`", self._tool.name)
            result = chosen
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


def _holds_any(value: JsonValue) -> bool:
    return any(value) if isinstance(value, list) else bool(value)


def rows_affected(result: JsonValue) -> int | None:
    count = result.get("rows_affected") if isinstance(result, dict) else None
    return count if isinstance(count, int) else None
