"""One order, read from however the table stores it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from decimal import Decimal
from typing import Any

from reachbot_domains._wording import one_line
from reachbot_domains.orders.settings import fold

ZERO = Decimal("0.00")
_AMOUNT = re.compile(r"(?:[A-Z]{0,3}[$€£¥￥]?)\s*(-?(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d+)?)\s*(?:[A-Z]{3}|元)?")


@dataclass(frozen=True, slots=True, kw_only=True)
class Order:
    """A field is None if it is unmapped, empty or unreadable."""

    id: str
    status: str | None
    """Ours, or the table's own word if that is not mapped."""
    cancellable: bool
    customer: str | None
    total: Decimal | None
    refunded: Decimal | None
    """0 if unmapped or empty."""
    region: str | None
    placed_at: date | None
    """In the person's time zone."""
    tracking: str | None


def read_order(row: Mapping[Any, Any], status_of: Mapping[str, str], zone: tzinfo | None) -> Order:
    word, refunded = _text(row.get("status")), row.get("refunded")
    status = status_of.get(fold(word)) if word else None
    return Order(
        id=_text(row["id"]) or "",
        status=status or word,
        cancellable=status == "pending",
        customer=_text(row.get("customer")),
        total=read_amount(row.get("total")),
        refunded=read_amount(refunded) if _text(refunded) else ZERO,
        region=_text(row.get("region")),
        placed_at=read_day(row.get("placed_at"), zone),
        tracking=_text(row.get("tracking")),
    )


def read_amount(value: object) -> Decimal | None:
    """Whole cents. `1.234,50` is ambiguous, and so unreadable."""
    match = _AMOUNT.fullmatch(f"{value:f}" if isinstance(value, float | Decimal) else str(value).strip())
    return Decimal(match[1].replace(",", "")).quantize(ZERO) if match else None


def read_day(value: object, zone: tzinfo | None) -> date | None:
    moment = _read_time(value, zone)
    return moment.date() if isinstance(moment, datetime) else moment


def utc_text(value: object) -> str | None:
    """A stored time in a form that sorts."""
    moment = _read_time(value, UTC)
    return str(moment.replace(tzinfo=None)) if isinstance(moment, datetime) else None


def _read_time(value: object, zone: tzinfo | None) -> date | None:
    try:
        # Python would also read 20260131, which does not sort among ISO dates.
        if isinstance(value, str) and (text := value.strip())[4:5] == "-":
            value = date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)
        if isinstance(value, datetime):
            return value.replace(tzinfo=value.tzinfo or UTC).astimezone(zone)
    except (ValueError, OverflowError):
        return None
    return value if isinstance(value, date) else None


def _text(value: object) -> str | None:
    return None if value is None else one_line(value) or None
