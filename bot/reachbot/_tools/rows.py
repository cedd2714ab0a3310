"""Finds the rows in a tool's result, and gives their columns types."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import JsonValue, TypeAdapter, ValidationError

from reachbot._types.tables import Column, ColumnType, Table
from reachbot._types.text import caseless

_DECLARED = TypeAdapter(Table)
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?")
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d{0,10})\.(\d{2,4})")
_CODE = re.compile(
    r"(?i:(?:^|[_. -])(?:id|no|number|code|sku|zip|phone|version|account))$|[a-z](?:I[dD]|No|Number|Code|Version)$"
)
_SAYS_THERE_IS_MORE = re.compile(
    r"truncated|has_?(?:more|next(?:_?page)?)|(?:@odata\.)?next_?(?:cursor|page|page_?token|token|link|url)?",
    re.IGNORECASE,
)
_WIDEST = 200
_ABOUT_PAGES = ("meta", "metadata", "pagination", "paging", "page_info", "pageInfo", "links", "response_metadata")
_OF_A_PAGE = ("rows", "results", "records", "data", "page", "pages", "truncated", "next", "has_more", "offset", "limit")


def table_of(result: JsonValue, *, paged: bool = False) -> Table | None:
    """The `Table` that a tool returned, or one made of its list of objects."""
    if table := declared_table(result):
        return table
    if (found := rows_in(result)) is None:
        return None
    rows, holder = found
    total = holder.get("total")
    counts = isinstance(total, int) and not isinstance(total, bool) and total >= len(rows)
    # Beside the lines of an invoice, `total` is a sum. It counts rows only where they come in pages.
    in_pages = paged or not holder.keys().isdisjoint((*_OF_A_PAGE, *_ABOUT_PAGES))
    return replace(inferred_table(rows), total=total if counts and in_pages else len(rows))


def declared_table(result: JsonValue) -> Table | None:
    """A `Table` travels as JSON whose rows are objects, so that `fields`, masks and templates work on it."""
    if not (isinstance(result, dict) and "page_size" in result and is_rows(rows := result.get("rows"), empty=True)):
        return None
    try:
        table = _DECLARED.validate_python({**result, "rows": []})
    except ValidationError:
        return None
    assert isinstance(rows, list)
    objects = [row for row in rows if isinstance(row, dict)]
    columns = [column for column in table.columns if not objects or column.name in objects[0]]
    return replace(table, columns=columns, rows=[[_cell(row.get(c.name)) for c in columns] for row in objects])


def rows_in(result: JsonValue) -> tuple[list[dict[str, Any]], Mapping[str, Any]] | None:
    """The result's main list of objects, and the object that holds it."""
    if isinstance(result, list):
        return ([row for row in result if isinstance(row, dict)], {}) if is_rows(result, empty=True) else None
    if not isinstance(result, dict):
        return None
    inner = [(name, found) for name, value in result.items() if (found := rows_in(value))]
    if not inner:
        return None
    _, (rows, holder) = max(inner, key=lambda each: (each[0] == "rows", len(each[1][0])))
    about_pages = {
        key: item for each in _ABOUT_PAGES if isinstance(part := result.get(each), dict) for key, item in part.items()
    }
    return rows, {**about_pages, **result, **holder}


def says_more(result: JsonValue) -> bool:
    """The tool says that it has rows beyond these."""
    holder = (rows_in(result) or ([], {}))[1]
    return any(value and _SAYS_THERE_IS_MORE.fullmatch(key) for key, value in holder.items())


def is_rows(value: object, *, empty: bool = False) -> bool:
    return isinstance(value, list) and (empty or bool(value)) and all(isinstance(row, dict) for row in value)


def inferred_table(rows: Sequence[Mapping[str, Any]], headings: Mapping[str, str] | None = None) -> Table:
    """Of the fields in `headings`, or of all. A field that no row has is left out."""
    present = dict.fromkeys((name for row in rows for name in row), "")
    names = [name for name in headings or present if name in present][:_WIDEST]
    cells = [[_cell(row.get(name)) for name in names] for row in rows]
    columns = [
        Column(name=str(name), label=str((headings or {}).get(name, name)), type=_type_of(row[at] for row in cells))
        for at, name in enumerate(names)
    ]
    for at, column in enumerate(columns):
        # Many APIs send money as text, such as "12.50", which would be sorted by its letters and never added up.
        if column.type == "text" and not is_a_code(column.name) and (places := _places(row[at] for row in cells)):
            columns[at] = replace(column, type="number", decimals=places)
            for row in cells:
                row[at] = float(str(row[at])) if row[at] else None
    return Table(columns=columns, rows=cells)


def is_a_code(name: str) -> bool:
    """Whether a column of this name holds identifiers, though they may look like figures."""
    return _CODE.search(name) is not None


def column_named(words: str, columns: Sequence[Column]) -> Column | None:
    """The only one that has these words as its heading or name, or else in them."""

    def spellings(column: Column) -> set[str]:
        return {caseless(each).replace("_", " ") for each in (column.heading, column.name, column.name.split(".")[-1])}

    typed = caseless(words).replace("_", " ")
    exact = [each for each in columns if typed in spellings(each) or typed.removesuffix("s") in spellings(each)]
    partly = [each for each in columns if any(typed in spelling for spelling in spellings(each))]
    return next((found[0] for found in (exact, partly) if len(found) == 1), None)


def sorted_by(table: Table, sort: str) -> Table:
    """`sort` is a column's name, after `-` for the largest first. Empty cells come last. Raises `ValueError`."""
    at = [column.name for column in table.columns].index(sort.removeprefix("-"))
    kind = table.columns[at].type

    def key(row: Sequence[Any]) -> tuple[float, str]:
        if kind == "number" and isinstance(row[at], int | float):
            return row[at], ""
        if kind == "time" and _is_time(row[at]):
            moment = datetime.fromisoformat(row[at])
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), ""
        return 0, re.sub(r"\d+", lambda digits: digits[0].zfill(24), str(row[at]).casefold())  # So 9 is before 10.

    filled = sorted((row for row in table.rows if row[at] is not None), key=key, reverse=sort.startswith("-"))
    return replace(table, rows=[*filled, *(row for row in table.rows if row[at] is None)])


def as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    if isinstance(value, dict) and {"field", "op"} <= value.keys() <= {"field", "op", "value"}:
        return " ".join(as_text(value.get(key)) for key in ("field", "op", "value")).strip()
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {as_text(item)}" for key, item in value.items()) + "}"
    return "" if value is None else str(value)


def _cell(value: object) -> object:
    return value if value is None or isinstance(value, str | int | float) else as_text(value)


def _places(cells: Iterable[object]) -> int | None:
    """How many decimals they have, if all are numbers written with the same count."""
    found = set()
    for cell in cells:
        if cell not in (None, ""):
            if not (isinstance(cell, str) and (number := _DECIMAL.fullmatch(cell))):
                return None
            found.add(len(number[1]))
    return found.pop() if len(found) == 1 else None


def _type_of(cells: Iterable[object]) -> ColumnType:
    filled = [cell for cell in cells if cell is not None]
    if not filled:
        return "text"
    if all(isinstance(cell, bool) for cell in filled):
        return "boolean"
    if all(isinstance(cell, int | float) and not isinstance(cell, bool) for cell in filled):
        return "number"
    return "time" if all(map(_is_time, filled)) else "text"


def _is_time(cell: object) -> bool:
    try:
        return isinstance(cell, str) and bool(_TIME.fullmatch(cell) and datetime.fromisoformat(cell))
    except ValueError:
        return False
