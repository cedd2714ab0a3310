"""Reads a text as one request: by the tools' own examples, or by a domain's parser."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from reachbot._intent import Decision
from reachbot._turn.domain_parsers import interpret
from reachbot._turn.turn import Turn
from reachbot._types.intent import Interpretation, TaskIntent
from reachbot._types.language_packs import pattern
from reachbot._types.phrases import plain
from reachbot._types.text import caseless
from reachbot._types.working import Option, Question, ToolCall

_LONGEST_LABEL = 60
_NEARLY_SURE = 0.75


async def read_request(turn: Turn, text: str) -> Decision:
    """A tool's own examples come first where they account for every word, and then a domain's parser."""
    matched, results = await turn.match(text), turn.session.results
    tool = turn.assistant.registry.get(matched.tool or "")
    may_use = matched.tool in turn.allowed
    sure = matched.confidence >= turn.assistant.config.intent.threshold and may_use
    answers = matched.continues and turn.session.working.question is not None
    after_parser = bool(results) and any(tool.name == results[-1].tool for tool in turn.assistant.tools_with_parsers)
    own = matched.direct and sure and not (tool and tool.understand)
    # "Refund an order" is no question about refunds, though it lacks its order, or this person may not do it.
    plainly = matched.confidence >= turn.assistant.config.intent.threshold and not matched.left_out_words
    writes = (
        tool
        and tool.writes
        and ((sure and matched.kind == "act") or (plainly and (matched.missing or matched.intents)))
    )
    if answers or writes or (own and not after_parser):
        return matched
    reading = (not own and await _about_the_one_shown(turn, text)) or await interpret(turn, text)
    if not reading or (own and not (reading.continues and not reading.declined)):
        return matched
    if not (tool and tool.understand) and _goes_before(turn, text, matched, reading):
        return matched
    decision = _decision_of(turn, reading)
    offers_calls = matched.choices and matched.question and not matched.question.argument
    if reading.declined and offers_calls and _is_likely(turn, matched) and not (tool and tool.understand):
        # "I can't apply that" alone would be a dead end for a request that a tool nearly serves.
        phrase = "dialogue.did_you_mean" if len(matched.choices) == 1 else "dialogue.which_request"
        offer = plain(phrase, turn.language, request=matched.choices[0])
        return replace(matched, text=f"{decision.text}\n\n{offer}", declined=True)
    return decision


async def _about_the_one_shown(turn: Turn, text: str) -> Interpretation | None:
    """After one order was shown, "what products are in it" is asked of a parser with that order's number."""
    last = turn.session.results[-1] if turn.session.results else None
    tool = turn.assistant.registry.get(last.tool) if last else None
    subject = tool.subject(last.asked) if tool and last else None
    is_in_focus = [subject] in turn.session.working.focus.values()
    if not (is_in_focus and pattern("cues.about_the_one_shown").search(caseless(text))):
        return None
    reading = await interpret(turn, f"{text.rstrip('?？ ')} {subject}")
    return reading if reading and reading.intent and str(subject) in str(reading.intent.params) else None


def _goes_before(turn: Turn, text: str, matched: Decision, reading: Interpretation) -> bool:
    """Whether the matcher's decision stands, though a parser has something to say."""
    if not matched.tool or matched.tool not in turn.allowed:
        return reading.declined and matched.kind == "tell"
    matcher, sure = turn.assistant.matcher, matched.confidence >= turn.assistant.config.intent.threshold
    for_one_thing = matcher.is_for_one_thing(matched.tool)
    if reading.declined:
        return sure or matched.kind in ("tell", "act") or (for_one_thing and _is_likely(turn, matched))
    if not sure or matched.left_out_words:
        return False
    if reading.continues:
        # "The first one" is a row that was shown, and not the earliest of them.
        return for_one_thing and matched.kind == "act" and matched.continues and matcher.names_a_place(text)
    several_tools = len({intent.tool for intent in matched.intents}) > 1
    return several_tools or (for_one_thing and bool(reading.words) and matcher.knows(matched.tool, text, reading.words))


def _is_likely(turn: Turn, matched: Decision) -> bool:
    likely = matched.confidence >= _NEARLY_SURE * turn.assistant.config.intent.threshold
    return likely and matched.kind == "ask" and matched.tool in turn.allowed


def _decision_of(turn: Turn, reading: Interpretation) -> Decision:
    if reading.intent:
        intent = turn.assistant.registry[reading.intent.tool or ""].intent(
            reading.intent.params, reading.intent.confidence
        )
        return acting([intent], continues=reading.continues)
    if not reading.options:
        kind: Literal["unknown", "tell"] = "unknown" if reading.declined else "tell"
        return Decision(
            kind=kind,
            text=reading.text,
            direct=not reading.declined,
            confidence=float(not reading.declined),
            declined=reading.declined,
        )
    options = [
        Option(label=label[:_LONGEST_LABEL], tool=intent.tool or "", params=intent.params)
        for label, intent in reading.options[:5]
    ]
    return asking(Question(text=reading.text, call=ToolCall(tool=options[0].tool), options=options), reading.continues)


def acting(intents: Sequence[TaskIntent], *, continues: bool) -> Decision:
    """The decision to run intents that account for every word, and so need no model."""
    first = intents[0]
    return Decision(
        kind="act",
        tool=first.tool,
        params=first.params,
        confidence=first.confidence,
        intents=tuple(intents),
        direct=True,
        continues=continues,
    )


def asking(question: Question, continues: bool) -> Decision:
    return Decision(
        kind="ask",
        tool=question.call.tool,
        confidence=1.0,
        text=question.text,
        choices=tuple(option.label for option in question.options),
        question=question,
        direct=True,
        continues=continues,
    )
