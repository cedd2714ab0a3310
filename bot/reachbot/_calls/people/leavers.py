"""What ends when someone leaves. Their roles go at once, and this removes what they could come back to."""

from collections.abc import Sized

from reachbot._audit.entries import Entry, audit
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.queues import Timer, set_timer
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.closing import close
from reachbot._calls.scheduled.schedules import listed, own_key
from reachbot._calls.workspace import Workspace, new_trace_id
from reachbot._directory.records import Delegation
from reachbot._store.protocol import Commit, Put
from reachbot._types.origin import personal_key

LEAVER = "leaver"
"""The kind of the timer, which is due at once."""
_CREDENTIALS = ("link", "sign-in", "token")


def schedule_shut_out(commit: Commit, person_id: str, now: float) -> None:
    set_timer(commit, Timer(kind=LEAVER, subject=person_id), now)


async def shut_out(workspace: Workspace, commit: Commit, person_id: str) -> None:
    """It is safe to repeat."""
    store, stored, trace_id = workspace.store, workspace.directory.stored, new_trace_id()
    await stored.catch_up(store)
    credentials = [each for kind in _CREDENTIALS for each in await store.list(personal_key(person_id, kind))]
    commit.puts += [Put(each.key, None, None, each.version) for each in credentials]
    calls = [call for call in await lifecycle.personal(workspace, person_id, "open") if lifecycle.can(call, "withdraw")]
    for call in calls:
        close(workspace, commit, call, "withdraw", ToolResult.aborted("WITHDRAWN"))
    schedules = await listed(workspace, own_key(person_id))
    for schedule in schedules:
        schedule.end(commit, "schedule_stopped", trace_id)
    delegations = [
        each for each in stored.delegations.values() if each.deputy and person_id in (each.person, each.deputy)
    ]
    if delegations:
        stored.stage(commit, [Delegation(person=each.person, deputy=None) for each in delegations])
    ended: dict[str, Sized] = {
        "credentials": credentials,
        "requests": calls,
        "schedules": schedules,
        "delegations": delegations,
    }
    if counts := {what: len(each) for what, each in ended.items() if each}:
        audit(commit, Entry(kind="directory", status="shut_out", trace_id=trace_id, user=person_id, detail={**counts}))
