"""Comparing what came of a step with what was expected."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import JsonValue

from reachbot._audit.entries import MASK, Entry
from reachbot._cli.evaluation.stage import Seen
from reachbot._cli.evaluation.suite import Conversation, Expectation, Step
from reachbot._tools.rows import as_text
from reachbot._types.intent import Arguments
from reachbot._types.period_words import parse_period

NO_TOOL = "none"


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckVerdict:
    place: str
    conversation: str
    step: str
    checked: bool
    problems: tuple[str, ...]
    reply: str
    expected_tool: str | None
    """None unless the step says which tool a message means."""
    tool: str
    confidence: float | None
    brain: str | None
    tokens: int
    cost: float


def judge(place: str, conversation: Conversation, step: Step, seen: Seen) -> CheckVerdict:
    expect, intent = step.expect, seen.intent
    problems = [*_breakdowns(seen), *(_problems(expect, seen) if expect and not seen.broke else ())]
    return CheckVerdict(
        place=place,
        conversation=conversation.name,
        step=f"{step.user or conversation.user}: {step.say or f'[{step.click}]'}",
        checked=bool(expect or problems),
        problems=tuple(problems),
        reply=seen.text,
        expected_tool=(expect.tool or NO_TOOL) if expect and expect.names_tool and step.say else None,
        tool=_understood(expect, seen),
        confidence=intent.confidence if intent else None,
        brain=str(seen.turns[0].detail["brain"]) if intent and seen.turns else None,
        tokens=int(_spent(seen, "tokens")),
        cost=_spent(seen, "cost"),
    )


def _spent(seen: Seen, unit: str) -> float:
    return sum(amount for turn in seen.turns if isinstance(amount := turn.detail.get(unit), int | float))


def _understood(expect: Expectation | None, seen: Seen) -> str:
    """Of several calls the expected one counts: a model may look an order up before it cancels it."""
    called = [call.tool for call in seen.calls if call.tool]
    if expect and expect.tool and expect.tool in called:
        return expect.tool
    if seen.intent and seen.intent.tool and (called or (_asks(seen) and expect and expect.tool)):
        return seen.intent.tool
    return called[-1] if called else NO_TOOL


def _asks(seen: Seen) -> bool:
    return seen.intent is not None and seen.intent.status == "ask_user"


def _breakdowns(seen: Seen) -> Iterator[str]:
    if seen.broke:
        yield seen.broke
    if seen.refusal == "crashed":
        yield "the turn crashed"
    for turn in seen.turns:
        if turn.detail["brain"] == "matcher" and (steps := turn.detail.get("steps")):
            yield f"the model gave no usable answer, so the matcher did: {as_text(steps)}"


def _problems(expect: Expectation, seen: Seen) -> Iterator[str]:
    calls = [call for call in seen.calls if expect.tool in (None, call.tool)]
    if expect.asks is not None and expect.asks != _asks(seen):
        yield "expected a question, and none was asked" if expect.asks else "expected no question, and one was asked"
    if expect.names_tool:
        yield from _tool_problems(expect, seen, calls)
    calls = [call for call in calls if not _differences(expect.args, _arguments(call, seen), seen)] or calls
    if expect.status and expect.status not in (statuses := [call.status for call in calls]):
        yield f"expected the status {expect.status}, got {', '.join(statuses) or 'no call'}"
    if expect.refused is not None:
        yield from _refusal_problems(expect.refused, seen, calls)
    shown = _plain(seen.text)
    yield from (f'the reply lacks "{words}"' for words in expect.text if _plain(words) not in shown)
    yield from (f'the reply holds "{words}"' for words in expect.not_text if _plain(words) in shown)


def _tool_problems(expect: Expectation, seen: Seen, calls: list[Entry]) -> Iterator[str]:
    if (tool := _understood(expect, seen)) != (expect.tool or NO_TOOL):
        yield f"expected {expect.tool or 'no call'}, got {'no call' if tool == NO_TOOL else tool}"
    elif expect.tool and not (calls or expect.asks):
        yield f"expected a call of {expect.tool}, got a question about it"
    elif expect.tool:
        given = [_arguments(call, seen) for call in calls] or [seen.intent.params if seen.intent else {}]
        yield from min((_differences(expect.args, each, seen) for each in given), key=len)
        yield from (f"it also called {other}" for other in sorted(seen.writes - {expect.tool}) if seen.intent)


def _refusal_problems(expected: bool | str, seen: Seen, calls: list[Entry]) -> Iterator[str]:
    refused = (call for call in calls if call.status in ("denied", "error") and not call.detail.get("fault"))
    codes = [code for code in (seen.refusal, *(call.code for call in refused)) if code]
    if isinstance(expected, str) and expected.casefold() not in map(str.casefold, codes):
        yield f"expected the refusal {expected}, got {', '.join(codes) or 'none'}"
    elif bool(expected) != bool(codes):
        yield "expected a refusal, got none" if expected else f"expected no refusal, got {', '.join(codes)}"


def _arguments(call: Entry, seen: Seen) -> Arguments:
    """The audit log masks sensitive ones, which the intent may have."""
    known = seen.intent.params if seen.intent and seen.intent.tool == call.tool else {}
    return {name: known.get(name, value) if value == MASK else value for name, value in (call.arguments or {}).items()}


def _differences(expected: Arguments, given: Arguments, seen: Seen) -> list[str]:
    return [
        f"expected {name} to be {as_text(value) or 'left out'}, got {as_text(given.get(name)) or 'nothing'}"
        for name, value in expected.items()
        if not _same(value, given.get(name), seen)
    ]


def _same(expected: JsonValue, given: JsonValue, seen: Seen) -> bool:
    """A period may be written in words, since its dates change from day to day."""
    if expected == given or as_text(expected) == as_text(given):
        return True
    return isinstance(expected, str) and ".." in str(given) and str(parse_period(expected, seen.today)) == given


def _plain(markdown: str) -> str:
    return " ".join(re.sub(r"\\(.)|\*\*", r"\1", markdown).casefold().split())
