"""Adding orders up."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from pydantic import JsonValue

from reachbot import Period
from reachbot_domains.orders.settings import OrdersSettings, fold
from reachbot_domains.orders.values import ZERO, Order


@dataclass(slots=True)
class Sum:
    orders: int = 0
    sales: Decimal = ZERO
    refunded: Decimal = ZERO

    @property
    def net(self) -> Decimal:
        return self.sales - self.refunded


@dataclass(slots=True, kw_only=True)
class Sales:
    settings: OrdersSettings
    period: Period | None
    region: str | None
    total: Sum = field(default_factory=Sum)
    by_region: defaultdict[str, Sum] = field(default_factory=lambda: defaultdict(Sum))
    by_day: defaultdict[date, Sum] = field(default_factory=lambda: defaultdict(Sum))
    cancelled: int = 0
    unreadable: int = 0
    """Orders left out because an amount is missing or is no number, or the refunds are negative."""

    def add(self, orders: Iterable[Order]) -> None:
        spellings: dict[str, str] = {}
        for order in orders:
            if order.status == "cancelled":
                self.cancelled += 1
            elif order.total is None or order.refunded is None or order.refunded < 0:
                self.unreadable += 1
            else:
                region = order.region or "-"
                sums = [self.total, self.by_region[spellings.setdefault(fold(region), region)]]
                for each in [*sums, self.by_day[order.placed_at]] if order.placed_at else sums:
                    each.orders += 1
                    each.sales += order.total
                    each.refunded += order.refunded

    @property
    def regions(self) -> list[tuple[str, Sum]]:
        """The best first. Empty if the table has no regions."""
        ranked = sorted(self.by_region.items(), key=lambda item: (-item[1].sales, item[0]))
        return ranked if self.settings.columns.region else []

    def figures(self, of: Sum) -> dict[str, int | float]:
        refunds = {"refunded": float(of.refunded), "net": float(of.net)} if self.settings.columns.refunded else {}
        return {"orders": of.orders, "sales": float(of.sales), **refunds}

    def summary(self) -> dict[str, JsonValue]:
        return {
            "period": str(self.period) if self.period else None,
            "region": self.region,
            "currency": self.settings.currency,
            "regions": [{"region": name, **self.figures(of)} for name, of in self.regions],
            "overall": {**self.figures(self.total)},
            "cancelled": self.cancelled,
            "unreadable": self.unreadable,
        }
