"""Carrying out what the embedded matcher decided, in the tools' own words."""

import asyncio

from reachbot._calls.replies.notifier import Reply
from reachbot._calls.tool_dispatcher import CallOptions, CallOutcome
from reachbot._intent import Decision
from reachbot._memory.session import Paging
from reachbot._turn.turn import Turn
from reachbot._types.intent import Arguments
from reachbot._types.text import escape_markdown


async def answer_by_matcher(turn: Turn, decision: Decision) -> None:
    session = turn.session
    if decision.kind == "tell":
        turn.replies.append(Reply(text=escape_markdown(decision.text)))
        turn.intend(decision.tool, decision.params, decision.confidence, "resolved")
        session.working.question = decision.question
    elif decision.kind != "act":
        turn.understood = decision.kind == "ask" and decision.confidence >= turn.assistant.config.intent.threshold
        turn.ask(decision)
    elif session.wary and decision.tool in turn.allowed and decision.tool:
        session.wary = False
        ask = turn.assistant.matcher.ask_whether
        turn.ask(ask(decision.tool, decision.params, allowed=turn.allowed, language=turn.language), decision.confidence)
    else:
        await run_calls(turn, decision.calls, decision.confidence)


async def run_calls(turn: Turn, calls: tuple[tuple[str, Arguments], ...], confidence: float, page: int = 1) -> None:
    terms = CallOptions(waivable=not turn.session.steered)
    running = [turn.dispatcher.call(tool, arguments, terms) for tool, arguments in calls]
    outcomes = await asyncio.gather(*running) if len(running) > 1 else [await running[0]]
    for outcome in outcomes:
        turn.note(outcome)
        tell(turn, outcome, page)
    first = outcomes[0]
    succeeded = any((each.stand_in or each).ending.status in ("ok", "pending") for each in outcomes)
    turn.intend(first.tool, first.arguments, confidence, "resolved" if succeeded else "failed")


def tell(turn: Turn, outcome: CallOutcome, page: int = 1) -> None:
    replies = turn.dispatcher.replies(outcome, page=page)
    turn.replies += replies
    if outcome.ending.status == "ok" and not any(reply.text or reply.card or reply.files for reply in replies):
        turn.say("turn.nothing_to_report")
    if (outcome.stand_in or outcome).has_more:
        turn.session.paging = Paging(tool=outcome.tool, params=outcome.arguments, page=page)
