"""Any sequence of clicks, withdrawals and waits runs a write only when a plain model of the rules says so."""

import asyncio
import itertools
from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from reachbot._calls.requests.lifecycle import CODE_LENGTH
from tests.reliability.shop import PEOPLE, WORDS

FINANCE = {name for name, roles in PEOPLE.items() if "finance" in roles}
LIVES = {"pending": 600, "approving": 3 * 86400}
mostly = st.sampled_from([True, True, True, False])
replicas = st.sampled_from([0, 1])


@dataclass
class Asked:
    reference: str
    requester: str
    card: str
    since: float
    state: str = "pending"
    confirmed: bool = False
    sent_for_approval: bool = False
    approvers: set = field(default_factory=set)


class Decisions(RuleBasedStateMachine):
    calls = Bundle("calls")

    def __init__(self, run, bots, witness, numbers):
        super().__init__()
        self.run, self.bots, self.witness, self.numbers, self.asked = run, bots, witness, numbers, []

    @property
    def now(self):
        return self.bots[0].clock.ahead

    def state(self, call):
        return "expired" if self.now - call.since > LIVES.get(call.state, float("inf")) else call.state

    @initialize(target=calls, requester=st.sampled_from(["alice", "bob"]))
    def begin_with_a_confirmed_refund(self, requester):
        call = self.ask("refund", requester, 0)
        self.answer(call, own=True, yes=True, replica=1)
        return call

    @rule(
        target=calls,
        tool=st.sampled_from(["pay", "refund"]),
        requester=st.sampled_from(["alice", "bob"]),
        replica=replicas,
    )
    def ask(self, tool, requester, replica):
        prefix, words = WORDS[tool]
        reference = f"{prefix}-{next(self.numbers)}"
        card = self.run(self.bots[replica].say(requester, f"{words} {reference}")).confirmation
        self.asked.append(Asked(reference, requester, card, self.now))
        return self.asked[-1]

    @rule(call=calls, own=mostly, yes=mostly, replica=replicas)
    def answer(self, call, own, yes, replica):
        status = self.click(replica, call.requester if own else "carol", call.card, yes)
        if not own:
            assert status == 403
        elif self.state(call) != "pending":
            assert status == (410 if self.state(call) == "expired" and not call.confirmed else 409)
        else:
            assert status == 200
            call.confirmed, call.sent_for_approval = yes, yes and call.reference.startswith("RF")
            call.state, call.since = "approving" if call.sent_for_approval else "ran" if yes else "dropped", self.now

    @rule(
        call=calls,
        people=st.lists(st.sampled_from(sorted(PEOPLE)), min_size=1, max_size=4),
        yes=mostly,
        replica=replicas,
    )
    def approve(self, call, people, yes, replica):
        for person in people:
            status = self.click(replica, person, f"{call.card}-1", yes)
            if not call.sent_for_approval:
                assert status == 404
            elif person not in FINANCE - {call.requester}:
                assert status == 403
            elif self.state(call) != "approving" or person in call.approvers:
                assert status == (410 if self.state(call) == "expired" and person not in call.approvers else 409)
            else:
                assert status == 200
                call.approvers |= {person} if yes else set()
                call.state = "dropped" if not yes else "ran" if len(call.approvers) == 2 else "approving"

    @rule(call=calls, own=mostly, replica=replicas)
    def withdraw(self, call, own, replica):
        person = call.requester if own else "bob" if call.requester == "alice" else "alice"
        answer = self.run(self.bots[replica].say(person, f"withdraw {call.card[:CODE_LENGTH]}"))
        assert ("Withdrawn" in answer.text) == (own and self.state(call) in LIVES)
        if "Withdrawn" in answer.text:
            call.state = "dropped"

    @rule(seconds=st.sampled_from([700, 700, 700, 4 * 86400]))
    def wait(self, seconds):
        for bot in self.bots:
            bot.clock.ahead += seconds

    @invariant()
    def exactly_the_permitted_writes_have_run(self):
        assert [self.witness.counts[call.reference] for call in self.asked] == [
            call.state == "ran" for call in self.asked
        ]

    def click(self, replica, person, card, yes):
        return self.run(self.bots[replica].decide(person, card, "confirm" if yes else "cancel")).status


async def test_two_replicas_agree_with_the_model(redis, shop):
    shop.config |= {"store": redis.url, "limits": {"messages_per_user": "10000/min"}}
    bots, loop, numbers = [await shop.bot(), await shop.bot()], asyncio.get_running_loop(), itertools.count(1)

    def machine():
        return Decisions(
            lambda work: asyncio.run_coroutine_threadsafe(work, loop).result(), bots, shop.witness, numbers
        )

    await asyncio.to_thread(
        run_state_machine_as_test, machine, settings=settings(max_examples=20, stateful_step_count=15)
    )
    assert {reference[:2] for reference, count in shop.witness.counts.items() if count} == {"PY", "RF"}
