"""Takes one guarantee out of a replica, to show that a real run then fails. The product has no such switch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from unittest.mock import patch

from benchmarks.faults.scenario import Scenario
from reachbot._calls import queues
from reachbot._calls.plans import running
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.scheduled import schedules, unattended
from reachbot._runtime import timers
from reachbot._store.protocol import LeaseLostError
from reachbot._store.redis.store import RedisTenant

_CALM = Scenario(
    1, 60, confirmations=20, plans=10, events=0, kills=0, stalls=0, partitions=0, lease=2, period=60, hang=1, replicas=1
)


@dataclass(frozen=True)
class Removal:
    patches: Callable
    check: str
    """The one that must fail."""
    scenario: Scenario


async def _nothing(*_):
    pass


def _start_marker():
    return [patch("reachbot._calls.runner._CallRun._record_start", _nothing)]


def _fence():
    fenced = RedisTenant.commit

    async def commit_anyway(store, commit):
        try:
            await fenced(store, commit)
        except LeaseLostError:
            await fenced(store, replace(commit, fence=None, outcome=None))

    return [patch.object(RedisTenant, "commit", commit_anyway)]


def _deduplication():
    return [patch("reachbot._turn.intake.for_session", lambda item, **_: queues.for_session(item))]


def _outbox():
    """A send that fails is forgotten."""
    return [patch("reachbot._runtime.outbox._SendAttempt._failed", lambda *_: None)]


def _confirmation():
    def go_ahead(proposals, call):
        call.carded = True
        lifecycle.advance(proposals._commit, call, "confirm")
        lifecycle.save(proposals._workspace, proposals._commit, call)
        return cards.confirmation(call, proposals._authorizer.person.timezone)

    return [patch("reachbot._calls.requests.proposals.Proposals.ask_to_confirm", go_ahead)]


def _approval():
    modules = ("last_check", "plans.starting", "plans.items")
    return [patch(f"reachbot._calls.{module}.unmet", lambda *_: ()) for module in modules]


def _schedule_slots():
    """Due times are skipped and doubled by turns, so the number of runs stays right."""
    come_due = schedules.come_due

    async def skip_or_double(workspace, commit, subject):
        await come_due(workspace, commit, subject)
        runs = [each for each in commit.enqueues if each.queue == unattended.UNATTENDED]
        for queued in runs:
            run = unattended.UnattendedRun.model_validate_json(queued.payload)
            if run.at // REMOVALS["schedule_slots"].scenario.period % 2:
                commit.enqueues.remove(queued)
            else:
                commit.enqueues.append(run.model_copy(update={"trace_id": run.trace_id[::-1]}).enqueue())

    return [patch.dict(timers._HANDLERS, {schedules.SCHEDULE: skip_or_double})]


def _item_records():
    """A plan that is taken over does not look for the items that it has started."""
    item_request = running.item_request

    def overwriting(plan, place):
        return item_request(plan, place).model_copy(update={"version": None})

    return [
        patch.object(running._PlanSlice, "_find_started", _nothing),
        patch.object(running, "item_request", overwriting),
    ]


def _summary():
    close = running.close
    return [patch("reachbot._calls.plans.summary.close", lambda *staged: close(*staged[:-1]))]


REMOVALS = {
    "start_marker": Removal(_start_marker, "writes run twice", replace(_CALM, kills=2, latency=2)),
    "fence": Removal(_fence, "requests handled twice", replace(_CALM, messages=200, stalls=2, replicas=2, latency=2)),
    "deduplication": Removal(_deduplication, "requests handled twice", _CALM),
    "outbox": Removal(_outbox, "acknowledged requests without a reply", replace(_CALM, messages=300)),
    "confirmation": Removal(_confirmation, "writes without their confirmation", _CALM),
    "approval": Removal(_approval, "writes without a second person's approval", _CALM),
    "schedule_slots": Removal(_schedule_slots, "scheduled runs doubled or early", replace(_CALM, period=2)),
    "item_records": Removal(
        _item_records, "writes run twice", replace(_CALM, confirmations=0, plans=40, kills=2, latency=2)
    ),
    "summary": Removal(_summary, "plans without exactly one summary", _CALM),
}
