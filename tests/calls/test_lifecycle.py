"""Whatever is clicked, left to expire, edited or cut short, a write runs once at most, and only on a true card."""

import ast
import asyncio
import itertools
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

import reachbot
from reachbot._calls.queues import CALLS
from reachbot._calls.requests import cards, lifecycle, stale_cards
from reachbot._calls.requests.clicks import expire, withdraw
from reachbot._calls.runner import run_job
from reachbot._calls.tool_dispatcher import ToolDispatcher
from reachbot._calls.workspace import RequestContext
from reachbot._cli.common import opened
from reachbot._config.loader import load_config
from reachbot._store.protocol import Commit
from reachbot._turn.client import InboxClient
from tests.calls.claims import Claims, config
from tests.harness import Clock

mostly = st.sampled_from([True, True, True, True, False])


class Crash(BaseException):
    pass


class CrashingStore:
    """Dies just before or just after one of a job's commits."""

    def __init__(self, store, at):
        self._store, self._steps, self._at = store, itertools.count(), at

    def __getattr__(self, name):
        return getattr(self._store, name)

    async def commit(self, commit):
        if next(self._steps) == self._at:
            raise Crash
        await self._store.commit(commit)
        if next(self._steps) == self._at:
            raise Crash


class LifeCycle(RuleBasedStateMachine):
    """No worker runs by itself, so each job runs when a rule says so."""

    def __init__(self, run, runtime, claims, numbers, seen):
        super().__init__()
        self.run, self.runtime, self.claims, self.seen = run, runtime, claims, seen
        self.claim, self.clock, self.states = f"C-{next(numbers)}", Clock(), {}
        self.confirmed, self.approved = {}, {}
        claims.payments.clear()

    @property
    def bot(self):
        return replace(self.runtime.assistant("acme"), clock=self.clock)

    def requests(self):
        async def load():
            found, ids = [], list(self.states)
            for call_id in ids:
                found.append(call := await lifecycle.load(self.bot, call_id))
                ids += [call.replaced_by] if call.replaced_by and call.replaced_by not in ids else []
            return found

        return self.run(load())

    def pick(self, back, *states):
        """Mostly a request to which the event can happen."""
        calls = self.requests()
        fitting = [call for call in calls if call.state in states] if back else []
        return (fitting or calls)[-1 - back % len(fitting or calls)]

    @initialize(amount=st.sampled_from([30, 550]))
    def begin(self, amount):
        self.ask("alice", amount)
        self.confirm(1, True)

    @rule(user=st.sampled_from(["alice", "bob"]), amount=st.sampled_from([30, 550]))
    def ask(self, user, amount):
        request, commit = RequestContext(origin=InboxClient(self.bot, "api", user).origin, language="en"), Commit()
        outcome = self.run(
            ToolDispatcher(self.bot, request, commit).call("claims.pay", {"claim": self.claim, "amount": amount})
        )
        self.run(self.bot.store.commit(commit))
        self.states.setdefault(outcome.call.id, "pending")

    @rule(back=st.integers(0, 4), yes=mostly)
    def confirm(self, back, yes):
        call = self.pick(back, "pending")
        if self.click(call.requester, call.id, yes) and yes:
            self.confirmed[call.id] = paid_on(call.description["en"])

    @rule(back=st.integers(0, 4), user=st.sampled_from(["carol", "dave", "dave", "alice"]), yes=mostly)
    def approve(self, back, user, yes):
        call = self.pick(back, "approving")
        if self.click(user, cards.approval_id(call), yes) and yes:
            assert user != call.requester
            self.approved[call.id] = paid_on(call.description["en"])

    @rule(back=st.integers(0, 4))
    def take_back(self, back):
        call, commit = self.pick(back), Commit()
        if lifecycle.can(call, "withdraw"):
            withdraw(self.bot, commit, call, call.request.origin)
            self.run(self.bot.store.commit(commit))

    @rule(seconds=st.sampled_from([700, 4 * 86400]), fires=st.booleans())
    def wait(self, seconds, fires):
        self.clock.ahead += seconds
        if fires:
            for call in self.requests():
                self.run(expire(self.bot, commit := Commit(), call.id))
                self.run(self.bot.store.commit(commit))

    @rule()
    def pay_elsewhere(self):
        self.claims.paid[self.claim] += 1

    @rule()
    def edit_the_config(self):
        path = self.runtime.loaded.path
        with_role, without = "carol: {roles: [finance]}", "carol: {roles: []}"
        text = path.read_text()
        path.write_text(text.replace(with_role, without) if with_role in text else text.replace(without, with_role))
        self.run(self.runtime.apply(load_config(path)))

    @rule(crash_at=st.integers(0, 3))
    def crash_in_a_job(self, crash_at):
        self.run(self.job(crash_at))

    @rule()
    def work(self):
        while self.run(self.job(None)):
            self.each_step_is_in_the_table()

    @rule(amount=st.sampled_from([30, 550]), meanwhile=st.booleans())
    def go_all_the_way(self, amount, meanwhile):
        self.ask("bob", amount)
        for step in (lambda: self.confirm(1, True), lambda: self.approve(1, "dave", True)):
            self.claims.paid[self.claim] += meanwhile
            step()
            self.each_step_is_in_the_table()
            self.work()

    @invariant()
    def each_step_is_in_the_table(self):
        steps = {(before, after) for befores, after in lifecycle.TRANSITIONS.values() for before in befores}
        for call in self.requests():
            before = self.states.get(call.id, call.state)
            assert before == call.state or (before, call.state) in steps | {("pending", "ended")}
            assert (call.state == "ended") == (call.ending is not None)
            self.states[call.id] = call.state
            self.seen[call.ending and (call.ending.code or call.ending.status)] += 1

    @invariant()
    def a_write_runs_once_and_on_the_facts_that_were_agreed_to(self):
        calls = {call.id: call for call in self.requests()}
        assert max(Counter(call_id for call_id, _ in self.claims.payments).values(), default=0) <= 1
        for call_id, paid_before in self.claims.payments:
            call = calls[call_id]
            assert call.confirmed and call.state in ("started", "ended") and call.status in ("ok", "unknown", "pending")
            assert (self.approved if call.arguments["amount"] > 500 else self.confirmed)[call_id] == paid_before
        assert {call.id for call in calls.values() if call.status == "ok"} <= dict(self.claims.payments).keys()

    def teardown(self):
        self.work()
        assert not {"queued", "started"} & {call.state for call in self.requests()}
        for call in self.requests():
            if lifecycle.can(call, "withdraw"):
                withdraw(self.bot, commit := Commit(), call, call.request.origin)
                self.run(self.bot.store.commit(commit))

    def click(self, user, card, yes):
        clicked = InboxClient(self.bot, "api", user).click((cards.YES if yes else cards.NO) + card)
        return self.run(clicked).status == "accepted"

    async def job(self, crash_at):
        store = self.bot.store
        if not await store.backlog(CALLS):
            return False
        (claim,) = await store.claim(CALLS, limit=1, lease=60)
        with suppress(Crash):
            await run_job(replace(self.bot, store=CrashingStore(store, crash_at)), claim)
        await store.release(claim)
        return True


