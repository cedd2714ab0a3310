"""One person's situation, and how a chosen tool becomes a call or a question in it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date

from reachbot._intent import cues
from reachbot._intent.accounting import is_plain, knows_every_word
from reachbot._intent.catalog import Catalog, Match
from reachbot._intent.decisions import MAX_CHOICES, Decision, Voice
from reachbot._intent.entries import Entry
from reachbot._intent.filling import Filler, Filling
from reachbot._intent.mentions import ME, Mention
from reachbot._intent.reading import Reading
from reachbot._intent.references import refer_back, remembered
from reachbot._intent.slots import Slot
from reachbot._intent.words import CHATTER, terms, unexplained
from reachbot._types.language_packs import pattern
from reachbot._types.period_words import find_periods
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
        return filling

    def act(self, entry: Entry, reading: Reading, confidence: float, *, may_be_direct: bool = False) -> Decision:
        filling = self.fill(entry, reading)
        decision = self.complete(entry, filling, confidence, reading.text)
        if decision.kind == "act" and entry.name in self.allowed:
            if dropped := self.dropped(entry, reading, filling):
                readings = [(entry, filling), *self._better_fits(entry, reading)]
                question = self.voice.ask_whether(readings, reading.text, "cannot_apply", dropped)
                return replace(question, confidence=min(confidence, self.unsure))
            if may_be_direct and len(decision.calls) == 1 and self._needs_no_model(entry, reading, filling):
                decision = replace(decision, direct=True)
        return replace(decision, continues=True) if filling.refers_back else decision

    def dropped(self, entry: Entry, reading: Reading, filling: Filling) -> list[str]:
        """The words that the call would leave out, and so answer some other request."""
        verbs = entry.verbs | cues.MAKING_WORDS if entry.spec.action == "create" else entry.verbs
        unused = [m for m in filling.leftover if reading.text[m.start : m.end].lower() not in verbs]
        spans = [(m.start, m.end) for m in unused if self._would_matter(m, entry, reading, filling)]
        if entry.filters and not filling.names_one_thing(entry):
            spans += self.filler(entry, reading).qualifiers(filling)
        elif entry.frame or (entry.only_looks_back and not entry.takes({"period"})):
            rest = reading.without(*filling.used).plain
            spans += [(start, end) for start, end, _ in find_periods(rest, self.today)]
        kinds = {slot.kind for slot in entry.slots}
        if entry.spec.writes and kinds.isdisjoint(("text", "message", "recipient")):
            beyond = [cues.AND_TELL] if "number" in kinds else [cues.AND_TELL, cues.A_PART]
            spans += [found.span() for cue in beyond if (found := cue.search(reading.plain))]
        if entry.spec.writes and kinds.isdisjoint(("text", "message")):
            spans += [found.span() for found in cues.AT_A_TIME.finditer(reading.text.lower())]
        if entry.spec.action == "send" and kinds.isdisjoint(("text", "message", "identifier")):
            spans += self._foreign_pronoun(entry, reading)
        return [*reading.quoted(spans), *filling.lost]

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
        dropped = self.dropped(entries[0], reading, readings[0][1]) if entries[0].is_named_in(reading.words) else []
        if dropped and not preface and not any(slot.required for slot in entries[0].slots):
            preface = "cannot_apply"
        question = self.voice.ask_whether(readings, reading.text, preface, dropped)
        return replace(question, confidence=min(likely[0].confidence if likely else 0.0, self.unsure))

    def lookup(self, reading: Reading, types: Collection[str]) -> Entry | None:
        """The likeliest read that needs a value of each of these types, and nothing else."""
        for match in self.catalog.rank(reading) if types else ():
            needed = [
                slot for slot in match.entry.slots if slot.required and slot.name not in self.bound(match.entry.name)
            ]
            if not match.entry.spec.writes and {slot.type for slot in needed} == set(types):
                return match.entry
        return None

    def _is_open(self, slot: Slot, entry: Entry, filling: Filling) -> bool:
        if slot.name in filling.several:
            return not _one_call_each(entry, slot, filling)
        if slot.name in filling.namesakes or slot.name in filling.unclear:
            return True
        return slot.required and slot.name not in filling.params and slot.name not in self.bound(entry.name)

    def _would_matter(self, mention: Mention, entry: Entry, reading: Reading, filling: Filling) -> bool:
        """Whether to leave out a value that the tool cannot take would answer some other request."""
        if mention.type in self.catalog.finder.distinctive_types or mention.unit == "money":
            return True
        if mention.value in (None, ME) and mention.unit != "name":
            return False
        if mention.type == "period" and entry.spec.writes:
            return not cues.GONE_BY.search(str(mention.value).lower())
        # Nothing narrows a request about one thing: "has A shipped today?"
        narrows = bool(entry.slots) and not filling.names_one_thing(entry)
        is_an_aside = mention.type == "text" and not pattern("cues.before_a_subject").search(
            reading.plain, 0, mention.start
        )
        return narrows and not (entry.spec.writes and is_an_aside)

    def _foreign_pronoun(self, entry: Entry, reading: Reading) -> list[tuple[int, int]]:
        """After an order was shown, "send it to Bob" does not mean a sales report."""
        last = self.catalog.entries.get(self.working.last_call.tool) if self.working.last_call else None
        pronoun = cues.PRONOUN.search(reading.plain)
        if not last or not pronoun or last.spec.target == entry.spec.target:
            return []
        kin = [
            e.words for e in self.catalog.entries.values() if e.spec.target == entry.spec.target and not e.spec.writes
        ]
        named = unexplained(reading.words, CHATTER, *kin) != unexplained(reading.words, CHATTER)
        return [pronoun.span()] if kin and not named else []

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
        return [(other, filling) for other, filling in fillings if not self.dropped(other, reading, filling)]


def _one_call_each(entry: Entry, slot: Slot, filling: Filling) -> bool:
    """To cancel A and B is two calls. To refund 50 on A and B could be several things."""
    if len(filling.several) > 1 or len(filling.several[slot.name]) > MAX_CHOICES or slot.kind == "number":
        return False
    if not entry.spec.writes:
        return True
    amounts = any(other.kind == "number" for other in entry.slots)
    return slot.name not in filling.alternatives and slot.kind in ("identifier", "recipient") and not amounts
