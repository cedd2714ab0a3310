"""The model's bounded tool loop. The model proposes; the evidence and the door decide."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from functools import partial

from pydantic import JsonValue
from pydantic_core import to_json

from reachbot._calls.checkpoint import Admitted
from reachbot._calls.door import Outcome, Terms
from reachbot._calls.execution.results import rows_affected
from reachbot._calls.replies.excerpts import Excerpt
from reachbot._calls.replies.post import Reply
from reachbot._calls.replies.wording import argument_text
from reachbot._intent import Decision
from reachbot._model.client import ModelCall
from reachbot._observe.secrets import scrub
from reachbot._tools.arguments import INVALID_ARGUMENTS
from reachbot._tools.registry import wire_name
from reachbot._tools.spec import ToolSpec
from reachbot._turn.by_matcher import tell
from reachbot._turn.model.consultation import Consultation, NoModelError
from reachbot._turn.model.prompting import CONFIDENCE, CONTINUES, FIND_TOOLS, PAGE, SUSPICIOUS, Prompter
from reachbot._turn.personal.sensitive import shown
from reachbot._turn.turn import Turn
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments
from reachbot._types.phrases import plain, prompt
from reachbot._types.text import escape_markdown, localize

SHORTLIST = 8
_MOST_UNATTENDED = 5
"""Of writes that follow each other with no word from the person. Each is a turn with a budget of its own."""
_REMEMBERED_CALLS = 200
_MOST_PARALLEL = 16
_MOST_FAILURES = 3
_LONGEST_ARGUMENTS = 80
_MISTAKES = (INVALID_ARGUMENTS, "UNKNOWN_TOOL")


class ModelLoop:
    def __init__(
        self,
        turn: Turn,
        consultation: Consultation,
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
        self._consultation = consultation
        self._offered = list(offered)
        self._prompter = Prompter(turn, opening, remembered)
        self._remembered = remembered
        self._done_already = done_already
        self._failures: Counter[str] = Counter()
        self._dropped: set[str] = set()
        self._question: tuple[Decision, float] | None = None
        self._stuck = False
        self._writes_tried: dict[str, ToolSpec] = {}
        self._confidences: dict[str, float] = {}

    async def run(self) -> None:
        """Raises `NoModelError` if no model answered and no tool was reached, so that the matcher can take over."""
        turn, text = self._turn, ""
        turn.session.unattended += bool(self._done_already)
        try:
            while not self._question:
                if self._stuck:
                    raise NoModelError("model_stuck")
                completion = await self._consultation.ask(partial(self._prompter.build, self._offered))
                if not completion.calls:
                    text = completion.text
                    break
                if any(_is_set((call.arguments or {}).get(SUSPICIOUS)) for call in completion.calls):
                    turn.distrust("text that the model read", "flagged by the model")
                results = await asyncio.gather(
                    *(self._answer(call, index) for index, call in enumerate(completion.calls))
                )
                turn.messages.append(dict(completion.message))
                for call, result in zip(completion.calls, results, strict=True):
                    turn.messages.append({"role": "tool", "tool_call_id": call.id, "content": scrub(_encoded(result))})
        except NoModelError as error:
            if not self._reached():
                raise
            if any(outcome.ending.status != "pending" for outcome in self._reached()):
                turn.say(f"turn.{error.reason}_midway", trace=turn.request.trace_id)
        self._conclude(text)

    def _reached(self) -> list[Outcome]:
        """The last outcome of each distinct call, less the model's own slips, which are no news to the person."""
        latest = {digest(outcome.tool, outcome.arguments): outcome for outcome in self._turn.outcomes}
        first_notices = [outcome for outcome in self._turn.outcomes if outcome.notices and outcome.call]
        latest.update((digest(outcome.tool, outcome.arguments), outcome) for outcome in first_notices)
        return [outcome for outcome in latest.values() if outcome.ending.code not in _MISTAKES]

    def _conclude(self, text: str) -> None:
        turn, outcomes = self._turn, self._reached()
        if self._consultation.used_fallback:
            turn.say("turn.fallback_model")
        if text:
            turn.replies.append(Reply(text=text))
        failed = [
            outcome for outcome in outcomes if (outcome.stand_in or outcome).ending.status not in ("ok", "pending")
        ]
        if text and failed and (len(failed) < len(outcomes) or any(map(self._must_be_said, failed))):
            turn.replies.append(Reply(text="\n".join(map(self._status_line, outcomes))))
        asks = text.rstrip().endswith(("?", "？"))
        if text and not asks:
            turn.replies.append(Reply(text="\n".join(self._fumbled(outcomes))))
        for outcome in outcomes:
            if text:
                turn.replies += turn.door.replies(outcome, worded=True)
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

    def _must_be_said(self, failed: Outcome) -> bool:
        """A model may claim that a refused write was done. Of a fault the door speaks itself."""
        tool, ending = self._turn.assistant.registry.get(failed.tool), failed.ending
        return not ending.fault and (ending.status == "denied" or (tool is not None and tool.writes))

    def _fumbled(self, reached: list[Outcome]) -> list[str]:
        """The writes that the model never managed to call, whatever it says of them."""
        language, called = self._turn.language, {outcome.tool for outcome in reached}
        state = plain("cards.state_error", language, reason="")
        return [_line(tool.label(language), state) for name, tool in self._writes_tried.items() if name not in called]

    def _status_line(self, outcome: Outcome) -> str:
        turn, final = self._turn, outcome.stand_in or outcome
        tool, language = turn.assistant.registry[outcome.tool], turn.language
        status = "started" if final.call and final.call.state == "queued" else final.ending.status
        state = plain(f"cards.state_{status}", language, reason=localize(final.ending.message, language))
        about = ", ".join(
            argument_text(tool, name, value, turn.assistant.directory, language)
            for name, value in shown(turn, tool.name, outcome.arguments).items()
        )
        return _line(f"{tool.label(language)} ({about[:_LONGEST_ARGUMENTS]})" if about else tool.label(language), state)

    async def _answer(self, call: ModelCall, index: int) -> JsonValue:
        turn = self._turn
        name = turn.assistant.registry.from_wire(call.name)
        if (tool := turn.assistant.registry.get(name)) and tool.writes and not tool.companion_of:
            self._writes_tried[name] = tool
        if index >= _MOST_PARALLEL:
            return _not_run("TOO_MANY_CALLS", f"At most {_MOST_PARALLEL} calls at once.")
        if name in self._dropped:
            self._stuck = True
            return _not_run("TOOL_DROPPED", "This tool failed, or got the same call, three times.")
        if call.arguments is None:
            self._count_failure(name, "BAD_JSON")
            return _not_run(INVALID_ARGUMENTS, "The arguments were not a JSON object. Send them again.")
        arguments = dict(call.arguments)
        arguments.pop(SUSPICIOUS, None)
        if name == FIND_TOOLS and name not in turn.assistant.registry:
            self._count_failure(name, "REPEATED", arguments)
            return await self._find(str(arguments.get("query", "")))
        stated, page = arguments.pop(CONFIDENCE, None), arguments.pop(PAGE, None)
        resume = _is_set(arguments.pop(CONTINUES, None))
        confidence = _confidence(stated, turn.assistant.config.intent.threshold)

        admitted = turn.door.admit(name, arguments)
        if isinstance(admitted, Outcome):
            outcome = admitted
        elif objection := self._objection(admitted, arguments, confidence):
            return objection
        else:
            self._count_failure(name, f"REPEATED {page}", admitted.arguments)
            outcome = await turn.door.proceed(
                admitted, Terms(waivable=self._waivable(admitted, arguments), resume=resume)
            )
        return self._report(outcome, confidence, page if isinstance(page, int) and page > 0 else 1)

    def _objection(self, admitted: Admitted, given: Arguments, confidence: float) -> JsonValue:
        """Evidence outranks the stated number."""
        turn, tool = self._turn, admitted.tool
        if digest(tool.name, admitted.arguments) == self._done_already:
            self._count_failure(tool.name, "ALREADY_DONE")
            self._writes_tried.pop(tool.name, None)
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

    def _waivable(self, admitted: Admitted, given: Arguments) -> bool:
        """Not after steering, in a long unattended run, for a repeat, or for a value that only a memory vouches for."""
        session, matcher = self._turn.session, self._turn.assistant.matcher
        repeat = digest(admitted.tool.name, admitted.arguments) in session.proposed
        if repeat or session.steered or session.unattended >= _MOST_UNATTENDED:
            return False
        own = _chosen_by_model(admitted, given)
        return not (self._remembered and admitted.tool.writes and matcher.guesses(admitted.tool, own, session.working))

    def _report(self, outcome: Outcome, confidence: float, page: int) -> JsonValue:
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


def _line(what: str, state: str) -> str:
    return f"- {escape_markdown(f'{what}: {state}'.strip())}"


def _chosen_by_model(admitted: Admitted, given: Arguments) -> Arguments:
    return {name: value for name, value in admitted.arguments.items() if name in given and name not in admitted.bound}


def _is_set(flag: object) -> bool:
    return str(flag).lower() == "true"


def _confidence(stated: object, unstated: float) -> float:
    """A call that states none is judged on the evidence alone. One that states nonsense is not trusted."""
    if stated is None:
        return unstated
    try:
        number = float(str(stated))
    except ValueError:
        return 0.0
    return number if 0 <= number <= 1 else number / 100 if 1 < number <= 100 else 0.0


def _not_run(code: str, message: str) -> JsonValue:
    return {"status": "error", "code": code, "message": f"Not run. {message}"}


def _encoded(result: JsonValue) -> str:
    return to_json(result).decode()
