"""What `orders.reopen` takes, checks and is asked with."""

from typing import Annotated, Any, TypeAlias

from reachbot import ToolError
from reachbot_domains._wording import argument
from reachbot_domains.orders.settings import OrdersSettings, fold
from reachbot_domains.orders.values import Order

StoredStatus: TypeAlias = Annotated[
    str | None, argument("status to go back to", "恢复后的状态", "The table's own word, only if the person gave one.")
]

EXAMPLES = (
    "reopen order SO-2025-00001",
    "reopen SO-2025-00001",
    "reopen it",
    "please reopen that order",
    "I need to reopen an order",
    "uncancel SO-2025-00001",
    "reinstate order SO-2025-00001",
    "restore the cancelled order SO-2025-00001",
    "reactivate SO-2025-00001",
    "undo the cancellation of SO-2025-00001",
    "put SO-2025-00001 back to pending",
    "SO-2025-00001 was cancelled by mistake, bring it back",
    "the customer wants SO-2025-00001 after all",
    "恢复订单 SO-2025-00001",
    "恢复 SO-2025-00001",
    "把它恢复",
    "请恢复这个订单",
    "恢复已取消的订单",
    "重新打开订单 SO-2025-00001",
    "重新启用 SO-2025-00001",
    "撤销对 SO-2025-00001 的取消",
    "把 SO-2025-00001 改回待发货",
    "SO-2025-00001 取消错了，帮我恢复",
    "客户又想要 SO-2025-00001 了",
    "重开订单 SO-2025-00001",
)
COUNTER_EXAMPLES = (
    "don't reopen SO-2025-00001",
    "can a cancelled order be reopened?",
    "reopen my ticket",
    "restore the backup",
    "不要恢复 SO-2025-00001",
    "取消的订单还能恢复吗",
    "恢复备份",
    "重新打开工单",
)


def tailor_reopening(settings: OrdersSettings) -> dict[str, dict[str, Any]]:
    words = settings.statuses.get("pending")
    return {"stored_status": {"enum": list(words)} if words else {}}


def pending_word(settings: OrdersSettings, word: str | None) -> str:
    """As the settings spell it. With no word, their first."""
    words = settings.statuses.get("pending", ("pending",))
    if found := next((each for each in words if word is None or fold(each) == fold(word)), None):
        return found
    raise ToolError(
        "INVALID_ARGUMENTS",
        {"en": f"An order can only go back to: {', '.join(words)}.", "zh": f"订单只能恢复为：{'、'.join(words)}。"},
    )


def check_reopenable(order: Order) -> None:
    if not order.cancelled:
        raise ToolError(
            "NOT_CANCELLED",
            {
                "en": f"Order {order.id} is not cancelled, so it cannot be reopened.",
                "zh": f"订单 {order.id} 未被取消，无需恢复。",
            },
        )
