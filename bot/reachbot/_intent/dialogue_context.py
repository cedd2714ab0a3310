"""One person's situation, and how a chosen tool becomes a call or a question in it."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date

from reachbot._intent import cues
from reachbot._intent.catalog import ScoredTool, ToolCatalog
from reachbot._intent.decisions import MAX_CHOICES, Decision, QuestionWriter
from reachbot._intent.direct_answers import is_a_plain_write, is_plain, knows_every_word, only_asks_after_it
from reachbot._intent.extraction import ArgumentExtractor, ExtractedArguments
from reachbot._intent.parsed_message import ParsedMessage
from reachbot._intent.profiles import ToolProfile
from reachbot._intent.references import refer_back, reject_landmarks, remembered
from reachbot._intent.slots import Slot
from reachbot._intent.unapplied import Unapplied, WordAudit
from reachbot._intent.words import terms
from reachbot._types.language_packs import FALLBACK, filled
from reachbot._types.language_packs import entry as language_entry
from reachbot._types.working import WorkingMemory

PLAUSIBLE = 0.15
"""The score under which a tool is not worth offering."""
CERTAIN = 0.95
"""The confidence of what a rule settles, such as a lone order number or a click."""
_MAX_READINGS = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class DialogueContext:
    """Who is asking, what they may use, and what was said before."""

    catalog: ToolCatalog
    working: WorkingMemory
    writer: QuestionWriter
    allowed: Collection[str]
    bound: Callable[[str], Collection[str]]
    threshold: float
    me: str
    today: date

    @property
    def unsure(self) -> float:
        return 0.9 * self.threshold

    def subjects(self, parsed: ParsedMessage) -> set[str]:
        """The types of the things that a message names or, with "it", points to."""
        named = self.catalog.spoken_of(parsed)
        in_focus = self.working.focus.keys() & self.catalog.finder.identifier_types
        if named or not in_focus:
            return named
        needs_one = self.catalog.rank(parsed)[0].profile.needs_an_identifier
        return in_focus if needs_one or cues.PRONOUN.search(parsed.plain) else set()

    def extractor(self, profile: ToolProfile, parsed: ParsedMessage) -> ArgumentExtractor:
        return ArgumentExtractor(profile, parsed, self.today, self.me, self.catalog.words)

    def fill(self, profile: ToolProfile, parsed: ParsedMessage) -> ExtractedArguments:
        extracted = self.extractor(profile, parsed).fill()
        extracted.refers_back = refer_back(self.catalog, profile, parsed, extracted, self.working)
        reject_landmarks(profile, parsed, extracted)
        self._lift_usual_period(profile, parsed, extracted)
        return extracted

    def act(
        self, profile: ToolProfile, parsed: ParsedMessage, confidence: float, *, may_be_direct: bool = False
    ) -> Decision:
        extracted = self.fill(profile, parsed)
        decision = self.settle(profile, parsed, extracted, confidence)
        if may_be_direct and len(decision.calls) == 1 and profile.name in self.allowed and not decision.text:
            if profile.spec.writes:
                return replace(decision, plain_write=is_a_plain_write(self.extractor(profile, parsed), extracted))
            return replace(decision, direct=self._needs_no_model(profile, parsed, extracted))
        return decision

    def settle(
        self, profile: ToolProfile, parsed: ParsedMessage, extracted: ExtractedArguments, confidence: float
    ) -> Decision:
        """The call or the question that a request leads to, which names whatever it leaves out."""
        decision = replace(self.complete(profile, extracted, confidence, parsed.text), continues=extracted.refers_back)
        unapplied = self.unapplied(profile, parsed, extracted)
        if profile.name not in self.allowed:
            return replace(decision, left_out_words=bool(unapplied.words))
        if decision.kind == "act" and unapplied.blocking:
            readings = [(profile, extracted), *self._better_fits(profile, parsed)]
            question = self.writer.ask_whether(readings, parsed.text, "cannot_apply", unapplied.words)
            return replace(question, confidence=min(confidence, self.unsure))
        return self.writer.leaving_out(decision, unapplied.words)

    def unapplied(self, profile: ToolProfile, parsed: ParsedMessage, extracted: ExtractedArguments) -> Unapplied:
        return WordAudit(self.catalog, profile, parsed, extracted, self.working.last_call).unapplied()

    def complete(
        self, profile: ToolProfile, extracted: ExtractedArguments, confidence: float, request: str
    ) -> Decision:
        """Act if nothing is missing or ambiguous, and otherwise ask for the first thing that is."""
        calls = [extracted.params]
        if profile.name in self.allowed:
            if slot := next((slot for slot in profile.slots if self._is_open(slot, profile, extracted)), None):
                candidates = extracted.namesakes.get(slot.name) or extracted.several.get(slot.name, [])
                if slot.shape and not candidates:
                    candidates = remembered(slot, self.working.focus) or remembered(slot, self.working.seen)
                unclear = extracted.unclear.get(slot.name, "")
                question = self.writer.ask_for(profile, extracted.params, slot, candidates, unclear, request)
                lacking = (each for each in profile.slots if each.required and self._is_open(each, profile, extracted))
                return replace(question, confidence=confidence, missing=tuple(each.name for each in lacking))
            for name, values in extracted.several.items():
                calls = [{**extracted.params, name: value} for value in values]
        intents = tuple(profile.spec.intent(params, confidence) for params in calls)
        return Decision(kind="act", tool=profile.name, params=calls[0], confidence=confidence, intents=intents)

    def offer(self, parsed: ParsedMessage, matches: Sequence[ScoredTool], preface: str = "") -> Decision:
        """Ask which of the likely readings was meant."""
        floor = max(PLAUSIBLE, matches[0].score / 3) if matches else PLAUSIBLE
        likely = [
            match for match in matches[:MAX_CHOICES] if match.score >= floor and match.profile.name in self.allowed
        ]
        if all(mention.unit == "name" for mention in parsed.mentions):
            # A low score from "what is the" alone is no reason to offer a tool.
            likely = [m for m in likely if m.score > 2 * PLAUSIBLE or m.profile.is_named_in(parsed.words)]
        identified, said = self.catalog.identified(parsed), terms(parsed.words)
        # A number alone is no reason to offer a refund, nor a parcel's number to offer a tool for orders.
        numbers = {mention.start for mention in parsed.mentions if mention.type == "number"}
        if numbers and not identified and numbers.issuperset(mention.start for mention in parsed.mentions):
            likely = [m for m in likely if not m.profile.spec.writes or m.profile.own_words & said]
        likely = [m for m in likely if any(m.profile.takes({type_}) for type_ in identified)] or likely
        profiles = [match.profile for match in likely[:_MAX_READINGS]]
        lookup = self.lookup(parsed, identified)
        if lookup and lookup not in profiles and lookup.name in self.allowed:
            profiles.append(lookup)
        is_ordered = any(each.is_ordered_in(parsed.words) for each in profiles)
        is_another_change = not is_ordered and cues.CHANGING.search(parsed.plain)
        if is_another_change:
            profiles = [each for each in profiles if not (each.spec.writes and any(s.shape for s in each.slots))]
        elif lookup and not is_ordered and lookup in profiles and profiles[0].spec.writes:
            # A write whose verb was not said does not come first.
            profiles = [lookup, *(each for each in profiles if each is not lookup)]
        if identified and not (profiles or preface or is_another_change):
            profiles = [m.profile for m in matches if m.profile.takes(identified) and m.profile.name in self.allowed][
                :1
            ]
        if not preface and is_another_change:
            preface = "no_such_tool"
        if not profiles:
            return self.writer.suggest("unknown", preface or "unknown", self.allowed)
        readings = [(profile, self.fill(profile, parsed)) for profile in profiles]
        dropped = (
            self.unapplied(profiles[0], parsed, readings[0][1]).blocking
            if profiles[0].is_named_in(parsed.words)
            else []
        )
        if dropped and not preface and not any(slot.required for slot in profiles[0].slots):
            preface = "cannot_apply"
        question = self.writer.ask_whether(readings, parsed.text, preface, dropped)
        return replace(question, confidence=min(likely[0].confidence if likely else 0.0, self.unsure))

    def lookup(self, parsed: ParsedMessage, types: Collection[str]) -> ToolProfile | None:
        """The likeliest read that needs a value of each of these types, and no more. The person's own come first."""
        if not types:
            return None
        reads = (match.profile for match in self.catalog.rank(parsed) if not match.profile.spec.writes)
        fitting = [profile for profile in reads if self._needed_types(profile) == set(types)]
        return min(fitting, key=lambda profile: profile.name not in self.allowed, default=None)

    def _needed_types(self, profile: ToolProfile) -> set[str]:
        return {slot.type for slot in profile.slots if slot.required and slot.name not in self.bound(profile.name)}

    def _lift_usual_period(self, profile: ToolProfile, parsed: ParsedMessage, extracted: ExtractedArguments) -> None:
        """To "export all orders", the last 30 days are no answer."""
        for slot in profile.slots:
            usual = slot.schema.get("default") or slot.schema.get("x-default")
            if slot.kind != "period" or not usual or slot.name in extracted.given:
                continue
            labels = "|".join(re.escape(label) for other in profile.slots for label in other.labels)
            if found := filled("cues.everything", labels=labels).search(parsed.plain):
                own = language_entry(self.writer.language, "values.all_time")
                extracted.params[slot.name] = own or language_entry(FALLBACK, "values.all_time")
                extracted.used.add(found.span())

    def _is_open(self, slot: Slot, profile: ToolProfile, extracted: ExtractedArguments) -> bool:
        if slot.name in extracted.several:
            return not _one_call_each(profile, slot, extracted)
        if slot.name in extracted.namesakes or slot.name in extracted.unclear:
            return True
        return slot.required and slot.name not in extracted.params and slot.name not in self.bound(profile.name)

    def _needs_no_model(self, profile: ToolProfile, parsed: ParsedMessage, extracted: ExtractedArguments) -> bool:
        """Whether it is a read that accounts for the whole message, and no other likely read does."""
        extractor = self.extractor(profile, parsed)
        accounted_for = knows_every_word(extractor, extracted) or (
            extracted.names_one_thing(profile)
            and only_asks_after_it(extractor, extracted, self.catalog.finder.choice_types)
        )
        if not (accounted_for and is_plain(extractor, extracted)):
            return False
        likely = [match.profile for match in self.catalog.rank(parsed)[:_MAX_READINGS] if match.score >= PLAUSIBLE]
        rivals = [other for other in likely if other is not profile and not other.spec.writes]
        return not any(knows_every_word(self.extractor(rival, parsed), self.fill(rival, parsed)) for rival in rivals)

    def _better_fits(self, profile: ToolProfile, parsed: ParsedMessage) -> list[tuple[ToolProfile, ExtractedArguments]]:
        """The other likely reads that would leave nothing out."""
        likely = [match.profile for match in self.catalog.rank(parsed)[:_MAX_READINGS] if match.score >= PLAUSIBLE]
        others = [other for other in likely if other is not profile and other.name in self.allowed]
        extractions = [(other, self.fill(other, parsed)) for other in others if not other.spec.writes]
        return [
            (other, extracted)
            for other, extracted in extractions
            if not self.unapplied(other, parsed, extracted).blocking
        ]


def _one_call_each(profile: ToolProfile, slot: Slot, extracted: ExtractedArguments) -> bool:
    """To cancel A and B is two calls. To refund 50 on A and B could be several things."""
    if len(extracted.several) > 1 or len(extracted.several[slot.name]) > MAX_CHOICES or slot.kind == "number":
        return False
    if not profile.spec.writes:
        return True
    amounts = any(other.kind == "number" for other in profile.slots)
    return slot.name not in extracted.alternatives and slot.kind in ("identifier", "recipient") and not amounts
