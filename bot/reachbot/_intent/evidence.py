"""Keeps a session's working memory: which values were really written or returned, and which are being discussed."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from zlib import crc32

from pydantic import JsonValue

from reachbot._intent.catalog import ToolCatalog
from reachbot._intent.mentions import EMAIL, ME, TOKEN, Mention
from reachbot._intent.short_identifiers import with_whole_identifiers
from reachbot._intent.slots import ID_NAME, Slot
from reachbot._intent.words import COMMON, fold, visible
from reachbot._types.intent import Arguments
from reachbot._types.working import MAX_EVIDENCE, ToolCall, WorkingMemory

_MAX_SCALARS = 2000
_MAX_TEXT = 50_000
_MAX_VALUE = 100
_MAX_TOOLS_IN_PLAY = 4
_LABEL_NAME = re.compile(r"(?:\w+_)?(?:number|num|no|key|iid|ref|reference|display_id)", re.IGNORECASE)
"""A field that holds what people call a thing, where its `id` is only for programs."""


def hear(catalog: ToolCatalog, working: WorkingMemory, text: str, me: str | None) -> None:
    parsed = catalog.read(text)
    completed = [str(m.value) for m in with_whole_identifiers(catalog, working, parsed).mentions if m.unit == "guessed"]
    kinds = catalog.finder.identifier_types | {"recipient"}
    starts = [mention.start for mention in parsed.mentions if mention.type in ("recipient", "number")]
    found: dict[str, list[str]] = {}
    for mention in parsed.mentions:
        # A name that fits two people names neither, and a bare number is not yet known to be an identifier.
        if mention.type in kinds and mention.value and starts.count(mention.start) <= (mention.type == "recipient"):
            found.setdefault(mention.type, []).append(me or ME if mention.value == ME else str(mention.value))
    working.turn_has_calls = False
    for type_, values in found.items():
        working.note(type_, [value[:_MAX_VALUE] for value in values])
        _move_focus(working, type_, [value[:_MAX_VALUE] for value in values])
    people = found.get("recipient", []) + [ME for mention in parsed.mentions if mention.value == ME]
    if len(named := catalog.finder.named(parsed.typed)) == 1:
        people += named
    whole = fold(visible(text[:_MAX_TEXT]))
    _vouch(working, [*people, *completed, *_written(catalog, whole, catalog.finder.identifiers(whole))])


def hear_quote(catalog: ToolCatalog, working: WorkingMemory, text: str) -> None:
    parsed = catalog.read(text)
    numbers = {mention.start for mention in parsed.mentions if mention.type == "number"}
    loose = [m for m in parsed.mentions if m.type in dict(catalog.finder.loose) and m.value and m.start not in numbers]
    found: dict[str, list[str]] = {}
    for mention in chain(catalog.finder.identifiers(fold(visible(text[:_MAX_TEXT]))), loose):
        found.setdefault(mention.type, []).append(str(mention.value)[:_MAX_VALUE])
    for type_, values in found.items():
        working.note(type_, values)
        _move_focus(working, type_, values)
    # Whatever was being discussed, "this one" now points into the quoted message.
    working.focus = {type_: values for type_, values in working.focus.items() if type_ in found}
    _vouch(working, chain(*found.values()))


def observe(
    catalog: ToolCatalog, working: WorkingMemory, tool: str, params: Arguments, result: JsonValue, shown: str
) -> None:
    scalars = list(islice(_scalars(result, ""), _MAX_SCALARS))
    text = fold("\n".join(value for _, value in scalars)[:_MAX_TEXT])
    found: dict[str, list[str]] = {}
    identifiers = list(catalog.finder.identifiers(text))
    for mention in identifiers:
        found.setdefault(mention.type, []).append(str(mention.value))
    found |= _loose_identifiers(catalog, tool, scalars, shown)
    names = scalars[:200] if catalog.finder.people.meanings else []
    people = [ids[0] for _, value in names if len(ids := catalog.finder.named(value[:_MAX_VALUE])) == 1]
    fields = [value for name, value in scalars if ID_NAME.search(name)] if catalog.finder.loose else []
    _vouch(working, [*chain(*found.values()), *fields, *people, *_written(catalog, text, identifiers)])
    remember_call(catalog, working, tool, params, found)


def _loose_identifiers(
    catalog: ToolCatalog, tool: str, scalars: list[tuple[str, str]], shown: str
) -> dict[str, list[str]]:
    """Identifiers with no pattern, which only the names of a result's fields give away."""
    if not catalog.finder.loose:
        return {}
    profile, found = catalog.profiles.get(tool), {}
    # A bare `id` is of the type that this tool's neighbours take.
    kin = (other for other in catalog.profiles.values() if profile and other.spec.target == profile.spec.target)
    own_types = {slot.type for other in kin for slot in other.slots}
    on_screen = {token.lstrip("#") for token in TOKEN.findall(fold(shown[:_MAX_TEXT]).replace("\\", ""))}
    labels = [value for name, value in scalars if _LABEL_NAME.fullmatch(name) and value.lstrip("#") in on_screen]
    for type_, _ in catalog.finder.loose:
        values = [value for name, value in scalars if name == type_ or (name == "id" and type_ in own_types)]
        if labels and type_ in own_types and not on_screen.issuperset(values):
            # A person who read "Ticket 41" cannot check a card for its inner id.
            values = labels
        if values:
            found[type_] = [value[:_MAX_VALUE] for value in values]
    return found


