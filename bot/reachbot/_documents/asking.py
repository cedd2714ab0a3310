"""One person's search of a library and its team notes. It needs more of a context than `ToolContext` promises."""

from typing import Protocol, cast

from reachbot._documents.answers import Citation, DocumentAnswer
from reachbot._documents.library import Library, SearchResult
from reachbot._documents.notes import TeamNote, TeamNotes
from reachbot._documents.ranking import ANSWERS
from reachbot._store.protocol import Commit, TenantStore
from reachbot._types.context import ToolContext
from reachbot._types.phrases import plain

LONGEST_QUESTION = 1000


class _CoreContext(Protocol):
    @property
    def store(self) -> TenantStore: ...

    @property
    def is_overheard(self) -> bool: ...

    async def commit_now(self, commit: Commit) -> None: ...


def team_notes(context: ToolContext) -> TeamNotes:
    return TeamNotes(cast(_CoreContext, context).store, context.target)


async def commit_now(context: ToolContext, commit: Commit) -> None:
    await cast(_CoreContext, context).commit_now(commit)


async def search(context: ToolContext, question: str) -> tuple[SearchResult, DocumentAnswer]:
    """Where others can read the chat, only the sources with no roles are searched."""
    library: Library = context.resources
    overheard, notes = cast(_CoreContext, context).is_overheard, await team_notes(context).all()
    found = await library.search(question, () if overheard else context.user.roles, [note.passage for note in notes])
    by_passage = {note.passage: note for note in notes}
    # Another search may have indexed a note that this one has not read.
    passages = [(each, source) for each, source in found.passages if source or each.passage in by_passage]
    citations = [
        Citation(
            title=each.passage.title,
            path=each.passage.path,
            location=each.passage.location(context.language),
            text=each.passage.text,
            restricted=bool(source.roles),
        )
        if source
        else _cited(context, by_passage[each.passage])
        for each, source in passages
    ]
    return found, DocumentAnswer(
        passages={str(number): citation for number, citation in enumerate(citations, 1)},
        answered=bool(found.best and citations),
        also_answering=tuple(str(n) for n, (each, _) in enumerate(passages[1:], 2) if each.relevance >= ANSWERS),
        not_mentioned=found.best.lacks if found.best else (),
        unreadable_files=found.unreadable,
        still_reading=found.still_reading,
        more_in_private=overheard and library.restricts(context.user.roles),
    )


def _cited(context: ToolContext, note: TeamNote) -> Citation:
    return Citation(
        title=plain("knowledge.note_title", context.language, code=note.code),
        location=f"{note.author}, {note.date}",
        text=note.text,
    )
