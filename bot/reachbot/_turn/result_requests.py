"""Reads "as Excel", "chart it" and "send that to Bob" as intents on the session's last result, or on a new read."""

import re
from dataclasses import dataclass, replace

from reachbot._calls.results.tools import CHART, EXPORT, SEND
from reachbot._turn.turn import Turn
from reachbot._turn.wordings import read_as, tidied
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.language_packs import any_of


@dataclass(frozen=True, slots=True)
class ResultRequest:
    intents: tuple[TaskIntent, ...]
    names_a_format: bool
    first: str = ""
    """The words that ask for the result itself, as in "pending orders as Excel"."""
    by_email: bool = False


def find_result_request(turn: Turn, text: str) -> ResultRequest | None:
    text = tidied(text)
    if request := _on_the_last_result(turn, text):
        return request
    parts = read_as("results.then", text)
    if parts and (request := _on_the_last_result(turn, parts["then"])):
        return replace(request, first=parts["first"])
    return None


def _on_the_last_result(turn: Turn, text: str) -> ResultRequest | None:
    if read_as("results.export", text) is not None:
        name, calls = EXPORT, [_format_in(text)]
    elif read_as("results.chart", text) is not None:
        name, calls = CHART, [{}]
    elif (parts := read_as("results.send", text)) is not None:
        names, kind = parts.get("to", ""), _format_in(text.replace(parts.get("to", ""), ""))
        if read_as("results.me", names) is not None:
            name, calls = (CHART, [{}]) if kind.get("format") == "chart" else (EXPORT, [kind])
        else:
            last = turn.session.results[-1].file_format if turn.session.results else None
            kind = kind or ({"format": last} if last else {})
            name, calls = SEND, [{**kind, "to": each} for each in _people(names)] or [kind]
    else:
        return None
    if not turn.assistant.registry[name].reads_through:
        return None  # The tenant has a tool of its own by that name.
    intents = tuple(turn.assistant.registry[name].intent(params, 1.0) for params in calls)
    by_email = any_of("results.email_word").search(text) is not None
    return ResultRequest(intents, name == CHART or (name == EXPORT and "format" in calls[0]), by_email=by_email)


def _format_in(text: str) -> Arguments:
    kinds = (kind for kind in ("csv", "xlsx", "chart") if any_of(f"results.{kind}_word").search(text))
    return {"format": kind} if (kind := next(kinds, None)) else {}


def _people(names: str) -> list[str]:
    each = re.split(any_of("results.and"), names)
    return [name for part in each if (name := any_of("results.article").sub("", part.strip()))]
