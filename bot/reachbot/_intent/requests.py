"""Which tool a message asks for, when it stands on its own."""

import re
from collections.abc import Set
from dataclasses import replace

from reachbot._intent import cues
from reachbot._intent.catalog import Match
from reachbot._intent.conversation import CERTAIN, PLAUSIBLE, Conversation
from reachbot._intent.decisions import Decision
from reachbot._intent.entries import Entry
from reachbot._intent.evidence import remember_call
from reachbot._intent.free_text import dictated
from reachbot._intent.reading import Reading
from reachbot._intent.settling import commands, creates, likeliest, names
from reachbot._intent.words import CHATTER, COMMON, FILLERS, split, stem, terms, unexplained
from reachbot._types.language_packs import pattern

_MAX_PARTS = 5


def understand(talk: Conversation, reading: Reading) -> Decision:
    if not talk.catalog.entries:
        return talk.offer(reading, [])
    return _dictated(talk, reading) or _undictated(talk, reading)


def _undictated(talk: Conversation, reading: Reading) -> Decision:
    if decision := _only_a_story(talk, reading):
        return decision
    if negated := cues.negated(reading.plain):
        return _despite_negation(talk, reading, negated)
    return _several(talk, reading) or _one(talk, reading, may_be_direct=True)


def _dictated(talk: Conversation, reading: Reading) -> Decision | None:
    """In "open a ticket: the VPN won't start", what follows the request is only its text."""
    ways = () if reading.clipped else dictated(talk.catalog.needing_text, reading)
    for left_out, span, only_for in ways:
        if not (text := reading.as_typed(*span).strip('"“” ')):
            continue
        head = reading.without(left_out)
        asked = _undictated(talk, head)
        entry = talk.catalog.entries.get(asked.tool or "")
        slot = entry.slot(asked.question.argument) if entry and asked.question else None
        if entry and slot and slot.kind == "text" and only_for in (None, entry):
            filling = talk.fill(entry, head)
            filling.params[slot.name] = [text] if slot.many else text
            return talk.settle(entry, head, filling, asked.confidence)
    return None


def _only_a_story(talk: Conversation, reading: Reading) -> Decision | None:
    """A write that is only told of, as in "she wanted to cancel A but changed her mind", proposes nothing."""
    if not cues.STORY.search(reading.plain) or not (matches := talk.catalog.rank(reading))[0].entry.spec.writes:
        return None
    lookup = talk.lookup(reading, talk.catalog.identified(reading))
    if lookup and cues.ASKS_TO_SEE.search(reading.plain):
        return talk.act(lookup, reading, talk.threshold)
    return talk.offer(reading, matches)


def _one(talk: Conversation, reading: Reading, *, may_be_direct: bool) -> Decision:
    matches = talk.catalog.rank(reading)
    best, identified = likeliest(talk, reading), talk.catalog.identified(reading)
    in_focus = talk.catalog.finder.identifier_types & set(talk.working.focus)
    if bare := _only_points(talk, reading, identified, in_focus):
        return talk.act(bare, reading, CERTAIN, may_be_direct=may_be_direct)
    core, writes = reading, best.entry.spec.writes
    if writes or best.confidence < talk.threshold:
        core, best = _core(talk, reading, best)
    likely = best.score >= PLAUSIBLE or best.confidence >= talk.threshold
    if writes and likely and (doubt := _only_talk(talk, reading, core, best.entry)):
        return doubt
    if not writes and _orders_a_change(best.entry, reading):
        return talk.offer(reading, matches)
    if best.confidence < talk.threshold and cues.ASKS_WHAT_HAPPENED.search(reading.plain):
        lookup = talk.lookup(reading, identified or (in_focus if cues.PRONOUN.search(reading.plain) else ()))
        if best.entry is lookup and (identified or lookup.well_taught):
            return talk.act(lookup, reading, talk.threshold)
    if best.confidence < talk.threshold or (writes and not _names_write(talk, best.entry, core, reading)):
        return talk.offer(reading, matches)
    direct = may_be_direct and core is reading and best is matches[0] and not reading.supposes
    return talk.act(best.entry, reading, best.confidence, may_be_direct=direct)


