"""Finds the words of a request that its call leaves out, so that none is dropped in silence.

A number, name, pronoun or second verb that no argument took is always named. The only choice made here is whether to
ask before going on without it, or just to say so, as for the name in "Kite Toys called, cancel A".
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from reachbot._intent import cues
from reachbot._intent.catalog import Catalog
from reachbot._intent.entries import Entry
from reachbot._intent.filling import Filling, strange_runs
from reachbot._intent.free_text import Span
from reachbot._intent.mentions import ANY_DAY, CODE, ME, Mention
from reachbot._intent.names import capitalised_names
from reachbot._intent.numbers import counts
from reachbot._intent.reading import Reading
from reachbot._intent.words import CHATTER, WORD, split, stem, unexplained, vocabulary
from reachbot._types.language_packs import pattern
from reachbot._types.language_packs import words as listed_words
from reachbot._types.period_words import find_periods, find_unclear_periods
from reachbot._types.working import ToolCall

_DOING = listed_words("words.doing")
_HARMLESS = (CHATTER | cues.POINTING_WORDS | cues.FOLLOW_UP_WORDS) - _DOING
_CLAUSE_END = re.compile(f"{cues.NEXT_REQUEST.pattern}|{cues.PAUSE.pattern}|$")


class Unapplied(NamedTuple):
    blocking: list[str]
    """Without these, the call may answer some other request."""
    asides: list[str]

    @property
    def words(self) -> list[str]:
        return [*self.blocking, *self.asides]


def second_requests(entry: Entry, reading: Reading) -> Iterator[Span]:
    """Where the message orders something that is not this tool's to do: "and archive it"."""
    # A read's "tell me" does not vouch for "tell the warehouse".
    plain, known = reading.plain, entry.words if entry.spec.action == "send" else entry.words - _DOING
    for found in pattern("cues.second_request").finditer(plain):
        start, verb_end = found.span(found.lastindex or 0)
        if unexplained(split(plain[start:verb_end]), _HARMLESS, known, entry.verbs, entry.labels):
            end = _CLAUSE_END.search(plain, verb_end)
            yield start, end.start() if end else verb_end


