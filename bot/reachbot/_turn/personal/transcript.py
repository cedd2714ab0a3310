"""Adding a turn to its session, and having the session compressed after the reply is on its way."""

from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from reachbot._audit.entries import Entry, audit
from reachbot._calls.queues import SummaryWritten, for_session
from reachbot._calls.store_retries import commit_with_retry
from reachbot._intent import steering
from reachbot._memory.compression import FULLEST, compress, due_for_compression, summary_room, summary_text
from reachbot._memory.session import Exchange, Session
from reachbot._model.tokens import estimate_tokens
from reachbot._observe.secrets import scrub
from reachbot._store.protocol import Claim, Commit, Enqueue, Finish
from reachbot._turn.assistant import Assistant
from reachbot._turn.model.caller import ModelCaller, NoModelError, Prompt
from reachbot._turn.personal.sensitive import conceal
from reachbot._turn.shown_results import forget_sensitive_results
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._types.origin import Origin
from reachbot._types.phrases import prompt

SUMMARIES = "summaries"
_KEPT_TEXT = 2000
_HEADROOM = 0.05
"""Of the window, for the next message: compression is asked for just before a prompt would reach its limit."""
_USUAL_OVERHEAD = 0.25
_PATIENCE = 120.0


class _SummaryRequest(BaseModel, frozen=True):
    origin: Origin
    trace_id: str
    session_id: str
    upto: int


def add_exchange(turn: Turn, opening: str, answer: TurnAnswer, action: str = "") -> None:
    # The model's own messages already hold the rows of a table that was shown beside its words.
    replies = [reply for reply in answer.replies if not (answer.model_messages and reply.tables)]
    shown = [reply.words for reply in replies if reply.words]
    messages: list[dict[str, Any]] = [
        {"role": "user", "content": scrub(opening[: max(_KEPT_TEXT, turn.assistant.window // 8)])},
        *answer.model_messages,
        {"role": "assistant", "content": scrub("\n\n".join(shown)[:_KEPT_TEXT]) or "Noted."},
    ]
    session = turn.session
    session.last_cards = [reply.card.id for reply in answer.replies if reply.card and reply.expires]
    session.just_carded = bool(session.last_cards)
    session.just_talked = answer.by == "model" and not answer.outcomes
    session.exchanges.append(Exchange.of(messages, action, steers=session.steered and bool(steering(opening))))
    conceal(turn, answer.outcomes)
    forget_sensitive_results(turn)
    _keep_within_window(turn)


def _keep_within_window(turn: Turn) -> None:
    session, assistant, window = turn.session, turn.assistant, turn.assistant.window
    overhead = (turn.model_caller and turn.model_caller.prompt_overhead) or min(window * _USUAL_OVERHEAD, 3000)
    room = max(window * (FULLEST - _HEADROOM) - overhead, window * 0.1)
    overflowed = turn.model_caller is not None and turn.model_caller.overflowed
    if not (count := due_for_compression(session, min(room, session.tokens) if overflowed else room)):
        return
    if assistant.models is None or overflowed or session.tokens > window:
        compress(session, count, window)
    elif assistant.clock() > session.summary_asked_at + _PATIENCE:
        session.summary_asked_at = assistant.clock()
        request = _SummaryRequest(
            origin=turn.origin, trace_id=turn.request.trace_id, session_id=session.id, upto=session.compressed + count
        )
        turn.commit.enqueues.append(Enqueue(turn.origin.queue(SUMMARIES), session.id, request.model_dump_json()))


async def write_summary(assistant: Assistant, claim: Claim) -> None:
    """A job beside the session's turns, which get its result as one more input. If no model helps, the rule does."""
    request = _SummaryRequest.model_validate_json(claim.payload)
    person = assistant.directory.identify(request.origin)
    commit = Commit(fence=claim, outcome=Finish())
    session = await Session.load(assistant.store, person.id, request.origin)
    if session and session.id == request.session_id and request.upto > session.compressed:
        story = ""
        if assistant.models:
            model_caller = ModelCaller(assistant, assistant.models, person.id)
            story = await _story(model_caller, session, request.upto - session.compressed)
            entry = Entry(
                kind="turn",
                status="resolved" if story else "failed",
                trace_id=request.trace_id,
                user=person.id,
                channel=request.origin.channel,
                detail={"brain": "summary", "session": session.id, **model_caller.spend},
            )
            audit(commit, entry)
        commit.enqueues.append(for_session(SummaryWritten(**dict(request), summary=story)))
    await commit_with_retry(assistant.store, commit)


def apply_summary(session: Session, summarized: SummaryWritten, window: int) -> None:
    if session.id == summarized.session_id and summarized.upto > session.compressed:
        compress(session, summarized.upto - session.compressed, window, summarized.summary or None)


async def _story(model_caller: ModelCaller, session: Session, count: int) -> str:
    """A summary goes into the system message, so one that tries to steer is dropped."""
    try:
        story = (await model_caller.ask(lambda window: _prompt(session, count, window), light=True)).text
    except NoModelError:
        return ""
    return "" if steering(story) else story


def _prompt(session: Session, count: int, window: int) -> Prompt:
    lines = [
        f"{message['role']}: {message.get('content') or to_json(message.get('tool_calls')).decode()}"
        for exchange in session.exchanges[:count]
        if not exchange.steers
        for message in exchange.messages
    ]
    instructions = {"role": "system", "content": prompt("summary").format(words=summary_room(window) // 4)}
    while True:
        messages = [
            instructions,
            {"role": "user", "content": "\n".join([summary_text(session.summary), *lines]).strip()},
        ]
        if (tokens := estimate_tokens(messages)) <= window * FULLEST or not lines:
            return Prompt(messages, (), tokens)
        lines = lines[len(lines) // 4 + 1 :]
