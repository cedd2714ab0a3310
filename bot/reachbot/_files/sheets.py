"""A spreadsheet or list that a person sent, as columns of text."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import PurePath

from reachbot._files import amounts
from reachbot._files.headings import heading_index, is_only_notes
from reachbot._files.rows import MOST_SHEET_ROWS, SheetCell, SheetRow, file_error
from reachbot._types.defaults import LARGEST_FILE
from reachbot._types.messages import File
from reachbot._types.spreadsheet import XLSX

_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls"}
_MEDIA_TYPES = {"text/csv", "text/tab-separated-values", "text/plain", "application/vnd.ms-excel", XLSX}
_ZIP, _COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True, slots=True)
class SheetColumn:
    heading: str
    """Empty if the file has none."""
    cells: list[str]
    """One for each row, trimmed. A workbook's numbers are plain digits, and its dates are ISO 8601."""
    lines: list[int] = field(default_factory=list, compare=False, repr=False)
    numbers: dict[int, str] = field(default_factory=dict, compare=False, repr=False)
    """The rows that a workbook holds as numbers, each with the currency sign that it shows, or ""."""


@dataclass(frozen=True, slots=True)
class Sheet:
    """The table in a file, without its titles and empty rows. A row of totals is a row like any other."""

    columns: list[SheetColumn]
    lines: list[int] = field(default_factory=list)
    """Each row's line number in the file."""
    hidden_rows: int = 0
    """How many were left out because they are hidden or filtered out. The person must be told."""


def is_sheet(file: File) -> bool:
    """Platforms give media types carelessly, so one counts only for a name with no suffix."""
    suffix = PurePath(file.name.strip()).suffix.lower()
    return suffix in _SUFFIXES if suffix else file.media_type.partition(";")[0].strip().lower() in _MEDIA_TYPES


def read_sheet(file: File) -> Sheet:
    """It blocks. Raises `ToolError`."""
    file = replace(file, name=file.name[:100])
    if len(file.content) > LARGEST_FILE:
        raise file_error("file_too_large", name=file.name, most=LARGEST_FILE >> 20)
    rows, hidden_rows = _rows(file)
    index = heading_index(rows)
    heading, body = (None, rows) if index is None else (rows[index], rows[index + 1 :])
    if len(body) > MOST_SHEET_ROWS:
        raise file_error("too_many_rows", name=file.name)
    body = [row for row in body if heading is None or row.cells != heading.cells]  # Repeated on each printed page.
    if not body:
        raise file_error("rows_hidden" if hidden_rows else "file_empty", name=file.name)
    if not file.content.startswith((_ZIP, _COMPOUND_FILE)):
        body = _as_a_column(body[0]) if len(rows) == 1 else body
        _check_widths(heading, body, file.name)
    lines = [row.line for row in body]
    columns = [
        _column(heading.cell(place).text if heading else "", [row.cell(place) for row in body], lines)
        for place in range(max(len(row.cells) for row in rows))
    ]
    return Sheet([column for column in columns if column.heading or any(column.cells)], lines, hidden_rows)


def read_amounts(column: SheetColumn) -> list[Decimal | None]:
    """None for a cell that is empty or is no sum. Raises `ToolError` if the sums can be read in two ways."""
    return amounts.read_sums(column.heading, _numbered(column))


def read_currency(column: SheetColumn) -> str:
    """The sign, word or code that the sums or their heading state, for `is_in_currency`, or "". Raises `ToolError`."""
    return amounts.stated_currency(column.heading, _numbered(column))


def _numbered(column: SheetColumn) -> list[tuple[int, SheetCell]]:
    lines = column.lines or range(1, len(column.cells) + 1)
    return [
        (line, SheetCell(text, index in column.numbers, column.numbers.get(index, "")))
        for index, (line, text) in enumerate(zip(lines, column.cells, strict=True))
    ]


def _rows(file: File) -> tuple[list[SheetRow], int]:
    """By its content, since systems export text as .xls. The readers' libraries are slow to import."""
    if not file.content.startswith((_ZIP, _COMPOUND_FILE)):
        from reachbot._files.text_rows import text_rows

        return text_rows(file), 0
    from reachbot._files.workbooks import xls_sheets, xlsx_sheets

    sheets = xlsx_sheets(file) if file.content.startswith(_ZIP) else xls_sheets(file)
    sheets = [sheet for sheet in sheets if sheet.hidden_rows or not is_only_notes(sheet.rows)] or sheets
    if len(sheets) > 1:
        raise file_error("several_sheets", name=file.name, sheets=", ".join(sheet.name[:31] for sheet in sheets[:10]))
    return (sheets[0].rows, sheets[0].hidden_rows) if sheets else ([], 0)


def _as_a_column(row: SheetRow) -> list[SheetRow]:
    """A file that is only `SO-1, SO-2, SO-3` is a list."""
    cells = [cell for cell in row.cells if cell.text]
    shapes = {re.sub(r"\d+", "9", cell.text.lower()) for cell in cells}
    is_list = len(shapes) == 1 and (shapes != {"9"} or len({len(cell.text) for cell in cells}) == 1 < len(cells) - 1)
    return [SheetRow(row.line, [cell]) for cell in cells] if is_list else [row]


def _check_widths(heading: SheetRow | None, body: list[SheetRow], name: str) -> None:
    """An unquoted `1,234.50` moves the cells after it, and would be read as 1."""
    widths = Counter(len(row.cells) for row in body)
    usual = min(widths, key=lambda width: (-widths[width], width))
    width = len(heading.cells) if heading and len(heading.cells) > 1 else usual
    for row in body:
        if any(cell.text for cell in row.cells[width:]) or len(row.cells) > max(width, usual):
            raise file_error("extra_cells", name=name, line=row.line)


def _column(heading: str, cells: list[SheetCell], lines: list[int]) -> SheetColumn:
    numbers = {index: cell.currency for index, cell in enumerate(cells) if cell.is_number}
    return SheetColumn(" ".join(heading.split()), [cell.text for cell in cells], lines, numbers)
