"""How much thought a request gets: none from a model, the light model's, or the main one's."""

from dataclasses import replace
from functools import partial

from reachbot._calls.relative_dates import dated
from reachbot._intent import Decision
from reachbot._turn.turn import Turn
from reachbot._types.language_packs import pattern

_LONGEST_SIMPLE = 200


def needs_no_model(turn: Turn, decision: Decision) -> bool:
    """A plain read, a plain write that the person will see on a card, or the question for what such a write lacks."""
    tool = turn.assistant.registry.get(decision.tool or "")
    trusting = turn.assistant.config.intent.direct_answers == "all"
    if decision.small_talk:
        return trusting
    if not (turn.model_caller and tool):
        return decision.direct
    plain = trusting and _has_nothing_to_weigh(turn, decision)
    if not tool.writes:
        may_mean_its_words = decision.continues and turn.session.just_talked and not tool.reads_through
        return (decision.direct or plain) and not may_mean_its_words
    if decision.missing and not decision.left_out_words and is_sure(turn, decision):
        return True  # A model would ask in its own words, and could then lose what the answer is for.
    if not (decision.plain_write or plain):
        return decision.direct
    rules = turn.assistant.guard.rules_for(decision.tool or "", turn.person)
    return not any(each.rule.confirm is False for each in rules)


def _has_nothing_to_weigh(turn: Turn, decision: Decision) -> bool:
    """A sure call about one thing that leaves no word out, though the message may give reasons around it."""
    if decision.kind != "act" or decision.left_out_words or not is_simple(turn, decision):
        return False
    text, tool = turn.text.lower(), turn.assistant.registry[decision.tool or ""]
    # "Get A shipped" reads like a lookup, and is an order.
    asks = pattern("cues.asks_to_see").search(text) or pattern("cues.asks").search(text)
    fits = tool.writes or (asks and not decision.continues)
    is_for_one_thing = turn.assistant.matcher.is_for_one_thing(tool.name)
    return bool(fits) and is_for_one_thing and not pattern("cues.wants_advice").search(text)


def is_sure(turn: Turn, decision: Decision) -> bool:
    """Whether the matcher knows the one tool that is meant, though perhaps not all of its arguments."""
    tool = turn.assistant.registry.get(decision.tool or "")
    is_one = len(decision.intents) == 1 or bool(decision.question and decision.question.argument)
    if not (tool and is_one) or tool.name not in turn.allowed or tool.reads_through or tool.understand:
        return False
    # What only a rule has settled stands at the threshold exactly.
    return decision.confidence > turn.assistant.config.intent.threshold


def unsure(turn: Turn, decision: Decision) -> Decision:
    """For the answer to a model's own question, which the matcher has not seen."""
    return replace(decision, confidence=min(decision.confidence, turn.assistant.config.intent.threshold))


def is_simple(turn: Turn, decision: Decision) -> bool:
    """A short request for one known tool, with nothing else to weigh."""
    left_out = decision.kind == "act" and decision.text
    more = left_out or turn.quote or turn.attachments or turn.session.steered or len(turn.text) > _LONGEST_SIMPLE
    return is_sure(turn, decision) and not more


async def tools_to_offer(turn: Turn, decision: Decision) -> list[str]:
    """The plausible tools, and the general ones unless the request is simple and no report on a period."""
    assistant = turn.assistant
    plausible = partial(assistant.matcher.plausible, turn.text, turn.session.working, allowed=turn.allowed)
    likely, general = await assistant.matching(plausible, turn.text), [t.name for t in assistant.tools_with_parsers]
    tool = assistant.registry.get(decision.tool or "")
    if tool and is_simple(turn, decision) and (tool.writes or not dated(tool, "period")):
        return [name for name in likely if name not in general]
    return list(dict.fromkeys([*likely, *(name for name in general if name in turn.allowed)]))