def paid_on(content):
    return int(re.search(r"Paid so far: (\d+)", content.text)[1])


async def test_any_history_keeps_the_promises(tmp_path, monkeypatch):
    monkeypatch.setattr(stale_cards, "PAUSE", 0)
    claims, loop, numbers, seen = Claims(tmp_path, "reads"), asyncio.get_running_loop(), itertools.count(1), Counter()
    (tmp_path / "reach.yaml").write_text(config())
    async with opened(tmp_path / "reach.yaml") as runtime:

        def machine():
            return LifeCycle(
                lambda work: asyncio.run_coroutine_threadsafe(work, loop).result(), runtime, claims, numbers, seen
            )

        await asyncio.to_thread(
            run_state_machine_as_test, machine, settings=settings(max_examples=30, stateful_step_count=15)
        )
    assert {"ok", "FACTS_CHANGED", "INTERRUPTED", "EXPIRED", "WITHDRAWN"} <= seen.keys()


def test_an_event_that_the_table_lacks_is_refused():
    ended = lifecycle.StoredCall.model_construct(state="ended")
    with pytest.raises(lifecycle.IllegalTransitionError):
        lifecycle.advance(Commit(), ended, "start")


def test_no_other_module_gives_a_request_its_state():
    def sets_a_state(node):
        keyword = isinstance(node, ast.keyword) and node.arg == "state"
        entry = isinstance(node, ast.Dict) and "state" in [getattr(key, "value", None) for key in node.keys]
        return keyword or entry or (isinstance(node, ast.Subscript) and getattr(node.slice, "value", None) == "state")

    files = Path(reachbot.__file__).parent.glob("_calls/**/*.py")
    assert [file.name for file in files if any(map(sets_a_state, ast.walk(ast.parse(file.read_text()))))] == [
        "lifecycle.py"
    ]
