"""The shared tools as a domain."""

from typing import Annotated

from pydantic import Field

from benchmarks.speed import tools
from reachbot import Domain, ToolContext

domain = Domain("shop")
OrderId = Annotated[str, Field(pattern=r"^SO-\d{7}$")]


def shared(**options):
    """Declare a tool under the description that the other stacks give it."""

    def declare(function):
        function.__doc__ = getattr(tools, function.__name__).__doc__
        return domain.tool(**options)(function)

    return declare


@shared(
    action="query",
    examples=["where is order SO-0000001", "what is the status of SO-0000002", "look up order SO-0000003"],
    reply="Order {{ result.id }} is {{ result.status }}, in parcel {{ result.parcel }}.",
)
async def get_order(ctx: ToolContext, order_id: OrderId) -> dict[str, str]:
    return await tools.get_order(order_id)


@shared(action="query", examples=["list the orders of Sample Ltd", "what has this customer bought lately"])
async def list_orders(ctx: ToolContext, customer: str) -> dict[str, str]:
    return await tools.list_orders(customer)


@shared(action="update", examples=["cancel order SO-0000001", "call off SO-0000002"], reply="It is cancelled.")
async def cancel_order(ctx: ToolContext, order_id: OrderId) -> dict[str, str]:
    return await tools.cancel_order(order_id)


@shared(action="update", examples=["refund 20 on SO-0000001", "give the money back for SO-0000002"])
async def refund_order(ctx: ToolContext, order_id: OrderId, amount: str) -> dict[str, str]:
    return await tools.refund_order(order_id, amount)


@shared(action="query", examples=["how many desks are in stock", "do we have any lamps left"])
async def get_stock(ctx: ToolContext, product: str) -> dict[str, str]:
    return await tools.get_stock(product)


@shared(action="query", examples=["who manages Sample Ltd", "show this customer's address"])
async def get_customer(ctx: ToolContext, customer: str) -> dict[str, str]:
    return await tools.get_customer(customer)


@shared(action="query", examples=["sales in March", "how much did we sell in May"])
async def sales_report(ctx: ToolContext, month: str) -> dict[str, str]:
    return await tools.sales_report(month)


@shared(action="create", examples=["open a ticket about the printer", "report a problem to support"])
async def open_ticket(ctx: ToolContext, subject: str) -> dict[str, str]:
    return await tools.open_ticket(subject)
