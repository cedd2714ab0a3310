"""Picks a tool by rule where the scores leave doubt, as they always do for tools with few examples."""

from collections.abc import Sequence, Set

from reachbot._intent import cues
from reachbot._intent.catalog import Match
from reachbot._intent.conversation import PLAUSIBLE, Conversation
from reachbot._intent.entries import Entry
from reachbot._intent.free_text import framed
from reachbot._intent.reading import Reading
from reachbot._intent.words import CHATTER, FILLERS, split, stem, terms, unexplained, vocabulary
from reachbot._types.language_packs import filled, pattern
from reachbot._types.text import has_chinese

_PLURAL = pattern("cues.plural")


def likeliest(talk: Conversation, reading: Reading) -> Match:
    matches = talk.catalog.rank(reading)
    best, identified, subjects = matches[0], talk.catalog.identified(reading), talk.subjects(reading)
    is_sure = best.confidence >= talk.threshold
    if best.entry.spec.writes and not best.entry.well_taught:
        is_sure = is_sure and names(best.entry, reading, reading.words)
    if is_sure and not best.entry.is_for_other_things(subjects):
        return best
    if identified:
        # A code that fits no pattern may as well be a product's name.
        settled = _by_frame(matches, reading) if identified.isdisjoint(talk.catalog.finder.distinctive_types) else None
        settled = settled or _by_identifier(talk, reading, identified)
    else:
        made = _only([m.entry for m in matches if creates(m.entry, reading)])
        settled = made or _by_subject(talk, reading, subjects)
        if not (settled or is_sure):
            settled = _by_verb(matches, reading) or _by_own_words(matches, reading) or _by_values(talk, reading)
            settled = settled or _by_frame(matches, reading)
    return next((m._replace(confidence=talk.threshold) for m in matches if m.entry is settled), best)


def names(write: Entry, reading: Reading, words: Sequence[str]) -> bool:
    """Whether the words hold one of the write's own. "Orders with refunds" names things, and asks for none."""
    if write.spec.action == "send" and write.takes({"recipient"}):
        # A colleague's name beside "the report" does not say who is to get it.
        has_verb = any(verb in reading.plain for verb in write.verbs)
        if not (has_verb or cues.SENDS.search(reading.text.lower())):
            return False
    plurals_too = write.words if write.well_taught else ()
    said = terms([word for word in words if not _PLURAL.search(word) or word in plurals_too])
    return not write.own_words.isdisjoint(said) or (not write.well_taught and commands(write, reading))


def commands(entry: Entry, reading: Reading) -> bool:
    """Whether the tool's verb is used on the thing itself: "close it", but not "close to done"."""
    for verb in entry.verbs:
        paired = has_chinese(verb)
        if (verb[0] if paired else verb) in reading.plain:
            cue = filled("cues.paired_verb_on_it" if paired else "cues.verb_on_it", verb=verb, first=verb[0])
            if cue.search(reading.plain):
                return True
    return False


def creates(entry: Entry, reading: Reading) -> bool:
    """Whether the message is no more than "new ticket" or "take a note", for a tool that makes one."""
    if entry.spec.action != "create" or entry.well_taught:
        return False
    quoted = [(m.start, m.end) for m in reading.mentions if m.unit == "quoted"]
    request = cues.unprefaced(reading.without(*quoted).text.lower()).rstrip(' .!?。"')
    verb = cues.MAKING.match(request)
    things = {*map(stem, entry.naming)} - {*map(stem, entry.verbs & cues.MAKING_WORDS)}
    said = unexplained(split(request[verb.end() :] if verb else request), CHATTER, cues.MAKING_WORDS, entry.labels)
    is_one = bool(said) and all(stem(word) in things for word in said) and not _PLURAL.search(said[0])
    leads_in = unexplained(split(request), FILLERS) in [unexplained(split(text), FILLERS) for text in entry.lead_ins]
    return leads_in or (is_one and bool(verb or request == said[0]))


def _by_identifier(talk: Conversation, reading: Reading, identified: Set[str]) -> Entry | None:
    """Of the few tools that take it, the one whose verb is used; or the only read, if the message just asks."""
    takers = [match.entry for match in talk.catalog.rank(reading) if match.entry.takes(identified)]
    named = [entry for entry in takers if not entry.well_taught and commands(entry, reading)]
    if named:
        return _only(named)
    read = _only([entry for entry in takers if not entry.spec.writes])
    rivals = takers if reading.supposes else takers[:1]
    said = terms(reading.words)
    if not read or any(entry.own_words & said for entry in rivals):
        return None
    asks = cues.ASKS_TO_SEE.search(reading.plain) or (
        not read.well_taught
        and (len(takers) == 1 or not unexplained(reading.words, CHATTER, read.words, talk.catalog.noun_words))
    )
    return read if asks and not cues.CHANGING.search(reading.plain) else None


