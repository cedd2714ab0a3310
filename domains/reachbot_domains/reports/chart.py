"""A report as a picture. Importing this needs the `charts` extra."""

import re
from datetime import timedelta
from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from reachbot import File
from reachbot_domains._wording import Language
from reachbot_domains.reports.replies import HEADINGS, file_stem, title
from reachbot_domains.reports.sales import Sales, Sum

_CJK_FONT = re.compile(r"CJK|WenQuanYi|Source Han|PingFang|Hiragino Sans GB|Heiti|YaHei|SimHei|Arial Unicode")
_MAX_REGIONS = 15
_MAX_DAYS = 62


def chart(sales: Sales, language: Language) -> File:
    cjk = sorted({font.name for font in fontManager.ttflist if _CJK_FONT.search(font.name)})[:1]
    fonts = ["DejaVu Sans", *cjk]
    language = language if cjk else "en"  # English is better than empty boxes.
    words = HEADINGS[language]
    panels = []
    if sales.by_day:
        panels.append(_over_time(sales))
    if len(sales.regions) > 1 or not panels:
        regions = sales.regions[:_MAX_REGIONS] or [(words["overall"], sales.total)]
        panels.append([(name[:20], float(of.sales)) for name, of in regions])
    figure = Figure(figsize=(9, 3.4 * len(panels)), layout="constrained")
    figure.suptitle(title(sales, language), fontfamily=fonts, parse_math=False)
    for index, bars in enumerate(panels, start=1):
        axes = figure.add_subplot(len(panels), 1, index)
        axes.set_ylabel(f"{words['sales']} {sales.settings.currency}", fontfamily=fonts, parse_math=False)
        _draw(axes, bars, fonts)
    content = BytesIO()
    figure.savefig(content, format="png", dpi=120)
    return File(name=f"{file_stem(sales)}.png", media_type="image/png", content=content.getvalue())


def _over_time(sales: Sales) -> list[tuple[str, float]]:
    """A bar a day or, over a long period, a month."""
    first, last = min(sales.by_day), max(sales.by_day)
    if (last - first).days < _MAX_DAYS:
        days = (first + timedelta(days=n) for n in range((last - first).days + 1))
        return [(f"{day:%m-%d}", float(sales.by_day.get(day, Sum()).sales)) for day in days]
    months: dict[str, float] = {}
    for day, of in sorted(sales.by_day.items()):
        months[f"{day:%Y-%m}"] = months.get(f"{day:%Y-%m}", 0) + float(of.sales)
    return list(months.items())


def _draw(axes: Axes, bars: list[tuple[str, float]], fonts: list[str]) -> None:
    axes.bar(range(len(bars)), [height for _, height in bars], color="#2563eb")
    labelled = range(0, len(bars), 1 if len(bars) <= _MAX_REGIONS else len(bars) // 8)
    axes.set_xticks(labelled, [bars[index][0] for index in labelled], fontfamily=fonts, parse_math=False)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
