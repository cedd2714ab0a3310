"""Writes whose outcome is unknown, until an admin has looked and recorded what happened."""

from reachbot._audit.entries import Entry, audit
from reachbot._calls import ledger
from reachbot._calls.closing import close
from reachbot._calls.ledger import Call
from reachbot._calls.outcome import Ending
from reachbot._calls.post import Reply
from reachbot._calls.workspace import Workspace
from reachbot._store.protocol import Commit
from reachbot._types.phrases import say


async def unknown_calls(workspace: Workspace, id_or_code: str = "") -> list[Call]:
    return await ledger.indexed(workspace, ledger.UNKNOWN_PREFIX + id_or_code.upper(), limit=1000)


async def resolve(workspace: Workspace, call: Call, *, happened: bool, note: str, by: str) -> None:
    """Raises `ConflictError` if a late result or another admin came first."""
    ending = Ending(status="ok") if happened else Ending(status="error", code="DID_NOT_HAPPEN", message=note)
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
    close(workspace, commit, call, ending, [Reply(text=told)])
    await workspace.store.commit(commit)
