"""From a message that stands on its own to a call, or to the question that is needed first."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date

from pydantic import JsonValue

from reachbot._intent import cues
from reachbot._intent.catalog import Catalog, Entry, Match, Reading
from reachbot._intent.decisions import MAX_CHOICES, Decision, Voice
from reachbot._intent.evidence import remember_call
from reachbot._intent.filling import Filler, Filling
from reachbot._intent.mentions import CODE, Mention
from reachbot._intent.slots import Slot
from reachbot._intent.words import COMMON, FILLERS, split, unexplained, vocabulary
from reachbot._types.intent import Arguments
from reachbot._types.working import WorkingMemory

PLAUSIBLE = 0.2
"""The score under which a tool is not worth offering."""
CERTAIN = 0.95
"""The confidence of what a rule settles, such as a lone order number."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Requests:
    catalog: Catalog
    working: WorkingMemory
    voice: Voice
    allowed: Collection[str]
    bound: Callable[[str], Collection[str]]
    threshold: float
    me: str
    today: date

    def filler(self, entry: Entry, reading: Reading) -> Filler:
        return Filler(entry, reading, self.today, self.me, self.catalog.words)

    def decide(self, reading: Reading) -> Decision:
        return self._several(reading) or self._one(reading)

    def complete(self, entry: Entry, filling: Filling, confidence: float) -> Decision:
        """Act if nothing is missing or ambiguous, and otherwise ask for the first thing that is."""
        params = filling.params
        calls = [params]
        if entry.name in self.allowed:
            if question := self._open_argument(entry, filling):
                return replace(question, confidence=confidence)
            for name, values in filling.several.items():
                calls = [{**params, name: value} for value in values]
        return Decision(
            kind="act",
            tool=entry.name,
            params=calls[0],
            confidence=confidence,
            calls=tuple((entry.name, call) for call in calls),
        )

    def _open_argument(self, entry: Entry, filling: Filling) -> Decision | None:
        for slot in entry.slots:
            candidates = filling.namesakes.get(slot.name, [])
            if slot.name in filling.several and not _one_call_each(entry, slot, filling):
                candidates = filling.several[slot.name]
            missing = slot.required and slot.name not in filling.given and slot.name not in self.bound(entry.name)
            if candidates or missing or slot.name in filling.unclear:
                known = candidates or (self.known(slot, self.working.focus) or self.known(slot, self.working.seen))
                if slot.kind == "recipient" and not candidates:
                    known = []
                question = self.voice.ask_for(entry, filling.params, slot, known, filling.unclear.get(slot.name, ""))
                if question.question:
                    question.question.unsettled = [name for name in filling.given - {slot.name, *filling.params}]
                return question
        return None

    def known(self, slot: Slot, by_type: dict[str, list[str]]) -> list[JsonValue]:
        return [slot.typed(value) for value in by_type.get(slot.type, ()) if not slot.shape or slot.shape.settle(value)]

    def _several(self, reading: Reading) -> Decision | None:
        """Two or three requests in one message, if each is clear by itself and they are for different tools."""
        cuts = [match.span() for match in cues.NEXT_REQUEST.finditer(reading.plain.rstrip("?。 "))]
        if not 0 < len(cuts) < 5 or cues.SUPPOSING.search(reading.plain) or cues.NEGATION.search(reading.plain):
            return None
        end = len(reading.text)
        spans = zip([0, *(cut[1] for cut in cuts)], [*(cut[0] for cut in cuts), end], strict=True)
        parts = [reading.without((0, start), (stop, end)) for start, stop in spans]
        parts = [part for part in parts if part.mentions or unexplained(part.words, FILLERS)]
        if len(parts) < 2 or not all(unexplained(part.words, FILLERS) for part in parts):
            return None
        decisions: list[Decision] = []
        working = WorkingMemory(focus=self.working.focus, last_call=self.working.last_call)
        for part in parts:
            decision = replace(self, working=working)._one(part)
            if decision.kind != "act" or not decision.tool:
                return None
            decisions.append(decision)
            remember_call(self.catalog, working, decision.tool, decision.params)
        if len({decision.tool for decision in decisions}) < 2:
            return None
        calls = [call for decision in decisions for call in decision.calls]
        confidence = min(decision.confidence for decision in decisions)
        distinct = tuple(call for number, call in enumerate(calls) if call not in calls[:number])
        return replace(decisions[0], calls=distinct, confidence=confidence, direct=False)

    def _one(self, reading: Reading) -> Decision:
        matches = self.catalog.rank(reading)
        if not matches:
            return self._unknown()
        if not unexplained(reading.words, FILLERS) and (lookup := self._lookup(reading, matches)):
            return self._act(lookup, reading, CERTAIN, direct=True)
        best = matches[0]
        if negated := cues.negated(reading.plain):
            return self._despite_negation(reading, reading.without(*negated), best)
        if best.entry.spec.writes and best.score >= PLAUSIBLE and (doubt := self._only_talk(reading, matches)):
            return doubt
        return self._best_of(reading, matches, direct=not cues.SUPPOSING.search(reading.plain))

    def _best_of(self, reading: Reading, matches: Sequence[Match], *, direct: bool) -> Decision:
        best = matches[0]
        if best.confidence >= self.threshold:
            return self._act(best.entry, reading, best.confidence, direct=direct)
        return self._offer(reading, matches)

    def _despite_negation(self, whole: Reading, rest: Reading, best: Match) -> Decision:
        """Only what is left when the negated words are gone can ask for anything."""
        matches = self.catalog.rank(rest)
        said_more = unexplained(rest.words, COMMON, cues.FOLLOW_UP_WORDS)
        if said_more and matches[0].confidence >= self.threshold:
            entry = matches[0].entry
            if entry.spec.writes and (doubt := self._only_talk(rest, matches)):
                return doubt
            kept = self.filler(entry, rest).fill()
            lost = [entry.slot(name) for name in self.filler(entry, whole).fill().given - kept.given]
            if slot := next((slot for slot in lost if slot and not slot.shape), None):
                # No argument says "all but this", and dropping the condition would answer another question.
                kept.unclear[slot.name] = whole.as_typed(*cues.negated(whole.plain)[0])
                return self.complete(entry, kept, matches[0].confidence)
            # In "don't cancel A, just show it", A is still what "it" means.
            named = tuple(m for m in whole.mentions if any(slot and slot.type == m.type for slot in lost))
            if named and entry.spec.writes:
                return self._offer(whole, matches)
            return self._act(entry, replace(rest, mentions=rest.mentions + named), matches[0].confidence)
        negated = self.catalog.rank(replace(whole, text=cues.NEGATION.sub(_blank, whole.text.lower())))[0]
        if negated.entry.spec.writes and negated.score >= PLAUSIBLE:
            if said_more and matches[0].entry.spec.writes and matches[0].score >= 2 * PLAUSIBLE:
                return self._offer(rest, matches)
            if cues.REFUSAL.search(whole.plain):
                return self.voice.tell("will_not")
        reads = [match for match in self.catalog.rank(whole) if not match.entry.spec.writes]
        if not best.entry.spec.writes and best.confidence >= self.threshold and not cues.REFUSAL.search(whole.plain):
            if whole.mentions == rest.mentions or self._lookup(whole, reads):
                return self._act(best.entry, whole, best.confidence)
        return self._offer(whole, reads)

    def _only_talk(self, reading: Reading, matches: Sequence[Match]) -> Decision | None:
        """A question about a write, or a write with an "if", proposes nothing."""
        plain = reading.plain
        if cues.REFUSAL_AFTER.search(plain):
            return self.voice.tell("will_not")
        supposing = cues.SUPPOSING.search(plain)
        if not supposing and cues.ASKS_WHAT_HAPPENED.search(plain):
            if lookup := self._lookup(reading, matches, matches[0].entry):
                return self._act(lookup, reading, self.threshold)
            return self._offer(reading, [match for match in matches if not match.entry.spec.writes])
        if supposing or cues.ASKS_ABOUT_DOING.search(plain):
            return self._offer(reading, matches, "only_supposed" if supposing else "only_asked")
        return None

    def _lookup(self, reading: Reading, matches: Sequence[Match], subject: Entry | None = None) -> Entry | None:
        """The read that takes just the identifier in the message or, failing that, the one that `subject` needs."""
        types = {mention.type for mention in reading.mentions if mention.type != CODE}
        if subject:
            types = {slot.type for slot in subject.slots if slot.shape and slot.type in {*types, *self.working.focus}}
        if not types or not types <= self.catalog.finder.identifier_types:
            return None
        reads = [
            entry
            for entry in (match.entry for match in matches[:50] if not match.entry.spec.writes)
            if {slot.type for slot in entry.slots if slot.required and slot.name not in self.bound(entry.name)} == types
        ]
        return reads[0] if len(reads) == 1 or (reads and subject) else None

    def _act(self, entry: Entry, reading: Reading, confidence: float, *, direct: bool = False) -> Decision:
        filler = self.filler(entry, reading)
        filling = filler.fill()
        refers_back = self.refer_back(entry, reading, filling)
        ignored = [m for m in filling.leftover if m.type != "text" and not self._harmless(entry, reading, m)]
        decision = self.complete(entry, filling, confidence)
        if decision.kind == "act" and ignored and entry.name in self.allowed and not filling.several:
            question = self.voice.ask_whether([(entry, filling.params)], "partly_understood")
            return replace(question, confidence=min(confidence, self.threshold * 0.9))
        direct = (
            direct
            and len(decision.calls) == 1
            and not (entry.spec.writes or reading.clipped or filling.inferred or ignored)
            and not any(
                mention.type == "text" or not entry.words.issuperset(_words(reading, mention))
                for mention in filling.leftover
            )
            and not filler.strange_words(filling)
        )
        return replace(decision, direct=direct, continues=refers_back)

    def _harmless(self, entry: Entry, reading: Reading, mention: Mention) -> bool:
        """A value that the tool cannot take changes nothing when one thing is named: "has A shipped today?"."""
        if mention.type in self.catalog.finder.identifier_types - {CODE} and mention.value is not None:
            return any(other.start == mention.start and other.type in (CODE, "number") for other in reading.mentions)
        if mention.type == "number" and mention.unit == "money" and entry.spec.writes:
            return False
        return (
            mention.type in ("recipient", CODE)
            or mention.value is None
            or any(s.shape and s.required for s in entry.slots)
            or not (mention.type == "number" or mention.type == "period" or mention.type in self.catalog.finder.types)
        )

    def refer_back(self, entry: Entry, reading: Reading, filling: Filling) -> bool:
        """Fill in what "it", "the second one" or "that report" stands for. True if anything was."""
        before, plain = filling.given, reading.plain
        for slot in entry.slots:
            if slot.name in before:
                continue
            if slot.shape and slot.required:
                self.from_focus(slot, reading, filling)
            elif slot.kind == "recipient" and cues.SOMEONE.search(plain):
                _settle(slot, self.known(slot, self.working.seen)[:1], filling)
        last = self.working.last_call
        source = self.catalog.entries.get(last.tool) if last else None
        sends = entry.spec.action == "send" and not cues.SOMETHING_ELSE.search(plain)
        if last and source and source is not entry and (cues.REFERENCE.search(plain) or sends):
            shared = [s for s in entry.slots if s.kind in ("period", "choice") and source.slot(s.name)]
            if not any(slot.name in before for slot in shared if slot.name in last.params or slot.kind == "period"):
                carried = {slot.name: last.params[slot.name] for slot in shared if slot.name in last.params}
                filling.params = {**carried, **filling.params}
        return filling.given != before

    def from_focus(self, slot: Slot, reading: Reading, filling: Filling) -> None:
        plain, focus = reading.plain, self.known(slot, self.working.focus)
        if number := next((m for m in filling.leftover if m.type == "number" and not m.unit), None):
            filling.unclear[slot.name] = reading.as_typed(number.start, number.end)
        elif cues.THE_OTHER.search(plain):
            earlier = self.known(slot, self.working.earlier_focus) or self.known(slot, self.working.seen)
            _settle(slot, [value for value in earlier if value not in focus] if len(focus) == 1 else focus, filling)
        elif place := cues.position(plain):
            shown = focus if len(focus) > 1 else self.known(slot, self.working.earlier_focus)
            _settle(slot, shown[place[0] :][:1] if len(shown) > 1 else [], filling)
        elif cues.THEM.search(plain) and 1 < len(focus) <= 3:
            filling.several[slot.name] = focus
        elif not cues.SOMETHING_ELSE.search(plain) and not any(m.type == "text" for m in filling.leftover):
            _settle(slot, focus, filling)

    def _offer(self, reading: Reading, matches: Sequence[Match], preface: str = "") -> Decision:
        """Ask which of the likely readings was meant."""
        floor = max(PLAUSIBLE, matches[0].score / 3) if matches else PLAUSIBLE
        likely = [match for match in matches[:MAX_CHOICES] if match.score >= floor and match.entry.name in self.allowed]
        entries = [match.entry for match in likely[:3]]
        identified = replace(
            reading, mentions=tuple(m for m in reading.mentions if m.type in self.catalog.finder.identifier_types)
        )
        lookup = self._lookup(identified, self.catalog.rank(reading))
        if lookup and lookup not in entries and lookup.name in self.allowed:
            entries.append(lookup)
        if not entries:
            return self._unknown()
        readings: list[tuple[Entry, Arguments]] = []
        unsettled: set[str] = set()
        for entry in entries:
            filling = self.filler(entry, reading).fill()
            self.refer_back(entry, reading, filling)
            readings.append((entry, filling.params))
            unsettled |= filling.given - set(filling.params)
        decision = self.voice.ask_whether(readings, preface)
        if decision.question:
            decision.question.unsettled = sorted(unsettled)
        return replace(decision, confidence=min(likely[0].confidence if likely else 0, self.threshold * 0.99))

    def _unknown(self) -> Decision:
        return self.voice.suggest("unknown", "unknown", self.allowed)


def _words(reading: Reading, mention: Mention) -> frozenset[str]:
    return vocabulary([split(reading.text[mention.start : mention.end].lower())])


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _settle(slot: Slot, candidates: list[JsonValue], filling: Filling) -> None:
    if len(candidates) == 1:
        filling.params[slot.name] = candidates if slot.many else candidates[0]
    elif candidates:
        filling.namesakes[slot.name] = candidates


def _one_call_each(entry: Entry, slot: Slot, filling: Filling) -> bool:
    """ "Cancel A and B" is two calls. "Refund 50 on A and B" could be several things."""
    if len(filling.several) > 1 or len(filling.several[slot.name]) > MAX_CHOICES or slot.kind == "number":
        return False
    amounts = any(other.kind == "number" and other.name in filling.params for other in entry.slots)
    return not entry.spec.writes or (slot.kind in ("identifier", "recipient") and not amounts)
