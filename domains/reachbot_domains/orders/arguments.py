"""The arguments of the orders tools, and the words that people use for them."""

from typing import Annotated, Any, TypeAlias

from pydantic import Field

from reachbot_domains._wording import argument
from reachbot_domains.orders.settings import OrdersSettings, Status
from reachbot_domains.orders.table import OrderTable

OrderId: TypeAlias = Annotated[
    str, Field(min_length=1, max_length=100), argument("order number", "订单号", "The order's number, in full.")
]
StatusFilter: TypeAlias = Annotated[Status | None, argument("status", "状态", "Pending means not yet shipped.")]
Region: TypeAlias = Annotated[
    Annotated[str, Field(min_length=1, max_length=100)] | None, argument("region", "区域", "Only this sales region.")
]
Customer: TypeAlias = Annotated[
    Annotated[str, Field(min_length=1, max_length=200)] | None, argument("customer", "客户", "Any part of the name.")
]
Page: TypeAlias = Annotated[int, Field(ge=1, le=1_000_000), argument("page", "页码", "The first page is 1.")]
Amount: TypeAlias = Annotated[
    float,
    Field(gt=0, allow_inf_nan=False),
    argument("amount", "退款金额", "In the order's currency, with at most two decimal places."),
]

_STATUS_WORDS: dict[Status, tuple[str, ...]] = {
    "pending": (
        *("open", "unshipped", "not shipped", "not yet shipped", "to be shipped", "awaiting shipment"),
        *("待发货", "未发货", "没发货", "待处理"),
    ),
    "shipped": ("dispatched", "in transit", "on the way", "已发货", "运输中", "在途"),
    "delivered": ("completed", "已送达", "已签收", "已完成", "已收货"),
    "cancelled": ("canceled", "已取消", "被取消", "已作废"),
}
_LIKELY = {
    "tool": "list",
    "value": "id",
    "label": ["customer"],
    "for": {"cancel": {"status": "pending"}, "reopen": {"status": "cancelled"}},
}
_WHAT_IS_LEFT = {"tool": "get", "value": "((result.total or 0) - (result.refunded or 0)) | round(2)"}


def status_words(settings: OrdersSettings) -> dict[Status, list[str]]:
    return {
        status: [*_STATUS_WORDS[status], *(word for word in words if word != status and not word.isdigit())]
        for status, words in settings.statuses.items()
    }


def tailor(settings: OrdersSettings, table: OrderTable) -> dict[str, dict[str, Any] | None]:
    # A status code such as 2 is not a word that people use for it.
    statuses = status_words(settings)
    return {
        "order_id": {"x-candidates": _LIKELY} | ({"pattern": settings.id_pattern} if settings.id_pattern else {}),
        "status": {"enum": list(statuses), "x-values": statuses, "x-steps": ["shipped", "delivered"]}
        if settings.columns.status and statuses
        else None,
        "customer": {} if settings.columns.customer else None,
        "amount": {"x-whole": _WHAT_IS_LEFT} | ({"x-currency": settings.currency} if settings.currency else {}),
        **tailor_scope(table),
        "period": {} if settings.columns.placed_at else None,
    }


def tailor_scope(table: OrderTable) -> dict[str, dict[str, Any] | None]:
    """The region and the period, as reports take them."""
    columns, words = table.settings.columns, table.regions.words
    period = {"x-default": "last 30 days"}
    known = {"x-values": words, "description": f"Only this sales region, such as {', '.join(list(words)[:20])}."}
    return {
        "region": (known if words else {}) if columns.region else None,
        "period": period if columns.placed_at else None,
    }
