"""What a report covers, and how it reaches someone."""

import asyncio
from contextlib import closing
from datetime import timedelta
from itertools import islice
from typing import Literal

from pydantic import JsonValue

from reachbot import File, Period, Recipient, ToolContext, ToolError
from reachbot_domains.orders.table import Filter, OrderTable
from reachbot_domains.orders.values import Order
from reachbot_domains.reports import mail
from reachbot_domains.reports.arguments import Via
from reachbot_domains.reports.replies import cover_note, title
from reachbot_domains.reports.sales import Sales
from reachbot_domains.reports.settings import ReportsSettings

_DEFAULT_DAYS = 30
MAX_EXPORTED = 100_000


def blank_report(ctx: ToolContext, period: Period | None, region: str | None) -> Sales:
    table: OrderTable = ctx.resources
    if period is None and table.settings.columns.placed_at:
        period = Period(ctx.now.date() - timedelta(days=_DEFAULT_DAYS - 1), ctx.now.date())
    return Sales(settings=table.settings, period=period, region=region and table.regions.name(region))


def add_up(ctx: ToolContext, period: Period | None, region: str | None) -> Sales:
    sales = blank_report(ctx, period, region)
    sales.add(ctx.resources.scan(_covered(ctx, sales)))
    return sales


def every_order(ctx: ToolContext, sales: Sales) -> list[Order]:
    with closing(ctx.resources.scan(_covered(ctx, sales))) as scan:
        orders: list[Order] = list(islice(scan, MAX_EXPORTED + 1))
    if len(orders) > MAX_EXPORTED:
        raise ToolError(
            "REPORT_TOO_LARGE",
            {
                "en": f"An export holds at most {MAX_EXPORTED:,} orders. Choose a shorter period or one region.",
                "zh": f"一次最多导出 {MAX_EXPORTED:,} 个订单，请缩短时间范围或指定区域。",
            },
        )
    return sorted(orders, key=lambda order: (str(order.placed_at), order.id))


def route(settings: ReportsSettings, to: Recipient, via: Via) -> Literal["email", "folder", "chat"]:
    """Mail if it can go, and otherwise chat, unless the person chose."""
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
        return {"path": str(await asyncio.to_thread(mail.write_to_folder, settings.mail_folder, message, name))}
    assert settings.smtp
    await mail.send_by_smtp(settings.smtp, message)
    return {}


def _covered(ctx: ToolContext, sales: Sales) -> Filter:
    return Filter(zone=ctx.now.tzinfo, period=sales.period, region=sales.region)
