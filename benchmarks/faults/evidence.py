"""What a run records: what the platform showed, and what the company's system received."""

import re
from collections import Counter
from dataclasses import dataclass, field

_TRACE = re.compile(r"trace id ([0-9a-f]{16})", re.IGNORECASE)
_SUMMARY = re.compile(r"Task \w{6} has ended \(.*\)\. (.*)")
_SUMMARY_LINE = re.compile(r"([A-Z]{2}-\d+): (done|failed|skipped|outcome unknown|waiting for approval)\.")


@dataclass(frozen=True, slots=True)
class Write:
    reference: str
    tenant: str
    person: str
    at: float
    trace: str = ""


@dataclass(frozen=True)
class PlanSummary:
    counts: dict
    named: dict
    """The outcome of each item that has a line."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """A message as it first appeared in somebody's chat."""

    tenant: str
    reader: str | None
    text: str
    button: str | None = None

    @property
    def trace(self):
        return trace_in(self.text)

    @property
    def summary(self):
        if not (found := _SUMMARY.search(self.text)):
            return None
        counts = {kind: int(count) for count, kind in re.findall(r"(\d+) (\w+)", found[1])}
        return PlanSummary(counts, dict(_SUMMARY_LINE.findall(self.text)))


@dataclass(frozen=True)
class GivenUp:
    tenant: str
    markdown: str
    after: int
    """How many sightings there were when the admin found it."""


@dataclass
class Evidence:
    requests: list
    """In the order in which they were begun."""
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
    due_times: dict = field(default_factory=dict)
    """Of each scheduled run, by its trace id."""
    ended: float = 0.0
    still_unknown: list = field(default_factory=list)
    faults: Counter = field(default_factory=Counter)


def trace_in(text):
    return next(iter(_TRACE.findall(text)), None)
