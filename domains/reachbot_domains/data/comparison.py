"""The earlier days that a period is compared with."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date, timedelta

from reachbot import Period
from reachbot_domains.data.arguments import Comparison
from reachbot_domains.data.errors import QueryError


@dataclass(frozen=True, slots=True)
class EarlierPeriod:
    period: Period
    months: int
    """How far back it lies, or 0 if that is no whole number of months."""
    days: int


def like_for_like(period: Period, compare: Comparison, today: date) -> tuple[Period, EarlierPeriod]:
    """The period, cut short at today if it is not over, and the same days of the one before or of last year."""
    first, last = period.first, min(period.last, today) if period.first <= today else period.last
    months = 12 if compare == "last_year" else _months_in(period, today)
    try:
        if months:
            is_whole = _ends_a_month(last) and last == period.last
            earlier = Period(_back(first, months), _back(last, months, to_the_end=is_whole))
        else:
            week_so_far = first.weekday() == 0 and period.last == today and 0 < (today - first).days < 7
            length = timedelta(7 if week_so_far else (period.last - first).days + 1)
            earlier = Period(first - length, last - length)
    except (ValueError, OverflowError):
        raise QueryError("bad_period", value=period) from None
    return Period(first, last), EarlierPeriod(earlier, months, (first - earlier.first).days)


def _months_in(period: Period, today: date) -> int:
    """Of whole months, or of a month, quarter or year to date. Otherwise 0."""
    first, last = period.first, period.last
    months = (last.year - first.year) * 12 + last.month - first.month + 1
    if first.day != 1 or first == last:
        return 0
    if last == today and months > 1:
        return next((unit for unit in (3, 12) if months <= unit and (first.month - 1) % unit == 0), months)
    return months if last == today or _ends_a_month(last) else 0


def _ends_a_month(day: date) -> bool:
    return day.day == monthrange(day.year, day.month)[1]


def _back(day: date, months: int, *, to_the_end: bool = False) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 - months, 12)
    length = monthrange(year, month + 1)[1]
    return date(year, month + 1, length if to_the_end else min(day.day, length))
