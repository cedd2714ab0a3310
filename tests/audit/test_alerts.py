import time
from itertools import pairwise

import pytest

from reachbot._audit.entries import Entry
from reachbot._audit.stats import hourly
from reachbot._config.loader import InvalidConfigError, load_config
from reachbot._runtime.alerts import tally
from reachbot._runtime.runtime import open_runtime
from tests.audit.helpers import call, leased, write
from tests.desk import config
from tests.harness import Clock, running_bot, until

FAULT = call(status="timeout", fault=True)


def turn(seconds, **detail):
    return Entry(kind="turn", status="resolved", latency_ms=seconds and seconds * 1000, detail=detail)


@pytest.fixture
async def after(tmp_path, desk, store, acme):
    """Write entries, let seconds pass, and return the alerts that this adds."""
    (tmp_path / "reach.yaml").write_text(config())
    clock, seen = Clock(), []
    async with open_runtime(load_config(tmp_path / "reach.yaml"), store, clock=clock) as runtime:

        async def step(*entries, seconds=0):
            await write(acme, *entries)
            clock.ahead += seconds
            async with leased(acme) as lease:
                await tally(runtime.assistant("acme"), lease)
            events = [Entry.model_validate_json(each.body) for each in await acme.read("audit", tags=["kind:event"])]
            new, seen[:] = events[len(seen) :], events
            return [(each.status, each.tool or each.code, each.detail["value"]) for each in new]

        yield step


async def test_a_failing_tool_alerts_once_and_recovers_once(after):
    assert await after(*[call()] * 9, FAULT) == []
    assert await after(FAULT) == [("alert", "orders.get", "81%")]
    assert await after(FAULT) == []
    assert await after(*[call()] * 18) == []
    assert await after(FAULT, seconds=31) == []
    assert await after(*[call()] * 19) == []
    assert await after(seconds=31) == [("recovered", "orders.get", "92%")]
    assert await after(call(), seconds=31) == []


async def test_refusals_denials_and_a_few_faults_raise_nothing(after):
    refusals = [call(status="error", code="NOT_FOUND"), call(status="denied"), call(status="pending")] * 20
    assert await after(*refusals, *[call("rare", "error", fault=True)] * 9) == []


async def test_faults_from_before_the_window_raise_nothing(after):
    assert await after(*[FAULT] * 9) == []
    assert await after(*[FAULT] * 20, seconds=400) == []


async def test_silence_is_no_recovery(after):
    assert await after(*[FAULT] * 10) == [("alert", "orders.get", "0%")]
    assert await after(seconds=400) == await after(seconds=400) == []


async def test_slow_replies_alert_and_recover(after):
    assert await after(*[turn(5)] * 10) == []
    assert await after(turn(16)) == [("alert", "reply_time", "6")]
    assert await after(*[turn(1)] * 14) == []
    assert await after(seconds=31) == [("recovered", "reply_time", "3.2")]


async def test_hours_sum_each_entry_once(after, acme):
    await after(turn(2, tokens=100, cost=0.5), turn(None, tokens=20), call(), call(status="error"), FAULT)
    await after(*[call("other")] * 600, call(status="denied"), turn(1))
    await after()
    hours = await hourly(acme, now=time.time(), hours=24)
    assert [later.start - earlier.start for earlier, later in pairwise(hours)] == [3600] * 23
    sums = [sum(getattr(hour, name) for hour in hours) for name in ("turns", "reply_seconds", "tokens", "cost")]
    assert sums == [2, 3, 120, 0.5]
    assert (sum(hour.calls for hour in hours), sum(hour.failures for hour in hours)) == (603, 1)
    assert [hour.tools["orders.get"] for hour in hours if "orders.get" in hour.tools] == [(3, 1)]


@pytest.mark.parametrize(("notify", "told", "not_told"), [("[]", "erin", "bob"), ("bob", "bob", "erin")])
async def test_two_replicas_tell_the_right_people_once(tmp_path, desk, notify, told, not_told):
    text = config(more=f"alerts: {{min_calls: 3, tool_success: 50%, notify: {notify}}}", top="server: {lease: 2s}")
    async with running_bot(tmp_path, text) as one, running_bot(tmp_path) as two:
        await write(one.assistant.store, FAULT, FAULT)
        await write(two.assistant.store, FAULT)
        await two.heard(told, "succeeded in 0% of its last 3 calls")
        await write(one.assistant.store, *[call()] * 7)

        async def recovered():
            one.clock.ahead = two.clock.ahead = min(one.clock.ahead + 2, 200)
            await write(one.assistant.store, Entry(kind="admin", status="tick"))
            return await one.audit("status:recovered")

        await until(recovered)
        replies = [reply["text"] for reply in (await one.replies(told))["replies"]]
        assert [text.split()[0] for text in replies] == ["Alert", "Recovered"]
        assert (await one.replies(not_told))["replies"] == []


@pytest.mark.parametrize(
    ("alerts", "problem"),
    [
        ("{notify: [alise]}", "alise is neither a user nor a destination with a chat; did you mean alice"),
        ("{notify: mail}", "mail is neither"),
        ("{tool_success: 90}", "write a share such as 90%"),
    ],
)
def test_alerts_that_could_not_work_are_a_config_error(tmp_path, alerts, problem):
    (tmp_path / "reach.yaml").write_text(
        config(more=f"destinations: {{mail: {{email: a@b.example}}}}\nalerts: {alerts}")
    )
    with pytest.raises(InvalidConfigError, match=problem):
        load_config(tmp_path / "reach.yaml")
