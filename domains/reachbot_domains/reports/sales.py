"""Adding orders up."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import TypeVar

from pydantic import JsonValue

from reachbot import Period
from reachbot_domains.orders.settings import OrdersSettings, fold
from reachbot_domains.orders.totals import Subtotal
from reachbot_domains.orders.values import ZERO, Order

T = TypeVar("T")


@dataclass(slots=True)
class Sum:
    orders: int = 0
    sales: Decimal = ZERO
    refunded: Decimal = ZERO

    @property
    def net(self) -> Decimal:
        return self.sales - self.refunded

    def add(self, other: "Sum") -> None:
        self.orders += other.orders
        self.sales += other.sales
        self.refunded += other.refunded


@dataclass(slots=True, kw_only=True)
class Sales:
    """One report's figures. What it gives out leaves out whatever derives from a hidden field."""

    settings: OrdersSettings
    period: Period | None
    region: str | None
    hidden: frozenset[str]
    total: Sum = field(default_factory=Sum)
    by_region: dict[str, Sum] = field(default_factory=dict)
    by_day: defaultdict[date, Sum] = field(default_factory=lambda: defaultdict(Sum))
    cancelled: int = 0
    unreadable: int = 0
    """Orders left out because an amount is missing or is no number, or the refunds are negative."""

    def add_regions(self, subtotals: Iterable[Subtotal]) -> None:
        """Also makes the total, and counts what is left out."""
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        sums: defaultdict[str, Sum] = defaultdict(Sum)
        for part in subtotals:
            if counted := _counted(part):
                region = part.region or "-"
                spellings[fold(region)][region] += part.orders
                sums[fold(region)].add(counted)
                self.total.add(counted)
            elif part.cancelled:
                self.cancelled += part.orders
            else:
                self.unreadable += part.orders
        self.by_region = {_usual(spellings[region]): of for region, of in sums.items()}

    def add_days(self, subtotals: Iterable[Subtotal]) -> None:
        for part in subtotals:
            if part.placed_at and (counted := _counted(part)):
                self.by_day[part.placed_at].add(counted)

    def add_orders(self, orders: Iterable[Order]) -> None:
        parts = [
            Subtotal(
                orders=1,
                cancelled=order.cancelled,
                total=order.total,
                refunded=order.refunded,
                region=order.region,
                placed_at=order.placed_at,
            )
            for order in orders
        ]
        self.add_regions(parts)
        if self.shows("placed_at"):
            self.add_days(parts)

    def shows(self, field: str) -> bool:
        return field in self.settings.mapped and field not in self.hidden

    @property
    def regions(self) -> list[tuple[str, Sum]]:
        """The best first. Empty if the table has no regions."""
        ranked = sorted(self.by_region.items(), key=lambda item: (-item[1].sales, item[0]))
        return ranked if self.shows("region") and "regions" not in self.hidden else []

    @property
    def left_out(self) -> dict[str, int]:
        counts = {"cancelled": self.cancelled} if "status" not in self.hidden else {}
        return self._visible(counts | {"unreadable": self.unreadable})

    def figures(self, of: Sum) -> dict[str, int | float]:
        refunds = {"refunded": float(of.refunded), "net": float(of.net)} if self.shows("refunded") else {}
        return self._visible({"orders": of.orders, "sales": float(of.sales), **refunds})

    def summary(self) -> dict[str, JsonValue]:
        return {
            "period": str(self.period) if self.period else None,
            "region": self.region,
            "currency": self.settings.currency,
            "regions": [{"region": name, **self.figures(of)} for name, of in self.regions],
            "overall": {**self.figures(self.total)},
            **self.left_out,
        }

    def _visible(self, figures: dict[str, T]) -> dict[str, T]:
        return {name: figure for name, figure in figures.items() if name not in self.hidden}


def _counted(part: Subtotal) -> Sum | None:
    if part.cancelled or part.total is None or part.refunded is None or part.refunded < 0:
        return None
    return Sum(part.orders, part.total, part.refunded)


def _usual(spellings: Counter[str]) -> str:
    return max(spellings, key=lambda name: (spellings[name], name.istitle(), name))
