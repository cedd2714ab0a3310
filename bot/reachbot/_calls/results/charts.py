"""The chart that was asked for: its columns, and bars, a line or a pie."""

from dataclasses import replace
from io import BytesIO

from reachbot._tools.rows import column_named, is_a_code
from reachbot._types.chart import Plot, chinese_fonts
from reachbot._types.context import ToolError
from reachbot._types.phrases import in_each_language
from reachbot._types.tables import Column, Table

MOST_SLICES = 12


def narrowed(table: Table, measure: str = "", by: str = "") -> Table:
    """So that the chart has the columns that were named, and adds up no identifier. Raises `ToolError`."""
    # A chart knows an identifier by the name `id`.
    columns = [
        replace(each, name="id", label=each.heading) if each.type == "number" and is_a_code(each.name) else each
        for each in table.columns
    ]
    value, label = (named_column(words, table) if words else None for words in (measure, by))
    if value and value.type != "number":
        if label:
            raise ToolError("NOTHING_TO_CHART", in_each_language("results.no_figures_in", name=value.heading))
        value, label = None, value  # "Chart the site" groups by it.
    kept = []
    for at, (own, column) in enumerate(zip(table.columns, columns, strict=True)):
        if own is label:
            kept.append((at, own if own.type == "time" else replace(own, type="text")))
        elif own is value:
            kept.append((at, own))
        elif not (value if column.type == "number" and column.name != "id" else label):
            kept.append((at, column))
    rows = [[row[at] for at, _ in kept] for row in table.rows]
    return replace(table, columns=[column for _, column in kept], rows=rows)


def named_column(words: str, table: Table) -> Column:
    if column := column_named(words, table.columns):
        return column
    names = ", ".join(each.heading for each in table.columns)
    raise ToolError("NO_SUCH_COLUMN", in_each_language("results.unknown_column", name=words, names=names))


def fits_a_pie(plot: Plot) -> bool:
    """Its slices must be all of one whole."""
    values = plot.series.get("", [])
    is_whole = not plot.left_out and 0 < len(values) <= MOST_SLICES and plot.measure.unit != "%"
    return is_whole and min(values) >= 0 < sum(values)


def pie_or_line(title: str, plot: Plot, shape: str) -> bytes:
    """A PNG of a plot with one series. It blocks."""
    from matplotlib.figure import Figure

    fonts, values = ["DejaVu Sans", *chinese_fonts()], plot.series[""]
    text, labels = {"fontfamily": fonts, "parse_math": False}, [label[:30] for label in plot.labels]
    figure = Figure(figsize=(9, 5), layout="constrained")
    figure.suptitle(title[:110], fontsize=11, **text)
    axes, name = figure.subplots(), f"{plot.measure.heading} {plot.measure.unit}".strip()
    if shape == "pie":
        shares = [f"{label} ({value / sum(values):.1%})" for label, value in zip(labels, values, strict=True)]
        axes.pie(values, labels=shares, startangle=90, counterclock=False, textprops=text)
        axes.set_xlabel(name, fontfamily=fonts, parse_math=False)
    else:
        step = -(-len(values) // 8) if plot.by.type == "time" else 1
        axes.plot(values, marker="o", markersize=3)
        axes.set_xticks(
            range(len(values))[::step], labels[::step], rotation=30, ha="right", fontfamily=fonts, parse_math=False
        )
        axes.set_ylabel(name, fontfamily=fonts, parse_math=False)
        axes.yaxis.set_major_formatter("{x:,.10g}")
        axes.spines[["top", "right"]].set_visible(False)
    content = BytesIO()
    figure.savefig(content, format="png", dpi=120)
    return content.getvalue()
