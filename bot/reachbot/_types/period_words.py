"""Finds periods as people write them. A phrase is read whole, or reported as one to ask about."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import date, timedelta
from functools import cache, lru_cache
from typing import NamedTuple

from reachbot._types import language_packs as packs
from reachbot._types.number_words import find_numbers
from reachbot._types.period_rules import EARLIEST, RULES, Groups, calendar_period
from reachbot._types.periods import Period
from reachbot._types.text import LETTER

_WHOLE_WORDS = rf"(?<!{LETTER})(?<![0-9])(?<![a-z0-9][-/_]){{}}(?!{LETTER}|[0-9]|[-/_][0-9]{{3}}(?![0-9][-/]))"
_REACH = 32
"""How far before a period a word that widens it can begin."""


class FoundPeriod(NamedTuple):
    start: int
    end: int
    period: Period


class _Phrase(NamedTuple):
    """Words that one rule reads."""

    start: int
    end: int
    rule: str
    groups: Groups

    def on(self, today: date) -> Period | None:
        try:
            period = RULES[self.rule](self.groups, today)
        except (ValueError, OverflowError, KeyError):
            return None
        return period if period and period.first <= period.last else None

    @property
    def comes_round(self) -> timedelta | None:
        """For words with no week or year of their own, such as "Friday" or "May": how long until they apply again."""
        if self.rule in ("named", "weekday") and self.groups.keys().isdisjoint(
            ("year", "year_shift", "shift", "latest")
        ):
            return timedelta(6 if self.rule == "weekday" else 364)
        return None


def find_periods(text: str, today: date) -> list[FoundPeriod]:
    """The periods in lower-case, half-width text, from left to right."""
    return [FoundPeriod(start, end, period) for start, end, period in _read(text, today) if period]


def find_unclear_periods(text: str, today: date) -> list[tuple[int, int]]:
    """Where the text speaks of a period that must be asked about: "1.5 months ago", "late May", "February 30"."""
    return [(start, end) for start, end, period in _read(text, today) if not period]


@lru_cache(maxsize=256)
def parse_period(text: str, today: date) -> Period | None:
    """The period that the whole of `text` names."""
    words = " ".join(unicodedata.normalize("NFKC", text[:200]).lower().replace("’", "'").replace("–", "-").split())
    words = re.sub(r"(?<=[a-z])_(?=[a-z\d])|(?<=\d)_(?=[a-z])", " ", words)
    words = packs.pattern("periods.frame").sub("", words)
    found = find_periods(words, today)
    return found[0].period if found and found[0][:2] == (0, len(words)) else None


def period_before(period: Period, words: str) -> Period | None:
    """The day, week, month, quarter or year before this one. If `words` name one of these, it must be the same."""
    named = [unit for word in words.split() if (unit := packs.meaning("periods.units", word))]
    for unit in named or ("day", "week", "month", "quarter", "year"):
        if calendar_period(unit, period.first) == period:
            return calendar_period(unit, period.first, -1)
    return None


def looks_ahead(text: str) -> bool:
    """Whether it is such as "the next 30 days", which begins today and is still about what is to come."""
    return any(phrase.rule == "coming" for phrase in _phrases(text.lower()))


def comes_round(text: str, today: date) -> timedelta | None:
    """Whether the text is a weekday or a date with no year, and then how long until it applies again."""
    phrases = _phrases(text)
    return phrases[0].comes_round if len(phrases) == 1 and phrases[0].on(today) else None


@cache
def _rules(language: str) -> list[tuple[str, re.Pattern[str]]]:
    template = _WHOLE_WORDS if packs.entry(language, "language.spaced") else "(?<![0-9]){}"
    return [
        (rule, re.compile(template.replace("{}", expression)))
        for rule in RULES
        for expression in packs.expressions(language, f"periods.{rule}")
    ]


@cache
def _hint(language: str) -> re.Pattern[str]:
    return re.compile("|".join(packs.expressions(language, "periods.hint")))


@cache
def _beside(name: str, side: str) -> re.Pattern[str]:
    """The words before or after a period that an entry such as `since` lists."""
    found: list[str] = []
    for language in packs.languages():
        sides = packs.entry(language, f"periods.{name}") or ()
        written = zip(sides, packs.expressions(language, f"periods.{name}"), strict=True)
        found += [expression for each, expression in written if each == side]
    return re.compile(f"(?:{'|'.join(found)}){'$' if side == 'before' else ''}")


def _candidates(text: str) -> Iterator[_Phrase]:
    for language in filter(lambda language: _hint(language).search(text), packs.languages()):
        for rule, expression in _rules(language):
            for match in expression.finditer(text):
                if not _is_something_else(match):
                    yield _Phrase(*match.span(), rule, {name: said for name, said in match.groupdict().items() if said})


def _is_something_else(match: re.Match[str]) -> bool:
    """The verb "may" is no month, and the 2000 of "2000 dollars" no year."""
    text, (start, end) = match.string, match.span()
    if match[0].isdecimal():
        return any(
            number.start == 0 and number.end > end - start for number in find_numbers(text[start : end + _REACH])
        )
    return match[0] in packs.words("periods.doubtful") and not (
        packs.pattern("periods.before_a_doubtful").search(text, max(0, start - _REACH), start)
        and not packs.pattern("periods.after_a_doubtful").match(text, end)
    )


@lru_cache(maxsize=64)
def _phrases(text: str) -> list[_Phrase]:
    phrases: list[_Phrase] = []
    for phrase in sorted(_candidates(text), key=lambda phrase: (phrase.start, -phrase.end)):
        if not phrases or phrase.start >= phrases[-1].end:
            phrases.append(phrase)
    return phrases


def _read(text: str, today: date) -> Iterator[tuple[int, int, Period | None]]:
    phrases, done = _phrases(text), 0
    for phrase, following in zip(phrases, [*phrases[1:], None], strict=False):
        if phrase.start < done:
            continue
        earliest = max(done, phrase.start - _REACH)
        opening = packs.pattern("periods.range_opening", "{}$").search(text, earliest, phrase.start)
        start = opening.start() if opening else phrase.start
        if following and (end := _range_end(text, phrase, following)):
            found = start, end, _range(phrase, following, today)
        else:
            found = _widened(text, phrase, earliest, start, today)
        done = found[1]
        yield found


def _range_end(text: str, first: _Phrase, second: _Phrase) -> int | None:
    closing = packs.pattern("periods.between_after").match(text, second.end)
    between = closing or packs.pattern("periods.between", "{}$").search(text, max(0, first.start - _REACH), first.start)
    joints = ("through", "between_and") if between else ("through",)
    if any(packs.pattern(f"periods.{joint}").fullmatch(text, first.end, second.start) for joint in joints):
        return closing.end() if closing else second.end
    return None


def _range(first: _Phrase, second: _Phrase, today: date) -> Period | None:
    """An end with no week or year of its own takes it from the other end."""
    start, end = first.on(today), second.on(today)
    if start and (horizon := second.comes_round):
        ends = (second.on(day) for day in (start.first, start.first + horizon))
        end = next((each for each in ends if each and each.last >= start.first), None)
    elif end and first.comes_round and second.groups.keys() & {"year", "year_shift"}:
        start = first.on(end.last)
    return Period(start.first, end.last) if start and end and start.first <= end.last else None


def _widened(text: str, phrase: _Phrase, earliest: int, opened: int, today: date) -> tuple[int, int, Period | None]:
    """Take in the words around one phrase: "since Monday", "before June", "late May"."""
    period, sides = phrase.on(today), {}
    for name in ("edge", "earlier", "later", "since"):
        before = _beside(name, "before").search(text, earliest, phrase.start)
        after = _beside(name, "after").match(text, phrase.end)
        if before or after:
            sides[name] = before.start() if before else opened, after.end() if after else phrase.end
    if not sides:
        is_a_range = phrase.groups.keys() & {"last_day", "last_year"}
        return opened if is_a_range else phrase.start, phrase.end, period
    name, (start, end) = min(sides.items(), key=lambda side: side[1][0])
    if not period or name == "edge":
        return start, end, None
    first, last = {
        "earlier": (EARLIEST.toordinal(), period.first.toordinal() - 1),
        "later": (period.last.toordinal() + 1, today.toordinal()),
        "since": (period.first.toordinal(), today.toordinal()),
    }[name]
    return start, end, Period(date.fromordinal(first), date.fromordinal(last)) if first <= last else None
