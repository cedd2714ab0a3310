"""What happens when a timer is due. Each handler stages its work in the commit that removes the timer."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from reachbot._calls.following.flows import check_flow, poll_flow
from reachbot._calls.following.review import remind, review
from reachbot._calls.people.leavers import LEAVER, shut_out
from reachbot._calls.queues import Timer, due_time
from reachbot._calls.requests.approvals import ESCALATION, REMINDER
from reachbot._calls.requests.clicks import expire
from reachbot._calls.requests.flow_requests import FLOW_CHECK, FLOW_POLL
from reachbot._calls.requests.lifecycle import EXPIRY
from reachbot._calls.scheduled.schedules import SCHEDULE, come_due
from reachbot._calls.store_retries import finish_job
from reachbot._store.protocol import Claim, Commit
from reachbot._turn.assistant import Assistant

_HANDLERS: Mapping[str, Callable[[Assistant, Commit, str], Awaitable[None]]] = {
    EXPIRY: expire,
    ESCALATION: review,
    FLOW_CHECK: check_flow,
    FLOW_POLL: poll_flow,
    LEAVER: shut_out,
    REMINDER: remind,
    SCHEDULE: come_due,
}


async def fire(assistant: Assistant, claim: Claim) -> None:
    timer, due = Timer.model_validate_json(claim.payload), due_time(claim)
    # It rang by the store's clock. By one that is a little behind, a handler would find nothing to do, for good.
    on_time = replace(assistant, clock=lambda: max(assistant.clock(), due))
    await finish_job(assistant.store, claim, lambda commit: _HANDLERS[timer.kind](on_time, commit, timer.subject))
