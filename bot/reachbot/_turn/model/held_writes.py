"""A model's writes are staged apart until its turn ends, so that two or more become one plan on one card."""

import asyncio
from dataclasses import dataclass, replace

from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.plans.judging import PlanStep
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests.lifecycle import CALL_PREFIX
from reachbot._calls.store_retries import absorb
from reachbot._calls.tool_dispatcher import ToolDispatcher
from reachbot._store.protocol import Commit
from reachbot._turn.bulk.lists import repeated_over_the_last_list
from reachbot._turn.bulk.template import PlanDecision, WriteTemplate
from reachbot._turn.intent_dispatcher import ClearedIntent, IntentDispatcher, plan_answer
from reachbot._turn.model.intents import ModelIntent
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._types.text import escape_markdown


@dataclass(frozen=True, slots=True)
class _Held:
    cleared: ClearedIntent
    asked: ModelIntent
    commit: Commit
    outcome: "asyncio.Task[CallOutcome]"

    @property
    def is_new(self) -> bool:
        """It was stored, and is no repeat of an open request."""
        call = self.outcome.result().call
        return call is not None and any(put.key == CALL_PREFIX + call.id for put in self.commit.puts)


class HeldWrites:
    def __init__(self, turn: Turn, dispatcher: IntentDispatcher) -> None:
        self._turn = turn
        self._dispatcher = dispatcher
        self._held: dict[str, _Held] = {}

    async def run(self, cleared: ClearedIntent, asked: ModelIntent) -> CallOutcome:
        """The model learns at once whether the call would be refused."""
        turn, call = self._turn, cleared.admitted
        if not (call.tool.writes and (turn.plans or asked.for_each)):
            return await self._dispatcher.run(cleared, resume=asked.continues)
        if held := self._held.get(call.signature):
            return replace(await held.outcome, notices=[])
        apart = ToolDispatcher(turn.assistant, turn.request, Commit())
        running = asyncio.create_task(self._dispatcher.run(cleared, resume=asked.continues, through=apart))
        self._held[call.signature] = _Held(cleared, asked, apart.commit, running)
        return await running

    async def settle(self) -> tuple[TurnAnswer | None, set[str]]:
        """Stage them in the turn's commit. Returns any plan's answer, and the calls that the plan replaces."""
        turn, everyone = self._turn, list(self._held.values())
        for_each = next((each for each in everyone if each.asked.for_each), None)
        new = [each for each in everyone if each.is_new]
        turn.dispatcher.charged |= {each.cleared.admitted.signature for each in new}
        if for_each and len(everyone) == 1 and (plan := await self._over_the_list(for_each)):
            return plan, {for_each.outcome.result().invocation_id}
        for each in everyone:
            if len(new) < 2 or not each.is_new:
                absorb(turn.commit, each.commit)
        if len(new) < 2:
            return None, set()
        steps, confidence = (
            [PlanStep(each.cleared.admitted) for each in new],
            min(each.asked.intent.confidence for each in new),
        )
        plan = await plan_answer(turn, steps, (), "model", confidence, resume=any(each.asked.continues for each in new))
        return plan, {each.outcome.result().invocation_id for each in new}

    async def _over_the_list(self, held: _Held) -> TurnAnswer | None:
        turn, tool, params = self._turn, held.cleared.admitted.tool, held.cleared.chosen
        if not (varies := next((name for name, value in params.items() if tool.subject({name: value})), None)):
            return None
        template = WriteTemplate(tool, params, varies, held.asked.intent.confidence)
        decision = await repeated_over_the_last_list(turn, template, turn.request.text)
        if isinstance(decision, PlanDecision):
            return await self._dispatcher.plan(decision.intents, "model")
        return TurnAnswer(replies=(Reply.of(escape_markdown(decision.text)),), by="model") if decision else None
