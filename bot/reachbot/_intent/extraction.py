"""Gives the values in a message to one tool's arguments."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import groupby, pairwise

from pydantic import JsonValue

from reachbot._intent import cues, numbers
from reachbot._intent.catalog import LISTING
from reachbot._intent.free_text import NO_NAMES, after_label, framed, stands_as_a_name, strange_runs
from reachbot._intent.mentions import CODE, ME, Mention
from reachbot._intent.names import whole_name
from reachbot._intent.parsed_message import ParsedMessage
from reachbot._intent.profiles import ToolProfile
from reachbot._intent.slots import Slot
from reachbot._intent.words import FILLERS, fold, stem, unexplained
from reachbot._types.intent import Arguments
from reachbot._types.language_packs import filled, pattern
from reachbot._types.language_packs import words as listed_words
from reachbot._types.number_words import read_number
from reachbot._types.period_words import comes_round, looks_ahead, parse_period

_JOINS_LABEL = pattern("values.label_tail", "{}?").pattern + pattern("values.joins_label", " ?{}? ?").pattern
WHOLE = "all"
"""Given to a number with `x-whole` for all that there is. The core looks the sum up."""


@dataclass(slots=True)
class ExtractedArguments:
    """What one message gives one tool's arguments, and what it leaves open."""

    params: Arguments = field(default_factory=dict)
    several: dict[str, list[JsonValue]] = field(default_factory=dict)
    """Arguments that take one value and were given more."""
    namesakes: dict[str, list[JsonValue]] = field(default_factory=dict)
    """Arguments whose words, such as a first name or "it", fit more than one value."""
    unclear: dict[str, str] = field(default_factory=dict)
    """Arguments that the message speaks of with no usable value, and the words."""
    used: set[tuple[int, int]] = field(default_factory=set)
    leftover: list[Mention] = field(default_factory=list)
    alternatives: set[str] = field(default_factory=set)
    """Those of `several` whose values were not listed together, as "A and B" are."""
    lost: list[str] = field(default_factory=list)
    """The values of the last call that the message builds on, and that this tool cannot take."""
    refers_back: bool = False
    inferred: bool = False
    """Some value rests on a hunch, such as free text with no quotation marks or label around it."""

    @property
    def given(self) -> set[str]:
        return {*self.params, *self.several, *self.namesakes, *self.unclear}

    def names_one_thing(self, profile: ToolProfile) -> bool:
        return any(slot.shape and slot.name in self.given for slot in profile.slots)


