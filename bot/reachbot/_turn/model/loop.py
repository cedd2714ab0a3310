"""The model's bounded tool loop. It turns each of the model's calls into an intent, and the dispatcher acts on it."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from pydantic import JsonValue
from pydantic_core import to_json

from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.relative_dates import dated
from reachbot._intent import Decision
from reachbot._observe.secrets import scrub
from reachbot._tools.arguments import INVALID_ARGUMENTS
from reachbot._tools.registry import wire_name
from reachbot._turn.intent_dispatcher import ClearedIntent, IntentDispatcher, ask
from reachbot._turn.model.caller import ModelCaller, NoModelError
from reachbot._turn.model.citations import passages_message
from reachbot._turn.model.conclusion import is_a_question, replies_for, status_line
from reachbot._turn.model.doubts import doubts_about
from reachbot._turn.model.held_writes import HeldWrites
from reachbot._turn.model.intents import ModelIntent, intent_of
from reachbot._turn.model.prompting import FIND_TOOLS, Prompter
from reachbot._turn.model.readings import MatcherReading
from reachbot._turn.model.tool_messages import not_run, outcome_message
from reachbot._turn.shown_results import keep_result
from reachbot._turn.single_request import acting
from reachbot._turn.steering_checks import distrust
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.text import localize

SHORTLIST = 8
_REMEMBERED_CALLS = 200
_MOST_PARALLEL = 16
_MOST_FAILURES = 3
_MISTAKES = (INVALID_ARGUMENTS, "UNKNOWN_TOOL", "UNKNOWN_RECIPIENT", "AMBIGUOUS_RECIPIENT", "NO_RESULT")


class ModelLoop:
    """One turn's conversation with a model, until it answers, asks, or runs out of steps."""

    def __init__(
        self,
        turn: Turn,
        caller: ModelCaller,
        offered: Sequence[str],
        *,
        opening: str,
        remembered: Sequence[str] = (),
        done_already: str = "",
    ) -> None:
        """
        Args:
            remembered: The person's own words from long-term memory.
            done_already: The signature of the write whose outcome this turn goes on from.
        """
        self._turn = turn
        self._caller = caller
        self._offered = list(offered)
        self._prompter = Prompter(turn, opening, remembered)
        self._dispatcher = IntentDispatcher(turn, from_model=True, remembered=remembered)
        self._writes = HeldWrites(turn, self._dispatcher)
        self._done_already = done_already
        self._messages: list[dict[str, Any]] = []
        self._outcomes: list[CallOutcome] = []
        self._asked_as: dict[str, ModelIntent] = {}
        """For each outcome, by its invocation id."""
        self._failures: Counter[str] = Counter()
        self._dropped: set[str] = set()
        self._question: Decision | None = None
        self._matched = MatcherReading(turn, None)
        self._stuck = False
        self._fumbles: dict[str, list[str]] = {}
        """For each write, a line on each call that went nowhere in the last step that tried it."""
        self._intents: list[TaskIntent] | None = None
        """If set, intents are collected here and not run."""

    async def run(self, guess: Decision | None = None) -> TurnAnswer:
        """Raises `NoModelError` if no model answered and no tool was reached, so that the matcher can take over.

        `guess` is the matcher's reading, which is offered if the model has another, and which the API reports if the
        model only asks a question.
        """
        turn, text, excuses = self._turn, "", []
        self._matched = MatcherReading(turn, guess)
        turn.session.unattended += bool(self._done_already)
        try:
            text = await self._converse()
        except NoModelError as error:
            if not self._reached():
                raise
            if any(outcome.ending.status != "pending" for outcome in self._reached()):
                excuses.append(turn.line(f"turn.{error.reason}_midway", trace=turn.request.trace_id))
        if self._caller.used_fallback:
            excuses.append(turn.line("turn.fallback_model"))
        plan, replaced = await self._writes.settle()
        self._outcomes = [outcome for outcome in self._outcomes if outcome.invocation_id not in replaced]
        outcomes, pages = self._reached(), {key: asked.page for key, asked in self._asked_as.items()}
        self._question = self._matched.at_the_end(self._question, text, outcomes)
        if self._question and self._matched.is_a_write and not outcomes:
            text = ""  # A model that made no call may still say that it is done.
        fumbles, given = list(chain(*self._fumbles.values())), self._prompter.facts(self._messages)
        doubts = doubts_about(turn, text, outcomes, given, planned=plan is not None, unasked=guess is None)
        if doubts.false_claim:
            if guess and not (outcomes or fumbles or plan or self._question):
                raise NoModelError("model_claimed")
            text = ""
        replies = await replies_for(turn, text, outcomes, pages, fumbles, planned=plan is not None, doubts=doubts)
        replies += plan.replies if plan else ()
        if self._question:
            answer = ask(turn, self._question, "model")
        else:
            answer = TurnAnswer(intent=plan.intent if plan else self._reported(text, outcomes, guess), by="model")
        return replace(
            answer.after(*excuses, *replies),
            outcomes=(*self._outcomes, *(plan.outcomes if plan else ())),
            model_messages=tuple(self._messages),
        )

    async def read(self) -> Decision | None:
        """The intents that the model would start with, or the question that they raise. None of them is run."""
        self._intents = []
        with suppress(NoModelError):
            await self._converse()
        return self._question or (
            replace(acting(self._intents, continues=False), direct=False) if self._intents else None
        )

    async def _converse(self) -> str:
        """The model's last words, if it came to any."""
        turn, assistant = self._turn, self._turn.assistant
        while not (self._question or self._intents):
            if self._stuck:
                raise NoModelError("model_stuck")
            completion = await self._caller.ask(partial(self._prompter.build, self._usable(), self._messages))
            if not (completion.calls or self._messages or is_a_question(completion.text)) and self._caller.hand_up():
                continue  # A simple request is for a tool, and the light model only talked.
            if not completion.calls:
                return completion.text
            asked = [
                intent_of(call, assistant.registry, assistant.config.intent.threshold) for call in completion.calls
            ]
            if any(each.suspicious for each in asked):
                distrust(turn, "text that the model read", "flagged by the model")
            for each in asked:
                self._fumbles.pop(each.intent.tool or "", None)
            self._matched.note([each.intent for each in asked])
            results = await self._answer_all(asked)
            self._messages.append(dict(completion.message))
            for call, result in zip(completion.calls, results, strict=True):
                content = scrub(to_json(result).decode())
                self._messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
        return ""

    def _usable(self) -> list[str]:
        """The shortlist and, once there is a list to work on, the tools that do."""
        turn = self._turn
        if not any(result.is_list for result in turn.session.results):
            return self._offered
        on_results = (
            name for name in sorted(turn.allowed - self._dropped) if turn.assistant.registry[name].reads_through
        )
        return [*self._offered, *on_results]

    async def _answer_all(self, asked: list[ModelIntent]) -> list[JsonValue]:
        """All at once, except that what works on a result waits for the reads beside it."""
        registry, results = self._turn.assistant.registry, dict[int, JsonValue]()
        waits = [bool((tool := registry.get(each.intent.tool or "")) and tool.reads_through) for each in asked]
        for later in (False, True):
            places = [at for at in range(len(asked)) if waits[at] == later]
            results.update(
                zip(places, await asyncio.gather(*(self._answer(asked[at], at) for at in places)), strict=True)
            )
        return [results[at] for at in range(len(asked))]

    async def _answer(self, asked: ModelIntent, index: int) -> JsonValue:
        name, arguments = asked.intent.tool or "", asked.intent.params
        if index >= _MOST_PARALLEL:
            self._fumbled(name, arguments)
            return not_run("TOO_MANY_CALLS", f"At most {_MOST_PARALLEL} calls at once.")
        if name in self._dropped:
            self._stuck = True
            return not_run("TOOL_DROPPED", "This tool failed, or got the same call, three times.")
        if not asked.readable:
            self._count_failure(name, "BAD_JSON")
            self._fumbled(name, arguments)
            return not_run(INVALID_ARGUMENTS, "The arguments were not a JSON object. Send them again.")
        if name == FIND_TOOLS and name not in self._turn.assistant.registry:
            self._count_failure(name, "REPEATED", arguments)
            return await self._find(str(arguments.get("query", "")))
        return await self._dispatch(asked)

    async def _dispatch(self, asked: ModelIntent) -> JsonValue:
        turn, intent, name = self._turn, asked.intent, asked.intent.tool or ""
        screened = await self._dispatcher.screen(intent)
        if isinstance(screened, CallOutcome):
            if screened.ending.code in _MISTAKES:
                # What was wrong with its arguments is put for the model to read.
                unsaid = screened.ending.code == INVALID_ARGUMENTS
                self._fumbled(name, intent.params, "" if unsaid else localize(screened.ending.message, turn.language))
            elif self._intents is not None:
                self._intents.append(intent)
                return None
            return self._report(screened, asked)
        if isinstance(screened, ClearedIntent):
            screened = self._matched.instead_of(screened) or screened
        if isinstance(screened, Decision) or self._must_wait(screened):
            self._question = self._question or (screened if isinstance(screened, Decision) else None)
            return not_run("ASKED_THE_PERSON", "The person is being asked first.")
        if digest(name, screened.admitted.arguments) == self._done_already:
            self._count_failure(name, "ALREADY_DONE")
            return not_run("ALREADY_DONE", "This very call has just succeeded.")
        if self._intents is not None:
            self._intents.append(replace(intent, params=_with_periods_as_given(screened)))
            return None
        self._count_failure(name, f"REPEATED {asked.page}", screened.admitted.arguments)
        return self._report(await self._writes.run(screened, asked), asked)

    def _must_wait(self, cleared: ClearedIntent) -> bool:
        """While the person is being asked something, only a read in an untroubled session goes ahead."""
        tool, turn = cleared.admitted.tool, self._turn
        return self._question is not None and tool.name in turn.allowed and (tool.writes or turn.session.steered)

    def _report(self, outcome: CallOutcome, asked: ModelIntent) -> JsonValue:
        session, ending = self._turn.session, outcome.final.ending
        self._outcomes.append(outcome)
        self._asked_as[outcome.invocation_id] = asked
        self._dispatcher.note(outcome)
        keep_result(self._turn, outcome, asked.intent.params)
        if outcome.call:
            session.proposed = [*session.proposed, outcome.call.signature][-_REMEMBERED_CALLS:]
        if ending.status == "ok":
            del self._failures[digest(outcome.tool, "", None)]
        elif ending.status != "pending":
            # A refusal of one order says nothing about the next; a fault or a mistake does.
            arguments = None if ending.fault or ending.code in _MISTAKES else outcome.arguments
            self._count_failure(outcome.tool, "" if ending.fault else ending.code, arguments)
        return passages_message(self._turn, self._outcomes) or outcome_message(outcome, asked.page)

    def _reached(self) -> list[CallOutcome]:
        """The last outcome of each distinct call, less the model's own mistakes, which are no news to the person."""
        with_cards = [outcome for outcome in self._outcomes if outcome.notices and outcome.call]
        latest = {digest(outcome.tool, outcome.arguments): outcome for outcome in (*self._outcomes, *with_cards)}
        return [outcome for outcome in latest.values() if outcome.ending.code not in _MISTAKES]

    def _reported(self, text: str, outcomes: list[CallOutcome], guess: Decision | None) -> TaskIntent:
        if not outcomes:
            asks, confidence = is_a_question(text), guess.confidence if guess else 0.0
            return self._turn.intent(
                guess.tool if guess and asks else None, {}, confidence, "ask_user" if asks else "resolved"
            )
        main = next((outcome for outcome in outcomes if outcome.call), outcomes[-1])
        confidence, went_ahead = (
            self._asked_as[main.invocation_id].intent.confidence,
            any(o.went_ahead for o in outcomes),
        )
        return self._turn.intent(main.tool, main.arguments, confidence, "resolved" if went_ahead else "failed")

    def _fumbled(self, name: str, arguments: Arguments, reason: str = "") -> None:
        """Unless the model tries it again, the person is told of such a write, whatever the model says of it."""
        if (tool := self._turn.assistant.registry.get(name)) and tool.writes and not tool.companion_of:
            self._fumbles.setdefault(name, []).append(status_line(self._turn, tool, arguments, "error", reason))

    def _count_failure(self, tool: str, code: str | None, arguments: Arguments | None = None) -> None:
        fingerprint = digest(tool, code, arguments)
        self._failures[fingerprint] += 1
        if code in (*_MISTAKES, "BAD_JSON"):
            self._caller.hand_up()
        if self._failures[fingerprint] >= _MOST_FAILURES:
            self._dropped.add(tool)
            self._offered = [name for name in self._offered if name != tool]

    async def _find(self, query: str) -> JsonValue:
        assistant, usable = self._turn.assistant, self._turn.allowed - self._dropped
        found = await assistant.matching(
            partial(assistant.matcher.search, query[:500], allowed=usable, limit=SHORTLIST // 2 + 1)
        )
        self._offered = list(dict.fromkeys([*found, *self._offered]))[:SHORTLIST]
        return {"status": "ok", "now_offered": [wire_name(name) for name in found]}


def _with_periods_as_given(cleared: ClearedIntent) -> Arguments:
    periods, given = dated(cleared.admitted.tool, "period"), cleared.intent.params
    return {name: given[name] if name in periods else own for name, own in cleared.chosen.items()}
