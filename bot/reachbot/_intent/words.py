"""Text as people type it, made regular and cut into words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from reachbot._types import language_packs as packs

# Each character maps to one character, so a position in folded text is the same position in what was typed.
_FOLDS = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **str.maketrans("‐‑‒–—−‘’“”「」『』￥\u3000\xa0\t\rİ", '------\'\'""""""¥    I'),
}
_INVISIBLE = re.compile("[\x00-\x08\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe0f\ufeff\ue000-\uf8ff]")
FIRST_MARK = 0xE000
"""Private-use characters from here on stand for the types of values."""
WORD = re.compile(r"[\u3400-\u9fff\ue000-\uf8ff]|[^\W_\u3400-\u9fff]+")
_ONLY_WORDS = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256))


FILLERS = packs.words("words.fillers")
"""Words that any request may hold without changing what is asked."""
COMMON = FILLERS | packs.words("words.common")
"""Words that say nothing of which tool is meant."""
CHATTER = COMMON | packs.words("words.chatter")
"""Words that never narrow a request."""
EVERYDAY = COMMON | packs.words("words.everyday")
"""Words that are ordinary before they are anybody's name or any place's code."""
_ENDINGS = sorted(packs.words("words.endings"), key=len, reverse=True)


def visible(text: str) -> str:
    return (text if _is_plain(text) else _INVISIBLE.sub("", text)).strip()


def fold(text: str) -> str:
    """Half-width text with plain dashes and quotes, of the same length."""
    return text if _is_plain(text) else text.translate(_FOLDS)


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable()


def split(text: str) -> list[str]:
    """The words of lower-case text. Each Chinese character is one."""
    if text.isascii():
        return text.encode().translate(_ONLY_WORDS).decode().split()
    return WORD.findall(text)


def key(text: str) -> str:
    """The same for every way to type one name or label."""
    return " ".join(split(fold(visible(text)).lower()))


def spaced(name: str) -> str:
    """`orders.listOpen_items` as words."""
    return re.sub(r"[._-]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    if len(word) < 4:
        return word
    for ending in _ENDINGS:
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word.removesuffix(ending)
            break
    return word[:-1] if word[-1] == word[-2] else word


def unexplained(words: Sequence[str], *known: frozenset[str]) -> list[str]:
    """The words in none of the sets. A Chinese character also counts as known in a known pair."""
    if "".join(words).isascii():
        for vocabulary in known:
            words = [word for word in words if word not in vocabulary]
        return list(words)
    return [words[place] for place in strange_places(words, *known)]


def strange_places(words: Sequence[str], *known: frozenset[str]) -> list[int]:
    padded = ["", *words, ""]
    forms = {
        place: (word,) if word.isascii() else (word, padded[place] + word, word + padded[place + 2])
        for place, word in enumerate(words)
        if ord(word[0]) < FIRST_MARK
    }
    for vocabulary in known:
        forms = {place: each for place, each in forms.items() if vocabulary.isdisjoint(each)}
    return list(forms)


def vocabulary(texts: Iterable[Sequence[str]]) -> frozenset[str]:
    """The English words and Chinese pairs of characters in some texts, and the characters that stand alone."""
    found: set[str] = set()
    for words in texts:
        if "".join(words).isascii():
            found.update(words)
            continue
        chinese = [word if "\u3400" <= word <= "\u9fff" else "" for word in words]
        for before, word, character, after in zip(["", *chinese], words, chinese, [*chinese[1:], ""], strict=False):
            if not character or after or not before:
                found.add(word + after if character else word)
    return frozenset(found)


def terms(words: Sequence[str]) -> set[str]:
    """Stems, Chinese characters and pairs of them."""
    return set(map(stem, vocabulary([words]).union(words)))


class SpellingCorrector:
    """Mends one slip of the fingers in a word, toward the words that the tools know."""

    def __init__(self, words: Iterable[str]) -> None:
        counts = Counter(word for word in words if word.isascii() and word.isalpha())
        self._known = EVERYDAY.union(CHATTER, counts)
        self._near: dict[str, list[str]] = {}
        for word, _ in counts.most_common():
            if not 4 <= len(word) <= 20:
                continue
            for variant in (word, *_shortened(word)):
                self._near.setdefault(variant, []).append(word)
        self._mended = lru_cache(maxsize=1024)(self._nearest)

    def slips(self, words: Iterable[str]) -> dict[str, str]:
        """The word that was meant, for each that is mistyped."""
        unknown = [word for word in words if word not in self._known and len(word) <= 20 and word.isalpha()]
        return {word: meant for word in unknown if (meant := self._mended(word)) != word}

    def _nearest(self, word: str) -> str:
        candidates = (meant for variant in (word, *_shortened(word)) for meant in self._near.get(variant, ()))
        return next((meant for meant in candidates if _is_slip(word, meant)), word)


def _shortened(word: str) -> list[str]:
    return [word[:at] + word[at + 1 :] for at in range(1, len(word))]


def _is_slip(typed: str, meant: str) -> bool:
    """Short words have too many real neighbours ("worth", "north"), so fewer slips count for them."""
    at = next((at for at, (a, b) in enumerate(zip(typed, meant, strict=False)) if a != b), min(len(typed), len(meant)))
    if meant == f"{typed}s":
        return False
    if len(typed) < len(meant):
        return len(typed) > 3 or meant[at] == meant[at - 1] or not set(typed) & set("aeiouy")
    if len(typed) > len(meant):
        return typed[at] == typed[at - 1] or (len(meant) > 5 and at < len(meant))
    swapped = typed[:at] + typed[at : at + 2][::-1] + typed[at + 2 :] == meant
    return swapped or (len(meant) > 5 and at < len(meant) - 1 and typed[at + 1 :] == meant[at + 1 :])
