"""Sums of the audit log by the hour. Whoever seals the log keeps them, so reading them never walks it."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from pydantic import BaseModel

from reachbot._audit.entries import Entry
from reachbot._audit.search import Found
from reachbot._store.protocol import Put, TenantStore

HOUR = 3600
KEPT_HOURS = 31 * 24
_PREFIX = "audit/hour/"
_MOST_TOOLS = 1000


class Bucket(BaseModel):
    start: float
    turns: int = 0
    """Messages that were answered."""
    reply_seconds: float = 0.0
    """The sum over those turns."""
    calls: int = 0
    """Calls that reached their tool, or would have but for a fault. One that is denied or waits for a click has not."""
    failures: int = 0
    """Faults of a system. A refusal, such as "not found", is a tool at work."""
    tokens: int = 0
    cost: float = 0.0
    tools: dict[str, tuple[int, int]] = {}
    """Each tool's calls and failures."""

    def add(self, entry: Entry) -> None:
        if entry.kind == "turn":
            self.tokens += int(_number(entry, "tokens"))
            self.cost += _number(entry, "cost")
            if entry.latency_ms is not None:
                self.turns += 1
                self.reply_seconds += entry.latency_ms / 1000
        elif entry.kind == "call" and entry.tool and (entry.status in ("ok", "error") or entry.detail.get("fault")):
            failed = int(bool(entry.detail.get("fault")))
            self.calls += 1
            self.failures += failed
            if entry.tool in self.tools or len(self.tools) < _MOST_TOOLS:
                calls, failures = self.tools.get(entry.tool, (0, 0))
                self.tools[entry.tool] = (calls + 1, failures + failed)


async def hourly(store: TenantStore, *, now: float, hours: int) -> Sequence[Bucket]:
    """One bucket an hour, empty ones included, oldest first. The last is the present hour."""
    starts = [_hour_of(now) - back * HOUR for back in reversed(range(hours))]
    kept = {each.key: each.value for each in await store.list(_PREFIX, after=_key(starts[0] - HOUR), limit=hours)}
    return [_bucket(start, kept.get(_key(start))) for start in starts]


async def with_added(store: TenantStore, founds: Iterable[Found]) -> list[Put]:
    """The writes that add these entries to their hours. They belong in the commit that seals them."""
    puts = []
    for start, group in groupby(founds, lambda found: _hour_of(found.at)):
        record = await store.get(_key(start))
        bucket = _bucket(start, record.value if record else None)
        for found in group:
            bucket.add(found.entry)
        puts.append(Put(_key(start), bucket.model_dump_json(), KEPT_HOURS * HOUR))
    return puts


def _bucket(start: int, stored: str | None) -> Bucket:
    return Bucket.model_validate_json(stored) if stored else Bucket(start=start)


def _number(entry: Entry, name: str) -> float:
    value = entry.detail.get(name)
    return value if isinstance(value, int | float) else 0


def _hour_of(at: float) -> int:
    return int(at // HOUR) * HOUR


def _key(start: int) -> str:
    return f"{_PREFIX}{start:012d}"
