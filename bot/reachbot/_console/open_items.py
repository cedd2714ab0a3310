"""Everyone's unfinished requests and standing schedules, and ending one as an admin."""

import asyncio
from dataclasses import dataclass

from reachbot._audit.entries import Entry, audit
from reachbot._audit.search import Query, pages
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.helpdesk import HAND_OVER, HandOver, withdraw_hand_over
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.approvals import awaiting_approval, may_approve, unmet
from reachbot._calls.requests.closing import close
from reachbot._calls.requests.lifecycle import StoredCall
from reachbot._calls.requests.tasks import ask_to_stop
from reachbot._calls.scheduled.schedules import CONFIGURED, StoredSchedule, listed, own_key
from reachbot._calls.scheduled.scheduling import CREATE_SCHEDULE
from reachbot._calls.store_retries import retry_on_conflict
from reachbot._calls.workspace import Workspace, new_trace_id
from reachbot._store.protocol import Commit
from reachbot._types.origin import personal_key
from reachbot._types.people import Person
from reachbot._types.phrases import plain, say

MOST_LISTED = 200
_MOST_ENTRIES = 5000


@dataclass(frozen=True, slots=True)
class OpenRequests:
    confirmations: list[StoredCall]
    approvals: list[StoredCall]
    running: list[StoredCall]


async def open_requests(workspace: Workspace) -> OpenRequests:
    now, calls = workspace.clock(), await lifecycle.indexed(workspace, lifecycle.OPEN_PREFIX, limit=1000)
    calls = sorted((call for call in calls if not call.plan_id), key=lambda call: call.expires)
    return OpenRequests(
        confirmations=[call for call in calls if call.state == "pending" and call.waits(now)],
        approvals=await awaiting_approval(workspace),
        running=[call for call in calls if call.state in ("queued", "started")],
    )


def deciders(workspace: Workspace, call: StoredCall) -> list[Person]:
    """Those who were sent its card, and whose approval would count now."""
    people, needs = workspace.directory.people, unmet(workspace, call, call.needs)
    asked = dict.fromkeys(copy.approver for copy in call.copies if copy.approver not in call.approved_by)
    return [people[key] for key in asked if key in people and may_approve(workspace, call, people[key], needs)]


def can_end(call: StoredCall) -> bool:
    return lifecycle.can(call, "withdraw") or (call.background and call.state == "started")


async def end_request(workspace: Workspace, call_id: str, by: Person) -> bool:
    """Withdraw it, or ask it to stop if it is a running task. False if it is too late for either."""

    async def attempt() -> bool:
        call, commit = await lifecycle.load(workspace, call_id), Commit()
        if call is None or call.plan_id or not can_end(call):
            return False
        request, status = call.request, "withdrawn" if lifecycle.can(call, "withdraw") else "stopped"
        what = call.content(request.language).headline
        told = [Reply.of(say(f"web.admin_{status}", request.language, name=by.name, what=what))]
        entry = Entry(
            kind="admin", status=status, trace_id=request.trace_id, user=by.id, tool=call.tool, call_id=call.id
        )
        audit(commit, entry)
        if status == "withdrawn":
            close(workspace, commit, call, "withdraw", ToolResult.aborted("WITHDRAWN"), told)
        else:
            ask_to_stop(workspace, commit, call)
            Notifier(workspace, commit, request.trace_id).send(request.origin, request.language, told)
        await workspace.store.commit(commit)
        return True

    return await retry_on_conflict(attempt)


async def open_schedules(workspace: Workspace) -> list[StoredSchedule]:
    """Watches too, the next to run first. Each is kept under its owner, so the audit log says where to look."""
    found, seen = await listed(workspace, CONFIGURED), set[str]()
    for query in (Query(kind="call", tool=CREATE_SCHEDULE, status="ok"), Query(kind="event", status="schedule_ran")):
        async for page in pages(workspace.store, query, limit=_MOST_ENTRIES):
            owners = {each.entry.user for each in page if each.entry.user} - seen
            seen |= owners
            for own in await asyncio.gather(*(listed(workspace, own_key(owner)) for owner in owners)):
                found += own
    return sorted(found, key=lambda each: each.due)


async def end_schedule(workspace: Workspace, owner: str, name: str, by: Person) -> bool:
    """Only one that was made in chat. False if it has ended already."""
    record = await workspace.store.get(own_key(owner, name))
    if not (record and (request := (stored := StoredSchedule.of(record)).plan.request)):
        return False
    commit, trace_id, what = Commit(), new_trace_id(), stored.plan.what(workspace, request.language)
    stored.end(commit, "schedule_cancelled", trace_id)
    audit(
        commit, Entry(kind="admin", status="stopped", trace_id=trace_id, user=by.id, detail={"schedule": stored.name})
    )
    told = say("web.admin_ended_schedule", request.language, name=by.name, what=what, code=stored.name)
    Notifier(workspace, commit, trace_id).send(request.origin, request.language, [Reply.of(told)])
    await workspace.store.commit(commit)
    return True


async def end_hand_over(workspace: Workspace, owner: str, hand_over_id: str, by: Person) -> bool:
    """False if someone has taken it. Raises `ConflictError` if they do so just now."""
    record = await workspace.store.get(personal_key(owner, "hand-over", hand_over_id))
    if not record or (asked := HandOver.model_validate_json(record.value)).taken_by:
        return False
    commit, what = Commit(), plain("helpdesk.title", asked.language)
    withdraw_hand_over(workspace, commit, asked, record.version)
    audit(commit, Entry(kind="admin", status="withdrawn", trace_id=asked.trace_id, user=by.id, tool=HAND_OVER))
    told = say("web.admin_withdrawn", asked.language, name=by.name, what=what)
    Notifier(workspace, commit, asked.trace_id).send(asked.origin, asked.language, [Reply.of(told)])
    await workspace.store.commit(commit)
    return True
