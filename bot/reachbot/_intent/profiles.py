"""One tool as the matcher knows it, and the words that its name and examples give it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from reachbot._intent import cues
from reachbot._intent.mentions import ANY_DAY, TOKEN
from reachbot._intent.ranker import TrainingText
from reachbot._intent.slots import Slot
from reachbot._intent.words import (
    CHATTER,
    COMMON,
    FILLERS,
    fold,
    spaced,
    split,
    stem,
    terms,
    unexplained,
    vocabulary,
)
from reachbot._tools.spec import ToolSpec
from reachbot._types.language_packs import pattern
from reachbot._types.language_packs import words as listed_words
from reachbot._types.period_words import find_periods
from reachbot._types.text import LANGUAGES, LETTER

_NUMBERING = listed_words("words.numbering")
_BEFORE_A_CODE = re.compile(r"([\u4e00-\u9fff]*)([\u4e00-\u9fff]{2}) ?#?[a-z-]*\d")
_FIRST_WORD = re.compile(rf"{LETTER}+(?= |$)|[\u4e00-\u9fff]{{2}}")
_HANDLE = re.compile("(?:user|login|account|host|handle)(?:_?name)?$")
_LEAD_IN = re.compile(r"([^\d:\"]+?) ?(?:: ?\S.*|\"[^\"]+\")")


@dataclass(frozen=True, slots=True, eq=False)
class ToolProfile:
    """A tool with its arguments, and what the matcher has learnt of its words."""

    spec: ToolSpec
    slots: tuple[Slot, ...]
    words: frozenset[str] = frozenset()
    """Those of its examples and its title; and of its description, for a read with few examples."""
    stems: frozenset[str] = frozenset()
    """Of those words and of its arguments' names."""
    own_words: frozenset[str] = frozenset()
    """The stems that belong to it more than to all the reads together, such as "cancel" and "void"."""
    verbs: frozenset[str] = frozenset()
    """What its name and its examples begin with."""
    labels: frozenset[str] = frozenset()
    """The words in the names of its arguments."""
    lead_ins: tuple[str, ...] = ()
    """What its examples say before their free text, such as "open a ticket"."""
    frame: frozenset[str] = frozenset()
    """With few examples and one text to find: its words, without the texts in those examples."""
    naming: frozenset[str] = frozenset()
    """The words of its name; and those of its frame in Chinese, which names seldom are in."""
    used_only_with: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For each of a read's words, the others that its examples never use it without: "most" may need "recent"."""
    reshapings: frozenset[str] = frozenset()
    """The groupings and orders that its examples ask for, such as "per region"."""
    pronouns: frozenset[str] = frozenset()
    """Those that its examples use for whose things are meant, as "my tickets" does."""
    description_words: frozenset[str] = frozenset()
    only_looks_back: bool = False
    """Its examples name several periods that are over, and none that is to come."""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def has_many_examples(self) -> bool:
        """With fewer examples a score says little, and a write's own words may be mere nouns."""
        return len(self.spec.examples) >= 8

    @property
    def needs_an_identifier(self) -> bool:
        return any(slot.shape and slot.required for slot in self.slots)

    @property
    def filters(self) -> bool:
        """Whether it is a read that an optional argument narrows."""
        return not self.spec.writes and any(not slot.required for slot in self.slots)

    @property
    def needed_text(self) -> Slot | None:
        texts = [slot for slot in self.slots if slot.kind == "text" and slot.required]
        return texts[0] if len(texts) == 1 else None

    def is_named_in(self, words: Sequence[str]) -> bool:
        """Whether it knows some word that is not common to all requests."""
        return unexplained(words, COMMON, self.words) != unexplained(words, COMMON)

    def is_ordered_in(self, words: Sequence[str]) -> bool:
        """Whether a write's name or verb is among them. The "called" of a story is not the verb of "call off"."""
        has_nouns = self.has_many_examples and any(slot.shape for slot in self.slots)
        named = {*map(stem, self.naming)} & self.own_words if has_nouns else self.own_words
        return self.spec.writes and bool(named & terms(words) or self.verbs & vocabulary([words]).union(words))

    def takes(self, types: Set[str]) -> bool:
        return types <= {slot.type for slot in self.slots}

    def is_for_other_things(self, types: Set[str]) -> bool:
        """Whether it needs an identifier, and takes none of these types."""
        needs_one = any(slot.shape and slot.required for slot in self.slots)
        return bool(types) and needs_one and types.isdisjoint(slot.type for slot in self.slots)

    def slot(self, name: str | None) -> Slot | None:
        return next((slot for slot in self.slots if slot.name == name), None)


