from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reachbot._types.number_words import read_number
from reachbot._types.period_words import find_periods, parse_period
from reachbot._types.periods import Period

WEDNESDAY = date(2026, 11, 18)
PERIODS = {
    "2026-11-18..2026-11-18": [
        *("today", "Today's", "今天", "2026-11-18", "2026/11/18", "Nov 18th", "18 November", "11月18号"),
    ],
    "2026-11-17..2026-11-17": ["yesterday", "昨天", "tuesday", "last Tuesday", "周二", "1 day ago"],
    "2026-11-16..2026-11-16": ["the day before yesterday", "前天"],
    "2026-11-15..2026-11-15": ["大前天"],
    "2026-01-01..2026-09-30": ["前三季度", "今年前三季度"],
    "2026-11-16..2026-11-22": ["this week", "本周", "这个星期", "这礼拜"],
    "2026-11-09..2026-11-15": [
        "last week",
        " LAST  WEEK ",
        "last_week",
        "last week's",
        "上周",
        "上个星期",
        "a week ago",
    ],
    "2026-11-02..2026-11-08": ["the week before last", "上上周"],
    "2026-11-13..2026-11-13": ["last friday", "上周五"],
    "2026-11-12..2026-11-18": ["last 7 days", "the past week", "past seven days", "最近7天", "近一周", "七天内"],
    "2026-08-19..2026-11-18": ["last 3 months", "过去三个月"],
    "2026-05-19..2026-11-18": ["近半年"],
    "2026-11-18..2026-12-18": ["next 30 days", "the coming thirty days", "未来30天", "接下来一个月"],
    "2026-10-01..2026-10-31": [
        "last month",
        "上个月",
        "October",
        "in oct 2026",
        "2026-10",
        "十月份",
        "２０２６年１０月",
    ],
    "2025-12-01..2025-12-31": ["December", "12月", "去年12月", "december last year"],
    "2026-05-01..2026-05-31": ["may", "in May"],
    "2026-07-01..2026-09-30": [
        *("Q3", "q3 2026", "2026-Q3", "third quarter", "last quarter", "第三季度", "今年Q3", "上季度"),
    ],
    "2026-10-01..2026-12-31": ["Q4", "this quarter", "本季度"],
    "2025-07-01..2025-09-30": ["Q3 last year", "去年三季度", "25年Q3"],
    "2026-01-01..2026-06-30": ["H1", "first half of 2026", "上半年"],
    "2025-01-01..2025-12-31": ["2025", "last year", "去年", "2025年"],
    "2026-01-01..2026-11-18": ["YTD", "year to date", "since January", "今年以来", "年初至今"],
    "2026-03-01..2026-03-15": [
        *("2026-03-01..2026-03-15", "2026-03-01 to 2026-03-15", "March 1-15", "between March 1 and March 15"),
        *("3月1日到3月15日", "从3月1号到15号"),
    ],
    "2026-03-01..2026-05-31": ["from March to May", "3月至5月", "3到5月"],
    "2026-11-01..2026-11-30": ["Nov 1 to Nov 30", "11月1日至11月30日"],
    "2025-11-01..2025-11-30": ["last November", "same month last year", "去年这个月"],
    "2026-10-01..2026-10-07": ["first week of October", "the first week of last month", "10月第一周"],
    "2026-10-21..2026-10-31": ["10月下旬", "上个月下旬"],
    "2026-11-14..2026-11-15": ["last weekend", "the weekend", "上周末"],
    "2026-01-05..2026-01-11": ["week 2", "2026年第2周"],
    "2025-12-08..2025-12-14": ["week 50"],
    "2026-11-11..2026-11-18": ["after Nov 10", "11月10号以后"],
    "2025-12-01..2026-02-28": ["December to February"],
}


@pytest.mark.parametrize(("words", "days"), [(words, days) for days, ways in PERIODS.items() for words in ways])
def test_words_settle_to_days(words, days):
    assert str(parse_period(words, WEDNESDAY)) == days


@pytest.mark.parametrize(
    "words",
    [
        *("", "soon", "2026-02-30", "2026-13", "Q5", "2026-02-01..2026-01-01", "last 0 days", "last week or so"),
        "last 9999 years",
    ],
)
def test_what_is_no_period_settles_to_nothing(words):
    assert parse_period(words, WEDNESDAY) is None


@pytest.mark.parametrize(
    ("words", "days"),
    [
        ("上周一到周三", "2026-11-09..2026-11-11"),
        ("去年3月到5月", "2025-03-01..2025-05-31"),
        ("Q1 2025 to Q3", "2025-01-01..2025-09-30"),
        ("last week to November", "2026-11-09..2026-11-30"),
        ("March 2025 to last month", "2025-03-01..2026-10-31"),
    ],
)
def test_a_ranges_end_takes_its_week_or_year_from_the_start(words, days):
    assert str(parse_period(words, WEDNESDAY)) == days


def test_last_month_crosses_the_new_year_and_knows_leap_days():
    assert str(parse_period("last month", date(2027, 1, 31))) == "2026-12-01..2026-12-31"
    assert str(parse_period("last month", date(2028, 3, 31))) == "2028-02-01..2028-02-29"


@pytest.mark.parametrize(
    "text", ["may i see so-2025-00001", "you may refund 2025.50", "sku q3-100", "看下周报", "一共多少"]
)
def test_ordinary_words_and_codes_hold_no_period(text):
    assert find_periods(text, WEDNESDAY) == []


@pytest.mark.parametrize(
    ("text", "number"),
    [("两百", 200), ("两百五", 250), ("一百零五", 105), ("十五", 15), ("一万二", 12_000), ("三千零二十", 3020)],
)
def test_chinese_numerals(text, number):
    assert read_number(text) == number


@given(st.dates(), st.dates())
def test_a_settled_period_settles_to_itself(one, other):
    period = Period(min(one, other), max(one, other))
    assert parse_period(str(period), WEDNESDAY) == period


@given(
    st.lists(
        st.sampled_from([*"0129-. 年月日到近半上天周", "2026", "last ", "feb ", "to ", "q", "days", "since "]),
        max_size=9,
    )
)
def test_any_words_give_an_ordered_period_or_none(pieces):
    period = parse_period("".join(pieces), WEDNESDAY)
    assert period is None or period.first <= period.last
