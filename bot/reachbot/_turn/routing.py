"""How much thought a request gets: none from a model, the light model's, or the main one's."""

from reachbot._intent import Decision
from reachbot._turn.turn import Turn

_LONGEST_SIMPLE = 200


def needs_no_model(turn: Turn, decision: Decision) -> bool:
    """A plain read, or a plain write that the person will see on a card before it runs."""
    if not decision.plain_write:
        return decision.direct
    rules = turn.assistant.guard.rules_for(decision.tool or "", turn.person)
    return not any(each.rule.confirm is False for each in rules)


def is_sure(turn: Turn, decision: Decision) -> bool:
    """Whether the matcher knows the one tool that is meant, though perhaps not all of its arguments."""
    tool = turn.assistant.registry.get(decision.tool or "")
    is_one = len(decision.intents) == 1 or bool(decision.question and decision.question.argument)
    if not (tool and is_one) or tool.name not in turn.allowed or tool.reads_through or tool.understand:
        return False
    return decision.confidence >= turn.assistant.config.intent.threshold


def is_simple(turn: Turn, decision: Decision) -> bool:
    """A short request for one known tool, with nothing else to weigh."""
    left_out = decision.kind == "act" and decision.text
    more = left_out or turn.quote or turn.attachments or turn.session.steered or len(turn.text) > _LONGEST_SIMPLE
    return is_sure(turn, decision) and not more
