"""The embedded matcher: the whole brain with no model, and the shortlist and evidence check with one."""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from datetime import datetime

from pydantic import JsonValue

from reachbot._intent import cues, dialogue, evidence
from reachbot._intent.catalog import ToolCatalog
from reachbot._intent.decisions import Decision, QuestionWriter
from reachbot._intent.dialogue_context import DialogueContext
from reachbot._intent.extraction import ArgumentExtractor, ExtractedArguments
from reachbot._intent.profiles import ToolProfile
from reachbot._intent.short_identifiers import with_whole_identifiers
from reachbot._intent.slots import Slot, SlotReader
from reachbot._intent.words import COMMON, split, unexplained
from reachbot._model.embedding import Embedder
from reachbot._tools.spec import ToolSpec
from reachbot._types.intent import Arguments
from reachbot._types.people import Person, Recipient
from reachbot._types.text import Language
from reachbot._types.working import WorkingMemory

SHORTLIST = 8
_STANDS_OUT = 0.3
_NEAR = 0.1


class Matcher:
    """Learns in the constructor, which blocks. After that it never changes, so any thread may use it."""

    def __init__(
        self,
        tools: Sequence[ToolSpec],
        recipients: Sequence[Recipient],
        *,
        threshold: float,
        embedder: Embedder | None = None,
    ) -> None:
        self._catalog = ToolCatalog([tool for tool in tools if not tool.companion_of], embedder).knowing(recipients)
        self._threshold = threshold
        self.recipients = recipients

    def updated(self, recipients: Sequence[Recipient], *, threshold: float) -> "Matcher":
        """A matcher for the same tools, made without learning them again."""
        matcher = copy(self)
        matcher._catalog, matcher._threshold = self._catalog.knowing(recipients), threshold
        matcher.recipients = recipients
        return matcher

    def decide(
        self,
        text: str,
        working: WorkingMemory,
        *,
        allowed: Collection[str],
        person: Person,
        now: datetime,
        language: Language,
        bound: Callable[[str], Collection[str]] = lambda tool: (),
    ) -> Decision:
        """What to do about a message.

        A clear request for a tool outside `allowed` is an "act", for the guard to refuse.
        `bound` gives the arguments of a tool that the guard fills itself.
        """
        catalog = self._catalog.seen_by(allowed)
        context = DialogueContext(
            catalog=catalog,
            working=working,
            writer=QuestionWriter(self._catalog, language),
            allowed=allowed,
            bound=bound,
            threshold=self._threshold,
            me=person.id,
            today=now.astimezone(person.timezone).date(),
        )
        return dialogue.decide(context, with_whole_identifiers(catalog, working, catalog.read(text)))

    def hear(self, working: WorkingMemory, text: str, person: Person | None = None) -> None:
        """Note the identifiers and recipients that the person wrote. With `person`, "me" vouches for their id."""
        evidence.hear(self._catalog, working, text, person.id if person else None)

    def hear_quote(self, working: WorkingMemory, text: str) -> None:
        """Before `decide`: make the identifiers of a quoted or forwarded message what "this one" means.

        Nothing else in it counts: not its orders, its sums or its people.
        """
        evidence.hear_quote(self._catalog, working, text)

    def observe(self, working: WorkingMemory, tool: str, params: Arguments, result: JsonValue, shown: str = "") -> None:
        """Note a call and its result, if it has one yet. The calls since the last `hear` add up.

        `shown` is the text that the person saw, by which they know the things in the result.
        """
        evidence.observe(self._catalog, working, tool, params, result, shown)

    def guesses(self, tool: ToolSpec, params: Arguments, working: WorkingMemory) -> list[str]:
        """The identifier and recipient arguments whose value nobody wrote and no tool returned."""
        return evidence.guesses(self._catalog, self._profile(tool).slots, params, working)

    def shortlist(self, text: str, working: WorkingMemory, *, allowed: Collection[str]) -> list[str]:
        """The tools to show a model, the likeliest first."""
        parsed = self._catalog.read(text)
        matches = self._catalog.seen_by(allowed).rank(parsed)
        ranked = [match.profile.name for match in matches if match.profile.name in allowed]
        asked = [working.question.call.tool] if working.question else []
        in_play = [
            name for name in (*asked, *working.tools_in_play) if name in allowed and name in self._catalog.profiles
        ]
        if in_play and matches[0].confidence >= self._threshold and not cues.PRONOUN.search(parsed.plain):
            in_play = in_play[:1]
        return list(dict.fromkeys([*ranked[:3], *in_play, *ranked[:SHORTLIST]]))[:SHORTLIST]

    def plausible(self, text: str, working: WorkingMemory, *, allowed: Collection[str]) -> list[str]:
        """The `shortlist` without the tools that are far behind, since each costs a model about 150 tokens."""
        listed = self.shortlist(text, working, allowed=allowed)
        matches = self._catalog.seen_by(allowed).rank(self._catalog.read(text))
        scores = {match.profile.name: match.score for match in matches if match.profile.name in listed}
        if (best := max(scores.values(), default=0)) < _STANDS_OUT:
            return listed
        near = {*listed[:3], *(name for name, score in scores.items() if score >= best * _NEAR)}
        near.update(working.tools_in_play, [working.question.call.tool] if working.question else [])
        return [name for name in listed if name in near]

    def search(self, query: str, *, allowed: Collection[str], limit: int) -> list[str]:
        matches = self._catalog.seen_by(allowed).rank(self._catalog.read(query))
        return [match.profile.name for match in matches if match.profile.name in allowed and match.score > 0][:limit]

    def candidates(self, text: str, allowed: Collection[str]) -> list[tuple[str, float]]:
        """The tools that the text's words point to, the likeliest first, each with its confidence."""
        catalog = self._catalog.seen_by(allowed)
        return [(each.profile.name, each.confidence) for each in catalog.rank(catalog.read(text)) if each.score > 0]

    def is_for_one_thing(self, tool: str) -> bool:
        return self._catalog.profiles[tool].needs_an_identifier

    def names_a_place(self, text: str) -> bool:
        """Whether it points into a list, as "the second one" does."""
        return cues.position(self._catalog.read(text).plain) is not None

    def knows(self, tool: str, text: str, words: Sequence[str]) -> bool:
        """Whether each of these words of the text is a value, or in the tool's examples."""
        strange = unexplained(self._catalog.read(text).words, COMMON, self._catalog.profiles[tool].words)
        return set(strange).isdisjoint(split(" ".join(words).lower()))

    def ask_for(self, tool: ToolSpec | str, params: Arguments, argument: str, language: Language) -> Decision:
        """Ask for one argument of a call, whose present value is dropped."""
        profile = self._profile(tool)
        slot = profile.slot(argument) or Slot(
            name=argument, kind="text", type="text", required=True, many=False, schema={}, labels=(argument,)
        )
        return QuestionWriter(self._catalog, language).ask_for(profile, params, slot)

    def ask_whether(
        self, tool: ToolSpec | str, params: Arguments, *, allowed: Collection[str], language: Language
    ) -> Decision:
        """Ask whether this call is what the person meant."""
        profile, writer = self._profile(tool), QuestionWriter(self._catalog, language)
        if profile.name not in allowed:
            return writer.suggest("unknown", "unknown", allowed)
        return writer.ask_whether([(profile, ExtractedArguments(dict(params)))])

    def ask_which(self, readings: Sequence[tuple[ToolSpec, Arguments]], language: Language) -> Decision:
        """Ask which of these calls the person meant."""
        filled = [(self._profile(tool), ExtractedArguments(dict(params))) for tool, params in readings]
        return QuestionWriter(self._catalog, language).ask_whether(filled)

    def confusions(self) -> list[tuple[str, str, str]]:
        """Each example that reads like another tool's: its tool, the example and the other tool."""
        return list(self._catalog.confusions())

    def extract(self, tool: ToolSpec | str, text: str, now: datetime) -> Arguments:
        """The arguments that a text gives a tool."""
        return ArgumentExtractor(self._profile(tool), self._catalog.read(text), now.date()).fill().params

    def _profile(self, tool: ToolSpec | str) -> ToolProfile:
        if isinstance(tool, str):
            return self._catalog.profiles[tool]
        return self._catalog.profiles.get(tool.name) or ToolProfile(tool, SlotReader().slots(tool))
