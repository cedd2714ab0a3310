"""Naming a deputy in chat. It is a write like any other, so it has a card, a guard and an audit entry."""

from datetime import date, datetime, time, timedelta

from pydantic import JsonValue

from reachbot._audit.entries import Entry, audit
from reachbot._calls.people.changes import DirectoryCommit, change_directory
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.tool_context import CallContext
from reachbot._calls.workspace import Workspace
from reachbot._config.access import Approvers
from reachbot._directory.records import Delegation
from reachbot._guard.guard import ANYONE
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import ToolContext, ToolError
from reachbot._types.intent import Arguments
from reachbot._types.people import Person
from reachbot._types.phrases import each_language, in_each_language, plain, say
from reachbot._types.text import Language

APPOINT_DEPUTY = "deputies.appoint"


def deputy_tool() -> ToolSpec:
    text = {"type": "string"}
    return ToolSpec(
        name=APPOINT_DEPUTY,
        description="Let a colleague approve in the place of the person who asks in chat.",
        title=in_each_language("approvals.deputy_title"),
        action="create",
        parameters={
            "type": "object",
            "properties": {"deputy": text, "first": text, "last": text},
            "required": ["deputy"],
        },
        run=_appoint,
        preview=_preview,
        confirm_text="{{ preview[language] }}",
        reply="{{ result }}",
        definition=APPOINT_DEPUTY,
        companion_of=ANYONE,
    )


def current_delegation(workspace: Workspace, person: Person) -> Delegation | None:
    """One that holds, or has yet to start."""
    named = workspace.directory.stored.delegations.get(person.id)
    return named if named and named.holds_at(max(named.starts, workspace.clock())) else None


def span_words(delegation: Delegation, person: Person, language: Language) -> str:
    """By the days of the person who named the deputy."""

    def day(moment: float) -> str:
        return day_words(datetime.fromtimestamp(moment, person.timezone).date(), language)

    until = plain("approvals.until", language, day=day(delegation.ends - 1)) if delegation.ends else None
    until = until or plain("approvals.until_ended", language)
    return plain("approvals.from", language, day=day(delegation.starts), until=until) if delegation.starts else until


def day_words(day: date, language: Language) -> str:
    return plain(
        "approvals.day", language, weekday=plain("approvals.weekdays", language).split()[day.weekday()], day=day
    )


async def end_delegation(workspace: Workspace, person: Person, trace_id: str) -> None:
    async def stage(change: DirectoryCommit) -> None:
        if earlier := current_delegation(workspace, person):
            change.records.append(Delegation(person=person.id, deputy=None))
            _announce(change, person, earlier, "deputy_ended", trace_id)

    await change_directory(workspace, stage)


async def _preview(context: ToolContext, arguments: Arguments) -> JsonValue:
    workspace, deputy, delegation = _asked(context, arguments)
    person, earlier = context.user, current_delegation(workspace, context.user)
    replaced = earlier.deputy if earlier and earlier.deputy != deputy.id else None
    barred = ", ".join(_roles_not_lent(workspace, person, deputy))

    def card(language: Language) -> str:
        name, span = workspace.directory.name_of(deputy.id), span_words(delegation, person, language)
        lines = [plain("approvals.deputy_card", language, name=name, span=span)]
        if replaced:
            lines.append(plain("approvals.deputy_replaces", language, name=workspace.directory.name_of(replaced)))
        if barred:
            lines.append(plain("approvals.deputy_barred", language, name=deputy.name, roles=barred))
        return "\n".join([*lines, plain("approvals.deputy_terms", language)])

    return dict(each_language(card).items())


async def _appoint(context: ToolContext, arguments: Arguments) -> JsonValue:
    assert isinstance(context, CallContext)
    workspace, deputy, delegation = _asked(context, arguments)
    person, trace_id = context.user, context.request.trace_id

    async def stage(change: DirectoryCommit) -> None:
        if (earlier := current_delegation(workspace, person)) and earlier.deputy != deputy.id:
            _announce(change, person, earlier, "deputy_ended", trace_id)
        change.records.append(delegation)
        _announce(change, person, delegation, "deputy_named", trace_id)

    await change_directory(workspace, stage)
    span = span_words(delegation, person, context.language)
    return plain("approvals.deputy_is", context.language, name=deputy.name, span=span)


def _asked(context: ToolContext, arguments: Arguments) -> tuple[Workspace, Person, Delegation]:
    """Raises `ToolError`."""
    assert isinstance(context, CallContext)
    workspace, person = context.workspace, context.user
    deputy = workspace.directory.people.get(str(arguments["deputy"]))
    if person.id not in workspace.directory.people:
        raise ToolError("NOT_LISTED", in_each_language("approvals.deputy_unlisted"))
    if not (deputy and deputy.roles) or deputy.id == person.id:
        raise ToolError("NO_DEPUTY", in_each_language("approvals.deputy_unfit"))

    def start_of(name: str, days_later: int = 0) -> float | None:
        if name not in arguments:
            return None
        day = date.fromisoformat(str(arguments[name])) + timedelta(days_later)
        return datetime.combine(day, time(), person.timezone).timestamp()

    starts, ends = start_of("first") or 0.0, start_of("last", 1)
    if ends is not None and ends <= max(starts, workspace.clock()):
        raise ToolError("PAST", in_each_language("approvals.deputy_past"))
    return workspace, deputy, Delegation(person=person.id, deputy=deputy.id, starts=starts, ends=ends)


def _roles_not_lent(workspace: Workspace, person: Person, deputy: Person) -> list[str]:
    """The person's roles for which some rule will not take this deputy."""

    def roles_of(who: Approvers) -> set[str]:
        return {*who.roles, *(who.escalate.roles if who.escalate else ())}

    rules = [rule.approvers for rule in workspace.settings.guard if rule.approvers]
    closed = (who for who in rules if deputy.roles.isdisjoint({*roles_of(who), *who.deputy_roles}))
    return sorted({role for who in closed for role in roles_of(who) & person.roles})


def _announce(change: DirectoryCommit, person: Person, delegation: Delegation, news: str, trace_id: str) -> None:
    detail: dict[str, JsonValue] = {"deputy": delegation.deputy, "span": span_words(delegation, person, "en")}
    audit(change.commit, Entry(kind="directory", status=news, trace_id=trace_id, user=person.id, detail=detail))
    if deputy := change.workspace.directory.people.get(delegation.deputy or ""):
        span = span_words(delegation, person, deputy.language)
        told = say(f"approvals.{news}", deputy.language, name=person.name, span=span)
        Notifier(change.workspace, change.commit, trace_id).tell(deputy.id, deputy.language, Reply.of(told))
