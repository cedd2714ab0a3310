"""Which tool a message asks for, when it stands on its own."""

from collections.abc import Set
from dataclasses import replace

from reachbot._intent import cues, wishes
from reachbot._intent.catalog import ScoredTool
from reachbot._intent.decisions import Decision
from reachbot._intent.dialogue_context import CERTAIN, PLAUSIBLE, DialogueContext
from reachbot._intent.evidence import remember_call
from reachbot._intent.free_text import dictated
from reachbot._intent.parsed_message import ParsedMessage
from reachbot._intent.profiles import ToolProfile
from reachbot._intent.references import with_listed_identifier
from reachbot._intent.tie_breaking import commands, creates, likeliest, names
from reachbot._intent.words import CHATTER, COMMON, FILLERS, split, stem, terms, unexplained
from reachbot._types.language_packs import filled, pattern
from reachbot._types.language_packs import words as listed_words

_NUMBERING = listed_words("words.numbering")
_AS_AN_EXAMPLE = 0.9
"""A message that scores this much is one request, whatever its clauses would be alone."""


def understand(context: DialogueContext, parsed: ParsedMessage) -> Decision:
    if not context.catalog.profiles:
        return context.offer(parsed, [])
    return _dictated(context, parsed) or _undictated(context, parsed)


def _undictated(context: DialogueContext, parsed: ParsedMessage) -> Decision:
    if decision := _only_a_story(context, parsed):
        return decision
    if (negated := cues.negated(parsed.plain)) and not _only_rules_one_out(context, parsed):
        return _despite_negation(context, parsed, negated)
    return _several(context, parsed) or _one(context, parsed, may_be_direct=True)


def _only_rules_one_out(context: DialogueContext, parsed: ParsedMessage) -> bool:
    """The "but" of "cancel all but A" refuses nothing. It leaves open which are meant."""
    if not pattern("cues.landmark").search(parsed.plain) or len(cues.negated(parsed.plain)) > 1:
        return False
    profile = context.catalog.rank(parsed)[0].profile
    unclear = context.fill(profile, parsed).unclear
    return not cues.REFUSAL.search(parsed.plain) and any(s.shape and s.name in unclear for s in profile.slots)


def _dictated(context: DialogueContext, parsed: ParsedMessage) -> Decision | None:
    """In "open a ticket: the VPN won't start", what follows the request is only its text."""
    ways = () if parsed.clipped else dictated(context.catalog.needing_text, parsed)
    for left_out, span, only_for in ways:
        if not (text := parsed.as_typed(*span).strip('"“” ')):
            continue
        head = parsed.without(left_out)
        asked = _undictated(context, head)
        profile = context.catalog.profiles.get(asked.tool or "")
        slot = profile.slot(asked.question.argument) if profile and asked.question else None
        if profile and slot and slot.kind == "text" and only_for in (None, profile):
            extracted = context.fill(profile, head)
            extracted.params[slot.name] = [text] if slot.many else text
            return context.settle(profile, head, extracted, asked.confidence)
    return None


def _only_a_story(context: DialogueContext, parsed: ParsedMessage) -> Decision | None:
    """A write that is only told of, as in "she wanted to cancel A but changed her mind", proposes nothing."""
    if not cues.STORY.search(parsed.plain) or not (matches := context.catalog.rank(parsed))[0].profile.spec.writes:
        return None
    lookup = context.lookup(parsed, context.catalog.identified(parsed))
    if lookup and cues.ASKS_TO_SEE.search(parsed.plain):
        return context.act(lookup, parsed, context.threshold)
    return context.offer(parsed, matches)


