"""Completes an identifier of which only the end was typed: "order 3" or "00003" for SO-2025-00003."""

import re
from collections.abc import Iterator

from reachbot._intent.catalog import NOUN_BEFORE, ToolCatalog
from reachbot._intent.mentions import Mention
from reachbot._intent.parsed_message import ParsedMessage
from reachbot._intent.slots import IdentifierPattern
from reachbot._types.language_packs import pattern, words
from reachbot._types.working import WorkingMemory

_SERIAL = re.compile(r"(.*?)([0-9]{1,18})")
_DIGITS = re.compile(r"#?([0-9]{1,18})")


def with_whole_identifiers(catalog: ToolCatalog, working: WorkingMemory, parsed: ParsedMessage) -> ParsedMessage:
    mentions = list(parsed.mentions)
    whole: list[Mention] = []
    for mention in parsed.mentions:
        digits = _DIGITS.fullmatch(parsed.text, mention.start, mention.end)
        if not digits or mention.type in catalog.finder.shapes or mention not in mentions:
            continue
        taken = {m.type for m in mentions if m.start == mention.start and m.value} & catalog.finder.identifier_types
        # Any number may be an identifier with no pattern, so that alone does not settle "order 3".
        if taken and not (mention.type == "number" and taken.isdisjoint(catalog.finder.shapes)):
            continue
        noun = NOUN_BEFORE.search(parsed.text.lower(), max(0, mention.start - 40), mention.start)
        if taken and not (noun and noun[1] in catalog.nouns) and not _listed_after(whole, parsed, mention):
            continue
        whole = [
            Mention(mention.start, mention.end, type_, value, unit)
            for type_ in _types_meant(catalog, working, parsed, mention) or _listed_after(whole, parsed, mention)
            for value, unit in _candidates(catalog, working, type_, digits[1])
        ]
        if whole:
            mentions = [*(m for m in mentions if m.start != mention.start), *whole]
    if tuple(mentions) == parsed.mentions:
        return parsed
    ordered = tuple(sorted(mentions, key=lambda mention: mention.start))
    return ParsedMessage(parsed.message, parsed.typed, parsed.text, ordered, parsed.mended, parsed.clipped)


def _types_meant(catalog: ToolCatalog, working: WorkingMemory, parsed: ParsedMessage, number: Mention) -> list[str]:
    """It takes the thing's noun, a leading zero, or an open question for it, to make a number an identifier."""
    shapes, lower = catalog.finder.shapes, parsed.text.lower()
    asked = catalog.profiles.get(working.question.call.tool) if working.question else None
    slot = asked.slot(working.question.argument) if asked and working.question else None
    counts = number.unit == "money" or number.unit in words("words.counts") - words("words.numbered")
    if counts or pattern("values.counted_plural").fullmatch(number.unit) or (slot and slot.kind == "number"):
        return []
    named = {m.type for m in parsed.mentions if m.value}
    noun = NOUN_BEFORE.search(lower, max(0, number.start - 40), number.start)
    meant = (
        set()
        if not noun or pattern("values.pointing").search(lower, 0, noun.start())
        else catalog.nouns.get(noun[1], set())
    )
    if number.unit in words("words.numbered"):
        meant = catalog.nouns.get(lower[number.end + len(number.unit) :][:2], meant)
    if slot and not parsed.words and not (working.question and working.question.options):
        meant = {slot.type}
    if not meant and re.match("#?0[0-9]{2}", lower[number.start : number.end]):
        meant = set(shapes)
    return [type_ for type_ in shapes if type_ in meant - named]


def _listed_after(earlier: list[Mention], parsed: ParsedMessage, number: Mention) -> list[str]:
    """The 4 of "order 3 and 4" is one too."""
    joined = (
        earlier
        and not number.unit
        and pattern("values.pair", " ?{} ?").fullmatch(parsed.text, earlier[0].end, number.start)
    )
    return [earlier[0].type] if joined else []


def _candidates(catalog: ToolCatalog, working: WorkingMemory, type_: str, digits: str) -> Iterator[tuple[str, str]]:
    """Identifiers from earlier that end so. Failing those, guesses that begin as those or the tool's sample do."""
    seen = [serial for value in working.seen.get(type_, ()) if (serial := _SERIAL.fullmatch(value))]
    known = [serial[0] for serial in seen if int(serial[2]) == int(digits)]
    sample = _SERIAL.fullmatch(catalog.sample_identifiers.get(type_, ""))
    models = seen or ([sample] if sample else [])
    shape = catalog.finder.shapes[type_]
    guesses = (_like(shape, model, digits) for model in models)
    for value in known or dict.fromkeys(filter(None, guesses)):
        yield value, "" if len(known) == 1 else "guessed"


def _like(shape: IdentifierPattern, model: re.Match[str], digits: str) -> str | None:
    start, serial = model.groups()
    unpadded = None if serial.startswith("0") else shape.settle(start + digits)
    return unpadded or shape.settle(start + digits.zfill(len(serial)))
