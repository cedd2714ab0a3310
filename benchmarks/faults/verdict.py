"""Judges a run by what the platform showed and what the company's system received."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from benchmarks.faults.plan import APPROVERS, REFERENCE, SCHEDULED

_TRACE = re.compile(r"trace id ([0-9a-f]{16})", re.IGNORECASE)
_READING = re.compile(r"reading (\d+)")
_TENANT = re.compile(r"tenant\d+")
_UNKNOWN = "The outcome is unknown"


@dataclass(frozen=True)
class Write:
    reference: str
    tenant: str
    person: str
    at: float


@dataclass(frozen=True)
class Sighting:
    """A message as it first appeared in somebody's chat."""

    tenant: str
    reader: str | None
    text: str
    button: str | None = None

    @property
    def trace(self):
        return next(iter(_TRACE.findall(self.text)), None)


@dataclass(frozen=True)
class GivenUp:
    tenant: str
    markdown: str
    after: int
    """How many sightings there were when the admin found it."""


@dataclass
class Evidence:
    requests: list
    period: float
    undoes_commits: bool = False
    """A failover can undo a turn whose reply has gone out, so such repeats are counted and not forbidden."""
    sightings: list = field(default_factory=list)
    writes: list = field(default_factory=list)
    given_up: dict = field(default_factory=dict)
    traces: dict = field(default_factory=dict)
    """What the bot recorded of the request behind each trace id that was shown."""
    first_due: dict = field(default_factory=dict)
    """Of each tenant's schedule."""
    ended: float = 0.0
    still_unknown: list = field(default_factory=list)
    faults: Counter = field(default_factory=Counter)

    def subject(self, text):
        """The reference of the request that a reply is about."""
        found = REFERENCE.findall(text) or REFERENCE.findall(
            " ".join(self.traces.get(t, "") for t in _TRACE.findall(text))
        )
        return found[0] if found else None


@dataclass(frozen=True)
class Verdict:
    required: dict
    """For each thing that must never happen, the references to which it did."""
    counted: dict

    @property
    def broken(self):
        return {name: cases for name, cases in self.required.items() if cases}


def judge(evidence):
    facts = _Facts(evidence)
    required = {
        "requests never acknowledged": facts.where(lambda r: not r.acknowledged),
        "acknowledged requests without a reply": facts.where(
            lambda r: r.acknowledged and not facts.replies[r.reference]
        ),
        "writes run twice": facts.where(lambda r: len(facts.writes[r.reference]) > 1),
        "writes without their confirmation": facts.unconfirmed(),
        "writes without a second person's approval": facts.where(
            lambda r: r.kind == "refund" and facts.ran_before(r, r.approved_at)
        ),
        "scheduled runs too many": facts.surplus_runs(),
        "replies out of order": facts.out_of_order(),
        "replies to the wrong tenant or person": facts.misdirected(),
        "permitted writes with no outcome told": facts.where(lambda r: _permitted(r) and not facts.told(r)),
        "outcomes told wrongly": facts.where(facts.told_wrongly),
    }
    repeats = {
        "requests handled twice": facts.where(facts.handled_twice),
        "replies shown more than twice": facts.where(facts.shown_too_often),
    }
    counted = facts.counts()
    if evidence.undoes_commits:
        return Verdict(required, counted | {name: len(cases) for name, cases in repeats.items()})
    return Verdict(required | repeats, counted)


def _permitted(request):
    return request.kind == "archive" or bool(request.approved_at if request.kind == "refund" else request.confirmed_at)


