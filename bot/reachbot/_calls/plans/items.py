"""Whether one item of a running plan may still run, asked in the item's own job."""

import json
from collections.abc import Mapping
from typing import Any

from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.last_check import admit_again
from reachbot._calls.plans.proposing import item_facts
from reachbot._calls.requests.approvals import requirements, unmet
from reachbot._calls.requests.history import require_undoable
from reachbot._calls.requests.lifecycle import StoredCall
from reachbot._calls.requests.proposals import JudgedCall
from reachbot._calls.requests.stale_cards import has_changed
from reachbot._calls.requests.tasks import is_to_stop
from reachbot._calls.tool_dispatcher import REFUSALS, ToolDispatcher, refused
from reachbot._guard.guard import DeniedError
from reachbot._types.origin import personal_key
from reachbot._types.phrases import in_each_language

NEEDS_APPROVAL = "NEEDS_APPROVAL"


def plan_facts_key(requester: str, plan_id: str, tool: str) -> str:
    return personal_key(requester, "plan-facts", f"{plan_id}/{tool}")


async def check_item(dispatcher: ToolDispatcher, item: StoredCall) -> JudgedCall | ToolResult:
    """The call on a fresh preview, or why it does not run. Raises one of `REFUSALS` if the guard refuses it."""
    workspace = dispatcher.workspace
    if await is_to_stop(workspace, item):
        return ToolResult.skipped(in_each_language("plans.was_stopped"))
    admitted, plan = admit_again(dispatcher, item, item.requester), await _plan_facts(dispatcher, item)
    try:
        if item.undoes:
            await require_undoable(workspace, item.undoes)
        judged, changed = await compared(dispatcher, await dispatcher.judge(admitted, plan=plan), item.facts, plan)
    except REFUSALS as error:
        # A preview that now refuses, as for an order that has shipped, is a fact that has changed.
        ending = refused(error)
        return ending if ending.fault or ending.status == "denied" else ToolResult.skipped(ending.message)
    if changed:
        return ToolResult.skipped(in_each_language("plans.facts_changed"))
    if unmet(workspace, item, needs := requirements(admitted.tool, judged.verdict.approvals)):
        item.needs = needs
        return ToolResult(status="aborted", code=NEEDS_APPROVAL)
    return judged


async def compared(
    dispatcher: ToolDispatcher, judged: JudgedCall, facts: str | None, plan: Mapping[str, Any] | None = None
) -> tuple[JudgedCall, bool]:
    """The call on its latest preview, and whether that differs from the `facts` that were agreed to."""
    latest = judged

    async def read_again() -> str:
        nonlocal latest
        latest = await dispatcher.judge(judged.admitted, plan=plan)
        return item_facts(dispatcher, latest)

    if facts is None or judged.admitted.tool.preview is None:
        return judged, False
    changed = await has_changed(facts, item_facts(dispatcher, judged), read_again)
    return latest, changed


async def _plan_facts(dispatcher: ToolDispatcher, item: StoredCall) -> dict[str, Any] | None:
    if not dispatcher.workspace.guard.reads_plan(item.tool):
        return None
    if not (
        record := await dispatcher.workspace.store.get(plan_facts_key(item.requester, item.plan_id or "", item.tool))
    ):
        raise DeniedError("CHANGED")
    facts: dict[str, Any] = json.loads(record.value)
    return facts
