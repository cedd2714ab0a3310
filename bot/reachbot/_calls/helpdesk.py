"""Handing a conversation to people. It is a write like any other: the person confirms what is shared on a card."""

import asyncio
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic import BaseModel, JsonValue

from reachbot._audit.entries import Entry, audit
from reachbot._calls.queues import Timer, set_timer
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests.approvals import REMINDER
from reachbot._calls.requests.lifecycle import CODE_LENGTH
from reachbot._calls.tool_context import CallContext
from reachbot._calls.workspace import Workspace
from reachbot._guard.guard import ANYONE
from reachbot._store.protocol import Commit, Put
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import ToolContext, ToolError
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments
from reachbot._types.messages import Button, Card, ClickResult
from reachbot._types.origin import Origin, personal_key
from reachbot._types.phrases import each_language, in_each_language, plain, say
from reachbot._types.text import Language

HAND_OVER = "helpdesk.hand_over"
TAKE = "t:"
_OPEN = "open-hand-over/"
_OWNER = "hand-over/"
_MOST_OPEN = 3
_REMIND_AFTER = 15 * 60.0


class HandOver(BaseModel, frozen=True):
    """A person's request for a human. It is their own record, so erasing them erases it."""

    id: str
    person_id: str
    person_name: str
    origin: Origin
    language: Language
    trace_id: str
    desk: str
    summary: str
    asked_at: float
    expires: float | None = None
    taken_by: str | None = None

    @property
    def code(self) -> str:
        return self.id[:CODE_LENGTH]

    @property
    def key(self) -> str:
        return personal_key(self.person_id, "hand-over", self.id)


def helpdesk_tools(desk: str | None) -> list[ToolSpec]:
    if desk is None:
        return []
    tool = ToolSpec(
        name=HAND_OVER,
        description="Ask the help desk to take over, for the person who asks in chat.",
        title=in_each_language("helpdesk.title"),
        action="send",
        parameters={"type": "object", "properties": {"summary": {"type": "string"}}, "required": ["summary"]},
        run=_hand_over,
        preview=_preview,
        confirm_text="{{ preview[language] }}",
        reply="{{ result }}",
        sensitive=("summary",),  # A person's words stay out of the audit log, which cannot be erased.
        definition=digest(HAND_OVER, desk),
        companion_of=ANYONE,
    )
    return [tool]


async def open_hand_overs(workspace: Workspace, person_id: str | None = None) -> list[HandOver]:
    """Those that nobody has taken, the oldest first."""
    store = workspace.store
    if person_id is None:
        records = await asyncio.gather(*(store.get(each.value) for each in await store.list(_OPEN)))
    else:
        records = [*await store.list(personal_key(person_id, "hand-over"))]
    found = (HandOver.model_validate_json(record.value) for record in records if record)
    return sorted((each for each in found if each.taken_by is None), key=lambda each: each.asked_at)


def is_at_the_desk(workspace: Workspace, origin: Origin) -> bool:
    desks = workspace.addresses_of(workspace.settings.helpdesk or "")
    return any((desk.channel, desk.chat.id) == (origin.channel, origin.chat.id) for desk in desks)


async def take(workspace: Workspace, commit: Commit, hand_over_id: str, by: Origin) -> ClickResult:
    """Stage the taking. The commit conflicts if someone else was first."""
    taker, store = workspace.directory.identify(by), workspace.store
    owner = await store.get(_OWNER + hand_over_id)
    if not (record := owner and await store.get(owner.value)):
        return ClickResult(status="unknown", notice=plain("cards.click_unknown", taker.language))
    asked = HandOver.model_validate_json(record.value)
    desks = workspace.addresses_of(asked.desk)
    if taker.id not in workspace.directory.people or not taker.roles or all(by.channel != d.channel for d in desks):
        return ClickResult(status="wrong_person", notice=plain("helpdesk.not_a_member", taker.language))
    if asked.taken_by:
        notice = plain("helpdesk.taken_by", taker.language, name=workspace.directory.name_of(asked.taken_by))
        return ClickResult(status="decided", notice=notice, card=_card(workspace, asked))
    if taker.id == asked.person_id:
        return ClickResult(status="wrong_person", notice=plain("helpdesk.your_own", taker.language))

    taken = asked.model_copy(update={"taken_by": taker.id})
    commit.puts.append(Put(asked.key, taken.model_dump_json(), workspace.settings.retention.results, record.version))
    commit.puts.append(Put(_OPEN + asked.id, None, None))
    commit.critical = True
    notifier, card = Notifier(workspace, commit, asked.trace_id), _card(workspace, taken)
    notifier.send(asked.origin, asked.language, [Reply.of(say("helpdesk.taken", asked.language, name=taker.name))])
    for desk in desks:
        notifier.redraw(desk, card)
    entry = Entry(kind="decision", status="taken", trace_id=asked.trace_id, user=taker.id, channel=by.channel)
    audit(commit, entry.model_copy(update={"tool": HAND_OVER, "call_id": asked.id}))
    notice = plain("helpdesk.you_took", taker.language, name=asked.person_name)
    return ClickResult(status="accepted", notice=notice, card=card)