@dataclass(frozen=True)
class WordAudit:
    """One message, checked against the arguments that it gave one tool."""

    catalog: Catalog
    entry: Entry
    reading: Reading
    filling: Filling
    last_call: ToolCall | None

    def unapplied(self) -> Unapplied:
        blocking = [*self._qualifiers(), *self._beyond_a_write(), *self._verbs()]
        asides: list[Span] = []
        for span, blocks in (*self._values(), *self._names(), *self._pronouns(), *self._manners()):
            (blocking if blocks else asides).append(span)
        blocking, asides = ([span for span in spans if self._is_left(span)] for spans in (blocking, asides))
        asides = [span for span in asides if not any(start <= span[0] < end for start, end in blocking)]
        return Unapplied([*self.reading.quoted(blocking), *self.filling.lost], self.reading.quoted(asides))

    @cached_property
    def _rest(self) -> Reading:
        return self.reading.without(*self.filling.used)

    @cached_property
    def _known(self) -> frozenset[str]:
        said = vocabulary([self._rest.words]).union(self._rest.words)
        return frozenset(word for word in said if stem(word) in self.entry.stems)

    @cached_property
    def _request_clauses(self) -> list[Span]:
        """A clause with nothing of the request in it only gives a reason or a greeting."""
        plain, clauses = self._rest.plain, []
        for first, last in pairwise([0, *(joint.end() for joint in cues.ASIDE.finditer(plain)), len(plain)]):
            words = split(cues.ASIDE.sub("", plain[first:last]))
            valued = any(first <= start < last for start, _ in self.filling.used)
            if valued or unexplained(words, CHATTER) != unexplained(words, CHATTER, self._known):
                clauses.append((first, last))
        return clauses

    @cached_property
    def _narrowable(self) -> bool:
        """Nothing narrows a request about one thing: "has A shipped today?"."""
        return bool(self.entry.slots) and not self.filling.names_one_thing(self.entry)

    def _is_left(self, span: Span) -> bool:
        return bool(self._rest.text[slice(*span)].strip())

    def _in_request(self, at: int) -> bool:
        return any(start <= at < end for start, end in self._request_clauses)

    def _values(self) -> Iterator[tuple[Span, bool]]:
        entry, lower = self.entry, self.reading.text.lower()
        verbs = entry.verbs | cues.MAKING_WORDS if entry.spec.action == "create" else entry.verbs
        for mention in self.filling.leftover:
            span = mention.start, mention.end
            written = lower[slice(*span)]
            if written in verbs or self._is_redundant(mention, written):
                continue
            if self._changes_the_request(mention):
                yield span, True
            elif mention.type not in self.catalog.finder.choice_types and written not in entry.description_words:
                is_a_figure = mention.type in ("number", CODE, "email") and not self._explains_a_sum(mention)
                yield span, is_a_figure and self._in_request(mention.start) and (entry.spec.writes or self._narrowable)

    def _is_redundant(self, mention: Mention, written: str) -> bool:
        """A reply goes to "me" anyway, and "partial" adds nothing to a sum."""
        if mention.type == "period":
            return not self.entry.spec.writes and self.filling.names_one_thing(self.entry)
        if mention.type == "number":
            return self._has_a_sum and pattern("values.share").fullmatch(written) is not None
        return (mention.type, mention.value) == ("recipient", ME)

    def _explains_a_sum(self, mention: Mention) -> bool:
        """As the 2 of "2 mugs broke, refund $16" does."""
        return self._has_a_sum and counts(mention.unit) and mention.unit not in listed_words("words.repeats")

    @cached_property
    def _has_a_sum(self) -> bool:
        return any(slot.kind == "number" and slot.name in self.filling.params for slot in self.entry.slots)

    def _changes_the_request(self, mention: Mention) -> bool:
        writes = self.entry.spec.writes
        if mention.type in self.catalog.finder.distinctive_types or mention.unit == "money":
            return True
        if mention.value is None and mention.unit != "name":
            return self._narrowable and mention.type in ("period", "text") and not writes
        if mention.type == "period" and writes:
            return not cues.GONE_BY.search(str(mention.value).lower())
        is_a_subject = pattern("cues.before_a_subject").search(self.reading.plain, 0, mention.start)
        return self._narrowable and not (writes and mention.type == "text" and not is_a_subject)

    def _names(self) -> Iterator[tuple[Span, bool]]:
        """Those that are no mention, since no tool takes free text."""
        for start, end in capitalised_names(self._rest.text, self.catalog.tool_words):
            mentioned = any(start < mention.end and mention.start < end for mention in self.reading.mentions)
            if not mentioned:
                yield (start, end), False

    def _qualifiers(self) -> Iterator[Span]:
        """Words that may narrow or reshape a read, as "biggest" and "by product" do."""
        entry, rest, plain = self.entry, self._rest.plain, self.reading.plain
        filters = entry.filters and self._narrowable
        if filters or entry.frame or (entry.only_looks_back and not entry.takes({"period"})):
            yield from ((start, end) for start, end, _ in find_periods(rest, ANY_DAY))
            yield from find_unclear_periods(rest, ANY_DAY)
        if not filters:
            return
        reshapings = cues.RESHAPES.finditer(plain, len(plain) - len(cues.unprefaced(plain)))
        yield from (m.span() for m in reshapings if m[0] not in entry.reshapings and rest[m.start()] != " ")
        for first, last in self._request_clauses:
            runs = strange_runs(cues.ASIDE.sub("", rest[first:last]), CHATTER, self._known)
            yield from ((first + start, first + end) for start, end in runs)

    def _beyond_a_write(self) -> Iterator[Span]:
        kinds = {slot.kind for slot in self.entry.slots}
        if not self.entry.spec.writes or not kinds.isdisjoint(("text", "message")):
            return
        yield from (found.span() for found in cues.AT_A_TIME.finditer(self.reading.text.lower()))
        if kinds.isdisjoint(("recipient", "number")):
            yield from (found.span() for found in cues.A_PART.finditer(self.reading.plain))
        if self.entry.spec.action == "send" and "identifier" not in kinds:
            yield from self._foreign_pronoun()

    def _foreign_pronoun(self) -> Iterator[Span]:
        """After an order was shown, "send it to Bob" does not mean a sales report."""
        entries, target, words = self.catalog.entries, self.entry.spec.target, self.reading.words
        last = entries.get(self.last_call.tool) if self.last_call else None
        pronoun = cues.PRONOUN.search(self.reading.plain)
        if not last or not pronoun or last.spec.target == target:
            return
        kin = [other.words for other in entries.values() if other.spec.target == target and not other.spec.writes]
        if kin and unexplained(words, CHATTER, *kin) == unexplained(words, CHATTER):
            yield pronoun.span()

    def _verbs(self) -> Iterator[Span]:
        """An order counts as a second one only where the rest of the message still asks for this tool."""
        if not self.entry.slots:
            return
        for start, end in second_requests(self.entry, self.reading):
            others = self.reading.without((start, end))
            elsewhere = any(not start <= at < end for at, _ in self.filling.used) or self.entry.is_named_in(
                others.words
            )
            is_the_request = any(start <= at < end for at, _ in self.filling.used) and not self.entry.is_named_in(
                others.words
            )
            if elsewhere and not is_the_request and self._is_left((start, start + 1)):
                yield start, end

    def _pronouns(self) -> Iterator[tuple[Span, bool]]:
        entry, plain = self.entry, self.reading.plain
        yield from (
            (found.span(), True)
            for found in pattern("cues.and_another").finditer(plain)
            if not self.filling.refers_back
        )
        if not self._narrowable or not (entry.filters or entry.spec.action == "send"):
            return
        for found in pattern("cues.whose").finditer(plain):
            words = WORD.findall(found[0])
            addressed = entry.takes({"recipient"}) and self._is_the_recipient(found)
            if (
                found[0].split()[0] in entry.pronouns
                or addressed
                or not self._is_left((found.start(), found.start() + 1))
            ):
                continue
            # "For my region" narrows, where "for my meeting" only explains.
            of_the_data = words[-1] in entry.labels or stem(words[-1]) in self.catalog.stems
            matters = of_the_data or (self._in_request(found.start()) and not self._explains(found))
            yield found.span(), matters and entry.well_taught

    def _is_the_recipient(self, pronoun: re.Match[str]) -> bool:
        """The "her" of "send her the report" is, and that of "send her sales to Bob" is not."""
        someone = cues.SOMEONE.match(pronoun[0])
        return someone is not None and (
            self.filling.refers_back
            or not unexplained(split(pronoun[0][someone.end() :]), listed_words("words.articles"))
        )

    def _explains(self, pronoun: re.Match[str]) -> bool:
        joints = cues.ASIDE.finditer(self.reading.plain)
        return any(joint.start() <= pronoun.start() < joint.end() for joint in joints)

    def _manners(self) -> Iterator[tuple[Span, bool]]:
        for found in pattern("cues.manner").finditer(self._rest.plain):
            way = split(cues.last_group(found))
            if (
                self.entry.spec.writes
                and self._in_request(found.start())
                and unexplained(way, CHATTER, self.entry.words, self.entry.labels)
            ):
                yield found.span(), False
