"""A report as an .xlsx file."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from io import BytesIO

from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from reachbot import File
from reachbot_domains._wording import Language
from reachbot_domains.orders.replies import STATUS_IN_CHINESE
from reachbot_domains.orders.values import Order
from reachbot_domains.reports.replies import HEADINGS, file_stem, title
from reachbot_domains.reports.sales import Sales

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def workbook(sales: Sales, language: Language, orders: Iterable[Order] | None = None) -> File:
    """Sums by region and by day and, if they are given, the orders themselves."""
    book, words = Workbook(write_only=True), HEADINGS[language]
    figures = [words[name] for name in sales.figures(sales.total)]
    sums = [[name, *sales.figures(of).values()] for name, of in [*sales.regions, (words["overall"], sales.total)]]
    notes: list[list[object]] = [
        [title(sales, language)],
        [words["currency"], sales.settings.currency],
        *([words[name], count] for name, count in sales.left_out.items()),
    ]
    _add_sheet(book, words["summary"], [words["region"], *figures], [*sums, [], *notes])
    if sales.by_day:
        days = [[day, *sales.figures(of).values()] for day, of in sorted(sales.by_day.items())]
        _add_sheet(book, words["by_day"], [words["placed_at"], *figures], days)
    if orders is not None:
        fields = list(filter(sales.shows, sales.settings.mapped))
        rows = ([_shown(order, name, language) for name in fields] for order in orders)
        _add_sheet(book, words["every_order"], [words[name] for name in fields], rows)
    content = BytesIO()
    book.save(content)
    return File(name=f"{file_stem(sales)}.xlsx", media_type=_XLSX, content=content.getvalue())


def _shown(order: Order, field: str, language: Language) -> object:
    value = getattr(order, field)
    return STATUS_IN_CHINESE.get(value, value) if (field, language) == ("status", "zh") else value


def _add_sheet(book: Workbook, name: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    sheet = book.create_sheet(name)
    sheet.freeze_panes = "A2"
    for index in range(len(headings)):
        sheet.column_dimensions[get_column_letter(index + 1)].width = 20

    def cell(value: object, font: Font | None = None) -> Cell:
        if isinstance(value, str):
            made = WriteOnlyCell(sheet, _NOT_XML.sub("", value))
            made.data_type = "s"  # Or "=1+1" would be a formula, and "#N/A" an error.
        else:
            made = WriteOnlyCell(sheet, value)  # type: ignore[arg-type]
            if isinstance(value, float | Decimal | date):
                made.number_format = "yyyy-mm-dd" if isinstance(value, date) else "#,##0.00"
        if font:
            made.font = font
        return made

    sheet.append([cell(heading, Font(bold=True)) for heading in headings])
    for row in rows:
        sheet.append([cell(value) for value in row])
