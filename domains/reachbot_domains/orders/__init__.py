"""Look up, list, cancel and refund orders in a company's own SQL table."""

from reachbot_domains.orders.tools import domain

__all__ = ["domain"]
