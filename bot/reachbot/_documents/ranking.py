"""Ranks passages by keywords and, given a vector, by meaning, and judges whether each answers the question.

Every figure is taken over the indexes that are searched, so one that a person may not see changes nothing for them.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from reachbot._documents.index import IndexedPassage, PassageIndex
from reachbot._documents.passages import Passage
from reachbot._documents.terms import QuestionWord, question_words, synonyms
from reachbot._types.text import has_chinese

ANSWERS = 0.5
"""The relevance from which a passage is quoted."""
CLEARLY_ANSWERS = 0.7
"""And from which it goes before a guess at a tool."""

_CANDIDATES = 60
_MOST_POSTINGS = 6000
_SATURATION = 1.2
_BY_LENGTH = 0.3
_HEAD_WEIGHT = 2
_ROOT = 5
"""Words that begin with the same five letters are often kin that a stemmer keeps apart, so they help to rank."""
_KIN_WEIGHT = 0.7
_BY_MEANING = 0.5
_NEARNESS_AS_RELEVANCE = 1.1
_ON_THE_TOPIC = 0.3


@dataclass(frozen=True, slots=True)
class RankedPassage:
    index: PassageIndex
    passage: Passage
    score: float
    """Orders the passages of one search."""
    relevance: float
    """From 0 to 1: how much of the question it covers, rare words counting most, or how near it is in meaning."""
    lacks: tuple[str, ...]
    """The question's words that no passage has."""
    names_it: bool
    """Its title and heading hold all that the question is about."""


def rank(
    indexes: Sequence[PassageIndex], question: str, vector: NDArray[np.float32] | None = None, limit: int = 5
) -> list[RankedPassage]:
    words = [_in_the_documents_words(word, indexes) for word in question_words(question)]
    terms = {term for word in words for term in word.terms}
    roots = {term[:_ROOT] for term in terms if len(term) >= _ROOT and term.isalpha()}
    spreads = [index.spread(terms) | index.starting_with(roots) for index in indexes]
    scorer = _Scorer(words, indexes, sum(map(Counter, spreads), Counter()))
    nearness = _nearness(indexes, vector if words else None)
    found: list[tuple[PassageIndex, IndexedPassage, float, float]] = []
    for index, spread in zip(indexes, spreads, strict=True):
        ids = index.matching(_rarest(spread), _CANDIDATES) if spread else []
        near = nearness.get(index)
        for each in index.get(dict.fromkeys([*ids, *(near.nearest() if near else ())])):
            found.append((index, each, scorer.bm25(each), near.of(each.id) if near else 0.0))

    most_words = max((keywords for _, _, keywords, _ in found), default=0.0) or 1.0
    most_near = max((near for _, _, _, near in found), default=0.0) or 1.0
    scores = [
        (1 - _BY_MEANING) * keywords / most_words + _BY_MEANING * near / most_near for *_, keywords, near in found
    ]
    best = sorted(zip(scores, found, strict=True), key=lambda each: -each[0])[:limit]
    return [
        RankedPassage(
            index,
            each.passage,
            score,
            max(scorer.coverage(each), ANSWERS * scorer.is_the_topic(each), min(near * _NEARNESS_AS_RELEVANCE, 1.0)),
            scorer.lacks(each),
            scorer.is_named(each),
        )
        for score, (index, each, _, near) in best
        if score > 0
    ]


def _in_the_documents_words(word: QuestionWord, indexes: Sequence[PassageIndex]) -> QuestionWord:
    """A word that no passage has is looked for by its synonyms, as "trip" by "travel"."""
    others = synonyms(word)
    used = {term for index in indexes for term in index.spread(others)} if others else set()
    if not used or word.terms[0] in used:
        return word
    return replace(word, terms=tuple(sorted(used)), is_reworded=True)


