"""Asks the domains that have a parser of their own what a message means."""

import asyncio
from dataclasses import replace

from reachbot._calls.authorizer import AdmittedCall
from reachbot._guard.guard import DeniedError, Restrictions
from reachbot._observe.logs import tool_log
from reachbot._tools.spec import ToolSpec
from reachbot._turn.turn import Turn
from reachbot._types.context import ToolError
from reachbot._types.intent import Interpretation, TaskIntent
from reachbot._types.phrases import plain
from reachbot._types.text import localize

_LONGEST = 1000


async def interpret(turn: Turn, text: str) -> Interpretation | None:
    """The best reading by the parser of a domain that this person may use here."""
    by_target: dict[str, list[ToolSpec]] = {}
    for tool in turn.assistant.tools_with_parsers:
        if tool.name in turn.allowed and len(text) <= _LONGEST:
            by_target.setdefault(tool.target, []).append(tool)
    readings = [reading for tools in by_target.values() if (reading := await _reading(turn, tools, text))]
    return max(readings, key=lambda each: (each.continues, each.intent is not None, not each.declined), default=None)


async def _reading(turn: Turn, tools: list[ToolSpec], text: str) -> Interpretation | None:
    guard, authorizer, tool = turn.assistant.guard, turn.dispatcher.authorizer, tools[0]
    assert tool.understand
    try:
        each = [guard.restrictions(one, turn.person, authorizer.known(one, {}), certain=False) for one in tools]
    except DeniedError as error:
        # Nothing may be looked up for this person, but they should hear why rather than "I don't understand".
        return Interpretation(text=localize(error.message, turn.language), declined=True)
    rules = [rule for one in each for rule in one.row_rules]
    restrictions = Restrictions(
        hidden=frozenset(name for one in each for name in one.hidden),
        row_rules=tuple(rule for at, rule in enumerate(rules) if rule not in rules[:at]),
    )
    context = turn.dispatcher.context(AdmittedCall(tool, {}, {}, (), restrictions), turn.request.trace_id)
    try:
        async with asyncio.timeout(tool.timeout):
            previous, last = None, turn.session.results[-1] if turn.session.results else None
            if last and last.tool in (one.name for one in tools):
                previous = TaskIntent(tool=last.tool, params=last.asked)
            elif last and turn.session.request and len(turn.session.request) <= _LONGEST:
                # Another tool answered "sales last month", and "by product" goes on from that.
                earlier = await tool.understand(context, " ".join(turn.session.request.split()), None)
                previous = earlier.intent if earlier else None
            reading = await tool.understand(context, text, previous)
    except (ToolError, TimeoutError) as error:
        tool_log.warning("the parser of {} gave up: {}", tool.target, error or "it timed out")
        return Interpretation(text=plain("turn.parser_down", turn.language), declined=True)
    if reading and not reading.intent and not _may_see_values(turn, tools):
        return replace(reading, text=plain("turn.ask_exactly", turn.language), options=(), declined=True)
    return reading


def _may_see_values(turn: Turn, tools: list[ToolSpec]) -> bool:
    """A parser's question quotes stored values, which is a read: it needs a tool that would run at once."""
    authorizer = turn.dispatcher.authorizer
    for tool in tools:
        try:
            verdict = turn.assistant.guard.judge(tool, turn.person, authorizer.known(tool, {}), final=False)
        except DeniedError:
            continue
        if not (verdict.confirm or verdict.approvals):
            return True
    return False
