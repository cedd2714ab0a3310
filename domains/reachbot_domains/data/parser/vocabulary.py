"""The phrases that name the parts of one model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import TypeAlias

from rapidfuzz import process
from rapidfuzz.distance import OSA

from reachbot_domains.data.errors import QueryError
from reachbot_domains.data.model import DataEntity, DataField, Link, Measure, Reference
from reachbot_domains.data.names import Names, columns_of
from reachbot_domains.data.routes import time_of
from reachbot_domains.data.words import PIECE, concepts_of, entries, folded, stems

Phrase: TypeAlias = tuple[str, ...]
Named: TypeAlias = DataEntity | Link | DataField | Measure

OWN, SHORTENED, EVERYDAY, LAST_WORD = range(4)
"""Where a phrase comes from, best first."""
_RESPELT_CUES = {"sum", "average", "top", "bottom", "month", "quarter", "monthly", "quarterly", "share", "versus"}
_PERSONAL = {
    "phone",
    "fax",
    "email",
    "address",
    "postal_code",
    "contact",
    "identifier",
    "tracking",
    "first_name",
    "last_name",
}
_AMOUNTS = ("sales", "quantity", "price", "freight")


@dataclass(slots=True)
class Term:
    """All that one phrase may name, each with where the phrase comes from."""

    named: dict[Named, int] = field(default_factory=dict)
    opposite: bool = False
    hidden: bool = False


@cache
def cue_phrases() -> dict[Phrase, frozenset[str]]:
    found: dict[Phrase, frozenset[str]] = {}
    for cue, phrases in entries("cues").items():
        for phrase in phrases:
            key = tuple(PIECE.findall(folded(phrase)))
            found[key] = found.get(key, frozenset()) | {cue}
    return found


def notions(named: Named) -> list[str]:
    """The everyday concepts that it is one of."""
    return concepts_of([named.name, *named.words])


def is_of_kind(named: Named, kind: str) -> bool:
    """Whether its name holds a word of one of the packs' `kinds`."""
    names = [f" {' '.join(stems(each))} " for each in (named.name, *named.words)]
    return any(f" {' '.join(stems(word))} " in name for word in entries("kinds")[kind] for name in names)


def is_usual_time(field: DataField) -> bool:
    """The one that periods apply to."""
    return bool(field.entity.time and field.entity.time.item is field)


def is_planned(field: DataField) -> bool:
    """A time that may lie ahead, such as an appointment's."""
    is_usual = is_usual_time(field)
    return field.type == "time" and (is_of_kind(field, "planned") or (is_usual and is_of_kind(field.entity, "planned")))


def is_personal(field: DataField) -> bool:
    """Such as a phone number, which nobody groups by or means by a stray word."""
    return field is not field.entity.label and not _PERSONAL.isdisjoint(notions(field))


