"""Patterns that find a name whichever case, width, bracket or quotation mark it was typed with."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

_ALIKE = ("([【〔〖", ")]】〕〗", "'‘’`ʼ", '"“”「」『』', "-‐‑‒–—―−", "·・•‧∙", ",、", ".。", "<〈《", ">〉》")
_WIDTHS = (range(0x20, 0x7F), (0xA0, 0x2009, 0x202F, 0x3000), range(0xFE50, 0xFE6C), range(0xFF01, 0xFFEF))
_FIRST_ALIKE = {character: group[0] for group in _ALIKE for character in group}


def alternatives(name: str) -> list[list[str]]:
    """For each character of the name, those that may stand in its place."""
    return [
        sorted({each, *_groups().get(_plain(each), ()), *(c for c in (each.lower(), each.upper()) if len(c) == 1)})
        for each in unicodedata.normalize("NFC", name)
    ]


def has_brackets_or_commas(name: str) -> bool:
    """Their full-width forms are written with no space beside them, and the others with one."""
    return any(_plain(character) in "(),:" for character in name)


def as_glob(places: Sequence[Sequence[str]]) -> str:
    # In a set, SQLite takes ] as itself only at the start, ^ only after it, and - only at the end.
    rank = {"]": 0, "^": 2, "-": 3}
    return "*" + "".join(f"[{''.join(sorted(place, key=lambda c: rank.get(c, 1)))}]" for place in places) + "*"


def as_regex(places: Sequence[Sequence[str]]) -> str:
    return "".join(f"(?:{'|'.join(map(re.escape, place))})" for place in places)


def _plain(character: str) -> str:
    plain = unicodedata.normalize("NFKC", character).lower()
    return _FIRST_ALIKE.get(plain, plain) if len(plain) == 1 else character


@cache
def _groups() -> dict[str, set[str]]:
    groups: dict[str, set[str]] = defaultdict(set)
    for character in (*_FIRST_ALIKE, *(chr(code) for codes in _WIDTHS for code in codes)):
        groups[_plain(character)] |= {character, _plain(character)}
    return dict(groups)
