"""Known phrases, and where they stand in a message."""

import re
from collections.abc import Iterator, Sequence

_MOST_MEANINGS = 12


class Lexicon:
    """Phrases and their meanings. A search costs the same however many there are."""

    def __init__(self) -> None:
        self.meanings: dict[str, list[str]] = {}
        self._beginnings: set[str] = set()

    def add(self, phrase: str, meaning: str) -> None:
        meanings = self.meanings.setdefault(phrase, [])
        if meaning not in meanings and len(meanings) < _MOST_MEANINGS:
            meanings.append(meaning)
        self._beginnings.update(phrase[:at] for at, character in enumerate(phrase) if character == " ")

    def search(self, words: Sequence[re.Match[str]]) -> Iterator[tuple[int, int, str]]:
        for first, word in enumerate(words):
            phrase, last = word[0], first
            while True:
                if phrase in self.meanings:
                    yield word.start(), words[last].end(), phrase
                last += 1
                if phrase not in self._beginnings or last == len(words):
                    break
                phrase += " " + words[last][0]
