"""Where a message's free text stands, when no quotation marks show it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reachbot._intent import cues
from reachbot._intent.mentions import ANY_DAY
from reachbot._intent.parsed_message import ParsedMessage
from reachbot._intent.profiles import ToolProfile
from reachbot._intent.slots import Slot
from reachbot._intent.words import CHATTER, COMMON, EVERYDAY, WORD, strange_places, terms, unexplained
from reachbot._types.language_packs import pattern
from reachbot._types.language_packs import words as listed_words
from reachbot._types.period_words import find_periods

Span = tuple[int, int]
NO_NAMES = COMMON | {word for word in CHATTER if len(word) > 1}
_LONGEST_FRAMED = 8
_MOST_WAYS = 4
_BECAUSE = pattern("values.because", "{}(.+)")
_WITHIN_A_NAME = EVERYDAY - listed_words("words.between_names")


class Dictation(NamedTuple):
    left_out: Span
    """What is no part of the request."""
    text: Span
    only_for: ToolProfile | None = None


def dictated(profiles: Sequence[ToolProfile], parsed: ParsedMessage) -> list[Dictation]:
    """The first few ways to part a request from its text. Only `entries` may do without a colon or the like."""
    end = len(parsed.text)
    joint = cues.DICTATION.search(parsed.plain)
    ways = [Dictation((joint.start(), end), (joint.end(), end))] if joint else []
    if profiles and not any(mention.unit == "quoted" for mention in parsed.mentions):
        said = terms(parsed.words)
        for profile in profiles:
            is_named = profile.spec.action in ("query", "create") and not profile.naming.isdisjoint(parsed.words)
            if profile.lead_ins or is_named or profile.own_words & said:
                ways += [Dictation(*spans, profile) for spans in _loosely_dictated(profile, parsed)]
    return sorted(ways, key=lambda way: way.left_out)[:_MOST_WAYS]


def _loosely_dictated(profile: ToolProfile, parsed: ParsedMessage) -> Iterator[tuple[Span, Span]]:
    """With no colon: "note that it leaks", "add milk to my list", "search the wiki for leave"."""
    plain, lower, end = parsed.plain, parsed.text.lower(), len(parsed.text)
    start = end - len(cues.unprefaced(lower))
    if not profile.spec.writes:
        joint = cues.SEARCH_FOR.match(plain, start)
    elif pattern("cues.question_end").search(lower.rstrip()) and not cues.ASKS_FOR_IT.search(plain):
        return
    elif lead_in := next((words for words in profile.lead_ins if lower.startswith(words, start)), ""):
        after = cues.AFTER_A_PHRASE if " " in lead_in else cues.AFTER_A_VERB
        joint = after.match(lower, start + len(lead_in))
    else:
        if added := cues.ADD_TO_LIST.match(lower, start):
            yield added.span(added.lastindex or 0), added.span(added.lastindex or 0)
        joint = cues.LOOSE_DICTATION.search(plain, start)
    if joint:
        closing = cues.CLOSING.search(lower, max(joint.end(), end - 20))
        words = parsed.without((0, joint.end())).words
        if len(words) > 3 or unexplained(words, CHATTER, profile.labels):
            yield (joint.start(joint.lastindex or 0), end), (joint.end(), closing.start() if closing else end)


def framed(profile: ToolProfile, parsed: ParsedMessage) -> Span | None:
    """The few words that are left when a tool's own are taken off both ends: "how many *chairs* are in stock"."""
    if not profile.frame or cues.DECLARES.match(parsed.plain):
        return None
    others = {slot.type for slot in profile.slots} - {"text"}
    taken = [(m.start, m.end) for m in parsed.mentions if m.type in others]
    periods = [(start, end) for start, end, _ in find_periods(parsed.text.lower(), ANY_DAY)]
    found = list(WORD.finditer(parsed.without(*taken, *periods).text.lower()))
    words = [word[0] for word in found]
    places = strange_places(words, NO_NAMES, profile.frame, profile.labels)
    if not places or places[-1] - places[0] >= _LONGEST_FRAMED:
        return None
    if profile.spec.writes and (
        places != [len(words) - 1] or listed_words("words.articles").intersection(words[-2:-1])
    ):
        return None
    start, end = found[places[0]].start(), found[places[-1]].end()
    between = [words[place] for place in range(places[0], places[-1]) if place not in places]
    if end - start < 2 or len(between) > 1 or not _WITHIN_A_NAME.issuperset(between):
        return None
    cuts_a_value = any(m.start < start < m.end or m.start < end < m.end for m in parsed.mentions)
    return None if cuts_a_value or cues.PAUSE.search(parsed.plain, start, end) else (start, end)


def after_label(slot: Slot, parsed: ParsedMessage) -> Span | None:
    lower = parsed.text.lower()
    labels = "|".join(map(re.escape, slot.labels))
    value = r"[\w-]+" if slot.shape else r"[^,;\n。]*[^,;\n。.?! ]"
    match = re.search(rf"(?<![a-z])(?:{labels}) ?{pattern('values.equals').pattern} ?({value})", lower)
    if not match and "reason" in slot.name:
        match = _BECAUSE.search(lower)
    return match.span(1) if match else None


def stands_as_a_name(slot: Slot, parsed: ParsedMessage, start: int, end: int) -> Span | None:
    """Where the name ends, if the words around these show that they are one."""
    plain = parsed.plain
    openers = [re.escape(word) for label in slot.labels for word in label.split() if word != "id"]
    openers += [pattern("values.before_a_name").pattern, *[pattern("values.searching").pattern] * slot.required]
    opened = re.search(rf"(?:{'|'.join(openers)}){pattern('values.called').pattern}? ?$", plain[:start])
    describes = pattern("values.describing").match(plain, start)
    closed = None if describes else pattern("values.after_a_name").match(plain, end)
    return (start, closed.end()) if closed else (start, end) if opened else None


def strange_runs(plain: str, *known: frozenset[str]) -> list[tuple[int, int]]:
    words = list(WORD.finditer(plain))
    strange = set(unexplained([word[0] for word in words], *known))
    runs: list[tuple[int, int]] = []
    for word in words:
        if word[0] in strange:
            joins = (
                runs
                and not plain[runs[-1][1] : word.start()].strip(" &-")
                and word[0].isascii() == plain[runs[-1][0]].isascii()
            )
            runs.append((runs.pop()[0] if joins else word.start(), word.end()))
    return [(start, end) for start, end in runs if 2 <= end - start <= 40]
