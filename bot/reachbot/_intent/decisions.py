"""What the matcher concludes, and the wording of its questions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import JsonValue

from reachbot._intent.catalog import ToolCatalog
from reachbot._intent.extraction import WHOLE, ExtractedArguments
from reachbot._intent.profiles import ToolProfile
from reachbot._intent.slots import Slot
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.phrases import plain
from reachbot._types.text import Language, own_script
from reachbot._types.working import Option, Question, ToolCall

MAX_CHOICES = 5
MAX_LABEL = 60


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """What to do about a message: run calls, ask, say something, or give up."""

    kind: Literal["act", "ask", "tell", "unknown"]
    tool: str | None = None
    """The best candidate, even when asking."""
    params: Arguments = field(default_factory=dict)
    confidence: float = 0.0
    intents: tuple[TaskIntent, ...] = ()
    """What to run, one for each thing asked."""
    direct: bool = False
    """One complete read with every word accounted for, which needs no model."""
    plain_write: bool = False
    """The same for one write, whose card then needs no model."""
    text: str = ""
    """Plain text. With an "act", it names the words that were left out, and goes before the result or the card."""
    choices: tuple[str, ...] = ()
    question: Question | None = None
    missing: tuple[str, ...] = ()
    """The required arguments that the call still lacks, when the tool is known and an argument is asked for."""
    left_out_words: bool = False
    """Some of the message's words had no part in it."""
    continues: bool = False
    """The message answered the open question or refers back, so it belongs to the same request."""
    declined: bool = False
    """A domain's parser took the message for its own, and could not read all of it."""
    small_talk: bool = False
    """The whole message is a greeting or thanks."""

    @property
    def calls(self) -> tuple[tuple[str, Arguments], ...]:
        return tuple((intent.tool or "", intent.params) for intent in self.intents)


