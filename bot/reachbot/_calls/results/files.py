"""A table as the file that was asked for."""

import asyncio
from dataclasses import replace

from reachbot._calls.results.charts import MOST_SLICES, fits_a_pie, narrowed, pie_or_line
from reachbot._types.chart import Plot, can_draw, chart_file, plot_of
from reachbot._types.context import ToolError
from reachbot._types.intent import Arguments
from reachbot._types.messages import File
from reachbot._types.phrases import in_each_language, plain
from reachbot._types.spreadsheet import XLSX, csv_bytes, workbook
from reachbot._types.tables import Table
from reachbot._types.text import Language


async def table_file(table: Table, kind: str, stem: str) -> File:
    """`kind` is xlsx or csv."""
    if kind == "csv":
        return File(name=f"{stem}.csv", media_type="text/csv", content=await asyncio.to_thread(csv_bytes, table))
    content = await asyncio.to_thread(workbook, {stem: replace(table, caption="")})
    return File(name=f"{stem}.xlsx", media_type=XLSX, content=content)


async def chart_of(table: Table, asked: Arguments, stem: str, language: Language) -> tuple[File, str]:
    """The picture, and words for what it shows and leaves out. Raises `ToolError` if it cannot be drawn."""
    shape, table = (
        str(asked.get("shape", "bar")),
        narrowed(table, str(asked.get("measure", "")), str(asked.get("by", ""))),
    )
    plot = await _plot_for(table)
    groups = next((each for each in table.columns if each.type == "text"), None)
    if shape == "pie" and groups and "" not in plot.series:
        # A pie has one series, so the groups are its slices.
        table = narrowed(table, plot.measure.name, groups.name)
        plot = await _plot_for(table)
    words = _plot_words(plot, language)
    if (shape == "pie" and fits_a_pie(plot)) or (shape == "line" and "" in plot.series):
        content = await asyncio.to_thread(pie_or_line, table.caption, plot, shape)
        return File(name=f"{stem}.png", media_type="image/png", content=content), words
    if shape == "pie":
        words = f"{words} {plain('results.no_pie', language, most=MOST_SLICES)}"
    return await asyncio.to_thread(chart_file, table, stem), words


async def _plot_for(table: Table) -> Plot:
    if not can_draw():
        raise ToolError("NO_CHARTS", in_each_language("results.no_charts"))
    if not (plot := await asyncio.to_thread(plot_of, table)):
        raise ToolError("NOTHING_TO_CHART", in_each_language("results.nothing_to_chart"))
    return plot


def _plot_words(plot: Plot, language: Language) -> str:
    text = plain(
        "results.chart_summed" if plot.summed else "results.chart_of",
        language,
        measure=plot.measure.heading,
        by=plot.by.heading,
    )
    smaller = plain("results.chart_largest", language, count=len(plot.labels), rest=plot.left_out)
    return f"{text} {smaller}" if plot.left_out else text
