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
from reachbot._intent.catalog import ToolCatalog
from reachbot._intent.extraction import ExtractedArguments
from reachbot._intent.free_text import Span, strange_runs
from reachbot._intent.mentions import ANY_DAY, CODE, ME, Mention
from reachbot._intent.names import capitalised_names
from reachbot._intent.numbers import counts
from reachbot._intent.parsed_message import ParsedMessage
from reachbot._intent.profiles import ToolProfile
from reachbot._intent.strays import DOING, HARMLESS, stray_words
from reachbot._intent.words import CHATTER, WORD, split, stem, unexplained, vocabulary
from reachbot._types.language_packs import pattern
from reachbot._types.language_packs import words as listed_words
from reachbot._types.period_words import find_periods, find_unclear_periods
from reachbot._types.working import ToolCall

_CLAUSE_END = re.compile(f"{cues.NEXT_REQUEST.pattern}|{cues.PAUSE.pattern}|$")


class Unapplied(NamedTuple):
    blocking: list[str]
    """Without these, the call may answer some other request."""
    asides: list[str]

    @property
    def words(self) -> list[str]:
        return [*self.blocking, *self.asides]


def second_requests(profile: ToolProfile, parsed: ParsedMessage) -> Iterator[Span]:
    """Where the message orders something that is not this tool's to do: "and archive it"."""
    # A read's "tell me" does not vouch for "tell the warehouse".
    plain, known = parsed.plain, profile.words if profile.spec.action == "send" else profile.words - DOING
    for found in pattern("cues.second_request").finditer(plain):
        start, verb_end = found.span(found.lastindex or 0)
        if unexplained(split(plain[start:verb_end]), HARMLESS, known, profile.verbs, profile.labels):
            end = _CLAUSE_END.search(plain, verb_end)
            yield start, end.start() if end else verb_end


