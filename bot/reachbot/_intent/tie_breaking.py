"""Picks a tool by rule where the scores leave doubt, as they always do for tools with few examples."""

from collections.abc import Sequence, Set

from reachbot._intent import cues
from reachbot._intent.catalog import ScoredTool
from reachbot._intent.dialogue_context import PLAUSIBLE, DialogueContext
from reachbot._intent.free_text import framed
from reachbot._intent.parsed_message import ParsedMessage
from reachbot._intent.profiles import ToolProfile, name_words
from reachbot._intent.words import CHATTER, FILLERS, split, stem, terms, unexplained, vocabulary
from reachbot._types.language_packs import filled, pattern
from reachbot._types.text import has_chinese

_PLURAL = pattern("cues.plural")


def likeliest(context: DialogueContext, parsed: ParsedMessage) -> ScoredTool:
    matches = context.catalog.rank(parsed)
    best, identified, subjects = matches[0], context.catalog.identified(parsed), context.subjects(parsed)
    is_sure = best.confidence >= context.threshold
    if best.profile.spec.writes and not best.profile.has_many_examples:
        is_sure = is_sure and names(best.profile, parsed, parsed.words)
    if is_sure and not best.profile.is_for_other_things(subjects):
        return best
    if identified:
        # A code that fits no pattern may as well be a product's name.
        settled = (
            _by_frame(matches, parsed) if identified.isdisjoint(context.catalog.finder.distinctive_types) else None
        )
        settled = settled or _by_identifier(context, parsed, identified)
    else:
        made = _only([m.profile for m in matches if creates(m.profile, parsed)])
        settled = made or _by_subject(context, parsed, subjects)
        if not (settled or is_sure):
            settled = _by_verb(matches, parsed) or _by_own_words(matches, parsed) or _by_values(context, parsed)
            settled = settled or _by_frame(matches, parsed)
    return next((m._replace(confidence=context.threshold) for m in matches if m.profile is settled), best)


def names(write: ToolProfile, parsed: ParsedMessage, words: Sequence[str]) -> bool:
    """Whether the words hold one of the write's own. "Orders with refunds" names things, and asks for none."""
    if write.spec.action == "send" and write.takes({"recipient"}):
        # A colleague's name beside "the report" does not say who is to get it.
        has_verb = any(verb in parsed.plain for verb in write.verbs)
        if not (has_verb or cues.SENDS.search(parsed.text.lower())):
            return False
    plurals_too = write.words if write.has_many_examples else ()
    said = terms([word for word in words if not _PLURAL.search(word) or word in plurals_too])
    return not write.own_words.isdisjoint(said) or (not write.has_many_examples and commands(write, parsed))


def commands(profile: ToolProfile, parsed: ParsedMessage) -> bool:
    """Whether the tool's verb is used on the thing itself: "close it", but not "close to done"."""
    for verb in profile.verbs:
        paired = has_chinese(verb)
        if (verb[0] if paired else verb) in parsed.plain:
            cue = filled("cues.paired_verb_on_it" if paired else "cues.verb_on_it", verb=verb, first=verb[0])
            if cue.search(parsed.plain):
                return True
    return False


def creates(profile: ToolProfile, parsed: ParsedMessage) -> bool:
    """Whether the message is no more than "new ticket" or "take a note", for a tool that makes one."""
    if profile.spec.action != "create" or profile.has_many_examples:
        return False
    quoted = [(m.start, m.end) for m in parsed.mentions if m.unit == "quoted"]
    request = cues.unprefaced(parsed.without(*quoted).text.lower()).rstrip(' .!?。"')
    verb = cues.MAKING.match(request)
    things = {*map(stem, profile.naming)} - {*map(stem, profile.verbs & cues.MAKING_WORDS)}
    said = unexplained(split(request[verb.end() :] if verb else request), CHATTER, cues.MAKING_WORDS, profile.labels)
    is_one = bool(said) and all(stem(word) in things for word in said) and not _PLURAL.search(said[0])
    leads_in = unexplained(split(request), FILLERS) in [unexplained(split(text), FILLERS) for text in profile.lead_ins]
    return leads_in or (is_one and bool(verb or request == said[0]))


def _by_identifier(context: DialogueContext, parsed: ParsedMessage, identified: Set[str]) -> ToolProfile | None:
    """Of the few tools that take it, the one whose verb is used; or the only read, if the message just asks."""
    takers = [match.profile for match in context.catalog.rank(parsed) if match.profile.takes(identified)]
    named = [profile for profile in takers if not profile.has_many_examples and commands(profile, parsed)]
    if named:
        return _only(named)
    if takers and _opens_with_its_name(takers[0], parsed):
        return takers[0]
    read = _only([profile for profile in takers if not profile.spec.writes])
    rivals = takers if parsed.supposes else takers[:1]
    said = terms(parsed.words)
    if not read or any(profile.own_words & said for profile in rivals):
        return None
    asks = cues.ASKS_TO_SEE.search(parsed.plain) or (
        not read.has_many_examples
        and (len(takers) == 1 or not unexplained(parsed.words, CHATTER, read.words, context.catalog.noun_words))
    )
    return read if asks and not cues.CHANGING.search(parsed.plain) else None


