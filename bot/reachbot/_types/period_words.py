"""Periods as people write them, in English and Chinese.

Weeks start on Monday. A day, month or quarter with no year is the latest one that has begun.
"""

import re
import unicodedata
from calendar import monthrange
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from reachbot._types.number_words import ENGLISH_NUMBERS, read_number
from reachbot._types.periods import Period

_ORDINALS = ("first", "second", "third", "fourth")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tues", "wednes", "thurs", "fri", "satur", "sun")
_UNITS = {"天": "d", "日": "d", "周": "w", "星": "w", "礼": "w", "月": "m", "季": "q", "年": "y"}
_MONTHS_IN = {"m": 1, "q": 3, "h": 6, "y": 12}
_SHIFTS = {
    **dict.fromkeys(("this", "current", "today", "本", "这", "今", "当"), 0),
    **dict.fromkeys(("last", "previous", "prev", "prior", "yesterday", "yday", "上", "昨", "去"), -1),
    **dict.fromkeys(("上上", "前"), -2),
    **dict.fromkeys(("next", "tomorrow", "下", "明"), 1),
    "后": 2,
    "大前": -3,
    "大后": 3,
}
_PARTS = {
    **dict.fromkeys(("first week", "第一周"), (0, 7)),
    **dict.fromkeys(("last week", "最后一周"), (-7, 31)),
    **dict.fromkeys(("first half", "上半月"), (0, 15)),
    **dict.fromkeys(("second half", "下半月"), (15, 31)),
    "上旬": (0, 10),
    "中旬": (10, 20),
    "下旬": (20, 31),
}
"""Slices of a month's days."""

_N = rf"(?P<n>\d{{1,4}}|{'|'.join(ENGLISH_NUMBERS)})"
_ZH_N = r"(?P<n>\d{1,4}|[一二两三四五六七八九十百]{1,5})"
_UNIT = r"(?P<unit>day|week|wk|month|mo|quarter|qtr|year|yr)"
_ZH_UNIT = r"(?P<unit>天|日|周|星期|礼拜|月|季度?|年)"
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?:,? (?:of )?(?P<year>(?:19|20)\d\d|(?:this|last) year))?"
_ZH_YEAR = r"(?:(?P<year>\d{4}|\d\d|[今去前明]) ?年度?的? ?)?"
_PART = "(?P<part>(?:first|last) week|(?:first|second) half) (?:of|in) "
_ZH_PART = "的?(?P<part>[上中下]旬|[上下]半月|第一周|最后一周)"
_ZH_DAY = r"(?P<day>\d{1,2}|[一二三四五六七八九十]{1,3}) ?[日号]"


class FoundPeriod(NamedTuple):
    start: int
    end: int
    period: Period


