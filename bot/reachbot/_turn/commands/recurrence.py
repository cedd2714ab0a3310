"""Finds "every Monday at 9" or "每天早上九点" in a request, and tells a request to repeat from a mere mention."""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

from reachbot._types.number_words import read_number

Doubt: TypeAlias = Literal["time", "half", "day"]

_DAY_NAMES = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_ZH_DAYS = "日一二三四五六"
_DAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?s?\b"
_DAYS = rf"{_DAY}(?:(?:,? and |, ?| ?[&/-] ?| to | through ){_DAY})*"
_PART = "morning|afternoon|evening|night"
_COUNT = r"\d{1,4}|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_NTH = r"the (?P<day>\d\d?(?=st|nd|rd|th)|first|last)(?:st|nd|rd|th)?(?: day)?"
_EVERY = "(?:every|each)"
_ZH_N = r"\d{1,4}|[零一二两三四五六七八九十]{1,3}"
_ZH_WEEK = "(?:周|星期|礼拜)"
_ZH_PART = "凌晨|早上|早晨|上午|中午|下午|傍晚|晚上|夜里"
_ZH_DAY = r"(?:[一二三四五六日天]|[1-7](?![\d:]))(?![点次遍]|下(?!午))"


def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


_REPEATS = tuple(
    (kind, _compiled(pattern))
    for kind, pattern in (
        ("odd", rf"\b{_EVERY} (?:other|second|few|(?:{_COUNT})(?= (?:day|week|month|sec))) [a-z]+"),
        (
            "odd",
            rf"\b(?:{_EVERY} (?:quarter|year|fortnight|second)|(?:twice|\w+ times) (?:a|an|per) (?:hour|day|week))\b",
        ),
        ("odd", rf"\b(?:{_EVERY}|(?:on )?the) (?:first|second|third|last) {_DAY} of (?:{_EVERY}|the) month\b"),
        ("odd", rf"\b(?:{_EVERY} month|monthly),? on the \w+ {_DAY}"),
        ("odd", rf"每(?:隔 ?(?:{_ZH_N}|几)?|(?:{_ZH_N}|几)) ?个?(?:天|周|星期|月|秒钟?)|每个?(?:季度|年)"),
        ("minutes", rf"\b{_EVERY} (?:(?P<count>{_COUNT}) ?)?min(?:ute)?s?\b|\bevery (?P<half>half)(?: an)?[- ]hour\b"),
        ("minutes", rf"每隔? ?(?:(?P<count>{_ZH_N})? ?分钟|(?P<half>半)个?(?:小时|钟头))"),
        ("hours", rf"\b(?:{_EVERY} (?:(?P<count>{_COUNT}) ?)?(?:hour|hr)s?|hourly|once an hour)\b"),
        ("hours", rf"每隔? ?(?P<count>{_ZH_N})? ?个?(?:小时|钟头)"),
        ("weekdays", rf"\b(?:{_EVERY} (?:week|work(?:ing)? ?|business )day|(?:on )?weekdays)(?: (?P<part>{_PART}))?\b"),
        ("weekdays", "每个?工作日|^工作日(?:每天)?"),
        ("weekends", rf"\b(?:{_EVERY} weekend|on weekends)\b|每个?周末"),
        ("weekly", rf"\b(?:(?:{_EVERY} week|weekly),? on|{_EVERY}) (?P<days>{_DAYS})(?: (?P<part>{_PART}))?"),
        ("weekly", rf"\b(?:on )?(?=[a-z]+days\b)(?P<days>{_DAYS})"),
        ("weekly", rf"每个?(?:{_ZH_WEEK}的?)?{_ZH_WEEK}(?P<days>{_ZH_DAY}(?:[、,和及到至]?{_ZH_WEEK}?{_ZH_DAY})*)"),
        ("weekly", rf"\b(?:{_EVERY} week|weekly|once a week)\b|每个?{_ZH_WEEK}"),
        ("monthly", rf"\b(?:on )?{_NTH} of {_EVERY} month\b"),
        ("monthly", rf"\b(?:{_EVERY} month|monthly|once a month)\b(?:,? on {_NTH})?"),
        ("monthly", rf"每个?月的? ?(?:(?P<day>{_ZH_N}) ?[号日]|(?P<last>最后一天|月?[底末])|月?初|第一天)?"),
        ("daily", rf"\b(?:{_EVERY} ?day|daily|once a day|{_EVERY} (?P<part>{_PART}))\b"),
        ("daily", "每[天日]|每(?P<part>[早晚])上?"),
    )
)
_CLOCKS = tuple(
    map(
        _compiled,
        (
            rf"(?:\bat )?\b(?P<hour>{_COUNT})(?:[:.](?P<minute>\d\d))? ?(?P<part>[ap])\.?m\b\.?",
            rf"(?:\bat |@ ?)(?P<hour>{_COUNT})(?:[:.](?P<minute>\d\d))?\b(?: o'?clock)?"
            rf"(?: (?:in the|at) (?P<part>{_PART}))?",
            r"\bat (?P<part>noon|midnight)\b",
            rf"在?(?P<part>{_ZH_PART})? ?(?P<hour>{_ZH_N}) ?[点时]钟?(?:(?P<minute>半|[一三]刻|{_ZH_N})分?|整)?",
            rf"(?P<part>{_ZH_PART})? ?(?<![\d:])(?P<hour>\d\d?):(?P<minute>\d\d)(?![\d:])",
            rf"\bin the (?P<part>{_PART})\b",
            f"(?P<part>{_ZH_PART})",
        ),
    )
)
_USUAL_HOURS = {
    **dict.fromkeys(("", "a", "morning", "早", "早上", "早晨", "上午"), 9),
    **dict.fromkeys(("noon", "中午"), 12),
    **dict.fromkeys(("p", "afternoon", "下午"), 14),
    **dict.fromkeys(("evening", "傍晚"), 18),
    **dict.fromkeys(("night", "晚", "晚上", "夜里"), 20),
    **dict.fromkeys(("midnight", "凌晨"), 0),
}
_MINUTES = {"半": 30, "一刻": 15, "三刻": 45}