def _opens_with_its_name(write: ToolProfile, parsed: ParsedMessage) -> bool:
    """Unknown words after "cancel A" lower its score, and leave no doubt of the tool."""
    opening = split(cues.unprefaced(parsed.plain).partition("¤")[0])
    title = vocabulary([name_words(write.spec)])
    return write.spec.writes and bool(opening) and vocabulary([opening]) <= title & write.verbs


def _by_subject(context: DialogueContext, parsed: ParsedMessage, subjects: Set[str]) -> ToolProfile | None:
    """As for an identifier, where "it" or "the parcel" stands for one and no word speaks of anything else."""
    if len(subjects) != 1 or cues.DECLARES.match(parsed.plain):
        return None
    strange = unexplained(parsed.words, CHATTER, cues.POINTING_WORDS, context.catalog.words_about_things)
    # "Has it arrived" and "who owns it" still ask about the thing.
    wonders = cues.WONDERS.search(parsed.plain)
    of_it = all(wonders or pattern("cues.inflected").search(word) or has_chinese(word) for word in strange)
    if not of_it or len(strange) > (2 if wonders and has_chinese(parsed.text) else 1):
        return None
    others = [m.profile for m in context.catalog.rank(parsed) if m.profile.is_for_other_things(subjects)]
    profile = _by_identifier(context, parsed, subjects)
    if not (profile and commands(profile, parsed)):
        # After a ticket was shown, "track it" is still about some parcel.
        profile = (
            _only([other for other in others if not other.has_many_examples and commands(other, parsed)]) or profile
        )
    return profile if profile and not profile.has_many_examples and not cues.MANY.search(parsed.plain) else None


def _by_verb(matches: list[ScoredTool], parsed: ParsedMessage) -> ToolProfile | None:
    """The only write that the message begins by ordering, with something to act on and no foreign word."""
    request = cues.unprefaced(parsed.plain)
    opening = {*split(request)[:1], request[:2]}
    return _only(
        [
            profile
            for profile, _, _ in matches
            if profile.spec.writes and not profile.has_many_examples
            if profile.verbs & opening and (parsed.mentions or len(unexplained(parsed.words, CHATTER)) > 1)
            if not unexplained(parsed.words, CHATTER, profile.words, profile.labels)
        ]
    )


def _by_own_words(matches: list[ScoredTool], parsed: ParsedMessage) -> ToolProfile | None:
    """A message of two or more of a tool's words and no others is for it. For a read, a word of its name will do."""
    if all(match.profile.has_many_examples for match in matches[:3]):
        return None
    words = split(parsed.text.lower())
    said = unexplained(words, CHATTER)
    knowing = [m for m in matches[:3] if not unexplained(words, CHATTER, m.profile.words, m.profile.verbs)]
    if len(said) == 1:
        reads = [m.profile for m in knowing if not m.profile.spec.writes]
        profile = _only([read for read in reads if said[0] in read.naming])
    else:
        profile = matches[0].profile if said and matches[0] in knowing and matches[0].score >= PLAUSIBLE else None
    return profile if profile and not profile.has_many_examples else None


def _by_values(context: DialogueContext, parsed: ParsedMessage) -> ToolProfile | None:
    """The only likely read that takes every value, and knows every other word."""
    likely = [match.profile for match in context.catalog.rank(parsed)[:3] if match.score >= PLAUSIBLE]
    fitting = [
        profile
        for profile in likely
        if (extracted := context.extractor(profile, parsed).fill()).params
        and not (profile.frame and extracted.inferred)
        and not (extracted.leftover or context.extractor(profile, parsed).strange_words(extracted, CHATTER))
        and all(slot.name in extracted.given for slot in profile.slots if slot.required)
    ]
    read = _only([profile for profile in fitting if not profile.spec.writes])
    return read if read and read.is_named_in(parsed.words) and not likely[0].spec.writes else None


def _by_frame(matches: list[ScoredTool], parsed: ParsedMessage) -> ToolProfile | None:
    """The only read whose own words stand around one text. Before a name, "who is" is enough."""
    said = vocabulary([parsed.words])

    def fits(match: ScoredTool) -> bool:
        profile = match.profile
        is_likeliest = match is matches[0] and match.score >= 2 * PLAUSIBLE
        span = framed(profile, parsed) if is_likeliest or profile.naming & said else None
        if not span or cues.CHANGING.search(parsed.plain):
            return False
        named = profile.naming & vocabulary([parsed.without(span).words])
        return bool(named) or (is_likeliest and parsed.text[slice(*span)].istitle())

    framing = (match for match in matches[:8] if match.profile.frame and not match.profile.spec.understand)
    return _only([match.profile for match in framing if fits(match)])


def _only(profiles: list[ToolProfile]) -> ToolProfile | None:
    return profiles[0] if len(profiles) == 1 else None
