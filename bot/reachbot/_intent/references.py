"""What "it", "the second one" and "that report" stand for."""

from pydantic import JsonValue

from reachbot._intent import cues
from reachbot._intent.entries import Entry
from reachbot._intent.filling import Filling
from reachbot._intent.mentions import Mention
from reachbot._intent.reading import Reading
from reachbot._intent.slots import Slot
from reachbot._types.working import WorkingMemory

_MOST_MEANT_BY_THEM = 3
"""A longer list may be one page of many, so "them" is asked about."""


def remembered(slot: Slot, by_type: dict[str, list[str]]) -> list[JsonValue]:
    return [slot.typed(value) for value in by_type.get(slot.type, ()) if not slot.shape or slot.shape.settle(value)]


def refer_back(entry: Entry, reading: Reading, filling: Filling, working: WorkingMemory) -> bool:
    """Fill in the arguments that the message only points to. True if there were any."""
    given = filling.given
    for slot in entry.slots:
        if slot.name in given:
            continue
        if slot.required and slot.kind in ("identifier", "choice"):
            from_focus(slot, reading, filling, working)
            if slot.name not in filling.given and not entry.spec.writes and _names_the_one(slot, reading):
                _settle(slot, remembered(slot, working.seen), filling)
        elif slot.kind == "recipient" and cues.SOMEONE.search(reading.plain):
            _settle(slot, remembered(slot, working.seen)[:1], filling)
    last, plain = working.last_call, reading.plain
    points_back = cues.PRONOUN.search(plain) or (entry.spec.action == "send" and not cues.SOMETHING_ELSE.search(plain))
    if last and last.tool != entry.name and points_back and not any(slot.shape for slot in entry.slots):
        scope = [slot.name for slot in entry.slots if slot.kind in ("period", "choice") and slot.name in last.params]
        if not given.intersection(scope) and not any(mention.type == "period" for mention in reading.mentions):
            filling.params |= {name: last.params[name] for name in scope if name not in filling.given}
            filling.inferred = True
    return filling.given != given


def from_focus(slot: Slot, reading: Reading, filling: Filling, working: WorkingMemory) -> None:
    plain, focus = reading.plain, remembered(slot, working.focus)
    earlier = remembered(slot, working.earlier_focus)
    if number := next((m for m in filling.leftover if m.type == "number" and m.value and not m.unit), None):
        # "Cancel 12" names some order, and it may not be the one in focus.
        filling.unclear[slot.name] = reading.as_typed(number.start, number.end)
        filling.leftover.remove(number)
    elif cues.THE_OTHER.search(plain):
        others = [value for value in earlier or remembered(slot, working.seen) if value not in focus]
        _settle(slot, others if len(focus) == 1 else focus, filling)
    elif position := cues.position(plain):
        shown = focus if len(focus) > 1 else earlier
        # Only the start of a long list is remembered, so its last one is unknown.
        if len(shown) > 1 and (position.place >= 0 or len(shown) <= _MOST_MEANT_BY_THEM):
            _settle(slot, shown[position.place :][:1], filling)
    elif cues.THEM.search(plain) and 1 < len(focus) <= _MOST_MEANT_BY_THEM:
        filling.several[slot.name] = focus
    elif not cues.SOMETHING_ELSE.search(plain) and (
        cues.PRONOUN.search(plain) or not any(_describes(mention) for mention in filling.leftover)
    ):
        _settle(slot, focus, filling)


def _names_the_one(slot: Slot, reading: Reading) -> bool:
    """With no more said of it, "the parcel" is one from earlier, though the talk has moved on."""
    noun = slot.labels[0].split()[0]
    return not reading.mentions and reading.words[-2:] in (["the", noun], ["that", noun])


def _describes(mention: Mention) -> bool:
    """In "cancel yesterday's order", the words pick out some order that need not be the one in focus."""
    return mention.type not in ("number", "recipient") and mention.unit != "quoted"


def _settle(slot: Slot, candidates: list[JsonValue], filling: Filling) -> None:
    if len(candidates) == 1:
        filling.params[slot.name] = candidates if slot.many else candidates[0]
    elif candidates:
        filling.namesakes[slot.name] = candidates
