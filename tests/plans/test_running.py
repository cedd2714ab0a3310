"""A confirmed plan: its rules, its order, its failures and its one summary."""

import asyncio
from collections import Counter

import pytest

from reachbot._calls import runner
from reachbot._calls.plans import running
from reachbot._calls.requests import stale_cards
from reachbot._runtime import workers
from reachbot._turn import client
from tests.fakes.model import call, calls, say
from tests.plans.stockroom import ids, items, propose, run, stockroom, summary

APPROVED = {"approvers": {"roles": ["finance"]}}


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(stale_cards, "PAUSE", 0)
    monkeypatch.setattr(client, "_SMALL_PLAN_SECONDS", 0)


@pytest.fixture
async def bot(tmp_path):
    async with stockroom(tmp_path) as started:
        yield started


async def test_each_item_runs_once_within_its_tools_concurrency_and_is_audited(bot):
    card = await propose(bot, f"scrap {ids(1, 12)}")
    clicks = await asyncio.gather(*(bot.decide("alice", card.confirmation) for _ in range(3)))
    assert "12 done" in (await summary(bot, card))["text"]
    assert sorted(click.status for click in clicks) == [200, 409, 409]
    assert Counter(bot.stock.ran) == {("scrap", crate): 1 for crate in bot.stock.crates}
    assert bot.stock.most_at_once <= 2
    audited = await bot.audit("kind:call", "status:ok")
    assert [(each.confirmed_by, each.detail["plan"]) for each in audited] == [("alice", card.confirmation)] * 12


async def test_only_its_requester_confirms_it(bot):
    card = await propose(bot, f"scrap {ids(1, 3)}")
    assert (await bot.decide("carol", card.confirmation)).status == 403 and bot.stock.ran == []


async def test_a_plan_is_never_waived(tmp_path):
    async with stockroom(tmp_path, {"tools": ["stock.credit"], "confirm": False}) as bot:
        assert (await propose(bot, "credit CR-1 5, CR-2 6")).confirmation and bot.stock.ran == []


async def test_the_summary_names_what_failed_or_is_unknown_and_retry_takes_only_the_failed(bot):
    bot.stock.faults = {"CR-2": "failed", "CR-7": "unknown"}
    told = (await run(bot, await propose(bot, f"scrap {ids(1, 8)}")))["text"]
    assert "6 done, 1 failed, 1 unknown" in told and "CR-2: failed" in told and "CR-7: outcome unknown" in told
    bot.stock.faults = {}
    again = await propose(bot, "retry")
    assert items(again) == [("CR-2",)]
    await run(bot, again)
    assert items(await propose(bot, "retry")) == []
    assert Counter(bot.stock.ran).most_common(2)[0] == (("scrap", "CR-2"), 2) and len(bot.stock.ran) == 9


async def test_an_item_whose_facts_change_while_the_plan_runs_is_skipped_and_named(bot):
    gate, card = bot.stock.hold("CR-1", "CR-2"), await propose(bot, f"scrap {ids(1, 4)}")
    await bot.decide("alice", card.confirmation)
    await bot.stock.has_started(2)
    bot.stock.status |= {"CR-3": "shipped", "CR-4": "reserved"}
    gate.set()
    told = (await summary(bot, card))["text"]
    assert "CR-3: skipped. It has shipped" in told and "CR-4: skipped. Its facts changed" in told
    assert len(bot.stock.ran) == 2


async def test_a_card_that_is_stale_at_the_click_runs_nothing_and_is_drawn_again(bot):
    card = await propose(bot, f"scrap {ids(1, 3)}")
    bot.stock.status["CR-2"] = "shipped"
    stale = await bot.decide("alice", card.confirmation)
    assert bot.stock.ran == [] and "× 2" in stale.text and "CR-2: It has shipped" in stale.text
    assert "2 done" in (await run(bot, stale))["text"]


async def test_stop_lets_the_running_items_end_and_skips_the_rest(bot):
    gate, card = bot.stock.hold("CR-1", "CR-2"), await propose(bot, f"scrap {ids(1, 9)}")
    await bot.decide("alice", card.confirmation)
    await bot.stock.has_started(2)
    assert card.confirmation[:6] in (await bot.say("alice", "tasks")).text
    await bot.say("alice", "stop")
    gate.set()
    assert "2 done, 7 skipped" in (await summary(bot, card))["text"] and len(bot.stock.ran) == 2


