"""Where the name of a company or a person begins and ends."""

import re
from collections.abc import Collection, Iterator

from reachbot._intent.words import COMMON
from reachbot._types.language_packs import pattern, words
from reachbot._types.text import LETTER

_CAPITAL = "[A-Z\u00c0-\u00de]"
_PIECE = rf"(?:{LETTER}|[0-9])+"
_WORD = re.compile(rf"{_PIECE}(?:(?:[-&./]|'(?!s\b)|'(?=s {_CAPITAL})){_PIECE})*")
_TITLED = rf"{_CAPITAL}(?=[A-Z]*(?:&[A-Z]|[-']?[A-Z]?[a-z\u00df-\u024f])){_WORD.pattern.replace('+', '*', 1)}"
_NAME = re.compile(
    rf"(?:(?<=[a-z:,\u4e00-\u9fff] )|(?<=  )|(?<=[\u4e00-\u9fff])|(?:^|(?<=[.!?] ))(?=\w+ [A-Z]))"
    rf"{_TITLED}(?: (?:& )?{_TITLED}){{0,3}}"
)
_CLOSING = re.compile(r"[^()]{0,12}\)")
_MOST_SMALL_WORDS = 2
"""Between two capitalised words of one name, as in "Vins et alcools Chevalier"."""


def capitalised_names(text: str, ordinary: frozenset[str]) -> Iterator[tuple[int, int]]:
    """The runs of capitalised words that are not all ordinary ones."""
    if text[1:] == text[1:].lower():
        return
    yield from (match.span() for match in pattern("values.foreign_name").finditer(text))
    for match in _NAME.finditer(text):
        parts = match[0].lower().split()
        known = [part in COMMON or part in ordinary or part.partition("'")[0] in COMMON for part in parts]
        if not all(known):
            # A sentence's first word has a capital anyway.
            opens = text[: match.start()].rstrip()[-1:] in ("", ".", "!", "?")
            yield match.start() + (len(parts[0]) + 1 if opens and known[0] else 0), match.end()


def whole_name(text: str, start: int, end: int, taken: Collection[tuple[int, int]]) -> tuple[int, int]:
    """Widen part of a name to all of it: "Stop" to "QUICK-Stop", and "Horn" to "Around the Horn"."""
    start, end = _whole_words(text, start, end, taken)
    branch = pattern("values.branch").match(text, end)
    if branch and not any(end <= at < branch.end() for at, _ in taken):
        return start, branch.end()
    is_open = text.count("(", start, end) > text.count(")", start, end)
    return start, closing.end() if is_open and (closing := _CLOSING.match(text, end)) else end


def _whole_words(text: str, start: int, end: int, taken: Collection[tuple[int, int]]) -> tuple[int, int]:
    found = list(_WORD.finditer(text))
    inside = [at for at, word in enumerate(found) if word.start() < end and start < word.end()]
    if not inside:
        return start, end
    first, last = inside[0], inside[-1]
    if not text.isupper() and any(found[at][0][0].isupper() or found[at][0][0].isdigit() for at in inside):
        first, last = _furthest(text, found, first, -1, taken), _furthest(text, found, last, 1, taken)
    return min(start, found[first].start()), max(end, found[last].end())


def _furthest(text: str, found: list[re.Match[str]], edge: int, step: int, taken: Collection[tuple[int, int]]) -> int:
    at = edge + step
    while 0 < at < len(found) and abs(at - edge) <= _MOST_SMALL_WORDS + 1:
        word, (left, right) = found[at], sorted((at, at - step))
        if text[found[left].end() : found[right].start()] not in (" ", " & "):
            break
        if any(start <= word.start() < end for start, end in taken) or word[0] in words("words.around_names"):
            break
        if word[0][0].isupper() and len(word[0]) > 1:
            edge = at
        at += step
    return edge