def _by_subject(talk: Conversation, reading: Reading, subjects: Set[str]) -> Entry | None:
    """As for an identifier, where "it" or "the parcel" stands for one and no word speaks of anything else."""
    if len(subjects) != 1 or cues.DECLARES.match(reading.plain):
        return None
    strange = unexplained(reading.words, CHATTER, cues.POINTING_WORDS, talk.catalog.words_about_things)
    # "Has it arrived" and "who owns it" still ask about the thing.
    wonders = cues.WONDERS.search(reading.plain)
    of_it = all(wonders or pattern("cues.inflected").search(word) or has_chinese(word) for word in strange)
    if not of_it or len(strange) > (2 if wonders and has_chinese(reading.text) else 1):
        return None
    others = [m.entry for m in talk.catalog.rank(reading) if m.entry.is_for_other_things(subjects)]
    entry = _by_identifier(talk, reading, subjects)
    if not (entry and commands(entry, reading)):
        # After a ticket was shown, "track it" is still about some parcel.
        entry = _only([other for other in others if not other.well_taught and commands(other, reading)]) or entry
    return entry if entry and not entry.well_taught and not cues.MANY.search(reading.plain) else None


def _by_verb(matches: list[Match], reading: Reading) -> Entry | None:
    """The only write that the message begins by ordering, with something to act on and no foreign word."""
    request = cues.unprefaced(reading.plain)
    opening = {*split(request)[:1], request[:2]}
    return _only(
        [
            entry
            for entry, _, _ in matches
            if entry.spec.writes and not entry.well_taught
            if entry.verbs & opening and (reading.mentions or len(unexplained(reading.words, CHATTER)) > 1)
            if not unexplained(reading.words, CHATTER, entry.words, entry.labels)
        ]
    )


def _by_own_words(matches: list[Match], reading: Reading) -> Entry | None:
    """A message of two or more of a tool's words and no others is for it. For a read, a word of its name will do."""
    if all(match.entry.well_taught for match in matches[:3]):
        return None
    words = split(reading.text.lower())
    said = unexplained(words, CHATTER)
    knowing = [m for m in matches[:3] if not unexplained(words, CHATTER, m.entry.words, m.entry.verbs)]
    if len(said) == 1:
        reads = [m.entry for m in knowing if not m.entry.spec.writes]
        entry = _only([read for read in reads if said[0] in read.naming])
    else:
        entry = matches[0].entry if said and matches[0] in knowing and matches[0].score >= PLAUSIBLE else None
    return entry if entry and not entry.well_taught else None


def _by_values(talk: Conversation, reading: Reading) -> Entry | None:
    """The only likely read that takes every value, and knows every other word."""
    likely = [match.entry for match in talk.catalog.rank(reading)[:3] if match.score >= PLAUSIBLE]
    fitting = [
        entry
        for entry in likely
        if (filling := talk.filler(entry, reading).fill()).params
        and not (entry.frame and filling.inferred)
        and not (filling.leftover or talk.filler(entry, reading).strange_words(filling, CHATTER))
        and all(slot.name in filling.given for slot in entry.slots if slot.required)
    ]
    read = _only([entry for entry in fitting if not entry.spec.writes])
    return read if read and read.is_named_in(reading.words) and not likely[0].spec.writes else None


def _by_frame(matches: list[Match], reading: Reading) -> Entry | None:
    """The only read whose own words stand around one text. Before a name, "who is" is enough."""
    said = vocabulary([reading.words])

    def fits(match: Match) -> bool:
        entry = match.entry
        is_likeliest = match is matches[0] and match.score >= 2 * PLAUSIBLE
        span = framed(entry, reading) if is_likeliest or entry.naming & said else None
        if not span or cues.CHANGING.search(reading.plain):
            return False
        named = entry.naming & vocabulary([reading.without(span).words])
        return bool(named) or (is_likeliest and reading.text[slice(*span)].istitle())

    return _only([match.entry for match in matches[:8] if match.entry.frame and fits(match)])


def _only(entries: list[Entry]) -> Entry | None:
    return entries[0] if len(entries) == 1 else None
