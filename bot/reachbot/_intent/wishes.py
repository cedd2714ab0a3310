"""Finds a clear wish in a message that scores low as a whole, because it tells a story or leaves the thing unnamed."""

import re
from dataclasses import replace

from reachbot._intent import cues
from reachbot._intent.catalog import ScoredTool
from reachbot._intent.decisions import Decision
from reachbot._intent.dialogue_context import PLAUSIBLE, DialogueContext
from reachbot._intent.parsed_message import ParsedMessage
from reachbot._intent.profiles import ToolProfile
from reachbot._intent.words import CHATTER, FILLERS, split, stem, terms, unexplained
from reachbot._types.language_packs import pattern

_MAX_PARTS = 5
_CLEAR_SCORE = 0.35
_CLEAR_LEAD = 0.2


def parts(parsed: ParsedMessage, separator: re.Pattern[str]) -> list[ParsedMessage]:
    """The pieces that say something, if there are a few."""
    cuts = [match.span() for match in separator.finditer(parsed.plain.rstrip("?!.。 "))]
    if not 0 < len(cuts) <= _MAX_PARTS:
        return []
    end = len(parsed.text)
    spans = zip([0, *(cut[1] for cut in cuts)], [*(cut[0] for cut in cuts), end], strict=True)
    pieces = [parsed.without((0, start), (stop, end)) for start, stop in spans]
    pieces = [piece for piece in pieces if piece.mentions or unexplained(piece.words, FILLERS)]
    return pieces if len(pieces) > 1 else []


def clearest_clause(
    context: DialogueContext, parsed: ParsedMessage, best: ScoredTool
) -> tuple[ParsedMessage, ScoredTool]:
    """The clause that speaks for a chatty message, and its tool.

    It agrees with the whole, or it ends a story with a write: "A came broken, I want my money back".
    """
    said = [part for part in parts(parsed, pattern("cues.before_a_wish")) if unexplained(part.words, FILLERS)]
    clauses = [(part, context.catalog.rank(part)[0]) for part in said]
    sure = [(part, match) for part, match in clauses if match.confidence >= context.threshold]
    if not sure:
        return parsed, best
    writes = {match.profile for _, match in sure if match.profile.spec.writes}
    part, match = sure[-1]
    is_likely = any(m.profile is match.profile and m.score >= PLAUSIBLE for m in context.catalog.rank(parsed)[:2])
    if writes == {match.profile} and is_likely and part is said[-1] and match.profile is not best.profile:
        return (parsed, best) if best.profile.spec.writes else (part, match._replace(confidence=0.9 * match.confidence))
    part, match = max(sure, key=lambda clause: clause[1].confidence)
    if match.profile is not best.profile:
        return parsed, best
    return part, match._replace(confidence=max(best.confidence, 0.9 * match.confidence))


def ask_for_the_thing(context: DialogueContext, parsed: ParsedMessage) -> Decision | None:
    """Where one tool is well ahead and lacks its identifier, ask for that, and not whether the tool was meant.

    The question names the tool, so a wrong guess costs no more than "Do you mean" would.
    """
    best, *others = context.catalog.rank(parsed)
    profile, lead = best.profile, best.score - max((other.score for other in others[:1]), default=0)
    if best.score < _CLEAR_SCORE or lead < _CLEAR_LEAD or parsed.clipped or not profile.is_named_in(parsed.words):
        return None
    if profile.spec.writes and not _is_a_plain_wish(profile, parsed, sure=best.confidence >= context.threshold):
        return None
    if not profile.spec.writes and cues.CHANGING.search(parsed.plain):
        return None
    decision = context.act(profile, parsed, min(best.confidence, context.unsure))
    slot = profile.slot(decision.question.argument) if decision.question else None
    if not (slot and slot.shape) or context.catalog.identified(parsed):
        return None
    return replace(context.writer.naming_the_tool(decision, profile), confidence=context.unsure)


def refuses(write: ToolProfile, parsed: ParsedMessage) -> bool:
    """Whether a negation is of the write's verb. "I don't want my order" is rather a reason to cancel it."""
    spans = cues.negated(parsed.plain)
    negated = split(" ".join(parsed.text[start:end] for start, end in spans).lower())
    is_a_reason = pattern("cues.unwanted").search(parsed.plain)
    return bool(spans) and not (is_a_reason and _verbs(write).isdisjoint(terms(negated)))


def _verbs(write: ToolProfile) -> set[str]:
    return {*map(stem, write.naming | write.verbs)} & write.own_words


def _is_a_plain_wish(write: ToolProfile, parsed: ParsedMessage, *, sure: bool) -> bool:
    """The clause with the write's own word has no foreign one, as "cancel my gym pass" has."""
    telling = write.own_words if sure else _verbs(write)
    return not parsed.supposes and any(
        telling & terms(clause.words)
        and not refuses(write, clause)
        and (
            all(stem(word) in write.stems for word in unexplained(clause.words, CHATTER, write.words))
            or _is_about_its_things(write, clause)
        )
        for clause in parts(parsed, pattern("cues.before_a_wish")) or [parsed]
    )


def _is_about_its_things(write: ToolProfile, clause: ParsedMessage) -> bool:
    """Then foreign words only describe the thing: "my order for the blue lamp", "the jacket I bought"."""
    taught = "\n".join(write.spec.examples).lower()
    owned = pattern("cues.their_own_thing").finditer(clause.plain)
    return any(cues.last_group(found) in taught for found in owned)
