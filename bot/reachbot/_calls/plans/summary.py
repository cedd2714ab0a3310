"""The end of a plan: one summary of what was done, failed, skipped or is unknown, and a new plan of what was held."""

import asyncio
import re
from collections import Counter
from dataclasses import replace

from reachbot._calls.call_audit import record_call
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.last_check import admit_again
from reachbot._calls.plans.content import ROWS_SHOWN, list_table
from reachbot._calls.plans.items import NEEDS_APPROVAL, compared
from reachbot._calls.plans.judging import MOST_AT_ONCE, judge_plan
from reachbot._calls.plans.proposing import ask_approvers_of, item_name, left_out_for, new_plan
from reachbot._calls.plans.starting import steps_of
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.approval_state import ApprovalRequirement
from reachbot._calls.requests.approvals import approvers_to_ask
from reachbot._calls.requests.closing import audit_entry, close
from reachbot._calls.requests.lifecycle import ItemResult, PlannedCall, StoredCall
from reachbot._calls.tool_dispatcher import REFUSALS, ToolDispatcher, refused
from reachbot._store.protocol import Put
from reachbot._types.context import ToolError
from reachbot._types.messages import File
from reachbot._types.phrases import each_language, in_each_language, plain, say
from reachbot._types.spreadsheet import XLSX, workbook
from reachbot._types.text import Language, Localized, Markdown, escape_markdown, localize

_KINDS = ("done", "failed", "skipped", "unknown", "held")
_NAMED = 10


def item_request(plan: StoredCall, place: int) -> StoredCall:
    """An item as a request of its own, which has its plan's approvals."""
    item = plan.items[place]
    # What an earlier item did to the same thing is no reason to skip this one.
    follows = any(plan.items[earlier].subject == item.subject for earlier in item.after)
    facts = None if follows or (item.subject is None and place > 0) else item.facts
    return StoredCall(
        **{name: getattr(item, name) for name in PlannedCall.model_fields} | {"facts": facts},
        id=plan.item_id(place),
        requester=plan.requester,
        requester_name=plan.requester_name,
        request=plan.request,
        approved_by=plan.approved_by,
        approval=plan.approval.for_an_item(),
    )


def kind_of(result: ItemResult) -> str:
    if result.status == "aborted":
        return "skipped"
    return {"ok": "done", "unknown": "unknown", "pending": "held"}.get(result.status, "failed")


async def finish_plan(dispatcher: ToolDispatcher, plan: StoredCall, *, stopped: bool) -> None:
    workspace, commit, language = dispatcher.workspace, dispatcher.commit, plan.request.language
    records = await asyncio.gather(*(lifecycle.load(workspace, plan.item_id(at)) for at in range(len(plan.items))))
    held = [record for record in records if record and record.ending and record.ending.code == NEEDS_APPROVAL]
    rest = [at for at, record in enumerate(records) if record is None or any(record is each for each in held)]
    reasons: dict[int, Localized | None] = dict.fromkeys(rest, in_each_language("plans.was_stopped"))
    if held and not stopped:
        undone = {at for at, record in enumerate(records) if at not in reasons and record and record.status != "ok"}
        reasons = await _reasons_to_skip(dispatcher, plan, rest, undone)
        if sound := [at for at in rest if reasons[at] is None]:
            needs = tuple(need for each in held for need in each.needs)
            reasons |= dict.fromkeys(sound, await _ask_approvers_for(dispatcher, plan, sound, needs))
    results = []
    for at, record in enumerate(records):
        if record and record.ending and at not in reasons:
            said = record.said or escape_markdown(localize(record.ending.message, language))
            results.append(ItemResult(status=record.status, code=record.ending.code, said=said))
        elif (why := reasons.get(at, in_each_language("plans.was_stopped"))) is None:
            results.append(ItemResult(status="pending", code=NEEDS_APPROVAL))
        else:
            ending = ToolResult.skipped(localize(why, language))
            record_call(workspace, commit, audit_entry(item_request(plan, at), ending), ending)
            results.append(
                ItemResult(status="aborted", code=ending.code, said=escape_markdown(localize(why, language)))
            )
        if record and record.status != "unknown":
            commit.puts.append(Put(lifecycle.CALL_PREFIX + record.id, None, None))
    plan.results = tuple(results)
    counts = Counter(map(kind_of, results))
    whole = ToolResult(status="ok", result=dict(counts.items()))
    if counts["done"] < len(results):
        whole = replace(
            whole, status="aborted", code="PARTLY_DONE", message=each_language(lambda each: _counted(counts, each))
        )
    close(workspace, commit, plan, "finish", whole, [await _summary(dispatcher, plan, counts)])


