import asyncio
import re
from datetime import UTC, datetime, timedelta

import pytest

from reachbot._calls.scheduled import scheduling
from reachbot._config.loader import InvalidConfigError
from reachbot._config.problems import ConfigError
from reachbot._store.protocol import Commit, Put
from reachbot._types.origin import personal_prefix
from reachbot.testing import eventually
from tests.automation.company import SECRET, bring_forward, company, idle, said_to, stored, traced
from tests.fakes.slack import GROUP, FakeSlack
from tests.harness import running_bot, until
from tests.servers.redis import RedisServer

DAILY = "send me yesterday's takings every day at 9"
TAKINGS = "schedules: {takings: {every: 1h, run_as: alice, tool: shop.takings}}"


@pytest.fixture
async def bot(tmp_path):
    async with running_bot(tmp_path, company(tmp_path)) as bot:
        yield bot


def day(bot, offset):
    return (datetime.fromtimestamp(bot.clock(), UTC) + timedelta(offset)).date()


async def test_a_schedule_is_confirmed_survives_a_restart_and_keeps_its_period_relative(tmp_path):
    waived = "guard: [{tools: ['*'], confirm: false}]"
    async with running_bot(tmp_path, company(tmp_path, waived)) as bot:
        asked = await bot.say("alice", DAILY)
        assert "every day at 09:00" in asked.text and await stored(bot, "alice") == []
        assert (await bot.decide("carol", asked.confirmation)).status == 403
        assert "is set" in (await bot.decide("alice", asked.confirmation)).text
        await bot.do("alice", "send me the rota for today every day at 8")
        assert traced(tmp_path) == []
    async with running_bot(tmp_path) as bot:
        bot.clock.ahead = -5 * 86400
        await bring_forward(bot, "alice")
        await bot.heard("alice", f"Takings of {day(bot, -1)}..")
        await bot.heard("alice", f"Rota of {day(bot, 0)}.")
        assert traced(tmp_path) == ["takings"]


async def test_people_list_and_cancel_only_their_own(bot, tmp_path):
    code = re.search(r"定时任务 (\w+)", (await bot.do("alice", "每天早上九点发我昨天的营业额")).text)[1]
    assert code in (await bot.say("alice", "定时任务")).text
    assert code in (await bot.say("alice", "stop sending me the takings every day")).text
    assert code not in (await bot.say("carol", "schedules")).text
    assert "no schedule" in (await bot.say("carol", f"cancel schedule {code}")).text
    assert "is cancelled" in (await bot.say("alice", f"cancel {code.lower()}")).text
    assert await stored(bot, "alice") == []


async def test_a_missing_argument_is_asked_for_and_the_answer_runs_nothing(bot, tmp_path):
    assert (await bot.say("bob", "look up a bill every Friday at 10")).confirmation is None
    assert "every Friday at 10:00" in (await bot.say("bob", "B-4")).text
    assert traced(tmp_path) == []
    assert (await bot.say("bob", "show bill B-5")).calls == [("shop.bill", "ok")]


async def test_limits_and_permissions_refuse_before_any_card(bot, monkeypatch):
    monkeypatch.setattr(scheduling, "MOST_SCHEDULES", 2)
    await bot.do("alice", DAILY)
    for user, text, reason in (
        ("bob", DAILY, "permission"),
        ("alice", DAILY, "already have"),
        ("alice", "send me the takings every minute", "5 minutes"),
        ("alice", "send me the takings every day at 3", '"am" or "pm"'),
        ("alice", "send me a zebra every day", "What should I do"),
    ):
        answer = await bot.say(user, text)
        assert reason in answer.text and not answer.confirmation
    cards = [(await bot.say("alice", f"send me the takings every day at {hour}")).confirmation for hour in (10, 11)]
    assert [(await bot.decide("alice", card)).calls[0][1] for card in cards] == ["ok", "error"]


async def test_a_rule_can_forbid_making_schedules(tmp_path):
    async with running_bot(tmp_path, company(tmp_path, "guard: [{tools: [schedules.create], deny: true}]")) as bot:
        assert (await bot.say("alice", DAILY)).calls == [("schedules.create", "denied")]


async def test_a_schedule_ends_with_its_owners_permission_and_says_so(bot, tmp_path):
    await bot.do("alice", DAILY)
    await bot.edit("Alice, roles: [clerk]", "Alice, roles: [guest]")
    await bring_forward(bot, "alice")
    await bot.heard("alice", "has stopped")
    assert (await stored(bot, "alice"), traced(tmp_path)) == ([], [])


