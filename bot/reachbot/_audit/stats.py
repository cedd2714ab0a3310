"""Sums of the audit log by the hour. Whoever seals the log keeps them, so reading them never walks it."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence

from pydantic import BaseModel

from reachbot._audit.entries import Entry
from reachbot._audit.search import Found, timeline
from reachbot._config.access import Role
from reachbot._store.protocol import Put, TenantStore
from reachbot._types.people import Person

HOUR = 3600
KEPT_HOURS = 31 * 24
_PREFIX = "audit/hour/"
_MOST_TOOLS = 1000


class Use(BaseModel):
    """Of one team, channel or tool."""

    messages: int = 0
    done: int = 0
    """Answered or carried out, which a question back, a refusal and a card that was not seen through are not."""
    without_model: int = 0
    tokens: int = 0
    cost: float = 0.0

    def __add__(self, other: "Use") -> "Use":
        return Use(**{name: value + getattr(other, name) for name, value in self})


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
    use: dict[str, dict[str, Use]] = {}
    """By `team`, `channel` and `tool`, and then by name. A turn with no tool counts under ""."""

    def add(self, entry: Entry) -> None:
        if entry.kind == "turn":
            self.tokens += int(_number(entry, "tokens"))
            self.cost += _number(entry, "cost")
            if entry.latency_ms is not None:
                self.turns += 1
                self.reply_seconds += entry.latency_ms / 1000
        elif entry.tool and is_counted_call(entry):
            failed = int(bool(entry.detail.get("fault")))
            self.calls += 1
            self.failures += failed
            if entry.tool in self.tools or len(self.tools) < _MOST_TOOLS:
                calls, failures = self.tools.get(entry.tool, (0, 0))
                self.tools[entry.tool] = (calls + 1, failures + failed)

    def add_use(self, turn: Entry, use: Use) -> None:
        for by, name in (("team", turn.detail.get("team")), ("channel", turn.channel), ("tool", turn.tool)):
            own = self.use.setdefault(by, {})
            key = str(name or "") if name in own or len(own) < _MOST_TOOLS else ""
            own[key] = own.get(key, Use()) + use


def is_counted_call(entry: Entry) -> bool:
    """A call of unknown outcome counted as a failure, and what is learnt of it later is no second call.

    Nor is a plan, whose items are.
    """
    if entry.kind != "call" or entry.tool == "plan" or entry.detail.get("corrects") or entry.code == "DID_NOT_HAPPEN":
        return False
    return entry.status in ("ok", "error") or bool(entry.detail.get("fault"))


def team_of(person: Person, roles: Mapping[str, Role]) -> str:
    """Their `team` or `department` or, failing that, the roles that they hold and do not merely inherit."""
    if named := person.attributes.get("team") or person.attributes.get("department"):
        return ", ".join(map(str, named if isinstance(named, list) else [named]))
    return ", ".join(sorted(person.roles.difference(*(roles[role].inherits for role in person.roles))))


async def hourly(store: TenantStore, *, now: float, hours: int) -> Sequence[Bucket]:
    """One bucket an hour, empty ones included, oldest first. The last is the present hour."""
    starts = [_hour_of(now) - back * HOUR for back in reversed(range(hours))]
    kept = {each.key: each.value for each in await store.list(_PREFIX, after=_key(starts[0] - HOUR), limit=hours)}
    return [_bucket(start, kept.get(_key(start))) for start in starts]


async def with_added(store: TenantStore, founds: Iterable[Found]) -> list[Put]:
    """The writes that add these entries to their hours. They belong in the commit that seals them."""
    buckets: dict[int, Bucket] = {}

    async def bucket_at(at: float) -> Bucket:
        if (start := _hour_of(at)) not in buckets:
            record = await store.get(_key(start))
            buckets[start] = _bucket(start, record.value if record else None)
        return buckets[start]

    founds = list(founds)
    for found in founds:
        (bucket := await bucket_at(found.at)).add(found.entry)
        if found.entry.kind == "turn":
            bucket.add_use(found.entry, _use_of(found.entry))
    for turn in await asyncio.gather(*(_turn_done_by(store, each) for each in founds if _is_a_stored_success(each))):
        if turn:
            (await bucket_at(turn.at)).add_use(turn.entry, Use(done=1))
    return [Put(_key(start), bucket.model_dump_json(), KEPT_HOURS * HOUR) for start, bucket in buckets.items()]


def _use_of(turn: Entry) -> Use:
    """A turn with no latency goes on from an earlier message, and adds only its cost."""
    is_message = turn.latency_ms is not None
    return Use(
        messages=int(is_message),
        done=int(is_message and turn.status == "resolved" and not (turn.code or turn.detail.get("waits"))),
        without_model=int(is_message and not turn.detail.get("steps")),
        tokens=int(_number(turn, "tokens")),
        cost=_number(turn, "cost"),
    )


def _is_a_stored_success(found: Found) -> bool:
    """A stored request's id is in capitals, unlike that of a read that ran at once. Plans' items add a dot."""
    entry, call_id = found.entry, found.entry.call_id or ""
    return entry.kind == "call" and entry.status == "ok" and call_id.isupper() and "." not in call_id


async def _turn_done_by(store: TenantStore, call: Found) -> Found | None:
    """The message that was waiting for this call, if it is the first of that message's to succeed."""
    founds = await timeline(store, call.entry.trace_id)
    turn = next((each for each in founds if each.entry.kind == "turn"), None)
    first = next(filter(_is_a_stored_success, founds), None)
    return turn if turn and turn.entry.detail.get("waits") and first and first.seq == call.seq else None


def _bucket(start: int, stored: str | None) -> Bucket:
    return Bucket.model_validate_json(stored) if stored else Bucket(start=start)


def _number(entry: Entry, name: str) -> float:
    value = entry.detail.get(name)
    return value if isinstance(value, int | float) else 0


def _hour_of(at: float) -> int:
    return int(at // HOUR) * HOUR


def _key(start: int) -> str:
    return f"{_PREFIX}{start:012d}"
