"""What the matcher has learnt of the tools, and how a message reads in that light."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Literal

import numpy as np

from reachbot._intent.mentions import CODE, Finder, Mention
from reachbot._intent.ranker import Lesson, Ranker
from reachbot._intent.slots import Slot, SlotReader
from reachbot._intent.words import COMMON, FIRST_MARK, Speller, fold, spaced, split, stem, visible, vocabulary
from reachbot._model.embedding import Embedder
from reachbot._tools.spec import ToolSpec
from reachbot._types.people import Recipient

MAX_READ = 1200
"""Of a longer message, only the start and the end are read."""
MAX_LESSONS = 3000
_PLAIN_WORD = re.compile(r"(?<![\w@#./-])[A-Za-z]{3,}(?![\w@]|[./-]\w)", re.ASCII)
_PERIOD_WORDS = """last this week weeks month months quarter year today yesterday days previous since january february
    august september october november december""".split()  # noqa: SIM905


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    """A tool as the matcher knows it."""

    spec: ToolSpec
    slots: tuple[Slot, ...]
    words: frozenset[str] = frozenset()
    """Those of its examples and its title."""

    @property
    def name(self) -> str:
        return self.spec.name

    def slot(self, name: str | None) -> Slot | None:
        return next((slot for slot in self.slots if slot.name == name), None)


@dataclass(frozen=True)
class Reading:
    message: str
    typed: str
    """The part of the message that is read."""
    text: str
    """Folded, with slips mended. Positions refer to this."""
    mentions: tuple[Mention, ...]
    mended: tuple[tuple[int, int], ...] = ()
    """Where each mended word ends, and by how much it grew."""
    clipped: bool = False

    @cached_property
    def plain(self) -> str:
        """The words around the mentions, in lower case, each mention a `¤` and spaces."""
        characters = list(self.text.lower())
        for mention in self.mentions:
            characters[mention.start : mention.end] = "¤".ljust(mention.end - mention.start)
        return "".join(characters)

    @cached_property
    def words(self) -> list[str]:
        return split(self.plain)

    def as_typed(self, start: int, end: int) -> str:
        start, end = (at - sum(grown for place, grown in self.mended if place <= at) for at in (start, end))
        return self.typed[start:end].strip()

    def without(self, *spans: tuple[int, int]) -> "Reading":
        text = self.text
        for start, end in spans:
            text = text[:start] + " " * (end - start) + text[end:]
        return replace(self, text=text, mentions=tuple(m for m in self.mentions if text[m.start : m.end].strip()))


@dataclass(frozen=True, slots=True)
class Match:
    entry: Entry
    score: float
    confidence: float


class Catalog:
    def __init__(self, tools: Sequence[ToolSpec], recipients: Sequence[Recipient], embedder: Embedder | None) -> None:
        reader = SlotReader()
        entries = [Entry(tool, reader.slots(tool)) for tool in tools]
        slots = [slot for entry in entries for slot in entry.slots]
        self.finder = Finder(slots, recipients)
        self._marks = {
            type_: chr(FIRST_MARK + n)
            for n, type_ in enumerate({CODE: 0, "number": 0, "email": 0, **self.finder.types})
        }
        for type_, _ in self.finder.loose:
            self._marks[type_] = self._marks[CODE]
        self._labels = {self._marks[slot.type]: slot.labels[0] for slot in reversed(slots)}
        self._labels |= {self._marks[CODE]: "id", self._marks["number"]: "10"}
        names = [f"{spaced(tool.name)} {tool.label('en')} {tool.label('zh')}".lower() for tool in tools if tool.title]
        names += [spaced(tool.name) for tool in tools]
        self._actions = frozenset(stem(word) for word in vocabulary(map(split, names))) - COMMON
        # Capitalised words are left out, so that the names in examples stay names.
        self._tool_words = vocabulary(split(name) for name in names).union(
            word for tool in tools for text in tool.examples for word in split(text) if word.islower()
        )
        lessons = [
            lesson for number, entry in enumerate(entries) for lesson in self._lessons(number, entry, len(tools))
        ]
        known: list[list[list[str]]] = [[split(f"{e.spec.label('en')} {e.spec.label('zh')}".lower())] for e in entries]
        for lesson in lessons:
            if lesson.kind == "example":
                known[lesson.tool].append(lesson.words)
        self._ordered = [replace(entry, words=vocabulary(texts)) for entry, texts in zip(entries, known, strict=True)]
        self.entries = {entry.name: entry for entry in self._ordered}
        self.words = frozenset().union(*(entry.words for entry in self._ordered))
        self._speller = Speller(
            [word for lesson in lessons for word in lesson.words]
            + [word for phrase in self.finder.choices.meanings for word in phrase.split()]
            + (_PERIOD_WORDS if "period" in self.finder.types else [])
        )
        self._ranker = Ranker(lessons, len(tools), embedder)
        self.read = lru_cache(maxsize=32)(self._read)
        self._ranked = lru_cache(maxsize=64)(self._rank)

    def rank(self, reading: Reading) -> list[Match]:
        """Every tool, the likeliest first."""
        return self._ranked(*self._masked(reading))

    def confusions(self) -> Iterator[tuple[str, str, str]]:
        for lesson, other in self._ranker.mistaken:
            yield self._ordered[lesson.tool].name, lesson.text, self._ordered[other].name

    def _read(self, message: str) -> Reading:
        typed = visible(message)
        if clipped := len(typed) > MAX_READ:
            # Cutting a word could turn a malformed identifier into a valid one.
            head = re.sub(r"(?<![!-~])[!-~]+$", "", fold(typed[: MAX_READ // 2]))
            typed = head + "\n" + re.sub(r"^[!-~]+", "", fold(typed[-MAX_READ // 2 :]))
        mended: list[tuple[int, int]] = []

        def mend(match: re.Match[str]) -> str:
            word = match[0].lower()
            a_name = word in self.finder.people.meanings or (match.start() and match[0].istitle())
            if a_name or (meant := self._speller.mend(word)) == word:
                return match[0]
            mended.append((match.start() + sum(grown for _, grown in mended) + len(meant), len(meant) - len(word)))
            return meant

        text = _PLAIN_WORD.sub(mend, fold(typed))
        return Reading(message, typed, text, tuple(self.finder.find(text, self._tool_words)), tuple(mended), clipped)

    def _masked(self, reading: Reading) -> tuple[tuple[str, ...], str]:
        """The words with a mark for each value, so that any order number reads alike; and the same as a sentence."""
        lower, parts, sentence, at = reading.text.lower(), [], [], 0
        for (start, end), group in groupby(reading.mentions, lambda mention: (mention.start, mention.end)):
            mention, written = next(group), lower[start:end]
            mark = self._marks[mention.type]
            if mention.type == "number" and mention.value is None:
                mark = written
            elif mention.type == "text" and mention.unit == "name":
                mark = f"{written} {mark}"
            elif mention.value == " ".join(words := split(written)) and mention.type != "period":
                # "cancelled" is a status, but it also points to the tool that cancels.
                mark = f"{written} {mark}" if self._actions & set(map(stem, vocabulary([words]))) else mark
            parts += [lower[at:start], mark]
            coded = mention.type in self.finder.identifier_types
            sentence += [lower[at:start], self._labels[self._marks[mention.type]] if coded else written]
            at = end
        return tuple(split(" ".join([*parts, lower[at:]]))), " ".join("".join([*sentence, lower[at:]]).split())

    def _rank(self, words: tuple[str, ...], sentence: str) -> list[Match]:
        scores = self._ranker.scores(list(words), sentence)
        order = np.argsort(-scores, kind="stable")
        ranked = scores[order]
        rivals = np.full(len(ranked), ranked[0] if len(ranked) else 0.0)
        rivals[:1] = ranked[1] if len(ranked) > 1 else 0
        confidences = self._ranker.confidence(ranked, rivals)
        return list(map(Match, map(self._ordered.__getitem__, order.tolist()), ranked.tolist(), confidences.tolist()))

    def _lessons(self, number: int, entry: Entry, tools: int) -> Iterator[Lesson]:
        tool = entry.spec
        own_type = next((slot.type for slot in entry.slots if slot.shape), CODE)

        def lesson(text: str, kind: Literal["example", "description", "counter"]) -> Lesson:
            folded = fold(visible(text))[:MAX_READ]
            # A domain's examples cannot know what this company's identifiers look like.
            mentions = tuple(
                replace(mention, type=own_type) if mention.type == CODE else mention
                for mention in (self.finder.find(folded, self._tool_words) if kind != "description" else ())
            )
            words, sentence = self._masked(Reading(text, text, folded, mentions))
            return Lesson(number, text, list(words), sentence, kind)

        share = max(MAX_LESSONS // tools, 4)
        yield from (lesson(text, "example") for text in _spread(tool.examples, share))
        yield from (lesson(text, "counter") for text in _spread(tool.counter_examples, share // 2))
        titles = [tool.label("en"), tool.label("zh")] if tool.title else []
        for text in dict.fromkeys([spaced(tool.name), *titles]):
            yield lesson(text, "description")
        if len(tool.examples) < 4:
            arguments = " ".join(
                " ".join([*slot.labels, *list(slot.values)[:10], slot.schema.get("description", "")])
                for slot in entry.slots
            )
            described = lesson(f"{spaced(tool.name)}. {tool.description} {arguments}", "description")
            marks = [self._marks[slot.type] for slot in entry.slots]
            yield replace(described, words=described.words + marks)
        if tool.description:
            yield lesson(tool.description, "description")


def _spread(texts: Sequence[str], limit: int) -> list[str]:
    """At most `limit` texts, from all over the list, since each language tends to have its own part of it."""
    count = min(limit, len(texts))
    return [texts[number * len(texts) // count] for number in range(count)]
