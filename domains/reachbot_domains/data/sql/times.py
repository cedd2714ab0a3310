"""Days, weeks and months in the asker's time zone, in each database's SQL."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Any, TypeAlias

import sqlalchemy as sa

from reachbot_domains.data.arguments import Grain
from reachbot_domains.data.comparison import EarlierPeriod
from reachbot_domains.data.model import DataField

Expression: TypeAlias = sa.ColumnElement[Any]

_DAY = timedelta(1)
_FIRST, _LAST = date(1000, 1, 5), date(9999, 12, 25)
_FIRST_YEAR_OF_OFFSETS = 1990


def text(constant: str) -> Expression:
    """Written into the SQL, so that an expression is the same under SELECT and GROUP BY. Never a person's text."""
    return sa.literal_column(f"'{constant}'", sa.String)


def number(constant: int) -> Expression:
    return sa.literal_column(str(constant), sa.Integer)


@dataclass(frozen=True, slots=True)
class TimeSql:
    dialect: str
    stored_in: tzinfo
    zone: tzinfo
    today: date

    def within(self, field: DataField, value: Expression, first: date | None, last: date | None) -> Expression:
        """Compares the bare column where it can, so that an index on it is used."""
        tests = []
        if first:
            tests.append(self._from(field, value, min(max(first, _FIRST), _LAST), before=False))
        if last:
            tests.append(self._from(field, value, min(max(last, _FIRST), _LAST) + _DAY, before=True))
        return sa.and_(*tests)

    def _from(self, field: DataField, value: Expression, day: date, *, before: bool) -> Expression:
        start = datetime.combine(day, time(), self.zone)
        naive = start.astimezone(self._stored_in(field)).replace(tzinfo=None)
        bound: object = day if field.storage == "date" else naive
        if field.storage == "number":
            bound = int(start.timestamp())
        elif self.dialect != "sqlite":
            value = self._typed(field, value)
        elif field.storage == "date":
            bound = str(day)
        else:
            # Text comes with a T or a space, and perhaps an offset, so the days around the bound are parsed.
            early, late = str(day - 2 * _DAY), str(day + 2 * _DAY)
            is_later = sa.case(
                (sa.func.length(value) == number(10), value >= str(day)), else_=sa.func.datetime(value) >= str(naive)
            )
            if before:
                return sa.and_(value > "0", value < late, (value < early) | sa.not_(is_later))
            return sa.and_(value >= early, value < ":", (value >= late) | is_later)
        return value < bound if before else value >= bound

    def bucket(
        self, field: DataField, value: Expression, grain: Grain, shift: EarlierPeriod | None = None
    ) -> Expression:
        """The first day of the period that a time falls in, after moving it forward by `shift`."""
        day = self._local(field, value)
        if shift and shift.months and grain not in ("day", "week"):
            day = self._plus(self._truncated(day, "month"), shift.months, "month")
        elif shift:
            day = self._plus(day, 12, "month") if shift.months == 12 else self._plus(day, shift.days, "day")
        return self._truncated(day, grain)

    def read(self, field: DataField, stored: object) -> object:
        """A stored time as the asker reads it."""
        try:
            if isinstance(stored, int | float):
                stored = datetime.fromtimestamp(stored, UTC)
            elif isinstance(stored, str):
                stored = date.fromisoformat(stored) if len(stored) == 10 else datetime.fromisoformat(stored)
            if not isinstance(stored, datetime):
                return stored.isoformat() if isinstance(stored, date) else stored
            if field.storage == "date":
                return stored.date().isoformat()
            local = stored.replace(tzinfo=stored.tzinfo or self._stored_in(field)).astimezone(self.zone)
        except (ValueError, OverflowError, OSError):
            return str(stored)
        return local.replace(tzinfo=None).isoformat(" ", "seconds")

    def _stored_in(self, field: DataField) -> tzinfo:
        return UTC if field.storage in ("utc", "number") else self.stored_in

    def _typed(self, field: DataField, value: Expression) -> Expression:
        if field.storage == "number":
            if self.dialect == "sqlite":
                return sa.func.datetime(value, text("unixepoch"))
            epoch: Expression = sa.literal_column("TIMESTAMP '1970-01-01 00:00:00'")
            return self._plus(epoch, value, "second")
        if field.in_text and self.dialect != "sqlite":
            return sa.cast(sa.func.nullif(value, text("")), sa.DateTime(timezone=True))
        return value

    def _local(self, field: DataField, value: Expression) -> Expression:
        typed = self._typed(field, value)
        if field.storage == "date":
            return typed
        if self.dialect == "postgresql":
            typed = sa.cast(typed, sa.DateTime)  # The session's zone is the stored one.
        *changes, (_, oldest) = _offsets(self._stored_in(field), self.zone, self.today.year + 1)
        if not (changes or oldest):
            return typed
        # MySQL knows no zones by name unless an admin loads them, and SQLite none at all.
        moment = sa.func.datetime(typed) if self.dialect == "sqlite" else typed
        whens = [(moment >= text(str(since)), number(offset)) for since, offset in changes]
        moved = self._plus(typed, sa.case(*whens, else_=number(oldest)) if whens else oldest, "second")
        if self.dialect == "sqlite" and field.in_text:
            return sa.case((sa.func.length(value) == number(10), value), else_=moved)
        return moved

    def _plus(self, value: Expression, amount: Expression | int, unit: str) -> Expression:
        count = number(amount) if isinstance(amount, int) else amount
        if self.dialect == "postgresql":
            return value.op("+")(count.op("*", precedence=8)(sa.literal_column(f"INTERVAL '1 {unit}'")))
        if self.dialect == "mysql":
            return sa.func.timestampadd(sa.literal_column(unit.upper()), count, value)
        moved = sa.func.datetime(value, count.op("||", precedence=9)(text(f" {unit}s")))
        if unit != "month":
            return moved
        end = sa.func.date(value, text("start of month"), text(f"{amount} months"), text("1 month"), text("-1 day"))
        return sa.func.min(moved, end)  # SQLite lets February 29 run over into March.

    def _truncated(self, value: Expression, grain: Grain) -> Expression:
        if self.dialect == "postgresql":
            return sa.cast(sa.func.date_trunc(text(grain), sa.cast(value, sa.DateTime)), sa.Date)
        if self.dialect == "mysql":
            if grain in ("day", "week"):
                day = sa.func.date(value)
                return day if grain == "day" else sa.func.subdate(day, sa.func.weekday(value))
            if grain == "month":
                return sa.func.subdate(sa.func.date(value), sa.func.dayofmonth(value) - number(1))
            year = sa.func.makedate(sa.func.year(value), number(1))
            return year if grain == "year" else self._plus(year, sa.func.quarter(value) - number(1), "quarter")
        if grain == "quarter":
            into = (sa.cast(sa.func.strftime(text("%m"), value), sa.Integer) - number(1)) % number(3)
            return sa.func.date(value, text("start of month"), sa.func.printf(text("-%d months"), into))
        modifiers = {"day": [], "week": ["-6 days", "weekday 1"]}.get(grain, [f"start of {grain}"])
        return sa.func.date(value, *map(text, modifiers))


@lru_cache(maxsize=64)
def _offsets(stored_in: tzinfo, zone: tzinfo, last_year: int) -> list[tuple[datetime, int]]:
    """From each stored time on, the seconds to add for the asker's clock. Latest first."""

    def offset(at: datetime) -> int:
        return round((at.astimezone(zone).replace(tzinfo=None) - stored(at)).total_seconds())

    def stored(at: datetime) -> datetime:
        return at.astimezone(stored_in).replace(tzinfo=None)

    at = datetime(_FIRST_YEAR_OF_OFFSETS, 1, 1, tzinfo=UTC)
    found = [(stored(at), offset(at))]
    while at.year <= last_year:
        if offset(at + 6 * _DAY) == found[-1][1]:
            at += 6 * _DAY
            continue
        for step in (_DAY, timedelta(hours=1), timedelta(minutes=15)):
            while offset(at + step) == found[-1][1]:
                at += step
        at += timedelta(minutes=15)
        found.append((stored(at), offset(at)))
    return found[::-1]
