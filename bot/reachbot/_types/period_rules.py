"""From the named groups of a period's expression to its days. Each pack's `periods.toml` lists expressions by rule.

Weeks start on Monday. A day, month or quarter with no year is the latest one that has begun.
"""

from calendar import monthrange
from collections.abc import Callable
from datetime import date, timedelta
from typing import TypeAlias

from reachbot._types.language_packs import meaning
from reachbot._types.number_words import read_number
from reachbot._types.periods import Period

EARLIEST = date(1900, 1, 1)
"""Where a period with no start begins, such as "all time" or "before June"."""
Groups: TypeAlias = dict[str, str]
_MONTHS_IN = {"month": 1, "quarter": 3, "half": 6, "year": 12}


def calendar_period(unit: str, day: date, shift: int = 0) -> Period:
    """The day, week, month, quarter, half or year that holds `day`, moved by `shift` of them."""
    if unit in ("day", "week"):
        length = 7 if unit == "week" else 1
        first = day + timedelta(shift * length - day.weekday() % length)
        return Period(first, first + timedelta(length - 1))
    length = _MONTHS_IN[unit]
    year, month = divmod(((day.year * 12 + day.month - 1) // length + shift) * length, 12)
    return Period(date(year, month + 1, 1), date(year, month + length, monthrange(year, month + length)[1]))


def _number(table: str, written: str) -> int:
    return int(meaning(f"periods.{table}", written) or read_number(written))


def _unit(groups: Groups) -> str:
    return meaning("periods.units", groups.get("unit", "")) or "day"


def _count(groups: Groups) -> int:
    return read_number(groups.get("count", "1"))


def _shift(groups: Groups) -> int:
    return _number("shifts", groups["shift"])


def _relative(groups: Groups, today: date) -> Period:
    return _part(calendar_period(_unit(groups), today, _shift(groups)), groups)


def _a_year_ago(groups: Groups, today: date) -> Period:
    unit = _unit(groups)
    day = today - timedelta(weeks=52) if unit == "week" else calendar_period("month", today, -12).first
    return calendar_period(unit, day)


def _ago(groups: Groups, today: date) -> Period:
    return calendar_period(_unit(groups), today, -_count(groups))


def _to_date(groups: Groups, today: date) -> Period:
    return Period(calendar_period(_unit(groups), today).first, today)


def _rolling(groups: Groups, today: date) -> Period:
    unit, count = _unit(groups), _count(groups)
    if "half" in groups:
        unit, count = {"year": ("month", 6), "month": ("day", 15)}[unit]
    if unit in ("day", "week"):
        return Period(today - timedelta(count * (7 if unit == "week" else 1) - 1), today)
    month = calendar_period("month", today, -count * _MONTHS_IN[unit]).last
    return Period(month.replace(day=min(today.day, month.day)) + timedelta(1), today)


def _coming(groups: Groups, today: date) -> Period:
    unit, count = _unit(groups), _count(groups)
    if unit in ("day", "week"):
        return Period(today, today + timedelta(count * (7 if unit == "week" else 1)))
    month = calendar_period("month", today, count * _MONTHS_IN[unit]).last
    return Period(today, month.replace(day=min(today.day, month.day)))


def _weekday(groups: Groups, today: date) -> Period:
    number = _number("weekdays", groups["weekday"]) - 1
    if "latest" in groups:
        return calendar_period("day", today, -((today.weekday() - number - 1) % 7 + 1))
    if "shift" in groups:
        return calendar_period("day", calendar_period("week", today, _shift(groups)).first, number)
    return calendar_period("day", today, -((today.weekday() - number) % 7))


def _named(groups: Groups, today: date) -> Period:
    unit, month = "year", 1
    if name := groups.get("month"):
        unit, month = "month", _number("months", name)
    elif name := groups.get("quarter"):
        unit, month = "quarter", 3 * _number("ordinals", name) - 2
    elif name := groups.get("half"):
        unit, month = "half", 6 * _number("ordinals", name) - 5
    day = read_number(groups.get("day", "1"))
    if "latest" in groups:
        year = today.year - (month >= today.month)
    else:
        year = _year(groups, today) or today.year - ((month, day) > (today.month, today.day))
    period = _part(calendar_period(unit, date(year, month, 1)), groups)
    return Period(period.first, date(int(groups["last_year"]), 12, 31)) if "last_year" in groups else period


def _year(groups: Groups, today: date) -> int | None:
    if "year_shift" in groups:
        return today.year + _number("shifts", groups["year_shift"])
    if "year" not in groups:
        return None
    year = read_number(groups["year"])
    if len(groups["year"]) > 2:
        return year or -1
    return year + (2000 if year < 70 else 1900)


def _year_opening(groups: Groups, today: date) -> Period:
    first = date(_year(groups, today) or today.year, 1, 1)
    return Period(first, calendar_period(_unit(groups), first, _count(groups) - 1).last)


def _part(month: Period, groups: Groups) -> Period:
    if "day" in groups:
        days = (read_number(groups.get(name, groups["day"])) for name in ("day", "last_day"))
        return Period(*(month.first.replace(day=day) for day in days))
    if "part" not in groups:
        return month
    first, last = map(int, (meaning("periods.parts", groups["part"]) or "").split(":"))
    within = [month.first + timedelta(day) for day in range(month.last.day)][first:last]
    return Period(within[0], within[-1])


def _weekend(groups: Groups, today: date) -> Period:
    sunday = calendar_period("week", today, _shift(groups) if "shift" in groups else -(today.weekday() < 5)).last
    return Period(sunday - timedelta(1), sunday)


def _numbered_week(groups: Groups, today: date) -> Period:
    (year, current, _), week = today.isocalendar(), _count(groups)
    return calendar_period("week", date.fromisocalendar(_year(groups, today) or year - (week > current), week, 1))


def _day_of_month(groups: Groups, today: date) -> Period:
    return _part(calendar_period("month", today, _shift(groups)), groups)


RULES: dict[str, Callable[[Groups, date], Period | None]] = {
    "named": _named,
    "year_opening": _year_opening,
    "relative": _relative,
    "weekend": _weekend,
    "numbered_week": _numbered_week,
    "day_of_month": _day_of_month,
    "a_year_ago": _a_year_ago,
    "rolling": _rolling,
    "coming": _coming,
    "ago": _ago,
    "to_date": _to_date,
    "weekday": _weekday,
    "all_time": lambda _, today: Period(EARLIEST, today),
    "unclear": lambda *_: None,
}
"""Where two expressions match the same words, the earlier rule wins."""
