"""Finding the sentences in which a person says how they want things."""

import re

from reachbot._types.language_packs import pattern

_READ = 2000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？\n])")
_PREFERENCE = pattern("memory.preference", "(?i){}")


def stated_preferences(text: str) -> list[str]:
    sentences = (" ".join(sentence.split()) for sentence in _SENTENCE_END.split(text[:_READ]))
    return [each for each in sentences if _PREFERENCE.search(each) and not each.endswith(("?", "？"))]
