"""Runs one stored call as a job of its own. A write starts at most once, whatever crashes."""

import asyncio
import time
from dataclasses import replace

from loguru import logger

from reachbot._calls.checkpoint import Admitted
from reachbot._calls.committing import hold, insist, until_unopposed
from reachbot._calls.confirming.approvals import ask_approvers, needs_of, unmet
from reachbot._calls.door import REFUSALS, Door, Outcome, refused
from reachbot._calls.execution.context import CallContext
from reachbot._calls.execution.executor import Write
from reachbot._calls.execution.outcome import Effects, Ending
from reachbot._calls.replies.post import Reply
from reachbot._calls.stored import ledger
from reachbot._calls.stored.closing import close
from reachbot._calls.stored.ledger import Call, Job
from reachbot._calls.stored.tasks import supervised
from reachbot._calls.stored.unknowns import keep_other_doubts, was_ruled_out
from reachbot._calls.workspace import Workspace
from reachbot._guard.guard import DeniedError
from reachbot._observe.spans import span
from reachbot._store.protocol import Claim, Commit, Finish, LeaseLostError, StoreDownError
from reachbot._types.phrases import say

_MOST_ATTEMPTS = 4
"""One more than a turn gets, so that a task outlives a turn that keeps crashing beside it."""
_LATE_RESULT_WAIT = 300.0


async def run_job(workspace: Workspace, claim: Claim) -> None:
    job = Job.model_validate_json(claim.payload)

    async def read_and_run() -> None:
        commit = Commit(fence=claim, outcome=Finish())
        if call := await ledger.load(workspace, job.call_id):
            trace = call.request.trace_id
            with logger.contextualize(trace=trace), span("job", tenant=workspace.name, trace=trace):
                await _Run(workspace, claim, commit, call).go(job)
        else:
            await insist(workspace.store, commit)

    # The requester can withdraw a queued call under our feet.
    await until_unopposed(read_and_run)


class _Run:
    def __init__(self, workspace: Workspace, claim: Claim, commit: Commit, call: Call) -> None:
        self._workspace = workspace
        self._claim = claim
        self._commit = commit
        self._call = call
        self._door = Door(workspace, call.request, commit)
        self._sent = False

    async def go(self, job: Job) -> None:
        call = self._call
        if job.late:
            if call.status == "unknown" or (job.late.status == "ok" and was_ruled_out(call)):
                preface = Reply(text=say("calls.late_result", call.request.language, code=call.code))
                await self._end(job.late, job.effects, preface=preface)
                await keep_other_doubts(self._workspace, self._commit, call)
        elif call.state == "started" and call.writes:
            await self._end(Ending.failure("unknown", "INTERRUPTED", tool=call.tool))
        elif call.state in ("queued", "started") and self._claim.attempt > _MOST_ATTEMPTS:
            await self._end(Ending.failure("error", "KEEPS_CRASHING", tool=call.tool))
        elif call.state in ("queued", "started") and (admitted := await self._judged_again()):
            return await self._execute(admitted)
        return await insist(self._workspace.store, self._commit)

    async def _judged_again(self) -> Admitted | None:
        """None if the call was refused, or sent for approval."""
        call, door = self._call, self._door
        try:
            tool = self._workspace.registry.get(call.tool)
            if not tool or (tool.definition, tool.writes, door.person.id) != (
                call.definition,
                call.writes,
                call.requester,
            ):
                raise DeniedError("CHANGED")
            admitted = door.checkpoint.admit(call.tool, call.arguments, companions=True)
            if (admitted.arguments, admitted.bound) != (call.arguments, call.bound):
                raise DeniedError("CHANGED")
            verdict = door.checkpoint.judge(admitted, await door.preview(admitted))
            if verdict.confirm and not call.confirmed:
                raise DeniedError("CHANGED")
            needs = needs_of(verdict.approvals)
            if not unmet(self._workspace, call, needs):
                return admitted
            ask_approvers(self._workspace, self._commit, call, needs)
        except REFUSALS as error:
            await self._end(refused(error))
        return None

    async def _execute(self, admitted: Admitted) -> None:
        workspace, call, tool = self._workspace, self._call, admitted.tool
        context, write = self._door.context(tool, call.id), Write(self._record_start)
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
            ledger.save(workspace, commit, call)
            await insist(workspace.store, commit)
            # From here on only the holder of this mailbox changes the call.
            call.version = None
        await hold(workspace.store, self._claim, workspace.config.server.lease)
        self._sent = True

    async def _end_surely(self, ending: Ending, effects: Effects, seconds: float) -> None:
        """If this replica stalled and another called the write unknown, the true ending follows as a late result."""
        try:
            await self._end(ending, effects, seconds=seconds)
            await insist(self._workspace.store, self._commit)
        except (LeaseLostError, StoreDownError):
            if self._call.writes and self._sent:  # A try that sent nothing says nothing of the other replica's.
                await self._report_late(ending, effects)
            raise

    async def _await_late_result(self, unfinished: "asyncio.Task[Ending]", context: CallContext) -> None:
        await asyncio.wait([unfinished], timeout=_LATE_RESULT_WAIT)
        if unfinished.done() and not unfinished.cancelled():
            await self._report_late(unfinished.result(), context.effects)

    async def _report_late(self, ending: Ending, effects: Effects) -> None:
        if ending.status != "unknown":
            commit = Commit(critical=True)
            ledger.enqueue(commit, self._call, Job(call_id=self._call.id, late=ending, effects=effects))
            await insist(self._workspace.store, commit)

    async def _end(
        self, ending: Ending, effects: Effects | None = None, *, seconds: float = 0.0, preface: Reply | None = None
    ) -> None:
        call, door = self._call, self._door
        outcome = Outcome(tool=call.tool, arguments=call.arguments, ending=ending, invocation_id=call.id)
        if tool := self._workspace.registry.get(call.tool):
            if effects and ending.status == "ok":
                await door.apply(tool, effects, outcome)
            await door.fall_back(tool, outcome)
        replies = door.replies(outcome)
        if call.background:
            preface = Reply(text=say("calls.task_ended", call.request.language, code=call.code))
        elif call.confirmed and not any(reply.words for reply in replies):
            preface = Reply(text=say("turn.nothing_to_report", call.request.language))
        if preface:
            replies[0] = replace(replies[0], text=f"{preface.text}\n\n{replies[0].text}")
        close(self._workspace, self._commit, call, ending, replies, seconds)
