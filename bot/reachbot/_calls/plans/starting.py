"""The checks between the click on a plan and its first item: the guard again, and that its card is still true."""

import asyncio
import json
from collections.abc import Sequence

from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.last_check import admit_again
from reachbot._calls.plans.items import compared, plan_facts_key
from reachbot._calls.plans.judging import MOST_AT_ONCE, JudgedPlan, PlanStep, facts_by_tool, judge_plan
from reachbot._calls.plans.proposing import ask_approvers_of, item_facts, item_name, left_out_for, new_plan, plan_card
from reachbot._calls.replies.addresses import card_addresses
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.approvals import approvers_to_ask, unmet
from reachbot._calls.requests.closing import close
from reachbot._calls.requests.lifecycle import PlanItem, StoredCall
from reachbot._calls.requests.proposals import JudgedCall
from reachbot._calls.tool_dispatcher import REFUSALS, ToolDispatcher, refused
from reachbot._store.protocol import Put
from reachbot._types.context import ToolError
from reachbot._types.phrases import say
from reachbot._types.text import Markdown, escape_markdown, localize

_CHANGES_NAMED = 5


async def start_plan(dispatcher: ToolDispatcher, plan: StoredCall) -> None:
    """Stage its start, or its approvers' cards, or a new card in its place, or its refusal."""
    workspace, commit, language = dispatcher.workspace, dispatcher.commit, plan.request.language
    try:
        judged = await judge_plan(dispatcher, steps_of(dispatcher, plan, plan.items))
        if changed := await _changed(dispatcher, plan, judged):
            await _replace(dispatcher, plan, judged, changed)
        elif unmet(workspace, plan, judged.needs):
            await ask_approvers_of(dispatcher, plan, judged)
        else:
            lifecycle.advance(commit, plan, "start")
            lifecycle.save(workspace, commit, plan)
            facts = facts_by_tool([(workspace.registry[item.tool], item.arguments) for item in plan.items])
            life = workspace.settings.retention.results
            commit.puts += [
                Put(plan_facts_key(plan.requester, plan.id, tool), json.dumps(each), life)
                for tool, each in facts.items()
            ]
    except REFUSALS as error:
        ending = refused(error)
        told = say("plans.refused", language, reason=localize(ending.message, language))
        close(workspace, commit, plan, "finish", ending, [Reply.of(told)])


def steps_of(dispatcher: ToolDispatcher, plan: StoredCall, items: Sequence[PlanItem]) -> list[PlanStep]:
    """Raises `ToolError` if a tool or the person's access has changed."""
    dispatcher.charged |= {item.signature for item in items if item.charged}
    return [PlanStep(admit_again(dispatcher, item, plan.requester), item.undoes) for item in items]


async def _changed(dispatcher: ToolDispatcher, plan: StoredCall, judged: JudgedPlan) -> list[str]:
    """The names of the items that would now be left out, or whose facts differ."""
    if judged.refused:
        return [left_out_for(dispatcher, outcome).what for outcome in judged.refused]
    present = await asyncio.to_thread(lambda: [item_facts(dispatcher, call) for call in judged.calls])
    suspects = [
        (item, call) for item, call, facts in zip(plan.items, judged.calls, present, strict=True) if facts != item.facts
    ]

    async def is_stale(item: PlanItem, call: JudgedCall) -> bool:
        return (await compared(dispatcher, call, item.facts))[1]

    # Telling a change from a clock takes a pause, so a few are tried first. Each item is compared again as it runs.
    if not any(await asyncio.gather(*(is_stale(*each) for each in suspects[:MOST_AT_ONCE]))):
        return []
    return [item_name(dispatcher, item.tool, item.audited_arguments) for item, _ in suspects]


async def _replace(dispatcher: ToolDispatcher, old: StoredCall, judged: JudgedPlan, changed: list[str]) -> None:
    workspace, commit, language = dispatcher.workspace, dispatcher.commit, old.request.language
    if not judged.calls:
        raise ToolError(judged.refused[0].ending.code or "", judged.refused[0].ending.message)
    left_out = [*(left_out_for(dispatcher, outcome) for outcome in judged.refused), *old.left_out]
    new, back_to_approvers = (
        await new_plan(dispatcher, judged, left_out, resume=old.resume),
        bool(old.copies and judged.needs),
    )
    if back_to_approvers:
        approvers_to_ask(workspace, new, judged.needs)  # If there are none, this raises before anything is staged.
    old.replaced_by = new.id
    close(workspace, commit, old, "replace", ToolResult.aborted("FACTS_CHANGED"))
    names = "".join(f"\n- {escape_markdown(name)}" for name in changed[:_CHANGES_NAMED])
    news, notifier = (
        say("cards.what_changed", language, lines=Markdown(names)),
        Notifier(workspace, commit, old.request.trace_id),
    )
    if back_to_approvers:
        notifier.send(old.request.origin, language, [Reply.of(news)])
        lifecycle.take_over(new, old)
        await ask_approvers_of(dispatcher, new, judged, "cards.what_changed")
        return
    card = (await plan_card(dispatcher, new, judged)).after(news)
    for address in card_addresses(workspace, old.request.origin):
        notifier.send(address, language, [card])
