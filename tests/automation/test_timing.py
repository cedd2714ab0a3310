from datetime import date, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reachbot._calls.scheduled.timing import Timing
from reachbot._turn.commands.recurrence import find_recurrence

ZONES = ("America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago", "Asia/Kolkata")


def runs(cron, zone, start, count):
    moment, timing = (
        datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone)).timestamp(),
        Timing(cron=cron, zone=zone),
    )
    return [datetime.fromtimestamp(moment := timing.after(moment), ZoneInfo(zone)) for _ in range(count)]


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2026-03-07 12:00", ["08 03:30 EDT", "09 02:30 EDT"]),
        ("30 1 * * *", "2026-10-31 12:00", ["01 01:30 EDT", "02 01:30 EST"]),
        ("30 2,3 * * *", "2026-03-07 12:00", ["08 03:30 EDT", "09 02:30 EDT"]),
        ("0 9 * * *", "2026-03-07 08:00", ["07 09:00 EST", "08 09:00 EDT"]),
        ("0 * * * *", "2026-11-01 00:30", ["01 01:00 EDT", "01 01:00 EST", "01 02:00 EST"]),
        ("0 * * * *", "2026-03-08 00:30", ["08 01:00 EST", "08 03:00 EDT", "08 04:00 EDT"]),
        ("0 * * * mon", "2026-03-07 12:00", ["09 00:00 EDT"]),
        ("0 9 L * *", "2028-02-01 00:00", ["29 09:00 EST", "31 09:00 EDT"]),
    ],
)
def test_a_change_of_the_clocks_neither_skips_nor_doubles_a_run(cron, start, expected):
    assert [f"{run:%d %H:%M %Z}" for run in runs(cron, "America/New_York", start, len(expected))] == expected


@settings(max_examples=40)
@given(
    st.sampled_from(ZONES),
    st.integers(0, 4),
    st.sampled_from([0, 15, 30, 59]),
    st.sampled_from(["03-06", "03-27", "04-03", "09-04", "10-02", "10-23", "10-30"]),
)
def test_a_daily_schedule_runs_once_on_each_day(zone, hour, minute, start):
    days = [date.toordinal(run) for run in runs(f"{minute} {hour} * * *", zone, f"2026-{start} 12:00", 4)]
    assert [later - earlier for earlier, later in pairwise(days)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("text", "cron", "request_"),
    [
        ("send me the report every Monday at 9", "0 9 * * 1", "send me the report"),
        ("send me the report every Monday", "0 9 * * 1", "send me the report"),
        ("Every Friday at 5:30pm, show me this week's sales", "30 17 * * 5", "show me this week's sales"),
        ("can you send me sales at 8 am every weekday please", "0 8 * * 1,2,3,4,5", "send me sales"),
        ("I'd like sales every Mon, Wed and Fri at noon", "0 12 * * 1,3,5", "sales"),
        ("send sales every Friday to Monday at 12am", "0 0 * * 0,1,5,6", "send sales"),
        ("send me sales on Tuesdays at 14:00", "0 14 * * 2", "send me sales"),
        ("send me sales every evening at 6", "0 18 * * *", "send me sales"),
        ("send me the daily report every Sunday", "0 9 * * 0", "send me the daily report"),
        ("send me the weekly report daily at 10", "0 10 * * *", "send me the weekly report"),
        ("send me last month's sales on the 2nd of every month", "0 9 2 * *", "send me last month's sales"),
        ("send me sales monthly on the last day at 11 p.m.", "0 23 L * *", "send me sales"),
        ("check the printer hourly", "0 * * * *", "check the printer"),
        ("check the printer every 15 minutes", "*/15 * * * *", "check the printer"),
        ("check the printer every two hours", "0 */2 * * *", "check the printer"),
        ("schedule the sales report every day at 03:00", "0 3 * * *", "the sales report"),
        ("pay 5 on B-1 every day", "0 9 * * *", "pay 5 on B-1"),
        ("每天早上九点发我昨天的销售额", "0 9 * * *", "发我昨天的销售额"),
        ("请每周一、周四下午三点半把销售报表发给我", "30 15 * * 1,4", "把销售报表发给我"),
        ("每周三9点发我销售额", "0 9 * * 3", "发我销售额"),
        ("每周一九点发我上周销售额", "0 9 * * 1", "发我上周销售额"),
        ("每周一到周五 8:15 发我销售额", "15 8 * * 1,2,3,4,5", "发我销售额"),
        ("每个工作日晚上8点,发我今天的销售额", "0 20 * * 1,2,3,4,5", "发我今天的销售额"),
        ("每星期天中午发我销售额", "0 12 * * 0", "发我销售额"),
        ("每月15号上午十点一刻发我销售额", "15 10 15 * *", "发我销售额"),
        ("每月底发我本月销售额", "0 9 L * *", "发我本月销售额"),
        ("每晚十点巡检服务", "0 22 * * *", "巡检服务"),
        ("每半小时检查一次打印机", "*/30 * * * *", "检查打印机"),
        ("每周五下午4点发我本周销售额", "0 16 * * 5", "发我本周销售额"),
    ],
)
def test_a_recurrence_is_read_as_people_write_it(text, cron, request_):
    found = find_recurrence(text)
    assert (found.cron, found.request) == (cron, request_)