async def test_an_erased_persons_schedule_ends_without_a_word(bot, tmp_path):
    await bot.do("alice", DAILY)
    (schedule,), commit, store = await stored(bot, "alice"), Commit(), bot.assistant.store
    waiting, schedule.due = await store.backlog("timers"), bot.clock()
    schedule.arm(commit)
    commit.puts = [Put(record.key, None, None) for record in await store.list(personal_prefix("alice"))]
    await store.commit(commit)

    async def fired():
        return await store.backlog("timers") == waiting and await idle(bot)

    await until(fired)
    assert (await said_to(bot, "alice"), traced(tmp_path)) == ([], [])


async def test_a_scheduled_write_waits_for_a_click_unless_the_file_waives_it(tmp_path):
    async with running_bot(tmp_path, company(tmp_path, "guard: []")) as bot:
        await bot.do("alice", "pay 5 on B-1 every day at 9")
        await bring_forward(bot, "alice")
        assert traced(tmp_path) == []
        await bot.decide("alice", (await bot.heard("alice", "Pay 5 on B-1?"))["confirmation"]["id"])
        assert traced(tmp_path) == ["paid 5 on B-1"]
        await bot.edit("guard: []", "guard: [{tools: [shop.pay], confirm: false}]")
        await bring_forward(bot, "alice")
        await until(lambda: traced(tmp_path) == ["paid 5 on B-1"] * 2)


async def test_downtime_is_made_up_for_by_one_run_unless_the_next_is_near(tmp_path):
    async with running_bot(tmp_path, company(tmp_path, TAKINGS)) as bot:
        await bring_forward(bot, late=30 * 86400)
        assert traced(tmp_path) == ["takings"]
        assert (await stored(bot))[0].due > bot.clock() + 3000
        await bring_forward(bot, late=3500)
        assert traced(tmp_path) == ["takings"]


async def test_a_configured_schedule_pauses_once_and_resumes_with_its_permission(tmp_path):
    async with running_bot(tmp_path, company(tmp_path, TAKINGS)) as bot:
        await bot.edit("Alice, roles: [clerk]", "Alice, roles: [guest]")
        await bring_forward(bot)
        await bring_forward(bot)
        assert [len(await said_to(bot, user)) for user in ("alice", "erin")] == [1, 1]
        assert "only an admin" in (await bot.say("alice", "cancel schedule takings")).text
        await bot.edit("Alice, roles: [guest]", "Alice, roles: [clerk]")
        await bring_forward(bot)
        assert traced(tmp_path) == ["takings"]


async def test_replicas_follow_edits_and_run_each_occasion_once(tmp_path):
    with RedisServer() as redis:
        config = company(tmp_path, TAKINGS, store=redis.url)
        async with running_bot(tmp_path, config) as first, running_bot(tmp_path) as second:
            for _ in range(3):
                await bring_forward(first)
            assert traced(tmp_path) == ["takings"] * 3

            await first.edit(TAKINGS, "schedules: {bill: {every: 1s, run_as: bob, tool: shop.bill, args: {bill: B-1}}}")
            await second.edit("B-1", "B-1")
            await first.heard("bob", "Bill B-1")
            await first.edit("every: 1s", "cron: '0 0 1 1 *'")
            await second.edit("B-1", "B-1")

            async def changed():
                return (await stored(first))[0].plan.timing.cron

            assert await until(changed) == "0 0 1 1 *"
            assert [each.name for each in await stored(second)] == ["bill"]


async def test_slow_runs_make_no_timer_late(tmp_path):
    slow = ", ".join(f"s{number}: {{every: 1s, run_as: erin, tool: shop.slow}}" for number in range(60))
    config = company(tmp_path, f"schedules: {{{slow}}}", "retention: {confirmations: 100ms}")
    async with running_bot(tmp_path, config) as bot:
        await until(lambda: len(traced(tmp_path)) >= 50)
        await bot.say("alice", "pay 5 on B-1")
        await until(lambda: bot.audit("status:aborted"))
        (tmp_path / "go").touch()


