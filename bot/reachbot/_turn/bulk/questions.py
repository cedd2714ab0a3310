"""Questions about a request for many writes. The request is read again with each answer."""

from collections.abc import Sequence
from dataclasses import replace
from secrets import token_hex

from reachbot._intent import Decision
from reachbot._tools.spec import ToolSpec
from reachbot._turn.single_request import asking
from reachbot._turn.turn import Turn
from reachbot._types.intent import Arguments
from reachbot._types.language_packs import any_of
from reachbot._types.phrases import plain
from reachbot._types.working import Option, Question, ToolCall

ABOUT_A_COLUMN = "column-"
"""Starts the id of a question whose options each hold all the answers so far."""
FOR_EACH = "each-"
"""Starts the id of a question that asks for one argument, for all the items."""
SHARED = "*"
"""Among the answers, the arguments that hold for every item. The other keys are arguments, each with its column."""


def ask_which(tool: ToolSpec, text: str, options: Sequence[tuple[str, Arguments]]) -> Decision:
    question = Question(
        id=ABOUT_A_COLUMN + token_hex(8),
        text=text,
        call=ToolCall(tool=tool.name),
        options=[Option(label=label, tool=tool.name, params=answers) for label, answers in options],
    )
    return asking(question, continues=False)


def ask_for_each(turn: Turn, tool: ToolSpec, first: Arguments, name: str) -> Decision:
    """The matcher's question about the `first` item, so that it can read the answer."""
    text = plain("plans.what_for_each", turn.language, label=tool.argument_label(name, turn.language))
    return _ask(turn, tool, first, name, text)


def ask_for_one(turn: Turn, tool: ToolSpec, params: Arguments, name: str) -> Decision:
    """The same where only one of several requests lacks something."""
    words = {"label": tool.argument_label(name, turn.language), "request": tool.label(turn.language)}
    text = plain("dialogue.what_for_one", turn.language, thing=tool.subject(params) or "", **words)
    return _ask(turn, tool, params, name, text)


def _ask(turn: Turn, tool: ToolSpec, params: Arguments, name: str, text: str) -> Decision:
    question = turn.assistant.matcher.ask_for(tool, params, name, turn.language).question
    assert question
    return asking(question.model_copy(update={"id": FOR_EACH + token_hex(8), "text": text}), continues=False)


async def answer_for_each(turn: Turn, asked: Question, text: str, matched: Decision) -> Arguments | Decision | None:
    """The answers, the question again, or what a new request for the same tool means. None for any other message."""
    alone, tool = turn.afresh(), turn.assistant.registry.get(asked.call.tool)
    alone.session.working.question = asked.model_copy(update={"request": ""})
    read = await alone.match(any_of("plans.each").sub(" ", text).strip() or text)
    if not (tool and asked.argument) or not any(each.continues and each.tool == tool.name for each in (read, matched)):
        return None
    others = {name: value for name, value in read.params.items() if name != asked.argument}
    if len(read.intents) == 1 and not read.text and others == asked.call.params and asked.argument in read.params:
        return {SHARED: {asked.argument: read.params[asked.argument]}}
    anew = await turn.afresh().match(text)
    if anew.tool == tool.name and anew.confidence >= turn.assistant.config.intent.threshold:
        return anew
    # Left to the matcher, the answer would be for the first item alone.
    return replace(asking(asked, continues=True), text=f"{plain('plans.one_for_all', turn.language)} {asked.text}")