def _one(context: DialogueContext, parsed: ParsedMessage, *, may_be_direct: bool) -> Decision:
    if pointed := with_listed_identifier(context.catalog, context.working, parsed):
        return replace(_one(context, pointed, may_be_direct=may_be_direct), continues=True)
    matches = context.catalog.rank(parsed)
    best, identified = likeliest(context, parsed), context.catalog.identified(parsed)
    in_focus = context.catalog.finder.identifier_types & set(context.working.focus)
    if bare := _only_points(context, parsed, identified, in_focus):
        return context.act(bare, parsed, CERTAIN, may_be_direct=may_be_direct)
    core, writes = parsed, best.profile.spec.writes
    if writes or best.confidence < context.threshold:
        core, best = wishes.clearest_clause(context, parsed, best)
        writes = best.profile.spec.writes
    likely = best.score >= PLAUSIBLE or best.confidence >= context.threshold
    if writes and likely and (doubt := _only_talk(context, parsed, core, best.profile)):
        return doubt
    if not writes and _orders_a_change(best.profile, parsed):
        return context.offer(parsed, matches)
    if best.confidence < context.threshold and cues.ASKS_WHAT_HAPPENED.search(parsed.plain):
        lookup = context.lookup(parsed, identified or (in_focus if cues.PRONOUN.search(parsed.plain) else ()))
        if best.profile is lookup and (identified or lookup.has_many_examples):
            return context.act(lookup, parsed, context.threshold)
    if best.confidence < context.threshold or (writes and not _names_write(context, best.profile, core, parsed)):
        return wishes.ask_for_the_thing(context, parsed) or context.offer(parsed, matches)
    is_whole = core is parsed and best is matches[0]
    direct = may_be_direct and is_whole and not parsed.supposes
    return context.act(best.profile, parsed, best.confidence, may_be_direct=direct)


def _orders_a_change(read: ToolProfile, parsed: ParsedMessage) -> bool:
    """An order such as "delete parcel A" is not answered with where it is."""
    if not read.slots or cues.ASKS_TO_SEE.search(parsed.plain):
        return False
    order = cues.CHANGING.search(parsed.plain)
    if not order and read.has_many_examples and any(slot.shape for slot in read.slots):
        # An embedding finds "ship A" close to "has A shipped".
        verb = cues.ON_A_VALUE.match(cues.unprefaced(parsed.plain))
        return bool(verb and unexplained([cues.last_group(verb)], CHATTER, read.words))
    return bool(order and unexplained(split(order[0]), COMMON, read.words))


def _only_points(
    context: DialogueContext, parsed: ParsedMessage, identified: set[str], in_focus: Set[str]
) -> ToolProfile | None:
    """A lone identifier, or "the third one" after a list, asks for the read that takes it."""
    position = None if identified else cues.position(parsed.plain)
    words = parsed.without(position.span).words if position else parsed.words
    named = {mention.start for mention in parsed.mentions if mention.type in identified}
    nouns = frozenset(noun for noun, types in context.catalog.nouns.items() if types & identified)
    if unexplained(words, FILLERS, nouns) or any(mention.start not in named for mention in parsed.mentions):
        return None
    return context.lookup(parsed, in_focus if position else identified)


def _names_write(context: DialogueContext, profile: ToolProfile, core: ParsedMessage, whole: ParsedMessage) -> bool:
    """A score is not enough for a write. It takes a word of the tool's own, no foreign subject and no unread part."""
    if creates(profile, core) and not whole.clipped:
        return True
    words = context.catalog.masked(core)[0]
    if not profile.has_many_examples and _only_states(profile, core):
        return False
    takes_all = any(slot.kind == "message" for slot in profile.slots)
    if not names(profile, core, words) or (whole.clipped and not takes_all):
        return False
    pointed = not profile.has_many_examples and cues.PRONOUN.search(whole.plain) and len(unexplained(words, COMMON)) < 3
    pinned = (pointed or context.catalog.identified(whole)) and (profile.has_many_examples or commands(profile, whole))
    if pinned or takes_all or any(slot.kind == "text" for slot in profile.slots):
        return True
    strange = unexplained(words, COMMON, profile.words, cues.FOLLOW_UP_WORDS, cues.POINTING_WORDS)
    strange = [word for word in strange if not word.isascii() or stem(word) not in profile.own_words]
    return 3 * len(strange) < len(unexplained(words, COMMON)) + len(core.mentions) or not strange


def _only_states(profile: ToolProfile, parsed: ParsedMessage) -> bool:
    """The verb is missing from "T-3 is high priority" and "the api restarted", and is another in "delete the note"."""
    if cues.ASKS_TO_READ.match(cues.unprefaced(parsed.plain)):
        return not commands(profile, parsed)
    order = cues.CHANGING.search(parsed.plain)
    if order and unexplained(split(order[0]), COMMON, profile.words, profile.verbs, cues.MAKING_WORDS):
        return not commands(profile, parsed)
    verbs = profile.verbs.intersection(parsed.words)
    describe = all(filled("cues.verb_describing", verb=verb).search(parsed.plain) for verb in verbs)
    return describe and cues.STATEMENT.search(parsed.plain) is not None


