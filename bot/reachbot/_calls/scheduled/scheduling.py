"""Making a schedule in chat is a write like any other, so it has a card, a life cycle and the guard's rules."""

from collections.abc import Iterable

from pydantic import JsonValue

from reachbot._calls.relative_dates import for_today
from reachbot._calls.requests.lifecycle import CODE_LENGTH
from reachbot._calls.scheduled.schedules import (
    LEAST_INTERVAL,
    ScheduledCall,
    StoredSchedule,
    listed,
    own_key,
)
from reachbot._calls.scheduled.timing import Timing
from reachbot._calls.scheduled.watches import WatchCondition
from reachbot._calls.store_retries import commit_with_retry
from reachbot._calls.tool_context import CallContext
from reachbot._calls.tool_dispatcher import ToolDispatcher
from reachbot._calls.workspace import Workspace
from reachbot._guard.guard import ANYONE
from reachbot._store.protocol import Commit
from reachbot._tools.arguments import sensitive_names
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import ToolContext, ToolError
from reachbot._types.intent import Arguments
from reachbot._types.phrases import each_language, in_each_language, plain
from reachbot._types.text import LANGUAGES, Language

CREATE_SCHEDULE = "schedules.create"
MOST_SCHEDULES = 20

_PARAMETERS = {
    "type": "object",
    "properties": {
        # As an identifier it puts one person's calls in one mailbox, where two cannot pass the cap together.
        "owner": {"type": "string", "pattern": "."},
        "cron": {"type": "string"},
        "timezone": {"type": "string"},
        "tool": {"type": "string"},
        "arguments": {"type": "object"},
        "watch": {"type": "object"},
    },
    "required": ["owner", "cron", "timezone", "tool", "arguments"],
}


def scheduling_tool(others: Iterable[ToolSpec]) -> ToolSpec:
    return ToolSpec(
        name=CREATE_SCHEDULE,
        description="Run a tool by the clock, for the person who asks in chat.",
        title=in_each_language("schedules.title"),
        action="create",
        parameters=_PARAMETERS,
        run=_create,
        preview=_preview,
        confirm_text="{{ preview[language] }}",
        reply="{{ result }}",
        sensitive=tuple(sorted({name for tool in others for name in sensitive_names(tool)} - {*LANGUAGES})),
        definition=CREATE_SCHEDULE,
        companion_of=ANYONE,
    )


async def _preview(context: ToolContext, arguments: Arguments) -> JsonValue:
    workspace, plan = _plan(context, arguments)
    assert plan.request
    dispatcher = ToolDispatcher(workspace, plan.request, Commit())
    admitted = dispatcher.authorizer.admit(
        plan.tool, for_today(workspace.registry.get(plan.tool), plan.arguments, context.now.date())
    )
    # Rules with a `when` are left to each run: it may be too late today for what is fine at nine.
    workspace.guard.require_offered(admitted.tool, dispatcher.person, group=plan.request.origin.chat.group)
    first = plan.timing.after(workspace.clock())
    if plan.timing.after(first) - first < LEAST_INTERVAL:
        raise ToolError("TOO_OFTEN", in_each_language("schedules.too_often", minutes=f"{LEAST_INTERVAL / 60:g}"))
    existing = await listed(workspace, own_key(plan.owner))
    if twin := next((each for each in existing if _gist(each.plan) == _gist(plan)), None):
        raise ToolError("ALREADY_SCHEDULED", in_each_language("schedules.twin", name=twin.name))
    if len(existing) >= MOST_SCHEDULES:
        raise ToolError("TOO_MANY_SCHEDULES", in_each_language("schedules.too_many", count=MOST_SCHEDULES))
    shown = plan.model_copy(update={"arguments": {**plan.arguments, **admitted.bound}})

    def card(language: Language) -> str:
        if plan.watch:
            until = plan.timing.shown(plan.watch.expires)
            return plain(
                "watches.card", language, what=shown.what(workspace, language), when=plan.when(language), until=until
            )
        values = {"what": shown.what(workspace, language), "when": plan.timing.words(language)}
        text = plain("schedules.card", language, first=plan.timing.shown(first), **values)
        return f"{text}\n{plain('schedules.card_write', language)}" if admitted.tool.writes else text

    return dict(each_language(card).items())


async def _create(context: ToolContext, arguments: Arguments) -> JsonValue:
    workspace, plan = _plan(context, arguments)
    key, commit = own_key(plan.owner, context.invocation_id[:CODE_LENGTH]), Commit(critical=True)
    stored = StoredSchedule(key=key, plan=plan, due=plan.timing.after(workspace.clock()))
    stored.arm(commit)
    await commit_with_retry(workspace.store, commit)
    if plan.watch:
        return plain("watches.made", context.language, name=stored.name, when=plan.when(context.language))
    return plain("schedules.made", context.language, name=stored.name, first=plan.timing.shown(stored.due))


def _plan(context: ToolContext, arguments: Arguments) -> tuple[Workspace, ScheduledCall]:
    assert isinstance(context, CallContext) and isinstance(arguments["arguments"], dict)
    return context.workspace, ScheduledCall(
        owner=context.user.id,
        timing=Timing(cron=str(arguments["cron"]), zone=str(arguments["timezone"])),
        tool=str(arguments["tool"]),
        arguments=arguments["arguments"],
        request=context.request,
        watch=WatchCondition.model_validate(arguments["watch"]) if "watch" in arguments else None,
    )


def _gist(plan: ScheduledCall) -> tuple[object, ...]:
    waits_for = plan.watch and plan.watch.model_dump(exclude={"expires"})
    return plan.timing, plan.tool, plan.arguments, waits_for, plan.request and plan.request.origin.session_key
