"""Changing an open request in words: one argument of a call, or the items of a plan."""

from collections.abc import Sequence

from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.plans.judging import MOST_ITEMS, PlanStep
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.clicks import withdraw
from reachbot._calls.requests.lifecycle import LeftOut, PlanItem, StoredCall
from reachbot._calls.results.telling import TELL
from reachbot._intent import Decision
from reachbot._tools.arguments import editable_arguments
from reachbot._turn.bulk.template import excepted, is_about, only_codes, same
from reachbot._turn.commands.command import Parts, command
from reachbot._turn.forms.stored import has_forms, open_form
from reachbot._turn.intent_dispatcher import IntentDispatcher, ask, plan_answer
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._turn.wordings import tidied
from reachbot._types.digest import digest
from reachbot._types.language_packs import any_of
from reachbot._types.phrases import plain
from reachbot._types.text import caseless, escape_markdown, localize
from reachbot._types.working import Question


@command("plans.edit")
async def edit(turn: Turn, parts: Parts) -> TurnAnswer | None:
    session, code = turn.session, parts.get("code", "").upper()
    meant = [call for call in await _open_here(turn) if (call.code == code if code else call.id in session.last_cards)]
    if len(meant) != 1 or not meant[0].editable or not (tool := turn.assistant.registry.get(meant[0].tool)):
        return None
    call = meant[0]
    labels = {name: tool.argument_label(name, turn.language) for name in editable_arguments(tool, call.bound)}
    if field := caseless(parts.get("field", "")):
        if not (
            names := [
                name
                for name, label in labels.items()
                if field in (name, caseless(label)) or caseless(label).endswith(field)
            ]
        ):
            return None
    elif has_forms(turn.assistant, turn.origin):
        form = open_form(turn.assistant, turn.commit, call.request, tool, call.arguments, call.id)
        return TurnAnswer(replies=(Reply(card=form.card(turn.assistant)),))
    else:
        names = [name for name in labels if name in call.arguments and tool.subject({name: 0}) is None]
    if len(names) > 1:
        commands = ", ".join(
            f'"{plain("cards.edit", turn.language).lower()} {call.code} {labels[name]}"' for name in names
        )
        return turn.says("forms.which_field", commands=commands)
    session.editing, session.request = call.id, call.request.text
    own = {name: value for name, value in call.arguments.items() if name not in call.bound}
    decision = turn.assistant.matcher.ask_for(tool, own, names[0], turn.language)
    if value := parts.get("value"):
        session.working.question = decision.question
        answer = await turn.match(value)
        if answer.continues and answer.tool == tool.name and len(answer.intents) == 1 and not answer.text:
            session.working.question, sure = None, tool.intent(answer.params, 1.0)
            return await IntentDispatcher(turn.as_request(continues=True)).dispatch([sure], "direct")
    return ask(turn, decision, "command")


@command("plans.leave_out")
async def leave_out(turn: Turn, parts: Parts) -> TurnAnswer | None:
    plans = sorted(
        (call for call in await _open_here(turn) if call.items), key=lambda call: call.id in turn.session.last_cards
    )
    if not (plans and (codes := only_codes(parts["ids"]))):
        return None
    return _strangers(turn, plans[-1], codes) or await _without(turn, plans[-1], codes)


@command("plans.only")
async def keep_only(turn: Turn, parts: Parts) -> TurnAnswer | None:
    if not ((codes := only_codes(parts["ids"])) and (plan := await _plan_just_shown(turn))):
        return None
    others = [item.subject for item in plan.items if item.subject and not is_about(item.arguments, codes)]
    if refusal := _strangers(turn, plan, codes):
        return refusal
    return await _without(turn, plan, list(dict.fromkeys(others))) if others else await again(turn, plan, plan.items)


@command("plans.also")
async def add_items(turn: Turn, parts: Parts) -> TurnAnswer | None:
    """Only to a plan whose items differ in nothing but what they are about."""
    if not ((codes := only_codes(parts["ids"])) and (plan := await _plan_just_shown(turn))) or plan.undoes:
        return None
    first = plan.items[0]
    name = next((name for name, value in first.arguments.items() if str(value) == first.subject), None)
    alike = {(item.tool, digest({**item.arguments, name or "": None})) for item in plan.items}
    if not name or len(alike) > 1:
        return None
    if len(plan.items) + len(codes) > MOST_ITEMS:
        return turn.says("plans.too_many", limit=f"{MOST_ITEMS:,}")
    more = [first.model_copy(update={"arguments": {**first.arguments, name: code.lstrip("#")}}) for code in codes]
    left_out = [each for each in plan.left_out if not any(same(each.what, code) for code in codes)]
    answer = await again(turn, plan, [*plan.items, *more], left_out)
    if any(each.call and each.call.id != plan.id for each in answer.outcomes):
        withdraw(turn.assistant, turn.commit, plan, turn.origin, ToolResult.aborted("EDITED"))
        return answer
    reasons = dict.fromkeys(localize(each.ending.message, turn.language) for each in answer.outcomes if not each.call)
    return answer.after(Reply.of(*map(escape_markdown, reasons))) if answer.outcomes[0].call else answer


