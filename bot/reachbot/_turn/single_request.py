"""Reads a text as one request: by the tools' own examples, or by a domain's parser."""

from collections.abc import Sequence
from typing import Literal

from reachbot._intent import Decision
from reachbot._turn.domain_parsers import interpret
from reachbot._turn.turn import Turn
from reachbot._types.intent import Interpretation, TaskIntent
from reachbot._types.working import Option, Question, ToolCall

_LONGEST_LABEL = 60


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
    if not (reading := await interpret(turn, text)) or (own and not (reading.continues and not reading.declined)):
        return matched
    if (
        reading.declined
        and (sure or matched.kind == "tell" or (matched.kind == "act" and may_use))
        and not (tool and tool.understand)
    ):
        return matched
    return _decision_of(turn, reading)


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