async def test_a_destination_is_a_group_and_the_patrols_card_goes_to_its_owner(tmp_path):
    async with FakeSlack() as slack:
        erin = slack.account("erin")
        config = company(
            tmp_path,
            f"destinations: {{team: {{channel: slack, chat: {GROUP}}}}}",
            "guard: [{tools: [shop.takings], private: true}, {tools: [ops.restart], confirm: false}]",
            "schedules:",
            "  patrol: {every: 1h, run_as: erin, tool: ops.patrol, to: team}",
            "  takings: {every: 1h, run_as: alice, tool: shop.takings, to: team}",
            channels={"slack": slack.settings},
            domains=", ops: {services: {web: {file: up, restart: [touch, up]}}, cpu_percent: 100, memory_percent: 100}",
        ).replace("Erin,", f"Erin, accounts: {{slack: {erin}}},")
        async with running_bot(tmp_path, config) as bot:
            await slack.connect(f"{bot.url}/hooks/acme/slack")
            await bring_forward(bot)
            await bring_forward(bot)
            await bot.heard("alice", "has stopped")
            (card,) = await eventually(lambda: slack.seen_in(slack.direct_chat(erin), "card"))
            assert not (tmp_path / "up").exists()
            await slack.click(erin, card, "Confirm")
            await eventually(lambda: len(slack.seen_in(GROUP)) > 1 and not card.buttons)
            down, restarted = slack.seen_in(GROUP)
            assert "web is down" in down.text and "healthy now" in restarted.text
            assert traced(tmp_path) == []


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("schedules: {a: {every: 1h, run_as: alise, tool: shop.takings}}", "did you mean alice"),
        ("schedules: {a: {every: 1h, run_as: alice, tool: shop.taking}}", "did you mean shop.takings"),
        ("schedules: {a: {every: 1h, run_as: alice, tool: schedules.create}}", "there is no tool"),
        ("schedules: {a: {every: 1h, run_as: alice, tool: shop.takings, to: team}}", "no destination team"),
        ("schedules: {a: {every: 1h, run_as: alice, tool: shop.takings, to: mail}}", "no chat to write to"),
        ("schedules: {a: {every: 1h, run_as: alice, tool: shop.takings, args: {perod: x}}}", "did you mean period"),
        ("schedules: {a: {every: 1h, run_as: alice, tool: shop.bill}}", "needs bill"),
        ("schedules: {a: {run_as: alice, tool: shop.takings}}", "either cron or every"),
        ("schedules: {a: {cron: '0 0 9 * * ?', run_as: alice, tool: shop.takings}}", "write minute, hour"),
        ("schedules: {a: {cron: '0 25 * * *', run_as: alice, tool: shop.takings}}", "write minute, hour"),
        ("schedules: {a: {cron: '0 9 30 2 *', run_as: alice, tool: shop.takings}}", "never comes"),
        ("events: {a: {secret: hunter2, notify: alice, text: Hi}}", "write whsec_"),
        ("events: {a: {secret: KEY}}", "does nothing"),
        ("events: {a: {secret: KEY, notify: [alise], text: Hi}}", "did you mean alice"),
        ("events: {a: {secret: KEY, notify: alice, text: '{{ id }}'}}", "as in event.id"),
        ("events: {a: {secret: KEY, notify: alice, text: '{{ event'}}", "cannot be read"),
        ("events: {a: {secret: KEY, notify: alice, text: Hi, payload_schema: {type: text}}}", "no JSON Schema"),
        ("events: {a: {secret: KEY, tool: shop.takings}}", "add run_as"),
        ("events: {a: {secret: KEY, run_as: alice, instruction: Look.}}", "needs a model"),
    ],
)
async def test_a_slip_in_the_config_is_named_when_it_loads(tmp_path, entry, problem):
    config = company(tmp_path, entry.replace("KEY", SECRET), "destinations: {mail: {email: team@example.com}}")
    with pytest.raises((ConfigError, InvalidConfigError), match=problem):
        async with running_bot(tmp_path, config):
            pass


async def test_a_run_in_progress_is_finished_before_a_stop(tmp_path):
    config = company(tmp_path, "schedules: {slow: {every: 1h, run_as: erin, tool: shop.slow}}")
    async with running_bot(tmp_path, config) as bot:
        [schedule], commit = await until(lambda: stored(bot)), Commit()
        schedule.due = bot.clock()
        schedule.arm(commit)
        await bot.assistant.store.commit(commit)
        await until(lambda: traced(tmp_path))
        asyncio.get_running_loop().call_later(0.1, (tmp_path / "go").touch)
        await bot.runtime.stop()
        assert await idle(bot) and traced(tmp_path) == ["waiting"]
