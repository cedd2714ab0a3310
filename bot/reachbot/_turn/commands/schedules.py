"""Making, listing and cancelling a person's schedules."""

import re
from dataclasses import replace

from reachbot._calls.replies.notifier import Reply
from reachbot._calls.requests.lifecycle import CODE_PATTERN
from reachbot._calls.scheduled.schedules import CONFIGURED, StoredSchedule, dated, listed, own_key
from reachbot._calls.scheduled.scheduling import CREATE
from reachbot._calls.scheduled.timing import Timing
from reachbot._calls.tool_dispatcher import CallOptions
from reachbot._intent import Decision
from reachbot._turn.by_matcher import tell
from reachbot._turn.commands.command import Command, command
from reachbot._turn.commands.recurrence import Recurrence, find_recurrence
from reachbot._turn.model.loop import ModelLoop
from reachbot._turn.turn import Turn
from reachbot._types.intent import Arguments
from reachbot._types.period_words import find_periods
from reachbot._types.phrases import say
from reachbot._types.text import escape_markdown

_ASKED_FOR = "schedule "
"""Starts the id of a question whose answer completes a schedule. The cron line follows."""
_SCHEDULE = r"(?:schedules?|scheduled (?:tasks?|reports?|jobs?))"


@command(
    rf"(?:(?:show|list|what are)(?: me)? )?(?:all )?(?:my |the )?{_SCHEDULE}",
    rf"what {_SCHEDULE} do i have",
    "what(?:'s| is) scheduled",
    "(?:查看|查询|列出|看看)?(?:我的|我?有(?:什么|哪些))?定时任务(?:列表)?",
)
async def list_schedules(turn: Turn, match: re.Match[str]) -> bool:
    _show(turn, await _schedules_here(turn))
    return True


@command(
    rf"(?:(?:cancel|stop|delete|remove|end) (?:my |the |that )?{_SCHEDULE}(?:[ :]+|$)"
    "|(?:取消|停止|删除)(?:我的)?定时任务[ :]*)"
    r"(?P<name>[A-Za-z0-9][\w-]*)?"
)
async def cancel_schedule(turn: Turn, match: re.Match[str]) -> bool:
    here, name = await _schedules_here(turn), match["name"]
    meant = [each for each in here if (each.name.upper() == name.upper() if name else each.plan.request)]
    if len(meant) == 1:
        _cancel(turn, meant[0])
        return True
    if name:
        turn.say("schedules.no_such", name=name)
    _show(turn, here)
    return True


@command(rf"(?:cancel|stop|取消|停止)[ :]*(?P<name>{CODE_PATTERN})")
async def cancel_by_code(turn: Turn, match: re.Match[str]) -> bool:
    meant = [each for each in await _schedules_here(turn) if each.name == match["name"].upper()]
    for stored in meant:
        _cancel(turn, stored)
    return bool(meant)


async def _make_schedule(turn: Turn, match: re.Match[str]) -> bool:
    asked = turn.session.working.question
    if recurrence := find_recurrence(match[0]):
        return await _begin(turn, recurrence)
    if not (asked and asked.id.startswith(_ASKED_FOR)):
        return False
    decision = await turn.decide(turn.text)
    if not decision.continues or decision.kind not in ("act", "ask"):
        return False
    turn.brain = "matcher"
    turn.follow_up(True)
    await _go_on(turn, decision, asked.id.removeprefix(_ASKED_FOR))
    return True


COMMANDS = (list_schedules, cancel_schedule, cancel_by_code, Command(re.compile(".+"), _make_schedule))


async def _begin(turn: Turn, recurrence: Recurrence) -> bool:
    if recurrence.calls_off:
        _show(turn, await _schedules_here(turn))
        return True
    asked, turn.session.working.question = turn.session.working.question, None
    decision = await turn.decide(recurrence.as_lookup)
    if recurrence.as_lookup != recurrence.request and not _is_lookup(turn, decision):
        decision = await turn.decide(recurrence.request)
    by_model = None if recurrence.doubt or decision.direct else await _read_by_model(turn, recurrence.request)
    decision = by_model or decision
    if decision.kind not in ("act", "ask") and not recurrence.insists:
        turn.session.working.question = asked
        return False
    turn.follow_up(False)
    if recurrence.doubt:
        turn.say(f"schedules.unclear_{recurrence.doubt}")
        turn.intend(decision.tool, {}, decision.confidence, "ask_user")
    else:
        turn.brain = "model" if by_model else "matcher"
        await _go_on(turn, decision, recurrence.cron)
    return True


