"""A table as the file that was asked for."""

import asyncio
from dataclasses import replace

from reachbot._types.chart import Plot, can_draw, chart_file, plot_of
from reachbot._types.context import ToolError
from reachbot._types.messages import File
from reachbot._types.phrases import in_each_language, plain
from reachbot._types.spreadsheet import XLSX, csv_bytes, workbook
from reachbot._types.tables import Table
from reachbot._types.text import Language


async def table_file(table: Table, kind: str, stem: str) -> File:
    """`kind` is xlsx, csv or chart. Raises `ToolError` for a chart that cannot be drawn."""
    if kind == "csv":
        return File(name=f"{stem}.csv", media_type="text/csv", content=await asyncio.to_thread(csv_bytes, table))
    if kind == "chart":
        await plot_for(table)
        return await asyncio.to_thread(chart_file, table, stem)
    content = await asyncio.to_thread(workbook, {stem: replace(table, caption="")})
    return File(name=f"{stem}.xlsx", media_type=XLSX, content=content)


async def plot_for(table: Table) -> Plot:
    if not can_draw():
        raise ToolError("NO_CHARTS", in_each_language("results.no_charts"))
    if not (plot := await asyncio.to_thread(plot_of, table)):
        raise ToolError("NOTHING_TO_CHART", in_each_language("results.nothing_to_chart"))
    return plot


def plot_words(plot: Plot, language: Language) -> str:
    """What the chart shows, and what it leaves out."""
    text = plain(
        "results.chart_summed" if plot.summed else "results.chart_of",
        language,
        measure=plot.measure.heading,
        by=plot.by.heading,
    )
    smaller = plain("results.chart_largest", language, count=len(plot.labels), rest=plot.left_out)
    return f"{text} {smaller}" if plot.left_out else text
