"""Asking the bot to remember something, and seeing and deleting what it has."""

import re
from collections.abc import Sequence

from reachbot._calls.replies.reply import Reply
from reachbot._memory.notebook import LONGEST_NOTE, Note
from reachbot._memory.vectors import content_words
from reachbot._turn.commands.command import Parts, command
from reachbot._turn.personal.recall import unfit
from reachbot._turn.steering_checks import scan
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._types.language_packs import any_of
from reachbot._types.phrases import say


@command("commands.remember")
async def remember(turn: Turn, parts: Parts) -> TurnAnswer | None:
    text = parts["text"]
    asks = turn.text.endswith(("?", "？")) and not any_of("commands.polite_question").search(turn.text)
    if asks or any_of("commands.question_ending").search(text):
        return None
    if not turn.recall.on:
        return turn.says("memory.off")
    if reason := unfit(text):
        scan(turn, text, "the message")
        return turn.says(reason, limit=LONGEST_NOTE)
    if await turn.recall.remember(text):
        return turn.says("memory.remembered", text=text)
    return turn.says("memory.full", limit=turn.assistant.settings.memory.limit)


@command("commands.memories")
async def list_memories(turn: Turn, parts: Parts) -> TurnAnswer:
    if turn.origin.chat.group:
        return turn.says("memory.private_only")
    if not (notes := (await turn.recall.notebook()).notes):
        return turn.says("memory.none" if turn.recall.on else "memory.off")
    listed = listed_notes(turn, "memory.listed" if turn.recall.on else "memory.listed_off", notes)
    return turn.says("memory.how_to_forget").after(*listed.replies)


@command("commands.ask_memory")
async def ask_about(turn: Turn, parts: Parts) -> TurnAnswer | None:
    if turn.model_caller:
        return None  # The answer may be in this conversation, which the model sees as well.
    if turn.origin.chat.group:
        return turn.says("memory.private_only")
    if found := await turn.recall.about(parts["subject"]):
        return listed_notes(turn, "memory.found", found)
    return turn.says("memory.not_found" if turn.recall.on else "memory.off")


@command("commands.forget_all")
async def forget_all(turn: Turn, parts: Parts) -> TurnAnswer:
    await turn.recall.forget((await turn.recall.notebook()).notes)
    return turn.says("memory.forgot_all")


@command("commands.forget_numbered")
async def forget_numbered(turn: Turn, parts: Parts) -> TurnAnswer:
    if turn.origin.chat.group:
        return turn.says("memory.private_only")
    numbers = set(map(int, re.findall(r"\d+", parts["numbers"])))
    notes = [note for note in (await turn.recall.notebook()).notes if note.number in numbers]
    if missing := numbers - {note.number for note in notes}:
        return turn.says("memory.no_such_number", number=min(missing))
    return await _forget(turn, notes)


@command("commands.forget_described")
async def forget_described(turn: Turn, parts: Parts) -> TurnAnswer | None:
    """With a question or a card open, "forget the refund" is about that."""
    words, session = content_words(parts["subject"]), turn.session
    if not words or turn.origin.chat.group or session.working.question or session.just_carded:
        return None
    notes = [note for note in (await turn.recall.notebook()).notes if words <= content_words(note.text)]
    if len(notes) == 1:
        return await _forget(turn, notes)
    return listed_notes(turn, "memory.which", notes) if notes else None


COMMANDS = (list_memories, remember, ask_about, forget_all, forget_numbered, forget_described)


def listed_notes(turn: Turn, heading: str, notes: Sequence[Note]) -> TurnAnswer:
    lines = (say(_line_for(note), turn.language, number=note.number, text=note.text) for note in notes)
    return TurnAnswer(replies=(turn.line(heading), Reply.of("\n".join(lines))))


async def _forget(turn: Turn, notes: list[Note]) -> TurnAnswer:
    await turn.recall.forget(notes)
    return listed_notes(turn, "memory.forgot", notes)


def _line_for(note: Note) -> str:
    return "memory.line" if note.asked else "memory.line_inferred" if note.trusted else "memory.line_untrusted"