async def _read_by_model(turn: Turn, request: str) -> Decision | None:
    """It is not told the timing, which code has read, and its words reach nobody: they might promise anything."""
    if not (turn.model_caller and request):
        return None
    await turn.matching(lambda: turn.assistant.matcher.hear(turn.session.working, request, turn.person))
    reading = await ModelLoop(turn, turn.model_caller, await turn.shortlist(request), opening=request).read()
    return None if reading is None or _freezes_a_date(turn, reading) else reading


def _freezes_a_date(turn: Turn, reading: Decision) -> bool:
    """A date that the model worked out, from no words that can be put back, would be the same at every run."""
    kept = _kept_relative(turn, reading.tool or "", reading.params)
    values = (str(kept.get(name)) for name in dated(turn.assistant.registry.get(reading.tool or ""), "date", "period"))
    return any(day not in turn.text for value in values for day in re.findall(r"\d{4}-\d\d", value))


async def _go_on(turn: Turn, decision: Decision, cron: str) -> None:
    timing, working = Timing(cron=cron, zone=turn.person.timezone.key), turn.session.working
    working.question = None
    turn.scan(turn.text, "the message")
    if decision.kind == "ask" and decision.question:
        # A click on a choice would pass the commands by and run the request once, so the choices are typed.
        question = decision.question.model_copy(update={"id": _ASKED_FOR + cron})
        turn.ask(replace(decision, question=question, choices=()))
        numbered = (f"{number}. {escape_markdown(label)}" for number, label in enumerate(decision.choices, 1))
        turn.replies.append(Reply(text="\n".join(numbered)))
    elif decision.kind != "act" or len(decision.calls) != 1:
        turn.say("schedules.unclear_request", when=timing.words(turn.language))
        turn.intend(None, {}, 0.0, "ask_user")
    else:
        tool, params = decision.calls[0]
        arguments: Arguments = {"owner": turn.person.id, "cron": cron, "timezone": timing.zone, "tool": tool}
        arguments["arguments"] = _kept_relative(turn, tool, params)
        turn.request = replace(turn.request, waivable=turn.request.waivable and not turn.session.steered)
        outcome = await turn.dispatcher.call(CREATE, arguments, CallOptions(waivable=False, depth=1))
        turn.note(outcome)
        tell(turn, outcome)
        turn.intend(CREATE, arguments, decision.confidence, "resolved" if outcome.call else "failed")


def _is_lookup(turn: Turn, decision: Decision) -> bool:
    tool = turn.assistant.registry.get(decision.tool or "")
    return decision.kind in ("act", "ask") and tool is not None and not tool.writes


def _kept_relative(turn: Turn, tool: str, params: Arguments) -> Arguments:
    """Where the matcher has turned "yesterday" into a date, the word goes back in."""
    text, words = turn.request.text.lower(), {}
    for start, end, period in find_periods(text, turn.assistant.now(turn.person).date()):
        words[str(period)] = text[start:end]
        if period.first == period.last:
            words[str(period.first)] = text[start:end]
    names = dated(turn.assistant.registry.get(tool), "date", "period")
    return {name: words.get(str(value), value) if name in names else value for name, value in params.items()}


async def _schedules_here(turn: Turn) -> list[StoredSchedule]:
    """A group hears only of what was made in it."""
    own, here = await listed(turn.assistant, own_key(turn.person.id)), turn.origin
    if here.chat.group:
        places = [(each, each.plan.request.origin) for each in own if each.plan.request]
        return [each for each, place in places if (place.channel, place.chat.id) == (here.channel, here.chat.id)]
    return own + [each for each in await listed(turn.assistant, CONFIGURED) if each.plan.owner == turn.person.id]


def _show(turn: Turn, schedules: list[StoredSchedule]) -> None:
    lines = [
        say(
            "schedules.line" + ("" if each.plan.request else "_paused" if each.paused else "_configured"),
            turn.language,
            name=each.name,
            what=each.plan.what(turn.assistant, turn.language),
            when=each.plan.timing.words(turn.language),
            next=each.plan.timing.shown(each.due),
        )
        for each in sorted(schedules, key=lambda each: each.due)
    ]
    turn.say("schedules.list" if lines else "schedules.none")
    turn.replies.append(Reply(text="\n".join(lines)))


def _cancel(turn: Turn, stored: StoredSchedule) -> None:
    if stored.plan.request:
        stored.end(turn.commit, "schedule_cancelled", turn.request.trace_id)
        turn.say("schedules.cancelled", name=stored.name, what=stored.plan.what(turn.assistant, turn.language))
    else:
        turn.say("schedules.admins_only", name=stored.name)