def with_words(
    profile: ToolProfile, training_texts: Sequence[TrainingText], in_reads: Counter[str], nouns: dict[str, set[str]]
) -> ToolProfile:
    """The profile with its words filled in."""
    tool = profile.spec
    things = {noun for slot in profile.slots for noun in nouns.get(slot.type, ())}
    texts = [
        name_words(tool),
        *(training_text.words for training_text in training_texts if _gives_words(training_text, profile)),
    ]
    words = vocabulary(texts)
    verbs = _verbs(profile) - things
    sparse_text = profile.needed_text and not profile.has_many_examples
    lead_ins = {
        found[1] for text in tool.examples if (found := _LEAD_IN.fullmatch(cues.unprefaced(fold(text).lower())))
    }
    frame = _frame(tool, words) if sparse_text and (not tool.writes or _takes_a_handle(profile)) else frozenset()
    return replace(
        profile,
        words=words,
        stems=frozenset(map(stem, words.union(*(slot.labels for slot in profile.slots)))),
        own_words=_own_words(profile, training_texts, in_reads, things, verbs) if tool.writes else frozenset(),
        verbs=verbs,
        labels=vocabulary(split(label) for slot in profile.slots for label in slot.labels),
        lead_ins=tuple(sorted(lead_ins, key=len, reverse=True)) if sparse_text else (),
        frame=frame,
        naming=frozenset([*name_words(tool), *(word for word in frame if not word.isascii())]) - CHATTER,
        used_only_with=_used_only_with(texts) if profile.filters else {},
        reshapings=frozenset(cues.RESHAPES.findall(fold("\n".join(tool.examples)).lower()) if profile.filters else ()),
        pronouns=frozenset(
            found[0].split()[0]
            for training_text in training_texts
            if training_text.kind == "example"
            for found in pattern("cues.whose").finditer(fold(training_text.text).lower())
        ),
        description_words=frozenset(split(f"{tool.name} {tool.description}".lower())),
        only_looks_back=_only_looks_back(profile),
    )


def name_words(tool: ToolSpec) -> list[str]:
    return split(f"{spaced(tool.name)} {_titles(tool)}".lower())


def ordinary_words(profile: ToolProfile) -> set[str]:
    """Capitalised words stay names, unless no argument could take one: the "Excel" of a tool that exports."""
    takes_names = any(slot.kind not in ("period", "choice") for slot in profile.slots)
    words = (word for text in profile.spec.examples for word in split(text))
    return {word.lower() for word in words if word.islower() or (word.istitle() and word.isalpha() and not takes_names)}


def counted_terms(training_texts: Iterable[TrainingText]) -> Counter[str]:
    return Counter(
        term
        for training_text in training_texts
        if training_text.kind != "counter"
        for term in terms(training_text.words)
    )


def nouns_by_type(profiles: Iterable[ToolProfile]) -> dict[str, set[str]]:
    """What people call the things that each type of identifier stands for: "ticket" and 工单."""
    nouns: dict[str, set[str]] = {}
    for profile in profiles:
        needed = [slot for slot in profile.slots if slot.shape and slot.required]
        if not profile.spec.examples:
            continue
        for slot in needed:
            labelled = (
                vocabulary(split(pattern("values.number_label", "{}$").sub("", label)) for label in slot.labels)
                - _NUMBERING
            )
            named = labelled or {spaced(profile.spec.target).removesuffix("s")}
            shown = _chinese_nouns(profile.spec) if len(needed) == 1 and not profile.has_many_examples else ()
            nouns.setdefault(slot.type, set()).update({*named, *shown} - CHATTER)
    return nouns


def types_by_prefix(profiles: Iterable[ToolProfile]) -> dict[str, str]:
    """An identifier with no pattern is known by the letters that it begins with in the examples."""
    prefixes: dict[str, str] = {}
    for profile in profiles:
        shaped = [slot for slot in profile.slots if slot.shape]
        if len(shaped) == 1 and "pattern" not in shaped[0].schema:
            codes = (code for text in profile.spec.examples for code in TOKEN.findall(fold(text)))
            prefixes |= dict.fromkeys(filter(None, map(prefix_of, codes)), shaped[0].type)
    return prefixes


