"""Whether a call accounts for a whole message, so that no model need look at it."""

from reachbot._intent import cues
from reachbot._intent.filling import Filler, Filling
from reachbot._intent.mentions import CODE
from reachbot._intent.words import CHATTER, split, unexplained, vocabulary


def knows_every_word(filler: Filler, filling: Filling) -> bool:
    """Each word is a value that was not guessed, a courtesy, or in the tool's examples."""
    reading = filler.reading
    said = (vocabulary([split(reading.text[m.start : m.end].lower())]) for m in filling.leftover)
    return (
        not (reading.clipped or reading.mended or filling.inferred)
        and all(mention.value is not None and mention.type != CODE for mention in filling.leftover)
        and all(words <= filler.entry.words and cues.ASKS_WHAT_HAPPENED.search(reading.plain) for words in said)
        and not filler.strange_words(filling)
    )


def is_plain(filler: Filler, filling: Filling) -> bool:
    """Known words can still make a new request, so each must be used as the examples use it."""
    entry, reading = filler.entry, filler.reading
    if filling.names_one_thing(entry):
        # "Has A shipped" asks, where "get A shipped" orders.
        asks = cues.ASKS_TO_SEE.search(reading.plain) or cues.ASKS.search(reading.plain)
        return bool(asks) or not unexplained(reading.words, CHATTER, entry.naming, entry.labels)
    if any(map(filler.is_to_come, reading.mentions)):
        return False
    if not entry.filters:
        return True
    request = cues.OPENING.sub("", cues.COURTESY.sub(" ", reading.plain), count=1)
    unfilled = (slot for slot in entry.slots if slot.kind == "text" and slot.name not in filling.given)
    if cues.SHIFTS_THE_SENSE.search(request) or any(label in request for slot in unfilled for label in slot.labels):
        return False
    words, said = split(request.replace("¤", " ")), set(split(reading.text.lower()))
    known = entry.company.keys() & vocabulary([words]).union(words)
    return not unexplained(words, CHATTER, entry.labels, frozenset(w for w in known if entry.company[w] <= said))
