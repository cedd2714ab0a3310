"""The rules of cancelling and refunding, which a preview and its write share, and an order as a result."""

from datetime import date
from decimal import Decimal

from pydantic import JsonValue

from reachbot import ToolError
from reachbot_domains.orders.settings import OrdersSettings
from reachbot_domains.orders.values import Order


def describe(order: Order, settings: OrdersSettings) -> dict[str, JsonValue]:
    """Only the mapped fields."""
    return {field: _as_json(getattr(order, field)) for field in settings.mapped} | {"currency": settings.currency}


def check_cancellable(order: Order) -> None:
    if order.cancellable:
        return
    if order.status == "cancelled":
        raise ToolError(
            "ALREADY_CANCELLED",
            {"en": f"Order {order.id} is already cancelled.", "zh": f"订单 {order.id} 此前已取消。"},
        )
    if order.status in ("shipped", "delivered"):
        en, zh = ("shipped", "已发货") if order.status == "shipped" else ("been delivered", "已送达")
        raise ToolError(
            "ALREADY_SHIPPED",
            {"en": f"Order {order.id} has {en}, so it cannot be cancelled.", "zh": f"订单 {order.id} {zh}，无法取消。"},
        )
    raise ToolError(
        "NOT_CANCELLABLE",
        {
            "en": f"The status of order {order.id} is {order.status or 'unknown'}, which is not set up as cancellable.",
            "zh": f"订单 {order.id} 的状态为“{order.status or '未知'}”，不属于可取消的状态。",
        },
    )


def refunded_after(order: Order, amount: float, currency: str) -> Decimal:
    """What the order's refunds would come to. Refuses more than its total."""
    asked = Decimal(str(amount))
    if asked * 100 != (asked * 100).to_integral_value():
        raise ToolError(
            "INVALID_AMOUNT", {"en": "An amount has at most two decimal places.", "zh": "金额最多保留两位小数。"}
        )
    if order.total is None or order.refunded is None or order.refunded < 0:
        raise ToolError(
            "AMOUNT_UNKNOWN",
            {
                "en": f"I cannot read the total or the refunds of order {order.id}, so I cannot refund it.",
                "zh": f"无法读取订单 {order.id} 的总额或已退款金额，因此不能退款。",
            },
        )
    if asked > order.total - order.refunded:
        amounts = (order.total, order.refunded, max(order.total - order.refunded, Decimal()))
        total, refunded, left = (f"{number:,.2f} {currency}".rstrip() for number in amounts)
        raise ToolError(
            "REFUND_TOO_LARGE",
            {
                "en": f"Only {left} of order {order.id} is left to refund (total {total}, refunded {refunded}).",
                "zh": f"订单 {order.id} 最多还能退 {left}：总额 {total}，已退款 {refunded}。",
            },
        )
    return (order.refunded + asked).quantize(order.total)


def _as_json(value: str | Decimal | date | None) -> JsonValue:
    if isinstance(value, Decimal):
        return float(value)
    return value.isoformat() if isinstance(value, date) else value
