"""What happens when a timer is due. Each handler stages its work in the commit that removes the timer."""

from collections.abc import Awaitable, Callable, Mapping

from reachbot._calls.committing import insist, until_unopposed
from reachbot._calls.confirming.approvals import REMINDER, remind
from reachbot._calls.confirming.decisions import expire
from reachbot._calls.confirming.proposals import EXPIRY
from reachbot._calls.queues import Timer
from reachbot._calls.scheduled.schedules import SCHEDULE, come_due
from reachbot._store.protocol import Claim, Commit, Finish
from reachbot._turn.assistant import Assistant

_HANDLERS: Mapping[str, Callable[[Assistant, Commit, str], Awaitable[None]]] = {
    EXPIRY: expire,
    REMINDER: remind,
    SCHEDULE: come_due,
}


async def fire(assistant: Assistant, claim: Claim) -> None:
    timer = Timer.model_validate_json(claim.payload)

    async def once() -> None:
        commit = Commit(fence=claim, outcome=Finish())
        await _HANDLERS[timer.kind](assistant, commit, timer.subject)
        await insist(assistant.store, commit)

    await until_unopposed(once)
