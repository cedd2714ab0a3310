"""Scores a text against every tool, and says how far the best score can be trusted.

Kernel ridge regression on TF-IDF similarity, blended with an embedding's if there is one.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise, repeat
from math import sqrt, tanh
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reachbot._intent.words import stem
from reachbot._model.embedding import Embedder

Floats: TypeAlias = NDArray[np.floating]

# Chosen on CLINC150's validation split, and on examples held out of BANKING77's.
RIDGE = 0.1
EMBEDDING_SHARE = 0.8
PIECE_WEIGHT = 0.35
PAIR_WEIGHT = 0.4
TEXT_RARITY = 0.1
TOOL_RARITY = 0.5
STRANGER_WEIGHT = 0.14
"""How many requests are expected to be for no tool, for each one that is for some tool."""
STRANGER_WEIGHT_EMBEDDED = 0.2
MANY_TOOLS = 100
"""With fewer tools than this, more requests are for none of them."""
MISTAKE_WEIGHT = 2.0
"""What an example that is taken for another tool counts for. Tools that are alike then need a wider lead."""
PRIOR = (-2.0, 5.0, 4.5)
"""The curve for tools with too few examples to fit one: a constant, and the weights of the best score and its lead."""
PRIOR_STRENGTH = 0.1
_BLOCK = 256


@dataclass(frozen=True, slots=True)
class TrainingText:
    """One text that the ranker learns a tool from."""

    tool: int
    text: str
    words: list[str]
    sentence: str
    kind: Literal["example", "description", "counter"]


@lru_cache(maxsize=4096)
def _pieces(word: str) -> tuple[str, ...]:
    padded = f"<{word}>"
    return tuple(padded[at : at + size] for size in (3, 4) for at in range(len(padded) - size + 1))


def _features(words: Sequence[str]) -> dict[str, float]:
    """Pieces of words, pairs of words, and words."""
    stems = list(map(stem, words))
    features = dict.fromkeys(chain(*[_pieces(word[:24]) for word in words if len(word) > 1]), PIECE_WEIGHT)
    features.update(dict.fromkeys([f"{first} {second}" for first, second in pairwise(["^", *stems, "$"])], PAIR_WEIGHT))
    features.update(dict.fromkeys([f"={word}" for word in stems], 1.0))
    return features


def _rarity(counts: NDArray[np.intp], total: int) -> Floats:
    return np.log((total + 1) / (counts + 1)) + 1


class _Index:
    """The similarity of a text to each training text, through the texts that hold each feature."""

    def __init__(self, texts: Sequence[TrainingText]) -> None:
        rows = [_features(text.words) for text in texts]
        counts = Counter(feature for row in rows for feature in row)
        self._size = len(rows)
        self._ids = {feature: number for number, feature in enumerate(counts)}
        self._counts = np.array([*counts.values(), 0])
        self._ends = self._counts.cumsum()
        by_tool: dict[int, set[str]] = {}
        for text, row in zip(texts, rows, strict=True):
            by_tool.setdefault(text.tool, set()).update(row)
        tools = Counter(chain(*by_tool.values()))
        # A word that all of one tool's examples share is common among the texts, and still the best sign of that tool.
        among_tools = _rarity(np.array([*map(tools.__getitem__, counts), 0]), len(by_tool))
        self._rarity = _rarity(self._counts, len(rows)) ** TEXT_RARITY * among_tools**TOOL_RARITY
        self.vectors = [self.vector(row) for row in rows]
        order = np.argsort(np.concatenate([ids for ids, _ in self.vectors]), kind="stable")
        self._rows = np.repeat(np.arange(len(rows)), [len(row) for row in rows])[order]
        self._weights = np.concatenate([weights for _, weights in self.vectors])[order]

    def vector(self, features: dict[str, float]) -> tuple[NDArray[np.intp], Floats]:
        """Features that it has never seen still count toward the length, which lowers every score of a strange text."""
        ids = np.fromiter(map(self._ids.get, features, repeat(-1)), np.intp, len(features))
        weights = np.fromiter(features.values(), float, len(features)) * self._rarity[ids]
        return ids, weights / (sqrt(weights.dot(weights)) or 1)

    def similarities(self, ids: NDArray[np.intp], weights: Floats) -> Floats:
        counts = self._counts[ids]
        shifts = (self._ends[ids] - counts.cumsum()).repeat(counts)
        places = np.arange(len(shifts)) + shifts
        products = self._weights[places] * weights.repeat(counts)
        cosines = np.bincount(self._rows[places], products, self._size).astype(np.float32)
        # The square rewards features that occur together.
        return cosines * (1 + 3 * cosines) / 4


class Ranker:
    """Scores a text against every tool."""

    def __init__(self, texts: Sequence[TrainingText], tools: int, embedder: Embedder | None) -> None:
        self._embedder = embedder
        self._curve: Floats = np.array(PRIOR)
        self._wary_curve = self._curve
        self.mistaken: list[tuple[TrainingText, int]] = []
        """The examples that, when left out, are taken for another tool."""
        self._index = _Index(texts) if texts else None
        if not self._index:
            return
        rows = (self._index.similarities(*vector) for vector in self._index.vectors)
        kernel: Floats = np.fromiter(rows, f"({len(texts)},)f4", len(texts))
        if embedder:
            self._embedded = embedder.embed([text.sentence for text in texts])
            kernel = _blend(kernel, self._embedded @ self._embedded.T)
        kernel[np.diag_indices_from(kernel)] += RIDGE
        owners = np.array([text.tool for text in texts])
        counter = np.array([text.kind == "counter" for text in texts])
        targets = np.eye(tools, dtype=np.float32)[owners]
        inverse = _invert(kernel)
        if counter.any():
            # A counter-example says nothing of the other tools, so for them it keeps the scores that it has anyway.
            errors = np.linalg.solve(inverse[np.ix_(counter, counter)], inverse[counter] @ targets)
            targets[counter] = (targets[counter] - errors) * (1 - targets[counter])
        self._coefficients = inverse @ targets
        self._calibrate(texts, inverse, targets)

    def scores(self, words: Sequence[str], sentence: str) -> list[float]:
        if not self._index:
            return []
        similarities = self._index.similarities(*self._index.vector(_features(words)))
        if self._embedder:
            similarities = _blend(similarities, self._embedded @ self._embedder.embed([sentence])[0])
        return list(similarities.dot(self._coefficients).tolist())

    def confidences(self, ranked: list[float], *, has_values: bool) -> list[float]:
        """The chance that each score's tool is the right one, given the best score among the others.

        A text that holds none of the tools' values, such as an order number, is likelier to be about something else.
        """
        constant, for_score, for_lead = (self._curve if has_values else self._wary_curve).tolist()
        best, second, *_ = [max(score, 0) for score in (*ranked[:2], 0, 0)]
        return [
            (1 + tanh((constant + for_score * score + for_lead * (score - rival)) / 2)) / 2
            for score, rival in zip(ranked, chain([second], repeat(best)), strict=False)
        ]

    def _calibrate(self, texts: Sequence[TrainingText], inverse: Floats, targets: Floats) -> None:
        """Score each example as if it were new, then as if its whole tool were: a stand-in for a strange request."""
        owners = np.array([text.tool for text in texts])
        examples = np.array([text.kind == "example" for text in texts])
        taught = np.array([text.kind != "counter" for text in texts])
        examples &= np.bincount(owners[examples], minlength=targets.shape[1])[owners] >= 4
        as_new = targets - self._coefficients / np.diag(inverse)[:, None]
        as_strange = np.zeros_like(as_new)
        for tool in np.unique(owners[examples]):
            own = np.flatnonzero((owners == tool) & taught)
            as_strange[own] = targets[own] - np.linalg.solve(inverse[np.ix_(own, own)], self._coefficients[own])
        winners = as_new.argmax(axis=1)
        right = winners == owners
        self.mistaken = [
            (text, int(winners[row]))
            for row, text in enumerate(texts)
            if text.kind == "example" and not right[row] and as_new[row].max() > 0.75
        ]
        if count := int(examples.sum()):
            evidence = np.vstack([_evidence(as_new[examples]), _evidence(as_strange[examples])])
            outcomes = np.concatenate([right[examples], np.zeros(count)])
            weights = np.where(right[examples], 1, MISTAKE_WEIGHT)
            usual = STRANGER_WEIGHT_EMBEDDED if self._embedder else STRANGER_WEIGHT
            self._curve, self._wary_curve = (
                _logistic(evidence, outcomes, np.concatenate([weights, np.full(count, strangers)]))
                for strangers in (usual, usual * sqrt(max(MANY_TOOLS / targets.shape[1], 1)))
            )


def _invert(matrix: Floats) -> Floats:
    """In place, by blocks. NumPy's own inverse works on copies in double precision, at six times the memory."""
    for start in range(0, len(matrix), _BLOCK):
        block = slice(start, start + _BLOCK)
        pivot, columns = np.linalg.inv(matrix[block, block]), matrix[:, block].copy()
        rows = pivot @ matrix[block]
        rows[:, block], matrix[:, block] = pivot, 0
        matrix -= columns @ rows
        matrix[block] = rows
    return matrix


def _blend(lexical: Floats, semantic: Floats) -> Floats:
    return (1 - EMBEDDING_SHARE) * lexical + EMBEDDING_SHARE * np.exp(2 * semantic - 2)


def _evidence(scores: Floats) -> Floats:
    ranked = np.sort(np.pad(scores, ((0, 0), (0, 1))))
    return np.column_stack([np.ones(len(scores)), ranked[:, -1], ranked[:, -1] - ranked[:, -2]])


def _logistic(evidence: Floats, right: Floats, weights: Floats) -> Floats:
    """Fit the curve by iterated least squares with a bound on the curvature, which cannot overshoot."""
    curve = prior = np.array(PRIOR)
    step = np.linalg.inv(evidence.T * weights @ evidence / 4 + PRIOR_STRENGTH * np.eye(len(prior)))
    for _ in range(100):
        errors = right - 1 / (1 + np.exp(-evidence @ curve))
        curve = curve + step @ (evidence.T @ (weights * errors) - PRIOR_STRENGTH * (curve - prior))
    return curve
