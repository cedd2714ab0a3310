"""Making a schedule in chat is a write like any other, so it has a card, a ledger entry and the guard's rules."""

from collections.abc import Iterable

from pydantic import JsonValue

from reachbot._calls.commits import commit_with_retry
from reachbot._calls.execution.context import CallContext
from reachbot._calls.requests.lifecycle import CODE_LENGTH
from reachbot._calls.scheduled.schedules import (
    LEAST_INTERVAL,
    ScheduledCall,
    StoredSchedule,
    for_today,
    listed,
    own_key,
)
from reachbot._calls.scheduled.timing import Timing
from reachbot._calls.tool_dispatcher import ToolDispatcher
from reachbot._calls.workspace import Workspace
from reachbot._guard.guard import ANYONE
from reachbot._store.protocol import Commit
from reachbot._tools.arguments import sensitive_names
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import ToolContext, ToolError
from reachbot._types.intent import Arguments
from reachbot._types.phrases import in_each_language, plain
from reachbot._types.text import Language

CREATE = "schedules.create"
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
    },
    "required": ["owner", "cron", "timezone", "tool", "arguments"],
}


def scheduling_tool(others: Iterable[ToolSpec]) -> ToolSpec:
    return ToolSpec(
        name=CREATE,
        description="Run a tool by the clock, for the person who asks in chat.",
        title=in_each_language("schedules.title"),
        action="create",
        parameters=_PARAMETERS,
        run=_create,
        preview=_preview,
        confirm_text={"en": "{{ preview.en }}", "zh": "{{ preview.zh }}"},
        reply="{{ result }}",
        sensitive=tuple(sorted({name for tool in others for name in sensitive_names(tool)} - {"en", "zh"})),
        definition=CREATE,
        companion_of=ANYONE,
    )


async def _preview(context: ToolContext, arguments: Arguments) -> JsonValue:
    workspace, plan = _plan(context, arguments)
    assert plan.request
    dispatcher = ToolDispatcher(workspace, plan.request, Commit())
    admitted = dispatcher.authorizer.admit(plan.tool, for_today(dispatcher, plan.tool, plan.arguments))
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
        values = {"what": shown.what(workspace, language), "when": plan.timing.words(language)}
        text = plain("schedules.card", language, first=plan.timing.shown(first), **values)
        return f"{text}\n{plain('schedules.card_write', language)}" if admitted.tool.writes else text

    return {"en": card("en"), "zh": card("zh")}


async def _create(context: ToolContext, arguments: Arguments) -> JsonValue:
    workspace, plan = _plan(context, arguments)
    key, commit = own_key(plan.owner, context.invocation_id[:CODE_LENGTH]), Commit(critical=True)
    stored = StoredSchedule(key=key, plan=plan, due=plan.timing.after(workspace.clock()))
    stored.arm(commit)
    await commit_with_retry(workspace.store, commit)
    return plain("schedules.made", context.language, name=stored.name, first=plan.timing.shown(stored.due))


def _plan(context: ToolContext, arguments: Arguments) -> tuple[Workspace, ScheduledCall]:
    assert isinstance(context, CallContext) and isinstance(arguments["arguments"], dict)
    return context._workspace, ScheduledCall(
        owner=context.user.id,
        timing=Timing(cron=str(arguments["cron"]), zone=str(arguments["timezone"])),
        tool=str(arguments["tool"]),
        arguments=arguments["arguments"],
        request=context._request,
    )


def _gist(plan: ScheduledCall) -> tuple[object, ...]:
    return plan.timing, plan.tool, plan.arguments, plan.request and plan.request.origin.session_key
