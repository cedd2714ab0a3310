"""Finds the stored value that someone's words mean, among the rows that they may see."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from reachbot import RowRule, ToolError
from reachbot._types.text import has_chinese
from reachbot_domains.data.model import DataField
from reachbot_domains.data.words import other_words, singular, words_of

MOST_NAMES = 250_000
MOST_OTHERS = 20_000
_MOST_CACHED = 1_000_000
_MOST_FOUND = 50
_LONGEST = 100
_MOST_ALIASED = 2000
_REST = 200
"""An index is kept for this many times as long as it took to read, so a small table is always fresh."""
_OLDEST = 900.0
_OLDEST_RESTRICTED = 30.0
_SLOW = 0.1


class ValueIndex:
    """The values of one text field. If there are too many to hold it is empty, and not `complete`."""

    def __init__(self, field: DataField, values: Iterable[str], *, complete: bool = True) -> None:
        self.complete = complete
        self.repeated: set[str] = set()
        """The labels that several rows share."""
        self._whole: dict[str, tuple[str, ...]] = {}
        lines = []
        for value in values:
            if len(value) <= _LONGEST and (words := words_of(value)):
                if value in (known := self._whole.get(key := "".join(words), ())):
                    self.repeated.add(value)
                else:
                    self._whole[key] = (*known, value)
                    lines.append(" ".join(words))
        self._text = "\n " + " \n ".join(lines) + " \n"
        self._aliases: dict[str, tuple[str, ...]] = {}
        for same in self._whole.values() if len(self._whole) <= _MOST_ALIASED else [()]:
            self._aliases |= {"".join(words_of(word)): same for value in same for word in other_words(value)}
        for value, others in field.values.items():
            if same := self._whole.get("".join(words_of(value)), ()):
                self._aliases |= {"".join(words_of(word)): same for word in others if words_of(word)}
        self._respelt = lru_cache(maxsize=32)(self._respell)  # A message asks about each word several times.
        self._words: dict[str, set[str]] = {}
        """By their first letter, which a slip leaves alone."""
        for word in {*self._text.split(), *self._aliases}:
            self._words.setdefault(word[0], set()).add(word)

    def __len__(self) -> int:
        return len(self._whole)

    def whole(self, words: Sequence[str]) -> tuple[str, ...]:
        key = "".join(words)
        return self._whole.get(key) or self._aliases.get(key, ())

    def inflected(self, words: Sequence[str], *, at_start: bool = False) -> tuple[str, ...]:
        """The values that are these words in the singular or the plural."""
        return self.whole([*words[:-1], singular(words[-1])]) or self.whole([*words, "s"])

    def part(self, words: Sequence[str], *, at_start: bool = False) -> tuple[str, ...]:
        """The values that hold these words in a row."""
        if not all(map(self._knows, words)):
            return ()
        sought = ("\n " if at_start else " ") + " ".join(words) + " "
        found: dict[str, None] = {}
        at = self._text.find(sought)
        while at >= 0 and len(found) < _MOST_FOUND:
            start, end = self._text.rfind("\n", 0, at + 1), self._text.find("\n", at + 1)
            found |= dict.fromkeys(self._whole[self._text[start + 1 : end].replace(" ", "")])
            at = self._text.find(sought, end)
        return tuple(found)

    def slip(self, words: Sequence[str], *, at_start: bool = False) -> tuple[str, ...]:
        """The values that fit once one word is respelt. Short words and numbers are never taken for slips."""
        if has_chinese(key := "".join(words)):
            near = _near(key, self._whole, 1) if len(key) >= 4 and key.isalpha() else []
            return tuple(value for each in near for value in self._whole[each])
        wholes: list[str] = []
        parts: list[str] = []
        for index, word in enumerate(words):
            for other in self._respelt(word, alone=len(words) == 1):
                respelt = [*words[:index], other, *words[index + 1 :]]
                wholes += self.whole(respelt)
                parts += self.part(respelt, at_start=at_start or (len(words) == 1 and len(word) < 7))
        return tuple(dict.fromkeys(wholes or parts))

    def find(self, text: str) -> tuple[str, ...]:
        """Those that fit best."""
        words = words_of(text)
        if text in (whole := self.whole(words)):
            return (text,)
        return whole or (self.inflected(words) or self.part(words) or self.slip(words) if words else ())

    def _knows(self, word: str) -> bool:
        return word in self._words.get(word[0], ())

    def _respell(self, word: str, *, alone: bool) -> list[str]:
        if not word.isalpha() or self._knows(word):
            return []
        if forms := [each for each in (singular(word), word + "s") if self._knows(each) and len(word) > 3]:
            return forms
        if len(word) < (5 if alone else 3):
            return []
        return _near(word, self._words.get(word[0], ()), 2 if len(word) > 8 else 1)


def _near(word: str, known: Iterable[str], most_edits: int) -> list[str]:
    found = process.extract(word, list(known), scorer=OSA.distance, score_cutoff=most_edits, limit=5)
    return sorted(each for each, edits, _ in found if edits == found[0][1] and each.isalpha())


@dataclass(slots=True)
class _Cached:
    lock: threading.Lock = field(default_factory=threading.Lock)
    index: ValueIndex | None = None
    expires: float = 0.0
    cost: float = 0.0


class ValueCache:
    """An index for each field and each set of row rules, so that nobody's words meet a value that they may not see."""

    def __init__(self, read: Callable[[DataField, Sequence[RowRule]], ValueIndex]) -> None:
        self._read = read
        self._lock = threading.Lock()
        self._cached: OrderedDict[tuple[DataField, str], _Cached] = OrderedDict()

    def index(self, field: DataField, rules: Sequence[RowRule]) -> ValueIndex:
        """Blocks."""
        with self._lock:
            cached = self._cached.setdefault(key := (field, repr(list(rules))), _Cached())
            self._cached.move_to_end(key)
        if cached.index is not None and not rules and cached.cost > _SLOW:
            if time.monotonic() > cached.expires:  # Nobody waits for a slow one twice.
                cached.expires = time.monotonic() + _OLDEST
                threading.Thread(target=self._refresh, args=(cached, field), daemon=True).start()
            return cached.index
        with cached.lock:
            if cached.index is None or time.monotonic() > cached.expires:
                return self._load(cached, field, rules)
            return cached.index

    def _refresh(self, cached: _Cached, field: DataField) -> None:
        with suppress(ToolError):
            self._load(cached, field, ())

    def _load(self, cached: _Cached, field: DataField, rules: Sequence[RowRule]) -> ValueIndex:
        began = time.monotonic()
        index = cached.index = self._read(field, rules)
        cached.cost = time.monotonic() - began
        cached.expires = time.monotonic() + min(cached.cost * _REST, _OLDEST_RESTRICTED if rules else _OLDEST)
        with self._lock:
            held = sum(len(each.index or ()) + 100 for each in self._cached.values())
            while held > _MOST_CACHED and len(self._cached) > 1:
                held -= len(self._cached.popitem(last=False)[1].index or ()) + 100
        return index
