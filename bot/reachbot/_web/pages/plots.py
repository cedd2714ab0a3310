"""The console's four plots, worked out as shares of their frames."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reachbot._audit.stats import Bucket
from reachbot._web.pages.rendering import duration, percent


@dataclass(frozen=True, slots=True)
class PlotPoint:
    start: float
    share: float | None
    """Of the frame's height, in percent. None where there was nothing to measure."""
    text: str


@dataclass(frozen=True, slots=True)
class Plot:
    name: str
    bars: bool
    overall: str
    top: str
    middle: str
    points: Sequence[PlotPoint]


def plots(hours_of_points: Sequence[Sequence[Bucket]]) -> list[Plot]:
    spans = list(map(_sum, hours_of_points))
    whole = _sum(spans)

    def plot(
        name: str,
        measure: Callable[[Bucket], float | None],
        show: Callable[[float], str],
        *,
        bars: bool,
        least: float,
    ) -> Plot:
        def text(value: float | None) -> str:
            return "–" if value is None else show(value)

        values = [measure(span) for span in spans]
        top = _round_up(max(least, *filter(None, values), 0))
        points = [
            PlotPoint(span.start, None if value is None else 100 * value / top, text(value))
            for span, value in zip(spans, values, strict=True)
        ]
        return Plot(name, bars, text(measure(whole)), show(top), show(top / 2), points)

    return [
        plot("traffic", lambda each: each.turns, _count, bars=True, least=2),
        plot("reply_time", lambda each: _ratio(each.reply_seconds, each.turns), duration, bars=False, least=0.02),
        plot("success", lambda each: _ratio(each.calls - each.failures, each.calls), percent, bars=False, least=1),
        plot("spend", lambda each: each.cost, "{:,.2f}".format, bars=True, least=0.02)
        if whole.cost
        else plot("tokens", lambda each: each.tokens, _count, bars=True, least=1000),
    ]


def tool_totals(buckets: Sequence[Bucket]) -> list[tuple[str, int, int]]:
    """Each tool's calls and failures, the busiest first."""
    totals: dict[str, tuple[int, int]] = {}
    for bucket in buckets:
        for name, (calls, failures) in bucket.tools.items():
            earlier = totals.get(name, (0, 0))
            totals[name] = (earlier[0] + calls, earlier[1] + failures)
    return sorted(((name, *counts) for name, counts in totals.items()), key=lambda row: -row[1])


def _sum(buckets: Sequence[Bucket]) -> Bucket:
    names = ("turns", "reply_seconds", "calls", "failures", "tokens", "cost")
    return Bucket(start=buckets[0].start, **{name: sum(getattr(each, name) for each in buckets) for name in names})


def _round_up(value: float) -> float:
    """To a number whose half is round too."""
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10, 20) if step * unit >= value)


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _count(value: float) -> str:
    return f"{value:,.0f}"