@pytest.mark.parametrize("fault", [None, "failed", "unknown"])
async def test_a_colleague_is_told_only_if_the_write_is_done(bot, fault):
    bot.stock.faults["CR-1"] = fault
    told = (await run(bot, await propose(bot, "credit 20 on CR-1 and tell Bob")))["text"]
    if fault:
        assert "depends on was not done" in told and (await bot.replies("bob"))["replies"] == []
    else:
        assert "Alice Chen" in (await bot.heard("bob", "CR-1"))["text"]


async def test_different_writes_run_in_the_order_asked_and_it_means_the_earlier_item(bot):
    await run(bot, await propose(bot, "credit 20 on CR-5 and then scrap it; scrap CR-1"))
    assert bot.stock.ran == [("credit", "CR-5", 20), ("scrap", "CR-5"), ("scrap", "CR-1")]


async def test_splitting_a_sum_does_not_slip_under_a_limit(tmp_path):
    rules = (
        {"tools": ["stock.credit"], "when": "args.amount > 500", **APPROVED},
        {"tools": ["stock.credit"], "when": "args.amount > 900", "deny": True, "message": "Too much."},
    )
    async with stockroom(tmp_path, *rules) as bot:
        assert "Too much." in (await propose(bot, "credit CR-1 490, CR-1 480")).text
        card = await propose(bot, "credit CR-1 300, CR-1 290, CR-2 5")
        await bot.decide("alice", card.confirmation)
        request = await bot.heard("carol", "Approval needed")
        assert bot.stock.ran == [] and "595" in request["text"]
        assert len([each for each in (await bot.replies("carol"))["replies"] if each["confirmation"]]) == 1
        await bot.decide("carol", request["confirmation"]["id"])
        assert "3 done" in (await summary(bot, card))["text"]
        assert {each.approved_by for each in await bot.audit("kind:call", "status:ok")} == {("carol",)}


async def test_a_rule_sees_the_whole_through_plan(tmp_path):
    rules = (
        {"tools": ["stock.scrap"], "when": "plan.count > 3", "deny": True, "message": "Three at most."},
        {"tools": ["stock.credit"], "when": "plan.args | sum(attribute='amount') > 100", **APPROVED},
    )
    async with stockroom(tmp_path, *rules) as bot:
        assert "Three at most." in (await propose(bot, f"scrap {ids(1, 4)}")).text
        assert "3 done" in (await run(bot, await propose(bot, f"scrap {ids(1, 3)}")))["text"]
        assert (await bot.do("alice", "credit 60 on CR-1")).calls == [("stock.credit", "ok")]
        await bot.decide("alice", (await propose(bot, "credit CR-2 60, CR-3 60")).confirmation)
        await bot.decide("carol", (await bot.heard("carol", "Approval needed"))["confirmation"]["id"], "cancel")
        assert dict(bot.stock.credited) == {"CR-1": 60}


async def test_items_that_come_to_need_approval_wait_for_it(tmp_path):
    rule = {"tools": ["stock.credit"], "when": "args.amount + preview.credited > 500", **APPROVED}
    async with stockroom(tmp_path, rule) as bot:
        gate, card = (
            bot.stock.hold("CR-9"),
            await propose(bot, "credit 5 on CR-9, then scrap CR-8, then credit 20 on CR-8"),
        )
        await bot.decide("alice", card.confirmation)
        await bot.stock.has_started(1)
        bot.stock.credited["CR-8"] = 490
        gate.set()
        assert "1 waiting for approval" in (await summary(bot, card))["text"] and len(bot.stock.ran) == 2
        await bot.decide("carol", (await bot.heard("carol", "Approval needed"))["confirmation"]["id"])
        await bot.stock.has_started(3)
        assert bot.stock.ran[2] == ("credit", "CR-8", 20)


async def test_a_plan_waits_for_a_rate_unless_that_would_take_an_hour(tmp_path):
    rules = {"tools": ["stock.scrap"], "rate": "2/min"}, {"tools": ["stock.credit"], "rate": "1/h"}
    async with stockroom(tmp_path, *rules) as bot:
        assert not (await propose(bot, "credit CR-1 5, CR-2 6")).confirmation
        card = await propose(bot, f"scrap {ids(1, 4)}")
        await bot.decide("alice", card.confirmation)
        await bot.stock.has_started(2)
        await bot.say("alice", "stop")
        assert "2 done, 2 skipped" in (await summary(bot, card))["text"]


async def test_a_role_that_is_taken_away_stops_the_rest(bot):
    gate, card = bot.stock.hold("CR-1", "CR-2"), await propose(bot, f"scrap {ids(1, 4)}")
    await bot.decide("alice", card.confirmation)
    await bot.stock.has_started(2)
    await bot.edit('"stock.*"', '"stock.get"')
    gate.set()
    assert "2 done, 2 failed" in (await summary(bot, card))["text"] and len(bot.stock.ran) == 2