def _several(context: DialogueContext, parsed: ParsedMessage) -> Decision | None:
    """Requests for different tools in one message. If one is unclear, none is done without asking."""
    if not cues.NEXT_REQUEST.search(parsed.plain) or parsed.supposes:
        return None
    if context.catalog.rank(parsed)[0].score >= _AS_AN_EXAMPLE and len(parsed.mentions) < 2:
        return None
    parts = wishes.parts(parsed, cues.NEXT_REQUEST)
    if any(unexplained(part.words, COMMON, cues.ORDERING_WORDS, context.catalog.words) for part in parts):
        return None
    if not parts or not all(unexplained(p.words, FILLERS if p.mentions else COMMON) for p in parts):
        return None
    naming = [part for part in parts if context.catalog.identified(part)]
    if len(naming) == 1 and not unexplained(naming[0].words, FILLERS, context.catalog.noun_words, _NUMBERING):
        return None  # "Please cancel, the order is A" is one request.
    matches = [likeliest(context, part) for part in parts]
    if len({match.profile for match in matches}) < 2 or any(
        match.confidence < context.threshold
        or unexplained(part.words, COMMON, cues.ORDERING_WORDS, match.profile.words)
        for part, match in zip(parts, matches, strict=True)
    ):
        return None
    context = replace(context, working=context.working.model_copy(update={"turn_has_calls": False}))
    decisions = []
    for part in parts:
        decisions.append(decision := _one(context, part, may_be_direct=False))
        if decision.kind != "act":
            readings = [(m.profile, context.fill(m.profile, each)) for each, m in zip(parts, matches, strict=True)]
            permitted = [(profile, extracted) for profile, extracted in readings if profile.name in context.allowed]
            return context.writer.ask_whether(permitted) if permitted else None
        context.working.turn_has_calls = False
        for tool, params in decision.calls:
            remember_call(context.catalog, context.working, tool, params)
    intents = [intent for decision in decisions for intent in decision.intents]
    calls = [(intent.tool, intent.params) for intent in intents]
    distinct = tuple(intent for number, intent in enumerate(intents) if calls[number] not in calls[:number])
    text = " ".join(decision.text for decision in decisions if decision.text)
    return replace(
        decisions[0], text=text, intents=distinct, confidence=min(decision.confidence for decision in decisions)
    )


def _despite_negation(context: DialogueContext, whole: ParsedMessage, negated: list[tuple[int, int]]) -> Decision:
    """Only what is left when the negated words are gone can ask for a write."""
    matches = context.catalog.rank(whole)
    write = matches[0].profile
    only_a_reason = write.spec.writes and not wishes.refuses(write, whole)
    if only_a_reason and not commands(write, whole):
        return wishes.ask_for_the_thing(context, whole) or context.offer(whole, matches)
    unwanted = context.catalog.rank(_affirmed(whole))[0]
    refuses = bool(cues.REFUSAL.search(whole.plain))
    refuses_write = refuses and unwanted.profile.spec.writes and unwanted.score >= PLAUSIBLE
    rest = whole.without(*negated)
    if not (matches[0].profile.spec.writes or refuses_write or (refuses and rest.mentions != whole.mentions)):
        return _negated_read(context, whole, rest, matches[0])
    if decision := _what_is_left(context, whole, rest, negated):
        return decision
    if only_a_reason:
        return context.offer(whole, matches)
    if refuses_write:
        return context.writer.tell("will_not")
    return context.offer(whole, [match for match in matches if not match.profile.spec.writes])


def _what_is_left(
    context: DialogueContext, whole: ParsedMessage, rest: ParsedMessage, negated: list[tuple[int, int]]
) -> Decision | None:
    catalog = context.catalog
    lost = [mention for mention in whole.mentions if mention not in rest.mentions]
    # In "don't cancel A, just show it", A is still what "it" means.
    named = [] if catalog.identified(rest) else [m for m in lost if m.type in catalog.finder.identifier_types]
    kept = whole.without(*negated, keeping=named)
    wanted = catalog.rank(kept)[0]
    profile, sure = wanted.profile, wanted.confidence >= context.threshold
    if unexplained(rest.words, FILLERS, profile.words) == unexplained(rest.words, FILLERS):
        return None
    if named and profile is context.lookup(kept, catalog.identified(kept)):
        return context.act(profile, kept, max(wanted.confidence, context.threshold))
    if profile.spec.writes and (
        _refused(whole, negated, profile, bool(named)) or profile.own_words.isdisjoint(terms(rest.words))
    ):
        return None
    only_explains = not cues.REFUSAL.search(whole.plain) and profile.spec.writes and commands(profile, rest)
    if (named and not only_explains) or (lost and not catalog.identified(whole)):
        return context.offer(kept, [wanted], "" if named else "partly_understood")
    return _one(context, kept, may_be_direct=False) if sure or profile.spec.writes else None


