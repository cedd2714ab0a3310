"""Where a message's free text stands, when no quotation marks show it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reachbot._intent import cues
from reachbot._intent.entries import Entry
from reachbot._intent.mentions import ANY_DAY
from reachbot._intent.reading import Reading
from reachbot._intent.words import CHATTER, COMMON, EVERYDAY, WORD, strange_places, terms, unexplained
from reachbot._types.language_packs import pattern
from reachbot._types.language_packs import words as listed_words
from reachbot._types.period_words import find_periods

Span = tuple[int, int]
NO_NAMES = COMMON | {word for word in CHATTER if len(word) > 1}
_LONGEST_FRAMED = 8
_MOST_WAYS = 4
_WITHIN_A_NAME = EVERYDAY - listed_words("words.between_names")


class Dictation(NamedTuple):
    left_out: Span
    """What is no part of the request."""
    text: Span
    only_for: Entry | None = None


def dictated(entries: Sequence[Entry], reading: Reading) -> list[Dictation]:
    """The first few ways to part a request from its text. Only `entries` may do without a colon or the like."""
    end = len(reading.text)
    joint = cues.DICTATION.search(reading.plain)
    ways = [Dictation((joint.start(), end), (joint.end(), end))] if joint else []
    if entries and not any(mention.unit == "quoted" for mention in reading.mentions):
        said = terms(reading.words)
        for entry in entries:
            is_named = entry.spec.action in ("query", "create") and not entry.naming.isdisjoint(reading.words)
            if entry.lead_ins or is_named or entry.own_words & said:
                ways += [Dictation(*spans, entry) for spans in _loosely_dictated(entry, reading)]
    return sorted(ways, key=lambda way: way.left_out)[:_MOST_WAYS]


def _loosely_dictated(entry: Entry, reading: Reading) -> Iterator[tuple[Span, Span]]:
    """With no colon: "note that it leaks", "add milk to my list", "search the wiki for leave"."""
    plain, lower, end = reading.plain, reading.text.lower(), len(reading.text)
    start = end - len(cues.unprefaced(lower))
    if not entry.spec.writes:
        joint = cues.SEARCH_FOR.match(plain, start)
    elif pattern("cues.question_end").search(lower.rstrip()) and not cues.ASKS_FOR_IT.search(plain):
        return
    elif lead_in := next((words for words in entry.lead_ins if lower.startswith(words, start)), ""):
        after = cues.AFTER_A_PHRASE if " " in lead_in else cues.AFTER_A_VERB
        joint = after.match(lower, start + len(lead_in))
    else:
        if added := cues.ADD_TO_LIST.match(lower, start):
            yield added.span(added.lastindex or 0), added.span(added.lastindex or 0)
        joint = cues.LOOSE_DICTATION.search(plain, start)
    if joint:
        closing = cues.CLOSING.search(lower, max(joint.end(), end - 20))
        words = reading.without((0, joint.end())).words
        if len(words) > 3 or unexplained(words, CHATTER, entry.labels):
            yield (joint.start(joint.lastindex or 0), end), (joint.end(), closing.start() if closing else end)


def framed(entry: Entry, reading: Reading) -> Span | None:
    """The few words that are left when a tool's own are taken off both ends: "how many *chairs* are in stock"."""
    if not entry.frame or cues.DECLARES.match(reading.plain):
        return None
    others = {slot.type for slot in entry.slots} - {"text"}
    taken = [(m.start, m.end) for m in reading.mentions if m.type in others]
    periods = [(start, end) for start, end, _ in find_periods(reading.text.lower(), ANY_DAY)]
    found = list(WORD.finditer(reading.without(*taken, *periods).text.lower()))
    words = [word[0] for word in found]
    places = strange_places(words, NO_NAMES, entry.frame, entry.labels)
    if not places or places[-1] - places[0] >= _LONGEST_FRAMED:
        return None
    if entry.spec.writes and (places != [len(words) - 1] or listed_words("words.articles").intersection(words[-2:-1])):
        return None
    start, end = found[places[0]].start(), found[places[-1]].end()
    between = [words[place] for place in range(places[0], places[-1]) if place not in places]
    if end - start < 2 or len(between) > 1 or not _WITHIN_A_NAME.issuperset(between):
        return None
    cuts_a_value = any(m.start < start < m.end or m.start < end < m.end for m in reading.mentions)
    return None if cuts_a_value or cues.PAUSE.search(reading.plain, start, end) else (start, end)