_OPENING = _compiled(
    r"^(?:(?:please|pls|hi|hey|and|from now on|(?:can|could|would|will) you|i(?:'d like| would like| want| need)"
    r"(?: you)?(?: to)?)\b|请你?|麻烦你?|帮我|以后|今后|从现在起|能不能|能否|可以|我[想要]+|都|[ ,:])+"
)
_CLOSING = _compiled(r"(?:\b(?:please|thanks|thank you)|谢谢|好吗|[吗吧 ,.?])+$")
_SCHEDULE_VERB = _compiled(r"^(?:(?:schedule|set up)\b|定时|自动) ?")
_DELIVERS = _compiled(
    r"^(?:send|e-?mail|post|tell|give|remind|notify|run|check|patrol)\b|发|推送|告诉|通知|提醒|巡检|一[次遍]"
)
_TO_ME = _compiled(r"^(?:send|give|post|tell) (?:me|us)\b|(?:给我)(?:发送?|推送)|(?:发送?|推送)给?我|告诉我")
_TO_ME_LAST = _compiled(r"^(?:send|post) (.+) (?:to me|here)$")
_CALLS_OFF = _compiled(
    r"^(?:stop|quit|don'?t|do not|no need to) (?:send|e-?mail|post|tell|giv|remind|notify|run|check)"
    "|^(?:不要|不用|别|停止|不再|取消).{0,4}(?:发|推送|提醒|通知)|^(?:取消|停止)的"
)
_STATEMENT = _compiled(
    r"^(?:the|an?|this|that|my|our|your|it|what|why|how|when|where|who|do|does|did|is|are|was|were|has|have)\b"
    r"|^(?:don'?t|never|not?|there)\b|^[不别我]"
    r"|\b(?:i|we|you|they|he|she|because|since|that|which|who|why|it(?:'s| is| [a-z]+s))\b"
    r"|我们|他|她|因为|为什么|是不是|多少|都[会要在有是]|总是|老是"
)
# "Sales for every month" and "每天的销售额" describe data.
_DESCRIBES_BEFORE = _compiled(r"(?:\b(?:for|of|in|by|from|per)|[的按])\s*$")
_DESCRIBES_AFTER = _compiled(r"'s|的")
_MORE_TIMING = _compiled(
    rf"\b(?:until|till|except|unless|only|if|starting|between|utc|gmt|[ecmp][sd]?t|cet|time|at (?:\d|half|quarter)"
    rf"|and \d|for (?:a|the next|{_COUNT}) (?:\d+ )?(?:day|week|month)s?)"
    r"(?![a-z-])|^(?:and|from)\b|\b(?:and|from \d+ to \d+|to \d\d?(?:[ap]m)?)$"
    rf"|除了|除外|为止|直到|如果|时间|时区|^[和到至、]|(?:{_ZH_N})点"
)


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
        text = _TO_ME_LAST.sub(r"show me \1", self.request)
        return _TO_ME.sub(lambda found: "show me" if found[0].isascii() else "看看", text, count=1)


class _UnclearError(Exception):
    def __init__(self, doubt: Doubt) -> None:
        self.doubt = doubt


