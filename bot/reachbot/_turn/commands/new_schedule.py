"""A request with a timing, such as "sales every Monday at 9", becomes a schedule. So does a timing after a result."""

import re
from dataclasses import replace

from pydantic import JsonValue

from reachbot._calls.relative_dates import dated, kept_relative
from reachbot._calls.replies.reply import Reply
from reachbot._calls.results.reading import ResultSource
from reachbot._calls.results.tools import CHART, EXPORT
from reachbot._calls.scheduled.scheduling import CREATE_SCHEDULE
from reachbot._calls.scheduled.timing import Timing
from reachbot._calls.tool_dispatcher import CallOptions
from reachbot._intent import Decision
from reachbot._tools.spec import SOURCE
from reachbot._turn.commands.recurrence import Recurrence, find_recurrence
from reachbot._turn.commands.schedules import list_schedules
from reachbot._turn.intent_dispatcher import ask
from reachbot._turn.model.loop import ModelLoop
from reachbot._turn.result_requests import find_result_request
from reachbot._turn.shown_results import show, source_of
from reachbot._turn.single_request import acting
from reachbot._turn.steering_checks import scan
from reachbot._turn.turn import AnsweredBy, Turn, TurnAnswer
from reachbot._turn.understanding import understand
from reachbot._turn.wordings import read_as
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.language_packs import any_of
from reachbot._types.text import escape_markdown

_ASKED_FOR = "schedule "
"""Starts the id of a question whose answer completes a schedule. The cron line follows."""


async def make_schedule(turn: Turn, text: str) -> TurnAnswer | None:
    asked = turn.session.working.question
    if recurrence := find_recurrence(text) or _about_the_last_result(turn, text):
        return await _begin(turn, recurrence)
    if not (asked and asked.id.startswith(_ASKED_FOR)):
        return None
    decision = await understand(turn, turn.text)
    if not decision.continues or decision.kind not in ("act", "ask"):
        return None
    return await _propose(turn.as_request(continues=True), decision, asked.id.removeprefix(_ASKED_FOR), "matcher")


def _about_the_last_result(turn: Turn, text: str) -> Recurrence | None:
    """With a result to point at, the "that" of "send me that every day" starts no clause."""
    found = find_recurrence(any_of("commands.pointing").sub("it", text)) if turn.session.results else None
    about_it = found and (
        read_as("commands.the_last_result", found.request) is not None or find_result_request(turn, found.request)
    )
    return found if about_it else None


async def _begin(turn: Turn, recurrence: Recurrence) -> TurnAnswer | None:
    if recurrence.calls_off:
        return await list_schedules.run(turn, {})
    asked, turn.session.working.question = turn.session.working.question, None
    decision = _the_last_result(turn, recurrence) or await _read(turn, recurrence)
    by_model = None if recurrence.doubt or decision.direct else await read_by_model(turn, recurrence.request)
    decision = by_model or decision
    if decision.kind not in ("act", "ask") and not recurrence.insists:
        turn.session.working.question = asked
        return None
    turn = turn.as_request(continues=decision.continues and decision.direct)
    if recurrence.doubt:
        intent = turn.intent(decision.tool, {}, decision.confidence, "ask_user")
        return TurnAnswer(replies=(turn.line(f"schedules.unclear_{recurrence.doubt}"),), intent=intent, by="none")
    return await _propose(turn, decision, recurrence.cron, "model" if by_model else "matcher")


def _the_last_result(turn: Turn, recurrence: Recurrence) -> Decision | None:
    results = turn.session.results
    if not results or read_as("commands.the_last_result", recurrence.request) is None:
        return None
    last = results[-1]
    if last.file_format or last.sort:  # Only a file keeps its order, and a result that became one stays one.
        name = CHART if last.file_format == "chart" else EXPORT
        if name in turn.allowed:
            params: Arguments = {"format": last.file_format or "xlsx"} if name == EXPORT else {}
            return acting([TaskIntent(tool=name, params=params, confidence=1.0)], continues=True)
    return acting([TaskIntent(tool=last.tool, params=last.asked, confidence=1.0)], continues=True)