def _negated_read(context: DialogueContext, whole: ParsedMessage, rest: ParsedMessage, best: ScoredTool) -> Decision:
    """Mostly the negation only tells a story, as in "my parcel hasn't come", but it can also rule out a value."""
    lost = {mention.type for mention in whole.mentions if mention not in rest.mentions} - {"text"}
    slot = next((slot for slot in best.profile.slots if slot.type in lost), None)
    if slot and not slot.shape:
        # No argument says "all but this", and to drop the condition would answer another question.
        return context.offer(rest, [best], "partly_understood")
    if slot and context.catalog.identified(rest):
        return _one(context, rest, may_be_direct=False)
    decision = _one(context, whole, may_be_direct=False)
    return decision if decision.kind != "act" or decision.tool == best.profile.name else context.offer(whole, [best])


def _refused(
    whole: ParsedMessage, negated: list[tuple[int, int]], profile: ToolProfile, names_its_subject: bool
) -> bool:
    """Whether a negation is of this very request, as in "cancel A... no, don't" and "cancel it, not A"."""
    for start, end in negated:
        part = whole.without((0, start), (end, len(whole.text)))
        about_it = names_its_subject if part.mentions else cues.REFUSAL.match(part.plain, start)
        if about_it and not cues.WANTING.search(part.plain):
            words = _affirmed(part).words
            if not unexplained(words, FILLERS, cues.POINTING_WORDS) or not profile.own_words.isdisjoint(terms(words)):
                return True
    return False


def _affirmed(parsed: ParsedMessage) -> ParsedMessage:
    return parsed.without(*(match.span() for match in cues.NEGATION.finditer(parsed.plain)))


def _undoes_something_else(write: ToolProfile, plain: str) -> bool:
    """To cancel the cancellation of A, or its invoice, is not to cancel A; nor is to undo a refund to make one."""
    for undoing in cues.UNDOES.finditer(plain):
        thing = cues.last_group(undoing)
        itself = stem(thing) in write.own_words and {*map(stem, split(thing))} <= {*map(stem, write.naming)}
        belongs_to_it = pattern("cues.belongs_to_a_value").search(undoing[0])
        if itself or (belongs_to_it and unexplained(split(thing), CHATTER, write.words)):
            return True
    return False


def _only_talk(
    context: DialogueContext, parsed: ParsedMessage, core: ParsedMessage, write: ToolProfile
) -> Decision | None:
    """A question about a write, or a write with an "if", proposes nothing."""
    plain, matches = parsed.plain, context.catalog.rank(parsed)
    if cues.REFUSAL_AFTER.search(plain):
        return context.writer.tell("will_not")
    if _undoes_something_else(write, plain):
        return context.offer(parsed, [match for match in matches if not match.profile.spec.writes], "no_such_tool")
    if parsed.supposes:
        return context.offer(parsed, matches, "only_supposed")
    if cues.ASKS_FOR_IT.search(plain) or write.own_words & terms(
        [*map(cues.last_group, cues.PLEASE_DO.finditer(plain))]
    ):
        return None
    if pattern("cues.asks_the_way").search(plain) and (question := wishes.ask_for_the_thing(context, parsed)):
        return question
    if cues.ASKS_WHAT_HAPPENED.search(core.plain) and not pattern("cues.asks_the_rules").search(plain):
        subjects = context.catalog.identified(parsed) or set(context.working.focus)
        if lookup := context.lookup(parsed, subjects & {slot.type for slot in write.slots if slot.shape}):
            return context.act(lookup, parsed, context.threshold)
        return context.offer(parsed, [match for match in matches if not match.profile.spec.writes], "only_asked")
    if cues.ASKS_ABOUT_DOING.search(plain):
        return context.offer(parsed, matches, "only_asked")
    return context.offer(parsed, matches) if "?" in plain else None
