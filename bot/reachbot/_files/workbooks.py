"""The rows that a person sees in an .xlsx or .xls workbook."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, time
from decimal import Decimal
from io import BytesIO, StringIO
from typing import IO, Any
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

import xlrd
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import coordinate_to_tuple

from reachbot._files.rows import MOST_CELLS, MOST_COLUMNS, SheetCell, SheetRow, file_error, filled_rows, trimmed
from reachbot._types.context import ToolError
from reachbot._types.messages import File

_LARGEST_UNPACKED = 50 * 2**20
_MOST_TAGS = 1_500_000
"""5,000 rows of 50 columns take about a million."""
_SLOW_PARTS = ("styles.xml", "workbook.xml", "[Content_Types].xml", ".rels")
"""Each of their tags takes about ten times as long to read as a sheet's."""
_LAST_ROW = 2**20
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_SIGN_IN_A_FORMAT = re.compile(r'\[\$([^\]-]+)|\[[^\]]*\]|_.|"([^"]+)"|([$€£¥￥₹₩])')
_TRUE = ("1", "true")


@dataclass(slots=True)
class Worksheet:
    name: str
    rows: list[SheetRow] = field(default_factory=list)
    hidden_rows: int = 0


def xlsx_sheets(file: File) -> list[Worksheet]:
    return _read(_xlsx_sheets, file)


def xls_sheets(file: File) -> list[Worksheet]:
    if _ENCRYPTED in file.content:  # An .xlsx with a password is stored in the container of an .xls.
        raise file_error("file_locked", name=file.name)
    return _read(_xls_sheets, file)


def _read(sheets: Callable[[File], Iterator[Worksheet]], file: File) -> list[Worksheet]:
    try:
        return [sheet for sheet in sheets(file) if sheet.rows or sheet.hidden_rows]
    except ToolError:
        raise
    except Exception as error:  # noqa: BLE001 - on a damaged file, both libraries raise nearly any kind
        raise file_error("file_locked" if "encrypted" in str(error) else "file_broken", name=file.name) from None


@dataclass(slots=True)
class _Layout:
    """What openpyxl leaves out when it reads a sheet row by row."""

    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    uncalculated: dict[tuple[int, int], str] = field(default_factory=dict)
    last_row: int = 0
    written_rows: int = 0
    """Up to the last with a value, the empty ones included."""
    last_column: int = 0


def _xlsx_sheets(file: File) -> Iterator[Worksheet]:
    _check_unpacked_size(file)
    reader = ExcelReader(BytesIO(file.content), read_only=True, data_only=True, keep_links=False)
    reader.read()
    listed = list(reader.parser.find_sheets())
    if len({part.target for _, part in listed}) < len(listed):
        raise file_error("file_broken", name=file.name)
    for entry, part in listed:
        if entry.state == "visible" and "chartsheet" not in part.Type:
            with reader.archive.open(part.target) as xml:
                layout = _layout(xml)
            if layout.last_column > MOST_COLUMNS:
                raise file_error("too_many_columns", name=file.name, most=MOST_COLUMNS)
            if layout.written_rows * layout.last_column > MOST_CELLS:
                raise file_error("too_many_rows", name=file.name)
            sheet = Worksheet(entry.name)
            if layout.last_row:
                sheet.rows = filled_rows(_xlsx_rows(reader.wb[entry.name], layout, sheet))
            yield sheet


def _check_unpacked_size(file: File) -> None:
    """`ZipFile` reads no more of a part than the size that it declares."""
    with ZipFile(BytesIO(file.content)) as archive:
        parts = archive.infolist()
        if len(parts) > 2000 or sum(part.file_size for part in parts) > _LARGEST_UNPACKED:
            raise file_error("unpacks_too_large", name=file.name)
        tags = sum(
            archive.read(part).count(b"<") * (10 if part.filename.endswith(_SLOW_PARTS) else 1) for part in parts
        )
    if tags > _MOST_TAGS:
        raise file_error("unpacks_too_large", name=file.name)


def _layout(xml: IO[bytes]) -> _Layout:
    layout, line, written = _Layout(), 0, 0
    for _, element in iterparse(xml):
        tag = element.tag.rpartition("}")[2]
        if tag == "col" and element.get("hidden") in _TRUE:
            first, last = int(element.attrib["min"]), int(element.attrib["max"])
            layout.hidden_columns.update(range(max(first, 1), min(last, MOST_COLUMNS) + 1))
        elif tag == "row":
            line = int(element.get("r", line + 1))
            if line > _LAST_ROW:
                raise ValueError("no workbook has such a row")
            _note_row(layout, line, element)
            written += 1
            if layout.last_row == line:
                layout.written_rows = written
            element.clear()
    return layout


