"""What people call the parts of a model, in each language."""

from reachbot._types.phrases import plain
from reachbot._types.text import Language, has_chinese
from reachbot_domains.data.model import DataEntity, DataField, Link, Measure, Reference
from reachbot_domains.data.words import concepts_of, entries, singular, spaced


def label(named: DataEntity | Link | DataField | Measure, language: Language) -> str:
    """Its name or first word in that language's script, else the pack's word for it, else its name."""
    if isinstance(named, Measure) and (not named.name or named is named.entity.count):
        return _made_label(named, language)
    own = [spaced(named.name), *named.words]
    first, _, rest = own[0].partition(" ")
    own[0] = rest if rest and first in entries("spelling")["unshown"] else own[0]
    known = [word for concept in concepts_of(own) for word in entries("concepts")[concept]]
    return next((word for word in (*own, *known) if has_chinese(word) == (language == "zh")), own[0])


def one(entity: DataEntity, language: Language) -> str:
    first, space, last = label(entity, language).rpartition(" ")
    return first + space + singular(last)


def reference_label(reference: Reference, language: Language, subject: DataEntity | None = None) -> str:
    """A field of anything but `subject` is named with its owner, as in "customer country"."""
    if reference.measure:
        return label(reference.measure, language)
    links = reference.path[-2:] if len(reference.path) > 1 and not reference.field else reference.path[-1:]
    owners = [label(link, language) for link in links] or [one(reference.entity, language)]
    if reference.field and reference.entity is subject and not reference.path:
        return label(reference.field, language)
    if reference.field and reference.field is not reference.entity.label:
        own = label(reference.field, language)
        owners = [own] if own.startswith(owners[0]) else [*owners, own]
    return plain("data.within_a_name", language).join(owners)


def _made_label(measure: Measure, language: Language) -> str:
    if measure.parts:
        above, below = measure.parts
        counted = below.of or Reference(below.entity)
        per = reference_label(counted, language) if below.counts and not below.where else label(below, language)
        return plain("data.ratio", language, above=label(above, language), below=per)
    if not measure.of:
        return plain("data.count", language, name=label(measure.entity, language))
    return plain(f"data.{measure.function}", language, name=reference_label(measure.of, language, measure.entity))


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
