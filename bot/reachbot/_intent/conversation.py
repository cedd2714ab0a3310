"""One person's situation, and how a chosen tool becomes a call or a question in it."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date

from reachbot._intent import cues
from reachbot._intent.accounting import is_plain, knows_every_word
from reachbot._intent.catalog import Catalog, Match
from reachbot._intent.decisions import MAX_CHOICES, Decision, Voice
from reachbot._intent.entries import Entry
from reachbot._intent.filling import Filler, Filling
from reachbot._intent.reading import Reading
from reachbot._intent.references import refer_back, remembered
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
class Conversation:
    catalog: Catalog
    working: WorkingMemory
    voice: Voice
    allowed: Collection[str]
    bound: Callable[[str], Collection[str]]
    threshold: float
    me: str
    today: date

    @property
    def unsure(self) -> float:
        return 0.9 * self.threshold

    def subjects(self, reading: Reading) -> set[str]:
        """The types of the things that a message names or, with "it", points to."""
        named = self.catalog.spoken_of(reading)
        in_focus = self.working.focus.keys() & self.catalog.finder.identifier_types
        if named or not in_focus:
            return named
        needs_one = any(slot.shape and slot.required for slot in self.catalog.rank(reading)[0].entry.slots)
        return in_focus if needs_one or cues.PRONOUN.search(reading.plain) else set()

    def filler(self, entry: Entry, reading: Reading) -> Filler:
        return Filler(entry, reading, self.today, self.me, self.catalog.words)

    def fill(self, entry: Entry, reading: Reading) -> Filling:
        filling = self.filler(entry, reading).fill()
        filling.refers_back = refer_back(self.catalog, entry, reading, filling, self.working)
        self._lift_usual_period(entry, reading, filling)
        return filling

    def act(self, entry: Entry, reading: Reading, confidence: float, *, may_be_direct: bool = False) -> Decision:
        filling = self.fill(entry, reading)
        decision = self.settle(entry, reading, filling, confidence)
        if may_be_direct and len(decision.calls) == 1 and entry.name in self.allowed and not decision.text:
            decision = replace(decision, direct=self._needs_no_model(entry, reading, filling))
        return decision

    def settle(self, entry: Entry, reading: Reading, filling: Filling, confidence: float) -> Decision:
        """The call or the question that a request leads to, which names whatever it leaves out."""
        decision = replace(self.complete(entry, filling, confidence, reading.text), continues=filling.refers_back)
        if entry.name not in self.allowed:
            return decision
        unapplied = self.unapplied(entry, reading, filling)
        if decision.kind == "act" and unapplied.blocking:
            readings = [(entry, filling), *self._better_fits(entry, reading)]
            question = self.voice.ask_whether(readings, reading.text, "cannot_apply", unapplied.words)
            return replace(question, confidence=min(confidence, self.unsure))
        return self.voice.leaving_out(decision, unapplied.words)

    def unapplied(self, entry: Entry, reading: Reading, filling: Filling) -> Unapplied:
        return WordAudit(self.catalog, entry, reading, filling, self.working.last_call).unapplied()

    def complete(self, entry: Entry, filling: Filling, confidence: float, request: str) -> Decision:
        """Act if nothing is missing or ambiguous, and otherwise ask for the first thing that is."""
        calls = [filling.params]
        if entry.name in self.allowed:
            if slot := next((slot for slot in entry.slots if self._is_open(slot, entry, filling)), None):
                candidates = filling.namesakes.get(slot.name) or filling.several.get(slot.name, [])
                if slot.shape and not candidates:
                    candidates = remembered(slot, self.working.focus) or remembered(slot, self.working.seen)
                unclear = filling.unclear.get(slot.name, "")
                question = self.voice.ask_for(entry, filling.params, slot, candidates, unclear, request)
                return replace(question, confidence=confidence)
            for name, values in filling.several.items():
                calls = [{**filling.params, name: value} for value in values]
        intents = tuple(entry.spec.intent(params, confidence) for params in calls)
        return Decision(kind="act", tool=entry.name, params=calls[0], confidence=confidence, intents=intents)

    def offer(self, reading: Reading, matches: Sequence[Match], preface: str = "") -> Decision:
        """Ask which of the likely readings was meant."""
        floor = max(PLAUSIBLE, matches[0].score / 3) if matches else PLAUSIBLE
        likely = [match for match in matches[:MAX_CHOICES] if match.score >= floor and match.entry.name in self.allowed]
        if not reading.mentions:
            # A low score from "what is the" alone is no reason to offer a tool.
            likely = [m for m in likely if m.score > 2 * PLAUSIBLE or m.entry.is_named_in(reading.words)]
        identified, said = self.catalog.identified(reading), terms(reading.words)
        # A number alone is no reason to offer a refund, nor a parcel's number to offer a tool for orders.
        if {mention.type for mention in reading.mentions} == {"number"}:
            likely = [m for m in likely if not m.entry.spec.writes or m.entry.own_words & said]
        likely = [m for m in likely if any(m.entry.takes({type_}) for type_ in identified)] or likely
        entries = [match.entry for match in likely[:_MAX_READINGS]]
        lookup = self.lookup(reading, identified)
        if lookup and lookup not in entries and lookup.name in self.allowed:
            entries.append(lookup)
        if identified and not entries and not preface:
            entries = [m.entry for m in matches if m.entry.takes(identified) and m.entry.name in self.allowed][:1]
        if not entries:
            return self.voice.suggest("unknown", preface or "unknown", self.allowed)
        if not preface and cues.CHANGING.search(reading.plain) and not any(entry.own_words & said for entry in entries):
            preface = "no_such_tool"
        readings = [(entry, self.fill(entry, reading)) for entry in entries]
        dropped = (
            self.unapplied(entries[0], reading, readings[0][1]).blocking
            if entries[0].is_named_in(reading.words)
            else []
        )
        if dropped and not preface and not any(slot.required for slot in entries[0].slots):
            preface = "cannot_apply"
        question = self.voice.ask_whether(readings, reading.text, preface, dropped)
        return replace(question, confidence=min(likely[0].confidence if likely else 0.0, self.unsure))

    def lookup(self, reading: Reading, types: Collection[str]) -> Entry | None:
        """The likeliest read that needs a value of each of these types, and no more. The person's own come first."""
        if not types:
            return None
        reads = (match.entry for match in self.catalog.rank(reading) if not match.entry.spec.writes)
        fitting = [entry for entry in reads if self._needed_types(entry) == set(types)]
        return min(fitting, key=lambda entry: entry.name not in self.allowed, default=None)

    def _needed_types(self, entry: Entry) -> set[str]:
        return {slot.type for slot in entry.slots if slot.required and slot.name not in self.bound(entry.name)}

    def _lift_usual_period(self, entry: Entry, reading: Reading, filling: Filling) -> None:
        """To "export all orders", the last 30 days are no answer."""
        for slot in entry.slots:
            usual = slot.schema.get("default") or slot.schema.get("x-default")
            if slot.kind != "period" or not usual or slot.name in filling.given:
                continue
            labels = "|".join(re.escape(label) for other in entry.slots for label in other.labels)
            if found := filled("cues.everything", labels=labels).search(reading.plain):
                own = language_entry(self.voice.language, "values.all_time")
                filling.params[slot.name] = own or language_entry(FALLBACK, "values.all_time")
                filling.used.add(found.span())

    def _is_open(self, slot: Slot, entry: Entry, filling: Filling) -> bool:
        if slot.name in filling.several:
            return not _one_call_each(entry, slot, filling)
        if slot.name in filling.namesakes or slot.name in filling.unclear:
            return True
        return slot.required and slot.name not in filling.params and slot.name not in self.bound(entry.name)

    def _needs_no_model(self, entry: Entry, reading: Reading, filling: Filling) -> bool:
        """Whether it is a read that accounts for the whole message, and no other likely read does."""
        filler = self.filler(entry, reading)
        if entry.spec.writes or not (knows_every_word(filler, filling) and is_plain(filler, filling)):
            return False
        likely = [match.entry for match in self.catalog.rank(reading)[:_MAX_READINGS] if match.score >= PLAUSIBLE]
        rivals = [other for other in likely if other is not entry and not other.spec.writes]
        return not any(knows_every_word(self.filler(rival, reading), self.fill(rival, reading)) for rival in rivals)

    def _better_fits(self, entry: Entry, reading: Reading) -> list[tuple[Entry, Filling]]:
        """The other likely reads that would leave nothing out."""
        likely = [match.entry for match in self.catalog.rank(reading)[:_MAX_READINGS] if match.score >= PLAUSIBLE]
        others = [other for other in likely if other is not entry and other.name in self.allowed]
        fillings = [(other, self.fill(other, reading)) for other in others if not other.spec.writes]
        return [(other, filling) for other, filling in fillings if not self.unapplied(other, reading, filling).blocking]


def _one_call_each(entry: Entry, slot: Slot, filling: Filling) -> bool:
    """To cancel A and B is two calls. To refund 50 on A and B could be several things."""
    if len(filling.several) > 1 or len(filling.several[slot.name]) > MAX_CHOICES or slot.kind == "number":
        return False
    if not entry.spec.writes:
        return True
    amounts = any(other.kind == "number" for other in entry.slots)
    return slot.name not in filling.alternatives and slot.kind in ("identifier", "recipient") and not amounts
