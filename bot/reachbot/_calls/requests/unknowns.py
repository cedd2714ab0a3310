"""Writes whose outcome is unknown, until an admin has looked and recorded what happened."""

from reachbot._audit.entries import Entry, audit
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.closing import close
from reachbot._calls.requests.lifecycle import StoredCall
from reachbot._calls.workspace import Workspace
from reachbot._store.protocol import Commit, Put
from reachbot._types.phrases import say

_RULED_OUT = "DID_NOT_HAPPEN"


async def unknown_calls(workspace: Workspace, id_or_code: str = "") -> list[StoredCall]:
    return await lifecycle.indexed(workspace, lifecycle.UNKNOWN_PREFIX + id_or_code.upper(), limit=1000)


async def resolve(workspace: Workspace, call: StoredCall, *, happened: bool, note: str, by: str) -> None:
    """Raises `ConflictError` if a late result or another admin came first."""
    ending = ToolResult(status="ok") if happened else ToolResult(status="error", code=_RULED_OUT, message=note)
    told = say(f"calls.resolved_{ending.status}", call.request.language, code=call.code, note=note)
    commit = Commit()
    entry = Entry(
        kind="admin",
        status="resolved",
        trace_id=call.request.trace_id,
        user=by,
        tool=call.tool,
        call_id=call.id,
        detail={"happened": happened, "note": note},
    )
    audit(commit, entry)
    close(workspace, commit, call, "correct", ending, [Reply.of(told)])
    await keep_other_doubts(workspace, commit, call)
    await workspace.store.commit(commit)


def was_ruled_out(call: StoredCall) -> bool:
    """An admin found that it had not happened, which a late result can still prove wrong."""
    return call.ending is not None and call.ending.code == _RULED_OUT


async def keep_other_doubts(workspace: Workspace, commit: Commit, settled: StoredCall) -> None:
    """A repeat's card goes on warning for as long as any identical call is unknown."""
    for other in await unknown_calls(workspace):
        if other.id != settled.id and other.signature == settled.signature:
            commit.puts.append(
                Put(lifecycle.doubt_key(other.signature), other.id, workspace.settings.retention.unresolved)
            )