@dataclass(frozen=True, slots=True)
class ArgumentExtractor:
    """Fits the mentions of one message to the arguments of one tool."""

    profile: ToolProfile
    parsed: ParsedMessage
    today: date
    me: str | None = None
    known_words: frozenset[str] = frozenset()

    def fill(self, only: Collection[str] | None = None, begun: ExtractedArguments | None = None) -> ExtractedArguments:
        extracted = begun or ExtractedArguments()
        slots = [slot for slot in self.profile.slots if only is None or slot.name in only]
        slots.sort(key=lambda slot: (slot.kind != "identifier", slot.kind == "text", not slot.required))
        for slot in slots:
            if self.parsed.mentions:
                self._take(slot, self._labelled(slot, slots, extracted), extracted)
        for slot in slots:
            if self._free(extracted) and slot.name not in extracted.given:
                rivals = [other for other in slots if other.type == slot.type and other.name not in extracted.given]
                self._take(slot, self._unlabelled(slot, rivals, extracted), extracted)
        for slot in sorted(slots, key=lambda slot: slot.kind == "message"):
            if slot.name not in extracted.given:
                self._from_words(slot, extracted)
        for slot in slots:
            self._in_full(slot, extracted)
        extracted.leftover = self._free(extracted)
        extracted.inferred |= any(mention.unit == "guessed" for mention in self.parsed.mentions)
        return extracted

    def strange_words(self, extracted: ExtractedArguments, *also_known: frozenset[str]) -> list[str]:
        """The words that are neither values, nor courtesies, nor in the tool's examples."""
        labels = frozenset(word for slot in self.profile.slots if slot.name in extracted.given for word in slot.labels)
        beyond_mentions = extracted.used - {(mention.start, mention.end) for mention in self.parsed.mentions}
        words = self.parsed.without(*beyond_mentions).words if beyond_mentions else self.parsed.words
        return unexplained(words, FILLERS, self.profile.words, labels, *also_known)

    def is_to_come(self, mention: Mention) -> bool:
        period = parse_period(str(mention.value), self.today) if mention.type == "period" else None
        return bool(period and (period.first > self.today or looks_ahead(str(mention.value))))

    def _in_full(self, slot: Slot, extracted: ExtractedArguments) -> None:
        whole = pattern("values.whole").search(self.parsed.plain) if slot.schema.get("x-whole") else None
        if not whole:
            return
        if pattern("values.less").search(fold(self.parsed.typed).lower()):
            extracted.params.pop(slot.name, None)
            extracted.unclear[slot.name] = ""
        elif slot.name not in extracted.given:
            extracted.params[slot.name] = WHOLE
        extracted.used.add(whole.span())

    def _free(self, extracted: ExtractedArguments) -> list[Mention]:
        return [m for m in self.parsed.mentions if not any(a <= m.start < b for a, b in extracted.used)]

    def _fitting(self, slot: Slot, extracted: ExtractedArguments) -> list[Mention]:
        types = {slot.type, CODE} if slot.shape else {slot.type, "email"} if slot.kind == "recipient" else {slot.type}
        fitting = [m for m in self._free(extracted) if m.type in types and (not slot.values or m.value in slot.values)]
        valued = {m.start for m in fitting if m.value is not None and m.type == slot.type}
        if slot.shape:
            # Beside a good identifier, some other code in the message is no reason to doubt it.
            named = {m.start for m in self.parsed.mentions if m.value is not None}
            fitting = [m for m in fitting if m.type != CODE or not (valued or m.start in named)]
        return [m for m in fitting if m.start not in valued or (m.value is not None and m.type == slot.type)]

    def _labelled(self, slot: Slot, slots: Sequence[Slot], extracted: ExtractedArguments) -> list[Mention]:
        """Where arguments compete for a value, the one whose name stands beside it wins."""
        rivals = [other for other in slots if other.type == slot.type or (other.shape and slot.kind == "number")]
        if len(rivals) < 2:
            return []
        own = {word for label in slot.labels for word in label.split()}
        own -= {word for other in rivals if other is not slot for label in other.labels for word in label.split()}
        if not own:
            return []
        before = re.compile(rf"(?<![a-z])(?:{'|'.join(map(re.escape, own))}){_JOINS_LABEL}\"?$")
        lower = self.parsed.text.lower()
        return [
            mention
            for mention in self._fitting(slot, extracted)
            if before.search(lower, max(0, mention.start - 40), mention.start) or stem(mention.unit) in map(stem, own)
        ]

    def _unlabelled(self, slot: Slot, rivals: Sequence[Slot], extracted: ExtractedArguments) -> list[Mention]:
        mentions = self._fitting(slot, extracted)
        writes = self.profile.spec.writes
        if slot.kind == "number":
            mentions = numbers.as_amounts(self.profile, slot, self.parsed, mentions)
        elif slot.kind == "text":
            is_framed = slot.required and framed(self.profile, self.parsed)
            mentions = [
                m
                for m in mentions or self._coded_names(slot, extracted)
                if m.unit == "quoted" or not (writes or is_framed)
            ]
            mentions = list(dict.fromkeys(self._whole(m, extracted) if m.unit == "name" else m for m in mentions))
            extracted.inferred |= any(mention.unit == "name" for mention in mentions)
        elif slot.shape and not slot.shape.distinctive:
            mentions = numbers.as_identifiers(self.parsed, mentions)
        elif slot.kind == "period" and self.profile.only_looks_back:
            mentions = [m for m in mentions if not self.is_to_come(m)]
        elif slot.kind == "period" and self.profile.spec.action == "send":
            # "Tomorrow" says when to send it, and not what it covers.
            mentions = [m for m in mentions if not cues.TO_COME.match(self.parsed.text.lower(), m.start)]
        if len(rivals) < 2 or not mentions:
            return mentions
        if slot.kind == "date" or (not writes and len(mentions) == len(rivals)):
            return mentions[:1]
        only_required = slot.required and not any(other.required for other in rivals if other is not slot)
        return mentions if only_required else []

    def _coded_names(self, slot: Slot, extracted: ExtractedArguments) -> list[Mention]:
        """A name such as 3M looks like a code, so only its place shows what it is."""
        codes = {(m.start, m.end) for m in self._free(extracted) if m.type == CODE}
        codes -= {(m.start, m.end) for m in self.parsed.mentions if m.value is not None}
        named = sorted(span for span in codes if stands_as_a_name(slot, self.parsed, *span))
        return [Mention(*span, "text", None, "name") for span in named]

    def _whole(self, name: Mention, extracted: ExtractedArguments) -> Mention:
        start, end = self._whole_name(name.start, name.end, extracted)
        return replace(name, start=start, end=end)

    def _whole_name(self, start: int, end: int, extracted: ExtractedArguments) -> tuple[int, int]:
        values = [(m.start, m.end) for m in self.parsed.mentions if m.value is not None]
        return whole_name(self.parsed.text, start, end, [*extracted.used, *values])

    def _take(self, slot: Slot, mentions: Sequence[Mention], extracted: ExtractedArguments) -> None:
        if not mentions:
            return
        spans = {(mention.start, mention.end) for mention in mentions}
        values = [self._value(slot, mention) for mention in mentions]
        if slot.kind == "number" and any(values):
            # In "a partial refund of 15", the vague word gives way.
            vague = pattern("values.partial").fullmatch
            mentions = [m for m in mentions if not vague(self.parsed.text[m.start : m.end].lower())]
            mentions = [m for m in mentions if self._value(slot, m) is not None or m.currency or not m.unit]
            values = [self._value(slot, mention) for mention in mentions]
        distinct = [value for number, value in enumerate(values) if value not in values[:number]]
        extracted.used |= spans
        if None in values:
            unclear = mentions[values.index(None)]
            extracted.unclear[slot.name] = self.parsed.as_typed(unclear.start, unclear.end)
        elif (
            slot.kind in ("choice", "period") and len(spans) == len(distinct) == 2 and self._is_one_name(*mentions[:2])
        ):
            extracted.unclear[slot.name] = self.parsed.as_typed(mentions[0].start, mentions[1].end)
        elif candidates := self._namesakes(slot, mentions):
            extracted.namesakes[slot.name] = candidates
        elif slot.many:
            extracted.params[slot.name] = distinct
        elif len(distinct) == 1:
            extracted.params[slot.name] = distinct[0]
        else:
            extracted.several[slot.name] = distinct
            gaps = (self.parsed.plain[first.end : second.start] for first, second in pairwise(mentions))
            if not all(LISTING.fullmatch(gap) for gap in gaps):
                extracted.alternatives.add(slot.name)

    def _namesakes(self, slot: Slot, mentions: Sequence[Mention]) -> list[JsonValue]:
        """The values of words that fit several. A write also asks about an identifier that was guessed."""
        for _, group in groupby(mentions, lambda mention: mention.start):
            first, *others = group
            guessed = first.unit == "guessed"
            if (others and (guessed or slot.kind == "recipient")) or (guessed and self.profile.spec.writes):
                return [mention.value for mention in (first, *others)]
        return []

    def _is_one_name(self, first: Mention, second: Mention) -> bool:
        """The "north east" is neither the North nor the East, and 今年前三个月 is not two periods."""
        gap = self.parsed.text[first.end : second.start]
        if first.type == "period" and (not gap or pattern("values.possessive").fullmatch(gap)):
            return True
        return gap in (" ", "-") and self.parsed.text[first.start : second.end].isascii()

    def _value(self, slot: Slot, mention: Mention) -> JsonValue:
        value = mention.value
        if slot.kind == "text":
            return self.parsed.as_typed(mention.start, mention.end)
        written = self.parsed.text[mention.start : mention.end].lower()
        if slot.kind == "date" and (deadline := pattern("values.deadline").match(written)):
            return self._day(written[deadline.end() :])
        if value is None or (slot.kind == "recipient" and mention.type == "email"):
            return None
        if slot.kind == "choice":
            return slot.values[str(value)]
        if slot.kind == "date":
            return self._day(str(value))
        if slot.kind == "recipient" and value == ME:
            return self.me or ME
        if not mention.is_in(slot.schema.get("x-currency", "")):
            return None
        if slot.kind == "number" and slot.schema.get("type") == "integer" and not isinstance(value, int):
            return None
        return slot.typed(value)

    def _day(self, words: str) -> str | None:
        """A write's "Friday" or "March 3" is the next one, and a read's the last."""
        period = parse_period(words, self.today)
        if not period or period.first != period.last:
            return None
        day = period.first
        if self.profile.spec.writes and day < self.today:
            again = comes_round(words.lower(), self.today)
            following = parse_period(words, self.today + again) if again else None
            day = following.first if following else day
        return day.isoformat()

    def _from_words(self, slot: Slot, extracted: ExtractedArguments) -> None:
        if slot.kind == "message":
            extracted.params[slot.name] = self.parsed.message
            extracted.used.add((0, len(self.parsed.text)))
        elif slot.kind == "flag":
            found = re.search(rf"(?<![a-z])(?:{'|'.join(map(re.escape, slot.labels))})(?![a-z])", self.parsed.plain)
            if found:
                extracted.params[slot.name] = True
                extracted.used.add(found.span())
        elif slot.kind == "number":
            if spelt := numbers.in_words(slot, self.parsed):
                extracted.params[slot.name] = read_number(spelt[1])
                extracted.used.add(spelt.span())
        elif slot.required and len(said := [w for w in self.parsed.words if slot.values.get(w) == w]) == 1:
            # Words as common as "on" and "off" are values only to a tool that cannot do without one.
            extracted.params[slot.name] = [said[0]] if slot.many else said[0]
            extracted.inferred = True
        elif state := self._bare_state(slot):
            extracted.params[slot.name] = state[1]
            extracted.used.add(state[0])
        elif slot.kind == "text" or (slot.required and slot.takes_text) or (slot.shape and slot.shape.settle("e")):
            quoted = ((m.start, m.end) for m in self._free(extracted) if m.unit == "quoted" and slot.kind == "choice")
            span = next(quoted, None) or after_label(slot, self.parsed) or self._searched_for(slot, extracted)
            if span and (value := self.parsed.as_typed(*span)):
                extracted.params[slot.name] = value
                extracted.used.add(span)

    def _bare_state(self, slot: Slot) -> tuple[tuple[int, int], JsonValue] | None:
        """Where a read is given a state without the prefix that marks it as one, and the state."""
        prefixes = listed_words("values.state_prefix")
        parted = ((phrase.partition(" "), value) for phrase, value in slot.values.items())
        states = {rest.replace(" ", ""): value for (first, _, rest), value in parted if first in prefixes and rest}
        if self.profile.spec.writes or not states:
            return None
        found = filled("values.bare_state", states="|".join(map(re.escape, states))).search(self.parsed.plain)
        return (found.span(), states[found[0]]) if found else None

    def _searched_for(self, slot: Slot, extracted: ExtractedArguments) -> tuple[int, int] | None:
        """In a read with one such argument, a run of words that no tool knows, where a name would stand."""
        if slot.required and slot.kind == "text" and (span := framed(self.profile, self.parsed)):
            extracted.inferred = True
            return self._whole_name(*span, extracted)
        if (
            self.profile.spec.writes
            or sum(other.kind == slot.kind and other.required == slot.required for other in self.profile.slots) > 1
        ):
            return None
        for start, end in strange_runs(self.parsed.plain, NO_NAMES, self.known_words):
            if name := stands_as_a_name(slot, self.parsed, *self._whole_name(start, end, extracted)):
                extracted.inferred = True
                return name
        return None
