"""A file's rows before its headings are known, and the errors of reading them."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from reachbot._types.context import ToolError
from reachbot._types.phrases import in_each_language

MOST_SHEET_ROWS = 5000
MOST_TITLE_ROWS = 30
MOST_COLUMNS = 256
MOST_CELLS = 2_000_000
"""More than any file within the other limits has, so one with more is refused unread."""


class SheetCell(NamedTuple):
    text: str
    is_number: bool = False
    """The workbook holds a number, so a point in `text` is the decimal one."""
    currency: str = ""
    """The sign that the workbook shows beside it."""


@dataclass(frozen=True, slots=True)
class SheetRow:
    line: int
    cells: list[SheetCell]

    @property
    def filled(self) -> int:
        return sum(bool(cell.text) for cell in self.cells)

    def cell(self, index: int) -> SheetCell:
        return self.cells[index] if index < len(self.cells) else SheetCell("")


def file_error(entry: str, /, **values: object) -> ToolError:
    return ToolError(entry.upper(), in_each_language(f"files.{entry}", **values))


def filled_rows(rows: Iterable[SheetRow], most: int = MOST_SHEET_ROWS) -> list[SheetRow]:
    """Stops once it is plain that there are too many."""
    return list(islice((row for row in rows if row.filled), most + MOST_TITLE_ROWS + 2))


def trimmed(text: str) -> str:
    """Without the spaces and invisible marks that come along when text is copied."""
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip()


_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u202a\u202c\u202d\u2060\x1a")) | {0xA0: " "}
