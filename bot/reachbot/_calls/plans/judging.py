"""The guard's verdict on a plan: each call alone, then each as part of the whole."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from reachbot._calls.authorizer import AdmittedCall, RateCounter
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.requests.approval_state import ApprovalRequirement
from reachbot._calls.requests.approvals import requirements
from reachbot._calls.requests.proposals import JudgedCall
from reachbot._calls.tool_dispatcher import REFUSALS, ToolDispatcher, refused
from reachbot._guard.guard import DeniedError
from reachbot._guard.rules import plan_facts
from reachbot._tools.spec import ToolSpec
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments
from reachbot._types.phrases import in_each_language

MOST_ITEMS = 1000
MOST_AT_ONCE = 8
_LONGEST_WAIT = 3600.0
"""For a rule's rate."""


@dataclass(frozen=True, slots=True)
class PlanStep:
    """A call that was asked for as part of a plan."""

    admitted: AdmittedCall
    undoes: str | None = None


@dataclass(frozen=True, slots=True)
class JudgedPlan:
    calls: list[JudgedCall]
    refused: list[CallOutcome] = field(default_factory=list)
    needs: tuple[ApprovalRequirement, ...] = ()


async def judge_plan(
    dispatcher: ToolDispatcher, steps: Sequence[PlanStep], *, after_a_refusal: bool = False
) -> JudgedPlan:
    """A call that would be refused on its own is left out. Raises `DeniedError` if the whole is refused."""
    at_once = asyncio.Semaphore(min([MOST_AT_ONCE, *(step.admitted.tool.concurrency for step in steps)]))

    async def alone(step: PlanStep) -> JudgedCall | CallOutcome:
        async with at_once:
            try:
                return replace(await dispatcher.judge(step.admitted), undoes=step.undoes)
            except REFUSALS as error:
                return CallOutcome(
                    tool=step.admitted.tool.name, arguments=step.admitted.shown_arguments, ending=refused(error)
                )

    each = await asyncio.gather(*map(alone, steps))
    calls, left_out = _without_orphans(each, after_a_refusal)
    facts = facts_by_tool([(call.admitted.tool, call.admitted.arguments) for call in calls])

    def in_the_plan(call: JudgedCall) -> JudgedCall:
        verdict = dispatcher.authorizer.judge(call.admitted, call.preview, facts[call.admitted.tool.name])
        return replace(call, verdict=verdict)

    calls = await asyncio.to_thread(lambda: [in_the_plan(call) for call in calls])
    merged = [in_the_plan(call) for call in _split_sums(calls)]
    await _require_time_enough(dispatcher, calls)
    rules = {id(rule): (call.admitted.tool, rule) for call in (*calls, *merged) for rule in call.verdict.approvals}
    return JudgedPlan(
        calls, left_out, tuple(need for tool, rule in rules.values() for need in requirements(tool, [rule]))
    )


def facts_by_tool(calls: Sequence[tuple[ToolSpec, Arguments]]) -> dict[str, dict[str, Any]]:
    """What rules see as `plan`, for each tool."""
    by_tool: dict[str, list[Arguments]] = defaultdict(list)
    for tool, arguments in calls:
        by_tool[tool.name].append({**dict.fromkeys(tool.properties), **arguments})
    return {name: plan_facts(each, digest(name, each)) for name, each in by_tool.items()}


def rates_owed(dispatcher: ToolDispatcher, call: JudgedCall) -> tuple[RateCounter, ...]:
    return () if call.admitted.signature in dispatcher.charged else dispatcher.authorizer.limits(call.verdict)


def amount_names(tool: ToolSpec) -> list[str]:
    """The arguments that can be added up. A whole number may be an identifier, so it counts only beside one."""
    numbers = [name for name, schema in tool.properties.items() if schema.get("type") in ("number", "integer")]
    has_subject = tool.subject(dict.fromkeys(tool.properties, 0)) is not None
    return [
        name
        for name in numbers
        if tool.subject({name: 0}) is None and (has_subject or tool.properties[name]["type"] == "number")
        if "enum" not in tool.properties[name]
    ]


def _without_orphans(
    each: Sequence[JudgedCall | CallOutcome], after_a_refusal: bool
) -> tuple[list[JudgedCall], list[CallOutcome]]:
    """In "refund it and tell Bob", there is nothing to tell if the refund is left out."""
    calls: list[JudgedCall] = []
    left_out: list[CallOutcome] = []
    for one in each:
        if isinstance(one, CallOutcome):
            left_out.append(one)
        elif (left_out or after_a_refusal) and one.admitted.tool.companion_of and one.admitted.tool.action == "send":
            ending = ToolResult.skipped(in_each_language("plans.after_a_failure"))
            left_out.append(CallOutcome(tool=one.admitted.tool.name, arguments=one.admitted.arguments, ending=ending))
        else:
            calls.append(one)
    return calls, left_out


def _split_sums(calls: Sequence[JudgedCall]) -> Iterator[JudgedCall]:
    """Amounts on one thing as one call, so that splitting a sum slips under no limit."""
    together: dict[tuple[str, str], list[JudgedCall]] = defaultdict(list)
    for call in calls:
        tool, arguments = call.admitted.tool, call.admitted.arguments
        others = {name: value for name, value in arguments.items() if name not in amount_names(tool)}
        together[tool.name, tool.subject(arguments) or digest(others)].append(call)
    for parts in (parts for parts in together.values() if len(parts) > 1):
        first, sums = parts[0].admitted, {}
        for name in amount_names(first.tool):
            if values := [v for part in parts if isinstance(v := part.admitted.arguments.get(name), int | float)]:
                sums[name] = round(sum(values), 6)
        yield replace(parts[0], admitted=replace(first, arguments={**first.arguments, **sums}))


async def _require_time_enough(dispatcher: ToolDispatcher, calls: Sequence[JudgedCall]) -> None:
    """A plan waits for a rule's rate, but not for hours."""
    needed = Counter(limit for call in calls for limit in rates_owed(dispatcher, call))
    for limit, count in needed.items():
        spent = min(limit.most, await dispatcher.workspace.store.count(limit.key, 0, window=limit.seconds))
        if (spent + count - 1) // limit.most * limit.seconds >= _LONGEST_WAIT:
            raise DeniedError("RATE_LIMITED", count=limit.most, seconds=limit.seconds)