def remember_call(
    catalog: ToolCatalog,
    working: WorkingMemory,
    tool: str,
    params: Arguments,
    returned: dict[str, list[str]] | None = None,
) -> None:
    """The focus moves to what the call was about or, if it named nothing, to what it found."""
    profile = catalog.profiles.get(tool)
    slots = profile.slots if profile else ()
    about = {
        slot.type: [(slot.shape and slot.shape.settle(value)) or value for value in _values(params[slot.name])]
        for slot in slots
        if slot.kind in ("identifier", "recipient", "choice") and params.get(slot.name) is not None
    }
    for type_, values in (returned or {}).items():
        working.note(type_, values)
    subjects = (returned or {}) | about
    if not working.turn_has_calls:
        working.focus = {type_: values for type_, values in working.focus.items() if type_ in subjects}
    for type_, values in subjects.items():
        _move_focus(working, type_, (working.focus.get(type_, []) if working.turn_has_calls else []) + values)
    working.turn_has_calls = True
    working.last_call = ToolCall(
        tool=tool, params={name: value for name, value in params.items() if len(str(value)) <= 500}
    )
    working.tools_in_play = list(dict.fromkeys([tool, *working.tools_in_play]))[:_MAX_TOOLS_IN_PLAY]


def guesses(catalog: ToolCatalog, slots: Iterable[Slot], params: Arguments, working: WorkingMemory) -> list[str]:
    def vouched(slot: Slot, value: str) -> bool:
        if slot.kind == "recipient" and len(named := catalog.finder.named(value)) == 1:
            value = named[0]
        checksum, seen = _checksum(value), chain(*working.seen.values())
        return checksum in working.evidence or checksum in map(_checksum, seen)

    return [
        slot.name
        for slot in slots
        if slot.kind in ("identifier", "recipient", "email")
        and params.get(slot.name) not in (None, slot.schema.get("default"))
        and not all(vouched(slot, value) for value in _values(params[slot.name]))
    ]


def _move_focus(working: WorkingMemory, type_: str, values: list[str]) -> None:
    before = working.focus.get(type_)
    if before == values and next(iter(working.focus)) == type_:
        return
    working.focus_on(type_, values)
    if before and before != working.focus[type_]:
        working.earlier_focus = {
            t: kept for t, kept in (working.earlier_focus | {type_: before}).items() if t in working.focus
        }


def _written(catalog: ToolCatalog, text: str, identifiers: Iterable[Mention]) -> Iterator[str]:
    """What could be an identifier or an address, the likeliest first."""
    yield from (str(mention.value) for mention in identifiers)
    yield from EMAIL.findall(text) if "@" in text else ()
    if catalog.finder.loose:
        tokens = dict.fromkeys(TOKEN.findall(text))
        yield from (token for token in tokens if not token.isalpha())
        yield from (token.rpartition(":")[2] for token in tokens if ":" in token)
        yield from islice((token for token in tokens if token.isalpha() and token.lower() not in COMMON), 40)
        yield from re.findall(r"[\u3400-\u9fff]+", text[:200])


def _vouch(working: WorkingMemory, values: Iterable[str]) -> None:
    checksums = [_checksum(value) for value in islice(dict.fromkeys(values), MAX_EVIDENCE // 2)]
    if checksums != working.evidence[: len(checksums)]:
        working.vouch(checksums)


def _checksum(value: str) -> int:
    return crc32(fold(value).strip().lstrip("#").lower().encode(errors="replace"))


def _values(value: JsonValue) -> list[str]:
    return [str(each)[:_MAX_VALUE] for each in (value if isinstance(value, list) else [value])]


def _scalars(value: JsonValue, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for field, inner in value.items():
            if not field.replace("_", "").isalpha():
                yield "", field
            yield from _scalars(inner, field)
    elif isinstance(value, list):
        for inner in value:
            yield from _scalars(inner, name)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield name, str(value)
