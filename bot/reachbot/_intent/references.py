"""What "it", "the second one" and "that report" stand for."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from pydantic import JsonValue

from reachbot._intent import cues
from reachbot._intent.catalog import ToolCatalog
from reachbot._intent.extraction import ExtractedArguments
from reachbot._intent.mentions import Mention
from reachbot._intent.parsed_message import ParsedMessage
from reachbot._intent.profiles import ToolProfile
from reachbot._intent.slots import Slot
from reachbot._intent.words import CHATTER, unexplained
from reachbot._types.language_packs import filled, pattern
from reachbot._types.number_words import read_number
from reachbot._types.working import ToolCall, WorkingMemory

_Value = TypeVar("_Value")
_MOST_MEANT_BY_THEM = 3
"""A longer list may be one page of many, so "them" is asked about."""


def remembered(slot: Slot, by_type: dict[str, list[str]]) -> list[JsonValue]:
    return [slot.typed(value) for value in by_type.get(slot.type, ()) if not slot.shape or slot.shape.settle(value)]


def refer_back(
    catalog: ToolCatalog,
    profile: ToolProfile,
    parsed: ParsedMessage,
    extracted: ExtractedArguments,
    working: WorkingMemory,
) -> bool:
    """Fill in the arguments that the message only points to. True if there were any."""
    given, last = extracted.given, working.last_call
    for slot in profile.slots:
        if slot.name in given:
            continue
        if slot.required and slot.kind in ("identifier", "choice"):
            from_focus(slot, parsed, extracted, working)
            if slot.name not in extracted.given and not profile.spec.writes and _names_the_one(slot, parsed):
                _settle(slot, remembered(slot, working.seen), extracted)
        elif slot.kind == "recipient" and cues.SOMEONE.search(parsed.plain):
            _settle(slot, remembered(slot, working.seen)[:1], extracted)
    for_one_thing = any(slot.shape for slot in profile.slots)
    # A parser's arguments are a query, which only that parser can go on from.
    if last and last.tool in catalog.profiles and not (for_one_thing or catalog.profiles[last.tool].spec.understand):
        _carry_over(catalog, last, profile, parsed, extracted)
    if not profile.filters or for_one_thing:
        return extracted.given != given
    for pointer in cues.THAT.finditer(parsed.plain):
        # To "orders for this customer", everybody's orders are no answer.
        meant = (slot.name for slot in profile.slots if parsed.plain.startswith(slot.labels, pointer.end()))
        extracted.unclear |= {name: "" for name in meant if name not in extracted.given}
    return extracted.given != given


def _carry_over(
    catalog: ToolCatalog, last: ToolCall, profile: ToolProfile, parsed: ParsedMessage, extracted: ExtractedArguments
) -> None:
    """After "East sales in May", the East and May still hold for "export" and "and the orders?"."""
    before, plain, given = catalog.profiles[last.tool], parsed.plain, extracted.given
    kept = [slot for slot in before.slots if slot.name in last.params.keys() - given and slot.kind != "page"]
    if (
        not kept
        or (before is profile and len(profile.slots) < 2)
        or not any(profile.slot(s.name) for s in before.slots)
    ):
        return
    pointed, afresh = cues.PRONOUN.search(plain), cues.SOMETHING_ELSE.search(plain)
    changes = any(slot.name in given and slot.name in last.params for slot in before.slots if slot.kind != "recipient")
    changes |= any(mention.type == "period" for mention in parsed.mentions)
    if profile.spec.writes:
        if before is profile and profile.spec.action == "send" and given and (pointed or cues.CORRECTION.search(plain)):
            # "Send it in chat instead" changes one thing about the same sending.
            extracted.params |= {slot.name: last.params[slot.name] for slot in kept if slot.kind != "message"}
        elif before is not profile and not changes and (pointed or (profile.spec.action == "send" and not afresh)):
            scope = [slot.name for slot in kept if slot.kind in ("period", "choice") and profile.slot(slot.name)]
            extracted.params |= {name: last.params[name] for name in scope}
            extracted.inferred = True
        return
    # Even a request that stands on its own may have meant them, which is for a model to judge.
    extracted.inferred |= any(profile.slot(slot.name) for slot in kept)
    # Tools share the words for things, such as "orders". A verb such as "export" is one tool's own.
    lists = (other for other in catalog.profiles.values() if other.filters and not any(s.shape for s in other.slots))
    others = [other.words for other in lists if other is not profile]
    bare = unexplained(parsed.words, CHATTER) == unexplained(parsed.words, CHATTER, *others)
    akin = not given or before.spec.target == profile.spec.target
    # The "it" of "is it possible to list orders" points at nothing.
    pointed = pointed if bare or (pointed and not pattern("cues.empty_pronoun").fullmatch(pointed[0])) else None
    if afresh or not (pointed or cues.GOES_ON.match(plain) or (bare and akin and not changes)):
        return
    for slot in kept:
        own = profile.slot(slot.name)
        if own and own.type == slot.type:
            extracted.params[slot.name] = last.params[slot.name]
        elif bare and profile.filters and not before.spec.writes and (pointed or not slot.shape):
            extracted.lost.append(str(last.params[slot.name]))


def from_focus(slot: Slot, parsed: ParsedMessage, extracted: ExtractedArguments, working: WorkingMemory) -> None:
    plain, focus = parsed.plain, remembered(slot, working.focus)
    earlier = remembered(slot, working.earlier_focus)
    if several := _several_places(parsed, extracted, focus):
        extracted.several[slot.name] = several
        if pattern("cues.either").search(plain):
            extracted.alternatives.add(slot.name)
    elif number := next((m for m in extracted.leftover if m.type == "number" and m.value and not m.unit), None):
        # "Cancel 12" names some order, and it may not be the one in focus.
        extracted.unclear[slot.name] = parsed.as_typed(number.start, number.end)
        extracted.leftover.remove(number)
    elif cues.THE_OTHER.search(plain):
        others = [value for value in earlier or remembered(slot, working.seen) if value not in focus]
        _settle(slot, others if len(focus) == 1 else focus, extracted)
    elif len(cues.positions(plain)) > 1:
        _settle(slot, focus if len(focus) > 1 else [], extracted)
    elif position := cues.position(plain):
        _settle(slot, _at(position, focus, earlier), extracted)
    elif cues.THEM.search(plain) and 1 < len(focus) <= _MOST_MEANT_BY_THEM:
        extracted.several[slot.name] = focus
    elif len(focus) == 1 and pattern("cues.both").search(plain):
        if len(earlier) == 1 and earlier != focus:
            extracted.several[slot.name] = [*earlier, *focus]
        else:
            extracted.unclear[slot.name] = ""
    elif not cues.SOMETHING_ELSE.search(plain) and (
        cues.PRONOUN.search(plain) or not any(_describes(mention) for mention in extracted.leftover)
    ):
        _settle(slot, focus, extracted)


def _several_places(parsed: ParsedMessage, extracted: ExtractedArguments, shown: list[JsonValue]) -> list[JsonValue]:
    """The rows that "the first two" or "the first and the third" stand for."""
    few = pattern("cues.first_few").search(parsed.text.lower())
    if few and (count := read_number(cues.last_group(few))) <= len(shown):
        extracted.used.add(few.span())
        extracted.leftover[:] = [m for m in extracted.leftover if not few.start() <= m.start < few.end()]
        return shown[:count]
    rows = [_at(position, shown, []) for position in cues.positions(parsed.plain)]
    return [row[0] for row in rows] if len(rows) > 1 and all(rows) else []


def reject_landmarks(profile: ToolProfile, parsed: ParsedMessage, extracted: ExtractedArguments) -> None:
    """Neither "the order before A" nor "all but the first" is the one that it names, so that is asked for."""
    for slot in (each for each in profile.slots if each.shape and each.name in extracted.given):
        spans = [(m.start, m.end) for m in parsed.mentions if m.type == slot.type]
        spans = spans or [position.span for position in cues.positions(parsed.plain)]
        text = parsed.text.lower()
        for start, end in spans:
            text = text[:start] + "¤".ljust(end - start) + text[end:]
        if spans and (found := pattern("cues.landmark").search(text)):
            end = max([found.end(), *(end for start, end in spans if start < found.end())])
            extracted.params.pop(slot.name, None)
            extracted.several.pop(slot.name, None)
            extracted.unclear[slot.name] = parsed.as_typed(found.start(), end)
            extracted.used.add((found.start(), end))


def with_listed_identifier(catalog: ToolCatalog, working: WorkingMemory, parsed: ParsedMessage) -> ParsedMessage | None:
    """The message with "the first one" read as that row's identifier, so that it scores as if that were typed."""
    position = cues.position(parsed.plain)
    lists = [type_ for type_ in working.focus if type_ in catalog.finder.identifier_types]
    if len(cues.positions(parsed.plain)) > 1 or pattern("cues.first_few").search(parsed.text.lower()):
        return None
    if not position or len(lists) != 1 or catalog.spoken_of(parsed) - {*lists} or catalog.identified(parsed):
        return None
    if not any(found.start() <= position.span[0] < found.end() for found in pattern("cues.row").finditer(parsed.plain)):
        return None
    listed = _at(position, working.focus[lists[0]], working.earlier_focus.get(lists[0], []))
    if not listed:
        return None
    mentions = sorted([*parsed.mentions, Mention(*position.span, lists[0], listed[0])], key=lambda each: each.start)
    return replace(parsed, mentions=tuple(mentions))


def _at(position: cues.Position, focus: Sequence[_Value], earlier: Sequence[_Value]) -> list[_Value]:
    shown = focus if len(focus) > 1 else earlier
    # Only the start of a long list is remembered, so its last one is unknown.
    is_known = len(shown) > 1 and (position.place >= 0 or len(shown) <= _MOST_MEANT_BY_THEM)
    return [*shown[position.place :][:1]] if is_known else []


def _names_the_one(slot: Slot, parsed: ParsedMessage) -> bool:
    """With no more said of it, "the parcel" is one from earlier, though the talk has moved on."""
    the_thing = filled("cues.the_thing", noun=re.escape(slot.labels[0].split()[0]))
    return not parsed.mentions and the_thing.fullmatch(" ".join(parsed.words[-2:])) is not None


def _describes(mention: Mention) -> bool:
    """In "cancel yesterday's order", the words pick out some order that need not be the one in focus."""
    return mention.type not in ("number", "recipient") and mention.unit != "quoted"


def _settle(slot: Slot, candidates: list[JsonValue], extracted: ExtractedArguments) -> None:
    if len(candidates) == 1:
        extracted.params[slot.name] = candidates if slot.many else candidates[0]
    elif candidates:
        extracted.namesakes[slot.name] = candidates
