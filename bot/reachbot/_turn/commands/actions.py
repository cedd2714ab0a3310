"""What a person has done: listing it, undoing it, and retrying what failed."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.plans.judging import MOST_ITEMS, PlanStep
from reachbot._calls.plans.summary import kind_of
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.history import ActionRecord, actions_of, is_undone
from reachbot._calls.requests.lifecycle import CODE_LENGTH, LeftOut
from reachbot._calls.tool_dispatcher import CallOptions
from reachbot._turn.bulk.template import CODE, excepted, same
from reachbot._turn.commands.command import Parts, command
from reachbot._turn.commands.editing import again
from reachbot._turn.commands.requests import bare_no, just_shown
from reachbot._turn.intent_dispatcher import plan_answer
from reachbot._turn.shown_results import show
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._types.period_words import parse_period
from reachbot._types.periods import Period
from reachbot._types.phrases import plain, say
from reachbot._types.text import caseless, localize

_MOST_READ = 3 * MOST_ITEMS
_MOST_LISTED = 30
_STEM = 6
"""So many letters of "cancellation" are in "Cancel an order"."""


@command("plans.undo")
async def undo(turn: Turn, parts: Parts) -> TurnAnswer | None:
    """The person's latest request, or the latest about each thing that they name. It is never waived."""
    if not parts and any(not call.undoes for call in await just_shown(turn)):
        return await bare_no.run(turn, parts)  # They mean the card before them, and not what they did earlier.
    actions = [each for each in await _actions_here(turn) if not each.is_an_undo]
    if kind := caseless(parts.get("kind", ""))[:_STEM]:
        actions = [each for each in actions if any(kind in caseless(what) for what in each.what.values())]
    codes = CODE.findall(parts.get("what", ""))
    codes = [code for code in codes if any(map(str.isdecimal, code))]
    if "but" in parts or not codes:
        latest, left_out = _latest(actions), excepted(codes)
        if strangers := [code for code in codes if not any(same(each.subject, code) for each in latest)]:
            return turn.says("plans.not_among", names=", ".join(strangers))
        latest = [each for each in latest if not any(same(each.subject, code) for code in codes)]
    else:
        about = {code: _latest([each for each in actions if _is_named(each, code)]) for code in codes}
        named = {each.key: each for found in about.values() for each in found}.values()
        latest = list(named) if len(about) == 1 else sorted(named, key=lambda each: -each.at)
        nothing = plain("undo.nothing", turn.language)
        left_out = [LeftOut(what=code, why=nothing) for code, found in about.items() if not found]
    if not latest:
        return turn.says("undo.nothing")
    turn, steps, is_a_plan = turn.as_request(continues=False), list[PlanStep | CallOutcome](), bool(left_out)
    for action in latest:
        if reason := await _why_not(turn, action):
            left_out.append(LeftOut(what=localize(action.what, turn.language), why=plain(reason, turn.language)))
        elif action.undo:
            admitted = turn.dispatcher.admit(
                action.undo.tool, action.undo.arguments, companions=True, concealed=action.undo.concealed
            )
            steps.append(admitted if isinstance(admitted, CallOutcome) else PlanStep(admitted, action.key))
    if is_a_plan or len(latest) > 1:
        return await plan_answer(turn, steps, left_out, "direct")
    if not steps:
        return turn.says("undo.about", why=left_out[0].why, what=left_out[0].what)
    if isinstance(outcome := steps[0], PlanStep):
        outcome = await turn.dispatcher.proceed(outcome.admitted, CallOptions(waivable=False, undoes=outcome.undoes))
    intent = turn.intent(outcome.tool, outcome.arguments, 1.0, "resolved" if outcome.went_ahead else "failed")
    return TurnAnswer(replies=tuple(await show(turn, outcome)), intent=intent, by="direct", outcomes=(outcome,))


@command("plans.my_actions")
async def my_actions(turn: Turn, parts: Parts) -> TurnAnswer | None:
    today, zone = turn.assistant.now(turn.person).date(), turn.person.timezone
    if not (period := parse_period(parts["period"], today) if "period" in parts else Period(today, today)):
        return None
    days = (
        str(period.first)
        if period.first == period.last
        else plain("cards.period", turn.language, first=period.first, last=period.last)
    )
    actions = [
        each
        for each in await _actions_here(turn)
        if period.first <= datetime.fromtimestamp(each.at, zone).date() <= period.last
    ]
    requests = [list(group) for _, group in groupby(actions, lambda each: each.request_id)]
    if not requests:
        return turn.says("undo.did_nothing", period=days)
    layout = "%H:%M" if period.first == period.last else "%m-%d %H:%M"
    lines = [line for group in reversed(requests[:_MOST_LISTED]) for line in await _lines(turn, group, layout)]
    rest = [turn.line("undo.only_latest")] if len(requests) > _MOST_LISTED else []
    return TurnAnswer(replies=(turn.line("undo.did", period=days), Reply.of("\n".join(lines)), *rest))


@command("plans.retry")
async def retry(turn: Turn, parts: Parts) -> TurnAnswer | None:
    """What failed, and what was skipped only for that. Never what may have happened."""
    if not (plan := await lifecycle.load(turn.assistant, turn.session.last_plan) if turn.session.last_plan else None):
        return None
    places: list[int] = []
    for at, (item, result) in enumerate(zip(plan.items, plan.results, strict=True)):
        unmet = [earlier for earlier in item.after if plan.results[earlier].status != "ok"]
        if kind_of(result) == "failed" or (unmet and all(earlier in places for earlier in unmet)):
            places.append(at)
    if not places:
        return turn.says("plans.nothing_to_retry")
    turn.session.last_plan = None  # Or a second "retry" would propose again what the first has done.
    return await again(turn, plan, [plan.items[at] for at in places])


COMMANDS = (undo, my_actions, retry)


async def _actions_here(turn: Turn) -> list[ActionRecord]:
    """The latest first. A group hears only of what was done in it."""
    here, actions = turn.origin, await actions_of(turn.assistant, turn.person.id, limit=_MOST_READ)
    return [
        each
        for each in actions
        if not here.chat.group or (each.origin.channel, each.origin.chat.id) == (here.channel, here.chat.id)
    ]


def _latest(actions: Sequence[ActionRecord]) -> list[ActionRecord]:
    """Those of the latest request, in reverse order."""
    return sorted((each for each in actions if each.request_id == actions[0].request_id), key=lambda each: -each.place)


def _is_named(action: ActionRecord, code: str) -> bool:
    return same(action.subject, code) or action.request_id[:CODE_LENGTH] == code.upper()


async def _why_not(turn: Turn, action: ActionRecord) -> str | None:
    if not action.undo:
        return "undo.cannot"
    if await is_undone(turn.assistant, action.key):
        return "undo.already"
    return "undo.too_late" if turn.assistant.clock() >= action.undo.until else None


async def _lines(turn: Turn, group: Sequence[ActionRecord], layout: str) -> list[str]:
    """A large plan is one line."""
    lines, language = list[str](), turn.language
    for action in sorted(group, key=lambda each: each.place)[: 1 if len(group) > 5 else None]:
        what = localize(action.what, language)
        what = plain("undo.several", language, what=what, count=len(group) - 1) if len(group) > 5 else what
        time = datetime.fromtimestamp(action.at, turn.person.timezone).strftime(layout)
        undone = action.undo and await is_undone(turn.assistant, action.key)
        lines.append(say("undo.line_undone" if undone else "undo.line", language, time=time, what=what))
    return lines
