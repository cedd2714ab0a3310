"""Reads the period of a question, and what it is compared with."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

from reachbot import Period
from reachbot._types.period_words import comes_round, looks_ahead, parse_period
from reachbot_domains.data.arguments import Comparison
from reachbot_domains.data.comparison import like_for_like
from reachbot_domains.data.parser.sentence import GRAINS, Sentence, UnusedWordsError, grain_of, use
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import is_planned
from reachbot_domains.data.words import entries

_STEPS = {"previous_week": (1, 7), "previous_month": (2, 31), "previous_quarter": (3, 92), "previous": (2, 9999)}
"""For each cue, which of the pack's current periods is its default, and the most days that it fits."""
_THIS_YEAR = 4


@dataclass(frozen=True, slots=True)
class When:
    period: str | None = None
    """In words, so that a schedule stays relative."""
    compare: Comparison | None = None
    grain: str | None = None


def words_for(token: QuestionToken, today: date) -> str:
    return token.text.lower() if parse_period(token.text, today) == token.period else str(token.period)


def read_when(sentence: Sentence, earlier: str | None) -> When:
    """`earlier` is the period of the question that this one follows."""
    today, current = sentence.today, entries("periods")["current"]
    periods = [use(each) for each in sentence.open() if each.period]
    _borrow_years(periods, parse_period(earlier, today) if earlier else None, today)
    words = [words_for(each, today) for each in periods]
    comparing = sentence.cued("versus", "growth")
    future = [each for each in periods if each.period and (each.period.first > today or looks_ahead(each.text))]
    if future and not _plans(sentence):
        raise UnusedWordsError(*future)  # It asks for a forecast.
    if len(periods) > 1:
        return _two_periods(sentence, periods, words)
    given = words[0] if words else None
    if cues := sentence.cued("previous_year", *_STEPS):
        cue = use(cues[0])
        if (
            earlier
            and not comparing
            and not given
            and sentence.says("again", "and")
            and cue.text.isascii()
            and " " in cue.text
            and " on " not in cue.text
            and " over " not in cue.text
        ):
            return When(_stepped_back(cue, earlier, today))  # "and the year before?"
        sentence.take("versus", "growth")
        if cue.has("previous_year"):
            return When(given or earlier or current[_THIS_YEAR], "last_year")
        if any(grain_of(each) or each.has(*GRAINS.values()) for each in sentence.open()):
            raise UnusedWordsError(cue)  # Each month against the one before is no shift of the whole period.
        default, longest = next(step for name, step in _STEPS.items() if cue.has(name))
        period = parse_period(given := given or earlier or current[default], today)
        if not period or (period.last - period.first).days >= longest:
            raise UnusedWordsError(cue)
        return When(given, "previous")
    versus = [
        each
        for each in sentence.cued("versus")
        if periods and periods[0] in (sentence.after(each), sentence.before(each))
    ]
    if given and (versus or (sentence.says("growth") and earlier)):
        for base in [earlier] if earlier else current:
            compare = _relation(parse_period(base, today), periods[0].period, today)
            if compare and (earlier or compare == "previous"):
                sentence.take("versus", "growth")
                return When(base, compare)
        raise UnusedWordsError(*comparing, *periods)
    if (given or earlier) and not sentence.says("monthly", "month", "trend", "quarterly") and sentence.take("growth"):
        return When(_grown_in(sentence, periods[0], words[0]) if periods else earlier, "previous")
    return When(given)


def _plans(sentence: Sentence) -> bool:
    """Whether it is about things that have a date before they happen."""
    named = [each.entity for token in sentence.tokens for each in token.entities]
    named += [each.entity for token in sentence.tokens for each in token.measures]
    return any(each.time and each.time.field and is_planned(each.time.field) for each in (sentence.base(), *named))


def _borrow_years(periods: list[QuestionToken], earlier: Period | None, today: date) -> None:
    """In "March vs April 1997", and in "and April?" after a question about 1997, both are of that year."""
    yearless = [each for each in periods if (step := comes_round(each.text.lower(), today)) and step.days > 360]
    dated = [each.period for each in periods if each not in yearless and any(map(str.isdigit, each.text))] or [earlier]
    other = dated[0]
    if other and other.first.year == other.last.year < today.year and (len(periods) > 1 or earlier):
        for each in yearless:
            if (period := parse_period(each.text, date(other.last.year, 12, 31))) and period != other:
                each.period = period


def _grown_in(sentence: Sentence, token: QuestionToken, words: str) -> str:
    """Growth "from 1996 to 1997" is that of the second half of the range over the first."""
    period, today = token.period, sentence.today
    assert period
    if _whole(period) or period.last == today or (period.last - period.first).days < 7:
        return words
    months = (period.last.year - period.first.year) * 12 + period.last.month - period.first.month + 1
    year, month = divmod(period.first.year * 12 + period.first.month - 1 + months // 2, 12)
    later = Period(date(year, month + 1, 1), period.last)
    if months % 2 or not _whole(later):
        raise UnusedWordsError(token)
    return str(later)


def _stepped_back(cue: QuestionToken, words: str, today: date) -> str:
    if not (period := parse_period(words, today)):
        raise UnusedWordsError(cue)
    return str(like_for_like(period, "last_year" if cue.has("previous_year") else "previous", date.max)[1].period)


def _two_periods(sentence: Sentence, periods: list[QuestionToken], words: list[str]) -> When:
    spans = sorted(
        ((each.period, text) for each, text in zip(periods, words, strict=True) if each.period),
        key=lambda each: each[0].first,
    )
    (first, _), (last, _) = spans[0], spans[-1]
    if len(spans) == 2 and sentence.says("versus", "growth", "or"):
        for (later, text), (other, _) in (spans[::-1], spans):
            if compare := _relation(later, other, sentence.today):
                sentence.take("versus", "growth", "or", "previous", "previous_year", "between")
                return When(text, compare)
    # A row for each of several whole years or months in a row.
    in_a_row = all(one.last + timedelta(1) == other.first for (one, _), (other, _) in pairwise(spans))
    grains = {_whole(period) for period, _ in spans}
    if in_a_row and len(grains) == 1 and None not in grains and not sentence.says("growth", "or"):
        sentence.take("versus")
        return When(
            str(Period(first.first, last.last)),
            grain=None if sentence.says("sum") and not sentence.says("split", "versus", "each") else grains.pop(),
        )
    raise UnusedWordsError(*periods[1:])


def _whole(period: Period) -> str | None:
    if period.first.day != 1 or (period.last + timedelta(1)).day != 1:
        return None
    months = (period.last.year - period.first.year) * 12 + period.last.month - period.first.month + 1
    return {1: "month", 3: "quarter", 12: "year"}.get(months) if (period.first.month - 1) % months == 0 else None


def _relation(later: Period | None, earlier: Period | None, today: date) -> Comparison | None:
    """How `earlier` stands to `later`, if a query can say it."""
    if not (later and earlier):
        return None
    kinds: tuple[Comparison, ...] = ("previous", "last_year")
    for compare in kinds:
        if earlier in (
            like_for_like(later, compare, date.max)[1].period,
            like_for_like(later, compare, today)[1].period,
        ):
            return compare
    is_last_year = _whole(earlier) == "year" and later.first.year == later.last.year == earlier.first.year + 1
    return "last_year" if is_last_year else None