async def test_a_rate_that_is_spent_already_counts_toward_the_wait(tmp_path):
    async with stockroom(tmp_path, {"tools": ["stock.credit"], "rate": "2/h"}) as bot:
        await bot.do("alice", "credit 5 on CR-9")
        assert not (await propose(bot, "credit CR-1 5, CR-2 6")).confirmation


async def test_only_items_that_are_still_sound_go_on_to_the_approvers(tmp_path):
    rule = {"tools": ["stock.credit"], "when": "args.amount + preview.credited > 500", **APPROVED}
    async with stockroom(tmp_path, rule) as bot:
        bot.stock.faults["CR-9"], gate = "failed", bot.stock.hold("CR-9")
        words = "credit 5 on CR-9, then scrap CR-8, then credit 20 on CR-8, then scrap CR-7 and tell Bob"
        card = await propose(bot, words)
        await bot.decide("alice", card.confirmation)
        await bot.stock.has_started(1)
        bot.stock.credited["CR-8"], bot.stock.status["CR-7"] = 490, "reserved"
        gate.set()
        assert "1 done, 1 failed, 2 skipped, 1 waiting for approval" in (await summary(bot, card))["text"]


async def test_a_plan_whose_job_keeps_failing_still_ends_in_a_reply(bot, monkeypatch):
    monkeypatch.setattr(running, "MOST_ATTEMPTS", 0)
    await bot.decide("alice", (await propose(bot, f"scrap {ids(1, 3)}")).confirmation)
    assert await bot.heard("alice", "gave it up") and bot.stock.ran == []


@pytest.mark.parametrize(("broken", "counts"), [("_checked", "2 done, 1 failed"), ("_end", "2 done, 1 unknown")])
async def test_an_item_whose_job_is_set_aside_still_gets_into_the_summary(bot, monkeypatch, broken, counts):
    sound = getattr(runner._CallRun, broken)

    async def breaking(self, *args, **more):
        if self._call.arguments["crate"] == "CR-2":
            raise RuntimeError("a bug")
        return await sound(self, *args, **more)

    monkeypatch.setattr(runner._CallRun, broken, breaking)
    monkeypatch.setattr(workers, "MOST_FAILURES", 1)
    monkeypatch.setattr(running, "_SLICE", 0.1)
    assert counts in (await run(bot, await propose(bot, f"scrap {ids(1, 3)}")))["text"]
    assert bot.stock.ran.count(("scrap", "CR-2")) == (broken == "_end")


@pytest.mark.parametrize("for_each", [False, True])
async def test_a_models_writes_count_once_against_a_rate(tmp_path, for_each):
    async with stockroom(tmp_path, {"tools": ["stock.scrap"], "rate": "3/h"}, model={}) as bot:
        bot.stock.crates = ["CR-1", "CR-2"]
        await bot.say("alice", "list crates")
        both = calls(*(call("stock__scrap", crate=crate) for crate in bot.stock.crates))
        bot.main.script(call("stock__scrap", crate="CR-1", intent_for_each_row=True) if for_each else both, say("Ok."))
        assert "2 done" in (await run(bot, await propose(bot, "I want the whole lot gone for good")))["text"]
        assert (await bot.do("alice", "scrap CR-3")).calls == [("stock.scrap", "ok")]
        assert (await bot.say("alice", "scrap CR-4")).calls == [("stock.scrap", "denied")]


async def test_an_approval_with_no_code_decides_nothing_and_gives_the_code(tmp_path):
    async with stockroom(tmp_path, {"tools": ["stock.scrap"], **APPROVED}) as bot:
        await bot.decide("alice", card := (await bot.say("alice", "scrap CR-1")).confirmation)
        for user, words in (("carol", "approve it"), ("carol", "同意"), ("alice", "has it been approved yet?")):
            assert card[:6] in (await bot.say(user, words)).text and bot.stock.ran == [], words


@pytest.mark.parametrize("words", ["I'm out next week, Bob is covering for me", "我下周休假，让Bob替我审批"])
async def test_a_typed_no_drops_the_card_for_a_deputy(bot, words):
    card = await bot.say("carol", words)
    assert card["calls"][0]["params"].keys() == {"deputy", "first", "last"}
    await bot.say("carol", "no")
    assert (await bot.decide("carol", card.confirmation)).status == 409