async def _read(turn: Turn, recurrence: Recurrence) -> Decision:
    """ "Send me" is read as "show me" where that gives a lookup, since a schedule delivers its result anyway."""
    decision = await understand(turn, recurrence.as_lookup)
    tool = turn.assistant.registry.get(decision.tool or "")
    is_lookup = decision.kind in ("act", "ask") and tool is not None and not tool.writes
    return (
        decision
        if is_lookup or recurrence.as_lookup == recurrence.request
        else await understand(turn, recurrence.request)
    )


async def read_by_model(turn: Turn, request: str) -> Decision | None:
    """It is not told the timing, which code has read, and its words reach nobody: they might promise anything."""
    if not (turn.model_caller and request):
        return None
    await turn.assistant.matching(lambda: turn.assistant.matcher.hear(turn.session.working, request, turn.person))
    reading = await ModelLoop(turn, turn.model_caller, await turn.shortlist(request), opening=request).read()
    return None if reading is None or _freezes_a_date(turn, reading) else reading


def _freezes_a_date(turn: Turn, reading: Decision) -> bool:
    """A date that the model worked out, from no words that can be put back, would be the same at every run."""
    kept = _relative(turn, reading.tool or "", reading.params)
    values = (str(kept.get(name)) for name in dated(turn.assistant.registry.get(reading.tool or ""), "date", "period"))
    return any(day not in turn.text for value in values for day in re.findall(r"\d{4}-\d\d", value))


async def _propose(turn: Turn, decision: Decision, cron: str, by: AnsweredBy) -> TurnAnswer:
    timing = Timing(cron=cron, zone=turn.person.timezone.key)
    turn.session.working.question = None
    scan(turn, turn.text, "the message")
    if decision.kind == "ask" and decision.question:
        # A click on a choice would pass the commands by and run the request once, so the choices are typed.
        question = decision.question.model_copy(update={"id": _ASKED_FOR + cron})
        asking = ask(turn, replace(decision, question=question, choices=()), by)
        numbered = (f"{number}. {escape_markdown(label)}" for number, label in enumerate(decision.choices, 1))
        return replace(asking, replies=(*asking.replies, Reply.of("\n".join(numbered))))
    if not (call := _one_call(turn, decision)):
        told = turn.line("schedules.unclear_request", when=timing.words(turn.language))
        return TurnAnswer(replies=(told,), intent=TaskIntent(status="ask_user"), by=by)
    answer = await propose_schedule(turn, call, cron, by)
    return answer.after(Reply.of(escape_markdown(decision.text)))


async def propose_schedule(turn: Turn, call: TaskIntent, cron: str, by: AnsweredBy, **more: JsonValue) -> TurnAnswer:
    arguments: Arguments = {"owner": turn.person.id, "cron": cron, "timezone": turn.person.timezone.key}
    arguments |= {"tool": call.tool, "arguments": call.params, **more}
    turn = replace(turn, request=replace(turn.request, waivable=turn.request.waivable and not turn.session.steered))
    outcome = await turn.dispatcher.call(CREATE_SCHEDULE, arguments, CallOptions(waivable=False, depth=1))
    intent = turn.intent(CREATE_SCHEDULE, arguments, call.confidence, "resolved" if outcome.call else "failed")
    return TurnAnswer(
        replies=tuple(await show(turn, outcome)),
        intent=intent,
        by=by,
        outcomes=(outcome,),
    )


def _one_call(turn: Turn, decision: Decision) -> TaskIntent | None:
    """What each run is to do. A read with a tool that works on its result counts as one call."""
    intents = [replace(each, params=_relative(turn, each.tool or "", each.params)) for each in decision.intents]
    tool = turn.assistant.registry.get(intents[-1].tool or "") if intents else None
    if not (tool and tool.reads_through):
        return intents[0] if len(intents) == 1 else None
    if len(intents) == 2:
        source = ResultSource(tool=intents[0].tool or "", arguments=intents[0].params)
    elif len(intents) == 1 and turn.session.results:
        source = source_of(turn.session.results[-1], relative=True)
    else:
        return None
    return replace(intents[-1], params={**intents[-1].params, SOURCE: source.model_dump(exclude_defaults=True)})


def _relative(turn: Turn, tool: str, params: Arguments) -> Arguments:
    today = turn.assistant.now(turn.person).date()
    return kept_relative(turn.assistant.registry.get(tool), params, turn.request.text, today)
