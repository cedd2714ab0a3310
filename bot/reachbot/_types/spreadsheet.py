"""Tables as .xlsx and .csv files, with real numbers and dates, in which text never becomes a formula."""

import csv
import re
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from io import BytesIO, StringIO
from typing import Any

from reachbot._types.tables import Column, Table

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NOT_IN_A_SHEET_NAME = re.compile(r"[][\\/*?:']")
_EXACT_DIGITS = 15
# A spreadsheet that splits on semicolons or tabs, as in much of Europe, misses our quotes and starts cells in mid-text.
_BEFORE_FORMULA = re.compile(r'^(?=\s)|(?:^|(?<=[;\t\r\n]))(?=[ "]*[-=+@＝＋－＠])')


def workbook(sheets: Mapping[str, Table]) -> bytes:
    """A sheet for each table: its headings, its rows and then its note. It blocks."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)

    def cell(sheet: Any, value: Any, column: Column | None = None) -> Any:
        value = _for_excel(value, column)
        made = WriteOnlyCell(sheet, value)
        if isinstance(value, str):
            made.data_type = "s"  # Or "=1+1" would be a formula, and "#N/A" an error.
        elif column and (layout := _number_format(value, column)):
            made.number_format = layout
        if column is None:
            made.font = Font(bold=True)
        return made

    for name, table in sheets.items():
        sheet = book.create_sheet(_NOT_IN_A_SHEET_NAME.sub(" ", _NOT_XML.sub("", name))[:31].strip() or None)
        sheet.freeze_panes = "A2"
        for index in range(len(table.columns)):
            sheet.column_dimensions[get_column_letter(index + 1)].width = 20
        sheet.append([cell(sheet, column.heading) for column in table.columns])
        for row in table.rows:
            sheet.append([cell(sheet, value, column) for value, column in zip(row, table.columns, strict=True)])
        if table.note:
            for line in ["", *table.note.split("\n")]:
                sheet.append([cell(sheet, line)] if line else [])
    content = BytesIO()
    book.save(content)
    return content.getvalue()


def csv_bytes(table: Table) -> bytes:
    """With a byte order mark, without which Excel garbles Chinese."""
    text = StringIO()
    lines = [[column.heading for column in table.columns], *table.rows, *([[table.note]] if table.note else [])]
    csv.writer(text).writerows([no_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in lines)
    return text.getvalue().encode("utf-8-sig", errors="replace")


def no_formula(text: str) -> str:
    return _BEFORE_FORMULA.sub("'", text)


def _for_excel(value: Any, column: Column | None) -> Any:
    if isinstance(value, int) and len(str(abs(value))) > _EXACT_DIGITS:
        return str(value)  # Excel would round a long identifier.
    if not isinstance(value, str):
        return value
    if column and column.type == "time":
        try:
            # Excel has no time zones, so a time stays as the tool gave it.
            return date.fromisoformat(value) if len(value) == 10 else datetime.fromisoformat(value).replace(tzinfo=None)
        except ValueError:
            pass
    return _NOT_XML.sub("", value)


def _number_format(value: object, column: Column) -> str:
    if isinstance(value, date):
        return "yyyy-mm-dd hh:mm" if isinstance(value, datetime) else "yyyy-mm-dd"
    if isinstance(value, int | float | Decimal) and (places := column.places) is not None:
        return "#,##0" + ("." + "0" * places) * bool(places) + '"%"' * (column.unit == "%")
    return ""
