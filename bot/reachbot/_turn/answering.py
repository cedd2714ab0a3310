"""Who answers a message: a refusal, a chat command, the dispatcher on what was understood with no model, or a model."""

from dataclasses import replace

from reachbot._calls.queues import UserMessage
from reachbot._calls.replies.reply import Reply
from reachbot._intent import Decision
from reachbot._turn import model_choice
from reachbot._turn.assistant import Assistant
from reachbot._turn.attachments import file_arguments, keep_attachments, pictures, unused
from reachbot._turn.bulk.template import PlanDecision
from reachbot._turn.candidates import with_candidates
from reachbot._turn.commands import run_command
from reachbot._turn.commands.editing import too_late_to_edit, void_what_was_edited
from reachbot._turn.commands.hand_overs import with_a_way_out
from reachbot._turn.commands.memories import listed_notes
from reachbot._turn.documents import clearly_answered, look_in_documents, or_from_documents, quote_documents
from reachbot._turn.forms.answering import answer_form, can_fill_in, offer_form
from reachbot._turn.intake import LONGEST_MESSAGE
from reachbot._turn.intent_dispatcher import IntentDispatcher, ask
from reachbot._turn.model.caller import ModelCaller, NoModelError
from reachbot._turn.model.loop import ModelLoop
from reachbot._turn.personal.sensitive import sensitive_values
from reachbot._turn.steering_checks import audit_security, scan
from reachbot._turn.turn import AnsweredBy, Turn, TurnAnswer
from reachbot._turn.understanding import understand
from reachbot._types.context import ToolError
from reachbot._types.phrases import prompt
from reachbot._types.text import escape_markdown, localize

_SHORT_ANSWER = 40
_QUOTED = 2000


