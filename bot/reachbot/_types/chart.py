"""Tables as pictures. Drawing needs the `charts` extra, and blocks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from io import BytesIO
from typing import TYPE_CHECKING

from reachbot._types.messages import File
from reachbot._types.tables import Column, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CJK_FONT = re.compile(r"CJK|WenQuanYi|Source Han|PingFang|Hiragino Sans GB|Heiti|YaHei|SimHei|Arial Unicode")
_IDENTIFIER = re.compile(r"(?:^|[_. ])(?:id|no|number|code|year|zip|page)$", re.IGNORECASE)
_COLOURS = ("#2563eb", "#f59e0b", "#10b981", "#ef4444", "#8b5cf6", "#64748b")
MOST_BARS = 25
_MOST_DAYS = 120


@dataclass(frozen=True, slots=True)
class Plot:
    """One measure against one column. Rows that share a label are added up."""

    by: Column
    measure: Column
    labels: list[str]
    series: dict[str, list[float]]
    summed: bool
    left_out: int
    """How many of the smallest bars did not fit."""


def can_draw() -> bool:
    return find_spec("matplotlib") is not None


def chartable(table: Table) -> bool:
    return (table.total or 0) <= len(table.rows) and can_draw() and plot_of(table) is not None


def plot_of(table: Table) -> Plot | None:
    """None if there is no figure to draw, or nothing to draw it against."""
    columns = list(enumerate(table.columns))
    numbers = [(at, c) for at, c in columns if c.type == "number" and not _IDENTIFIER.search(c.name)]
    others = [(at, c) for at, c in columns if (at, c) not in numbers]
    if not (numbers and others and table.rows):
        return None
    # A sum of money says more than the count beside it.
    sums_of_money = [each for each in numbers if each[1].unit not in ("", "%")]
    fractions = [each for each in numbers if each[1].unit != "%" and isinstance(table.rows[0][each[0]], float)]
    value_at, measure = (sums_of_money or fractions or numbers)[0]
    times = [each for each in others if each[1].type == "time"]
    texts = [each for each in others if each[1].type != "number"]
    label_at, by = times[0] if times and (len(table.rows) > MOST_BARS or len(others) <= 2) else (texts or others)[0]
    # A time and one group, as in sales by month and region, is a line for each group.
    groups = [at for at, _ in others if at != label_at] if by.type == "time" and len(others) == 2 else []
    if groups and len({row[groups[0]] for row in table.rows}) > len(_COLOURS):
        groups = []
    labels = _labels([row[label_at] for row in table.rows], by)
    sums: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for label, row in zip(labels, table.rows, strict=True):
        value = row[value_at] if isinstance(row[value_at], int | float) else 0
        sums[str(row[groups[0]]) if groups else ""][label] += value
    order = sorted(set(labels)) if by.type == "time" else list(dict.fromkeys(labels))
    shown = order
    if by.type != "time" and len(order) > MOST_BARS:
        shown = sorted(order, key=lambda label: -abs(sums[""][label]))[:MOST_BARS]
    series = {name: [values.get(label, 0.0) for label in shown] for name, values in sums.items()}
    return Plot(by, measure, shown, series, sum(map(len, sums.values())) < len(labels), len(order) - len(shown))


def chart_file(table: Table, stem: str) -> File:
    return File(name=f"{stem}.png", media_type="image/png", content=chart(table.caption, [table]))


def chart(title: str, tables: Sequence[Table]) -> bytes:
    """A PNG with a panel for each table that can be drawn."""
    from matplotlib.figure import Figure

    plots, fonts = [plot for table in tables if (plot := plot_of(table))], ["DejaVu Sans", *chinese_fonts()]
    heights = [3.6 if plot.by.type == "time" else 1.4 + 0.28 * len(plot.labels) for plot in plots]
    figure = Figure(figsize=(9, sum(heights) + 0.4), layout="constrained")
    figure.suptitle(title[:110], fontfamily=fonts, parse_math=False, fontsize=11)
    for plot, axes in zip(plots, figure.subplots(len(plots), squeeze=False, height_ratios=heights).flat, strict=True):
        _draw(axes, plot, fonts)
    content = BytesIO()
    figure.savefig(content, format="png", dpi=120)
    return content.getvalue()


def chinese_fonts() -> list[str]:
    from matplotlib.font_manager import fontManager

    return sorted({font.name for font in fontManager.ttflist if _CJK_FONT.search(font.name)})[:1]


def _labels(cells: list[object], by: Column) -> list[str]:
    texts = [by.show(cell) or "-" for cell in cells]
    if by.type != "time":
        return texts
    days = [text[:10] for text in texts]
    return days if len(set(days)) <= _MOST_DAYS else [day[:7] for day in days]


def _draw(axes: "Axes", plot: Plot, fonts: list[str]) -> None:
    places, name = range(len(plot.labels)), f"{plot.measure.heading} {plot.measure.unit}".strip()
    if plot.by.type == "time":
        for (group, values), colour in zip(plot.series.items(), _COLOURS, strict=False):
            if group:
                axes.plot(places, values, color=colour, marker="o", markersize=3)
            else:
                axes.bar(places, values, color=colour)
        if "" not in plot.series:
            axes.legend(
                [group[:30].replace("$", r"\$") for group in plot.series], prop={"family": fonts}, frameon=False
            )
        labelled = places[:: -(-len(places) // 8)]
        axes.set_xticks(labelled, [plot.labels[at] for at in labelled], fontfamily=fonts, parse_math=False)
        axes.set_ylabel(name, fontfamily=fonts, parse_math=False)
        axes.yaxis.set_major_formatter("{x:,.10g}")
    else:
        axes.barh(places, plot.series[""], color=_COLOURS[0])
        axes.set_yticks(places, [label[:30] for label in plot.labels], fontfamily=fonts, parse_math=False)
        axes.invert_yaxis()
        if plot.left_out:
            axes.set_ylabel(f"{len(places)} / {len(places) + plot.left_out}")
        axes.set_xlabel(name, fontfamily=fonts, parse_math=False)
        axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.spines[["top", "right"]].set_visible(False)
