"""A report as a spreadsheet and as a chart. Both block."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from reachbot import Column, File, Table
from reachbot._types.chart import chart, chinese_fonts
from reachbot._types.spreadsheet import XLSX, workbook
from reachbot_domains._wording import Language, worded_in
from reachbot_domains.orders.replies import STATUS_IN_CHINESE
from reachbot_domains.orders.values import Order
from reachbot_domains.reports.replies import HEADINGS, file_stem, title
from reachbot_domains.reports.sales import Sales, Sum

_AMOUNTS = ("sales", "refunded", "net", "total")


def workbook_file(sales: Sales, language: Language, orders: Iterable[Order] | None = None) -> File:
    """Sums by region and by day and, if they are given, the orders themselves."""
    words = HEADINGS[language := worded_in(language)]
    facts = {"currency": sales.settings.currency, **sales.left_out}
    notes = [title(sales, language), *(f"{words[name]}: {value}" for name, value in facts.items() if value != "")]
    summary = _sums(sales, language, "region", [*sales.regions, (words["overall"], sales.total)])
    sheets = {words["summary"]: replace(summary, note="\n".join(notes))}
    if sales.by_day:
        sheets[words["by_day"]] = _by_day(sales, language)
    if orders is not None:
        fields = list(filter(sales.shows, sales.settings.mapped))
        rows = [[_shown(order, name, language) for name in fields] for order in orders]
        sheets[words["every_order"]] = Table(columns=[_column(name, sales, language) for name in fields], rows=rows)
    return File(name=f"{file_stem(sales)}.xlsx", media_type=XLSX, content=workbook(sheets))


def chart_file(sales: Sales, language: Language) -> File:
    """Needs the `charts` extra."""
    language = worded_in(language) if chinese_fonts() else "en"  # English is better than empty boxes.
    panels = [_by_day(sales, language, ["sales"])] if sales.by_day else []
    if len(sales.regions) > 1 or not panels:
        regions = sales.regions or [(HEADINGS[language]["overall"], sales.total)]
        panels.append(_sums(sales, language, "region", regions, ["sales"]))
    return File(name=f"{file_stem(sales)}.png", media_type="image/png", content=chart(title(sales, language), panels))


def _by_day(sales: Sales, language: Language, figures: Sequence[str] = ()) -> Table:
    days = [(day.isoformat(), of) for day, of in sorted(sales.by_day.items())]
    return _sums(sales, language, "placed_at", days, figures)


def _sums(
    sales: Sales, language: Language, by: str, groups: Iterable[tuple[str, Sum]], figures: Sequence[str] = ()
) -> Table:
    figures = figures or list(sales.figures(sales.total))
    return Table(
        columns=[_column(name, sales, language) for name in (by, *figures)],
        rows=[[group, *map(sales.figures(of).get, figures)] for group, of in groups],
    )


def _column(name: str, sales: Sales, language: Language) -> Column:
    label = HEADINGS[language][name]
    if name in _AMOUNTS:
        return Column(name=name, label=label, type="number", unit=sales.settings.currency, decimals=2)
    return Column(
        name=name, label=label, type="number" if name == "orders" else "time" if name == "placed_at" else "text"
    )


def _shown(order: Order, field: str, language: Language) -> object:
    value = getattr(order, field)
    return STATUS_IN_CHINESE.get(value, value) if (field, language) == ("status", "zh") else value