@dataclass(frozen=True, slots=True)
class QuestionWriter:
    """Words the matcher's questions and remarks in one language."""

    catalog: ToolCatalog
    language: Language

    def tell(self, phrase: str, **values: object) -> Decision:
        return Decision(kind="tell", text=self._say(phrase, **values), confidence=1.0)

    def leaving_out(self, decision: Decision, words: Sequence[str]) -> Decision:
        """The decision, after a sentence that names those of the words that it does not name already."""
        unnamed = [each for each in words if _clipped(each) not in decision.text]
        decision = replace(decision, left_out_words=decision.left_out_words or bool(words))
        if not unnamed:
            return decision
        return _after(self._say("left_out", words=_listed(unnamed)), decision)

    def naming_the_tool(self, decision: Decision, profile: ToolProfile) -> Decision:
        """The question, after a sentence that says what it is for."""
        return _after(self._say("taken_as", request=_clipped(profile.spec.label(self.language))), decision)

    def suggest(self, kind: Literal["tell", "unknown"], phrase: str, allowed: Collection[str]) -> Decision:
        """Say something, then what this person can ask for."""
        specs = [profile.spec for profile in self.catalog.profiles.values() if profile.name in allowed]
        labels = [_clipped(spec.label(self.language)) for spec in specs[:8]]
        offer = (
            self._say("can_do", things=self._say("separator").join(labels)) if labels else self._say("can_do_nothing")
        )
        return Decision(kind=kind, text=f"{self._say(phrase).rstrip()}\n{offer}")

    def ask_for(
        self,
        profile: ToolProfile,
        params: Arguments,
        slot: Slot,
        candidates: Sequence[JsonValue] = (),
        unclear: str = "",
        request: str = "",
    ) -> Decision:
        params = {name: value for name, value in params.items() if name != slot.name}
        phrase = (
            "which" if len(candidates) > 1 or "enum" in slot.schema else "who" if slot.kind == "recipient" else "what"
        )
        label = profile.spec.argument_label(slot.name, self.language)
        currency = slot.schema.get("x-currency") if unclear else None
        text = self._say("what_sum" if currency else phrase, label=label, currency=currency)
        if unclear:
            problem = "unknown_recipient" if slot.kind == "recipient" else "unusable"
            text = self._say(problem, label=label, words=_clipped(unclear)) + text
        if not candidates and slot.kind == "choice":
            values = list(dict.fromkeys(slot.values.values()))
            candidates = values if len(values) <= MAX_CHOICES else ()
        elif not candidates and slot.kind == "period":
            candidates = self._say("periods").split("|")
        options = [
            Option(
                label=self._shown(slot, value),
                tool=profile.name,
                params={**params, slot.name: [value] if slot.many else value},
            )
            for value in candidates[:MAX_CHOICES]
        ]
        call = ToolCall(tool=profile.name, params=params)
        return asking(Question(text=text, call=call, argument=slot.name, options=_distinct(options), request=request))

    def ask_whether(
        self,
        readings: Sequence[tuple[ToolProfile, ExtractedArguments]],
        request: str = "",
        preface: str = "",
        words: Sequence[str] = (),
    ) -> Decision:
        options = [
            Option(
                label=self._described(profile, {**extracted.params, **extracted.several}),
                tool=profile.name,
                params=extracted.params,
            )
            for profile, extracted in readings[:MAX_CHOICES]
        ]
        first = _distinct(options)[0]
        text = self._say("did_you_mean", request=first.label) if len(options) == 1 else self._say("which_request")
        text = self._say(preface, words=_listed(words)) + text if preface else text
        return asking(
            Question(text=text, call=ToolCall(tool=first.tool, params=first.params), options=options, request=request)
        )

    def _described(self, profile: ToolProfile, params: Arguments) -> str:
        hidden = profile.spec.sensitive
        values = [
            self._shown(slot, params[slot.name])
            for slot in profile.slots
            if params.get(slot.name) is not None and slot.kind not in ("message", "page", "flag", "other")
            if slot.name not in hidden and not slot.schema.get("x-sensitive")
        ]
        label = profile.spec.label(self.language)
        return self._say("request", label=_clipped(label, 36), values=", ".join(values)) if values else label

    def _shown(self, slot: Slot, value: JsonValue) -> str:
        if isinstance(value, list):
            return ", ".join(self._shown(slot, each) for each in value)
        if slot.kind == "recipient" and (recipient := self.catalog.finder.recipients.get(str(value))):
            namesakes = self.catalog.finder.named(recipient.name)
            return recipient.name if len(namesakes) < 2 else f"{recipient.name} ({recipient.id})"
        if slot.kind == "number" and value == WHOLE:
            return self._say("whole")
        if slot.kind == "choice" and (script := own_script(self.language)):
            return str(next(filter(script.search, slot.schema.get("x-values", {}).get(value, ())), value))
        return str(value)

    def _say(self, phrase: str, **values: object) -> str:
        return plain(f"dialogue.{phrase}", self.language, **values)


def asking(question: Question) -> Decision:
    return Decision(
        kind="ask",
        tool=question.call.tool,
        params=dict(question.call.params),
        text=question.text,
        choices=tuple(option.label for option in question.options),
        question=question,
    )


def _after(sentence: str, decision: Decision) -> Decision:
    text = (sentence + decision.text).strip()
    return replace(
        decision, text=text, question=decision.question and decision.question.model_copy(update={"text": text})
    )


def _distinct(options: list[Option]) -> list[Option]:
    labels: list[str] = []
    for number, option in enumerate(options, 1):
        label = _clipped(option.label)
        option.label = label if label not in labels else f"{_clipped(label, MAX_LABEL - 4)} ({number})"
        labels.append(option.label)
    return options


def _listed(words: Sequence[str]) -> str:
    return _clipped(", ".join(map(_clipped, dict.fromkeys(words))), 5 * MAX_LABEL)


def _clipped(text: str, limit: int = MAX_LABEL) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[: limit - 1] + "…"
