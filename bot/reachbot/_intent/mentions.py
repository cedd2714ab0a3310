"""Finds the values in a message: identifiers, periods, known words, people, amounts and quotations."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from datetime import date
from itertools import chain

from pydantic import JsonValue

from reachbot._intent.lexicon import Lexicon
from reachbot._intent.names import capitalised_names
from reachbot._intent.slots import IdentifierPattern, Slot
from reachbot._intent.words import CHATTER, COMMON, EVERYDAY, WORD, key
from reachbot._types.language_packs import pattern
from reachbot._types.language_packs import words as listed_words
from reachbot._types.number_words import FoundNumber, find_numbers, is_in_currency, read_number
from reachbot._types.people import Recipient
from reachbot._types.period_words import find_periods, find_unclear_periods
from reachbot._types.text import has_chinese

ME = "me"
CODE = "code"
"""The type of something that looks like an identifier and fits no tool's pattern."""

# Periods are found here and settled elsewhere, so any leap year's last day serves.
ANY_DAY = date(2400, 12, 31)
EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+", re.ASCII)
TOKEN = re.compile(r"#?[A-Za-z0-9]+(?:[-_./:][A-Za-z0-9]+)*")
_QUOTED = re.compile(r""""([^"]+)"|(?<![A-Za-z0-9])'([^']+)'(?![A-Za-z0-9])""")
_A_LIMIT = pattern("values.limit", "{} ?$")
_DIGIT = re.compile("[0-9]")
_SHARE = pattern("values.share")
_COUNTED = pattern("values.counted", " ?({})")
_NO_COUNT = pattern("values.no_count")
_NO_CODE = pattern("values.no_code", r"[\d.]+|{}")
_DATE_LIKE = re.compile(r"\d{1,4}[-/]\d\d?(?:[-/]\d{1,4})?")
_PAGE = pattern("values.page")
_TO_ME = pattern("values.to_me")
_ADDRESSING = pattern("values.addressing", "{} ?$")
_TO = pattern("values.to", "{}$")
_A_GROUP = pattern("values.group")
_SURNAME = pattern("values.after_a_surname", r" ([A-Z][a-z]+)(?=\W*$|[,.;] |{})")
_SURNAME_OR_MORE = re.compile(r"[ -]([A-Z][a-z]+)")
_TITLES = listed_words("words.titles")


@dataclass(frozen=True, slots=True)
class Mention:
    """One reading of some words as a value. Words with several readings have a mention for each."""

    start: int
    end: int
    type: str
    value: JsonValue
    """None where the words are of this type but give no usable value."""
    unit: str = ""
    """For a number: `money`, or the word that it counts. For text: `quoted` or `name`. Otherwise: `guessed`."""
    currency: str = ""

    def is_in(self, currency: str) -> bool:
        """False only if the sum is plainly in some other currency."""
        return is_in_currency(self.currency, currency)