def _orders_a_change(read: Entry, reading: Reading) -> bool:
    """An order such as "delete parcel A" is not answered with where it is."""
    if not read.slots or cues.ASKS_TO_SEE.search(reading.plain):
        return False
    order = cues.CHANGING.search(reading.plain)
    if not order and read.well_taught and any(slot.shape for slot in read.slots):
        # An embedding finds "ship A" close to "has A shipped".
        verb = cues.ON_A_VALUE.match(cues.unprefaced(reading.plain))
        return bool(verb and unexplained([cues.last_group(verb)], CHATTER, read.words))
    return bool(order and unexplained(split(order[0]), COMMON, read.words))


def _only_points(talk: Conversation, reading: Reading, identified: set[str], in_focus: Set[str]) -> Entry | None:
    """A lone identifier, or "the third one" after a list, asks for the read that takes it."""
    position = None if identified else cues.position(reading.plain)
    words = reading.without(position.span).words if position else reading.words
    named = {mention.start for mention in reading.mentions if mention.type in identified}
    if unexplained(words, FILLERS) or any(mention.start not in named for mention in reading.mentions):
        return None
    return talk.lookup(reading, in_focus if position else identified)


def _core(talk: Conversation, reading: Reading, best: Match) -> tuple[Reading, Match]:
    """A chatty message scores low as a whole. The clause that says the same thing most clearly speaks for it."""
    parts = [part for part in _parts(reading, cues.PAUSE) if unexplained(part.words, FILLERS)]
    clauses = [(part, talk.catalog.rank(part)[0]) for part in parts]
    sure = [(part, match) for part, match in clauses if match.confidence >= talk.threshold]
    if not sure:
        return reading, best
    part, match = max(sure, key=lambda clause: clause[1].confidence)
    if match.entry is not best.entry:
        return reading, best
    return part, match._replace(confidence=max(best.confidence, 0.9 * match.confidence))


def _names_write(talk: Conversation, entry: Entry, core: Reading, whole: Reading) -> bool:
    """A score is not enough for a write. It takes a word of the tool's own, no foreign subject and no unread part."""
    if creates(entry, core) and not whole.clipped:
        return True
    words = talk.catalog.masked(core)[0]
    if not entry.well_taught and _only_states(entry, core):
        return False
    takes_all = any(slot.kind == "message" for slot in entry.slots)
    if not names(entry, core, words) or (whole.clipped and not takes_all):
        return False
    pointed = not entry.well_taught and cues.PRONOUN.search(whole.plain) and len(unexplained(words, COMMON)) < 3
    pinned = (pointed or talk.catalog.identified(whole)) and (entry.well_taught or commands(entry, whole))
    if pinned or takes_all or any(slot.kind == "text" for slot in entry.slots):
        return True
    strange = unexplained(words, COMMON, entry.words, cues.FOLLOW_UP_WORDS, cues.POINTING_WORDS)
    strange = [word for word in strange if not word.isascii() or stem(word) not in entry.own_words]
    return 3 * len(strange) < len(unexplained(words, COMMON)) + len(core.mentions) or not strange


def _only_states(entry: Entry, reading: Reading) -> bool:
    """The verb is missing from "T-3 is high priority" and "the api restarted", and is another in "delete the note"."""
    if cues.ASKS_TO_READ.match(cues.unprefaced(reading.plain)):
        return not commands(entry, reading)
    order = cues.CHANGING.search(reading.plain)
    if order and unexplained(split(order[0]), COMMON, entry.words, entry.verbs, cues.MAKING_WORDS):
        return not commands(entry, reading)
    return entry.verbs.isdisjoint(reading.words) and cues.STATEMENT.search(reading.plain) is not None


