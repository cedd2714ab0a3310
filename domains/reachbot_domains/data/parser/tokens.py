"""Cuts a message into the model's terms, stored values, periods, numbers and cue words."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache

from reachbot import Period
from reachbot._types.number_words import find_numbers
from reachbot._types.period_words import find_periods
from reachbot_domains.data.model import DataEntity, DataField, Link, Measure, Reference
from reachbot_domains.data.parser.vocabulary import (
    EVERYDAY,
    LAST_WORD,
    Term,
    Vocabulary,
    as_reference,
    cue_phrases,
    is_personal,
    is_planned,
    is_usual_time,
)
from reachbot_domains.data.values import ValueIndex
from reachbot_domains.data.words import PIECE, folded, singular

GLUE = frozenset(
    {"filler", "possessive", "of", "with", "their", "counter", "all", "place", "handle", "make", "asking"}
    | {"stating", "enrol", "including", "calling", "passing"}
)
"""Cues that only join other words."""
_OFTEN_IN_VALUES = frozenset({"new", "old", "next"})
_SEPARATORS = (",", "、", ";", "&")
_QUOTED = re.compile(r'"([^"]+)"|“([^”]+)”|「([^」]+)」|(?<!\w)\'([^\']+)\'(?!\w)')
_GLUED = re.compile(r"(?<![a-z0-9])[a-z]+(?=\d+(?![a-z0-9-]))", re.IGNORECASE)
_NUMBER_SIGN = re.compile(r"#(?=\d\d|[2-9])")
_LONGEST_VALUE = 16
_LONGEST_GUESS = 6
_MOST_GUESSED_WORDS = 8
# The cheapest cut wins: few tokens, and a sure meaning before a guess.
_PERIOD, _TERM, _VALUE, _CUE, _NUMBER, _SHORT_VALUE = 90, 96, 98, 100, 101, 105
_PART, _MISSPELT, _SLIP, _QUOTATION, _UNKNOWN = 250, 300, 330, 450, 900
_GUESSES = ((_PART - 1, ValueIndex.inflected), (_PART, ValueIndex.part), (_SLIP, ValueIndex.slip))


@dataclass(eq=False, slots=True)
class QuestionToken:
    text: str
    start: int = 0
    cues: frozenset[str] = frozenset()
    entities: list[Reference] = field(default_factory=list)
    fields: dict[DataField, int] = field(default_factory=dict)
    """Each with where its phrase comes from."""
    measures: list[Measure] = field(default_factory=list)
    values: list[tuple[DataField, str]] = field(default_factory=list)
    period: Period | None = None
    number: float | None = None
    currency: str = ""
    plural: bool = False
    opposite: bool = False
    hidden: bool = False
    quoted: bool = False
    guessed: bool = False
    """Its values are matched by a part of their name, or despite a slip."""
    lead: frozenset[str] = frozenset()
    """The cues of the joining words just before it."""
    trail: frozenset[str] = frozenset()
    used: bool = False
    filtered: bool = False
    """An entity that a filter beside it describes, as in "German customers"."""

    @property
    def is_term(self) -> bool:
        return bool(self.entities or self.fields or self.measures)

    @property
    def is_unknown(self) -> bool:
        return not (self.is_term or self.cues or self.values or self.period or self.number is not None or self.quoted)

    def copy(self) -> "QuestionToken":
        return replace(self, entities=[*self.entities], fields={**self.fields}, measures=[*self.measures])

    def has(self, *cues: str) -> bool:
        return not self.cues.isdisjoint(cues)

    def names(self, entity: DataEntity | None) -> bool:
        return any(each.entity is entity for each in self.entities)

    def typed(self, kind: str) -> bool:
        """Whether it may name a field of this type."""
        return any(each.type == kind for each in self.fields)


Span = tuple[int, int, int, QuestionToken]
"""The first piece, the one after the last, the cost, and the token."""


class Tokenizer:
    def __init__(self, message: str, vocabulary: Vocabulary, today: date) -> None:
        message = _NUMBER_SIGN.sub(" ", unicodedata.normalize("NFKC", message))
        self._written = " ".join(message.replace("’", "'").split())
        self._written = _GLUED.sub(lambda found: f"{found[0]} " if _is_ranking(found[0]) else found[0], self._written)
        self._text = "".join(each.lower()[0] for each in self._written)
        self._pieces = list(PIECE.finditer(self._text))
        self._words = [folded(each[0]) for each in self._pieces]
        self._spans = [*self._phrases(vocabulary), *self._periods_and_numbers(today)]

    def tokens(
        self, index_of: Callable[[DataField], ValueIndex] | None, fields: Sequence[DataField]
    ) -> list[QuestionToken]:
        """With no `index_of`, it looks for no stored value and so reads no table."""
        spans = [*self._spans]
        if index_of:
            indexes = {each: index_of(each) for each in fields}
            spans += self._whole_values(indexes)
            spans += self._guessed_values(indexes, self._cheapest(spans))
        spans += [self._span(first, end, _QUOTATION, quoted=True) for first, end in self._quotations()]
        return _without_glue([token for *_, token in self._cheapest(spans)])

    def _span(self, first: int, end: int, cost: int, **meaning: object) -> Span:
        start = self._pieces[first].start()
        return first, end, cost, QuestionToken(self._written[start : self._pieces[end - 1].end()], start, **meaning)  # type: ignore[arg-type]

    def _covering(self, start: int, end: int) -> tuple[int, int] | None:
        inside = [index for index, each in enumerate(self._pieces) if each.start() < end and each.end() > start]
        is_whole = inside and self._pieces[inside[0]].start() >= start and self._pieces[inside[-1]].end() <= end
        return (inside[0], inside[-1] + 1) if is_whole else None

    def _quotations(self) -> list[tuple[int, int]]:
        return [span for found in _QUOTED.finditer(self._text) if (span := self._covering(*found.span()))]

    def _phrases(self, vocabulary: Vocabulary) -> Iterator[Span]:
        words, stems = self._words, [singular(each) for each in self._words]
        for first, word in enumerate(words):
            if word in _SEPARATORS:
                yield self._span(first, first + 1, _CUE, cues=frozenset({"and"}))
            for end in range(first + 1, min(first + vocabulary.longest, len(words)) + 1):
                cues = cue_phrases().get(tuple(words[first:end]), frozenset()) - {"unsupported"}
                plural, is_long = words[end - 1] != stems[end - 1], end > first + 1 and word.isascii()
                term = vocabulary.terms.get(tuple(stems[first:end]))
                # In "freight on order 10248", "on order" is not the field of that name.
                names_a_row = is_long and word in _glue_words() and "".join(words[end : end + 1]).isdigit()
                is_counted = (
                    is_long and plural and "average" in cue_phrases().get((word,), ())
                )  # "average orders a day"
                if term and not (names_a_row or is_counted):
                    yield _with_term(
                        self._span(first, end, _CUE if term.opposite else _TERM, cues=cues, plural=plural), term
                    )
                elif cues:
                    cost = _MISSPELT if cues & _OFTEN_IN_VALUES else _CUE - 5 * is_long
                    yield self._span(first, end, cost, cues=cues, plural=plural)
            if (word,) not in cue_phrases() and (meant := vocabulary.respelt(stems[first])):
                cues = cue_phrases().get(meant, frozenset()) - {"unsupported"}
                span = self._span(first, first + 1, _MISSPELT, cues=cues, plural=word != stems[first])
                yield _with_term(span, vocabulary.terms[meant]) if meant in vocabulary.terms else span

    def _periods_and_numbers(self, today: date) -> Iterator[Span]:
        for period in find_periods(self._text, today):
            span = self._covering(period.start, period.end)
            if span and "all_time" not in cue_phrases().get(tuple(self._words[span[0] : span[1]]), ()):
                yield self._span(*span, _PERIOD, period=period.period)
        # After "the", a number word is usually a pronoun. In "the three biggest orders" it is not.
        bare = PIECE.sub(lambda piece: " " * len(piece[0]) if piece[0] in _glue_words() else piece[0], self._text)
        numbers = find_numbers(self._text)
        taken = {at for each in numbers for at in range(each.start, each.end)}
        more = [
            each for each in find_numbers(bare) if bare[each.start : each.end].isascii() and each.start not in taken
        ]
        for number in (*numbers, *more):
            if number.value is not None and (span := self._covering(number.start, number.end)):
                yield self._span(*span, _NUMBER, number=number.value, currency=number.currency)

    def _runs(self, longest: int) -> Iterator[tuple[int, int, list[str]]]:
        for first in range(len(self._words)):
            for end in range(first + 1, min(first + longest, len(self._words)) + 1):
                if self._words[first].isalnum() and self._words[end - 1].isalnum():
                    yield first, end, [each for each in self._words[first:end] if each.isalnum()]

    def _whole_values(self, indexes: dict[DataField, ValueIndex]) -> Iterator[Span]:
        quoted, known = (
            self._quotations(),
            {(first, end) for first, end, _, each in self._spans if not each.has(*_OFTEN_IN_VALUES)},
        )
        for first, end, words in self._runs(_LONGEST_VALUE):
            if values := [(each, value) for each, index in indexes.items() for value in index.whole(words)]:
                span = self._span(first, end, _VALUE, values=values)
                text = span[3].text
                is_marked = (first, end) in quoted or (text.isupper() and len(text) > 1 and not self._written.isupper())
                if is_marked or self._is_no_field(first, end, [each for each, _ in values]):
                    yield first, end, _PERIOD - 1, span[3]
                elif len("".join(words)) > 3 or not text.isascii() or end - first > 1 or (first, end) not in known:
                    is_short = text.isdigit() or (len("".join(words)) <= 3 and text.isascii())
                    yield first, end, _SHORT_VALUE * (end - first) if is_short else _VALUE, span[3]

    def _is_no_field(self, first: int, end: int, holders: list[DataField]) -> bool:
        """In "scheduled visits" and "email tickets", the first word is a value, although a field has its name."""
        fields = [field for *span, _, token in self._spans if span == [first, end] for field in token.fields]
        if fields and all(is_planned(each) or is_usual_time(each) for each in fields):
            return not any(token.period for *_, token in self._spans)
        named = {each.entity for *_, token in self._spans for each in token.entities}
        is_owned = any(
            token.has("possessive", "their") or any(token.names(each.entity) for each in fields)
            for _, last, _, token in self._spans
            if last == first
        )
        is_of_another = all(is_personal(each) and each.entity not in {e.entity for e in holders} for each in fields)
        return bool(fields) and is_of_another and not is_owned and any(each.entity in named for each in holders)

    def _guessed_values(self, indexes: dict[DataField, ValueIndex], cut: list[Span]) -> Iterator[Span]:
        """A part of a name, or a name with a slip, around each word that means nothing else."""
        unknown = {first for first, _, cost, _ in cut if cost >= _MISSPELT}
        glue = {at for first, end, _, token in cut if token.cues and token.cues <= GLUE for at in range(first, end)}
        if sum(self._words[each].isascii() for each in unknown) > _MOST_GUESSED_WORDS:
            return
        named = {each for *_, token in cut for each in token.fields}
        indexes = {each: index for each, index in indexes.items() if each in named or not is_personal(each)}
        for first, end, words in self._runs(_LONGEST_GUESS):
            key = "".join(words)
            shortest = 3 if key.isascii() and not self._span(first, end, 0)[3].text.istitle() else 2
            if unknown.isdisjoint(range(first, end)) or len(key) < shortest or key.isdigit():
                continue
            if (key.isascii() and {first, end - 1} & glue) or "unsupported" in cue_phrases().get(tuple(words), ()):
                continue
            for cost, find in _GUESSES:
                if cost == _SLIP and key.isascii() and len(unknown.intersection(range(first, end))) < len(words) - 2:
                    break
                values = [
                    (each, value)
                    for each, index in indexes.items()
                    for value in find(index, words, at_start=each is not each.entity.label)
                ]
                if values:
                    yield self._span(first, end, cost, values=values, guessed=find is not ValueIndex.inflected)
                    break

    def _cheapest(self, spans: list[Span]) -> list[Span]:
        ending: dict[int, list[Span]] = {}
        for span in spans:
            ending.setdefault(span[1], []).append(span)
        best: list[tuple[int, list[Span]]] = [(0, [])]
        for end in range(1, len(self._words) + 1):
            options = [*ending.get(end, ()), self._span(end - 1, end, _UNKNOWN)]
            # Of equal cuts, the one whose earlier tokens are longer.
            span = min(options, key=lambda each: (best[each[0]][0] + each[2], -each[0]))
            best.append((best[span[0]][0] + span[2], [*best[span[0]][1], span]))
        return best[-1][1]


@cache
def _glue_words() -> frozenset[str]:
    return frozenset(phrase[0] for phrase, cues in cue_phrases().items() if len(phrase) == 1 and cues <= GLUE)


def _is_ranking(word: str) -> bool:
    """So that "top3" is two words."""
    return not cue_phrases().get((word.lower(),), frozenset()).isdisjoint({"top", "bottom"})


def _with_term(span: Span, term: Term) -> Span:
    """A phrase keeps its best meanings, and every field, since the words around it may choose one."""
    token = span[3]
    best = min(term.named.values(), default=0)
    if term.hidden and not any(isinstance(each, DataField | DataEntity | Link) for each in term.named):
        token.hidden, token.cues = not token.cues, token.cues
        return span
    has_entity = any(isinstance(each, DataEntity | Link) and source == best for each, source in term.named.items())
    for named, source in term.named.items():
        if isinstance(named, DataField):
            if source == best or (not has_entity and (source < LAST_WORD or named.type == "text")):
                token.fields[named] = source
        elif isinstance(named, Measure):
            if source == best or source <= EVERYDAY:
                token.measures += [named] if source == best or not _has_better(term, source) else []
        elif source == best:
            token.entities.append(as_reference(named))
    token.opposite = term.opposite
    return span


def _has_better(term: Term, source: int) -> bool:
    """Whether another measure has the phrase by a better right."""
    return any(isinstance(each, Measure) and other < source for each, other in term.named.items())


def _without_glue(tokens: list[QuestionToken]) -> list[QuestionToken]:
    """Drops the joining words, noting them on their neighbours."""
    kept: list[QuestionToken] = []
    lead: frozenset[str] = frozenset()
    for written in tokens:
        token = written.copy()
        if token.cues and token.cues <= GLUE and not (token.is_term and min(token.fields.values(), default=0) == 0):
            lead |= token.cues
            if kept:
                kept[-1].trail = lead
        else:
            token.lead, lead = lead, frozenset()
            kept.append(token)
    return kept
