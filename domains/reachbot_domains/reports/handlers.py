"""What a report covers, and how it reaches someone."""

import asyncio
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Literal

from pydantic import JsonValue

from reachbot import File, Period, Recipient, ToolContext, ToolError
from reachbot._types.defaults import MOST_ROWS
from reachbot_domains.orders.hidden import check_filters, hidden_fields, not_shown
from reachbot_domains.orders.table import Filter, OrderTable
from reachbot_domains.orders.totals import Grouping, Subtotal
from reachbot_domains.orders.values import Order
from reachbot_domains.reports import mail
from reachbot_domains.reports.arguments import Via
from reachbot_domains.reports.replies import cover_note, title
from reachbot_domains.reports.sales import Sales
from reachbot_domains.reports.settings import ReportsSettings

_DEFAULT_DAYS = 30
MAX_EXPORTED = MOST_ROWS


def blank_report(ctx: ToolContext, period: Period | None, region: str | None) -> Sales:
    """Refuses someone who may not see what the report is made of."""
    table: OrderTable = ctx.resources
    hidden = hidden_fields(ctx)
    if hidden & {"total", "sales", "overall"}:
        raise not_shown("total")
    check_filters(ctx, region=region, period=period)
    if period is None and table.settings.columns.placed_at and "placed_at" not in hidden:
        period = Period(ctx.now.date() - timedelta(days=_DEFAULT_DAYS - 1), ctx.now.date())
    return Sales(settings=table.settings, period=period, region=region and table.regions.name(region), hidden=hidden)


def add_up(ctx: ToolContext, period: Period | None, region: str | None, *, by_day: bool = True) -> Sales:
    def add(subtotals: Callable[[Grouping], Iterator[Subtotal]]) -> Sales:
        sales = blank_report(ctx, period, region)
        sales.add_regions(subtotals("region"))
        if by_day and sales.shows("placed_at"):
            sales.add_days(subtotals("placed_at"))
        return sales

    table: OrderTable = ctx.resources
    return table.add_up(_covered(ctx, blank_report(ctx, period, region)), add)


def every_order(ctx: ToolContext, sales: Sales) -> list[Order]:
    table: OrderTable = ctx.resources
    orders = table.first(_covered(ctx, sales), MAX_EXPORTED + 1, by_date=False)
    if len(orders) > MAX_EXPORTED:
        raise ToolError(
            "REPORT_TOO_LARGE",
            {
                "en": f"An export holds at most {MAX_EXPORTED:,} orders. Choose a shorter period or one region.",
                "zh": f"一次最多导出 {MAX_EXPORTED:,} 个订单，请缩短时间范围或指定区域。",
            },
        )
    dated = sales.shows("placed_at")
    return sorted(orders, key=lambda order: (str(order.placed_at) if dated else "", order.id))


def route(settings: ReportsSettings, to: Recipient, via: Via) -> Literal["email", "folder", "chat"]:
    """Mail if it can go, and otherwise chat, unless the person chose. A folder reaches nobody, so it comes last."""
    if via is None and to.in_chat and not settings.smtp:
        return "chat"
    if via != "chat" and to.email and (settings.smtp or settings.mail_folder):
        mail.address(to)
        return "email" if settings.smtp else "folder"
    if via != "email" and to.in_chat:
        return "chat"
    no_mail = (
        ("no mail server is set up", "尚未配置邮件服务器")
        if to.email
        else ("they have no e-mail address", "对方没有邮箱地址")
    )
    no_chat = ("I cannot reach them in chat", "无法在聊天中联系到对方")
    en, zh = zip(*{"email": [no_mail], "chat": [no_chat], None: [no_mail, no_chat]}[via], strict=True)
    raise ToolError(
        "RECIPIENT_UNREACHABLE",
        {
            "en": f"I cannot send the report to {to.name}: {', and '.join(en)}.",
            "zh": f"无法把报表发给 {to.name}：{'，且'.join(zh)}。",
        },
    )


async def deliver(ctx: ToolContext, to: Recipient, way: str, sales: Sales, file: File) -> dict[str, JsonValue]:
    settings: ReportsSettings = ctx.settings
    note = cover_note(sales, ctx.user.name, to.language)
    if way == "chat":
        ctx.send(to, note, files=[file])
        return {}
    message = mail.compose(settings.smtp, to, subject=title(sales, to.language), text=note, file=file, now=ctx.now)
    if settings.mail_folder:
        name = f"{ctx.now:%Y%m%d-%H%M%S}-{ctx.invocation_id}"
        await asyncio.to_thread(mail.write_to_folder, settings.mail_folder, message, name)
        return {}
    assert settings.smtp
    await mail.send_by_smtp(settings.smtp, message)
    return {}


def _covered(ctx: ToolContext, sales: Sales) -> Filter:
    return Filter(now=ctx.now, period=sales.period, region=sales.region)
