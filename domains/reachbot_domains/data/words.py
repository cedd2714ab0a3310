"""Splitting and comparing words, and what the language packs know of business words."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from reachbot._types.language_packs import languages, pack

_HAN = "\u3400-\u9fff"
WORD = re.compile(rf"[{_HAN}]|[^\W_{_HAN}]+")
PIECE = re.compile(rf"{WORD.pattern}|[<>!]=|[<>=≥≤≠%+]|#(?= ?(?:\D|\d(?!\d)))|(?<!\d),|,(?!\d)|[、;&]")
"""A word, or a sign that means something in a question."""
_MARKS = re.compile("[\u0300-\u036f]")
_LETTERS = str.maketrans({"ø": "o", "æ": "ae", "œ": "oe", "đ": "d", "ł": "l", "ð": "d", "þ": "th", "ı": "i"})
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def folded(text: str) -> str:
    """The same whatever the case, width or accents."""
    if text.isascii():
        return text.lower()
    return _MARKS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_LETTERS)


def words_of(text: str) -> tuple[str, ...]:
    """Each Chinese character is a word."""
    return tuple(WORD.findall(folded(text)))


def spaced(name: str) -> str:
    return _HUMP.sub(" ", name).replace("_", " ")


@cache
def entries(table: str) -> dict[str, list[Any]]:
    """One table of the `data` packs, with the lists of all languages joined."""
    joined: dict[str, list[Any]] = {}
    for language in languages():
        for key, listed in pack(language, "data").get(table, {}).items():
            joined.setdefault(key, []).extend(each for written in listed for each in _spelt_out(written))
    return joined


def _spelt_out(written: Any) -> list[Any]:
    if not (isinstance(written, str) and (choice := re.search(r"\{(.*?)\}", written))):
        return [written]
    before, after = written[: choice.start()], written[choice.end() :]
    return [each for option in choice[1].split(",") for each in _spelt_out(before + option + after)]


@lru_cache(maxsize=8192)
def singular(word: str) -> str:
    for ending, replacement in entries("spelling")["plurals"]:
        if found := re.fullmatch(ending, word):
            return found.expand(replacement)
    return word


def is_participle(word: str) -> bool:
    return word.lower().endswith(tuple(ending for ending, _ in entries("spelling")["participles"]))


def stems(phrase: str) -> tuple[str, ...]:
    return tuple(map(singular, words_of(spaced(phrase))))


@cache
def _concepts() -> dict[tuple[str, ...], str]:
    return {stems(word): concept for concept, words in reversed(entries("concepts").items()) for word in words}


def concepts_of(phrases: Iterable[str]) -> list[str]:
    """The everyday business notions, such as `customer`, that these are words for."""
    return list(dict.fromkeys(concept for phrase in phrases if (concept := _concepts().get(stems(phrase)))))


@cache
def _value_groups() -> dict[tuple[str, ...], list[str]]:
    return {words_of(word): words for words in reversed(entries("values").values()) for word in words}


def other_words(value: str) -> list[str]:
    """For a well-known value, such as a country or a status."""
    return _value_groups().get(words_of(value), [])
