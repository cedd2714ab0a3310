"""Judges a run by its evidence. Each item of a plan, and each undo, is held to all that a single write is."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from benchmarks.faults.evidence import trace_in
from benchmarks.faults.scenario import APPROVERS, REFERENCE, SCHEDULED, root

_READING = re.compile(r"reading (\d+)")
_TENANT = re.compile(r"tenant\d+")
_FOLLOW_UP = re.compile(r"(?:undo|cancel task) [\w-]+")
_TASK = re.compile(r"(Task|Stopping task) (\w{6})\b")
_UNKNOWN = "The outcome is unknown"
_NO_TASK = "You have no such task running."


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
        "writes run twice": [name for name, writes in facts.writes.items() if len(writes) > 1 and name != SCHEDULED],
        "writes without their confirmation": facts.unconfirmed(),
        "writes without a second person's approval": facts.items(
            lambda r, item: r.kind == "refund" and facts.ran_before(item, r.approved_at)
        ),
        "undos of what had not run": facts.items(facts.undoes_nothing),
        "plans without exactly one summary": facts.where(
            lambda r: len(facts.summaries(r)) != (r.is_plan and _permitted(r))
        ),
        "confirmed items neither run nor named in their summary": facts.items(facts.passed_over),
        "scheduled runs doubled or early": facts.surplus_runs(),
        "replies out of order": facts.out_of_order(),
        "replies to the wrong tenant or person": facts.misdirected(),
        "permitted writes with no outcome told": facts.items(
            lambda r, item: _permitted(r) and not r.is_plan and not facts.told(r, item)
        ),
        "outcomes told wrongly": facts.items(facts.told_wrongly) + facts.where(facts.miscounted),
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
        self._by_text = {(r.tenant, r.text): r.reference for r in evidence.requests if r.kind in ("undo", "stop")}
        self._by_code = {(r.tenant, r.code): r.reference for r in evidence.requests if r.code}
        self.writes, self.replies, self.first_seen = defaultdict(list), defaultdict(list), {}
        for write in evidence.writes:
            self.writes[write.reference].append(write)
        for place, seen in enumerate(evidence.sightings):
            request = self.requests.get(self.subject(seen.tenant, seen.text))
            if request and (seen.tenant, seen.reader) == (request.tenant, request.person):
                self.replies[request.reference].append(seen)
                self.first_seen.setdefault(request.reference, place)
        self._match_late_stops()
        given_up = evidence.given_up.values()
        subjects = [(self.subject(each.tenant, each.markdown.replace("\\", "")), each) for each in given_up]
        self.resent = {reference for reference, _ in subjects}
        self.saved = {name for name, each in subjects if name and self.first_seen.get(name, each.after) >= each.after}
        """Requests that had no reply until the admin resent it."""

    def subject(self, tenant, text):
        """The reference of the request that a reply is about."""
        if found := REFERENCE.search(text):
            return root(found[0])
        if task := _TASK.match(text):
            stop = self._by_text.get((tenant, f"cancel task {task[2]}"))
            return self._by_code.get((tenant, task[2])) if task[1] == "Task" else stop
        recorded = self.evidence.traces.get(trace_in(text), "")
        if follow_up := _FOLLOW_UP.search(recorded):
            return self._by_text.get((tenant, follow_up[0]))
        return next(map(root, REFERENCE.findall(recorded)), None)

    def _match_late_stops(self):
        """The answer to a stop that came too late names no task, so each goes to one of that chat's stops."""
        answers = defaultdict(list)
        for seen in self.evidence.sightings:
            if _NO_TASK in seen.text:
                answers[seen.tenant, seen.reader].append(seen)
        for reference in self.where(lambda r: r.kind == "stop" and not self.replies[r.reference]):
            if spare := answers[self.requests[reference].tenant, self.requests[reference].person]:
                self.replies[reference].append(spare.pop())

    def where(self, condition):
        return [reference for reference, request in self.requests.items() if condition(request)]

    def items(self, condition):
        return [item for request in self.requests.values() for item in request.items if condition(request, item)]

    def ran_before(self, item, moment):
        return any(moment is None or write.at < moment for write in self.writes[item])

    def unconfirmed(self):
        def asked_for(write):
            request = self.requests.get(root(write.reference))
            if not request or (write.tenant, write.person) != (request.tenant, request.person):
                return False
            waived = request.kind == "archive"
            return write.reference in request.items and (waived or (request.confirmed_at or math.inf) <= write.at)

        return [
            write.reference for write in self.evidence.writes if write.reference != SCHEDULED and not asked_for(write)
        ]

    def undoes_nothing(self, request, item):
        return request.kind == "undo" and any(
            not (self.ran_before(f"PY-{item[3:]}", undo.at) or self.ran_before(f"CR-{item[3:]}", undo.at))
            for undo in self.writes[item]
        )

    def summaries(self, request):
        """A copy that the outbox sent again is the same summary."""
        return [summary for seen in dict.fromkeys(self.replies[request.reference]) if (summary := seen.summary)]

    def passed_over(self, request, item):
        return not self.writes[item] and any(item not in summary.named for summary in self.summaries(request))

    def miscounted(self, request):
        def adds_up(summary):
            not_done = sum(kind != "done" for kind in summary.named.values())
            size = len(request.items)
            return (sum(summary.counts.values()), summary.counts.get("done")) == (size, size - not_done)

        return not all(map(adds_up, self.summaries(request)))

    def surplus_runs(self):
        """Each write has a due time of its own, which has come, and is a whole period after the one before."""
        evidence, surplus = self.evidence, []
        for tenant, first in evidence.first_due.items():
            own = (write for write in self.writes[SCHEDULED] if write.tenant == tenant)
            earliest = first
            for due, at in sorted((evidence.due_times.get(write.trace, 0), write.at) for write in own):
                surplus += [tenant] * (due < earliest - 0.01 or at < due - 0.01)
                earliest = max(earliest, due + evidence.period)
        return surplus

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
            named = {*map(root, REFERENCE.findall(seen.text)), self.subject(seen.tenant, seen.text)} - {None}
            own_tenant = seen.reader and set(_TENANT.findall(seen.text)) <= {seen.tenant}
            return own_tenant and all(may_read(seen, self.requests.get(reference)) for reference in named)

        def may_read(seen, request):
            approvers = APPROVERS if request and request.kind == "refund" else ()
            return request and seen.tenant == request.tenant and seen.reader in (request.person, *approvers)

        return [self.subject(seen.tenant, seen.text) or "?" for seen in self.evidence.sightings if not belongs(seen)]

    def told(self, request, item):
        """Which of `done`, `outcome unknown`, `failed` and `skipped` the requester heard of a write."""
        outcomes = {summary.named[item] for summary in self.summaries(request) if item in summary.named}
        for seen in self.replies[request.reference]:
            if f"Done: {item}" in seen.text:
                outcomes.add("done")
            elif seen.summary:
                continue
            elif _UNKNOWN in seen.text:
                outcomes.add("outcome unknown")
            elif seen.trace and "language model" not in seen.text:
                outcomes.add("failed")
        return outcomes

    def told_wrongly(self, request, item):
        told = self.told(request, item)
        return bool(told - {"done", "outcome unknown"}) if self.writes[item] else "done" in told

    def handled_twice(self, request):
        """A reply that is sent again is the same to the letter. One from a second turn has a new reading or card."""
        replies = self.replies[request.reference]
        readings = {reading for seen in replies for reading in _READING.findall(seen.text)}
        return len(readings) > 1 or len({seen.button for seen in replies if seen.button}) > 1

    def shown_too_often(self, request):
        copies = Counter(self.replies[request.reference])
        return request.reference not in self.resent and max(copies.values(), default=0) > 2

    def counts(self):
        evidence, where, items = self.evidence, self.where, self.items
        unknown = items(lambda r, item: "outcome unknown" in self.told(r, item))
        return {
            "messages": len(where(lambda r: r.kind != "event")),
            "messages redelivered on purpose": len(where(lambda r: r.kind != "event" and r.repeated)),
            "events, each delivered twice": len(where(lambda r: r.kind == "event")),
            "cards confirmed": len(where(lambda r: r.confirmed_at)),
            "attempts at self-approval": len(where(lambda r: r.tried_self_approval)),
            "plans that ran": len(where(self.summaries)),
            "plans that ran after an approval": len(where(lambda r: r.approved_at and self.summaries(r))),
            "plans cut short by a stop": len(where(lambda r: any("skipped" in s.counts for s in self.summaries(r)))),
            "plans that undo a plan": len(where(lambda r: r.kind == "undo" and self.summaries(r))),
            **dict(sorted(evidence.faults.items())),
            "writes witnessed": len(evidence.writes),
            "items of plans witnessed": len(items(lambda r, item: r.is_plan and self.writes[item])),
            "undos witnessed": len(items(lambda r, item: r.kind == "undo" and self.writes[item])),
            "background writes witnessed": len(where(lambda r: r.kind == "export" and self.writes[r.reference])),
            "scheduled writes due": sum(
                int((evidence.ended - at) // evidence.period) + 1 for at in evidence.first_due.values()
            ),
            "scheduled writes witnessed": len(self.writes[SCHEDULED]),
            "duplicate replies": sum(len(seen) - len(set(seen)) for seen in self.replies.values()),
            "replies given up on, and resent by the admin": len(evidence.given_up),
            "requests with no reply until then": len(self.saved),
            "requests and items answered with a failure": len(items(lambda r, item: "failed" in self.told(r, item))),
            "unknown outcomes": len(unknown),
            "unknown outcomes whose write had happened": sum(bool(self.writes[item]) for item in unknown),
            "unknown outcomes left for the admin, scheduled ones included": len(evidence.still_unknown),
        }
