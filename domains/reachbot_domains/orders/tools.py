"""The orders tools."""

from collections.abc import Iterator

from pydantic import JsonValue

from reachbot import Domain, Period, ToolContext
from reachbot._sql import in_thread
from reachbot._types.defaults import MOST_ROWS
from reachbot_domains.orders import examples, reopening, replies
from reachbot_domains.orders.arguments import Amount, Customer, OrderId, Page, Region, StatusFilter, tailor
from reachbot_domains.orders.handlers import check_cancellable, describe, refunded_after
from reachbot_domains.orders.hidden import check_filters, hidden_fields, keeping_hidden, refuse_row_rules
from reachbot_domains.orders.reopening import StoredStatus, check_reopenable, pending_word
from reachbot_domains.orders.settings import OrdersSettings
from reachbot_domains.orders.table import Filter, OrderTable, open_table
from reachbot_domains.orders.values import Order

_PAGE_SIZE = 5

domain: Domain = Domain(
    "orders",
    settings=OrdersSettings,
    lifespan=lambda settings: open_table(settings, offline=domain.offline),
    tailor=lambda settings, table: tailor(settings, table) | reopening.tailor_reopening(settings),
    check=lambda _, table: in_thread(table.trouble),
    restrict=refuse_row_rules,
)


@domain.tool(
    action="query",
    title={"en": "Look up an order", "zh": "查询订单"},
    examples=examples.GET,
    counter_examples=examples.NOT_GET,
    reply=replies.GET,
)
def get(ctx: ToolContext, order_id: OrderId, region: Region = None) -> dict[str, JsonValue]:
    """Look up one order by its number: its status, customer, total, refunds and tracking number."""
    return describe(_table(ctx).one(_only(ctx, order_id, region)), ctx.settings)


