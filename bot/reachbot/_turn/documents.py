"""Tries the documents for a message that no tool fits, with or without a model.

A first look, which the guard must allow, only decides whether to call `knowledge.ask`. Passages come from that call.
"""

import asyncio
from dataclasses import dataclass, replace

from reachbot._calls.replies.citations import nothing_found
from reachbot._calls.replies.reply import Reply
from reachbot._documents.answers import DocumentAnswer
from reachbot._documents.asking import LONGEST_QUESTION, search
from reachbot._documents.ranking import CLEARLY_ANSWERS, RankedPassage
from reachbot._documents.terms import question_words
from reachbot._intent import Decision
from reachbot._tools.spec import ToolSpec
from reachbot._turn.intent_dispatcher import IntentDispatcher
from reachbot._turn.model.caller import NoModelError
from reachbot._turn.model.citations import answer_from_passages
from reachbot._turn.turn import AnsweredBy, Turn, TurnAnswer
from reachbot._types.context import ToolError
from reachbot._types.intent import TaskIntent
from reachbot._types.language_packs import pattern
from reachbot._types.text import caseless


@dataclass(frozen=True, slots=True)
class DocumentLook:
    """What the documents have for a message."""

    intent: TaskIntent | None = None
    """The call that would answer it."""
    nothing: tuple[Reply, ...] = ()
    """Or else the words for having found nothing, if the message asked something."""


async def look_in_documents(turn: Turn, decision: Decision, *, rival: bool = False) -> DocumentLook:
    """`decision` is what the message means without them. With a `rival` answer at hand, a passage must be clear."""
    threshold, is_a_guess = turn.assistant.config.intent.threshold, decision.kind == "ask"
    unclaimed = decision.kind == "unknown" or (
        is_a_guess and decision.confidence < threshold and not decision.continues
    )
    tools = turn.document_tools("ask") if unclaimed and len(turn.text) <= LONGEST_QUESTION else []
    if not (tools and question_words(turn.text)):
        return DocumentLook()
    looks = {tool.name: look for tool in tools if (look := await _look(turn, tool))}
    found = {name: best for name, (best, _) in looks.items() if best}
    has_a_claim = is_a_guess and bool(decision.params or decision.confidence >= threshold / 3 or not _asks(turn.text))
    # "Do we refund postage?" asks what is done here, and names nothing to do it to.
    if not decision.params and pattern("knowledge.about_the_rules").search(caseless(turn.text)):
        has_a_claim = False
    answers = _clearly_answers if rival or has_a_claim or decision.declined else _answers
    if fitting := [(best.relevance, name) for name, best in found.items() if answers(best, turn.text)]:
        return DocumentLook(intent=turn.assistant.registry[max(fitting)[1]].intent({"question": turn.text}, 1.0))
    likely_a_tool = is_a_guess and (decision.params or decision.confidence >= threshold / 2)
    if found or likely_a_tool or decision.declined or not (looks and _asks(turn.text)):
        return DocumentLook()
    answer = max((answer for _, answer in looks.values()), key=lambda each: (each.still_reading, each.unreadable_files))
    return DocumentLook(nothing=(Reply.of(nothing_found(answer, turn.language)),))


async def clearly_answered(turn: Turn, decision: Decision) -> TaskIntent | None:
    """Under `direct_answers: all`, the call for a question whose passage a model would only reword."""
    if turn.assistant.config.intent.direct_answers != "all" or turn.quote or turn.attachments or not _asks(turn.text):
        return None
    look = await look_in_documents(turn, decision, rival=True)
    return None if not look.intent or await turn.recall.asked_about(turn.text) else look.intent


async def quote_documents(turn: Turn, intent: TaskIntent, by: AnsweredBy) -> TurnAnswer:
    turn.session.working.question = None
    # Reading a document does nothing, so the doubt that follows steering is kept for the next action.
    wary, turn.session.wary = turn.session.wary, False
    answered = await IntentDispatcher(turn).dispatch([intent], by)
    turn.session.wary |= wary
    return answered


async def or_from_documents(turn: Turn, decision: Decision, answered: TurnAnswer) -> TurnAnswer:
    """A model that used no tool has no facts, so a passage that answers goes before its words."""
    if answered.outcomes or turn.session.working.question or not turn.model_caller:
        return answered
    gave_up = bool(pattern("knowledge.giving_up").search(caseless(" ".join(each.text for each in answered.replies))))
    look = await look_in_documents(turn, decision, rival=not gave_up)
    if not look.intent:
        return replace(answered, understood=False).after(*look.nothing) if gave_up else answered
    quoted = await quote_documents(turn, look.intent, "model")
    try:
        worded = await answer_from_passages(turn, turn.model_caller, quoted.outcomes)
    except NoModelError:
        return quoted
    return replace(quoted, replies=(worded,)) if worded else quoted


async def _look(turn: Turn, tool: ToolSpec) -> tuple[RankedPassage | None, DocumentAnswer] | None:
    authorizer = turn.dispatcher.authorizer
    try:
        admitted = authorizer.admit(tool.name, {"question": turn.text})
        authorizer.judge(admitted, None)
        async with asyncio.timeout(tool.timeout):
            context = turn.dispatcher.context(admitted, turn.request.trace_id)
            found, answer = await search(context, str(admitted.arguments["question"]))
    except ToolError:
        return None
    except TimeoutError:
        return None, DocumentAnswer(still_reading=True)
    return found.best, answer


def _answers(best: RankedPassage, text: str) -> bool:
    if sum(word.weight for word in question_words(text)) <= 1 and _is_about_their_own(text):
        return False
    return _asks(text) or best.names_it or best.relevance >= CLEARLY_ANSWERS


def _clearly_answers(best: RankedPassage, text: str) -> bool:
    """A request for a tool is often worded like a passage about it, so this takes a question, or a heading's words."""
    if sum(word.weight for word in question_words(text)) > 1:
        return best.relevance >= CLEARLY_ANSWERS and (_asks(text) or best.names_it)
    return _asks(text) and best.names_it and not _is_about_their_own(text)


def _is_about_their_own(text: str) -> bool:
    return pattern("knowledge.about_my_own").search(caseless(text)) is not None


def _asks(text: str) -> bool:
    return pattern("knowledge.asking").search(caseless(text)) is not None