@dataclass(frozen=True)
class WordAudit:
    """One message, checked against the arguments that it gave one tool."""

    catalog: ToolCatalog
    profile: ToolProfile
    parsed: ParsedMessage
    extracted: ExtractedArguments
    last_call: ToolCall | None

    def unapplied(self) -> Unapplied:
        blocking = [*self._qualifiers(), *self._groupings(), *self._ranges(), *self._beyond_a_write(), *self._verbs()]
        asides: list[Span] = []
        for span, blocks in (*self._values(), *self._names(), *self._strays(), *self._pronouns(), *self._manners()):
            (blocking if blocks else asides).append(span)
        blocking, asides = ([span for span in spans if self._is_left(span)] for spans in (blocking, asides))
        asides = [span for span in asides if not any(start <= span[0] < end for start, end in blocking)]
        return Unapplied([*self.parsed.quoted(blocking), *self.extracted.lost], self.parsed.quoted(asides))

    @cached_property
    def _rest(self) -> ParsedMessage:
        return self.parsed.without(*self.extracted.used)

    @cached_property
    def _known(self) -> frozenset[str]:
        said = vocabulary([self._rest.words]).union(self._rest.words)
        return frozenset(word for word in said if stem(word) in self.profile.stems)

    @cached_property
    def _request_clauses(self) -> list[Span]:
        """A clause with nothing of the request in it only gives a reason or a greeting."""
        plain, clauses = self._rest.plain, []
        for first, last in pairwise([0, *(joint.end() for joint in cues.ASIDE.finditer(plain)), len(plain)]):
            words = split(cues.ASIDE.sub("", plain[first:last]))
            valued = any(first <= start < last for start, _ in self.extracted.used)
            if valued or unexplained(words, CHATTER) != unexplained(words, CHATTER, self._known):
                clauses.append((first, last))
        return clauses

    @cached_property
    def _narrowable(self) -> bool:
        """Nothing narrows a request about one thing: "has A shipped today?"."""
        will_name_one = not self.profile.spec.writes and self.profile.needs_an_identifier
        return bool(self.profile.slots) and not (will_name_one or self.extracted.names_one_thing(self.profile))

    def _is_left(self, span: Span) -> bool:
        return bool(self._rest.text[slice(*span)].strip())

    def _in_request(self, at: int) -> bool:
        return any(start <= at < end for start, end in self._request_clauses)

    def _values(self) -> Iterator[tuple[Span, bool]]:
        profile, lower = self.profile, self.parsed.text.lower()
        verbs = profile.verbs | cues.MAKING_WORDS if profile.spec.action == "create" else profile.verbs
        for mention in self.extracted.leftover:
            span = mention.start, mention.end
            written = lower[slice(*span)]
            if written in verbs or self._is_redundant(mention, written):
                continue
            if self._changes_the_request(mention):
                yield span, True
            elif mention.type not in self.catalog.finder.choice_types and written not in profile.description_words:
                is_a_figure = mention.type in ("number", CODE, "email") and not self._explains_a_sum(mention)
                yield (
                    span,
                    is_a_figure and self._in_request(mention.start) and (profile.spec.writes or self._narrowable),
                )

    def _is_redundant(self, mention: Mention, written: str) -> bool:
        """A reply goes to "me" anyway, and "partial" adds nothing to a sum."""
        if mention.type == "period":
            return not self.profile.spec.writes and self.extracted.names_one_thing(self.profile)
        if mention.type == "number":
            return self._has_a_sum and pattern("values.partial").fullmatch(written) is not None
        return (mention.type, mention.value) == ("recipient", ME)

    def _explains_a_sum(self, mention: Mention) -> bool:
        """As the 2 of "2 mugs broke, refund $16" does."""
        return self._has_a_sum and counts(mention.unit) and mention.unit not in listed_words("words.repeats")

    @cached_property
    def _has_a_sum(self) -> bool:
        return any(slot.kind == "number" and slot.name in self.extracted.params for slot in self.profile.slots)

    def _changes_the_request(self, mention: Mention) -> bool:
        writes = self.profile.spec.writes
        if mention.type in self.catalog.finder.distinctive_types or mention.unit == "money":
            return True
        if mention.type == "period" and self.profile.only_looks_back and not self.profile.takes({"period"}):
            return not self.extracted.names_one_thing(self.profile)
        if mention.value is None and mention.unit != "name":
            return self._narrowable and mention.type in ("period", "text") and not writes
        if mention.type == "period" and writes:
            return not cues.GONE_BY.search(str(mention.value).lower())
        is_a_subject = pattern("cues.before_a_subject").search(self.parsed.plain, 0, mention.start)
        return self._narrowable and not (writes and mention.type == "text" and not is_a_subject)

    def _names(self) -> Iterator[tuple[Span, bool]]:
        """Those that are no mention, since no tool takes free text."""
        for start, end in capitalised_names(self._rest.text, self.catalog.tool_words):
            mentioned = any(start < mention.end and mention.start < end for mention in self.parsed.mentions)
            if not mentioned:
                yield (start, end), False

    def _strays(self) -> Iterator[tuple[Span, bool]]:
        if self.extracted.names_one_thing(self.profile):
            for clause in self._request_clauses:
                yield from stray_words(self.catalog, self.profile, self.parsed, self.extracted, clause)

    def _qualifiers(self) -> Iterator[Span]:
        """Words that may narrow or reshape a read, as "biggest" and "by product" do."""
        profile, rest, plain = self.profile, self._rest.plain, self.parsed.plain
        filters = profile.filters and self._narrowable
        if filters or profile.frame or (profile.only_looks_back and not profile.takes({"period"})):
            yield from ((start, end) for start, end, _ in find_periods(rest, ANY_DAY))
            yield from find_unclear_periods(rest, ANY_DAY)
        if not filters:
            sorting = pattern("cues.sorting")
            asked = [found.span() for found in sorting.finditer(rest)]
            if asked and not (profile.spec.writes or any(map(sorting.search, profile.spec.examples))):
                yield from asked
            return
        reshapings = cues.RESHAPES.finditer(plain, len(plain) - len(cues.unprefaced(plain)))
        yield from (m.span() for m in reshapings if m[0] not in profile.reshapings and rest[m.start()] != " ")
        for first, last in self._request_clauses:
            runs = strange_runs(cues.ASIDE.sub("", rest[first:last]), CHATTER, self._known)
            yield from ((first + start, first + end) for start, end in runs)

    def _groupings(self) -> Iterator[Span]:
        """An argument's name is a known word, but "by region" gives it no value."""
        slots = self.profile.slots if self.profile.filters and self._narrowable else ()
        unfilled = {label for slot in slots if slot.name not in self.extracted.given for label in slot.labels}
        for found in pattern("cues.grouping").finditer(self.parsed.plain):
            is_taught = any(found[0] in example.lower() for example in self.profile.spec.examples)
            if cues.last_group(found) in unfilled and not is_taught:
                yield found.span()

    def _ranges(self) -> Iterator[Span]:
        """A call for each end of "A to D" would leave out those between."""
        types = {slot.type for slot in self.profile.slots if slot.shape and slot.name in self.extracted.several}
        for first, last in pairwise(mention for mention in self.parsed.mentions if mention.type in types):
            if pattern("periods.through").fullmatch(self.parsed.text.lower(), first.end, last.start):
                yield first.start, last.end

    def _beyond_a_write(self) -> Iterator[Span]:
        kinds = {slot.kind for slot in self.profile.slots}
        if not self.profile.spec.writes or not kinds.isdisjoint(("text", "message")):
            return
        yield from (found.span() for found in cues.AT_A_TIME.finditer(self.parsed.text.lower()))
        if kinds.isdisjoint(("recipient", "number")):
            yield from (found.span() for found in cues.A_PART.finditer(self.parsed.plain))
        if self.profile.spec.action == "send" and "identifier" not in kinds:
            yield from self._foreign_pronoun()

    def _foreign_pronoun(self) -> Iterator[Span]:
        """After an order was shown, "send it to Bob" does not mean a sales report."""
        profiles, target, words = self.catalog.profiles, self.profile.spec.target, self.parsed.words
        last = profiles.get(self.last_call.tool) if self.last_call else None
        pronoun = cues.PRONOUN.search(self.parsed.plain)
        if not last or not pronoun or last.spec.target == target:
            return
        kin = [other.words for other in profiles.values() if other.spec.target == target and not other.spec.writes]
        if kin and unexplained(words, CHATTER, *kin) == unexplained(words, CHATTER):
            yield pronoun.span()

    def _verbs(self) -> Iterator[Span]:
        """An order counts as a second one only where the rest of the message still asks for this tool."""
        if not self.profile.slots:
            return
        for start, end in second_requests(self.profile, self.parsed):
            others = self.parsed.without((start, end))
            elsewhere = any(not start <= at < end for at, _ in self.extracted.used) or self.profile.is_named_in(
                others.words
            )
            is_the_request = any(start <= at < end for at, _ in self.extracted.used) and not self.profile.is_named_in(
                others.words
            )
            if elsewhere and not is_the_request and self._is_left((start, start + 1)):
                yield start, end

    def _pronouns(self) -> Iterator[tuple[Span, bool]]:
        profile, plain = self.profile, self.parsed.plain
        yield from (
            (found.span(), True)
            for found in pattern("cues.and_another").finditer(plain)
            if not self.extracted.refers_back
        )
        if not self._narrowable or not (profile.filters or profile.spec.action == "send"):
            return
        for found in pattern("cues.whose").finditer(plain):
            words = WORD.findall(found[0])
            addressed = profile.takes({"recipient"}) and self._is_the_recipient(found)
            if (
                found[0].split()[0] in profile.pronouns
                or addressed
                or not self._is_left((found.start(), found.start() + 1))
            ):
                continue
            # "For my region" narrows, where "for my meeting" only explains.
            of_the_data = words[-1] in profile.labels or stem(words[-1]) in self.catalog.stems
            matters = of_the_data or (self._in_request(found.start()) and not self._explains(found))
            yield found.span(), matters and profile.has_many_examples

    def _is_the_recipient(self, pronoun: re.Match[str]) -> bool:
        """The "her" of "send her the report" is, and that of "send her sales to Bob" is not."""
        someone = cues.SOMEONE.match(pronoun[0])
        return someone is not None and (
            self.extracted.refers_back
            or not unexplained(split(pronoun[0][someone.end() :]), listed_words("words.articles"))
        )

    def _explains(self, pronoun: re.Match[str]) -> bool:
        joints = cues.ASIDE.finditer(self.parsed.plain)
        return any(joint.start() <= pronoun.start() < joint.end() for joint in joints)

    def _manners(self) -> Iterator[tuple[Span, bool]]:
        for found in pattern("cues.manner").finditer(self._rest.plain):
            way = split(cues.last_group(found))
            if (
                self.profile.spec.writes
                and self._in_request(found.start())
                and unexplained(way, CHATTER, self.profile.words, self.profile.labels)
            ):
                yield found.span(), False
