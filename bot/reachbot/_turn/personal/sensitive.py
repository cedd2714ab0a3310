"""Taking secrets out of a session, and sensitive arguments once a call has shown which words they are."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import JsonValue

from reachbot._audit.entries import MASK, masked_arguments
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.queues import CallEnded
from reachbot._memory.session import Session, Summary
from reachbot._observe.secrets import scrub
from reachbot._tools.arguments import sensitive_names
from reachbot._turn.turn import Turn
from reachbot._types.intent import Arguments
from reachbot._types.text import escape_markdown

_FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)}


def sensitive_values(turn: Turn, outcomes: Sequence[CallOutcome]) -> set[str]:
    """In this turn's calls, and in the call that it asks about."""
    question = turn.session.working.question
    calls = [(outcome.tool, outcome.arguments) for outcome in outcomes]
    calls += [(call.tool, call.params) for call in (question.call, *question.options)] if question else []
    return {value for tool, arguments in calls for value in _values_in(turn, tool, arguments)}


def shown(turn: Turn, tool_name: str, arguments: Arguments) -> Arguments:
    tool = turn.assistant.registry.get(tool_name)
    return masked_arguments(arguments, sensitive_names(tool) if tool else ())


def fit_to_keep(turn: Turn, news: CallEnded) -> CallEnded:
    """The news of a call without its sensitive arguments, also where its result or its request repeats them."""
    if not (values := _values_in(turn, news.tool, news.arguments)):
        return news
    pattern, visible = _any_of(values), shown(turn, news.tool, news.arguments)
    arguments = {name: value for name, value in news.arguments.items() if visible[name] == value}
    told = {field: _masked(getattr(news, field), pattern) for field in ("result", "message", "request", "shown")}
    return news.model_copy(update={"arguments": arguments, **told})


def without_secrets(turn: Turn, outcomes: Sequence[CallOutcome], texts: list[str]) -> list[str]:
    """A sensitive argument is also in the message that gave it, and may be in a reply."""
    pattern = _any_of(values) if (values := sensitive_values(turn, outcomes)) else None
    return [pattern.sub(MASK, scrub(text)) if pattern else scrub(text) for text in texts]


def conceal(turn: Turn, outcomes: Sequence[CallOutcome]) -> None:
    """An open question keeps its call whole, since the answer completes it."""
    session = turn.session
    session.request = scrub(session.request)
    if question := session.working.question:
        question.text, question.request = scrub(question.text), scrub(question.request)
    if values := sensitive_values(turn, outcomes):
        _mask_session(session, _any_of(values))


def _values_in(turn: Turn, tool: str, arguments: Arguments) -> set[str]:
    return set(_hidden(arguments, shown(turn, tool, arguments))) - {"", MASK}


def _any_of(values: set[str]) -> re.Pattern[str]:
    spellings = {
        each
        for value in values
        for each in (value, escape_markdown(value), json.dumps(value)[1:-1], value.translate(_FULL_WIDTH))
    }
    longest_first = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    # Not inside a longer word or number, but "pin4711" holds one of each.
    edge = "(?!(?<=[a-z])[a-z]|(?<=[0-9])[0-9])"
    return re.compile(f"{edge}(?:{longest_first}){edge}", re.IGNORECASE)


def _mask_session(session: Session, pattern: re.Pattern[str]) -> None:
    working = session.working
    for exchange in session.exchanges:
        for message in exchange.messages:
            _mask_message(message, pattern)
    session.summary = Summary(**_masked(session.summary.model_dump(mode="json"), pattern))
    session.request = pattern.sub(MASK, session.request)
    for by_type in (working.seen, working.focus, working.earlier_focus):
        for kind, known in list(by_type.items()):
            by_type[kind] = [value for value in known if not pattern.fullmatch(value)]
            if not by_type[kind]:
                del by_type[kind]
    if call := working.last_call:
        call.params = {name: value for name, value in call.params.items() if _masked(value, pattern) == value}


def _hidden(value: JsonValue, masked: JsonValue) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _hidden(item, masked[key] if isinstance(masked, dict) else masked)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _hidden(item, masked[index] if isinstance(masked, list) else masked)
    elif masked == MASK and value is not None and not isinstance(value, bool):
        yield str(value).strip()


def _mask_message(message: dict[str, Any], pattern: re.Pattern[str]) -> None:
    for field in message.keys() & {"content", "reasoning_content"}:
        message[field] = pattern.sub(MASK, message[field])
    # Providers parse the arguments in a history, so these must stay JSON.
    for function in (call["function"] for call in message.get("tool_calls", ())):
        function["arguments"] = json.dumps(_masked(json.loads(function["arguments"]), pattern), ensure_ascii=False)


def _masked(value: Any, pattern: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, pattern) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, pattern) for item in value]
    if isinstance(value, str):
        return pattern.sub(MASK, value)
    return MASK if pattern.fullmatch(str(value)) else value
