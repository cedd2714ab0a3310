"""A form's two turns: the one that offers it, and the one that acts on what was filled in."""

from reachbot._calls.replies.reply import Reply
from reachbot._intent import Decision
from reachbot._turn.forms.stored import has_forms, open_form
from reachbot._turn.intent_dispatcher import IntentDispatcher
from reachbot._turn.turn import AnsweredBy, Turn, TurnAnswer
from reachbot._types.intent import TaskIntent
from reachbot._types.working import ToolCall

_FEWEST_MISSING = 2


def can_fill_in(turn: Turn, decision: Decision) -> bool:
    """The wish is clear, and several arguments are missing. Someone who has begun to answer in words goes on so."""
    clear = decision.confidence >= turn.assistant.config.intent.threshold and decision.tool in turn.allowed
    return (
        clear
        and len(decision.missing) >= _FEWEST_MISSING
        and not decision.continues
        and has_forms(turn.assistant, turn.origin)
    )


def offer_form(turn: Turn, decision: Decision, by: AnsweredBy) -> TurnAnswer:
    """Its first question stays open too, for someone who would rather type."""
    tool = turn.assistant.registry[decision.tool or ""]
    form = open_form(turn.assistant, turn.commit, turn.request, tool, decision.params)
    turn.session.working.question = decision.question
    reply = Reply(card=form.card(turn.assistant), typed_hint=decision.text)
    return TurnAnswer(
        replies=(reply,), intent=turn.intent(tool.name, decision.params, decision.confidence, "ask_user"), by=by
    )


async def answer_form(turn: Turn, call: ToolCall) -> TurnAnswer:
    """A write from a form always gets a card."""
    turn.session.working.question, turn.session.wary = None, False
    turn = turn.as_request(continues=False).unwaivable()
    turn.assistant.matcher.hear(turn.session.working, turn.text, turn.person)
    answer = await IntentDispatcher(turn).dispatch(
        [TaskIntent(tool=call.tool, params=call.params, confidence=1.0)], "direct"
    )
    turn.session.files = []
    return answer