@domain.tool(
    name="list",
    action="query",
    title={"en": "List orders", "zh": "列出订单"},
    examples=examples.LIST,
    counter_examples=examples.NOT_LIST,
    reply=replies.LIST,
)
def list_orders(
    ctx: ToolContext,
    status: StatusFilter = None,
    region: Region = None,
    customer: Customer = None,
    period: Period | None = None,
    page: Page = 1,
) -> dict[str, JsonValue]:
    """Find or count orders, newest first, five to a page. `total` is how many match. Every filter is optional."""
    table = _table(ctx)
    wanted, by_date = _matching(ctx, status, region, customer, period), "placed_at" not in hidden_fields(ctx)
    orders, total = table.page(wanted, offset=(page - 1) * _PAGE_SIZE, limit=_PAGE_SIZE, by_date=by_date)
    filters = {
        "status": status,
        "region": region and table.regions.name(region),
        "customer": customer,
        "period": period,
    }
    return {
        "orders": [describe(order, ctx.settings) for order in orders],
        "total": total,
        "page": page,
        "pages": -(-total // _PAGE_SIZE),
        "filters": {name: str(value) for name, value in filters.items() if value},
    }


@list_orders.all_rows
def every_order(
    ctx: ToolContext,
    status: StatusFilter = None,
    region: Region = None,
    customer: Customer = None,
    period: Period | None = None,
) -> Iterator[dict[str, JsonValue]]:
    wanted, by_date = _matching(ctx, status, region, customer, period), "placed_at" not in hidden_fields(ctx)
    for order in _table(ctx).first(wanted, MOST_ROWS + 1, by_date=by_date):
        yield describe(order, ctx.settings)


@domain.tool(
    action="update",
    title={"en": "Cancel an order", "zh": "取消订单"},
    examples=examples.CANCEL,
    counter_examples=examples.NOT_CANCEL,
    confirm_text=replies.CONFIRM_CANCEL,
    reply=replies.CANCEL,
    available=lambda settings: settings.can_cancel,
    needs="writes: true, columns.status, and statuses for pending and cancelled",
)
def cancel(ctx: ToolContext, order_id: OrderId, region: Region = None) -> dict[str, JsonValue]:
    """Cancel one order that has not shipped. This refunds nothing."""
    settings: OrdersSettings = ctx.settings

    def decide(order: Order) -> str:
        check_cancellable(order)
        return settings.statuses["cancelled"][0]

    return describe(_table(ctx).change(_only(ctx, order_id, region), "status", decide), settings)


@cancel.preview
@keeping_hidden
def preview_cancel(ctx: ToolContext, order_id: OrderId, region: Region = None) -> dict[str, JsonValue]:
    order = _table(ctx).one(_only(ctx, order_id, region))
    if ctx.settings.columns.status:  # A declared tool may inherit this preview where the column is unmapped.
        check_cancellable(order)
        return _facts(order, ctx.settings) | {"stored_status": pending_word(ctx.settings, order.stored_status)}
    return _facts(order, ctx.settings)


@domain.tool(
    action="update",
    title={"en": "Refund an order", "zh": "订单退款"},
    examples=examples.REFUND,
    counter_examples=examples.NOT_REFUND,
    confirm_text=replies.CONFIRM_REFUND,
    reply=replies.REFUND,
    available=lambda settings: settings.can_refund,
    needs="writes: true, columns.total and columns.refunded",
)
def refund(ctx: ToolContext, order_id: OrderId, amount: Amount, region: Region = None) -> dict[str, JsonValue]:
    """Refund an amount on one order. Refunds add up, and together never exceed its total.

    For a full refund, look the order up first and refund what is left.
    """
    wanted, currency = _only(ctx, order_id, region), ctx.settings.currency
    order = _table(ctx).change(wanted, "refunded", lambda order: refunded_after(order, amount, currency))
    return describe(order, ctx.settings) | {"refundable": float((order.total or 0) - (order.refunded or 0))}


@refund.preview
@keeping_hidden
def preview_refund(ctx: ToolContext, order_id: OrderId, amount: Amount, region: Region = None) -> dict[str, JsonValue]:
    order = _table(ctx).one(_only(ctx, order_id, region))
    if ctx.settings.columns.total:
        refunded_after(order, amount, ctx.settings.currency)
    return _facts(order, ctx.settings)


# Wrapped here and not where they are declared: a change to their source would void the cards that are open.
cancel.function = keeping_hidden(cancel.function)
refund.function = keeping_hidden(refund.function)


@domain.tool(
    action="update",
    title={"en": "Reopen an order", "zh": "恢复订单"},
    examples=reopening.EXAMPLES,
    counter_examples=reopening.COUNTER_EXAMPLES,
    confirm_text=replies.CONFIRM_REOPEN,
    reply=replies.REOPEN,
    available=lambda settings: settings.reopen and settings.can_cancel,
    needs="reopen: true, writes: true, columns.status, and statuses for pending and cancelled",
)
@keeping_hidden
def reopen(
    ctx: ToolContext, order_id: OrderId, stored_status: StoredStatus = None, region: Region = None
) -> dict[str, JsonValue]:
    """Put one cancelled order back to pending. This takes back no refund."""

    def decide(order: Order) -> str:
        check_reopenable(order)
        return pending_word(ctx.settings, stored_status)

    return describe(_table(ctx).change(_only(ctx, order_id, region), "status", decide), ctx.settings)


@reopen.preview
@keeping_hidden
def preview_reopen(ctx: ToolContext, order_id: OrderId, region: Region = None) -> dict[str, JsonValue]:
    order = _table(ctx).one(_only(ctx, order_id, region))
    if ctx.settings.columns.status:
        check_reopenable(order)
    return _facts(order, ctx.settings)


cancel.undo(reopen, args={"order_id": "args.order_id", "stored_status": "preview.stored_status"})


def _table(ctx: ToolContext) -> OrderTable:
    table: OrderTable = ctx.resources
    return table


def _only(ctx: ToolContext, order_id: str, region: str | None) -> Filter:
    check_filters(ctx, region=region)
    return Filter(now=ctx.now, order_id=order_id, region=region)


def _matching(
    ctx: ToolContext, status: StatusFilter, region: str | None, customer: str | None, period: Period | None
) -> Filter:
    check_filters(ctx, status=status, region=region, customer=customer, period=period)
    return Filter(now=ctx.now, status=status, region=region, customer=customer, period=period)


def _facts(order: Order, settings: OrdersSettings) -> dict[str, JsonValue]:
    """Guard rules can always add `preview.refunded`, but a card states it only if the table records it."""
    return {"refunded": 0.0, "refunds_recorded": "refunded" in settings.mapped} | describe(order, settings)
