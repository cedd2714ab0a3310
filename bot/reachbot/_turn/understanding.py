"""What a message asks for, with no model: by the matcher, a domain's parser, or as a request about the last result.

It returns a `Decision`, which holds `TaskIntent`s or a question. It writes nothing, and reads only the list
or the file that a request for many writes points at.
"""

from dataclasses import replace

from reachbot._documents.answers import is_left_to_the_core
from reachbot._intent import Decision
from reachbot._turn.attachments import file_arguments
from reachbot._turn.bulk import find_plan
from reachbot._turn.bulk.sheets import ABOUT_A_COLUMN
from reachbot._turn.bulk.template import telling
from reachbot._turn.result_requests import ResultRequest, find_result_request
from reachbot._turn.single_request import acting, asking, read_request
from reachbot._turn.turn import Turn
from reachbot._turn.wordings import read_as, tidied
from reachbot._types.context import ToolError
from reachbot._types.intent import TaskIntent
from reachbot._types.language_packs import any_of
from reachbot._types.phrases import plain
from reachbot._types.text import caseless
from reachbot._types.working import Question, ToolCall


async def understand(turn: Turn, text: str) -> Decision:
    question = turn.session.working.question
    if question and _is_the_cores(turn, question):
        turn.session.working.question = None
        if intent := _answer_to(turn, question, tidied(text)):
            about_a_column = question.id.startswith(ABOUT_A_COLUMN)
            plan = (
                await find_plan(turn, question.request, Decision(kind="unknown"), intent.params)
                if about_a_column
                else acting([intent], continues=True)
            )
            return replace(plan or telling(turn, "turn.stale_choice"), continues=True)
    if turn.session.files:
        text = any_of("plans.with_the_file").sub("", text).strip() or text
    decision = await read_request(turn, text)
    if plan := await find_plan(turn, text, decision):
        return plan
    if request := find_result_request(turn, text):
        decision = await _about_a_result(turn, request, decision)
    if decision.continues and decision.intents:
        # The person has answered a question or corrected a call, which no threshold should ask about again.
        least = turn.assistant.config.intent.threshold
        sure = tuple(replace(each, confidence=max(each.confidence, least)) for each in decision.intents)
        return replace(decision, intents=sure)
    return decision


async def _about_a_result(turn: Turn, request: ResultRequest, whole: Decision) -> Decision:
    """`whole` is what the message means if it is not taken to be about a result."""
    registry, first = turn.assistant.registry, request.intents[0]
    read = await read_request(turn, request.first) if request.first else None
    if read and not (len(read.intents) == 1 and not registry[read.tool or ""].writes):
        return whole
    made_by = read.tool if read else turn.session.results[-1].tool if turn.session.results else None
    rival = registry.get(whole.tool or "") if whole.kind in ("act", "ask") and whole.tool in turn.allowed else None
    rival = rival if whole.confidence >= turn.assistant.config.intent.threshold else None
    if rival and rival.name != made_by and not rival.understand:
        # A domain's own tool for sending or exporting its results comes first, unless a format is named.
        same_domain = made_by in registry and rival.target == registry[made_by or ""].target
        fits = rival.action == first.action and not rival.identifiers
        yields = bool(read) or not request.names_a_format or first.tool not in turn.allowed
        if made_by is None or (same_domain and fits and yields):
            return whole
    note = plain("results.not_by_email", turn.language) if request.by_email else ""
    if first.action == "send" and "to" not in first.params and made_by and not read and first.tool in turn.allowed:
        call = ToolCall(tool=first.tool or "", params=first.params)
        return asking(Question(text=plain("results.to_whom", turn.language), call=call, argument="to"), True)
    decision = acting([*(read.intents if read else ()), *request.intents], continues=read.continues if read else True)
    return replace(decision, direct=not read or read.direct, text=f"{read.text if read else ''} {note}".strip())


def _is_the_cores(turn: Turn, question: Question) -> bool:
    """It is about something that the matcher has no part in."""
    tool = turn.assistant.registry.get(question.call.tool)
    if tool is None or question.id.startswith(ABOUT_A_COLUMN) or question.argument in file_arguments(tool):
        return tool is not None
    return tool.reads_through or is_left_to_the_core(tool) or (tool.understand is not None and not question.request)


def _answer_to(turn: Turn, question: Question, text: str) -> TaskIntent | None:
    options, typed = question.options, caseless(text)
    labelled = [each for each in options if caseless(tidied(each.label)) == typed]
    numbered = [each for number, each in enumerate(options, 1) if typed.strip("()") == str(number)]
    agreed = options if read_as("commands.yes", text) is not None else []
    partly = [each for each in options if len(typed) > 1 and typed in caseless(each.label)]
    call: ToolCall | None = next((found[0] for found in (labelled, numbered, agreed, partly) if len(found) == 1), None)
    tool = turn.assistant.registry[question.call.tool]
    if question.argument in file_arguments(tool):
        return tool.intent(question.call.params, 1.0) if turn.attachments else None
    if call is None and question.argument == "to":
        name = (read_as("results.recipient", text) or {}).get("to", text)
        try:
            to = turn.assistant.directory.recipient(name).id
        except ToolError:
            return None
        call = ToolCall(tool=question.call.tool, params={**question.call.params, "to": to})
    chosen = turn.assistant.registry.get(call.tool) if call else None
    return chosen.intent(call.params, 1.0) if chosen and call else None
