"""Values are written out as people write them, and must be read back whole."""

import random
from datetime import date, timedelta

import pytest

from reachbot._types.number_words import find_numbers
from reachbot._types.period_words import find_periods, find_unclear_periods, parse_period
from reachbot._types.periods import Period
from tests.intent.chat import A

TODAY = date(2026, 11, 18)
SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()  # noqa: SIM905
TENS = ["", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]


def english(number, rng, mixed=False):
    for size, name in ((10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if number >= size:
            times, rest = divmod(number, size)
            tail = f"{rng.choice([' ', ' and ']) if rest < 100 else ' '}{english(rest, rng, mixed)}" if rest else ""
            return f"{english(times, rng, mixed)} {name}{tail}"
    if mixed and rng.random() < 0.5:
        return str(number)
    if number < 20:
        return SMALL[number]
    return TENS[number // 10] + (rng.choice(" -") + SMALL[number % 10] if number % 10 else "")


def chinese(number, rng, mixed=False, last=True):
    for size, name in ((10_000, "万"), (1000, "千"), (100, "百"), (10, "十")):
        if number >= size:
            times, rest = divmod(number, size)
            head = "两" if times == 2 and size > 10 and rng.random() < 0.5 else chinese(times, rng, mixed, False)
            if last and rest and rest % (size // 10) == 0 and rng.random() < 0.5:
                return head + name + chinese(rest // (size // 10), rng, mixed)
            return head + name + ("零" * (rest < size // 10) + chinese(rest, rng, mixed, last) if rest else "")
    return str(number) if mixed and rng.random() < 0.5 else "零一二三四五六七八九"[number]


def some_number(rng, most=7):
    digits = rng.randint(1, most)
    return int(str(rng.randint(1, 9)) + "".join(rng.choice("000123456789") for _ in range(digits - 1)))


def sums(rng):
    number, cents = some_number(rng), rng.randint(1, 99)
    mixed = rng.random() < 0.5
    yield english(number, rng, mixed), number
    yield chinese(number, rng, mixed) + rng.choice(["", "元", "块", "块钱"]), number
    yield f"${number:,}.{cents:02}", (number * 100 + cents) / 100
    yield f"{english(number, rng, mixed)} dollars and {english(cents, rng, mixed)} cents", (number * 100 + cents) / 100
    yield f"{cents / 10}{rng.choice(['k', ' grand', ' thousand', '千'])}", cents * 100
    tenths, hundredths = divmod(cents, 10)
    change = f"{chinese(tenths, rng, mixed)}毛" if tenths else "零"
    change += f"{chinese(hundredths, rng, mixed)}分" if hundredths else ""
    yield f"{chinese(number, rng, mixed)}块{change}", (number * 100 + cents) / 100
    yield f"{chinese(number, rng, mixed)}块{chinese(cents % 9 + 1, rng, mixed)}", (number * 10 + cents % 9 + 1) / 10


def test_generated_sums_are_read_whole():
    rng = random.Random(1)
    for words, value in (each for _ in range(500) for each in sums(rng)):
        assert [number[:3] for number in find_numbers(f"pay {words} now")] == [(4, 4 + len(words), value)], words


def test_generated_sums_reach_the_call(chat):
    rng = random.Random(2)
    for words, value in (each for _ in range(25) for each in sums(rng)):
        text = f"refund {words} on {A}" if words.isascii() else f"给{A}退款{words}"
        assert chat.calls(text) == [("orders.refund", {"order_id": A, "amount": value})] or words == "one", text


@pytest.mark.parametrize(
    ("words", "value"),
    [
        *(("5 hundred", 500), ("2 grand", 2000), ("a hundred and five", 105), ("fifteen hundred", 1500)),
        *(("five dollars fifty", 5.5), ("two point five", 2.5), ("50 cents", 0.5), ("2000", 2000)),
        *(("2百5", 250), ("1万2", 12_000), ("5毛", 0.5), ("50分", 0.5), ("三块五", 3.5), ("十二点五元", 12.5)),
    ],
)
def test_a_sum_as_it_is_spoken(chat, words, value):
    text = f"refund {words} on {A}" if words.isascii() else f"{A}退款{words}"
    assert chat.calls(text) == [("orders.refund", {"order_id": A, "amount": value})]


@pytest.mark.parametrize(
    "words",
    [
        *("a few hundred", "two fifty", "2 or 3 hundred", "two and a half thousand", "2 grand 5", "50ish", "12,50"),
        *("一两百块", "二三十元", "一百多块", "几百", "十几块", "两到三百", "1万25", "五十左右", "三四块"),
    ],
)
def test_a_range_or_an_unreadable_sum_is_asked_about(chat, words):
    assert [number[:3] for number in find_numbers(words)] == [(0, len(words), None)]
    assert chat.asked(f"refund {words} on {A}" if words.isascii() else f"{A}退款{words}") == ("orders.refund", "amount")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        *(
            ("between one hundred and two hundred", [100, 200]),
            ("20 dollars 3 times", [20, 3]),
            ("100到200", [100, 200]),
        ),
        *(("customer 3m, so-2025-00001, 2026-03-01", []), ("the other one, someone", []), ("看一下万达一共多少", [])),
    ],
)
def test_where_one_number_ends(text, values):
    assert [number.value for number in find_numbers(text)] == values


def periods(rng):
    count, mixed = rng.randint(2, 400), rng.random() < 0.3
    ago = TODAY - timedelta(count)
    for words in (f"{english(count, rng, mixed)} days ago", f"{chinese(count, rng, mixed)}天前"):
        yield words, Period(ago, ago)
    for words in (f"last {english(count, rng, mixed)} days", f"最近{chinese(count, rng, mixed)}天"):
        yield words, Period(ago + timedelta(1), TODAY)
    first = date(1990, 1, 1) + timedelta(rng.randrange(12_000))
    last = first + timedelta(rng.randrange(300))
    for written in ("{0}", "{0:%B} {0.day}, {0.year}", "{0.day} {0:%b} {0.year}"):
        start, end = written.format(first), written.format(last)
        yield rng.choice([f"between {start} and {end}", f"from {start} to {end}"]), Period(first, last)
        yield f"since {start}", Period(first, TODAY)
        yield f"before {start}", Period(date(1900, 1, 1), first - timedelta(1))
    yield f"{first:%B} {first.day} to {last:%B} {last.day}, {last.year}", Period(first, last)
    start, end = (
        f"{day.year}年{chinese(day.month, rng).removeprefix('一' * (day.month > 9))}月{day.day}日"
        for day in (first, last)
    )
    yield rng.choice([f"从{start}到{end}", f"{start}和{end}之间"]), Period(first, last)
    yield f"{start}以来", Period(first, TODAY)
    yield f"{start}之前", Period(date(1900, 1, 1), first - timedelta(1))
    year, quarter = first.year, rng.randint(1, 3)
    for words in (f"in {year}", f"{year}年", "".join("〇一二三四五六七八九"[int(digit)] for digit in str(year)) + "年"):
        yield words, Period(date(year, 1, 1), date(year, 12, 31))
    for words in (f"between {year} and {year + 2}", f"{year}-{year + 2}", f"{year}到{year + 2}年"):
        yield words, Period(date(year, 1, 1), date(year + 2, 12, 31))
    for words in (f"Q{quarter} {year}", f"{year} q{quarter}", f"{year}年第{chinese(quarter, rng)}季度"):
        yield words, Period(date(year, 3 * quarter - 2, 1), date(year, 3 * quarter + 1, 1) - timedelta(1))
    for words in (f"first half of {year}", f"{year}年上半年", f"first six months of {year}", f"{year}年前6个月"):
        yield words, Period(date(year, 1, 1), date(year, 6, 30))


def test_generated_periods_are_read_whole():
    rng = random.Random(3)
    for words, period in (each for _ in range(60) for each in periods(rng)):
        assert parse_period(words, TODAY) == period, words
        assert [found.period for found in find_periods(f"sales {words.lower()} please", TODAY)] == [period], words


@pytest.mark.parametrize(
    "words",
    [
        *("1.5 months ago", "a few days ago", "2-3 weeks ago", "two or three days ago", "a year and a half ago"),
        *("last few weeks", "late october", "february 30", "more than 3 days ago", "3/4/1997"),
        *("最近两三天", "三四天前", "一个半月前", "最近十几天", "1.5个月前", "上月底", "13月"),
    ],
)
def test_a_range_or_an_unreadable_period_is_asked_about(chat, words):
    assert (find_periods(words, TODAY), find_unclear_periods(words, TODAY)) == ([], [(0, len(words))])
    assert chat.asked(f"sales {words}" if words.isascii() else f"{words}的销售额") == ("reports.sales", "period")


@pytest.mark.parametrize("words", ["2 lakh", "5 hundered", "50 kronor", "half of 100", "百分之50", "三分之一"])
def test_a_sum_is_not_made_from_part_of_a_phrase(chat, words):
    assert chat.asked(f"refund {words} on {A}" if words.isascii() else f"{A}退款{words}") == ("orders.refund", "amount")


def test_a_period_within_another_is_not_two(chat):
    assert chat.asked("sales last 2 weeks of October") == ("reports.sales", "period")