async def _reasons_to_skip(
    dispatcher: ToolDispatcher, plan: StoredCall, places: list[int], undone: set[int]
) -> dict[int, Localized | None]:
    """None for an item that may go to the approvers: it is still as it was confirmed, and follows no failure."""
    at_once = asyncio.Semaphore(MOST_AT_ONCE)

    async def reason(at: int) -> Localized | None:
        item = item_request(plan, at)
        try:
            async with at_once:
                judged = await dispatcher.judge(admit_again(dispatcher, item, plan.requester))
                _, changed = await compared(dispatcher, judged, item.facts)
        except REFUSALS as error:
            return refused(error).message
        return in_each_language("plans.facts_changed") if changed else None

    reasons = dict(zip(places, await asyncio.gather(*map(reason, places)), strict=True))
    for at in places:
        if any(earlier in undone or reasons.get(earlier) for earlier in plan.items[at].after):
            reasons[at] = in_each_language("plans.after_a_failure")
    return reasons


async def _ask_approvers_for(
    dispatcher: ToolDispatcher, plan: StoredCall, places: list[int], needs: tuple[ApprovalRequirement, ...]
) -> Localized | None:
    """The rest wait as a plan of their own, so that a rejection is of them alone. Returns why not, if they cannot."""
    try:
        judged = await judge_plan(dispatcher, steps_of(dispatcher, plan, [plan.items[at] for at in places]))
        if not judged.calls:
            return judged.refused[0].ending.message
        every = [*judged.needs, *needs]
        judged = replace(judged, needs=tuple(need for at, need in enumerate(every) if need not in every[:at]))
        rest = await new_plan(
            dispatcher, judged, [left_out_for(dispatcher, each) for each in judged.refused], resume=plan.resume
        )
        approvers_to_ask(dispatcher.workspace, rest, judged.needs)
    except ToolError as error:
        return error.message
    lifecycle.take_over(rest, plan)
    await ask_approvers_of(dispatcher, rest, judged)
    return None


def _counted(counts: Counter[str], language: Language) -> str:
    parts = (
        plain(f"plans.{kind}", language, count=f"{counts[kind]:,}") for kind in _KINDS if counts[kind] or kind == "done"
    )
    return plain("plans.counts", language, counts=plain("schedules.separator", language).join(parts))


async def _summary(dispatcher: ToolDispatcher, plan: StoredCall, counts: Counter[str]) -> Reply:
    language = plan.request.language
    names = [item_name(dispatcher, item.tool, item.audited_arguments) for item in plan.items]
    rows = [(name, kind_of(result), result.said) for name, result in zip(names, plan.results, strict=True)]
    named = (
        rows
        if len(rows) <= ROWS_SHOWN
        else sorted((row for row in rows if row[1] != "done"), key=lambda row: row[1] != "unknown")
    )
    lines = [
        say(
            "plans.line",
            language,
            name=name,
            kind=plain(f"plans.is_{kind}", language),
            said=Markdown(" ".join(said.split())),
        )
        for name, kind, said in named[:_NAMED]
    ]
    title = plan.content(language).title
    body = [
        say("plans.ended", language, code=plan.code, title=title, counts=_counted(counts, language)),
        "\n".join(lines),
    ]
    body += [say("plans.and_more", language, count=f"{len(named) - _NAMED:,}")] if len(named) > _NAMED else []
    body += [say("plans.offer_retry", language, count=counts["failed"])] if counts["failed"] else []
    if len(rows) <= ROWS_SHOWN:
        return Reply.of(*body)
    cells = [[name, plain(f"plans.is_{kind}", language), _without_markup(said)] for name, kind, said in rows]
    content = await asyncio.to_thread(
        workbook, {plain("plans.sheet", language): list_table(language, ("item", "outcome", "details"), cells)}
    )
    return Reply(body=tuple(body), files=(File(name="outcome.xlsx", media_type=XLSX, content=content),))


def _without_markup(markdown: str) -> str:
    return re.sub(r"\\(.)|\*\*", lambda found: found[1] or "", markdown)