class Vocabulary:
    """What a model's words mean to a person from whom `names` hides some of it."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.model = model = names.model
        self.terms: dict[Phrase, Term] = {}
        items = [item for item in model.items() if item is not item.entity.count]
        everything: list[Named] = [*model.entities.values(), *model.links(), *items]
        for named in everything:
            for phrase, source in _phrases(named):
                self._add(phrase, named, source)
        self.default = self._default()
        self.activity = self._activity()
        """The entity of which one is a sale, such as orders."""
        self._add_missing_amounts()
        for named in self.names.fields():
            for phrase in _opposites(named):
                if stems(phrase) not in self.terms or self.terms[stems(phrase)].opposite:
                    self.terms.setdefault(stems(phrase), Term(opposite=True)).named[named] = EVERYDAY
        self.longest = max(map(len, (*self.terms, *cue_phrases())))
        cues = [phrase for phrase, kinds in cue_phrases().items() if kinds & _RESPELT_CUES]
        self._spellings = sorted({each[0] for each in (*self.terms, *cues) if len(each) == 1 and len(each[0]) > 4})
        self.searched = [each for each in names.fields() if each.type == "text"]
        """The fields in which a value is looked for."""

    def entity(self, concept: str) -> DataEntity | None:
        found = (each for each in self.model.entities.values() if concept in notions(each))
        linked = (link.target for link in self.model.links() if concept in notions(link))
        return next(found, None) or next(linked, None)

    def measure(self, concept: str) -> Measure | None:
        return next((each for each in self.names.measures() if concept in notions(each)), None)

    def respelt(self, word: str) -> Phrase | None:
        """The one known word that this is with a letter missing, added or swapped."""
        if len(word) < 4 or not word.isalpha() or (word,) in self.terms:
            return None
        near = process.extract(word, self._spellings, scorer=OSA.distance, score_cutoff=1)
        meant = [
            each
            for each, *_ in near
            if each[0] == word[0] and (len(each) != len(word) or sorted(each) == sorted(word) or len(word) > 6)
        ]
        return (meant[0],) if len(meant) == 1 else None

    def cue_stems(self, cue: str) -> set[str]:
        return {stems(phrase)[0] for phrase in entries("cues")[cue]}

    def price_of(self, entity: DataEntity) -> DataField | None:
        numbers = [each for each in entity.fields.values() if each.type == "number"]
        prices = [each for each in numbers if "price" in notions(each)]
        if not prices and entity is not self.activity:
            return self.field_of_kind(entity, "cost")
        return next((each for each in prices if not self.names.hides(each)), None)

    def field_of_kind(self, entity: DataEntity, kind: str) -> DataField | None:
        """Its one number or time of that kind."""
        found = [each for each in entity.fields.values() if each.type in ("number", "time") and is_of_kind(each, kind)]
        return found[0] if len(found) == 1 and not self.names.hides(found[0]) else None

    def field_behind(self, measure: Measure) -> DataField | None:
        """The field of which it is the plain sum."""
        if measure.function != "sum" or measure.where or len(columns := columns_of(measure)) != 1:
            return None
        assert measure.of and measure.of.field
        written = (measure.of.field.sql or "").strip('"`').lower()
        fields = (each for each in measure.entity.fields.values() if columns_of(each) == columns)
        return next((f for f in fields if written in (f.name.lower(), (f.column or f.sql or "").lower())), None)

    def _add(self, phrase: Phrase, named: Named, source: int) -> None:
        if not phrase or (source != OWN and phrase in cue_phrases() and source != EVERYDAY):
            return
        term = self.terms.setdefault(phrase, Term())
        if self.names.hides(named.count if isinstance(named, DataEntity) else named):
            term.hidden = term.hidden or source <= min(term.named.values(), default=LAST_WORD)
        else:
            term.named[named] = min(source, term.named.get(named, source))

    def _default(self) -> Measure | None:
        default = self.model.default_measure
        return self.measure("sales") if not default else None if self.names.hides(default) else default

    def _activity(self) -> DataEntity | None:
        measure = self.model.default_measure or self.default
        if not measure:
            events = [each for each in self.model.entities.values() if each.time and each.links and not each.label]
            events = [each for each in events if sum(other in each.ancestors for other in events) == 1]
            return self.entity("order") or (events[0] if len(events) == 1 else None)
        entity = measure.leaves[0].entity
        timed = [each for each in entity.ancestors if each.time and not each.time.path]
        return timed[0] if timed and _has_one_time(entity) else entity

    def _add_missing_amounts(self) -> None:
        """A model need not say that its one sum of money is sales, or spell out an average order."""
        default, made = self.default, {}
        if default and default.currency and not self.measure("sales"):
            made["sales"] = default
        is_order = self.activity and "order" in notions(self.activity)
        if default and default.function == "sum" and self.activity and is_order and not self.measure("average_order"):
            made["average_order"] = self.names.measure(f"{default.full_name}/{self.activity.count.full_name}")
        for concept, measure in made.items():
            for phrase in entries("concepts")[concept]:
                self._add(stems(phrase), measure, EVERYDAY)


def _has_one_time(entity: DataEntity) -> bool:
    try:
        return time_of(entity) is not None
    except QueryError:
        return False


def _phrases(named: Named) -> Iterator[tuple[Phrase, int]]:
    yield from ((stems(phrase), OWN) for phrase in (named.name, *named.words))
    concepts = notions(named)
    if isinstance(named, DataField | Measure):
        name, owner, spelling = stems(named.name), stems(named.entity.name), entries("spelling")
        short = name[len(owner) :] if name[: len(owner)] == owner else name
        short = short[1:] if short[:1] and short[0] in spelling["beginnings"] else short
        bare = short[:-1] if short[-1:] and short[-1] in spelling["endings"] else short
        yield from ((each, SHORTENED) for each in (short, bare))
        if len(short) > 1 and short[-1] in spelling["units"]:
            yield from ((short[:-1] + stems(each), SHORTENED) for each in spelling["for_a_unit"])
        if isinstance(named, DataField):
            yield from ((each, OWN) for each in _idle_verbs(named, bare))
        concepts += concepts_of([" ".join(short)]) if not concepts else []
        if isinstance(named, DataField) and len(name) > 1 and name[-1] not in spelling["endings"]:
            last = [name[-1], *(word for each in concepts_of([name[-1]]) for word in entries("concepts")[each])]
            yield from ((stems(each), LAST_WORD) for each in last if named.type == "text" or each == name[-1])
        if named is named.entity.label:
            yield from ((stems(each), EVERYDAY) for each in entries("concepts")["name"])
    else:
        concepts = [each for each in concepts if each not in _AMOUNTS]
    yield from ((stems(phrase), EVERYDAY) for concept in concepts for phrase in entries("concepts")[concept])


def _idle_verbs(field: DataField, name: Phrase) -> Iterator[Phrase]:
    """Where there is a closed_at or an is_paid, "closed", "close" and "paid" do more than join other words."""
    if len(name) == 1 and _is_a_state(field):
        endings = [each for each in entries("spelling")["participles"] if name[0].endswith(each[0])]
        for word in (name[0], *(name[0].removesuffix(ending) + other for ending, other in endings)):
            if not cue_phrases().get((word,), frozenset()).isdisjoint({"filler", "pay", "handle"}):
                yield (word,)


def _is_a_state(field: DataField) -> bool:
    return field.type == "boolean" or (field.type == "time" and not is_usual_time(field))


def _opposites(field: DataField) -> Iterator[str]:
    yield from (each for concept in notions(field) for each in entries("opposites").get(concept, ()))
    if _is_a_state(field):
        words = [each[0] for each, source in _phrases(field) if len(each) == 1 and source <= SHORTENED]
        yield from (negation + word for negation in entries("spelling")["negations"] for word in words)


def as_reference(named: DataEntity | Link) -> Reference:
    return Reference(named) if isinstance(named, DataEntity) else Reference(named.source, (named,))
