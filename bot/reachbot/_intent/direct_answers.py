"""Whether a call accounts for a whole message, so that no model need look at it."""

from collections.abc import Set

from reachbot._intent import cues
from reachbot._intent.extraction import ArgumentExtractor, ExtractedArguments
from reachbot._intent.mentions import CODE
from reachbot._intent.strays import DOING
from reachbot._intent.words import CHATTER, COMMON, split, unexplained, vocabulary
from reachbot._types.language_packs import words as listed_words

_ABOUT_ONE_THING = (CHATTER - COMMON - DOING) | listed_words("words.about_one_thing")


def knows_every_word(extractor: ArgumentExtractor, extracted: ExtractedArguments) -> bool:
    """Each word is a value that was not guessed, a courtesy, or in the tool's examples."""
    parsed = extractor.parsed
    said = (vocabulary([split(parsed.text[m.start : m.end].lower())]) for m in extracted.leftover)
    return (
        not (parsed.clipped or parsed.mended or extracted.inferred)
        and all(mention.value is not None and mention.type != CODE for mention in extracted.leftover)
        and all(words <= extractor.profile.words and cues.ASKS_WHAT_HAPPENED.search(parsed.plain) for words in said)
        and not extractor.strange_words(extracted)
    )


def only_asks_after_it(extractor: ArgumentExtractor, extracted: ExtractedArguments, choice_types: Set[str]) -> bool:
    """The same for a read of one thing. A slip does no harm there, nor a state that is asked about: "has A left?"."""
    parsed = extractor.parsed
    states = choice_types if cues.ASKS_WHAT_HAPPENED.search(parsed.plain) else ()
    return (
        not (parsed.clipped or extracted.inferred)
        and all(mention.type in states and mention.value is not None for mention in extracted.leftover)
        and not extractor.strange_words(extracted, _ABOUT_ONE_THING)
    )


def is_a_plain_write(extractor: ArgumentExtractor, extracted: ExtractedArguments) -> bool:
    """Every value is in this message, and none is free text, where a model may word or cut it better."""
    has_text = any(slot.kind in ("text", "message") for slot in extractor.profile.slots)
    return not (has_text or extracted.refers_back or extracted.leftover) and knows_every_word(extractor, extracted)


def is_plain(extractor: ArgumentExtractor, extracted: ExtractedArguments) -> bool:
    """Known words can still make a new request, so each must be used as the examples use it."""
    profile, parsed = extractor.profile, extractor.parsed
    if extracted.names_one_thing(profile):
        # "Has A shipped" asks, where "get A shipped" orders.
        asks = cues.ASKS_TO_SEE.search(parsed.plain) or cues.ASKS.search(parsed.plain)
        return bool(asks) or not unexplained(parsed.words, CHATTER, profile.naming, profile.labels)
    if any(map(extractor.is_to_come, parsed.mentions)):
        return False
    if not profile.filters:
        return True
    request = cues.OPENING.sub("", cues.COURTESY.sub(" ", parsed.plain), count=1)
    unfilled = (slot for slot in profile.slots if slot.kind == "text" and slot.name not in extracted.given)
    if cues.SHIFTS_THE_SENSE.search(request) or any(label in request for slot in unfilled for label in slot.labels):
        return False
    words, said = split(request.replace("¤", " ")), set(split(parsed.text.lower()))
    known = profile.used_only_with.keys() & vocabulary([words]).union(words)
    return not unexplained(
        words, CHATTER, profile.labels, frozenset(w for w in known if profile.used_only_with[w] <= said)
    )
