"""Short texts as vectors that are small enough to store beside them."""

import re
from collections.abc import Sequence
from typing import Protocol
from zlib import crc32

import numpy as np

from reachbot._model.embedding import Embedder
from reachbot._types.language_packs import pattern
from reachbot._types.text import caseless

_LONGEST = 500
_WORD = re.compile(r"[\u3400-\u9fff]+|[^\W_\u3400-\u9fff]+")
_FRAME = pattern("memory.frame")


def content_words(text: str) -> frozenset[str]:
    """The words that say what a text is about, without a plural's ending. In Chinese, pairs of characters."""
    found: set[str] = set()
    for word in _WORD.findall(_FRAME.sub(" ", caseless(text[:_LONGEST]))):
        if "\u3400" <= word[0] <= "\u9fff":
            found.update(word[at : at + 2] for at in range(max(1, len(word) - 1)))
        else:
            found.add(pattern("memory.plural").sub("", word))
    return frozenset(found)


class Space(Protocol):
    """Both methods can block."""

    name: str
    related: float
    """The similarity from which two texts share a subject."""

    def vector(self, text: str) -> bytes: ...

    def similarities(self, text: str, vectors: Sequence[bytes]) -> list[float]:
        """Cosines."""


class HashedGrams:
    """A vector of ones and zeros in 65,536 dimensions, stored as the places of its ones."""

    name = "n-grams"
    related = 0.25

    def vector(self, text: str) -> bytes:
        return np.array(sorted(_places(text)), "<u2").tobytes()

    def similarities(self, text: str, vectors: Sequence[bytes]) -> list[float]:
        own = _places(text)
        others = (np.frombuffer(vector, "<u2").tolist() for vector in vectors)
        return [len(own.intersection(other)) / (len(own) * len(other) or 1) ** 0.5 for other in others]


class Embedded:
    """An embedding, at one byte a dimension."""

    related = 0.35

    def __init__(self, embedder: Embedder, name: str) -> None:
        self._embedder = embedder
        self.name = name

    def vector(self, text: str) -> bytes:
        return bytes(np.round(self._embedder.embed([text])[0] * 127).astype(np.int8))

    def similarities(self, text: str, vectors: Sequence[bytes]) -> list[float]:
        own = self._embedder.embed([text[:_LONGEST]])[0]
        others = (np.frombuffer(vector, np.int8) for vector in vectors)
        return [float(other @ own) / 127 if other.size == own.size else 0.0 for other in others]


def _places(text: str) -> set[int]:
    """Each word counts three times, by its first 3 and 5 letters too, so that "manages" is near "manager"."""
    grams = (f"{length}{word[:length]}" for word in content_words(text) for length in (3, 5, None))
    return {crc32(gram.encode()) & 0xFFFF for gram in grams}