def _calendar(unit: str, day: date, shift: int = 0) -> Period:
    """The day, week, month, quarter, half or year that holds `day`, moved by `shift` of them."""
    if unit in "dw":
        length = 7 if unit == "w" else 1
        first = day + timedelta(shift * length - day.weekday() % length)
        return Period(first, first + timedelta(length - 1))
    length = _MONTHS_IN[unit]
    year, month = divmod(((day.year * 12 + day.month - 1) // length + shift) * length, 12)
    return Period(date(year, month + 1, 1), date(year, month + length, monthrange(year, month + length)[1]))


def _unit(parts: dict[str, str]) -> str:
    return _UNITS.get(parts["unit"][0], parts["unit"][0])


def _relative(parts: dict[str, str], today: date) -> Period:
    period = _calendar(_unit(parts) if "unit" in parts else "d", today, _SHIFTS[parts.get("shift", "前")])
    return _part(period, parts.get("part"))


def _a_year_ago(parts: dict[str, str], today: date) -> Period:
    unit = _unit(parts)
    return _calendar(unit, today - timedelta(weeks=52) if unit == "w" else _calendar("m", today, -12).first)


def _ago(parts: dict[str, str], today: date) -> Period:
    return _calendar(_unit(parts), today, -read_number(parts.get("n", "1")))


def _to_date(parts: dict[str, str], today: date) -> Period:
    return Period(_calendar(_unit(parts), today).first, today)


def _rolling(parts: dict[str, str], today: date) -> Period:
    unit, count = _unit(parts), read_number(parts.get("n", "1"))
    if "half" in parts:
        unit, count = {"y": ("m", 6), "m": ("d", 15)}[unit]
    if unit in "dw":
        return Period(today - timedelta(count * (7 if unit == "w" else 1) - 1), today)
    month = _calendar("m", today, -count * _MONTHS_IN[unit]).last
    return Period(month.replace(day=min(today.day, month.day)) + timedelta(1), today)


def _weekday(parts: dict[str, str], today: date) -> Period:
    name = parts["weekday"]
    number = _WEEKDAYS.index(name) if name.isascii() else min("一二三四五六日天".index(name), 6)
    if parts.get("shift") == "last":
        return _calendar("d", today, -((today.weekday() - number - 1) % 7 + 1))
    if "shift" in parts:
        return _calendar("d", _calendar("w", today, _SHIFTS[parts["shift"]]).first, number)
    return _calendar("d", today, -((today.weekday() - number) % 7))


def _named(parts: dict[str, str], today: date) -> Period:
    unit, month = "y", 1
    if name := parts.get("month"):
        unit, month = "m", _MONTHS.index(name[:3]) + 1 if name[:3] in _MONTHS else read_number(name)
    elif name := parts.get("quarter"):
        unit, month = "q", 3 * (_ORDINALS.index(name) + 1 if name in _ORDINALS else read_number(name))
    elif name := parts.get("half"):
        unit, month = "h", 1 if name in ("1", "first", "上") else 7
    unit, day = ("d", read_number(parts["day"])) if "day" in parts else (unit, 1)
    written = parts.get("year", "").removesuffix(" year")
    if parts.get("shift") == "last":
        year = today.year - (month >= today.month)
    elif not written:
        begun = (month, day) <= (today.month, today.day) if unit in "dm" else None
        if begun is None:
            begun = _calendar(unit, date(today.year, month, 1)).first <= today
        year = today.year - (not begun)
    elif written in _SHIFTS:
        year = today.year + _SHIFTS[written]
    else:
        year = int(written) + (2000 if len(written) == 2 else 0)
    return _part(_calendar(unit, date(year, month, day)), parts.get("part"))


def _first_quarters(parts: dict[str, str], today: date) -> Period:
    last = _named(parts, today).last
    return Period(date(last.year, 1, 1), last)


def _part(month: Period, name: str | None) -> Period:
    if not name:
        return month
    first, last = _PARTS[name]
    days = [month.first + timedelta(day) for day in range(month.last.day)][first:last]
    return Period(days[0], days[-1])


def _weekend(parts: dict[str, str], today: date) -> Period:
    sunday = _calendar("w", today, _SHIFTS[parts.get("shift", "this" if today.weekday() > 4 else "last")]).last
    return Period(sunday - timedelta(1), sunday)


def _numbered_week(parts: dict[str, str], today: date) -> Period:
    (year, current, _), week = today.isocalendar(), int(parts["n"])
    return _calendar("w", date.fromisocalendar(int(parts.get("year", year - (week > current))), week, 1))


def _day_of_month(parts: dict[str, str], today: date) -> Period:
    month = _calendar("m", today, _SHIFTS[parts["shift"]]).first
    return _calendar("d", month.replace(day=read_number(parts["day"])))


_Resolve = Callable[[dict[str, str], date], Period]
_ENGLISH: tuple[tuple[str, _Resolve], ...] = (
    (r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)", _named),
    (r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d?)(?![-/]\d)", _named),
    (r"(?:^|(?<=\bin )|(?<=\bfor )|(?<=\bof )|(?<=\bsince )|fy ?)(?P<year>20\d\d)(?![-/.,]\d| ?[元块])", _named),
    (r"(?P<year>20\d\d)(?= (?:sales|revenue|orders|report))", _named),
    (r"(?:(?<=sales )|(?<=revenue )|(?<=orders )|(?<=report ))(?P<year>20\d\d)(?![-/.,]\d)", _named),
    (rf"(?P<shift>last) {_MONTH}", _named),
    (rf"{_PART}{_MONTH}{_YEAR}", _named),
    (rf"{_PART}(?P<shift>this|last) (?P<unit>month)", _relative),
    (r"(?:(?P<shift>last|this|next) )?weekend", _weekend),
    (r"week (?P<n>\d\d?)(?:,? (?:of )?(?P<year>20\d\d))?", _numbered_week),
    (rf"{_MONTH}\.?(?: {_DAY})?{_YEAR}", _named),
    (rf"{_DAY} (?:of )?{_MONTH}{_YEAR}", _named),
    (rf"(?:q|quarter )(?P<quarter>[1-4]){_YEAR}", _named),
    (r"(?P<year>20\d\d|last year)(?:'s)?[- ]?q(?P<quarter>[1-4])", _named),
    (rf"(?P<quarter>{'|'.join(_ORDINALS)}|[1-4])(?:st|nd|rd|th)? quarter{_YEAR}", _named),
    (rf"(?:h(?=[12])|(?=\w+ half))(?P<half>[12]|first|second)(?: half(?: of the year)?)?{_YEAR}", _named),
    (r"(?P<shift>today|yesterday|yday|tomorrow)(?:'?s)?", _relative),
    (rf"(?P<shift>this|current|last|previous|prev|prior|next) ?{_UNIT}(?:'?s)?", _relative),
    (r"(?:this|same) (?P<unit>week|month|quarter) last year", _a_year_ago),
    (rf"{_UNIT} before (?:last|yesterday)", _relative),
    (rf"(?:last|past|previous|recent) {_N} ?(?P<unit>d|days?|weeks?|months?|quarters?|years?)(?:'s?)?", _rolling),
    (rf"past {_UNIT}(?:'?s)?", _rolling),
    (rf"(?:{_N}|a) {_UNIT}s? ago", _ago),
    (r"(?P<unit>[wmqy])(?:td|(?:eek|onth|uarter|ear)[- ]to[- ]date)", _to_date),
    (rf"(?:(?P<shift>last|this|next) )?(?P<weekday>{'|'.join(_WEEKDAYS)})day(?:'s)?", _weekday),
)
_CHINESE: tuple[tuple[str, _Resolve], ...] = (
    (r"(?P<year>\d{4}|[今去前明]) ?年(?:度|全年)?", _named),
    (rf"{_ZH_YEAR}(?P<month>\d\d?|十[一二]?|[一二三四五六七八九]) ?月份?(?: ?{_ZH_DAY}|{_ZH_PART})?", _named),
    (rf"(?P<shift>上上|[上下本这])个?(?P<unit>月){_ZH_PART}", _relative),
    (r"(?:(?P<shift>上上|[上下本这])个?)?周末", _weekend),
    (r"(?:(?P<year>20\d\d) ?年)?第 ?(?P<n>\d\d?) ?周", _numbered_week),
    (rf"{_ZH_YEAR}(?:第? ?(?=.\s?季)|q)(?P<quarter>[1-4一二三四])(?: ?季度?)?", _named),
    (rf"{_ZH_YEAR}(?P<month>\d\d?)(?=[到至~-]\d\d?月)", _named),
    (rf"{_ZH_YEAR}(?P<half>[上下])半年", _named),
    (rf"{_ZH_YEAR}前(?P<quarter>[23二两三])季度", _first_quarters),
    (r"(?P<shift>大[前后]|[今昨前明后当本])[天日]", _relative),
    (r"(?P<shift>上上|[上下本这当])一?个?(?P<unit>周|星期|礼拜|月|季度?|年)份?内?(?!报(?![表告错]))", _relative),
    (rf"(?P<shift>上上|[上下本这])个?月{_ZH_DAY}", _day_of_month),
    (rf"(?:最近|过去的?|近|这(?!一)|前(?!一)) ?(?:{_ZH_N}|(?P<half>半)) ?个?{_ZH_UNIT}(?:以?内|以?来)?", _rolling),
    (rf"(?:{_ZH_N}|(?P<half>半)) ?个?{_ZH_UNIT}[以之]?内", _rolling),
    (rf"{_ZH_N} ?个?{_ZH_UNIT}(?<![\d一二三四五六七八九十]月)前", _ago),
    (r"去年的?[这本同]个?(?P<unit>周|星期|月|季度)", _a_year_ago),
    (r"(?P<unit>[年月])初(?:至今|以来|到现在)", _to_date),
    (r"(?:(?P<shift>上上|[上下本这])个?)?(?:周|星期|礼拜)(?P<weekday>[一二三四五六日天])(?![共下些])", _weekday),
)
_RULES = tuple(
    (
        re.compile(rf"(?<![a-z0-9])(?<![a-z0-9][-/_])(?:{pattern})(?![a-z0-9]|[-/_]\d{{3}}(?!\d[-/]))", re.ASCII),
        resolve,
        True,
    )
    for pattern, resolve in _ENGLISH
) + tuple((re.compile(rf"(?<![0-9]){pattern}", re.ASCII), resolve, False) for pattern, resolve in _CHINESE)

# Most messages name no period, and one search says so.
_HINT = re.compile(
    rf"\d{{4}}|[天日周期拜月季年]|day|week|wk|mo|quarter|qtr|year|yr|half|tomorrow|\b(?:[qh]\d|.td|\d+d|{'|'.join(_MONTHS)})"
)
_BEFORE_A_MONTH = re.compile(
    r"(?:^|\b(?:in|for|of|since|from|to|during|about|and|before|after|until|through|between) )$"
)
_THROUGH = re.compile(r" ?(?:\.\.+|-|~|to|through|thru|until|till|到|至) ?")
_RECURRING = re.compile(
    rf"(?P<weekday>(?:{'|'.join(_WEEKDAYS)})day|(?:周|星期|礼拜)[^末])"
    rf"|(?!.*(?:\d{{4}}|year|年|前|内|last))"
    rf"(?:.*\b{_MONTH}\b.*|q[1-4]|(?:\d|f|se|thir).* quarter|[第\d一二三四五六七八九十].*[月季].*)"
)
_REST_OF_MONTH = re.compile(r" ?(?:-|~|to|through|到|至) ?(\d\d?)(?:st|nd|rd|th|日|号)?(?![\d月a-z]| ?月)")
_UNTIL_NOW = re.compile(r"以来|至今|到现在|到目前|开始|起| (?:to date|until now|till now|onwards?)\b")
_OPENING = re.compile(r"(?:\b(?P<word>since|after|between|from) (?:the )?|[从自])$")
_AFTERWARDS = re.compile("[之以]后|后(?=的|$)")
_FRAME = re.compile(r"^(?:(?:in|for|on|during|over|from|of|the|all|whole) )+|(?: so far|的|期间|之间|[.。?!])+$")


def _single_periods(text: str, today: date) -> Iterator[FoundPeriod]:
    chinese = not text.isascii()
    for pattern, resolve, english in _RULES:
        for match in pattern.finditer(text) if english or chinese else ():
            start, end = match.span()
            if match[0] in ("may", "mar", "jan") and not (
                _BEFORE_A_MONTH.search(text, max(0, start - 9), start)
                and not text.startswith((" i ", " we ", " be "), end)
            ):
                continue
            try:
                yield FoundPeriod(start, end, resolve({k: v for k, v in match.groupdict().items() if v}, today))
            except (ValueError, OverflowError, KeyError):
                continue


def _widened(text: str, found: FoundPeriod, following: FoundPeriod | None, today: date) -> FoundPeriod:
    """Take in the rest of a range: "March to May", "March 1-15", "since Monday"."""
    start, end, period = found
    opening = _OPENING.search(text, max(0, start - 12), start)
    word = opening["word"] if opening else None
    opened = opening.start() if opening else start
    gap = text[end : following.start] if following else ""
    if following and (_THROUGH.fullmatch(gap) or (word == "between" and gap == " and ")):
        last, words = following.period.last, text[following.start : following.end]
        if recurring := _RECURRING.fullmatch(words):
            # An end with no week or year of its own is the first such after the start.
            horizon = period.first + timedelta(6 if recurring["weekday"] else 364)
            ends = (
                max((o.period.last for o in _single_periods(words, day)), default=last)
                for day in (period.first, horizon)
            )
            last = next((end for end in ends if end >= period.first), last)
        return FoundPeriod(opened, following.end, Period(period.first, last))
    rest = _REST_OF_MONTH.match(text, end)
    if rest and period.first == period.last and 0 < int(rest[1]) <= _calendar("m", period.first).last.day:
        return FoundPeriod(opened, rest.end(), Period(period.first, period.first.replace(day=int(rest[1]))))
    if ((later := _AFTERWARDS.match(text, end)) or word == "after") and period.last < today:
        return FoundPeriod(opened, later.end() if later else end, Period(period.last + timedelta(1), today))
    if (until := _UNTIL_NOW.match(text, end)) or word == "since":
        return FoundPeriod(opened, until.end() if until else end, Period(period.first, today))
    return found


def find_periods(text: str, today: date) -> list[FoundPeriod]:
    """The periods in lower-case, half-width text, from left to right."""
    if not _HINT.search(text):
        return []
    singles: list[FoundPeriod] = []
    for single in sorted(_single_periods(text, today), key=lambda found: (found.start, -found.end)):
        if not singles or single.start >= singles[-1].end:
            singles.append(single)
    periods: list[FoundPeriod] = []
    for single, following in zip(singles, [*singles[1:], None], strict=False):
        if not periods or single.start >= periods[-1].end:
            periods.append(_widened(text, single, following, today))
    return [found for found in periods if found.period.first <= found.period.last]


def period_before(period: Period, words: str) -> Period | None:
    """The day, week, month, quarter or year before this one. If `words` name one of these, it must be the same."""
    named = re.search(f"{_UNIT}|[天周月年]", words)
    units = _unit({"unit": named[0]}) if named else "dwmqy"
    return next((_calendar(unit, period.first, -1) for unit in units if _calendar(unit, period.first) == period), None)


@lru_cache(maxsize=256)
def parse_period(text: str, today: date) -> Period | None:
    """The period that the whole of `text` names."""
    words = " ".join(unicodedata.normalize("NFKC", text[:200]).lower().replace("’", "'").replace("–", "-").split())
    words = _FRAME.sub("", re.sub(r"(?<=[a-z])_(?=[a-z\d])|(?<=\d)_(?=[a-z])", " ", words))
    found = find_periods(words, today)
    return found[0].period if found and found[0][:2] == (0, len(words)) else None
