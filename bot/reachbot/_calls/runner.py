"""Runs one stored call as a job of its own. A write starts at most once, whatever crashes."""

import asyncio
import time
from dataclasses import replace

from loguru import logger

from reachbot._calls.authorizer import AdmittedCall
from reachbot._calls.commits import commit_with_retry, confirm_lease, retry_on_conflict
from reachbot._calls.execution.context import CallContext
from reachbot._calls.execution.executor import Write
from reachbot._calls.execution.tool_result import Effects, ToolResult
from reachbot._calls.replies.notifier import Reply
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.approvals import ask_approvers, needs_of, unmet
from reachbot._calls.requests.closing import close
from reachbot._calls.requests.lifecycle import CallJob, StoredCall
from reachbot._calls.requests.tasks import supervised
from reachbot._calls.requests.unknowns import keep_other_doubts, was_ruled_out
from reachbot._calls.tool_dispatcher import REFUSALS, CallOutcome, ToolDispatcher, refused
from reachbot._calls.workspace import Workspace
from reachbot._guard.guard import DeniedError
from reachbot._observe.spans import span
from reachbot._store.protocol import Claim, Commit, Finish, LeaseLostError, StoreDownError
from reachbot._types.phrases import say

_MOST_ATTEMPTS = 4
"""One more than a turn gets, so that a task outlives a turn that keeps crashing beside it."""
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

    async def go(self, job: CallJob) -> None:
        call = self._call
        if job.late:
            if call.status == "unknown" or (job.late.status == "ok" and was_ruled_out(call)):
                preface = Reply(text=say("calls.late_result", call.request.language, code=call.code))
                await self._end(job.late, job.effects, preface=preface)
                await keep_other_doubts(self._workspace, self._commit, call)
        elif call.state == "started" and call.writes:
            await self._end(ToolResult.failure("unknown", "INTERRUPTED", tool=call.tool))
        elif call.state in ("queued", "started") and self._claim.attempt > _MOST_ATTEMPTS:
            await self._end(ToolResult.failure("error", "KEEPS_CRASHING", tool=call.tool))
        elif call.state in ("queued", "started") and (admitted := await self._judged_again()):
            return await self._execute(admitted)
        return await commit_with_retry(self._workspace.store, self._commit)

    async def _judged_again(self) -> AdmittedCall | None:
        """None if the call was refused, or sent for approval."""
        call, dispatcher = self._call, self._dispatcher
        try:
            tool = self._workspace.registry.get(call.tool)
            if not tool or (tool.definition, tool.writes, dispatcher.person.id) != (
                call.definition,
                call.writes,
                call.requester,
            ):
                raise DeniedError("CHANGED")
            admitted = dispatcher.authorizer.admit(call.tool, call.arguments, companions=True)
            if (admitted.arguments, admitted.bound) != (call.arguments, call.bound):
                raise DeniedError("CHANGED")
            verdict = dispatcher.authorizer.judge(admitted, await dispatcher.preview(admitted))
            if verdict.confirm and not call.confirmed:
                raise DeniedError("CHANGED")
            needs = needs_of(verdict.approvals)
            if not unmet(self._workspace, call, needs):
                return admitted
            ask_approvers(self._workspace, self._commit, call, needs)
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
            call.state = "started"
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
            lifecycle.enqueue(commit, self._call, CallJob(call_id=self._call.id, late=ending, effects=effects))
            await commit_with_retry(self._workspace.store, commit)

    async def _end(
        self, ending: ToolResult, effects: Effects | None = None, *, seconds: float = 0.0, preface: Reply | None = None
    ) -> None:
        call, dispatcher = self._call, self._dispatcher
        outcome = CallOutcome(tool=call.tool, arguments=call.arguments, ending=ending, invocation_id=call.id)
        if tool := self._workspace.registry.get(call.tool):
            if effects and ending.status == "ok":
                await dispatcher.apply(tool, effects, outcome)
            await dispatcher.fall_back(tool, outcome)
        replies = dispatcher.replies(outcome)
        if call.background:
            preface = Reply(text=say("calls.task_ended", call.request.language, code=call.code))
        elif call.confirmed and not any(reply.words for reply in replies):
            preface = Reply(text=say("turn.nothing_to_report", call.request.language))
        if preface:
            replies[0] = replace(replies[0], text=f"{preface.text}\n\n{replies[0].text}")
        close(self._workspace, self._commit, call, ending, replies, seconds)
