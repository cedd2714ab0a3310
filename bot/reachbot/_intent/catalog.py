"""What the matcher has learnt of the tools, and how a message reads in that light."""

import re
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache
from itertools import chain, groupby
from typing import Literal, NamedTuple

from reachbot._intent import cues
from reachbot._intent.mentions import CODE, ME, Mention, MentionFinder
from reachbot._intent.parsed_message import ParsedMessage
from reachbot._intent.profiles import (
    ToolProfile,
    counted_terms,
    name_words,
    nouns_by_type,
    ordinary_words,
    prefix_of,
    sample_identifiers,
    types_by_prefix,
    with_words,
)
from reachbot._intent.ranker import Ranker, TrainingText
from reachbot._intent.slots import SlotReader
from reachbot._intent.twins import Twins
from reachbot._intent.words import (
    CHATTER,
    COMMON,
    FIRST_MARK,
    SpellingCorrector,
    fold,
    spaced,
    split,
    stem,
    visible,
    vocabulary,
)
from reachbot._model.embedding import Embedder
from reachbot._tools.spec import ToolSpec
from reachbot._types.language_packs import pattern
from reachbot._types.language_packs import words as listed_words
from reachbot._types.people import Recipient
from reachbot._types.text import LANGUAGES, LETTER, has_chinese

MAX_READ = 1200
"""Of a longer message, only the start and the end are read."""
MAX_TRAINING_TEXTS = 2000
"""Examples beyond this many are thinned out, since learning takes the cube of their number."""
# What is left of the score of a tool that has no argument for a value in the message.
_UNFIT_IDENTIFIER = 0.4
_UNFIT_WORD = 0.7
LISTING = pattern("values.listing", r"[\s,、&+/`]*(?:{}[\s`]*)?")
"""What stands between the values of a list."""
_PLAIN_WORD = re.compile(rf"(?<![0-9_@#./-])(?<!{LETTER})[A-Za-z]{{3,}}(?![0-9_@]|{LETTER}|[./-](?a:\w))")
NOUN_BEFORE = pattern("values.number_label", rf"({LETTER}+|[\u4e00-\u9fff]{{2}}){{}}?[ :#]*$")
_AND = pattern("values.pair", " ?{} ?")


class ScoredTool(NamedTuple):
    profile: ToolProfile
    score: float
    confidence: float


