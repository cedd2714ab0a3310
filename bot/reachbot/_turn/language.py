"""The language that a message is in."""

import re
from functools import cache

from reachbot._types.language_packs import FALLBACK, pack
from reachbot._types.text import LANGUAGES, Language, own_script

_SMALL = "a-z\u00df-\u00f6\u00f8-\u024f"
# Words that are no part of an identifier, and not capitalised as names and codes are, except at the start.
_LATIN = re.compile(rf"(?:^[A-Z\u00c0-\u00de]|(?<![A-Z{_SMALL}0-9_@.#-])[{_SMALL}])[{_SMALL}']+(?![A-Z{_SMALL}0-9_@-])")
_ENOUGH = 500


def language_of(text: str, otherwise: Language, *, answering: bool) -> Language:
    """A number, a code, or a one-word answer such as a name says nothing, and leaves the language as it was."""
    words = [word.lower() for word in _LATIN.findall(text, 0, _ENOUGH)]
    scripts = {language: script for language in LANGUAGES if (script := own_script(language))}
    letters, language = max((len(script.findall(text, 0, _ENOUGH)), each) for each, script in scripts.items())
    if letters and (len(words) < 2 or len(words) * 1.5 <= letters or scripts[language].match(text)):
        return language
    if len(words) <= answering:
        return otherwise
    others = [each for each in LANGUAGES if each not in scripts]
    return max(
        others, key=lambda each: (len(_own_words(each).intersection(words)), each == otherwise, each == FALLBACK)
    )


@cache
def _own_words(language: Language) -> frozenset[str]:
    lists = pack(language, "words")
    return frozenset(word for name in ("fillers", "common", "chatter") for word in lists.get(name, "").split())
