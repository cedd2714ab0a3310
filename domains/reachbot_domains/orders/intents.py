"""The arguments of the orders tools, and how people ask for each tool."""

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
    "pending": ("open", "unshipped", "not shipped", "not yet shipped", "待发货", "未发货", "没发货", "待处理"),
    "shipped": ("dispatched", "in transit", "on the way", "已发货", "运输中", "在途"),
    "delivered": ("completed", "已送达", "已签收", "已完成", "已收货"),
    "cancelled": ("canceled", "已取消", "被取消", "已作废"),
}


def tailor(settings: OrdersSettings, table: OrderTable) -> dict[str, dict[str, Any] | None]:
    # A status code such as 2 is not a word that people use for it.
    statuses = {
        status: [*_STATUS_WORDS[status], *(word for word in words if word != status and not word.isdigit())]
        for status, words in settings.statuses.items()
    }
    return {
        "order_id": {"pattern": settings.id_pattern} if settings.id_pattern else {},
        "status": {"enum": list(statuses), "x-values": statuses} if settings.columns.status and statuses else None,
        "customer": {} if settings.columns.customer else None,
        **tailor_scope(table),
    }


def tailor_scope(table: OrderTable) -> dict[str, dict[str, Any] | None]:
    """The region and the period, which reports take too."""
    columns, words = table.settings.columns, table.regions.words
    known = {"x-values": words, "description": f"Only this sales region, such as {', '.join(list(words)[:20])}."}
    return {"region": (known if words else {}) if columns.region else None, "period": {} if columns.placed_at else None}


GET = (
    "where is order SO-2025-00001",
    "SO-2025-00001",
    "look up SO-2025-00001",
    "what's the status of SO-2025-00001?",
    "show me order SO-2025-00001",
    "has SO-2025-00001 shipped yet",
    "check an order for me",
    "tracking number for SO-2025-00001",
    "who placed order SO-2025-00001",
    "how much was that order",
    "can you pull up the details of SO-2025-00001",
    "a customer is asking when their order will arrive",
    "was SO-2025-00001 cancelled?",
    "how much has been refunded on SO-2025-00001",
    "any update on my order",
    "track it",
    "查一下订单 SO-2025-00001",
    "订单 SO-2025-00001 到哪了",
    "SO-2025-00001 发货了吗",
    "帮我看看 SO-2025-00001 的状态",
    "查订单",
    "这个订单现在什么情况",
    "SO-2025-00001 的快递单号是多少",
    "SO-2025-00001 是谁下的单",
    "这单多少钱",
    "查询订单详情",
    "客户问他的货什么时候到",
    "SO-2025-00001 取消了没有",
    "SO-2025-00001 已经退了多少钱",
    "看下 SO-2025-00001 的物流",
)
NOT_GET = (
    "place a new order",
    "change the delivery address of SO-2025-00001",
    "order lunch for the team",
    "is this item in stock",
    "帮我下个新订单",
    "修改 SO-2025-00001 的收货地址",
    "这个商品还有库存吗",
)
LIST = (
    "list pending orders",
    "show me the orders from last week",
    "which orders are in transit",
    "orders in the East region",
    "recent orders",
    "how many orders are pending",
    "all cancelled orders this month",
    'find orders for customer "Birch Books"',
    "what orders came in today?",
    "any open orders in the West?",
    "give me a list of delivered orders",
    "show all orders",
    "what has this customer ordered",
    "search the orders placed yesterday",
    "列出待发货的订单",
    "上周有哪些订单",
    "查一下华东的订单",
    "最近的订单",
    "还有多少订单没发货",
    "本月已取消的订单",
    "客户“青松文具”的订单",
    "今天有哪些新订单",
    "看看所有订单",
    "订单列表",
    "西区运输中的订单有哪些",
    "把昨天的订单列出来",
    "这个客户都买过什么",
)
NOT_LIST = (
    "list all employees",
    "show my meetings this week",
    "delete all orders",
    "which products do we sell",
    "列出所有员工",
    "这周有哪些会议",
    "删除所有订单",
)
CANCEL = (
    "cancel order SO-2025-00001",
    "cancel SO-2025-00001",
    "cancel it",
    "please cancel that order",
    "I need to cancel an order",
    "void SO-2025-00001",
    "the customer no longer wants SO-2025-00001",
    "call off order SO-2025-00001",
    "can you cancel SO-2025-00001 for me?",
    "stop SO-2025-00001 before it ships",
    "SO-2025-00001 was placed by mistake, cancel it",
    "the buyer changed their mind, scrap the order",
    "withdraw order SO-2025-00001",
    "取消订单 SO-2025-00001",
    "把 SO-2025-00001 取消掉",
    "取消它",
    "帮我取消这个订单",
    "我要取消订单",
    "SO-2025-00001 不要了",
    "作废订单 SO-2025-00001",
    "客户不想要了，把这单撤了",
    "撤销 SO-2025-00001",
    "SO-2025-00001 下错了，麻烦取消",
    "这单取消吧",
    "请撤单 SO-2025-00001",
)
NOT_CANCEL = (
    "don't cancel SO-2025-00001",
    "what is the fee if I cancel an order?",
    "what is the cancellation policy",
    "cancel my meeting",
    "cancel my subscription",
    "undo the cancellation of SO-2025-00001",
    "不要取消 SO-2025-00001",
    "取消订单要收手续费吗",
    "取消明天的会议",
    "恢复已取消的订单",
)
REFUND = (
    "refund 50 on order SO-2025-00001",
    "refund SO-2025-00001",
    "refund it",
    "give the customer $20 back for SO-2025-00001",
    "issue a refund of 35.50 for SO-2025-00001",
    "I need to refund an order",
    "partial refund on SO-2025-00001, 15 dollars",
    "pay back 100 on that order",
    "can you refund 80 for SO-2025-00001?",
    "the item arrived broken, refund 60",
    "reimburse the buyer of SO-2025-00001",
    "process a refund",
    "the customer wants their money back",
    "给订单 SO-2025-00001 退款 50",
    "SO-2025-00001 退款",
    "退 20 元给客户",
    "帮我给这个订单退款",
    "我要办理退款",
    "SO-2025-00001 部分退款 35.5 元",
    "这单退 100 块",
    "商品破损，SO-2025-00001 退 60",
    "把钱退给客户",
    "给 SO-2025-00001 发起退款，金额 80",
    "客户要求退钱",
    "申请退款 200 元",
)
NOT_REFUND = (
    "don't refund SO-2025-00001",
    "what is our refund policy",
    "how long does a refund take",
    "reimburse my travel expenses",
    "先别给 SO-2025-00001 退款",
    "退款政策是什么",
    "退款多久能到账",
    "我要报销差旅费",
)