def _parts(reading: Reading, separator: re.Pattern[str]) -> list[Reading]:
    """The pieces that say something, if there are a few."""
    cuts = [match.span() for match in separator.finditer(reading.plain.rstrip("?!.。 "))]
    if not 0 < len(cuts) <= _MAX_PARTS:
        return []
    end = len(reading.text)
    spans = zip([0, *(cut[1] for cut in cuts)], [*(cut[0] for cut in cuts), end], strict=True)
    parts = [reading.without((0, start), (stop, end)) for start, stop in spans]
    parts = [part for part in parts if part.mentions or unexplained(part.words, FILLERS)]
    return parts if len(parts) > 1 else []


def _several(talk: Conversation, reading: Reading) -> Decision | None:
    """Requests for different tools in one message. If one is unclear, none is done without asking."""
    if not cues.NEXT_REQUEST.search(reading.plain) or reading.supposes:
        return None
    parts = _parts(reading, cues.NEXT_REQUEST)
    if any(unexplained(part.words, COMMON, cues.ORDERING_WORDS, talk.catalog.words) for part in parts):
        return None
    if not parts or not all(unexplained(p.words, FILLERS if p.mentions else COMMON) for p in parts):
        return None
    matches = [likeliest(talk, part) for part in parts]
    if len({match.entry for match in matches}) < 2 or any(
        match.confidence < talk.threshold or unexplained(part.words, COMMON, cues.ORDERING_WORDS, match.entry.words)
        for part, match in zip(parts, matches, strict=True)
    ):
        return None
    talk = replace(talk, working=talk.working.model_copy(update={"turn_has_calls": False}))
    decisions = []
    for part in parts:
        decisions.append(decision := _one(talk, part, may_be_direct=False))
        if decision.kind != "act":
            readings = [(m.entry, talk.fill(m.entry, each)) for each, m in zip(parts, matches, strict=True)]
            permitted = [(entry, filling) for entry, filling in readings if entry.name in talk.allowed]
            return talk.voice.ask_whether(permitted) if permitted else None
        talk.working.turn_has_calls = False
        for tool, params in decision.calls:
            remember_call(talk.catalog, talk.working, tool, params)
    intents = [intent for decision in decisions for intent in decision.intents]
    calls = [(intent.tool, intent.params) for intent in intents]
    distinct = tuple(intent for number, intent in enumerate(intents) if calls[number] not in calls[:number])
    text = " ".join(decision.text for decision in decisions if decision.text)
    return replace(
        decisions[0], text=text, intents=distinct, confidence=min(decision.confidence for decision in decisions)
    )


def _despite_negation(talk: Conversation, whole: Reading, negated: list[tuple[int, int]]) -> Decision:
    """Only what is left when the negated words are gone can ask for a write."""
    matches = talk.catalog.rank(whole)
    unwanted = talk.catalog.rank(_affirmed(whole))[0]
    refuses = bool(cues.REFUSAL.search(whole.plain))
    refuses_write = refuses and unwanted.entry.spec.writes and unwanted.score >= PLAUSIBLE
    rest = whole.without(*negated)
    if not (matches[0].entry.spec.writes or refuses_write or (refuses and rest.mentions != whole.mentions)):
        return _negated_read(talk, whole, rest, matches[0])
    if decision := _what_is_left(talk, whole, rest, negated):
        return decision
    if refuses_write:
        return talk.voice.tell("will_not")
    return talk.offer(whole, [match for match in matches if not match.entry.spec.writes])


def _what_is_left(talk: Conversation, whole: Reading, rest: Reading, negated: list[tuple[int, int]]) -> Decision | None:
    catalog = talk.catalog
    lost = [mention for mention in whole.mentions if mention not in rest.mentions]
    # In "don't cancel A, just show it", A is still what "it" means.
    named = [] if catalog.identified(rest) else [m for m in lost if m.type in catalog.finder.identifier_types]
    kept = whole.without(*negated, keeping=named)
    wanted = catalog.rank(kept)[0]
    entry, sure = wanted.entry, wanted.confidence >= talk.threshold
    if unexplained(rest.words, FILLERS, entry.words) == unexplained(rest.words, FILLERS):
        return None
    if named and entry is talk.lookup(kept, catalog.identified(kept)):
        return talk.act(entry, kept, max(wanted.confidence, talk.threshold))
    if entry.spec.writes and (
        _refused(whole, negated, entry, bool(named)) or entry.own_words.isdisjoint(terms(rest.words))
    ):
        return None
    if named or (lost and not catalog.identified(whole)):
        return talk.offer(kept, [wanted], "" if named else "partly_understood")
    return _one(talk, kept, may_be_direct=False) if sure or entry.spec.writes else None