class MentionFinder:
    """Finds the values of every type that some tool takes."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self.types: dict[str, None] = {}
        self.choices = Lexicon()
        shapes: dict[IdentifierPattern, str] = {}
        for slot in slots:
            self.types |= dict.fromkeys([slot.type, "text"] if slot.takes_text else [slot.type])
            if slot.shape:
                shapes[slot.shape] = slot.type
            for phrase in slot.values:
                self.choices.add(phrase, slot.type)
        self.choice_types = frozenset(type_ for types in self.choices.meanings.values() for type_ in types)
        self._distinctive = [(type_, shape) for shape, type_ in shapes.items() if shape.distinctive]
        self.shapes = dict(self._distinctive)
        self.loose = [(type_, shape) for shape, type_ in shapes.items() if not shape.distinctive]
        self.identifier_types = frozenset([CODE, *shapes.values()])
        self.distinctive_types = frozenset(type_ for type_, _ in self._distinctive)
        self.recipients: dict[str, Recipient] = {}
        self.people = Lexicon()

    def knowing(self, recipients: Sequence[Recipient]) -> "MentionFinder":
        """A copy that also finds these people and destinations."""
        finder = copy(self)
        finder.recipients = {recipient.id: recipient for recipient in recipients}
        finder.people = _directory(recipients if "recipient" in self.types else ())
        return finder

    def named(self, name: str) -> list[str]:
        """The ids of the recipients that go by this name."""
        return self.people.meanings.get(key(name), []) if self.people.meanings else []

    def identifiers(self, text: str) -> Iterator[Mention]:
        """Those that their shape alone gives away."""
        for type_, shape in self._distinctive:
            for match in shape.finder.finditer(text):
                if value := shape.settle(match[0]):
                    yield Mention(*match.span(), type_, value)

    def find(self, text: str, tool_words: frozenset[str] = frozenset()) -> list[Mention]:
        """The mentions in folded text, from left to right. Where they overlap, the surer kind wins."""
        whole = [*self._addresses(text.lower()), *self.identifiers(text)]
        rest = text
        for mention in whole:
            rest = rest[: mention.start] + "¤" * (mention.end - mention.start) + rest[mention.end :]
        lower = rest.lower()
        candidates = chain(
            whole,
            self._periods(rest, lower),
            self._pages(lower),
            self._phrases(rest, lower, tool_words),
            self._numbers(rest, lower),
            self._codes(rest),
            self._shares(lower),
            self._strangers(rest, lower, tool_words),
        )
        taken = bytearray(len(text))
        spans: dict[tuple[int, int], list[Mention]] = {}
        for mention in candidates:
            span = mention.start, mention.end
            if 1 not in taken[mention.start : mention.end]:
                taken[mention.start : mention.end] = b"\1" * (mention.end - mention.start)
                spans[span] = [mention]
            elif span in spans and mention.value is not None and mention not in spans[span]:
                spans[span].append(mention)
        return [mention for span in sorted(self._with_quotations(text, spans)) for mention in spans[span]]

    def _with_quotations(self, text: str, spans: dict[tuple[int, int], list[Mention]]) -> list[tuple[int, int]]:
        """What is inside a quotation is only text, unless it is one value and no more."""
        if "text" not in self.types:
            return list(spans)
        for match in _QUOTED.finditer(text):
            inside = match.span(match.lastindex or 0)
            kept = spans.get(inside, [])
            for span in [span for span in spans if match.start() <= span[0] < match.end()]:
                del spans[span]
            spans[inside] = [*kept, Mention(*inside, "text", None, "quoted")]
        return list(spans)

    def _addresses(self, lower: str) -> Iterator[Mention]:
        if "@" not in lower:
            return
        for match in EMAIL.finditer(lower):
            yield from (Mention(*match.span(), "recipient", id_) for id_ in self.named(match[0]))
            yield Mention(*match.span(), "email", match[0])

    def _periods(self, text: str, lower: str) -> Iterator[Mention]:
        if "period" not in self.types:
            return
        yield from (Mention(*span, "period", None) for span in find_unclear_periods(lower, ANY_DAY))
        yield from (Mention(start, end, "period", text[start:end]) for start, end, _ in find_periods(lower, ANY_DAY))

    def _pages(self, lower: str) -> Iterator[Mention]:
        if "page" not in self.types:
            return
        for match in _PAGE.finditer(lower):
            with suppress(ValueError):
                yield Mention(*match.span(), "page", read_number(match[match.lastindex or 0]))

    def _phrases(self, text: str, lower: str, tool_words: frozenset[str]) -> list[Mention]:
        known = self.people.meanings or self.choices.meanings
        words = list(WORD.finditer(lower)) if known else []
        found: list[Mention] = []
        for start, end, phrase in self.people.search(words):
            # Bob Smith is not the Bob in the directory.
            surname = text[start].isupper() and _SURNAME.match(text, end)
            other = surname and not any(
                surname[1].lower() in known for known in (COMMON, tool_words, self.choices.meanings)
            )
            if not other and _names_someone(text, lower, start, end, tool_words):
                found += [Mention(start, end, "recipient", id_) for id_ in self.people.meanings[phrase]]
        for start, end, phrase in self.choices.search(words):
            if (
                (start or has_chinese(text))
                and text[start:end].istitle()
                and self._begins_a_name(text, end, tool_words)
            ):
                continue
            shouted = text[start:end].isupper() and not text.isupper()
            if (
                phrase not in EVERYDAY
                or len(phrase) > 3
                or phrase in listed_words("words.everyday_values")
                or shouted
                or len(words) == 1
            ):
                found += [Mention(start, end, type_, phrase) for type_ in self.choices.meanings[phrase]]
        if "recipient" in self.types:
            found += [Mention(*me.span(me.lastindex or 0), "recipient", ME) for me in _TO_ME.finditer(lower)]
        return sorted(found, key=lambda mention: mention.start - mention.end)

    def _begins_a_name(self, text: str, end: int, tool_words: frozenset[str]) -> bool:
        """The "North" of "North Star Trading" is no region."""
        following = _SURNAME_OR_MORE.match(text, end)
        word = following[1].lower() if following else ""
        ordinary = CHATTER, tool_words, self.choices.meanings
        return bool(word) and not any(word in each for each in ordinary) and not find_periods(word, ANY_DAY)

    def _strangers(self, text: str, lower: str, tool_words: frozenset[str]) -> Iterator[Mention]:
        """Names that are in no list: someone to write to, or perhaps something to search for."""
        uncapitalised = (match.span() for match in pattern("values.stranger").finditer(text))
        for start, end in chain(capitalised_names(text, tool_words), uncapitalised):
            if "recipient" in self.types and _ADDRESSING.search(lower, max(0, start - 16), start):
                yield Mention(start, end, "recipient", None)
            elif "text" in self.types:
                yield Mention(start, end, "text", None, "name")

    def _long_number(self, digits: str, start: int, end: int) -> Iterator[Mention]:
        """It is likelier an identifier than an amount, perhaps with its letters left off."""
        for type_, shape in (*self.loose, *self._distinctive):
            if value := shape.settle(shape.prefix + digits):
                yield Mention(start, end, type_, value)

    def _numbers(self, text: str, lower: str) -> Iterator[Mention]:
        if "number" not in self.types and not _DIGIT.search(lower):
            return
        for found in find_numbers(lower):
            number, written = _number(found, lower), lower[found.start : found.end]
            if written.isdigit() and len(written) > 4 and number.unit != "money":
                yield from self._long_number(written, found.start, found.end)
            no_count = (word := _NO_COUNT.match(lower, found.start)) and word.end() >= found.end
            if _is_in_a_name(found, text) or (written.isdigit() and found.value is None):
                continue
            if not found.in_words or ("number" in self.types and not no_count):
                yield number

    def _codes(self, text: str) -> Iterator[Mention]:
        if not (self.loose or "_" in text or _DIGIT.search(text)):
            return
        for match in TOKEN.finditer(text):
            token = match[0]
            if token.isalpha() and not (token.isupper() and len(token) > 1 and not text.isupper()):
                continue
            coded = re.search(r"\d|_", token) and not _NO_CODE.fullmatch(token)
            if "period" in self.types and _DATE_LIKE.fullmatch(token):
                yield Mention(*match.span(), "period", None)
            elif coded:
                # A near miss keeps its type, so the request is still understood and the right value is asked for.
                letters = re.match(r"#?([a-z]*)", token.lower())
                near = (t for t, shape in self._distinctive if letters and shape.prefix.lower() == letters[1] != "")
                yield Mention(*match.span(), next(near, CODE), None)
            for type_, shape in self.loose:
                if (coded or token.isdigit() or (token.isalpha() and not shape.settle("x0"))) and shape.settle(token):
                    yield Mention(*match.span(), type_, shape.settle(token))

    def _shares(self, lower: str) -> Iterator[Mention]:
        if "number" in self.types:
            yield from (Mention(*match.span(), "number", None) for match in _SHARE.finditer(lower))


def _directory(recipients: Sequence[Recipient]) -> Lexicon:
    """Everybody by id, name, alias and address; and by part of their name, where that is nobody's whole name."""
    people = Lexicon()
    for recipient in recipients:
        for name in (recipient.id, recipient.name, *recipient.aliases, recipient.email or ""):
            people.add(key(name), recipient.id)
    aliases = {key(alias) for recipient in recipients for alias in recipient.aliases}
    for recipient in (each for each in recipients if each.kind == "person"):
        for part in key(recipient.name).split():
            if len(part) > 1 and part not in _TITLES and part not in aliases:
                people.add(part, recipient.id)
    return people


