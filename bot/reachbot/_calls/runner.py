"""Runs one stored call as a job of its own. A write starts at most once, whatever crashes."""

import asyncio
import time

from loguru import logger
from pydantic import JsonValue

from reachbot._audit.entries import MASK
from reachbot._calls.authorizer import AdmittedCall
from reachbot._calls.execution.executor import Write
from reachbot._calls.execution.tool_result import Effects, ToolResult
from reachbot._calls.hiding import visible
from reachbot._calls.last_check import LastCheck
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.plans.items import check_item
from reachbot._calls.presenter import Presenter
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.closing import close
from reachbot._calls.requests.history import mark_undone, record_action
from reachbot._calls.requests.lifecycle import CallJob, StoredCall
from reachbot._calls.requests.proposals import JudgedCall
from reachbot._calls.requests.tasks import supervised
from reachbot._calls.requests.unknowns import keep_other_doubts, was_ruled_out
from reachbot._calls.store_retries import commit_with_retry, confirm_lease, retry_on_conflict
from reachbot._calls.tool_context import CallContext
from reachbot._calls.tool_dispatcher import REFUSALS, ToolDispatcher, refused
from reachbot._calls.workspace import Workspace
from reachbot._observe.spans import span
from reachbot._store.protocol import Claim, Commit, Finish, LeaseLostError, StoreDownError
from reachbot._types.phrases import say

_LATE_RESULT_WAIT = 300.0


async def run_job(workspace: Workspace, claim: Claim) -> None:
    job = CallJob.model_validate_json(claim.payload)

    async def read_and_run() -> None:
        commit = Commit(fence=claim, outcome=Finish())
        if call := await lifecycle.load(workspace, job.call_id):
            trace = call.request.trace_id
            with logger.contextualize(trace=trace), span("job", tenant=workspace.name, trace=trace):
                await _CallRun(workspace, claim, commit, call).go(job)
        else:
            await commit_with_retry(workspace.store, commit)

    # The requester can withdraw a queued call under our feet.
    await retry_on_conflict(read_and_run)


class _CallRun:
    def __init__(self, workspace: Workspace, claim: Claim, commit: Commit, call: StoredCall) -> None:
        self._workspace = workspace
        self._claim = claim
        self._commit = commit
        self._call = call
        self._dispatcher = ToolDispatcher(workspace, call.request, commit)
        self._sent = False
        self._preview: JsonValue = None

    async def go(self, job: CallJob) -> None:
        call = self._call
        if job.late:
            if call.status == "unknown" or (job.late.status == "ok" and was_ruled_out(call)):
                self._preview = job.preview
                await self._end(job.late, job.effects, preface="calls.late_result")
                await keep_other_doubts(self._workspace, self._commit, call)
        elif call.state == "started" and call.writes:
            await self._end(ToolResult.failure("unknown", "INTERRUPTED", tool=call.tool))
        elif lifecycle.can(call, "finish") and self._claim.attempt > lifecycle.MOST_ATTEMPTS:
            await self._end(ToolResult.failure("error", "KEEPS_CRASHING", tool=call.tool))
        elif lifecycle.can(call, "finish") and (judged := await self._checked()):
            self._preview = judged.preview
            return await self._execute(judged.admitted)
        return await commit_with_retry(self._workspace.store, self._commit)

    async def _checked(self) -> JudgedCall | None:
        try:
            if not self._call.plan_id:
                return await LastCheck(self._dispatcher, self._call).passed()
            if isinstance(checked := await check_item(self._dispatcher, self._call), JudgedCall):
                return checked
            await self._end(checked)
        except REFUSALS as error:
            await self._end(refused(error))
        return None

    async def _execute(self, admitted: AdmittedCall) -> None:
        workspace, call, tool = self._workspace, self._call, admitted.tool
        context, write = self._dispatcher.context(admitted, call.id), Write(self._record_start)
        context.may_send = tool.writes
        started = time.perf_counter()
        try:
            with span("tool", tool=tool.name):
                running = workspace.executor.run(tool, context, admitted.arguments, write)
                ending = await (
                    supervised(workspace, self._claim, call, context, running) if tool.background else running
                )
            await self._end_surely(ending, context.effects, time.perf_counter() - started)
            if write.unfinished and ending.status == "unknown" and ending.code != "STOPPED":
                await self._await_late_result(write.unfinished, context)
        finally:
            if write.unfinished:
                write.unfinished.cancel()

    async def _record_start(self) -> None:
        workspace, call = self._workspace, self._call
        if call.state == "queued":
            commit = Commit(fence=self._claim)
            lifecycle.advance(commit, call, "start")
            mark_undone(workspace, commit, call, undone=True)
            lifecycle.save(workspace, commit, call)
            await commit_with_retry(workspace.store, commit)
            # From here on only the holder of this mailbox changes the call.
            call.version = None
        await confirm_lease(workspace.store, self._claim, workspace.config.server.lease)
        self._sent = True

    async def _end_surely(self, ending: ToolResult, effects: Effects, seconds: float) -> None:
        """If this replica stalled and another called the write unknown, the true ending follows as a late result."""
        try:
            await self._end(ending, effects, seconds=seconds)
            await commit_with_retry(self._workspace.store, self._commit)
        except (LeaseLostError, StoreDownError):
            if self._call.writes and self._sent:  # A try that sent nothing says nothing of the other replica's.
                await self._report_late(ending, effects)
            raise

    async def _await_late_result(self, unfinished: "asyncio.Task[ToolResult]", context: CallContext) -> None:
        await asyncio.wait([unfinished], timeout=_LATE_RESULT_WAIT)
        if unfinished.done() and not unfinished.cancelled():
            await self._report_late(unfinished.result(), context.effects)

    async def _report_late(self, ending: ToolResult, effects: Effects) -> None:
        if ending.status != "unknown":
            commit = Commit(critical=True)
            lifecycle.enqueue(
                commit, self._call, CallJob(call_id=self._call.id, late=ending, effects=effects, preview=self._preview)
            )
            await commit_with_retry(self._workspace.store, commit)

    async def _end(
        self, ending: ToolResult, effects: Effects | None = None, *, seconds: float = 0.0, preface: str = ""
    ) -> None:
        workspace, call, dispatcher = self._workspace, self._call, self._dispatcher
        tool = workspace.registry.get(call.tool)
        if call.writes and ending.status == "ok":
            record_action(workspace, self._commit, call, dispatcher.person, self._preview, ending.result)
        elif call.state != "queued" and ending.status != "unknown":
            mark_undone(workspace, self._commit, call, undone=False)
        ending = visible(tool, ending, workspace.guard.hidden_from(tool, dispatcher.person) if tool else ())
        shown = {name: MASK if name in call.concealed else value for name, value in call.arguments.items()}
        outcome = CallOutcome(tool=call.tool, arguments=shown, ending=ending, invocation_id=call.id)
        if tool:
            if effects and ending.status == "ok":
                await dispatcher.apply(tool, effects, outcome)
            if not (call.plan_id or call.undoes):  # A fallback's card is no part of what was agreed to.
                await dispatcher.fall_back(tool, outcome)
        replies = (await Presenter(workspace, call.request).present(outcome)).replies
        if call.background and not call.plan_id:
            preface = "calls.task_ended"
        elif call.confirmed and all(reply.is_empty for reply in replies):
            preface = "turn.nothing_to_report"
        if preface:
            replies[0] = replies[0].after(say(preface, call.request.language, code=call.code))
        close(workspace, self._commit, call, "correct" if call.ending else "finish", ending, replies, seconds)
