"""The model's bounded tool loop. The model proposes; the evidence and the door decide."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

from pydantic import JsonValue
from pydantic_core import to_json

from reachbot._calls.authorizer import AdmittedCall
from reachbot._calls.execution.result_checks import rows_affected
from reachbot._calls.replies.excerpts import Excerpt
from reachbot._calls.replies.notifier import Reply
from reachbot._calls.scheduled.schedules import dated
from reachbot._calls.tool_dispatcher import CallOptions, CallOutcome
from reachbot._intent import Decision
from reachbot._model.client import ModelCall
from reachbot._observe.secrets import scrub
from reachbot._tools.arguments import INVALID_ARGUMENTS
from reachbot._tools.registry import wire_name
from reachbot._tools.spec import ToolSpec
from reachbot._turn.by_matcher import tell
from reachbot._turn.model.caller import ModelCaller, NoModelError
from reachbot._turn.model.prompting import FIND_TOOLS, Prompter
from reachbot._turn.model.reserved import (
    CONFIDENCE,
    CONTINUES,
    PAGE,
    RESERVED,
    SUSPICIOUS,
    confidence_of,
    is_set,
    page_of,
)
from reachbot._turn.model.statuses import must_be_said, outcome_line, status_line
from reachbot._turn.turn import Turn
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.phrases import prompt
from reachbot._types.text import localize

SHORTLIST = 8
_MOST_UNATTENDED = 5
"""Of writes that follow each other with no word from the person. Each is a turn with a budget of its own."""
_REMEMBERED_CALLS = 200
_MOST_PARALLEL = 16
_MOST_FAILURES = 3
_MISTAKES = (INVALID_ARGUMENTS, "UNKNOWN_TOOL", "UNKNOWN_RECIPIENT", "AMBIGUOUS_RECIPIENT")


class ModelLoop:
    def __init__(
        self,
        turn: Turn,
        model_caller: ModelCaller,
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
        self._model_caller = model_caller
        self._offered = list(offered)
        self._prompter = Prompter(turn, opening, remembered)
        self._remembered = remembered
        self._done_already = done_already
        self._failures: Counter[str] = Counter()
        self._dropped: set[str] = set()
        self._question: tuple[Decision, float] | None = None
        self._stuck = False
        self._fumbles: dict[str, list[str]] = {}
        """For each write, a line on each call that went nowhere in the last step that tried it."""
        self._readings: list[Decision] | None = None
        """If set, calls are noted here and not made."""
        self._confidences: dict[str, float] = {}

    async def run(self) -> None:
        """Raises `NoModelError` if no model answered and no tool was reached, so that the matcher can take over."""
        turn, text = self._turn, ""
        turn.session.unattended += bool(self._done_already)
        try:
            text = await self._converse()
        except NoModelError as error:
            if not self._reached():
                raise
            if any(outcome.ending.status != "pending" for outcome in self._reached()):
                turn.say(f"turn.{error.reason}_midway", trace=turn.request.trace_id)
        self._conclude(text)

    async def read(self) -> Decision | None:
        """The calls that the model would start with, or the question that they raise. None of them is made."""
        self._readings = []
        with suppress(NoModelError):
            await self._converse()
        self._turn.messages.clear()
        self._turn.outcomes.clear()
        if self._question:
            return self._question[0]
        intents = tuple(TaskIntent(tool=each.tool, params=each.params) for each in self._readings)
        return replace(self._readings[0], intents=intents) if intents else None

    async def _converse(self) -> str:
        """The model's last words, if it came to any."""
        turn = self._turn
        while not (self._question or self._readings):
            if self._stuck:
                raise NoModelError("model_stuck")
            completion = await self._model_caller.ask(partial(self._prompter.build, self._offered))
            if not completion.calls:
                return completion.text
            if any(is_set((call.arguments or {}).get(SUSPICIOUS)) for call in completion.calls):
                turn.distrust("text that the model read", "flagged by the model")
            for call in completion.calls:
                self._fumbles.pop(turn.assistant.registry.from_wire(call.name), None)
            results = await asyncio.gather(*(self._answer(call, index) for index, call in enumerate(completion.calls)))
            turn.messages.append(dict(completion.message))
            for call, result in zip(completion.calls, results, strict=True):
                content = scrub(to_json(result).decode())
                turn.messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
        return ""

    def _reached(self) -> list[CallOutcome]:
        """The last outcome of each distinct call, less the model's own slips, which are no news to the person."""
        latest = {digest(outcome.tool, outcome.arguments): outcome for outcome in self._turn.outcomes}
        first_notices = [outcome for outcome in self._turn.outcomes if outcome.notices and outcome.call]
        latest.update((digest(outcome.tool, outcome.arguments), outcome) for outcome in first_notices)
        return [outcome for outcome in latest.values() if outcome.ending.code not in _MISTAKES]

    def _conclude(self, text: str) -> None:
        turn, outcomes = self._turn, self._reached()
        if self._model_caller.used_fallback:
            turn.say("turn.fallback_model")
        if text:
            turn.replies.append(Reply(text=text))
        failed = [
            outcome for outcome in outcomes if (outcome.stand_in or outcome).ending.status not in ("ok", "pending")
        ]
        if text and failed and (len(failed) < len(outcomes) or any(must_be_said(turn, each) for each in failed)):
            turn.replies.append(Reply(text="\n".join(outcome_line(turn, outcome) for outcome in outcomes)))
        asks = text.rstrip().endswith(("?", "？"))
        if text and not asks:
            turn.replies.append(Reply(text="\n".join(chain(*self._fumbles.values()))))
        for outcome in outcomes:
            if text:
                turn.replies += turn.dispatcher.replies(outcome, worded=True)
            else:
                tell(turn, outcome)
        if self._question:
            turn.ask(*self._question)
        elif outcomes:
            main = next((outcome for outcome in outcomes if outcome.call), outcomes[-1])
            confidence = self._confidences.get(main.invocation_id, 0.0)
            turn.intend(main.tool, main.arguments, confidence, "failed" if len(failed) == len(outcomes) else "resolved")
        else:
            guess = turn.intent
            turn.intend(guess.tool if asks else None, {}, guess.confidence, "ask_user" if asks else "resolved")

    async def _answer(self, call: ModelCall, index: int) -> JsonValue:
        turn, given = self._turn, call.arguments or {}
        name = turn.assistant.registry.from_wire(call.name)
        arguments = {key: value for key, value in given.items() if key not in RESERVED}
        if index >= _MOST_PARALLEL:
            self._fumbled(name, arguments)
            return _not_run("TOO_MANY_CALLS", f"At most {_MOST_PARALLEL} calls at once.")
        if name in self._dropped:
            self._stuck = True
            return _not_run("TOOL_DROPPED", "This tool failed, or got the same call, three times.")
        if call.arguments is None:
            self._count_failure(name, "BAD_JSON")
            self._fumbled(name, arguments)
            return _not_run(INVALID_ARGUMENTS, "The arguments were not a JSON object. Send them again.")
        if name == FIND_TOOLS and name not in turn.assistant.registry:
            self._count_failure(name, "REPEATED", arguments)
            return await self._find(str(arguments.get("query", "")))
        confidence = confidence_of(given.get(CONFIDENCE), turn.assistant.config.intent.threshold)
        page = page_of(given.get(PAGE))

        admitted = turn.dispatcher.admit(name, arguments)
        if isinstance(admitted, AdmittedCall) and (objection := self._objection(admitted, arguments, confidence)):
            return objection
        if isinstance(admitted, CallOutcome) and (ending := admitted.ending).code in _MISTAKES:
            # What was wrong with its arguments is put for the model to read.
            reason = "" if ending.code == INVALID_ARGUMENTS else localize(ending.message, turn.language)
            self._fumbled(name, arguments, reason)
        elif self._readings is not None:
            params = _with_periods_as_given(admitted, arguments) if isinstance(admitted, AdmittedCall) else arguments
            self._readings.append(Decision(kind="act", tool=name, params=params, confidence=confidence))
            return None
        if isinstance(admitted, CallOutcome):
            return self._report(admitted, confidence, page)
        self._count_failure(name, f"REPEATED {page}", admitted.arguments)
        terms = CallOptions(waivable=self._waivable(admitted, arguments), resume=is_set(given.get(CONTINUES)))
        return self._report(await turn.dispatcher.proceed(admitted, terms), confidence, page)

    def _fumbled(self, name: str, arguments: Arguments, reason: str = "") -> None:
        """Unless the model tries it again, the person is told of such a write, whatever the model says of it."""
        if (tool := self._turn.assistant.registry.get(name)) and tool.writes and not tool.companion_of:
            self._fumbles.setdefault(name, []).append(status_line(self._turn, tool, arguments, "error", reason))

    def _objection(self, admitted: AdmittedCall, given: Arguments, confidence: float) -> JsonValue:
        """Evidence outranks the stated number."""
        turn, tool = self._turn, admitted.tool
        if digest(tool.name, admitted.arguments) == self._done_already:
            self._count_failure(tool.name, "ALREADY_DONE")
            return _not_run("ALREADY_DONE", "This very call has just succeeded.")
        if tool.name not in turn.allowed:
            return None  # The door refuses it, and no question should suggest otherwise.
        matcher = turn.assistant.matcher
        own = _chosen_by_model(admitted, given)
        if guessed := self._guesses(tool, own):
            known = {name: value for name, value in own.items() if name not in guessed}
            asking = matcher.ask_for(tool.name, known, guessed[0], turn.language)
            self._question = self._question or (asking, min(confidence, turn.assistant.config.intent.threshold / 2))
        elif confidence < turn.assistant.config.intent.threshold or turn.session.wary:
            turn.session.wary = False
            asking = matcher.ask_whether(tool.name, own, allowed=turn.allowed, language=turn.language)
            self._question = self._question or (asking, confidence)
        elif not (self._question and (tool.writes or turn.session.steered)):
            return None
        return _not_run("ASKED_THE_PERSON", "The person is being asked first.")

    def _guesses(self, tool: ToolSpec, own: Arguments) -> list[str]:
        """What the person asked to have remembered is something that they wrote."""
        matcher, working = self._turn.assistant.matcher, self._turn.session.working
        if (guessed := matcher.guesses(tool, own, working)) and self._remembered:
            with_memories = working.model_copy(deep=True)
            matcher.hear(with_memories, "\n".join(self._remembered))
            return matcher.guesses(tool, own, with_memories)
        return guessed

    def _waivable(self, admitted: AdmittedCall, given: Arguments) -> bool:
        """Not after steering, in a long unattended run, for a repeat, or for a value that only a memory vouches for."""
        session, matcher = self._turn.session, self._turn.assistant.matcher
        repeat = digest(admitted.tool.name, admitted.arguments) in session.proposed
        if repeat or session.steered or session.unattended >= _MOST_UNATTENDED:
            return False
        own = _chosen_by_model(admitted, given)
        return not (self._remembered and admitted.tool.writes and matcher.guesses(admitted.tool, own, session.working))

    def _report(self, outcome: CallOutcome, confidence: float, page: int) -> JsonValue:
        session = self._turn.session
        self._turn.note(outcome)
        if outcome.call:
            session.proposed = [*session.proposed, outcome.call.signature][-_REMEMBERED_CALLS:]
        self._confidences[outcome.invocation_id] = confidence
        ending = (outcome.stand_in or outcome).ending
        if ending.status == "pending":
            waits = outcome.call is None or outcome.call.state != "queued"
            return {"status": "awaiting confirmation" if waits else "started", "note": prompt("pending")}
        if ending.status != "ok":
            # A refusal of one order says nothing about the next; a fault or a slip does.
            same_cause = ending.fault or ending.code in _MISTAKES
            self._count_failure(
                outcome.tool, "" if ending.fault else ending.code, None if same_cause else outcome.arguments
            )
            return {"status": ending.status, "code": ending.code, "message": localize(ending.message, "en")}
        del self._failures[digest(outcome.tool, "", None)]
        excerpt = Excerpt.of(ending.result, page)
        extras: Arguments = {
            "total": excerpt.total,
            "more": f"call again with {PAGE}={page + 1}" if excerpt.more else None,
            "rows_affected": rows_affected(ending.result),
            "answered_by": outcome.stand_in.tool if outcome.stand_in else None,
        }
        return {"status": "ok", "result": excerpt.value} | {key: value for key, value in extras.items() if value}

    def _count_failure(self, tool: str, code: str | None, arguments: Arguments | None = None) -> None:
        fingerprint = digest(tool, code, arguments)
        self._failures[fingerprint] += 1
        if self._failures[fingerprint] >= _MOST_FAILURES:
            self._dropped.add(tool)
            self._offered = [name for name in self._offered if name != tool]

    async def _find(self, query: str) -> JsonValue:
        turn = self._turn
        usable = turn.allowed - self._dropped
        search = partial(turn.assistant.matcher.search, query[:500], allowed=usable, limit=SHORTLIST // 2 + 1)
        found = await turn.matching(search)
        self._offered = list(dict.fromkeys([*found, *self._offered]))[:SHORTLIST]
        return {"status": "ok", "now_offered": [wire_name(name) for name in found]}


def _chosen_by_model(admitted: AdmittedCall, given: Arguments) -> Arguments:
    return {name: value for name, value in admitted.arguments.items() if name in given and name not in admitted.bound}


def _with_periods_as_given(admitted: AdmittedCall, given: Arguments) -> Arguments:
    periods = dated(admitted.tool, "period")
    return {name: given[name] if name in periods else own for name, own in _chosen_by_model(admitted, given).items()}


def _not_run(code: str, message: str) -> JsonValue:
    return {"status": "error", "code": code, "message": f"Not run. {message}"}
