"""Acts on `TaskIntent`s, whoever made them: it applies the threshold and the evidence check, then makes the call."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reachbot._calls.authorizer import AdmittedCall
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.replies.reply import Reply
from reachbot._calls.tool_dispatcher import CallOptions
from reachbot._documents.answers import is_document_tool
from reachbot._guard.rules import evaluate
from reachbot._intent import Decision
from reachbot._tools.spec import SOURCE, ToolSpec
from reachbot._tools.templates import expression
from reachbot._turn import choices
from reachbot._turn.lessons import reached_by_a_lesson
from reachbot._turn.shown_results import keep_result, show, source_of
from reachbot._turn.steering_checks import scan
from reachbot._turn.turn import AnsweredBy, Turn, TurnAnswer
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.phrases import in_each_language
from reachbot._types.text import escape_markdown

_MOST_UNATTENDED = 5
"""Of writes that follow each other with no word from the person. Each is a turn with a budget of its own."""


@dataclass(frozen=True, slots=True)
class ClearedIntent:
    """An intent that may go ahead, with its final arguments."""

    intent: TaskIntent
    admitted: AdmittedCall

    @property
    def chosen(self) -> Arguments:
        """The arguments that the intent gave, and neither the guard nor code."""
        given, call = self.intent.params, self.admitted
        own = given.keys() - call.bound.keys() - ({SOURCE} if call.tool.reads_through else set())
        return {name: value for name, value in call.arguments.items() if name in own}


class IntentDispatcher:
    """The one way from an intent to a call, for the matcher, a domain's parser and the model alike."""

    def __init__(self, turn: Turn, *, from_model: bool = False, remembered: Sequence[str] = ()) -> None:
        """`remembered` is the person's own words from long-term memory, which vouch for a model's values."""
        self._turn = turn
        self._from_model = from_model
        self._remembered = remembered

    async def dispatch(self, intents: Sequence[TaskIntent], by: AnsweredBy, *, page: int = 1) -> TurnAnswer:
        """Run them and show their results. If any is in doubt, ask about it and run none."""
        turn, registry = self._turn, self._turn.assistant.registry
        # "Orders as Excel" is a read, and then a tool that works on its result.
        later = [each for each in intents if (tool := registry.get(each.tool or "")) and tool.reads_through]
        outcomes: list[CallOutcome] = []
        replies: list[Reply] = []
        for group in filter(None, ([each for each in intents if each not in later], later)):
            screened = [await self.screen(intent) for intent in group]
            if question := next((each for each in screened if isinstance(each, Decision)), None):
                return replace(ask(turn, question, by).after(*replies), outcomes=tuple(outcomes))
            running = [self._finish(each) for each in screened if not isinstance(each, Decision)]
            done = await asyncio.gather(*running) if len(running) > 1 else [await running[0]]
            for intent, outcome in zip(group, done, strict=True):
                keep_result(turn, outcome, intent.params)
                shown = await show(turn, outcome, page=page)
                self.note(outcome, "\n".join(reply.text for reply in shown))
                replies += shown
            outcomes += done
            if not all(outcome.final.ending.status == "ok" for outcome in done):
                break
        first, confidence = outcomes[0], min(intent.confidence for intent in intents)
        went_ahead = any(outcome.went_ahead for outcome in outcomes)
        intent = turn.intent(first.tool, first.arguments, confidence, "resolved" if went_ahead else "failed")
        return TurnAnswer(replies=tuple(replies), intent=intent, by=by, outcomes=tuple(outcomes))

    async def screen(self, intent: TaskIntent) -> ClearedIntent | CallOutcome | Decision:
        """The call that it stands for, or its refusal, or the question to ask first."""
        turn, name = self._turn, intent.tool or ""
        given = await self._completed(turn.assistant.registry.get(name), intent.params)
        admitted = given if isinstance(given, CallOutcome) else turn.dispatcher.admit(name, given)
        if isinstance(admitted, CallOutcome):
            return admitted
        cleared = ClearedIntent(intent, admitted)
        # The guard refuses a tool that is not allowed here, and no question should suggest otherwise.
        return (self._doubt(cleared) if name in turn.allowed else None) or cleared

    async def run(self, cleared: ClearedIntent, *, resume: bool = False) -> CallOutcome:
        waivable = self._waivable(cleared) and not await reached_by_a_lesson(self._turn, cleared.admitted.tool)
        options = CallOptions(waivable=waivable, resume=resume)
        return await self._turn.dispatcher.proceed(cleared.admitted, options)

    def note(self, outcome: CallOutcome, shown: str = "") -> None:
        """Let the session learn of a call: what "it" now means, and whether its result tries to steer."""
        turn, ending = self._turn, outcome.final.ending
        tool = turn.assistant.registry[outcome.tool] if outcome.tool in turn.allowed else None
        # What a document names is not what "it" means, and vouches for no argument.
        if tool and not (tool.reads_through or is_document_tool(tool)):
            turn.assistant.matcher.observe(turn.session.working, outcome.tool, outcome.arguments, ending.result, shown)
        scan(turn, ending.result or ending.message, f"the result of {outcome.tool}")

    async def _finish(self, screened: ClearedIntent | CallOutcome) -> CallOutcome:
        return screened if isinstance(screened, CallOutcome) else await self.run(screened)

    async def _completed(self, tool: ToolSpec | None, params: Arguments) -> Arguments | CallOutcome:
        """With what only code can give: the result that "that" means, and the sum that "all" does."""
        turn = self._turn
        if tool is None or tool.name not in turn.allowed:
            return params
        if tool.reads_through and turn.session.results:
            return {**params, SOURCE: source_of(turn.session.results[-1]).model_dump(exclude_defaults=True)}
        if tool.reads_through:
            ending = ToolResult(status="error", code="NO_RESULT", message=in_each_language("results.none_yet"))
            return turn.dispatcher.recorded(CallOutcome(tool=tool.name, arguments=params, ending=ending))
        for name, value in params.items():
            if value == "all" and (whole := tool.properties.get(name, {}).get("x-whole")):
                reader = turn.assistant.registry.get(f"{tool.target}.{whole['tool']}")
                given = {key: each for key, each in params.items() if reader and key in reader.properties}
                read = await turn.dispatcher.read(f"{tool.target}.{whole['tool']}", given)
                if read.ending.status != "ok":
                    return read
                return {**params, name: _whole_amount(whole["value"], read)}
        return params

    def _doubt(self, cleared: ClearedIntent) -> Decision | None:
        """Evidence outranks the stated confidence."""
        turn, tool, own = self._turn, cleared.admitted.tool, cleared.chosen
        matcher, threshold, confidence = (
            turn.assistant.matcher,
            turn.assistant.config.intent.threshold,
            cleared.intent.confidence,
        )
        if guessed := self._guesses(tool, own):
            known = {name: value for name, value in own.items() if name not in guessed}
            question = matcher.ask_for(tool, known, guessed[0], turn.language)
            return replace(question, confidence=min(confidence, threshold / 2))
        if confidence >= threshold and not turn.session.wary:
            return None
        turn.session.wary = False
        return replace(
            matcher.ask_whether(tool, own, allowed=turn.allowed, language=turn.language), confidence=confidence
        )

    def _guesses(self, tool: ToolSpec, own: Arguments) -> list[str]:
        """The matcher takes values only from what was written or returned. A model can invent one."""
        matcher, working = self._turn.assistant.matcher, self._turn.session.working
        guessed = matcher.guesses(tool, own, working) if self._from_model else []
        if guessed and self._remembered:
            with_memories = working.model_copy(deep=True)
            matcher.hear(with_memories, "\n".join(self._remembered))
            return matcher.guesses(tool, own, with_memories)
        return guessed

    def _waivable(self, cleared: ClearedIntent) -> bool:
        """Not after steering, in a long unattended run, for a repeat, or for a value that only a memory vouches for."""
        session, call = self._turn.session, cleared.admitted
        repeat = digest(call.tool.name, call.arguments) in session.proposed
        if repeat or session.steered or session.unattended >= _MOST_UNATTENDED:
            return False
        guesses = self._turn.assistant.matcher.guesses
        return not (self._remembered and call.tool.writes and guesses(call.tool, cleared.chosen, session.working))


def ask(turn: Turn, decision: Decision, by: AnsweredBy) -> TurnAnswer:
    """Put the decision's question, with buttons if it has choices, and keep it open in the session."""
    question = turn.session.working.question = decision.question
    if question and decision.choices:
        reply = choices.offer(
            turn.assistant,
            turn.commit,
            turn.origin,
            turn.language,
            question_id=question.id,
            text=decision.text,
            labels=decision.choices,
        )
    else:
        reply = Reply.of(escape_markdown(decision.text))
    intent = turn.intent(decision.tool, decision.params, decision.confidence, "ask_user")
    return TurnAnswer(replies=(reply,), intent=intent, by=by)


def _whole_amount(source: str, read: CallOutcome) -> float | str:
    """If a field that it needs is hidden or empty, "all" stays, and is refused as no number."""
    try:
        return round(float(evaluate(expression(source), {"result": read.ending.result})), 6)
    except Exception:  # noqa: BLE001 - an expression can raise anything
        return "all"