async def chase_hand_over(workspace: Workspace, commit: Commit, hand_over_id: str) -> None:
    """If nobody has taken it, remind the desk or, once its time is up, end it. Either way the person hears."""
    owner = await workspace.store.get(_OPEN + hand_over_id)
    if not (record := owner and await workspace.store.get(owner.value)):
        return
    asked, language = HandOver.model_validate_json(record.value), workspace.settings.language
    notifier, values = Notifier(workspace, commit, asked.trace_id), {"desk": asked.desk, "name": asked.person_name}
    lapsed = asked.expires is not None and workspace.clock() >= asked.expires
    if lapsed:
        withdraw_hand_over(workspace, commit, asked, record.version, "helpdesk.lapsed_note")
        notifier.tell_admins("helpdesk.admin_lapsed", but=asked.person_id, **values)
        entry = Entry(kind="decision", status="expired", trace_id=asked.trace_id, tool=HAND_OVER, call_id=asked.id)
        audit(commit, entry)
    else:
        notifier.tell(asked.desk, language, Reply.of(say("helpdesk.reminder", language, code=asked.code, **values)))
    told = say("helpdesk.lapsed" if lapsed else "helpdesk.still_waiting", asked.language, desk=asked.desk)
    notifier.send(asked.origin, asked.language, [Reply.of(told)])


def withdraw_hand_over(
    workspace: Workspace, commit: Commit, asked: HandOver, version: int, note: str = "cards.withdrawn"
) -> None:
    """The commit conflicts if its record is no longer at `version`, as when someone has just taken it."""
    commit.puts += [Put(asked.key, None, None, version), Put(_OPEN + asked.id, None, None)]
    card = replace(_card(workspace, asked), buttons=(), note=plain(note, workspace.settings.language))
    for desk in workspace.addresses_of(asked.desk):
        Notifier(workspace, commit, asked.trace_id).redraw(desk, card)


async def _preview(context: ToolContext, arguments: Arguments) -> JsonValue:
    assert isinstance(context, CallContext)
    desk, summary = context.workspace.settings.helpdesk, arguments["summary"]
    if len(await open_hand_overs(context.workspace, context.user.id)) >= _MOST_OPEN:
        raise ToolError("ALREADY_ASKED", in_each_language("helpdesk.already_asked", desk=desk))

    def card(language: Language) -> str:
        phrase = "helpdesk.card_with_email" if context.user.email else "helpdesk.card"
        return plain(phrase, language, desk=desk, summary=summary)

    return dict(each_language(card).items())


async def _hand_over(context: ToolContext, arguments: Arguments) -> JsonValue:
    assert isinstance(context, CallContext) and context.workspace.settings.helpdesk
    workspace, commit, person = context.workspace, Commit(critical=True), context.user
    now, retention = workspace.clock(), workspace.settings.retention
    asked = HandOver(
        id=context.invocation_id,
        person_id=person.id,
        person_name=f"{person.name} ({person.email})" if person.email else person.name,
        origin=context.request.origin,
        language=context.language,
        trace_id=context.trace_id,
        desk=context.workspace.settings.helpdesk,
        summary=str(arguments["summary"]),
        asked_at=now,
        expires=now + retention.approvals,
    )
    life, language = retention.approvals + retention.unresolved, workspace.settings.language
    for wait in (min(_REMIND_AFTER, retention.approvals / 2), retention.approvals):
        set_timer(commit, Timer(kind=REMINDER, subject=asked.id), now + wait)
    commit.puts.append(Put(asked.key, asked.model_dump_json(), life))
    commit.puts += [Put(prefix + asked.id, asked.key, life) for prefix in (_OPEN, _OWNER)]
    summary = Reply(card=_card(workspace, asked), typed_hint=plain("helpdesk.typed_take", language, code=asked.code))
    Notifier(workspace, commit, asked.trace_id).tell(asked.desk, language, summary)
    await context.commit_now(commit)
    return plain("helpdesk.asked", context.language, desk=asked.desk)


def _card(workspace: Workspace, asked: HandOver) -> Card:
    language = workspace.settings.language
    when = datetime.fromtimestamp(asked.asked_at, ZoneInfo(workspace.settings.timezone))
    card = Card(
        id=f"{asked.id}-desk",
        title=plain("helpdesk.desk_title", language, name=asked.person_name),
        text=asked.summary,
        facts=(
            (plain("helpdesk.where", language), asked.origin.channel),
            (plain("helpdesk.when", language), f"{when:%Y-%m-%d %H:%M}"),
        ),
    )
    if asked.taken_by:
        return replace(
            card, note=plain("helpdesk.taken_by", language, name=workspace.directory.name_of(asked.taken_by))
        )
    return replace(
        card, buttons=(Button(label=plain("helpdesk.take", language), value=TAKE + asked.id, style="primary"),)
    )