def sample_identifiers(profiles: Iterable[ToolProfile]) -> dict[str, str]:
    """What an identifier of each type looks like: a schema's `x-example`, or else one from the examples."""
    shown: dict[str, str] = {}
    given: dict[str, str] = {}
    for profile in profiles:
        for slot in profile.slots:
            if sample := slot.schema.get("x-example"):
                given[slot.type] = str(sample)
            elif slot.shape and slot.shape.distinctive and slot.type not in shown:
                found = slot.shape.finder.search(fold("\n".join(profile.spec.examples)))
                shown |= {slot.type: value} if found and (value := slot.shape.settle(found[0])) else {}
    return shown | given


def prefix_of(code: str) -> str:
    letters = re.match(r"[a-z]+[-_]?(?=\d)", code.lower())
    return letters[0] if letters else ""


def _chinese_nouns(tool: ToolSpec) -> Iterator[str]:
    """The two characters before an identifier, unless they may be a write's verb."""
    for text in tool.examples:
        found = _BEFORE_A_CODE.search(cues.COURTESY.sub("", fold(text).lower()))
        if found and found[2][1] not in COMMON and (not tool.writes or unexplained(split(found[1]), CHATTER)):
            yield found[2]


def _titles(tool: ToolSpec) -> str:
    return " ".join(map(tool.label, LANGUAGES)) if tool.title else ""


def _gives_words(training_text: TrainingText, profile: ToolProfile) -> bool:
    return training_text.kind == "example" or (
        training_text.kind == "description" and not (profile.has_many_examples or profile.spec.writes)
    )


def _used_only_with(texts: Iterable[Sequence[str]]) -> dict[str, frozenset[str]]:
    used_only_with: dict[str, frozenset[str]] = {}
    for words in texts:
        telling = frozenset(unexplained(words, COMMON))
        used_only_with |= {word: used_only_with.get(word, telling) & telling for word in vocabulary([words])}
    return used_only_with


def _only_looks_back(profile: ToolProfile) -> bool:
    text = fold("\n".join(profile.spec.examples)).lower() if profile.spec.action in ("query", "send") else ""
    named = {period: text[start:end] for start, end, period in find_periods(text, ANY_DAY)}
    over = [period for period, words in named.items() if period.last < ANY_DAY and cues.GONE_BY.search(words)]
    return len(over) > 1 and all(period.first <= ANY_DAY for period in named)


def _takes_a_handle(profile: ToolProfile) -> bool:
    """A write's text is not guessed from its place, unless it is one word such as a login, and all that is needed."""
    return len(profile.slots) == 1 and _HANDLE.search(profile.slots[0].name) is not None


def _frame(tool: ToolSpec, words: frozenset[str]) -> frozenset[str]:
    samples = vocabulary(
        split(sample.lower()) for text in tool.examples for sample in pattern("values.sample").findall(text)
    )
    samples -= {*name_words(tool), *split(tool.description.lower())}
    characters = {character for sample in samples if not sample.isascii() for character in sample}
    return frozenset(word for word in words - samples if characters.isdisjoint(word))


def _verbs(profile: ToolProfile) -> frozenset[str]:
    texts = [spaced(profile.name.rpartition(".")[2]), *(profile.spec.examples if profile.spec.writes else ())]
    openings = (_FIRST_WORD.match(cues.COURTESY.sub("", t.lower()).strip()) for t in texts)
    things = vocabulary(split(label) for slot in profile.slots if slot.shape for label in slot.labels)
    return frozenset(opening[0] for opening in openings if opening) - COMMON - things


def _own_words(
    profile: ToolProfile,
    training_texts: Iterable[TrainingText],
    in_reads: Counter[str],
    nouns: set[str],
    verbs: frozenset[str],
) -> frozenset[str]:
    """The thing acted on is left out, or "reopen ticket" would name the tool that closes one."""
    area, _, verb = profile.name.rpartition(".")
    shown = [training_text for training_text in training_texts if training_text.kind != "counter"]
    named = terms(split(f"{spaced(verb)} {_titles(profile.spec)}".lower()))
    things = [spaced(area), *nouns, *(label for slot in profile.slots if slot.shape for label in slot.labels)]
    own = {term for term, count in counted_terms(shown).items() if count > in_reads[term] or term in named}
    own -= terms(split(" ".join(things))) - terms(split(spaced(verb))[:1])
    if profile.has_many_examples:
        # The 补 of 补偿 is also that of 补收, so a character counts only if some example uses it as a word.
        spaced_out = (["" if word in CHATTER else word for word in training_text.words] for training_text in shown)
        alone = vocabulary(spaced_out)
        own = {term for term in own if len(term) > 1 or term in alone}
    else:
        own.update(map(stem, verbs))
    return frozenset(filter(str.isalpha, own)) - FILLERS - cues.POINTING_WORDS
