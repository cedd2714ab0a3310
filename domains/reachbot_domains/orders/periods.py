"""The SQL condition that an order was placed in a period, however the table stores its times."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo

import sqlalchemy as sql

from reachbot import Period
from reachbot_domains.orders.layout import Condition, Layout

NO_START = date(1970, 1, 1)
"""A period that starts on or before this day has no start."""
_DAY = timedelta(days=1)
_ISO_TIME = r"^\d{4}-\d\d-\d\d[ T]([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)? ?(Z|UTC|[+-](0\d|1[0-4])(:?[0-5]\d)?)?$"
_OFFSET = "(Z|[+-][0-9:]+)$"


def has_no_start(period: Period) -> bool:
    """As in "all time" and "before March"."""
    return period.first <= NO_START


def placed_in(layout: Layout, period: Period, now: datetime) -> Condition:
    zone = now.tzinfo or UTC
    if has_no_start(period) and period.last >= now.date():  # Orders with no date belong to all time.
        later = _between(layout, min(period.last, date.max - _DAY) + _DAY, date.max, zone)
        return sql.case((later, 1), else_=0) == 0
    return _between(layout, period.first, period.last, zone)


def _between(layout: Layout, first: date, last: date, zone: tzinfo) -> Condition:
    column, kind = layout.columns["placed_at"], layout.types["placed_at"]
    first, last = (min(max(day, date(1000, 1, 3)), date(9999, 12, 28)) for day in (first, last))
    start, end = (datetime.combine(day, time(), zone).astimezone(layout.stored_in) for day in (first, last + _DAY))
    if layout.dialect != "sqlite" and isinstance(kind, sql.Date):
        return column.between(first, last)
    if layout.dialect != "sqlite" and isinstance(kind, sql.DateTime):
        return (column >= layout.stored_time(start)) & (column < layout.stored_time(end))
    # ISO text. A bare date is that day in every zone. Only the times near the period's ends are parsed.
    text = sql.func.trim(column, type_=sql.String)
    near = text.between(str(first - 2 * _DAY), str(last + 3 * _DAY))
    inside = text.between(str(first + 2 * _DAY), str(last - _DAY))
    is_date = sql.func.char_length(text) == 10
    on_a_day = text.between(str(first), str(last))
    within = _text_within(layout, text, start, end)
    return sql.case((~near, sql.false()), (inside, sql.true()), (is_date, on_a_day), else_=within)


def _text_within(layout: Layout, text: sql.ColumnElement[str], start: datetime, end: datetime) -> Condition:
    def within(moment: sql.ColumnElement[datetime], zone: tzinfo = layout.stored_in) -> Condition:
        since, until = (each.astimezone(zone).replace(tzinfo=None) for each in (start, end))
        return (moment >= since) & (moment < until)

    if layout.dialect == "sqlite":
        local = sql.func.local_text(layout.for_python(text))
        return (local >= f"{start:%Y-%m-%d %H:%M:%S}") & (local < f"{end:%Y-%m-%d %H:%M:%S}")
    if layout.dialect == "mysql":  # Its cast drops an offset.
        offset = sql.func.coalesce(sql.func.regexp_substr(sql.func.substr(text, 11), _OFFSET), "")
        written = sql.cast(sql.func.left(text, sql.func.char_length(text) - sql.func.char_length(offset)), sql.DateTime)
        digits = sql.func.rpad(sql.func.replace(sql.func.substr(offset, 2), ":", ""), 4, "0")
        ahead = sql.func.concat(sql.func.replace(sql.func.left(offset, 1), "Z", "+"), digits, "00")
        in_utc = sql.func.subtime(written, sql.cast(sql.cast(ahead, sql.Integer), sql.Time))
        return sql.case((offset == "", within(written)), else_=within(in_utc, UTC))
    cast = within(sql.cast(text, sql.DateTime(timezone=True)))
    if layout.dialect == "postgresql":  # One value that it cannot cast would fail the whole query.
        return sql.case((text.regexp_match(_ISO_TIME), cast), else_=sql.false())
    return cast
