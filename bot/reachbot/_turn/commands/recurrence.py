"""Finds "every Monday at 9" in a request, and tells a request to repeat from a mere mention."""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

from reachbot._types.language_packs import entry, expressions, languages, meaning, pattern, patterns
from reachbot._types.number_words import read_number
from reachbot._types.text import has_chinese

Doubt: TypeAlias = Literal["time", "half", "day"]

_KINDS = ("odd", "minutes", "hours", "weekdays", "weekends", "weekly", "monthly", "daily")
_USUAL_HOUR = 9


def _cue(name: str, template: str = "{}") -> re.Pattern[str]:
    return pattern(f"recurrence.{name}", f"(?i){template}")


_REPEATS = tuple((kind, each) for kind in _KINDS for each in patterns(f"recurrence.{kind}", re.IGNORECASE))
_CLOCKS = patterns("recurrence.clock", re.IGNORECASE)
_PARTS_OF_DAY = patterns("recurrence.part_of_day", re.IGNORECASE)
_OPENING = _cue("opening", "^(?:{}|[ ,:])+")
_CLOSING = _cue("closing", "(?:{}|[ ,.?])+$")
_SCHEDULE_VERB = _cue("schedule_verb", "^{} ?")
_DELIVERS = _cue("delivers")
_DESCRIBES_BEFORE = _cue("describes_before", r"{}\s*$")
_DESCRIBES_AFTER = _cue("describes_after")
_DAY_OR_RANGE = _cue("day_names", f"({_cue('day_through').pattern.removeprefix('(?i)')})|{{}}")


@dataclass(frozen=True, slots=True)
class Recurrence:
    request: str
    """The message without its timing."""
    cron: str = ""
    doubt: Doubt | None = None
    calls_off: bool = False

    @property
    def insists(self) -> bool:
        """It is meant as a schedule, even if no tool fits it."""
        return not self.request or _DELIVERS.search(self.request) is not None

    @property
    def as_lookup(self) -> str:
        """The request, with "send me" read as "show me": a schedule delivers its result anyway."""
        for language in languages():
            for expression in expressions(language, "recurrence.to_me"):
                if found := re.search(expression, self.request, re.IGNORECASE):
                    shown = f"{entry(language, 'recurrence.show_me')}{''.join(found.groups(''))}"
                    return self.request[: found.start()] + shown + self.request[found.end() :]
        return self.request


class _UnclearError(Exception):
    def __init__(self, doubt: Doubt) -> None:
        self.doubt = doubt


def find_recurrence(text: str) -> Recurrence | None:
    """`text` is half-width. None unless it asks for something to be done again and again."""
    found = [(kind, match) for kind, each in _REPEATS if (match := each.search(text))]
    if not found:
        return None
    # In "the daily report every Monday", "daily" only names the report.
    kind, repeat = min(found, key=lambda each: (_names_a_thing(text, each[1]), each[1].start(), -each[1].end()))
    rest = _without(text, repeat)
    clock = next(filter(None, (each.search(rest) for each in (*_CLOCKS, *_PARTS_OF_DAY))), None)
    rest = _CLOSING.sub("", _OPENING.sub("", _without(rest, clock) if clock else rest))
    request = _SCHEDULE_VERB.sub("", rest)
    if _cue("calls_off").search(request):
        return Recurrence(request, calls_off=True)
    if request == rest and (_cue("statement").search(request) or not _asks_to_repeat(text, repeat, clock, request)):
        return None
    try:
        if kind == "odd" or _holds_more_timing(request):
            raise _UnclearError("time")
        return Recurrence(_cue("once").sub("", request), _cron(kind, _parts(repeat), _parts(clock)))
    except _UnclearError as unclear:
        return Recurrence(request, doubt=unclear.doubt)
    except ValueError:
        return Recurrence(request, doubt="time")


def _names_a_thing(text: str, repeat: re.Match[str]) -> bool:
    before, after = text[: repeat.start()], text[repeat.end() :]
    adjective = _cue("adjective").match(text, repeat.start()) and not _cue("ordered").search(_OPENING.sub("", before))
    return bool(adjective or _DESCRIBES_BEFORE.search(before) or _DESCRIBES_AFTER.match(after))


