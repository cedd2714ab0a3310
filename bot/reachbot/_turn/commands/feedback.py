"""Marking an answer as wrong, which puts it at the top of the console's list to review."""

from reachbot._audit.entries import Entry, audit
from reachbot._audit.search import Query, search
from reachbot._store.protocol import Commit
from reachbot._turn.commands.command import Parts, command
from reachbot._turn.turn import Turn, TurnAnswer

MARKED_WRONG = "marked_wrong"
_LOOKED_BACK = 20


@command("feedback.wrong")
async def wrong_answer(turn: Turn, parts: Parts) -> TurnAnswer | None:
    if turn.session.working.question and turn.session.working.question.argument:
        return None  # It may be the value that was asked for, such as a reason.
    recent = await search(turn.assistant.store, Query(kind="turn", user=turn.person.id), limit=_LOOKED_BACK)
    here = (each.entry for each in recent if each.entry.detail.get("session") == turn.session.id)
    if not (last := next((entry for entry in here if entry.detail.get("brain") != "command"), None)):
        return turn.says("feedback.nothing_to_mark")
    mark_wrong(turn.commit, last, said_in=turn.request.trace_id)
    return turn.says("feedback.marked")


def mark_wrong(commit: Commit, turn_entry: Entry, *, said_in: str = "") -> None:
    """`said_in` is the trace whose words may say why. They are kept there, so that they are erased with the person."""
    entry = Entry(
        kind="event",
        status=MARKED_WRONG,
        trace_id=turn_entry.trace_id,
        user=turn_entry.user,
        channel=turn_entry.channel,
        tool=turn_entry.tool,
        detail={"said_in": said_in} if said_in else {},
    )
    audit(commit, entry)


COMMANDS = (wrong_answer,)