@pytest.mark.parametrize(
    "text",
    [
        "show me every order",
        "send me the daily sales report",
        "show me sales daily",
        "give me the sales for every month",
        "send me every month's sales",
        "the printer crashes every day at 9",
        "restart the printer, it crashes every Monday",
        "do we ship every day",
        "I ask every day: where is SO-2025-00001",
        "cancel SO-2025-00001 because they call every hour",
        "don't worry, every day is fine",
        "send me the report on Monday",
        "show me sales every month this year",
        "sales each month",
        "search the logs for daily job at 03:00",
        "cancel the report you send every Monday",
        "查一下每天九点的错误日志",
        "每天的销售额",
        "发我每月销售额",
        "把每日报表发给我",
        "打印机每天九点都会坏",
        "我每天九点上班",
        "每天销售额是多少",
    ],
)
def test_a_mere_mention_is_no_recurrence(text):
    assert find_recurrence(text) is None


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("send me sales every day at 3", "half"),
        ("每天三点发我销售额", "half"),
        ("send me sales on the 31st of every month", "day"),
        ("send me sales every other Monday", "time"),
        ("send me sales every 2 weeks", "time"),
        ("send me sales twice a day", "time"),
        ("send me sales every day at 9 and 17", "time"),
        ("send me sales every day at 9am and 5pm", "time"),
        ("send me sales every day at 25", "time"),
        ("send me sales every day at 9 EST", "time"),
        ("send me sales every day until March", "time"),
        ("send me sales every day except Sunday", "time"),
        ("send me sales every hour on weekdays", "time"),
        ("send me sales every 7 minutes", "time"),
        ("send me sales every 0 minutes", "time"),
        ("send me sales on the first Monday of every month", "time"),
        ("send me sales every month on the first Monday", "time"),
        ("每两周发我销售额", "time"),
        ("每天九点和十八点发我销售额", "time"),
        ("每天晚上十二点发我销售额", "time"),
    ],
)
def test_what_cannot_be_kept_exactly_is_asked_about(text, doubt):
    assert find_recurrence(text).doubt == doubt


@given(
    st.lists(
        st.sampled_from(
            ["send me ", "every ", "Mon", "day ", "at ", "0", "12", "-", "to ", *"每周天月一到十点半号发晚 :"]
        )
    )
)
def test_whatever_is_read_as_a_recurrence_has_a_next_run(words):
    found = find_recurrence("".join(words))
    if found and found.cron:
        assert Timing(cron=found.cron, zone="UTC").after(0) > 0


@pytest.mark.parametrize(
    ("text", "cron", "lookup"),
    [
        ("send me a daily sales report", "0 9 * * *", "show me a sales report"),
        ("please give me a weekly list of pending orders", "0 9 * * 1", "show me a list of pending orders"),
        ("给我发一份每日销售报表", "0 9 * * *", "看看销售报表"),
        ("send me the sales report every twenty minutes", "*/20 * * * *", "show me the sales report"),
    ],
)
def test_to_order_a_daily_report_is_to_schedule_its_read(text, cron, lookup):
    found = find_recurrence(text)
    assert (found.cron, found.as_lookup) == (cron, lookup)
