"""Stores a plan as one request, with one card. It is never waived."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from reachbot._audit.entries import masked_arguments
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.plans.content import PlanView
from reachbot._calls.plans.judging import JudgedPlan, PlanStep, judge_plan, rates_owed
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.replies.wording import call_text
from reachbot._calls.requests.approvals import ask_approvers
from reachbot._calls.requests.card_content import describe, hidden_on_card
from reachbot._calls.requests.lifecycle import (
    PLAN,
    ApproverCard,
    CardContent,
    LeftOut,
    PlanItem,
    PlannedCall,
    StoredCall,
    new_call_id,
)
from reachbot._calls.requests.proposals import JudgedCall
from reachbot._calls.requests.stale_cards import stated
from reachbot._calls.tool_dispatcher import ToolDispatcher, refused
from reachbot._guard.guard import Verdict
from reachbot._tools.arguments import sensitive_names
from reachbot._types.context import ToolError
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments
from reachbot._types.messages import File
from reachbot._types.people import Person
from reachbot._types.phrases import each_language, in_each_language, plain, say
from reachbot._types.text import Language, escape_markdown, localize

_REASONS_SHOWN = 10


async def propose_plan(
    dispatcher: ToolDispatcher,
    steps: Sequence[PlanStep | CallOutcome],
    left_out: Sequence[LeftOut] = (),
    *,
    resume: bool = False,
) -> tuple[list[CallOutcome], list[Reply]]:
    """The outcome of each step, and what to show. A step that is a `CallOutcome` has been refused already."""
    unique, repeats = _without_repeats(dispatcher, [step for step in steps if isinstance(step, PlanStep)])
    outcomes = [step for step in steps if isinstance(step, CallOutcome)]
    try:
        judged = await judge_plan(dispatcher, unique, after_a_refusal=bool(outcomes))
        outcomes += map(dispatcher.recorded, judged.refused)
        left_out = [*left_out, *(left_out_for(dispatcher, outcome) for outcome in outcomes), *repeats]
        if not judged.calls:
            return outcomes, [_nothing_to_do(left_out, dispatcher.request.language)]
        plan = await new_plan(dispatcher, judged, left_out, resume=resume)
        known = await dispatcher.proposals.known_already(plan)
    except ToolError as error:
        ending = refused(error)
        whole = [
            CallOutcome(tool=each.admitted.tool.name, arguments=each.admitted.shown_arguments, ending=ending)
            for each in unique
        ]
        told = say(
            "plans.refused", dispatcher.request.language, reason=localize(ending.message, dispatcher.request.language)
        )
        return [*map(dispatcher.recorded, whole)], [Reply.of(told)]
    plan, replies = known or (plan, [await plan_card(dispatcher, plan, judged)])
    waiting = [
        CallOutcome(
            tool=call.admitted.tool.name,
            arguments=call.admitted.shown_arguments,
            ending=ToolResult(status="pending"),
            invocation_id=plan.item_id(place),
            call=plan,
        )
        for place, call in enumerate(judged.calls)
    ]
    return [*map(dispatcher.recorded, waiting), *outcomes], replies


async def new_plan(
    dispatcher: ToolDispatcher, judged: JudgedPlan, left_out: Sequence[LeftOut], *, resume: bool
) -> StoredCall:
    """Not yet staged."""
    doubts = await asyncio.gather(*map(dispatcher.proposals.in_doubt, judged.calls))
    items = await asyncio.to_thread(_items, dispatcher, judged.calls)
    reasons = {id(rule): rule.message for call in judged.calls for rule in call.verdict.reasons if rule.message}

    def content(language: Language) -> CardContent:
        warnings = [localize(message, language) for message in reasons.values()]
        warnings += [plain("plans.doubt_warning", language, count=sum(doubts))] if any(doubts) else []
        return PlanView(dispatcher.authorizer, judged.calls, left_out, language).card(warnings)

    whole = PlannedCall(
        tool=PLAN,
        writes=True,
        background=True,
        arguments={"items": digest([(item.signature, item.bound) for item in items])},
        audited_arguments={"items": len(items)},
        bound={},
        definition=digest(sorted({item.definition for item in items})),
        mailbox=new_call_id(),
        description=await asyncio.to_thread(each_language, content),
        undo_window=min((item.undo_window for item in items if item.undo_window), default=None),
        undoes=items[0].undoes,
    )
    plan = dispatcher.proposals.new_request(whole, Verdict(True, (), (), ()), resume=resume)
    plan.items, plan.left_out, plan.needs_approval = items, tuple(left_out), bool(judged.needs)
    return plan


async def plan_card(dispatcher: ToolDispatcher, plan: StoredCall, judged: JudgedPlan) -> Reply:
    """Stage the plan as waiting for its requester."""
    view = PlanView(dispatcher.authorizer, judged.calls, plan.left_out, plan.request.language)
    return replace(dispatcher.proposals.ask_to_confirm(plan), files=await asyncio.to_thread(view.files))


async def ask_approvers_of(dispatcher: ToolDispatcher, plan: StoredCall, judged: JudgedPlan, preface: str = "") -> None:
    """One card each, and the whole list. `preface` names a phrase. Raises `DeniedError` if nobody can approve."""
    workspace, authorizer = dispatcher.workspace, dispatcher.authorizer
    tools = {call.admitted.tool for call in judged.calls}

    def content_for(approver: Person) -> CardContent | None:
        hides = any(
            hidden_on_card(authorizer.workspace, tool, each) for tool in tools for each in (approver, authorizer.person)
        )
        return PlanView(authorizer, judged.calls, (), approver.language, approver).card() if hides else None

    def said_first(copy: ApproverCard) -> str:
        return say(preface, copy.language, lines="") if preface else ""

    sent = ask_approvers(workspace, dispatcher.commit, plan, judged.needs, content_for, said_first)
    files: dict[tuple[Language, CardContent | None], tuple[File, ...]] = {}
    for copy in sent:
        if (key := (copy.language, copy.content)) not in files or copy.content:
            view = PlanView(authorizer, judged.calls, (), copy.language, workspace.directory.people[copy.approver])
            files[key] = await asyncio.to_thread(view.files)
        Notifier(workspace, dispatcher.commit, plan.request.trace_id).send(
            copy.address, copy.language, [Reply(files=files[key])]
        )


def item_facts(dispatcher: ToolDispatcher, call: JudgedCall) -> str:
    language = dispatcher.request.language
    return stated([describe(dispatcher.authorizer, call.admitted, call.preview, language, whole=True)])


def left_out_for(dispatcher: ToolDispatcher, outcome: CallOutcome) -> LeftOut:
    return LeftOut(what=item_name(dispatcher, outcome.tool, outcome.arguments), why=outcome.ending.message)


def item_name(dispatcher: ToolDispatcher, name: str, arguments: Arguments) -> str:
    """What it is about or, failing that, the whole call."""
    tool, language = dispatcher.workspace.registry.get(name), dispatcher.request.language
    subject = tool.subject(masked_arguments(arguments, sensitive_names(tool))) if tool else None
    if tool and tool.is_indirect and not subject:
        return tool.label(language)
    return (subject or call_text(dispatcher.workspace, name, arguments, language))[:100]


def _items(dispatcher: ToolDispatcher, calls: Sequence[JudgedCall]) -> tuple[PlanItem, ...]:
    """An item follows the last one about the same thing, and a message follows all that it may report on."""
    items: list[PlanItem] = []
    latest: dict[tuple[str, str | None], int] = {}
    for place, call in enumerate(calls):
        tool, subject = call.admitted.tool, call.admitted.tool.subject(call.admitted.arguments)
        after = [latest[tool.target, subject]] if subject and (tool.target, subject) in latest else []
        if tool.action == "send":
            after += [at for at in range(place) if calls[at].admitted.tool.action != "send"]
        latest[tool.target, subject] = place
        planned = dispatcher.proposals.planned(call, in_doubt=False, languages=[dispatcher.request.language])
        items.append(
            PlanItem(
                **dict(planned),
                facts=item_facts(dispatcher, call),
                subject=subject,
                after=tuple(after),
                limits=rates_owed(dispatcher, call),
                charged=call.admitted.signature in dispatcher.charged,
            )
        )
    return tuple(items)


def _without_repeats(dispatcher: ToolDispatcher, steps: Sequence[PlanStep]) -> tuple[list[PlanStep], list[LeftOut]]:
    unique: dict[str, PlanStep] = {}
    repeats = []
    for step in steps:
        call = step.admitted
        if unique.setdefault(digest(call.tool.name, call.arguments, step.undoes), step) is not step:
            what = item_name(dispatcher, call.tool.name, call.arguments)
            repeats.append(LeftOut(what=what, why=in_each_language("plans.listed_twice")))
    return list(unique.values()), repeats


def _nothing_to_do(left_out: Sequence[LeftOut], language: Language) -> Reply:
    if len(reasons := {localize(each.why, language) for each in left_out}) == 1 and len(left_out) > 1:
        return Reply.of(say("plans.nothing_to_do", language), escape_markdown(reasons.pop()))
    lines = [
        f"- {escape_markdown(f'{each.what}: {localize(each.why, language)}')}" for each in left_out[:_REASONS_SHOWN]
    ]
    rest = say("plans.and_others", language, count=len(left_out) - len(lines)) if len(left_out) > len(lines) else ""
    return Reply.of(say("plans.nothing_to_do", language), "\n".join(lines), rest)