class _Facts:
    def __init__(self, evidence):
        self.evidence = evidence
        self.requests = {request.reference: request for request in evidence.requests}
        self.writes, self.replies, self.first_seen = defaultdict(list), defaultdict(list), {}
        for write in evidence.writes:
            self.writes[write.reference].append(write)
        for place, seen in enumerate(evidence.sightings):
            request = self.requests.get(evidence.subject(seen.text))
            if request and (seen.tenant, seen.reader) == (request.tenant, request.person):
                self.replies[request.reference].append(seen)
                self.first_seen.setdefault(request.reference, place)
        subjects = [(evidence.subject(each.markdown.replace("\\", "")), each) for each in evidence.given_up.values()]
        self.resent = {reference for reference, _ in subjects}
        self.saved = {name for name, each in subjects if name and self.first_seen.get(name, each.after) >= each.after}
        """Requests that had no reply until the admin resent it."""

    def where(self, condition):
        return [reference for reference, request in self.requests.items() if condition(request)]

    def ran_before(self, request, moment):
        return any(moment is None or write.at < moment for write in self.writes[request.reference])

    def unconfirmed(self):
        def asked_for(write):
            request = self.requests.get(write.reference)
            if not request or (write.tenant, write.person) != (request.tenant, request.person):
                return False
            return request.kind == "archive" or not self.ran_before(request, request.confirmed_at)

        return [
            write.reference for write in self.evidence.writes if write.reference != SCHEDULED and not asked_for(write)
        ]

    def surplus_runs(self):
        """Run number n cannot come before the schedule has been due n times."""
        return [
            tenant
            for tenant, first in self.evidence.first_due.items()
            for number, write in enumerate(write for write in self.writes[SCHEDULED] if write.tenant == tenant)
            if write.at < first + (number - 0.01) * self.evidence.period
        ]

    def out_of_order(self):
        """An event has no place in a chat's order, and a waived write is first heard of when its own job ends."""
        latest, late = defaultdict(int), []
        for reference, request in self.requests.items():
            if (
                reference in self.first_seen
                and request.kind not in ("event", "archive")
                and reference not in self.saved
            ):
                chat, place = (request.tenant, request.person), self.first_seen[reference]
                late += [reference] * (place < latest[chat])
                latest[chat] = max(latest[chat], place)
        return late

    def misdirected(self):
        def belongs(seen):
            named = {*REFERENCE.findall(seen.text), self.evidence.subject(seen.text)} - {None}
            own_tenant = seen.reader and set(_TENANT.findall(seen.text)) <= {seen.tenant}
            return own_tenant and all(may_read(seen, self.requests.get(reference)) for reference in named)

        def may_read(seen, request):
            approvers = APPROVERS if request and request.kind == "refund" else ()
            return request and seen.tenant == request.tenant and seen.reader in (request.person, *approvers)

        return [self.evidence.subject(seen.text) or "?" for seen in self.evidence.sightings if not belongs(seen)]

    def told(self, request):
        """Which of `done`, `unknown` and `failed` the requester heard of a write."""
        outcomes = set()
        for seen in self.replies[request.reference]:
            if f"Done: {request.reference}" in seen.text:
                outcomes.add("done")
            elif _UNKNOWN in seen.text:
                outcomes.add("unknown")
            elif seen.trace and "language model" not in seen.text:
                outcomes.add("failed")
        return outcomes

    def told_wrongly(self, request):
        told = self.told(request)
        return "failed" in told if self.writes[request.reference] else "done" in told

    def handled_twice(self, request):
        """A reply that is sent again is the same to the letter. One from a second turn has a new reading or card."""
        replies = self.replies[request.reference]
        readings = {reading for seen in replies for reading in _READING.findall(seen.text)}
        return len(readings) > 1 or len({seen.button for seen in replies if seen.button}) > 1

    def shown_too_often(self, request):
        copies = Counter(self.replies[request.reference])
        return request.reference not in self.resent and max(copies.values(), default=0) > 2

    def counts(self):
        evidence, where = self.evidence, self.where
        unknown = where(lambda r: "unknown" in self.told(r))
        return {
            "messages": len(where(lambda r: r.kind != "event")),
            "messages redelivered on purpose": len(where(lambda r: r.kind != "event" and r.repeated)),
            "events, each delivered twice": len(where(lambda r: r.kind == "event")),
            "confirmations of a message's write": len(where(lambda r: r.kind != "event" and r.confirmed_at)),
            "attempts at self-approval": len(where(lambda r: r.tried_self_approval)),
            **dict(sorted(evidence.faults.items())),
            "writes witnessed": len(evidence.writes),
            "background writes witnessed": len(where(lambda r: r.kind == "export" and self.writes[r.reference])),
            "scheduled writes due": sum(
                int((evidence.ended - at) // evidence.period) + 1 for at in evidence.first_due.values()
            ),
            "scheduled writes witnessed": len(self.writes[SCHEDULED]),
            "duplicate replies": sum(len(seen) - len(set(seen)) for seen in self.replies.values()),
            "replies given up on, and resent by the admin": len(evidence.given_up),
            "requests with no reply until then": len(self.saved),
            "requests answered with a failure": len(where(lambda r: "failed" in self.told(r))),
            "unknown outcomes": len(unknown),
            "unknown outcomes whose write had happened": sum(bool(self.writes[reference]) for reference in unknown),
            "unknown outcomes left for the admin, scheduled ones included": len(evidence.still_unknown),
        }
