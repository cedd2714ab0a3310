"""The reports tools. The spreadsheet and chart libraries are imported at first use, in a thread."""

import asyncio

from pydantic import JsonValue

from reachbot import Domain, Period, ToolContext
from reachbot._types.chart import can_draw
from reachbot_domains._wording import worded_in
from reachbot_domains.orders.arguments import Region, tailor_scope
from reachbot_domains.orders.hidden import refuse_row_rules
from reachbot_domains.orders.table import open_table
from reachbot_domains.reports import examples, mail, replies
from reachbot_domains.reports.arguments import To, Via
from reachbot_domains.reports.files import chart_file
from reachbot_domains.reports.files import (
    workbook_file as _workbook,
)  # As `send` names it, whose cards hold its source.
from reachbot_domains.reports.handlers import add_up, blank_report, deliver, every_order, route
from reachbot_domains.reports.sales import Sales
from reachbot_domains.reports.settings import ReportsSettings

domain: Domain = Domain(
    "reports",
    settings=ReportsSettings,
    lifespan=lambda settings: open_table(settings.source, offline=domain.offline),
    tailor=lambda _, table: tailor_scope(table),
    check=lambda settings, _: mail.trouble(settings.smtp),
    restrict=refuse_row_rules,
)

_TOTALS = "columns.total in the orders domain"


def _has_totals(settings: ReportsSettings) -> bool:
    return "total" in settings.source.mapped


@domain.tool(
    action="query",
    title={"en": "Show sales", "zh": "查看销售情况"},
    examples=examples.SALES,
    counter_examples=examples.NOT_SALES,
    reply=replies.SALES,
    timeout=60,
    concurrency=4,
    available=_has_totals,
    needs=_TOTALS,
)
def sales(ctx: ToolContext, period: Period | None = None, region: Region = None) -> dict[str, JsonValue]:
    """Add up sales and refunds by region, leaving out cancelled orders. With no period, the last 30 days."""
    return _summary(add_up(ctx, period, region, by_day=False), period)


@domain.tool(
    action="send",
    title={"en": "Send a sales report", "zh": "发送销售报表"},
    examples=examples.SEND,
    counter_examples=examples.NOT_SEND,
    confirm_text=replies.CONFIRM_SEND,
    reply=replies.SEND,
    timeout=120,
    concurrency=4,
    available=_has_totals,
    needs=_TOTALS,
)
async def send(
    ctx: ToolContext, to: To, period: Period | None = None, region: Region = None, via: Via = None
) -> dict[str, JsonValue]:
    """Send the sales report as a spreadsheet to one colleague or destination. With no period, the last 30 days."""
    plan, recipient = await preview_send(ctx, to, period, region, via), ctx.recipient(to)
    report = await asyncio.to_thread(add_up, ctx, period, region)
    file = await asyncio.to_thread(_workbook, report, recipient.language)
    return plan | {"file": file.name} | await deliver(ctx, recipient, str(plan["via"]), report, file)


@send.preview
async def preview_send(
    ctx: ToolContext, to: To, period: Period | None = None, region: Region = None, via: Via = None
) -> dict[str, JsonValue]:
    recipient = ctx.recipient(to)
    way = route(ctx.settings, recipient, via)
    summary = _summary(blank_report(ctx, period, region), period)
    scope = {name: summary[name] for name in ("period", "default_period", "region")}
    return {"to": recipient.name, "via": way, "email": None if way == "chat" else recipient.email, **scope}


@domain.tool(
    action="query",
    title={"en": "Export orders with a chart", "zh": "导出订单明细和图表"},
    examples=examples.EXPORT,
    counter_examples=examples.NOT_EXPORT,
    reply=replies.EXPORT,
    timeout=600,
    retries=0,
    concurrency=2,
    background=True,
    available=_has_totals,
    needs=_TOTALS,
)
def export(ctx: ToolContext, period: Period | None = None, region: Region = None) -> dict[str, JsonValue]:
    """Give the requester the large sales report: a spreadsheet of every order, and a chart.

    With no period, the last 30 days.
    """
    report, language = blank_report(ctx, period, region), worded_in(ctx.language)
    orders = every_order(ctx, report)
    report.add_orders(orders)
    count = f"{len(orders):,}"
    ctx.progress(
        {"en": f"Writing the spreadsheet. Orders: {count}.", "zh": f"正在把 {count} 个订单写入表格。"}[language]
    )
    ctx.attach(_workbook(report, language, orders))
    drawn = "not installed" if not can_draw() else "attached" if report.total.orders else "empty"
    if drawn == "attached":
        ctx.progress({"en": "Drawing the chart.", "zh": "正在绘制图表。"}[language])
        ctx.attach(chart_file(report, language))
    return _summary(report, period) | {"exported": len(orders), "chart": drawn}


def _summary(report: Sales, asked: Period | None) -> dict[str, JsonValue]:
    return report.summary() | {"default_period": report.period != asked}
