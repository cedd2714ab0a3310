"""The terms that text is searched by: the stems of words, and pairs of Chinese characters."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

import snowballstemmer

from reachbot._types import language_packs as packs
from reachbot._types.text import caseless, has_chinese

_RUNS = re.compile(r"([\u3400-\u9fff]+)|([^\W_\u3400-\u9fff]+)")
_MOST_WORDS = 64
_GENERAL_WEIGHT = 0.25


@dataclass(frozen=True, slots=True)
class QuestionWord:
    """A word of a question, or one Chinese character. A passage has it if it has one of its terms."""

    text: str
    terms: tuple[str, ...]
    weight: float
    """Before its rarity is counted."""
    is_reworded: bool = False
    """No passage has it, and its terms are those of its synonyms."""


def runs(text: str) -> list[tuple[str, str]]:
    """Each stretch of Chinese as `(stretch, "")`, and each other word as `("", word)`."""
    return _RUNS.findall(caseless(text))


def pairs(chinese: str) -> list[str]:
    return [chinese[start : start + 2] for start in range(max(1, len(chinese) - 1))]


def terms_of(text: str) -> list[str]:
    return [term for chinese, word in runs(text) for term in (pairs(chinese) if chinese else [_stem(word)])]


def question_words(question: str) -> list[QuestionWord]:
    """What the question is about, without the words that only make it a question."""
    found: list[QuestionWord] = []
    for chinese, word in runs(packs.pattern("knowledge.frame").sub(" ", caseless(question))):
        if word and word not in packs.words("knowledge.empty_words"):
            found.append(QuestionWord(word, (_stem(word),), _weight(word)))
        for stretch in filter(None, _chinese_empty_words().split(chinese)):
            for at, character in enumerate(stretch):
                around = tuple(pairs(stretch[max(0, at - 1) : at + 2]))
                found.append(QuestionWord(character, around, min(map(_weight, (character, *around))) / 2))
    return list(dict.fromkeys(found))[:_MOST_WORDS]


def synonyms(word: QuestionWord) -> tuple[str, ...]:
    """The terms of other words for the same thing."""
    return _synonyms().get(word.terms[0], ())


@cache
def _synonyms() -> dict[str, tuple[str, ...]]:
    groups = [tuple(map(_stem, each.split())) for each in packs.listed("knowledge.synonyms")]
    return {stem: group for group in groups for stem in group}


def _weight(word: str) -> float:
    return _GENERAL_WEIGHT if word in packs.words("knowledge.general_words") else 1.0


@cache
def _chinese_empty_words() -> re.Pattern[str]:
    words = filter(has_chinese, packs.words("knowledge.empty_words"))
    return re.compile("|".join(sorted(words, key=len, reverse=True)))


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    bare = "".join(each for each in unicodedata.normalize("NFKD", word[:40]) if not unicodedata.combining(each))
    # A stemmer keeps state, so threads cannot share one.
    return str(snowballstemmer.stemmer(packs.entry(packs.FALLBACK, "knowledge.stemmer")).stemWord(bare))