def _names_someone(text: str, lower: str, start: int, end: int, tool_words: frozenset[str]) -> bool:
    """A name that is also a word, such as Will or a channel called "sales", needs more than its spelling."""
    name = lower[start:end]
    if name not in EVERYDAY and name not in tool_words:
        return True
    before, capital = lower[max(0, start - 16) : start], text[start].isupper()
    if name in tool_words and _A_GROUP.match(lower, end):
        return True
    if _TO.search(before):
        return capital or name not in COMMON or not WORD.search(lower, end)
    return capital and name not in tool_words and _ADDRESSING.search(before) is not None


def _is_in_a_name(number: FoundNumber, text: str) -> bool:
    """As in "7-Eleven" and "Seven Seas"."""
    if text.isupper() or number.currency:
        return False
    if number.in_words:
        return number.start > 0 and text[number.start].isupper()
    return text.startswith("-", number.end) and text[number.end + 1 : number.end + 2].isupper()


def _number(found: FoundNumber, lower: str) -> Mention:
    counted = _COUNTED.match(lower, found.end)
    unit = counted[1] if counted and (counted[1] not in COMMON or not counted[1].isascii()) else ""
    money = found.currency or (not unit and _A_LIMIT.search(lower, max(0, found.start - 8), found.start))
    return Mention(found.start, found.end, "number", found.value, "money" if money else unit, found.currency)
