"""The hourly sums, put together by calendar day and by team, tool and channel."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta, tzinfo
from itertools import groupby

from reachbot._audit.stats import HOUR, Bucket, Use, hourly
from reachbot._store.protocol import TenantStore


async def last_days(store: TenantStore, now: float, days: int, zone: tzinfo) -> list[list[Bucket]]:
    """The hours of each day up to today. An hour that straddles midnight counts for the day on which it starts."""
    first = datetime.combine(datetime.fromtimestamp(now, zone).date() - timedelta(days - 1), time(), zone).timestamp()
    hours = await hourly(store, now=now, hours=int(now // HOUR - first // HOUR) + 1)
    within = [each for each in hours if each.start >= first] or hours
    return [list(day) for _, day in groupby(within, lambda each: datetime.fromtimestamp(each.start, zone).date())]


def use_by(hours: Sequence[Bucket], by: str) -> list[tuple[str, Use]]:
    """By `team`, `tool` or `channel`, the busiest first."""
    sums: dict[str, Use] = {}
    for hour in hours:
        for name, use in hour.use.get(by, {}).items():
            sums[name] = sums.get(name, Use()) + use
    return sorted(sums.items(), key=lambda each: (-each[1].messages, each[0]))


def total_use(hours: Sequence[Bucket]) -> Use:
    return sum((use for _, use in use_by(hours, "channel")), Use())
