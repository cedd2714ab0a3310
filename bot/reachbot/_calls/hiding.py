"""The guard's `hide`: takes fields out of a result, and withholds what cannot be masked."""

from collections.abc import Collection
from dataclasses import replace

from pydantic import JsonValue

from reachbot._calls.execution.tool_result import ToolResult
from reachbot._tools.rows import declared_table, is_rows
from reachbot._tools.spec import ToolSpec
from reachbot._types.phrases import in_each_language

_COUNTS = ("total", "page", "pages")


def is_hidden(path: str, hidden: Collection[str]) -> bool:
    """`phone` hides a field of that name at any depth, and `customer.phone` only the one under `customer`."""
    return any(f".{path}".casefold().endswith(f".{name}".casefold()) for name in hidden)


def without_hidden(value: JsonValue, hidden: Collection[str], path: str = "") -> JsonValue:
    if not hidden:
        return value
    if isinstance(value, list):
        return [without_hidden(item, hidden, path) for item in value]
    if not isinstance(value, dict):
        return value
    if not path and (table := declared_table(value)):
        columns = value["columns"]
        assert isinstance(columns, list)
        shown = {column.name for column in table.columns if not is_hidden(column.name, hidden)}
        kept = [column for column in columns if isinstance(column, dict) and column["name"] in shown]
        return {**value, "columns": [*kept], "rows": without_hidden(value["rows"], hidden)}
    # Beside a page of rows, `total` counts them, and is not the rows' own field of that name.
    is_a_page = not path and "page" in value and any(is_rows(item, empty=True) for item in value.values())
    return {
        name: without_hidden(item, hidden, f"{path}.{name}")
        for name, item in value.items()
        if not is_hidden(f"{path}.{name}", hidden) or (is_a_page and name in _COUNTS and isinstance(item, int))
    }


def visible(tool: ToolSpec | None, ending: ToolResult, hidden: Collection[str]) -> ToolResult:
    """A tool's own error text may quote a hidden field, so only its code is shown."""
    if not hidden:
        return ending
    if ending.own_words and not (tool and tool.restrict):
        return replace(ending, message=in_each_language("guard.error_withheld", code=ending.code))
    return replace(ending, result=without_hidden(ending.result, hidden))
