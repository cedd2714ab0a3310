"""The language that a message is in."""

import re

from reachbot._types.text import Language

_CHINESE = re.compile(r"[\u3400-\u9fff]")
# Words that are no part of an identifier, and not capitalised as names and codes are, except at the start.
_ENGLISH = re.compile(r"(?:^[A-Z]|(?<![A-Za-z0-9_@.#-])[a-z])[a-z']+(?![A-Za-z0-9_@-])")
_ENOUGH = 500


def language_of(text: str, otherwise: Language, *, answering: bool) -> Language:
    """A number, a code, or a one-word answer such as a name says nothing, and leaves the language as it was."""
    chinese, english = len(_CHINESE.findall(text, 0, _ENOUGH)), len(_ENGLISH.findall(text, 0, _ENOUGH))
    if chinese:
        return "en" if english >= 2 and english * 1.5 > chinese and not _CHINESE.match(text) else "zh"
    return "en" if english > answering else otherwise