class ToolCatalog:
    """Everything learnt from the tools. It parses a message, and ranks the tools for it."""

    def __init__(self, tools: Sequence[ToolSpec], embedder: Embedder | None) -> None:
        reader = SlotReader(tools)
        profiles = [ToolProfile(tool, reader.slots(tool)) for tool in tools]
        slots = [slot for profile in profiles for slot in profile.slots]
        self.finder = MentionFinder(slots)
        self._marks = {
            type_: chr(FIRST_MARK + n)
            for n, type_ in enumerate({CODE: 0, "number": 0, "email": 0, **self.finder.types})
        }
        for type_, _ in self.finder.loose:
            self._marks[type_] = self._marks[CODE]
        self._labels = {self._marks[slot.type]: slot.labels[0] for slot in reversed(slots)}
        self._labels |= {self._marks[CODE]: "id", self._marks["number"]: "10"}
        names = [name_words(tool) for tool in tools]
        self.tool_words = vocabulary(names).union(*map(ordinary_words, profiles))
        self._described = {word for tool in tools for word in split(f"{tool.name} {tool.description}".lower())}
        openings = [split(text.lower())[:1] for tool in tools if tool.writes for text in tool.examples]
        self._verbs = {stem(word) for word in vocabulary([*names, *openings])} - COMMON
        nouns = nouns_by_type(profiles)
        self.nouns = {noun: {type_ for type_ in nouns if noun in nouns[type_]} for noun in chain(*nouns.values())}
        self.noun_words = frozenset(self.nouns)
        self._prefixes = types_by_prefix(profiles)
        share = _fair_share([len(tool.examples) for tool in tools])
        by_tool = [list(self._training_texts(number, profile, share)) for number, profile in enumerate(profiles)]
        training_texts = [training_text for own in by_tool for training_text in own]
        in_reads = counted_terms(
            training_text for training_text in training_texts if not tools[training_text.tool].writes
        )
        self._ordered = [
            with_words(profile, own, in_reads, nouns) for profile, own in zip(profiles, by_tool, strict=True)
        ]
        self.needing_text = [
            profile for profile in self._ordered if profile.needed_text and not profile.has_many_examples
        ]
        self.words_about_things = self.noun_words.union(
            *(profile.words for profile in self._ordered if any(slot.shape for slot in profile.slots))
        )
        self.profiles = {profile.name: profile for profile in self._ordered}
        self.words = vocabulary(map(split, self.finder.choices.meanings)).union(*(e.words for e in self._ordered))
        shown = {
            word for training_text in training_texts if training_text.kind == "example" for word in training_text.words
        }
        self._takers = {
            type_: [profile.takes({type_}) for profile in profiles]
            for type_ in (*self.finder.identifier_types, *self.finder.choice_types, "recipient")
            if type_ in self.finder.distinctive_types or (self._marks.get(type_) in shown - {self._marks[CODE]})
        }
        self._speller = SpellingCorrector(
            [word for training_text in training_texts for word in training_text.words]
            + [word for phrase in self.finder.choices.meanings for word in phrase.split()]
            + (sorted(listed_words("words.period_words")) if "period" in self.finder.types else [])
        )
        self.stems = (
            frozenset().union(*(profile.stems for profile in self._ordered if not profile.spec.writes)) - CHATTER
        )
        self.sample_identifiers = sample_identifiers(profiles)
        self._twins = Twins(profiles)
        self._hidden: frozenset[int] = frozenset()
        self._favoured: str | None = None
        distinct = list(self._twins.without_repeats(training_texts))
        self._ranker, self._bilingual_ranker = _rankers(distinct, len(tools), embedder)
        self._start_caches()

    def knowing(self, recipients: Sequence[Recipient]) -> "ToolCatalog":
        """A copy that finds these recipients. Nothing is learnt again."""
        catalog = copy(self)
        catalog.finder = self.finder.knowing(recipients)
        catalog._start_caches()
        return catalog

    def favouring(self, tool: str) -> "ToolCatalog":
        """A copy that is sure of this tool, for a message that someone has said is meant for it."""
        catalog = copy(self)
        catalog._favoured = tool
        catalog._start_caches()
        return catalog

    def seen_by(self, allowed: Collection[str]) -> "ToolCatalog":
        """As it ranks for someone who may use these tools."""
        hidden = self._twins.hidden(allowed)
        return self._hiding(hidden) if hidden else self

    def _hide(self, hidden: frozenset[int]) -> "ToolCatalog":
        catalog = copy(self)
        catalog._hidden = hidden
        catalog._start_caches()
        return catalog

    def _start_caches(self) -> None:
        self._hiding = lru_cache(maxsize=16)(self._hide)
        self.read = lru_cache(maxsize=32)(self._read)
        self.rank = lru_cache(maxsize=32)(self._rank)
        self._ranked = lru_cache(maxsize=64)(self._rank_words)
        self.identified = lru_cache(maxsize=32)(self._identified)

    def _identified(self, parsed: ParsedMessage) -> set[str]:
        """The types of the identifiers in a message. A short number is not known to be one."""
        likeliest = {mention.start: mention.type for mention in reversed(parsed.mentions)}
        numbers = {start for start, type_ in likeliest.items() if type_ == "number"}
        return {m.type for m in parsed.mentions if m.start not in numbers} & self.finder.identifier_types - {CODE}

    def spoken_of(self, parsed: ParsedMessage) -> set[str]:
        """The types of the identifiers in a message or, with none, of the things that it names: "my parcel"."""
        if identified := self.identified(parsed):
            return identified
        return {type_ for noun in vocabulary([parsed.words]) & self.noun_words for type_ in self.nouns[noun]}

    def confusions(self) -> Iterator[tuple[str, str, str]]:
        for training_text, other in self._bilingual_ranker.mistaken:
            yield self._ordered[training_text.tool].name, training_text.text, self._ordered[other].name

    def _read(self, message: str) -> ParsedMessage:
        typed = visible(message)
        if clipped := len(typed) > MAX_READ:
            # Cutting a word could turn a malformed identifier into a valid one.
            head = re.sub(r"(?<![!-~])[!-~]+$", "", fold(typed[: MAX_READ // 2]))
            typed = head + "\n" + re.sub(r"^[!-~]+", "", fold(typed[-MAX_READ // 2 :]))
        text = fold(typed)
        slips = self._speller.slips(split(text.lower()) if text.isascii() else _PLAIN_WORD.findall(text.lower()))
        mended: list[tuple[int, int]] = []

        def mend(match: re.Match[str]) -> str:
            word = match[0].lower()
            a_name = word in self.finder.people.meanings or (match.start() and match[0].istitle())
            if a_name or (meant := slips.get(word, word)) == word:
                return match[0]
            mended.append((match.start() + sum(grown for _, grown in mended) + len(meant), len(meant) - len(word)))
            return meant

        text = _PLAIN_WORD.sub(mend, text) if slips else text
        return ParsedMessage(message, typed, text, self._mentions(text), tuple(mended), clipped)

    def _mentions(self, text: str) -> tuple[Mention, ...]:
        """Of the readings of "123456", only one is left in "invoice 123456"."""
        found = self.finder.find(text, self.tool_words)
        if not self.finder.loose:
            return tuple(found)
        kept: list[Mention] = []
        settled: list[Mention] = []
        for (start, end), group in groupby(found, lambda mention: (mention.start, mention.end)):
            mentions = list(group)
            noun = NOUN_BEFORE.search(text[max(0, start - 40) : start].lower())
            types = {self._prefixes.get(prefix_of(text[start:end])), *self.nouns.get(noun[1] if noun else "", ())}
            if settled and _AND.fullmatch(text, kept[-1].end, start):
                types.add(kept[-1].type)
            counts = any(mention.type == "number" and mention.unit == "money" for mention in mentions)
            settled = [mention for mention in mentions if mention.type in types and not counts]
            kept += settled or mentions
        return tuple(kept)

    def masked(self, parsed: ParsedMessage) -> tuple[list[str], str]:
        """The words with a mark for each value, so that any order number reads alike; and the same as a sentence."""
        lower, marked, sentence, at, previous = parsed.text.lower(), [], [], 0, None
        for (start, end), group in groupby(parsed.mentions, lambda mention: (mention.start, mention.end)):
            mention, written, gap = next(group), lower[start:end], lower[at:start]
            if not (mention.type == previous and LISTING.fullmatch(gap)):
                coded = mention.type in self.finder.identifier_types
                marked += [gap, self._mark(mention, written)]
                sentence += [gap, self._labels[self._marks[mention.type]] if coded else written]
            at, previous = end, mention.type
        text = " ".join([*marked, lower[at:]])
        words = split(cues.COURTESY.sub(" ", text)) or split(text)
        return words, " ".join("".join([*sentence, lower[at:]]).split())

    def _mark(self, mention: Mention, written: str) -> str:
        if (mention.type, mention.value) == ("recipient", ME):
            return written
        if mention.type == CODE and written in self._described:
            return written
        mark = self._marks[mention.type]
        if mention.type not in self.finder.choice_types:
            return mark
        # "Cancelled" is a status, but it also points to the tool that cancels.
        words = vocabulary([split(written)])
        return f"{written} {mark}" if any(stem(word) in self._verbs for word in words) else mark

    def _rank(self, parsed: ParsedMessage) -> list[ScoredTool]:
        """Every tool, the likeliest first."""
        words, sentence = self.masked(parsed)
        return self._ranked(tuple(words), sentence, frozenset(self.spoken_of(parsed)))

    def _rank_words(self, words: tuple[str, ...], sentence: str, things: frozenset[str]) -> list[ScoredTool]:
        ranker = self._bilingual_ranker if has_chinese(sentence) else self._ranker
        scores = ranker.scores(words, sentence)
        self._twins.share(scores, words, self._hidden)
        present = [type_ for type_ in self._takers if self._marks[type_] in words]
        identifiers = [type_ for type_ in present if type_ in self.finder.distinctive_types]
        left = _UNFIT_IDENTIFIER if identifiers else _UNFIT_WORD
        for type_ in identifiers or present:
            scores = [s if takes else s * left for s, takes in zip(scores, self._takers[type_], strict=True)]
        if things and not identifiers:
            unfit = (profile.is_for_other_things(things) for profile in self._ordered)
            scores = [s * _UNFIT_IDENTIFIER if other else s for s, other in zip(scores, unfit, strict=True)]
        if self._favoured:
            scores = [float(profile.name == self._favoured) for profile in self._ordered]
        order = sorted((n for n in range(len(scores)) if n not in self._hidden), key=scores.__getitem__, reverse=True)
        ranked = [scores[number] for number in order]
        confidences = ranker.confidences(
            ranked, has_values=bool(things or present) or self._marks.get("period") in words
        )
        return list(
            map(ScoredTool, map(self._ordered.__getitem__, order), ranked, ranked if self._favoured else confidences)
        )

    def _training_texts(self, number: int, profile: ToolProfile, share: int) -> Iterator[TrainingText]:
        tool = profile.spec
        own_types = {slot.type for slot in profile.slots}
        own_type = next((slot.type for slot in profile.slots if slot.shape), CODE)

        def training_text(text: str, kind: Literal["example", "description", "counter"]) -> TrainingText:
            folded = fold(visible(text))[:MAX_READ]
            # A domain's examples cannot know what this company's identifiers look like.
            found = () if kind == "description" else self._mentions(folded)
            mentions = tuple(replace(m, type=own_type) if m.type == CODE else m for m in found)
            if tool.writes:
                # In "void A", void is the verb and no status.
                mentions = tuple(m for m in mentions if m.type not in self.finder.choice_types - own_types)
            words, sentence = self.masked(ParsedMessage(text, text, folded, mentions))
            return TrainingText(number, text, words, sentence, kind)

        yield from (training_text(text, "example") for text in _spread(tool.examples, share))
        yield from (training_text(text, "counter") for text in _spread(tool.counter_examples, share // 2))
        titles = [tool.label(language) for language in LANGUAGES] if tool.title else []
        for text in dict.fromkeys([spaced(tool.name), *titles]):
            yield training_text(text, "description")
        if len(tool.examples) < 4:
            arguments = " ".join(
                " ".join([*slot.labels, *list(slot.values)[:10], slot.schema.get("description", "")])
                for slot in profile.slots
            )
            described = training_text(f"{spaced(tool.name)}. {tool.description} {arguments}", "description")
            marks = [self._marks[slot.type] for slot in profile.slots]
            yield replace(described, words=described.words + marks)
        if tool.description:
            yield training_text(tool.description, "description")


def _rankers(training_texts: Sequence[TrainingText], tools: int, embedder: Embedder | None) -> tuple[Ranker, Ranker]:
    """One for text with no Chinese, and one that has every text. They differ if the embedding reads no Chinese."""
    others = [training_text for training_text in training_texts if not has_chinese(training_text.sentence)]
    probe = sorted(listed_words("language.embedding_probe"))[:2]
    # To an English model these two words are the same pair of unknown characters.
    if embedder and len(others) < len(training_texts) and embedder.embed(probe).prod(axis=0).sum() > 0.99:
        return Ranker(others, tools, embedder), Ranker(training_texts, tools, None)
    ranker = Ranker(training_texts, tools, embedder)
    return ranker, ranker


def _fair_share(counts: Sequence[int]) -> int:
    """How many examples a tool may keep. What the tools with few do not use goes to those with many."""
    left = MAX_TRAINING_TEXTS
    for done, count in enumerate(sorted(counts)):
        if count > (share := left // (len(counts) - done)):
            return max(share, 4)
        left -= count
    return MAX_TRAINING_TEXTS


def _spread(texts: Sequence[str], limit: int) -> list[str]:
    """At most `limit` texts, from all over the list, since each language tends to have its own part of it."""
    count = min(limit, len(texts))
    return [texts[number * len(texts) // count] for number in range(count)]