COMMANDS = (edit, leave_out, keep_only, add_items)


def _strangers(turn: Turn, plan: StoredCall, codes: Sequence[str]) -> TurnAnswer | None:
    names = [code for code in codes if not any(is_about(item.arguments, [code]) for item in plan.items)]
    return turn.says("plans.not_among", names=", ".join(names)) if names else None


async def _without(turn: Turn, plan: StoredCall, codes: Sequence[str]) -> TurnAnswer:
    withdraw(turn.assistant, turn.commit, plan, turn.origin, ToolResult.aborted("EDITED"))
    # A message about the others would still name it.
    kept = [item for item in plan.items if not is_about(item.arguments, codes) and not _mentions(item, codes)]
    dropped = [item.content(turn.language).title for item in plan.items if _mentions(item, codes)]
    if not kept:
        return turn.says("cards.withdrawn")
    return await again(turn, plan, kept, [*excepted([*codes, *dropped]), *plan.left_out])


async def again(
    turn: Turn, plan: StoredCall, items: Sequence[PlanItem], left_out: Sequence[LeftOut] = ()
) -> TurnAnswer:
    """A new plan of some of an earlier one's items, judged afresh and with the words that first asked for them."""
    turn.session.request = plan.request.text
    turn, steps = turn.as_request(continues=True), list[PlanStep | CallOutcome]()
    for item in items:
        admitted = turn.dispatcher.admit(item.tool, item.arguments, companions=True, concealed=item.concealed)
        steps.append(admitted if isinstance(admitted, CallOutcome) else PlanStep(admitted, item.undoes))
    return await plan_answer(turn, steps, left_out, "direct")


async def too_late_to_edit(turn: Turn, decision: Decision, asked: Question | None) -> TurnAnswer | None:
    """An edit lasts only while its question is being answered, and only while the old request has not started."""
    session = turn.session
    tool, call = turn.assistant.registry.get(asked.call.tool) if asked else None, asked.call.params if asked else {}
    about_another = tool and tool.subject(call) not in (None, tool.subject(decision.params))
    if about_another or not decision.continues:
        session.editing = None
    if decision.continues and not (asked or session.editing):
        session.editing = await _corrected(turn, decision)
    old = await lifecycle.load(turn.assistant, session.editing) if session.editing else None
    if not session.editing or (old and lifecycle.can(old, "withdraw")):
        return None
    session.editing = session.working.question = None
    return turn.fails("cards.click_decided")


async def void_what_was_edited(turn: Turn, answer: TurnAnswer) -> None:
    """Once the changed call has its card, the old card and its approvals are void."""
    session = turn.session
    if not session.editing or session.working.question:
        return
    old, session.editing = await lifecycle.load(turn.assistant, session.editing), None
    new = [outcome.call for outcome in answer.outcomes if outcome.call]
    if old and lifecycle.can(old, "withdraw") and any(call.tool == old.tool and call.id != old.id for call in new):
        withdraw(turn.assistant, turn.commit, old, turn.origin, ToolResult.aborted("EDITED"))


async def _corrected(turn: Turn, decision: Decision) -> str | None:
    """ "Make it 6" is an edit of the card just shown. With both cards open, both could be confirmed."""
    if not any_of("plans.a_correction").search(tidied(turn.text)):
        return None
    shown = [call for call in await _open_here(turn) if call.id in turn.session.last_cards]
    return shown[0].id if len(shown) == 1 and shown[0].tool == decision.tool else None


async def _plan_just_shown(turn: Turn) -> StoredCall | None:
    return next((call for call in await _open_here(turn) if call.items and call.id in turn.session.last_cards), None)


async def _open_here(turn: Turn) -> list[StoredCall]:
    calls = await lifecycle.personal(turn.assistant, turn.person.id, "open")
    here = [call for call in calls if call.request.origin.session_key == turn.origin.session_key]
    return sorted((call for call in here if call.waits(turn.assistant.clock())), key=lambda call: call.expires)


def _mentions(item: PlanItem, codes: Sequence[str]) -> bool:
    return item.tool == TELL and any(caseless(code) in caseless(str(item.arguments["text"])) for code in codes)
