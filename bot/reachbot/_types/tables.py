"""Rows with typed columns: what a tool can return, and what a channel can draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from reachbot._types.text import escape_markdown

ColumnType: TypeAlias = Literal["text", "number", "boolean", "time"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Column:
    name: str
    label: str = ""
    """What a person calls it. The default is made from the name."""
    type: ColumnType = "text"
    unit: str = ""
    """Of a number: a currency, or `%`."""
    decimals: int | None = None
    """How many a number is shown with. The default is 2 for a currency, and otherwise as many as it has."""

    @property
    def heading(self) -> str:
        return self.label or self.name.replace("_", " ")

    @property
    def places(self) -> int | None:
        return 2 if self.decimals is None and self.unit not in ("", "%") else self.decimals

    def show(self, value: object) -> str:
        """A cell as plain text on one line."""
        if value is None:
            return ""
        if isinstance(value, bool):
            return "✓" if value else "✗"
        if not isinstance(value, int | float):
            return " ".join(str(value).split())
        if self.places is not None:
            digits = f"{value:,.{self.places}f}"
        else:  # With no separators, since it may be an identifier or a year.
            digits = str(value) if isinstance(value, int) else f"{value:.15g}"
        return f"{digits}%" if self.unit == "%" else f"{digits} {self.unit}".rstrip()


@dataclass(frozen=True, slots=True, kw_only=True)
class Table:
    """A tool that returns one gets paging, sorting, files and charts from the core. All its text is plain."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    """A value for each column. A channel gets times as ISO 8601 text."""
    total: int | None = None
    """How many rows there are in all, if more than these."""
    caption: str = ""
    """Said above it: what was counted."""
    note: str = ""
    """Said below it."""
    page_size: int = 10
    chart: bool = False
    """A chart reads better than the rows alone, so one is added where charts are installed."""

    def cells(self) -> list[list[str]]:
        """Each row as plain text."""
        return [[column.show(value) for column, value in zip(self.columns, row, strict=True)] for row in self.rows]


def table_markdown(table: Table) -> str:
    """For a channel that draws no tables, and for a reply's `text`."""

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(map(escape_markdown, cells)) + " |"

    headings = [" ".join(column.heading.split()) for column in table.columns]
    return "\n".join([line(headings), "|" + " --- |" * len(headings), *map(line, table.cells())])