async def count_message(assistant: Assistant, person_id: str, incoming: UserMessage) -> int:
    """How many the person has sent in the limit's window, this one included."""
    window = assistant.config.limits.messages_per_user.seconds
    # A backlog counts toward the time when it was sent, or catching up after an outage would look like a flood.
    sent_in = int(incoming.received // window) if assistant.clock() - incoming.received > window else "now"
    return await assistant.store.count(f"messages/{sent_in}/{person_id}", 1, window=window)


def refusal(turn: Turn, incoming: UserMessage, counted: int) -> str | None:
    """The reason, if the message is not even read."""
    entry = turn.assistant.settings.channels.get(turn.origin.channel)
    if counted > turn.assistant.config.limits.messages_per_user.count:
        return "rate_limited"
    if turn.origin.chat.shared and not (entry and entry.shared_chats):
        return "shared_chat"
    if not turn.person.roles:
        return "no_role"
    if incoming.too_long:
        return "too_long"
    return None if turn.text or turn.quote or turn.attachments or incoming.form else "unreadable"


def refuse(turn: Turn, reason: str) -> TurnAnswer:
    rate, origin = turn.assistant.config.limits.messages_per_user, turn.origin
    audit_security(turn, reason)
    values = {"count": rate.count, "seconds": f"{rate.seconds:g}", "limit": f"{LONGEST_MESSAGE:,}"}
    return turn.fails(f"turn.{reason}", account=origin.account, channel=origin.channel, **values)


async def answer(turn: Turn, incoming: UserMessage) -> TurnAnswer:
    asked = turn.session.working.question
    if incoming.question_id and not (asked and asked.id == incoming.question_id):
        return turn.fails("turn.stale_choice")
    if incoming.form:
        return await answer_form(turn, incoming.form)
    if turn.quote:
        await _hear_quote(turn)
    try:
        if turn.attachments:
            await keep_attachments(turn)
        if turn.model_caller:
            turn.model_caller.pictures = await pictures(turn)
    except ToolError as error:
        return turn.fails("turn.plainly", text=localize(error.message, turn.language))
    waits_for_a_file = asked and turn.session.files and asked.argument
    if not (turn.text or waits_for_a_file or (turn.model_caller and turn.model_caller.pictures)):
        return _with_no_words(turn)
    answered = None if incoming.question_id else await run_command(turn)
    answered = answered or await _answer_request(turn, clicked=incoming.question_id is not None)
    await void_what_was_edited(turn, answered)
    return answered.after(*unused(turn))


def _with_no_words(turn: Turn) -> TurnAnswer:
    if files := turn.session.files if turn.attachments else None:
        return turn.says("plans.got_file", name=", ".join(each.name for each in files))
    return turn.says("turn.what_about_the_quote") if turn.quote else turn.fails("turn.unreadable")


async def _answer_request(turn: Turn, *, clicked: bool) -> TurnAnswer:
    assistant, session, asked = turn.assistant, turn.session, turn.session.working.question
    session.unattended, session.proposed, session.about_schedules = 0, [], False
    decision = await understand(turn, turn.text)
    if too_late := await too_late_to_edit(turn, decision, asked):
        return too_late
    model_asked = _model_asked(turn)
    turn = turn.as_request(continues=decision.continues or model_asked)
    await assistant.matching(lambda: assistant.matcher.hear(session.working, turn.text, turn.person), turn.text)
    scan(turn, turn.text, "the message")
    answers_question = asked and decision.continues and len(turn.text) <= _SHORT_ANSWER and decision.kind != "unknown"
    direct = (
        model_choice.needs_no_model(turn, decision)
        and assistant.config.intent.direct_answers
        and not (session.wary or model_asked)
    )
    has_form = can_fill_in(turn, decision)
    needs_eyes = turn.model_caller and turn.model_caller.pictures and not _takes_the_file(turn, decision)
    direct = (direct or has_form or isinstance(decision, PlanDecision)) and not needs_eyes
    by: AnsweredBy = "direct" if direct else "matcher"
    if direct or answers_question or clicked or not turn.model_caller:
        answered = await _act_on(turn, decision, by)
    elif not (model_asked or needs_eyes) and (question := await clearly_answered(turn, decision)):
        answered = await quote_documents(turn, question, "direct")
    else:
        try:
            answered = await _ask_the_model(
                turn, turn.model_caller, model_choice.unsure(turn, decision) if model_asked else decision
            )
        except NoModelError as error:
            excuse = turn.line(f"turn.{error.reason}", trace=turn.request.trace_id)
            answered = (await _act_on(turn, decision, by)).after(excuse)
    if not (session.steered or sensitive_values(turn, answered.outcomes)):
        await turn.recall.infer(turn.text, session.id)
    return await with_a_way_out(turn, answered)


async def _act_on(turn: Turn, decision: Decision, by: AnsweredBy) -> TurnAnswer:
    turn.session.working.question = decision.question if decision.kind == "tell" else None
    if isinstance(decision, PlanDecision):
        planned = await IntentDispatcher(turn).plan(decision.intents, by, decision.left_out)
        return planned.after(Reply.of(escape_markdown(decision.text)))
    if can_fill_in(turn, decision):
        return offer_form(turn, decision, by)
    if decision.kind == "act":
        answered = await IntentDispatcher(turn).dispatch(decision.intents, by)
        return answered.after(Reply.of(escape_markdown(decision.text)))  # It names any words that were left out.
    if decision.kind == "tell":
        intent = turn.intent(decision.tool, decision.params, decision.confidence, "resolved")
        return TurnAnswer(replies=(Reply.of(escape_markdown(decision.text)),), intent=intent, by=by)
    # A question that no tool clearly answers may be about something remembered.
    sure = decision.confidence >= turn.assistant.config.intent.threshold
    notes = [] if decision.continues else await turn.recall.asked_about(turn.text)
    remembered = listed_notes(turn, "memory.found", notes).replies if notes else ()
    look = await look_in_documents(turn, decision, rival=bool(remembered))
    if look.intent:
        return (await quote_documents(turn, look.intent, by)).after(*remembered)
    if remembered and not sure:
        return TurnAnswer(replies=remembered, by=by)
    decision = await with_candidates(turn, decision)
    return replace(ask(turn, decision, by), understood=decision.kind == "ask" and sure).after(
        *remembered, *look.nothing
    )


async def _ask_the_model(turn: Turn, caller: ModelCaller, guess: Decision) -> TurnAnswer:
    """Raises `NoModelError`."""
    quoted = prompt("quote").format(quote=turn.quote[:_QUOTED].replace("<", "‹")) if turn.quote else ""
    offered, remembered = await model_choice.tools_to_offer(turn, guess), await turn.recall.for_model(turn.text)
    if model_choice.is_simple(turn, guess):
        caller.start_light()
    loop = ModelLoop(turn, caller, offered, opening=f"{quoted}\n\n{turn.text}".strip(), remembered=remembered)
    turn.session.working.question = None
    return await or_from_documents(turn, guess, await loop.run(guess))


async def _hear_quote(turn: Turn) -> None:
    """ "This one" now means what the quoted message is about, and nothing earlier."""
    working, quote = turn.session.working, turn.quote[:_QUOTED]
    await turn.assistant.matching(lambda: turn.assistant.matcher.hear_quote(working, quote), quote)
    scan(turn, quote, "a quoted message")


def _takes_the_file(turn: Turn, decision: Decision) -> bool:
    tool = turn.assistant.registry.get(decision.tool or "")
    return decision.kind == "act" and tool is not None and bool(file_arguments(tool))


def _model_asked(turn: Turn) -> bool:
    """A model asks in its own words, so what follows may be a follow-up. A card's or the matcher's question is none."""
    session = turn.session
    if not (turn.model_caller and session.exchanges) or session.just_carded or session.working.question:
        return False
    last_paragraph = session.exchanges[-1].messages[-1]["content"].rpartition("\n\n")[2]
    return any(mark in last_paragraph for mark in "?？")