def _asks_to_repeat(text: str, repeat: re.Match[str], clock: re.Match[str] | None, request: str) -> bool:
    timed = clock is not None and clock.groupdict().get("hour") is not None
    if clock and _DESCRIBES_AFTER.match(clock.string, clock.end()):
        return bool(_DELIVERS.search(clock.string[clock.end() :]))
    if _names_a_thing(text, repeat):
        return timed and bool(_DELIVERS.search(request))
    if timed:
        return True
    if _cue("ordered").search(_OPENING.sub("", text[: repeat.start()])):
        return True
    if _cue("verb_follows").match(repeat[0]):
        return bool(_DELIVERS.search(text[repeat.end() :]))
    at_an_end = not (_OPENING.sub("", text[: repeat.start()]) and _CLOSING.sub("", text[repeat.end() :]))
    return bool(_DELIVERS.search(request)) or (bool(_cue("insistent").match(repeat[0]) and (at_an_end or clock)))


def _holds_more_timing(request: str) -> bool:
    repeats = (match for _, each in _REPEATS if (match := each.search(request)))
    clocks = (each.search(request) for each in _CLOCKS)
    return (
        bool(_cue("more_timing").search(request)) or any(clocks) or not all(_names_a_thing(request, r) for r in repeats)
    )


def _without(text: str, match: re.Match[str]) -> str:
    return (
        ("" if has_chinese(match[0]) else " ")
        .join([text[: match.start()].strip(), text[match.end() :].strip()])
        .strip()
    )


def _parts(match: re.Match[str] | None) -> dict[str, str]:
    return {name: value.lower() for name, value in match.groupdict().items() if value} if match else {}


def _cron(kind: str, repeat: dict[str, str], clock: dict[str, str]) -> str:
    if kind in ("minutes", "hours"):
        count = 30 if "half" in repeat else read_number(repeat.get("count", "1"))
        minutes = count * (60 if kind == "hours" else 1)
        if clock or not minutes or (60 % minutes and (minutes % 60 or 1440 % minutes or minutes == 1440)):
            raise _UnclearError("time")
        return (
            f"*/{minutes} * * * *" if minutes < 60 else "0 * * * *" if minutes == 60 else f"0 */{minutes // 60} * * *"
        )
    hour, minute = _time_of_day({**repeat, **clock})
    weekdays = {"weekdays": "1,2,3,4,5", "weekends": "0,6", "weekly": _weekdays(repeat.get("days", ""))}
    return f"{minute} {hour} {_day_of_month(repeat) if kind == 'monthly' else '*'} * {weekdays.get(kind, '*')}"


def _time_of_day(parts: dict[str, str]) -> tuple[int, int]:
    part, written = parts.get("part", ""), parts.get("minute", "0")
    usual = int(meaning("recurrence.hours_of_day", part) or _USUAL_HOUR)
    minute = read_number(meaning("recurrence.minute_names", written) or written)
    hour = read_number(parts["hour"]) if "hour" in parts else usual
    if hour > 23 or minute > 59 or (usual >= 18 and (hour == 12 or hour < 5)):
        raise _UnclearError("time")
    if not part and 1 <= hour <= 6 and not parts["hour"].startswith("0"):
        raise _UnclearError("half")
    if hour == 12 and _cue("small_hours").fullmatch(part):
        return 0, minute
    afternoon = usual > 12 or (usual == 12 and hour < 6)
    return hour + 12 if afternoon and hour < 12 else hour, minute


def _weekdays(words: str) -> str:
    days: list[int] = []
    ranged = False
    for word in _DAY_OR_RANGE.finditer(words):
        if not word[1]:
            day = int(meaning("recurrence.day_names", word[0]) or 1) - 1
            days += [(days[-1] + step) % 7 for step in range((day - days[-1]) % 7 + 1)] if ranged else [day]
        ranged = bool(word[1])
    return ",".join(map(str, sorted(set(days or [1]))))


def _day_of_month(parts: dict[str, str]) -> str:
    written = parts.get("day", "1")
    if named := "L" if "last" in parts else meaning("recurrence.month_days", written):
        return named
    if not 1 <= read_number(written) <= 28:
        raise _UnclearError("day")
    return str(read_number(written))
