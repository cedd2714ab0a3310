"""Acts on `TaskIntent`s, whoever made them: it applies the threshold and the evidence check, then makes the call."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import JsonValue

from reachbot._calls.authorizer import AdmittedCall
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.hiding import without_hidden
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.plans.judging import PlanStep
from reachbot._calls.plans.proposing import propose_plan
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests.lifecycle import LeftOut
from reachbot._calls.tool_dispatcher import CallOptions, ToolDispatcher
from reachbot._documents.answers import is_document_tool
from reachbot._guard.rules import evaluate
from reachbot._intent import Decision
from reachbot._tools.spec import SOURCE, ToolSpec
from reachbot._tools.templates import expression
from reachbot._turn import choices
from reachbot._turn.attachments import file_arguments, with_files
from reachbot._turn.lessons import reached_by_a_lesson
from reachbot._turn.shown_results import keep_result, show, source_of
from reachbot._turn.steering_checks import scan
from reachbot._turn.turn import AnsweredBy, IntentStatus, Turn, TurnAnswer
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.phrases import in_each_language, plain
from reachbot._types.text import escape_markdown
from reachbot._types.working import Question, ToolCall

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
        writes = [each for each in intents if (tool := registry.get(each.tool or "")) and tool.writes]
        if turn.plans and len(writes) > 1:
            reads = [each for each in intents if each not in writes]
            first = await self.dispatch(reads, by) if reads else TurnAnswer()
            planned = await self.plan(writes, by)
            return replace(planned, outcomes=first.outcomes + planned.outcomes).after(*first.replies)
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
        main, confidence = outcomes[0], min(intent.confidence for intent in intents)
        went_ahead = any(outcome.went_ahead for outcome in outcomes)
        intent = turn.intent(main.tool, main.arguments, confidence, "resolved" if went_ahead else "failed")
        return TurnAnswer(replies=tuple(replies), intent=intent, by=by, outcomes=tuple(outcomes))

    async def plan(self, intents: Sequence[TaskIntent], by: AnsweredBy, left_out: Sequence[LeftOut] = ()) -> TurnAnswer:
        """Put writes on one card. That asks about them all, so none is asked about on its own."""
        turn, steps = self._turn, list[PlanStep | CallOutcome]()
        turn.session.wary = False
        for intent in intents:
            tool = turn.assistant.registry.get(intent.tool or "")
            given = await self._completed(tool, intent.params)
            admitted = (
                given
                if isinstance(given, CallOutcome)
                else turn.dispatcher.admit(intent.tool or "", given, companions=not self._from_model)
            )
            steps.append(admitted if isinstance(admitted, CallOutcome) else PlanStep(admitted))
            await asyncio.sleep(0)  # A thousand of them must not hold up everyone else.
        return await plan_answer(turn, steps, left_out, by, min((each.confidence for each in intents), default=1.0))

    async def screen(self, intent: TaskIntent) -> ClearedIntent | CallOutcome | Decision:
        """The call that it stands for, or its refusal, or the question to ask first."""
        turn, name = self._turn, intent.tool or ""
        given = await self._completed(turn.assistant.registry.get(name), intent.params)
        if isinstance(given, dict) and (question := self._lacks_a_file(intent, given)):
            return question
        admitted = given if isinstance(given, CallOutcome) else turn.dispatcher.admit(name, given)
        if isinstance(admitted, CallOutcome):
            return admitted
        cleared = ClearedIntent(intent, admitted)
        # The guard refuses a tool that is not allowed here, and no question should suggest otherwise.
        return (self._doubt(cleared) if name in turn.allowed else None) or cleared

    async def run(
        self, cleared: ClearedIntent, *, resume: bool = False, through: ToolDispatcher | None = None
    ) -> CallOutcome:
        waivable = self._waivable(cleared) and not await reached_by_a_lesson(self._turn, cleared.admitted.tool)
        options = CallOptions(waivable=waivable, resume=resume)
        return await (through or self._turn.dispatcher).proceed(cleared.admitted, options)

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
        params = with_files(turn, tool, params, from_model=self._from_model)
        for name, value in params.items():
            if value == "all" and (whole := tool.properties.get(name, {}).get("x-whole")):
                reader = turn.assistant.registry.get(f"{tool.target}.{whole['tool']}")
                given = {key: each for key, each in params.items() if reader and key in reader.properties}
                read = await turn.dispatcher.read(f"{tool.target}.{whole['tool']}", given, previewing=True)
                if read.ending.status != "ok":
                    return read
                hidden = turn.assistant.guard.hidden_from(turn.assistant.registry[read.tool], turn.person)
                return {**params, name: _whole_amount(whole["value"], without_hidden(read.ending.result, hidden))}
        return params

    def _lacks_a_file(self, intent: TaskIntent, given: Arguments) -> Decision | None:
        turn, tool = self._turn, self._turn.assistant.registry.get(intent.tool or "")
        required = tool.parameters.get("required", ()) if tool and tool.name in turn.allowed else ()
        if not (
            tool
            and (name := next((each for each in file_arguments(tool) if each in required and each not in given), None))
        ):
            return None
        text = plain("turn.attach_it", turn.language, label=tool.argument_label(name, turn.language))
        question = Question(text=text, call=ToolCall(tool=tool.name, params=given), argument=name)
        return Decision(
            kind="ask", tool=tool.name, params=given, confidence=intent.confidence, text=text, question=question
        )

    def _doubt(self, cleared: ClearedIntent) -> Decision | None:
        """Evidence outranks the stated confidence."""
        turn, tool, own = self._turn, cleared.admitted.tool, cleared.chosen
        matcher, threshold, confidence = (
            turn.assistant.matcher,
            turn.assistant.config.intent.threshold,
            cleared.intent.confidence,
        )
        guessed = self._guesses(tool, own)
        if guessed and not (
            turn.model_caller and turn.model_caller.pictures
        ):  # What it read in one is asked about whole.
            known = {name: value for name, value in own.items() if name not in guessed}
            question = matcher.ask_for(tool, known, guessed[0], turn.language)
            return replace(question, confidence=min(confidence, threshold / 2))
        if confidence >= threshold and not (guessed or turn.session.wary):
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
        if repeat or session.files or session.editing or session.steered or session.unattended >= _MOST_UNATTENDED:
            return False
        guesses = self._turn.assistant.matcher.guesses
        return not (self._remembered and call.tool.writes and guesses(call.tool, cleared.chosen, session.working))


async def plan_answer(
    turn: Turn,
    steps: Sequence[PlanStep | CallOutcome],
    left_out: Sequence[LeftOut],
    by: AnsweredBy,
    confidence: float = 1.0,
    *,
    resume: bool = False,
) -> TurnAnswer:
    outcomes, replies = await propose_plan(turn.dispatcher, steps, left_out, resume=resume)
    turn.session.working.last_call = None
    main = outcomes[0] if outcomes else None
    status: IntentStatus = "resolved" if main and main.call else "failed"
    intent = turn.intent(main.tool if main else None, main.arguments if main else {}, confidence, status)
    return TurnAnswer(replies=tuple(replies), intent=intent, by=by, outcomes=tuple(outcomes))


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


def _whole_amount(source: str, result: JsonValue) -> float | str:
    """If a field that it needs is hidden or empty, "all" stays, and is refused as no number."""
    try:
        return round(float(evaluate(expression(source), {"result": result})), 6)
    except Exception:  # noqa: BLE001 - an expression can raise anything
        return "all"
