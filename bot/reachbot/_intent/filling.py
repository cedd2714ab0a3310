"""Gives the values in a message to one tool's arguments."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import groupby, pairwise

from pydantic import JsonValue

from reachbot._intent import cues, numbers
from reachbot._intent.catalog import LISTING
from reachbot._intent.entries import Entry
from reachbot._intent.free_text import NO_NAMES, framed
from reachbot._intent.mentions import CODE, ME, Mention
from reachbot._intent.names import whole_name
from reachbot._intent.reading import Reading
from reachbot._intent.slots import Slot
from reachbot._intent.words import FILLERS, WORD, fold, stem, unexplained
from reachbot._types.intent import Arguments
from reachbot._types.language_packs import filled, pattern
from reachbot._types.language_packs import words as listed_words
from reachbot._types.number_words import find_numbers, read_number
from reachbot._types.period_words import comes_round, parse_period

_BECAUSE = pattern("values.because", "{}(.+)")
_JOINS_LABEL = pattern("values.label_tail", "{}?").pattern + pattern("values.joins_label", " ?{}? ?").pattern
WHOLE = "all"
"""Given to a number with `x-whole` for all that there is. The core looks the sum up."""


@dataclass(slots=True)
class Filling:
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

    def names_one_thing(self, entry: Entry) -> bool:
        return any(slot.shape and slot.name in self.given for slot in entry.slots)


@dataclass(frozen=True, slots=True)
class Filler:
    entry: Entry
    reading: Reading
    today: date
    me: str | None = None
    known_words: frozenset[str] = frozenset()

    def fill(self, only: Collection[str] | None = None, begun: Filling | None = None) -> Filling:
        filling = begun or Filling()
        slots = [slot for slot in self.entry.slots if only is None or slot.name in only]
        slots.sort(key=lambda slot: (slot.kind != "identifier", slot.kind == "text", not slot.required))
        for slot in slots if self.reading.mentions else ():
            self._take(slot, self._labelled(slot, slots, filling), filling)
        for slot in slots:
            if self._free(filling) and slot.name not in filling.given:
                rivals = [other for other in slots if other.type == slot.type and other.name not in filling.given]
                self._take(slot, self._unlabelled(slot, rivals, filling), filling)
        for slot in sorted(slots, key=lambda slot: slot.kind == "message"):
            if slot.name not in filling.given:
                self._from_words(slot, filling)
        for slot in slots:
            self._in_full(slot, filling)
        filling.leftover = self._free(filling)
        filling.inferred |= any(mention.unit == "guessed" for mention in self.reading.mentions)
        return filling

    def strange_words(self, filling: Filling, *also_known: frozenset[str]) -> list[str]:
        """The words that are neither values, nor courtesies, nor in the tool's examples."""
        labels = frozenset(word for slot in self.entry.slots if slot.name in filling.given for word in slot.labels)
        beyond_mentions = filling.used - {(mention.start, mention.end) for mention in self.reading.mentions}
        words = self.reading.without(*beyond_mentions).words if beyond_mentions else self.reading.words
        return unexplained(words, FILLERS, self.entry.words, labels, *also_known)

    def is_to_come(self, mention: Mention) -> bool:
        period = parse_period(str(mention.value), self.today) if mention.type == "period" else None
        return bool(period and period.first > self.today)

    def _in_full(self, slot: Slot, filling: Filling) -> None:
        whole = pattern("values.whole").search(self.reading.plain) if slot.schema.get("x-whole") else None
        if not whole:
            return
        if pattern("values.less").search(fold(self.reading.typed).lower()):
            filling.params.pop(slot.name, None)
            filling.unclear[slot.name] = ""
        elif slot.name not in filling.given:
            filling.params[slot.name] = WHOLE
        filling.used.add(whole.span())

    def _free(self, filling: Filling) -> list[Mention]:
        return [m for m in self.reading.mentions if not any(a <= m.start < b for a, b in filling.used)]

    def _fitting(self, slot: Slot, filling: Filling) -> list[Mention]:
        types = {slot.type, CODE} if slot.shape else {slot.type, "email"} if slot.kind == "recipient" else {slot.type}
        fitting = [m for m in self._free(filling) if m.type in types and (not slot.values or m.value in slot.values)]
        valued = {m.start for m in fitting if m.value is not None and m.type == slot.type}
        if slot.shape:
            # Beside a good identifier, some other code in the message is no reason to doubt it.
            named = {m.start for m in self.reading.mentions if m.value is not None}
            fitting = [m for m in fitting if m.type != CODE or not (valued or m.start in named)]
        return [m for m in fitting if m.start not in valued or (m.value is not None and m.type == slot.type)]

    def _labelled(self, slot: Slot, slots: Sequence[Slot], filling: Filling) -> list[Mention]:
        """Where arguments compete for a value, the one whose name stands beside it wins."""
        rivals = [other for other in slots if other.type == slot.type or (other.shape and slot.kind == "number")]
        if len(rivals) < 2:
            return []
        own = {word for label in slot.labels for word in label.split()}
        own -= {word for other in rivals if other is not slot for label in other.labels for word in label.split()}
        if not own:
            return []
        before = re.compile(rf"(?<![a-z])(?:{'|'.join(map(re.escape, own))}){_JOINS_LABEL}\"?$")
        lower = self.reading.text.lower()
        return [
            mention
            for mention in self._fitting(slot, filling)
            if before.search(lower, max(0, mention.start - 40), mention.start) or stem(mention.unit) in map(stem, own)
        ]

    def _unlabelled(self, slot: Slot, rivals: Sequence[Slot], filling: Filling) -> list[Mention]:
        mentions = self._fitting(slot, filling)
        writes = self.entry.spec.writes
        if slot.kind == "number":
            mentions = numbers.as_amounts(self.entry, slot, self.reading, mentions)
        elif slot.kind == "text":
            is_framed = slot.required and framed(self.entry, self.reading)
            mentions = [
                m
                for m in mentions or self._coded_names(slot, filling)
                if m.unit == "quoted" or not (writes or is_framed)
            ]
            mentions = list(dict.fromkeys(self._whole(m, filling) if m.unit == "name" else m for m in mentions))
            filling.inferred |= any(mention.unit == "name" for mention in mentions)
        elif slot.shape and not slot.shape.distinctive:
            mentions = numbers.as_identifiers(self.reading, mentions)
        elif slot.kind == "period" and self.entry.only_looks_back:
            mentions = [m for m in mentions if not self.is_to_come(m)]
        elif slot.kind == "period" and self.entry.spec.action == "send":
            # "Tomorrow" says when to send it, and not what it covers.
            mentions = [m for m in mentions if not cues.TO_COME.match(self.reading.text.lower(), m.start)]
        if len(rivals) < 2 or not mentions:
            return mentions
        if slot.kind == "date" or (not writes and len(mentions) == len(rivals)):
            return mentions[:1]
        only_required = slot.required and not any(other.required for other in rivals if other is not slot)
        return mentions if only_required else []

    def _coded_names(self, slot: Slot, filling: Filling) -> list[Mention]:
        """A name such as 3M looks like a code, so only its place shows what it is."""
        codes = {(m.start, m.end) for m in self._free(filling) if m.type == CODE}
        codes -= {(m.start, m.end) for m in self.reading.mentions if m.value is not None}
        named = sorted(span for span in codes if self._stands_as_a_name(slot, *span))
        return [Mention(*span, "text", None, "name") for span in named]

    def _whole(self, name: Mention, filling: Filling) -> Mention:
        start, end = self._whole_name(name.start, name.end, filling)
        return replace(name, start=start, end=end)

    def _whole_name(self, start: int, end: int, filling: Filling) -> tuple[int, int]:
        values = [(m.start, m.end) for m in self.reading.mentions if m.value is not None]
        return whole_name(self.reading.text, start, end, [*filling.used, *values])

    def _take(self, slot: Slot, mentions: Sequence[Mention], filling: Filling) -> None:
        if not mentions:
            return
        spans = {(mention.start, mention.end) for mention in mentions}
        values = [self._value(slot, mention) for mention in mentions]
        if slot.kind == "number" and any(values):
            # In "a partial refund of 15", the vague word gives way.
            text = self.reading.text.lower()
            shares = [m for m in mentions if m.value is None and not find_numbers(text[m.start : m.end])]
            mentions = [
                m
                for m, value in zip(mentions, values, strict=True)
                if m not in shares and (value is not None or m.currency or not m.unit)
            ]
            values = [self._value(slot, mention) for mention in mentions]
        distinct = [value for number, value in enumerate(values) if value not in values[:number]]
        filling.used |= spans
        if None in values:
            unclear = mentions[values.index(None)]
            filling.unclear[slot.name] = self.reading.as_typed(unclear.start, unclear.end)
        elif (
            slot.kind in ("choice", "period") and len(spans) == len(distinct) == 2 and self._is_one_name(*mentions[:2])
        ):
            filling.unclear[slot.name] = self.reading.as_typed(mentions[0].start, mentions[1].end)
        elif candidates := self._namesakes(slot, mentions):
            filling.namesakes[slot.name] = candidates
        elif slot.many:
            filling.params[slot.name] = distinct
        elif len(distinct) == 1:
            filling.params[slot.name] = distinct[0]
        else:
            filling.several[slot.name] = distinct
            gaps = (self.reading.plain[first.end : second.start] for first, second in pairwise(mentions))
            if not all(LISTING.fullmatch(gap) for gap in gaps):
                filling.alternatives.add(slot.name)

    def _namesakes(self, slot: Slot, mentions: Sequence[Mention]) -> list[JsonValue]:
        """The values of words that fit several. A write also asks about an identifier that was guessed."""
        for _, group in groupby(mentions, lambda mention: mention.start):
            first, *others = group
            guessed = first.unit == "guessed"
            if (others and (guessed or slot.kind == "recipient")) or (guessed and self.entry.spec.writes):
                return [mention.value for mention in (first, *others)]
        return []

    def _is_one_name(self, first: Mention, second: Mention) -> bool:
        """The "north east" is neither the North nor the East, and 今年前三个月 is not two periods."""
        gap = self.reading.text[first.end : second.start]
        is_english = self.reading.text[first.start : second.end].isascii()
        return (
            gap in (" ", "-")
            if is_english
            else first.type == "period" and (not gap or pattern("values.possessive").fullmatch(gap) is not None)
        )

    def _value(self, slot: Slot, mention: Mention) -> JsonValue:
        value = mention.value
        if slot.kind == "text":
            return self.reading.as_typed(mention.start, mention.end)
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
        if self.entry.spec.writes and day < self.today:
            again = comes_round(words.lower(), self.today)
            following = parse_period(words, self.today + again) if again else None
            day = following.first if following else day
        return day.isoformat()

    def _from_words(self, slot: Slot, filling: Filling) -> None:
        if slot.kind == "message":
            filling.params[slot.name] = self.reading.message
            filling.used.add((0, len(self.reading.text)))
        elif slot.kind == "flag":
            found = re.search(rf"(?<![a-z])(?:{'|'.join(map(re.escape, slot.labels))})(?![a-z])", self.reading.plain)
            if found:
                filling.params[slot.name] = True
                filling.used.add(found.span())
        elif slot.kind == "number":
            if spelt := numbers.in_words(slot, self.reading):
                filling.params[slot.name] = read_number(spelt[1])
                filling.used.add(spelt.span())
        elif slot.required and len(said := [w for w in self.reading.words if slot.values.get(w) == w]) == 1:
            # Words as common as "on" and "off" are values only to a tool that cannot do without one.
            filling.params[slot.name] = [said[0]] if slot.many else said[0]
            filling.inferred = True
        elif state := self._bare_state(slot):
            filling.params[slot.name] = state[1]
            filling.used.add(state[0])
        elif slot.kind == "text" or (slot.required and slot.takes_text) or (slot.shape and slot.shape.settle("e")):
            quoted = ((m.start, m.end) for m in self._free(filling) if m.unit == "quoted" and slot.kind == "choice")
            span = next(quoted, None) or self._after_label(slot) or self._searched_for(slot, filling)
            if span and (value := self.reading.as_typed(*span)):
                filling.params[slot.name] = value
                filling.used.add(span)

    def _bare_state(self, slot: Slot) -> tuple[tuple[int, int], JsonValue] | None:
        """Where a read is given a state without the prefix that marks it as one, and the state."""
        prefixes = listed_words("values.state_prefix")
        parted = ((phrase.partition(" "), value) for phrase, value in slot.values.items())
        states = {rest.replace(" ", ""): value for (first, _, rest), value in parted if first in prefixes and rest}
        if self.entry.spec.writes or not states:
            return None
        found = filled("values.bare_state", states="|".join(map(re.escape, states))).search(self.reading.plain)
        return (found.span(), states[found[0]]) if found else None

    def _after_label(self, slot: Slot) -> tuple[int, int] | None:
        lower = self.reading.text.lower()
        labels = "|".join(map(re.escape, slot.labels))
        value = r"[\w-]+" if slot.shape else r"[^,;\n。]*[^,;\n。.?! ]"
        match = re.search(rf"(?<![a-z])(?:{labels}) ?{pattern('values.equals').pattern} ?({value})", lower)
        if not match and "reason" in slot.name:
            match = _BECAUSE.search(lower)
        return match.span(1) if match else None

    def _searched_for(self, slot: Slot, filling: Filling) -> tuple[int, int] | None:
        """In a read with one such argument, a run of words that no tool knows, where a name would stand."""
        if slot.required and slot.kind == "text" and (span := framed(self.entry, self.reading)):
            filling.inferred = True
            return self._whole_name(*span, filling)
        if (
            self.entry.spec.writes
            or sum(other.kind == slot.kind and other.required == slot.required for other in self.entry.slots) > 1
        ):
            return None
        for start, end in strange_runs(self.reading.plain, NO_NAMES, self.known_words):
            if name := self._stands_as_a_name(slot, *self._whole_name(start, end, filling)):
                filling.inferred = True
                return name
        return None

    def _stands_as_a_name(self, slot: Slot, start: int, end: int) -> tuple[int, int] | None:
        """Where the name ends, if the words around these show that they are one."""
        plain = self.reading.plain
        openers = [re.escape(word) for label in slot.labels for word in label.split() if word != "id"]
        openers += [pattern("values.before_a_name").pattern, *[pattern("values.searching").pattern] * slot.required]
        opened = re.search(rf"(?:{'|'.join(openers)}){pattern('values.called').pattern}? ?$", plain[:start])
        describes = pattern("values.describing").match(plain, start)
        closed = None if describes else pattern("values.after_a_name").match(plain, end)
        return (start, closed.end()) if closed else (start, end) if opened else None


def strange_runs(plain: str, *known: frozenset[str]) -> list[tuple[int, int]]:
    words = list(WORD.finditer(plain))
    strange = set(unexplained([word[0] for word in words], *known))
    runs: list[tuple[int, int]] = []
    for word in words:
        if word[0] in strange:
            joins = (
                runs
                and not plain[runs[-1][1] : word.start()].strip(" &-")
                and word[0].isascii() == plain[runs[-1][0]].isascii()
            )
            runs.append((runs.pop()[0] if joins else word.start(), word.end()))
    return [(start, end) for start, end in runs if 2 <= end - start <= 40]
