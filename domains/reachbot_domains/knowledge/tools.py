"""The knowledge tools. They have no examples: the core tries `ask` last, and chat commands reach the others."""

import json
from typing import Annotated, Any

from pydantic import Field

from reachbot import Column, Domain, Table, ToolContext, ToolError
from reachbot._documents.asking import LONGEST_QUESTION, commit_now, search, team_notes
from reachbot._documents.notes import LONGEST_NOTE, MOST_NOTES, TeamNote
from reachbot._types.phrases import in_each_language, plain
from reachbot._types.text import caseless
from reachbot_domains._wording import one_line
from reachbot_domains.knowledge.settings import KnowledgeSettings

_CODE_LENGTH = 6


def _argument(label: str, description: str, longest: int, **keywords: Any) -> Any:
    extra = {"x-label": in_each_language(f"knowledge.{label}"), **keywords}
    return Field(description=description, min_length=1, max_length=longest, json_schema_extra=extra)


Question = Annotated[
    str, _argument("question", "In the words that a document would use.", LONGEST_QUESTION, **{"x-whole-message": True})
]
NoteText = Annotated[str, _argument("note", "The fact, as the person put it.", LONGEST_NOTE)]
NoteCode = Annotated[str, _argument("code", "As the list of notes gives it.", 2 * _CODE_LENGTH)]

domain: Domain = Domain(
    "knowledge", settings=KnowledgeSettings, lifespan=lambda settings: settings.library(follow=not domain.offline)
)


@domain.tool(action="query", title=in_each_language("knowledge.ask"), timeout=20, retries=0, concurrency=50)
async def ask(ctx: ToolContext, question: Question) -> dict[str, Any]:
    """Search the company's documents and team notes, for policies and any question that no other tool fits."""
    found, answer = await search(ctx, question)
    traced = [
        {
            "source": str(source.folder) if source else "notes",
            "roles": sorted(source.roles) if source else [],
            "path": each.passage.path,
            "page": each.passage.page,
            "row": each.passage.row,
            "relevance": round(each.relevance, 2),
        }
        for each, source in found.passages
    ]
    ctx.trace("passages", json.dumps(traced, ensure_ascii=False))
    return answer.model_dump(mode="json")


@domain.tool(
    action="create",
    title=in_each_language("knowledge.remember"),
    confirm_text=in_each_language("knowledge.remember_card"),
    reply=in_each_language("knowledge.remembered", code="{{ result.code }}"),
    idempotent=True,
)
async def remember(ctx: ToolContext, text: NoteText) -> dict[str, str]:
    """Save a team note, which everybody is told when they ask about it. Only if the person says it is for everyone."""
    note = TeamNote(
        code=ctx.invocation_id[:_CODE_LENGTH].upper(),
        text=one_line(text),
        author_id=ctx.user.id,
        author=ctx.user.name,
        date=ctx.now.date().isoformat(),
    )
    await commit_now(ctx, team_notes(ctx).adding(note))
    return {"code": note.code}


@remember.preview
async def room_for_a_note(ctx: ToolContext, text: NoteText) -> None:
    known = await team_notes(ctx).all()
    if twin := next((note for note in known if caseless(note.text) == caseless(one_line(text))), None):
        raise ToolError("ALREADY_NOTED", in_each_language("knowledge.already_noted", code=twin.code))
    if len(known) >= MOST_NOTES:
        raise ToolError("TOO_MANY_NOTES", in_each_language("knowledge.too_many_notes", count=MOST_NOTES))


@domain.tool(action="query", title=in_each_language("knowledge.notes"))
async def notes(ctx: ToolContext) -> Table:
    """List the team notes, each with its code, author and date."""
    known, names = await team_notes(ctx).all(), ("code", "note", "author", "date")
    return Table(
        columns=[Column(name=name, label=plain(f"knowledge.{name}", ctx.language)) for name in names],
        rows=[[note.code, note.text, note.author, note.date] for note in known],
        caption=plain("knowledge.notes_listed" if known else "knowledge.no_notes", ctx.language),
    )


@domain.tool(
    action="delete",
    title=in_each_language("knowledge.forget"),
    confirm_text=in_each_language(
        "knowledge.forget_card", code="{{ args.code }}", author="{{ preview.author }}", text="{{ preview.text }}"
    ),
    reply=in_each_language("knowledge.forgot", code="{{ args.code }}"),
    idempotent=True,
)
async def forget(ctx: ToolContext, code: NoteCode) -> dict[str, str]:
    """Remove a team note, for everybody."""
    await commit_now(ctx, team_notes(ctx).removing(code))
    return {"code": code}


@forget.preview
async def note_to_remove(ctx: ToolContext, code: NoteCode) -> dict[str, str]:
    if not (note := await team_notes(ctx).get(code)):
        raise ToolError("NOT_FOUND", in_each_language("knowledge.no_such_note", code=code))
    return note.model_dump()
