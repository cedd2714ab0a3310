"""Arguments such as "yesterday", which a schedule keeps as words and works out at each run."""

from collections.abc import Mapping
from datetime import date

from pydantic import JsonValue

from reachbot._tools.spec import ToolSpec
from reachbot._types.intent import Arguments
from reachbot._types.period_words import find_periods, parse_period


def dated(tool: ToolSpec | None, *formats: str) -> list[str]:
    return [name for name, schema in tool.properties.items() if schema.get("format") in formats] if tool else []


def for_today(tool: ToolSpec | None, arguments: Mapping[str, JsonValue], today: date) -> Arguments:
    """The guard works out a period by itself, but takes a single date only in digits."""
    days = {key: parse_period(str(arguments[key]), today) for key in dated(tool, "date") if key in arguments}
    return {**arguments, **{key: str(day.first) for key, day in days.items() if day and day.first == day.last}}


def kept_relative(tool: ToolSpec | None, arguments: Arguments, request: str, today: date) -> Arguments:
    """Where "yesterday" in the request has become a date, the word goes back in."""
    if not (names := arguments.keys() & dated(tool, "date", "period")):
        return arguments
    text, words = request.lower(), {}
    for start, end, period in find_periods(text, today):
        words[str(period)] = text[start:end]
        if period.first == period.last:
            words[str(period.first)] = text[start:end]
    return {name: words.get(str(value), value) if name in names else value for name, value in arguments.items()}