def _note_row(layout: _Layout, line: int, row: Element) -> None:
    if row.get("hidden") in _TRUE or float(row.get("ht", 1)) == 0:
        layout.hidden_rows.add(line)
    column = 0
    for cell in row:
        column = coordinate_to_tuple(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
        if not len(cell):
            continue
        layout.last_row, layout.last_column = max(layout.last_row, line), max(layout.last_column, column)
        parts = {part.tag.rpartition("}")[2]: part.text for part in cell}
        if "f" in parts and not parts.get("v") and cell.get("t") != "str":
            layout.uncalculated[line, column] = f"={parts['f'] or ''}"


def _xlsx_rows(source: Any, layout: _Layout, sheet: Worksheet) -> Iterator[SheetRow]:
    """The size that a sheet states is often wrong, so the one that was counted is used."""
    rows = source.iter_rows(min_row=1, min_col=1, max_row=layout.last_row, max_col=layout.last_column)
    formulas = {line for line, _ in layout.uncalculated}
    empty = None
    for line, row in enumerate(rows, 1):
        if row is empty or (line not in formulas and all(cell.value is None for cell in row)):
            empty = row
        elif line in layout.hidden_rows:
            sheet.hidden_rows += 1
        else:
            cells = [
                _cell(layout.uncalculated.get((line, column), cell.value), cell.number_format or "")
                for column, cell in enumerate(row, 1)
                if column not in layout.hidden_columns
            ]
            yield SheetRow(line, cells)


def _xls_sheets(file: File) -> Iterator[Worksheet]:
    options = {"formatting_info": True, "ragged_rows": True, "on_demand": True}
    with xlrd.open_workbook(file_contents=file.content, logfile=StringIO(), **options) as book:
        for index in range(book.nsheets):
            if not (source := book.sheet_by_index(index)).visibility:
                sheet = Worksheet(source.name)
                sheet.rows = filled_rows(_xls_rows(book, source, sheet))
                yield sheet
            book.unload_sheet(index)


def _xls_rows(book: Any, source: Any, sheet: Worksheet) -> Iterator[SheetRow]:
    hidden_columns = {index for index, column in source.colinfo_map.items() if column.hidden}
    for index in range(source.nrows):
        if all(value == "" for value in source.row_values(index)):
            continue
        if index in source.rowinfo_map and source.rowinfo_map[index].hidden:
            sheet.hidden_rows += 1
        else:
            shown = (cell for column, cell in enumerate(source.row(index)) if column not in hidden_columns)
            yield SheetRow(index + 1, [_xls_cell(book, cell) for cell in shown])


def _xls_cell(book: Any, cell: Any) -> SheetCell:
    match cell.ctype:
        case xlrd.XL_CELL_DATE:
            return _cell(xlrd.xldate_as_datetime(cell.value, book.datemode))
        case xlrd.XL_CELL_BOOLEAN:
            return _cell(bool(cell.value))
        case xlrd.XL_CELL_ERROR:
            return _cell(xlrd.error_text_from_code[cell.value])
        case xlrd.XL_CELL_NUMBER if shown := book.format_map.get(book.xf_list[cell.xf_index].format_key):
            return _cell(cell.value, shown.format_str or "")
    return _cell(cell.value)


def _cell(value: object, number_format: str = "") -> SheetCell:
    if isinstance(value, datetime):
        return SheetCell(str(value.date() if value.time() == time() else value.replace(microsecond=0)))
    if isinstance(value, bool):
        return SheetCell(str(value).upper())
    if not isinstance(value, int | float):
        return SheetCell("" if value is None else trimmed(str(value)))
    # Excel shows 15 digits, which hides the error of binary fractions.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    if "%" in number_format:
        return SheetCell(f"{(number * 100).normalize():f}%")
    if number_format and not number_format.strip("0"):
        return SheetCell(f"{number:f}".zfill(len(number_format)), is_number=True)
    signs = ("".join(groups).strip() for groups in _SIGN_IN_A_FORMAT.findall(number_format[:255].partition(";")[0]))
    return SheetCell(f"{number:f}", is_number=True, currency=next(filter(None, signs), ""))