def find_recurrence(text: str) -> Recurrence | None:
    """`text` is half-width. None unless it asks for something to be done again and again."""
    found = [(kind, match) for kind, pattern in _REPEATS if (match := pattern.search(text))]
    if not found:
        return None
    # In "the daily report every Monday", "daily" only names the report.
    kind, repeat = min(found, key=lambda each: (_names_a_thing(text, each[1]), each[1].start(), -each[1].end()))
    rest = _without(text, repeat)
    clock = next(filter(None, (pattern.search(rest) for pattern in _CLOCKS)), None)
    rest = _CLOSING.sub("", _OPENING.sub("", _without(rest, clock) if clock else rest))
    request = _SCHEDULE_VERB.sub("", rest)
    if _CALLS_OFF.search(request):
        return Recurrence(request, calls_off=True)
    if request == rest and (_STATEMENT.search(request) or not _asks_to_repeat(text, repeat, clock, request)):
        return None
    try:
        if kind == "odd" or _holds_more_timing(request):
            raise _UnclearError("time")
        return Recurrence(re.sub(r"一[次遍下份]", "", request), _cron(kind, _parts(repeat), _parts(clock)))
    except _UnclearError as unclear:
        return Recurrence(request, doubt=unclear.doubt)
    except ValueError:
        return Recurrence(request, doubt="time")


def _names_a_thing(text: str, repeat: re.Match[str]) -> bool:
    before, after = text[: repeat.start()], text[repeat.end() :]
    adjective = repeat[0].lower().endswith("ly") and before and re.match(r" (?!at |please)[A-Za-z]", after)
    modifies = repeat[0] == "每日" and before
    return bool(adjective or modifies or _DESCRIBES_BEFORE.search(before) or _DESCRIBES_AFTER.match(after))


def _asks_to_repeat(text: str, repeat: re.Match[str], clock: re.Match[str] | None, request: str) -> bool:
    timed = clock is not None and clock.groupdict().get("hour") is not None
    if clock and _DESCRIBES_AFTER.match(clock.string, clock.end()):
        return bool(_DELIVERS.search(clock.string[clock.end() :]))
    if _names_a_thing(text, repeat):
        return timed and bool(_DELIVERS.search(request))
    if timed:
        return True
    # "每月销售额" and "发我每月销售额" name figures, and so may "sales each month this year".
    if not repeat[0].isascii():
        return bool(_DELIVERS.search(text[repeat.end() :]))
    at_an_end = not (_OPENING.sub("", text[: repeat.start()]) and _CLOSING.sub("", text[repeat.end() :]))
    return bool(_DELIVERS.search(request)) or (repeat[0].lower().startswith("every") and bool(at_an_end or clock))


def _holds_more_timing(request: str) -> bool:
    repeats = (match for _, pattern in _REPEATS if (match := pattern.search(request)))
    clocks = (pattern.search(request) for pattern in _CLOCKS[:3])
    return bool(_MORE_TIMING.search(request)) or any(clocks) or not all(_names_a_thing(request, r) for r in repeats)


def _without(text: str, match: re.Match[str]) -> str:
    return (
        (" " if match[0].isascii() else "").join([text[: match.start()].strip(), text[match.end() :].strip()]).strip()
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
    weekdays = {"weekdays": "1,2,3,4,5", "weekends": "0,6", "weekly": _weekdays(repeat.get("days", "mon"))}
    return f"{minute} {hour} {_day_of_month(repeat) if kind == 'monthly' else '*'} * {weekdays.get(kind, '*')}"


def _time_of_day(parts: dict[str, str]) -> tuple[int, int]:
    part, written = parts.get("part", ""), parts.get("minute", "0")
    usual, minute = _USUAL_HOURS[part], _MINUTES.get(written) or read_number(written)
    hour = read_number(parts["hour"]) if "hour" in parts else usual
    if hour > 23 or minute > 59 or (usual >= 18 and (hour == 12 or hour < 5)):
        raise _UnclearError("time")
    if not part and 1 <= hour <= 6 and not parts["hour"].startswith("0"):
        raise _UnclearError("half")
    if hour == 12 and part in ("a", "凌晨"):
        return 0, minute
    afternoon = usual > 12 or (usual == 12 and hour < 6)
    return hour + 12 if afternoon and hour < 12 else hour, minute


def _weekdays(words: str) -> str:
    days: list[int] = []
    ranged = False
    for word in re.findall(rf"\b(?:{'|'.join(_DAY_NAMES)}|to\b|through)|[-到至{_ZH_DAYS}天1-7]", words):
        if word in ("to", "through", "-", "到", "至"):
            ranged = True
            continue
        names = _DAY_NAMES if word.isascii() else _ZH_DAYS
        day = int(word) % 7 if word.isdecimal() else 0 if word == "天" else names.index(word)
        days += [(days[-1] + step) % 7 for step in range((day - days[-1]) % 7 + 1)] if ranged else [day]
        ranged = False
    return ",".join(map(str, sorted(set(days))))


def _day_of_month(parts: dict[str, str]) -> str:
    written = parts.get("day", "first")
    if "last" in parts or written == "last":
        return "L"
    day = 1 if written == "first" else read_number(written)
    if not 1 <= day <= 28:
        raise _UnclearError("day")
    return str(day)
