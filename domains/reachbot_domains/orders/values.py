"""One order, read from however the table stores it."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import Any

from reachbot_domains._wording import one_line
from reachbot_domains.orders.settings import OrdersSettings, fold

ZERO = Decimal("0.00")
_AMOUNT = re.compile(
    r"(-?)[A-Z]{0,3} ?[$€£¥]? ?(-?(?:\d{1,3}(?:[, ]\d{3}){1,4}|\d{1,15}|(?=\.))(?:\.\d+)?) ?(?:[A-Z]{3}|[$€£元])?"
)
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.年](\d\d?)[-/.月](\d\d?)日?|(\d\d)(\d\d))(?:[ T]*(\d\d?)(:.+))?")
_UNIX_TIME = re.compile(r"([1-3]\d{9})(?:\d{3})?(?:\.\d+)?")


@dataclass(frozen=True, slots=True, kw_only=True)
class Order:
    """A field is None if it is unmapped, empty or unreadable."""

    id: str
    status: str | None
    """Ours, or the table's own word if that is not mapped."""
    stored_status: str | None
    cancellable: bool
    cancelled: bool
    customer: str | None
    total: Decimal | None
    refunded: Decimal | None
    """0 if unmapped or empty."""
    region: str | None
    placed_at: date | None
    """In the person's time zone."""
    tracking: str | None


def read_order(
    row: Mapping[Any, Any], settings: OrdersSettings, status_of: Mapping[str, str], stored_in: tzinfo, zone: tzinfo
) -> Order:
    word, refunded = read_text(row.get("status")), row.get("refunded")
    status = status_of.get(fold(word)) if word else None
    return Order(
        id=read_text(row["id"]) or "",
        status=status or word,
        stored_status=word,
        cancellable=status == "pending",
        cancelled=status == "cancelled",
        customer=read_text(row.get("customer")),
        total=read_amount(row.get("total"), cents=settings.cents),
        refunded=read_amount(refunded, cents=settings.cents) if read_text(refunded) else ZERO,
        region=read_text(row.get("region")),
        placed_at=read_day(row.get("placed_at"), stored_in, zone),
        tracking=read_text(row.get("tracking")),
    )


def read_amount(value: object, *, cents: bool | None = None) -> Decimal | None:
    """To the cent. `1.234,50` is ambiguous, and so unreadable."""
    text = f"{value:f}" if isinstance(value, float | Decimal) else unicodedata.normalize("NFKC", decoded(value)).strip()
    if match := _AMOUNT.fullmatch(text):
        with suppress(ArithmeticError):
            return (Decimal(match[1] + match[2].replace(",", "").replace(" ", "")) / (100 if cents else 1)).quantize(
                ZERO
            )
    return None


def stored_amount(amount: Decimal, *, cents: bool | None) -> str:
    return str(int(amount * 100) if cents else amount)


def read_day(value: object, stored_in: tzinfo, zone: tzinfo) -> date | None:
    moment = _read_time(value, stored_in, zone)
    return moment.date() if isinstance(moment, datetime) else moment


def local_text(value: object, stored_in: tzinfo) -> str | None:
    """A stored time in a form that sorts."""
    moment = _read_time(value, stored_in, stored_in)
    return str(moment.replace(tzinfo=None)) if isinstance(moment, datetime) else None


@lru_cache(maxsize=64)  # A query asks several times for each row.
def iso_text(value: object, date_format: str | None) -> str | None:
    """A date or time that is stored in another form, if it has only one reading."""
    text = str(value).strip()
    if date_format:
        with suppress(ValueError):
            moment = datetime.strptime(text, date_format)  # noqa: DTZ007 - read later, in the table's zone
            return str(moment if re.search("%[HI]", date_format) else moment.date())
    if match := _UNIX_TIME.fullmatch(text):
        return str(datetime.fromtimestamp(int(match[1]), UTC))
    if match := _YEAR_FIRST.fullmatch(text.replace(" UTC", "Z")):
        year, month, day, *time = filter(None, match.groups())
        text = f"{year}-{month:0>2}-{day:0>2}" + (" {:0>2}{}".format(*time) if time else "")
    return text if _read_time(text, UTC, UTC) else None


def _read_time(value: object, stored_in: tzinfo, zone: tzinfo) -> date | None:
    try:
        # Python would also read 20260131, which does not sort among ISO dates.
        if isinstance(value, str) and (text := value.strip())[4:5] == "-":
            value = date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)
        if isinstance(value, datetime):
            return value.replace(tzinfo=value.tzinfo or stored_in).astimezone(zone)
    except (ValueError, OverflowError):
        return None
    return value if isinstance(value, date) else None


def read_text(value: object) -> str | None:
    return None if value is None else one_line(decoded(value)) or None


def decoded(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
