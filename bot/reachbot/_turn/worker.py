"""Handles one input of one session. It ends in one commit, so a turn that crashed is simply run again."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial

from loguru import logger
from pydantic_core import to_json

from reachbot._audit.entries import audit
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.queues import SESSION_INPUT, CallEnded, SessionInput, UserMessage
from reachbot._calls.replies.excerpts import Excerpt
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import merged
from reachbot._calls.requests.lifecycle import PLAN
from reachbot._calls.scheduled.scheduling import CREATE_SCHEDULE
from reachbot._calls.store_retries import commit_with_retry, finish_job
from reachbot._calls.workspace import RequestContext
from reachbot._memory.notebook import Notebook
from reachbot._memory.session import Session
from reachbot._observe.logs import request_log
from reachbot._observe.spans import span
from reachbot._store.protocol import (
    Claim,
    Commit,
    ConflictError,
    Finish,
    LeaseLostError,
    Put,
    StoreDownError,
    TenantStore,
)
from reachbot._turn.answering import answer, count_message, refusal, refuse
from reachbot._turn.assistant import Assistant
from reachbot._turn.attachments import with_recordings_heard
from reachbot._turn.explanations import keep_explanation
from reachbot._turn.finishing import finish, turn_entry
from reachbot._turn.language import language_of
from reachbot._turn.model.caller import NoModelError
from reachbot._turn.model.loop import ModelLoop
from reachbot._turn.personal.recall import notebook_for_model
from reachbot._turn.personal.sensitive import fit_to_keep
from reachbot._turn.personal.transcript import add_exchange, apply_summary
from reachbot._turn.shown_results import keep_result
from reachbot._turn.steering_checks import scan
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._types.digest import digest
from reachbot._types.phrases import prompt

_LAST_ATTEMPT = 3
_LAST_TRY_LIFE = 86400.0


class Retries:
    """A crash takes every turn in the process with it, so a last try runs apart from all that crashed before."""

    def __init__(self) -> None:
        self._gate = asyncio.Lock()
        self._running = 0
        self._idle = asyncio.Event()

    @asynccontextmanager
    async def together(self) -> AsyncIterator[None]:
        async with self._gate:
            self._running += 1
            self._idle.clear()
        try:
            yield
        finally:
            self._running -= 1
            if not self._running:
                self._idle.set()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        async with self._gate:
            if self._running:
                await self._idle.wait()
            yield


async def run_turn(assistant: Assistant, claim: Claim, item: SessionInput, retries: Retries) -> None:
    with logger.contextualize(trace=item.trace_id), span("turn", tenant=assistant.name, trace=item.trace_id):
        if claim.attempt < _LAST_ATTEMPT:
            async with retries.together() if claim.attempt > 1 else nullcontext():
                return await _guarded(assistant, claim, item)
        async with retries.alone():
            if await _begin_last_try(assistant.store, claim):
                return await _guarded(assistant, claim, item)
        # Those that it took down go first, for the session's next message may well be the same again.
        async with retries.alone():
            request_log.error("this turn stopped its worker three times, and is set aside")
            return await _fail(assistant, claim, item, "set_aside")


def parse(claim: Claim) -> SessionInput:
    return SESSION_INPUT.validate_json(claim.payload)


async def _begin_last_try(store: TenantStore, claim: Claim) -> bool:
    """False if it has had one. A try that was handed back keeps its number, and so does not count."""
    key = f"last-try/{digest(claim.payload)}"
    if record := await store.get(key):
        return int(record.value) == claim.attempt
    await commit_with_retry(store, Commit(fence=claim, puts=[Put(key, str(claim.attempt), _LAST_TRY_LIFE)]))
    return True


async def _guarded(assistant: Assistant, claim: Claim, item: SessionInput) -> None:
    try:
        await finish_job(assistant.store, claim, partial(_take, assistant, item))
    except (StoreDownError, LeaseLostError, ConflictError):
        raise
    except Exception:  # noqa: BLE001 - the worker's boundary: whatever broke, the person gets an answer
        request_log.exception("the turn failed")
        await _fail(assistant, claim, item, "crashed")


async def _take(assistant: Assistant, item: SessionInput, commit: Commit) -> None:
    person = assistant.directory.identify(item.origin)
    if isinstance(item, UserMessage):
        session = await _take_message(assistant, commit, person.id, item)
    elif session := await Session.load(assistant.store, person.id, item.origin):
        if isinstance(item, CallEnded):
            await _take_news(_turn_for(assistant, commit, session, item), item)
        else:
            apply_summary(session, item, assistant.window)
    if session:
        commit.puts.append(session.put(person.id, item.origin, assistant.settings.retention.sessions))


async def _take_message(assistant: Assistant, commit: Commit, person_id: str, incoming: UserMessage) -> Session | None:
    """The session to store, unless the message was refused."""
    session, counted, notebook = await asyncio.gather(  # Together they are one trip to the store.
        Session.load(assistant.store, person_id, incoming.origin),
        count_message(assistant, person_id, incoming),
        notebook_for_model(assistant, person_id, incoming.origin),
    )
    turn = _turn_for(assistant, commit, session or Session.new(assistant.name), incoming, notebook)
    if refused := refusal(turn, incoming, counted):
        finish(turn, incoming, refuse(turn, refused), refused)
        return None
    turn, heard = await with_recordings_heard(turn)
    answered = (await answer(turn, incoming)).after(*heard)
    await keep_explanation(turn, answered)
    if answered.resets:
        turn = replace(turn, session=Session.new(assistant.name))
    turn.session.language = turn.language
    if answered.by != "command":
        add_exchange(turn, turn.text, answered)
    finish(turn, incoming, answered)
    return turn.session


async def _fail(assistant: Assistant, claim: Claim, item: SessionInput, reason: str) -> None:
    commit = Commit(fence=claim, outcome=Finish())
    if isinstance(item, UserMessage):
        turn = _turn_for(assistant, commit, Session.new(assistant.name), item)
        finish(turn, item, turn.fails(f"turn.{reason}", trace=item.trace_id), reason)
    elif isinstance(item, CallEnded) and item.resume:
        turn = _turn_for(assistant, commit, Session.new(assistant.name), item)
        told = turn.line("turn.cannot_go_on", trace=item.trace_id)
        Notifier(assistant, commit, item.trace_id).send(item.origin, turn.language, [told])
    await commit_with_retry(assistant.store, commit)


def _turn_for(
    assistant: Assistant,
    commit: Commit,
    session: Session,
    item: UserMessage | CallEnded,
    notebook: Notebook | None = None,
) -> Turn:
    language = session.language or assistant.directory.identify(item.origin).language
    text = item.text.strip() if isinstance(item, UserMessage) else item.request
    if isinstance(item, UserMessage) and not (item.question_id or item.form):
        language = language_of(text, language, answering=session.working.question is not None)
    request = RequestContext(origin=item.origin, language=language, text=text, trace_id=item.trace_id, hops=item.hops)
    turn = Turn.begin(assistant, commit, session, request, notebook)
    if isinstance(item, CallEnded):
        return turn
    return replace(turn, quote=item.quote, attachments=item.attachments, plans=item.plans)


async def _take_news(turn: Turn, news: CallEnded) -> None:
    """The outcome of a call joins the transcript, and the model goes on from it if it said that it would."""
    session, matcher, done = turn.session, turn.assistant.matcher, digest(news.tool, news.arguments)
    news = fit_to_keep(turn, news)
    turn = replace(turn, text=news.request, request=replace(turn.request, text=news.request))
    action = f"{news.tool} {to_json(news.arguments).decode()}: {news.status}"
    details = news.message or to_json(Excerpt.of(news.result).value).decode()
    opening = prompt("outcome").format(action=action, details=details)
    scan(turn, details, f"the result of {news.tool}")
    if news.tool == PLAN and news.result:
        session.last_plan = news.call_id
    if news.status == "ok":
        session.about_schedules = news.tool == CREATE_SCHEDULE
    if news.status == "ok" and news.tool in turn.allowed and not turn.assistant.registry[news.tool].reads_through:
        matcher.observe(session.working, news.tool, news.arguments, news.result, news.shown)
        ending = ToolResult(status="ok", result=news.result)
        keep_result(turn, CallOutcome(tool=news.tool, arguments=news.arguments, ending=ending), news.arguments)
    answered = TurnAnswer()
    if news.resume and turn.model_caller and turn.person.roles:
        offered, remembered = await turn.shortlist(turn.text), await turn.recall.for_model(turn.text)
        loop = ModelLoop(turn, turn.model_caller, offered, opening=opening, remembered=remembered, done_already=done)
        try:
            answered = await loop.run()
        except NoModelError:
            answered = replace(turn.fails("turn.cannot_go_on", trace=news.trace_id), by="model")
        Notifier(turn.assistant, turn.commit, news.trace_id).send(turn.origin, turn.language, merged(answered.replies))
        audit(turn.commit, turn_entry(turn, answered))
    add_exchange(turn, opening, answered, action)