class _Scorer:
    """One question's words, weighed by how rare they are."""

    def __init__(self, words: Sequence[QuestionWord], indexes: Sequence[PassageIndex], spread: Counter[str]) -> None:
        self._words, self._spread = words, spread
        self._count = max(sum(index.count for index in indexes), 1, *spread.values())
        self._usual_size = sum(index.size for index in indexes) / self._count or 1.0
        self._asked = {term for word in words for term in word.terms}
        self._weights: dict[str, float] = {}
        for word in words:
            for term in word.terms:
                self._weights[term] = self._weights.get(term, 0.0) + word.weight * self._rarity(spread[term])
        for word in words:
            kin = [term for term in spread if term[:_ROOT] == word.terms[0][:_ROOT]]
            for term in kin:
                self._weights.setdefault(
                    term, _KIN_WEIGHT * word.weight * self._rarity(max(map(spread.__getitem__, kin)))
                )

    def bm25(self, each: IndexedPassage) -> float:
        damping = _SATURATION * (1 - _BY_LENGTH + _BY_LENGTH * len(each.body) / self._usual_size)
        counts = Counter([*each.body, *each.head * _HEAD_WEIGHT])
        return sum(weight * counts[term] / (counts[term] + damping) for term, weight in self._weights.items())

    def coverage(self, each: IndexedPassage) -> float:
        terms, covered, whole = {*each.head, *each.body}, 0.0, 0.0
        for word in self._words:
            # A pair that straddles two Chinese words is in no passage, and says nothing of either.
            known = [self._spread[term] for term in word.terms if self._spread[term]]
            # With a handful of passages, what they all share may be just what is asked about.
            weight = word.weight * self._rarity(0 if word.is_reworded else max(known, default=0), at_least=30)
            whole += weight
            if not terms.isdisjoint(word.terms):
                covered += weight * (_KIN_WEIGHT if word.is_reworded else 1)
            elif has_chinese(word.text) and word.text in each.passage.text + each.passage.heading:
                covered += weight / 4
        return covered / whole

    def lacks(self, each: IndexedPassage) -> tuple[str, ...]:
        def is_absent(word: QuestionWord) -> bool:
            shown = has_chinese(word.text) and word.text in each.passage.text
            return word.weight >= 0.5 and not shown and not any(self._spread[term] for term in word.terms)

        found: list[str] = []
        for (absent, chinese), group in groupby(self._words, lambda word: (is_absent(word), has_chinese(word.text))):
            words = list(group)
            whole = [word.terms[-1] for word in words if word.terms[-1][0] == word.text and len(word.terms[-1]) > 1]
            if absent and not chinese:
                found += [word.text for word in words]
            elif absent and whole and len(words) > 1:
                found.append("".join(word.text for word in words))
        return tuple(found)

    def is_named(self, each: IndexedPassage) -> bool:
        return all(word.weight < 0.5 or not set(word.terms).isdisjoint(each.head) for word in self._words)

    def is_the_topic(self, each: IndexedPassage) -> bool:
        """A question that names a whole heading is about its passage, though it adds words that no document has."""
        heading = [word for word in question_words(each.passage.heading) if word.weight >= 0.5]
        named = bool(heading) and all(not self._asked.isdisjoint(word.terms) for word in heading)
        return named and self.coverage(each) >= _ON_THE_TOPIC

    def _rarity(self, having: int, at_least: int = 0) -> float:
        return math.log(1 + (max(self._count, at_least) - having + 0.5) / (having + 0.5))


def _rarest(spread: Mapping[str, int]) -> list[str]:
    """A term in thousands of passages costs much and tells little, so it only helps to order the others' finds."""
    terms: list[str] = []
    postings = 0
    for term in sorted(spread, key=spread.__getitem__):
        postings += spread[term]
        if terms and postings > _MOST_POSTINGS:
            break
        terms.append(term)
    return terms


@dataclass(frozen=True, slots=True)
class _Nearness:
    ids: NDArray[np.int64]
    values: NDArray[np.floating]

    def nearest(self) -> list[int]:
        return [int(each) for each in self.ids[np.argsort(-self.values)[:_CANDIDATES]]]

    def of(self, passage_id: int) -> float:
        at = np.searchsorted(self.ids, passage_id)
        return max(0.0, float(self.values[at])) if at < len(self.ids) and self.ids[at] == passage_id else 0.0


def _nearness(indexes: Sequence[PassageIndex], vector: NDArray[np.float32] | None) -> dict[PassageIndex, _Nearness]:
    """Embeddings differ in what they give unrelated texts, so 0 is the usual passage and 1 the question itself."""
    if vector is None:
        return {}
    cosines = {index: (held[0], held[1] @ vector) for index in indexes if (held := index.vectors)}
    if not cosines:
        return {}
    usual = min(float(np.median(np.concatenate([values for _, values in cosines.values()]))), 0.99)
    return {index: _Nearness(ids, (values - usual) / (1 - usual)) for index, (ids, values) in cosines.items()}
