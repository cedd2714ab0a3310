"""Where the model and a sure matcher read a message differently, the person chooses between the two readings."""

from collections.abc import Sequence
from dataclasses import replace

from reachbot._calls.outcomes import CallOutcome
from reachbot._intent import Decision
from reachbot._turn.intent_dispatcher import ClearedIntent
from reachbot._turn.model.conclusion import is_a_question
from reachbot._turn.model_choice import is_sure
from reachbot._turn.turn import Turn
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.language_packs import pattern
from reachbot._types.text import caseless


class MatcherReading:
    """What the matcher made of a message, held against what the model does with it."""

    def __init__(self, turn: Turn, guess: Decision | None) -> None:
        self._turn = turn
        self._guess = guess if guess and is_sure(turn, guess) else None
        self._followed = False
        """The model has made the matcher's call, so what else it calls is a further step."""

    @property
    def is_a_write(self) -> bool:
        return self._guess is not None and self._turn.assistant.registry[self._guess.tool or ""].writes

    def note(self, intents: Sequence[TaskIntent]) -> None:
        """Take in the calls of one step, before any is run."""
        self._followed |= any(self._agrees(each.tool, each.params) for each in intents)

    def instead_of(self, cleared: ClearedIntent) -> Decision | None:
        """The question to ask, if the model is about to write something else. A read may be a step on the way."""
        tool = cleared.admitted.tool
        if not self._guess or self._followed or not tool.writes or tool.name not in self._turn.allowed:
            return None
        # In "get rid of A", the words that the matcher does not know may well be the order to write.
        text, matched = caseless(self._turn.text), self._turn.assistant.registry[self._guess.tool or ""]
        only_looks = self._guess.direct or is_a_question(text) or pattern("cues.asks_to_see").search(text)
        if self._agrees(tool.name, cleared.chosen) or not (matched.writes or only_looks):
            return None
        return self._offer(self._guess, (tool.name, cleared.chosen))

    def at_the_end(self, question: Decision | None, text: str, outcomes: Sequence[CallOutcome]) -> Decision | None:
        """The question that ends the turn: the model's own, or one that has the matcher's reading among its choices."""
        guess = self._guess
        tried = (each for each in outcomes if each.went_ahead or self._would_fail_too(each))
        if not guess or any(outcome.tool == guess.tool for outcome in tried):
            return question
        if question and question.question:
            asked = question.question
            if asked.argument:
                # The model invented a value. That is no reading to offer.
                return self._offer(guess) if question.tool != guess.tool or asked.argument in guess.params else question
            is_offered = any(self._agrees(each.tool, each.params) for each in asked.options)
            return question if is_offered else self._offer(guess, (asked.call.tool, asked.call.params))
        asks_too = is_a_question(text) or (guess.kind == "ask" and text and not outcomes)
        if asks_too or self._turn.session.steered or any(self._serves(guess, each) for each in outcomes):
            return None
        return self._offer(guess)

    def _would_fail_too(self, failed: CallOutcome) -> bool:
        """Not if the model added an argument of its own, such as a region that the order is not in."""
        if (
            not (self._guess and self._agrees(failed.tool, failed.arguments))
            or failed.ending.code == "INVALID_ARGUMENTS"
        ):
            return False
        schemas, bound = self._turn.assistant.registry[failed.tool].properties, self._turn.bound(failed.tool)
        added = failed.arguments.keys() - self._guess.params.keys() - {*bound, *self._guess.missing}
        is_plain = all(failed.arguments[name] in (None, schemas.get(name, {}).get("default")) for name in added)
        return is_plain or failed.ending.status != "error"

    def _agrees(self, tool: str | None, params: Arguments) -> bool:
        """Only identifiers and numbers are compared, since a period or a name can be written in many ways."""
        if not self._guess or tool != self._guess.tool:
            return False
        identifiers = self._turn.assistant.registry[tool or ""].identifiers
        return all(
            params.get(name) == value or caseless(str(params.get(name))) == caseless(str(value))
            for name, value in self._guess.params.items()
            if name in identifiers or type(value) in (int, float)
        )

    def _serves(self, guess: Decision, outcome: CallOutcome) -> bool:
        """A read is answered as well by its domain's other reads or by a general one, and a write by none."""
        registry = self._turn.assistant.registry
        wanted, called = registry[guess.tool or ""], registry.get(outcome.tool)
        if called is None or outcome.call:
            return called is not None
        is_akin = called.target == wanted.target or called.understand is not None
        return is_akin and not wanted.writes and outcome.ending.status != "error"

    def _offer(self, guess: Decision, *others: tuple[str, Arguments]) -> Decision:
        turn = self._turn
        readings = [
            (turn.assistant.registry[name], params) for name, params in ((guess.tool or "", guess.params), *others)
        ]
        question = turn.assistant.matcher.ask_which(readings, turn.language)
        # The matcher's reading may leave words out, which is still to be said.
        text = f"{guess.text} {question.text}".strip() if guess.kind == "act" else question.text
        return replace(question, text=text, confidence=turn.assistant.config.intent.threshold / 2)
