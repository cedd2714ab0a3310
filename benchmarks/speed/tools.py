"""The eight tools that every stack offers. They do next to nothing, so that what is measured is the stack."""


async def get_order(order_id: str) -> dict[str, str]:
    """Where one order is now, by its number, such as SO-0000001."""
    return {"id": order_id, "status": "shipped", "customer": "Sample Ltd", "total": "120.00", "parcel": f"PK{order_id}"}


async def list_orders(customer: str) -> dict[str, str]:
    """List the latest orders of one customer."""
    return {"customer": customer, "orders": "none"}


async def cancel_order(order_id: str) -> dict[str, str]:
    """Cancel an order that has not been shipped."""
    return {"id": order_id, "status": "cancelled"}


async def refund_order(order_id: str, amount: str) -> dict[str, str]:
    """Refund some or all of what was paid for an order."""
    return {"id": order_id, "refunded": amount}


async def get_stock(product: str) -> dict[str, str]:
    """How many of a product are in the warehouse."""
    return {"product": product, "stock": "12"}


async def get_customer(customer: str) -> dict[str, str]:
    """The address and account manager of a customer."""
    return {"customer": customer, "city": "Leeds"}


async def sales_report(month: str) -> dict[str, str]:
    """Total sales in one month."""
    return {"month": month, "sales": "9000.00"}


async def open_ticket(subject: str) -> dict[str, str]:
    """Open a support ticket."""
    return {"subject": subject, "status": "open"}


TOOLS = [get_order, list_orders, cancel_order, refund_order, get_stock, get_customer, sales_report, open_ticket]
