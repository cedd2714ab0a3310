"""Adding, listing and removing team notes. Each is a call of a `knowledge` tool, which a role must grant."""

from reachbot._documents.answers import is_document_tool
from reachbot._documents.notes import LONGEST_NOTE
from reachbot._turn.commands.command import Parts, command
from reachbot._turn.intent_dispatcher import IntentDispatcher
from reachbot._turn.personal.recall import unfit
from reachbot._turn.steering_checks import scan
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._turn.wordings import tidied
from reachbot._types.intent import Arguments


@command("commands.remember_for_everyone")
async def add_note(turn: Turn, parts: Parts) -> TurnAnswer | None:
    text = _as_typed(turn.text, parts["text"])
    if reason := unfit(text, longest=LONGEST_NOTE):
        scan(turn, text, "the message")
        return turn.says(reason, limit=LONGEST_NOTE)
    return await _call(turn, "remember", {"text": text}) or turn.says("knowledge.no_team_notes")


@command("commands.team_notes")
async def list_notes(turn: Turn, parts: Parts) -> TurnAnswer | None:
    return await _call(turn, "notes", {})


@command("commands.forget_team_note")
async def remove_note(turn: Turn, parts: Parts) -> TurnAnswer | None:
    if "note" in parts:
        return await _call(turn, "forget", {"code": parts["note"].upper()})
    listed = await _call(turn, "notes", {})
    return listed and listed.after(turn.line("knowledge.which_note"))


COMMANDS = (add_note, list_notes, remove_note)


async def _call(turn: Turn, name: str, arguments: Arguments) -> TurnAnswer | None:
    """If the person may use no such tool, the guard says so."""
    tools = [tool for tool in turn.assistant.document_tools if is_document_tool(tool, name)]
    if not (tool := min(tools, key=lambda each: each.name not in turn.allowed, default=None)):
        return None
    turn.session.working.question = None
    return await IntentDispatcher(turn.as_request(continues=False)).dispatch([tool.intent(arguments, 1.0)], "direct")


def _as_typed(message: str, matched: str) -> str:
    """Commands are matched on tidied text, but a note keeps its author's punctuation."""
    typed = " ".join(message.split())
    starts = (at for at in range(min(len(typed), 80)) if tidied(typed[at:]) == matched)
    return next((typed[at:].strip() for at in starts), matched)
