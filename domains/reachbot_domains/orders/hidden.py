"""What follows from the guard's `hide`. The core removes a result's fields by name, and nothing else."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

from pydantic import JsonValue

from reachbot import Period, ToolContext, ToolError
from reachbot_domains.orders.settings import fold

F = TypeVar("F", bound=Callable[..., dict[str, JsonValue]])

_PARENTS = ("", "orders", "regions", "overall")
_LABELS = {
    "status": ("status", "状态"),
    "customer": ("customer", "客户"),
    "region": ("region", "区域"),
    "placed_at": ("date", "下单日期"),
    "total": ("total", "金额"),
}
_BY_A_TRIGGER = "REFUSED"
"""In the database's own words, which may quote any field."""
_TELLS_STATUS = {"ALREADY_CANCELLED", "ALREADY_SHIPPED", "NOT_CANCELLABLE", "NOT_CANCELLED"}


def refuse_row_rules(_settings: object, _table: object, rows: Collection[str], _open: Collection[str]) -> str | None:
    """As a domain's `restrict`: its files and errors heed `hide`, so the core need not withhold them."""
    return "orders and reports cannot apply rows; use bind: {region: user.region}" if rows else None


def hidden_fields(ctx: ToolContext) -> frozenset[str]:
    """By their plain names: `orders.total` hides `total`."""
    return frozenset(
        name
        for parent, _, name in (each.casefold().rpartition(".") for each in ctx.hidden_fields)
        if parent in _PARENTS
    )


def not_shown(field: str) -> ToolError:
    en, zh = _LABELS[field]
    return ToolError(
        "FIELD_HIDDEN",
        {
            "en": f"This needs the orders' {en}, which you are not allowed to see.",
            "zh": f"这需要用到订单的{zh}，但你没有查看权限。",
        },
    )


def check_filters(
    ctx: ToolContext,
    *,
    status: str | None = None,
    customer: str | None = None,
    region: str | None = None,
    period: Period | None = None,
) -> None:
    """A filter would tell what a hidden field holds."""
    if region and fold(region) in map(fold, ctx.user.attributes.values()):
        region = None  # The guard binds people to their own.
    hidden = hidden_fields(ctx)
    for field, value in {"status": status, "customer": customer, "region": region, "placed_at": period}.items():
        if value is not None and field in hidden:
            raise not_shown(field)


def keeping_hidden(function: F) -> F:
    """A write or its preview, without the results and refusals that would give a hidden field away."""

    @wraps(function)
    def wrapped(ctx: ToolContext, *args: Any, **kwargs: Any) -> dict[str, JsonValue]:
        hidden = hidden_fields(ctx)
        with _vague_refusals(hidden):
            result = function(ctx, *args, **kwargs)
        if hidden & {"total", "refunded"}:
            result.pop("refundable", None)
        return result

    return cast(F, wrapped)


@contextmanager
def _vague_refusals(hidden: frozenset[str]) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        amounts = error.code in ("REFUND_TOO_LARGE", "AMOUNT_NOT_STORABLE")
        if amounts and hidden & {"total", "refunded", "refundable"}:
            message = "That amount cannot be refunded on this order.", "该订单无法退还这笔金额。"
        elif (error.code in _TELLS_STATUS and "status" in hidden) or (hidden and error.code == _BY_A_TRIGGER):
            message = "This order cannot be changed in that way.", "无法对该订单进行此操作。"
        else:
            raise
        raise ToolError("ORDER_NOT_CHANGED", {"en": message[0], "zh": message[1]}) from None
