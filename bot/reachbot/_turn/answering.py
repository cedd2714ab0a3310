"""Who answers a message: a refusal, a chat command, the matcher or a model."""

from functools import partial

from reachbot._calls.queues import UserMessage
from reachbot._intent import Decision
from reachbot._turn.assistant import Assistant
from reachbot._turn.by_matcher import answer_by_matcher
from reachbot._turn.commands import run_command
from reachbot._turn.intake import LONGEST_MESSAGE
from reachbot._turn.model.caller import ModelCaller, NoModelError
from reachbot._turn.model.loop import ModelLoop
from reachbot._turn.personal.recall import Recall
from reachbot._turn.turn import Turn

_SHORT_ANSWER = 40


async def count_message(assistant: Assistant, person_id: str, incoming: UserMessage) -> int:
    """How many the person has sent in the limit's window, this one included."""
    window = assistant.config.limits.messages_per_user.seconds
    # A backlog counts toward the time when it was sent, or catching up after an outage would look like a flood.
    sent_in = int(incoming.received // window) if assistant.clock() - incoming.received > window else "now"
    return await assistant.store.count(f"messages/{sent_in}/{person_id}", 1, window=window)


def refusal(turn: Turn, incoming: UserMessage, counted: int) -> str | None:
    """The reason, if the message is not even read. The person is told."""
    assistant, origin = turn.assistant, turn.origin
    entry, rate = assistant.settings.channels.get(origin.channel), assistant.config.limits.messages_per_user
    if counted > rate.count:
        reason = "rate_limited"
    elif origin.chat.shared and not (entry and entry.shared_chats):
        reason = "shared_chat"
    elif not turn.person.roles:
        reason = "no_role"
    elif incoming.too_long:
        reason = "too_long"
    elif not incoming.text.strip():
        reason = "unreadable"
    else:
        return None
    values = {"count": rate.count, "seconds": f"{rate.seconds:g}", "limit": f"{LONGEST_MESSAGE:,}"}
    turn.say(f"turn.{reason}", account=origin.account, channel=origin.channel, **values)
    turn.audit_security(reason)
    turn.intend(None, {}, 0.0, "failed")
    return reason


async def answer(turn: Turn, incoming: UserMessage) -> None:
    assistant, session = turn.assistant, turn.session
    asked = session.working.question
    if incoming.question_id and not (asked and asked.id == incoming.question_id):
        turn.say("turn.stale_choice")
        turn.intend(None, {}, 0.0, "failed")
        return
    if not incoming.question_id and await run_command(turn):
        return

    session.paging, session.unattended, session.proposed = None, 0, []
    decision = await turn.decide(turn.text)
    model_asked = _model_asked(turn)
    turn.follow_up(decision.continues or model_asked)
    await turn.matching(partial(_hear, turn))

    answers_question = asked and decision.continues and len(turn.text) <= _SHORT_ANSWER and decision.kind != "unknown"
    direct = decision.direct and assistant.config.intent.direct_answers and not (session.wary or model_asked)
    model_caller = None if direct or answers_question or incoming.question_id else turn.model_caller
    recall = Recall(turn)
    if not (model_caller and await _model_answers(turn, model_caller, decision, recall)):
        turn.brain = "direct" if direct else "matcher"
        session.working.question = None
        await _matcher_answers(turn, decision, recall)
    await recall.infer()


async def _matcher_answers(turn: Turn, decision: Decision, recall: Recall) -> None:
    """A question that no tool clearly answers may be about something remembered."""
    remembered = decision.kind in ("ask", "unknown") and not decision.continues and await recall.answer_question()
    if remembered and decision.confidence < turn.assistant.config.intent.threshold:
        turn.intend(None, {}, 1.0, "resolved")
    else:
        await answer_by_matcher(turn, decision)


async def _model_answers(turn: Turn, model_caller: ModelCaller, decision: Decision, recall: Recall) -> bool:
    offered = await turn.shortlist(turn.text)
    loop = ModelLoop(turn, model_caller, offered, opening=turn.text, remembered=await recall.for_model())
    turn.session.working.question = None
    turn.intend(decision.tool, decision.params, decision.confidence, "ask_user")
    try:
        await loop.run()
    except NoModelError as error:
        turn.messages.clear()
        turn.say(f"turn.{error.reason}", trace=turn.request.trace_id)
        return False
    turn.brain = "model"
    return True


def _hear(turn: Turn) -> None:
    turn.assistant.matcher.hear(turn.session.working, turn.text, turn.person)
    turn.scan(turn.text, "the message")


def _model_asked(turn: Turn) -> bool:
    """A model asks in its own words, so what follows may be a follow-up. A card's or the matcher's question is none."""
    session = turn.session
    if not (turn.model_caller and session.exchanges) or session.just_carded or session.working.question:
        return False
    last_paragraph = session.exchanges[-1].messages[-1]["content"].rpartition("\n\n")[2]
    return any(mark in last_paragraph for mark in "?？")
