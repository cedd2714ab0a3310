"""Reads "as Excel", "chart it" and "send that to Bob" as intents on the session's last result, or on a new read."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from reachbot._calls.results.tools import CHART, EXPORT, SEND
from reachbot._tools.rows import column_named
from reachbot._turn.turn import Turn
from reachbot._turn.wordings import read_as, tidied
from reachbot._types.context import ToolError
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.language_packs import any_of
from reachbot._types.tables import Column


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
    if parts and (request := _on_the_last_result(turn, parts["then"], is_new=True)):
        return _sorted_first(turn, request, parts["first"]) or replace(request, first=parts["first"])
    if (parts := read_as("results.chart_new", text)) and (chart := turn.assistant.registry[CHART]).reads_through:
        return ResultRequest((chart.intent({}, 1.0),), True, first=parts["first"])
    return None


def _on_the_last_result(turn: Turn, text: str, *, is_new: bool = False) -> ResultRequest | None:
    """`is_new` if the same message asks for that result."""
    as_before = {} if is_new else _last_chart(turn)
    if read_as("results.export", text) is not None:
        name, calls = EXPORT, [_format_in(text)]
    elif read_as("results.chart", text) is not None:
        name, calls = CHART, [as_before | _shape_in(text)]
    elif columns := _columns_to_chart(turn, text):
        name, calls = CHART, [as_before | _shape_in(text) | columns]
    elif (parts := _sending(turn, text)) is not None:
        names, kind = parts.get("to", ""), _format_in(text.replace(parts.get("to", ""), ""))
        if read_as("results.me", names) is not None:
            name, calls = (CHART, [as_before | _shape_in(text)]) if kind.get("format") == "chart" else (EXPORT, [kind])
        else:
            last = turn.session.results[-1].file_format if turn.session.results else None
            kind = kind or ({"format": last} if last else {})
            kind |= as_before | _shape_in(text) if kind.get("format") == "chart" else {}
            name, calls = SEND, [{**kind, "to": each} for each in _people(names)] or [kind]
    else:
        return None
    if not turn.assistant.registry[name].reads_through:
        return None  # The tenant has a tool of its own by that name.
    intents = tuple(turn.assistant.registry[name].intent(params, 1.0) for params in calls)
    by_email = any_of("results.email_word").search(text) is not None
    return ResultRequest(intents, name == CHART or (name == EXPORT and "format" in calls[0]), by_email=by_email)


def _columns_to_chart(turn: Turn, text: str) -> Arguments:
    """Words that name no column of the last result ask for something new, unless they say "it"."""
    if not (turn.session.results and (parts := read_as("results.chart_of", text))):
        return {}
    last = turn.session.results[-1]
    named: Arguments = {key: parts[key] for key in ("measure", "by") if key in parts}
    has_them = all(column_named(str(words), last.columns) for words in named.values())
    can_regroup = any(tool.name == last.tool for tool in turn.assistant.tools_with_parsers)
    return named if not can_regroup and (has_them or "it" in parts) else {}


def _last_chart(turn: Turn) -> Arguments:
    """How the last result was charted, so that "as a pie" and "send that" mean the same picture."""
    asked: Arguments = {}
    if turn.session.results and (last := turn.session.results[-1]).file_format == "chart":
        for line in map(tidied, turn.session.request.splitlines()):
            columns = _columns_to_chart(turn, line)
            is_a_chart = columns or read_as("results.chart", line) is not None
            if is_a_chart and all(column_named(str(words), last.columns) for words in columns.values()):
                asked |= columns | _shape_in(line)
    return asked


def sort_asked(parts: Mapping[str, str], column: Column | None) -> str:
    """From a `results.sort` wording. Figures and times fall unless it says otherwise."""
    falling = "down" in parts or ("up" not in parts and column is not None and column.type in ("number", "time"))
    return "-" * falling + (column.name if column else parts["by"])


def _sorted_first(turn: Turn, request: ResultRequest, first: str) -> ResultRequest | None:
    """As in "sort by total and export it"."""
    if not (turn.session.results and (parts := read_as("results.sort", first))) or request.intents[0].tool == CHART:
        return None
    column = column_named(parts["by"], turn.session.results[-1].columns)
    sort = sort_asked(parts, column)
    return replace(
        request, intents=tuple(replace(each, params={**each.params, "sort": sort}) for each in request.intents)
    )


def _sending(turn: Turn, text: str) -> dict[str, str] | None:
    """With no word for what to send, it must name somebody, and answer no other question."""
    if (parts := read_as("results.send", text)) is not None:
        return parts
    if not turn.session.results or turn.session.working.question or not (parts := read_as("results.send_on", text)):
        return None
    try:
        for name in _people(parts["to"]):
            turn.assistant.directory.recipient(name)
    except ToolError:
        return None
    return parts


def _shape_in(text: str) -> Arguments:
    return next(({"shape": each} for each in ("pie", "line") if any_of(f"results.{each}_word").search(text)), {})


def _format_in(text: str) -> Arguments:
    kinds = (kind for kind in ("csv", "xlsx", "chart") if any_of(f"results.{kind}_word").search(text))
    other = re.search(rf"(?<![a-z])(?:{any_of('results.other_file').pattern})(?![a-z])", text.lower())
    return {"format": kind} if (kind := next(kinds, other and other[0])) else {}


def _people(names: str) -> list[str]:
    each = re.split(any_of("results.and"), names)
    return [name for part in each if (name := any_of("results.article").sub("", part.strip()))]