def _negated_read(talk: Conversation, whole: Reading, rest: Reading, best: Match) -> Decision:
    """Mostly the negation only tells a story, as in "my parcel hasn't come", but it can also rule out a value."""
    lost = {mention.type for mention in whole.mentions if mention not in rest.mentions} - {"text"}
    slot = next((slot for slot in best.entry.slots if slot.type in lost), None)
    if slot and not slot.shape:
        # No argument says "all but this", and to drop the condition would answer another question.
        return talk.offer(rest, [best], "partly_understood")
    if slot and talk.catalog.identified(rest):
        return _one(talk, rest, may_be_direct=False)
    decision = _one(talk, whole, may_be_direct=False)
    return decision if decision.kind != "act" or decision.tool == best.entry.name else talk.offer(whole, [best])


def _refused(whole: Reading, negated: list[tuple[int, int]], entry: Entry, names_its_subject: bool) -> bool:
    """Whether a negation is of this very request, as in "cancel A... no, don't" and "cancel it, not A"."""
    for start, end in negated:
        part = whole.without((0, start), (end, len(whole.text)))
        about_it = names_its_subject if part.mentions else cues.REFUSAL.match(part.plain, start)
        if about_it and not cues.WANTING.search(part.plain):
            words = _affirmed(part).words
            if not unexplained(words, FILLERS, cues.POINTING_WORDS) or not entry.own_words.isdisjoint(terms(words)):
                return True
    return False


def _affirmed(reading: Reading) -> Reading:
    return reading.without(*(match.span() for match in cues.NEGATION.finditer(reading.plain)))


def _undoes_something_else(write: Entry, plain: str) -> bool:
    """To cancel the cancellation of A, or its invoice, is not to cancel A; nor is to undo a refund to make one."""
    for undoing in cues.UNDOES.finditer(plain):
        thing = cues.last_group(undoing)
        itself = stem(thing) in write.own_words and {*map(stem, split(thing))} <= {*map(stem, write.naming)}
        belongs_to_it = pattern("cues.belongs_to_a_value").search(undoing[0])
        if itself or (belongs_to_it and unexplained(split(thing), CHATTER, write.words)):
            return True
    return False


def _only_talk(talk: Conversation, reading: Reading, core: Reading, write: Entry) -> Decision | None:
    """A question about a write, or a write with an "if", proposes nothing."""
    plain, matches = reading.plain, talk.catalog.rank(reading)
    if cues.REFUSAL_AFTER.search(plain):
        return talk.voice.tell("will_not")
    if _undoes_something_else(write, plain):
        return talk.offer(reading, [match for match in matches if not match.entry.spec.writes], "no_such_tool")
    if reading.supposes:
        return talk.offer(reading, matches, "only_supposed")
    if cues.ASKS_FOR_IT.search(plain) or write.own_words & terms(
        [*map(cues.last_group, cues.PLEASE_DO.finditer(plain))]
    ):
        return None
    if cues.ASKS_WHAT_HAPPENED.search(core.plain):
        subjects = talk.catalog.identified(reading) or set(talk.working.focus)
        if lookup := talk.lookup(reading, subjects & {slot.type for slot in write.slots if slot.shape}):
            return talk.act(lookup, reading, talk.threshold)
        return talk.offer(reading, [match for match in matches if not match.entry.spec.writes], "only_asked")
    if cues.ASKS_ABOUT_DOING.search(plain):
        return talk.offer(reading, matches, "only_asked")
    return talk.offer(reading, matches) if "?" in plain else None
