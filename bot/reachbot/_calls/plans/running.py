"""The job of a confirmed plan. It hands each item to the runner as a request of its own, and never makes a call itself.

It works in slices of a few seconds, and its place is kept with the job, so after a crash or a stop any replica goes on.
An item's record is made only if it is absent, which is why no item runs twice.
"""

import asyncio
import time
from contextlib import suppress

from loguru import logger

from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.plans.items import NEEDS_APPROVAL
from reachbot._calls.plans.judging import MOST_AT_ONCE
from reachbot._calls.plans.starting import start_plan
from reachbot._calls.plans.summary import finish_plan, item_request
from reachbot._calls.queues import CALLS, SET_ASIDE_PREFIX
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.closing import close
from reachbot._calls.requests.lifecycle import MOST_ATTEMPTS, CallJob, PlanItem, StoredCall
from reachbot._calls.requests.tasks import is_to_stop, progress_key
from reachbot._calls.store_retries import commit_with_retry, retry_on_conflict
from reachbot._calls.tool_dispatcher import ToolDispatcher
from reachbot._calls.workspace import Workspace
from reachbot._store.protocol import Claim, Commit, Finish, Postpone, Put
from reachbot._types.phrases import in_each_language, plain, say

WAITING, RUNNING, DONE, NOT_DONE, HELD = "-", "r", "k", "x", "h"
"""An item's letter. One that is `HELD` has come to need an approval."""
_SLICE = 2.0
_QUIET_SECONDS = 15.0


async def run_plan(workspace: Workspace, claim: Claim) -> None:
    job = CallJob.model_validate_json(claim.payload)

    async def once() -> None:
        commit = Commit(fence=claim, outcome=Finish())
        if plan := await lifecycle.load(workspace, job.call_id):
            with logger.contextualize(trace=plan.request.trace_id):
                await _step(ToolDispatcher(workspace, plan.request, commit), claim, plan, job)
        await commit_with_retry(workspace.store, commit)

    await retry_on_conflict(once)


async def _step(dispatcher: ToolDispatcher, claim: Claim, plan: StoredCall, job: CallJob) -> None:
    workspace, commit = dispatcher.workspace, dispatcher.commit
    if claim.attempt > MOST_ATTEMPTS and lifecycle.can(plan, "finish"):
        told = Reply.of(say("plans.given_up", plan.request.language, code=plan.code))
        close(workspace, commit, plan, "finish", ToolResult.failure("error", "KEEPS_CRASHING", tool=plan.tool), [told])
    elif lifecycle.can(plan, "start"):
        await start_plan(dispatcher, plan)
        if plan.state == "started":
            begun = job.model_copy(update={"progress": WAITING * len(plan.items), "told_at": workspace.clock()})
            commit.outcome = Postpone(begun.model_dump_json())
    elif plan.state == "started" and job.progress:
        run = _PlanSlice(workspace, claim, plan, job.progress)
        if await run.work():
            await finish_plan(dispatcher, plan, stopped=run.stopped)
        else:
            job = _with_progress(workspace, commit, plan, job, "".join(run.letters))
            commit.outcome = Postpone(job.model_dump_json(), time.time() + _SLICE if run.waits_for_a_rate else 0.0)


def _with_progress(workspace: Workspace, commit: Commit, plan: StoredCall, job: CallJob, letters: str) -> CallJob:
    request, now, ended = plan.request, workspace.clock(), letters.count(DONE) + letters.count(NOT_DONE)
    text = plain("plans.progress", request.language, done=f"{ended:,}", count=f"{len(letters):,}")
    commit.puts.append(Put(progress_key(plan), text, workspace.settings.retention.results))
    if letters == job.progress or now < job.told_at + _QUIET_SECONDS:
        return job.model_copy(update={"progress": letters})
    told = Reply.of(say("calls.task_progress", request.language, code=plan.code, progress=text))
    Notifier(workspace, commit, request.trace_id).send(request.origin, request.language, [told])
    return job.model_copy(update={"progress": letters, "told_at": now})


class _PlanSlice:
    def __init__(self, workspace: Workspace, claim: Claim, plan: StoredCall, letters: str) -> None:
        self._workspace = workspace
        self._claim = claim
        self._plan = plan
        self.letters = list(letters)
        self.stopped = self.waits_for_a_rate = False
        tools = {item.tool for item in plan.items}
        # Different writes run in the order that they were asked for, and an undo in the reverse of what it undoes.
        tool = workspace.registry.get(min(tools)) if len(tools) == 1 and not plan.undoes else None
        self._at_once = min(MOST_AT_ONCE, tool.concurrency) if tool else 1

    async def work(self) -> bool:
        """Whether nothing is left that could run."""
        loop, store = asyncio.get_running_loop(), self._workspace.store
        until = loop.time() + _SLICE
        await self._find_started()
        async with store.watch(lifecycle.items_topic(self._plan.id)) as changed:
            while True:
                changed.clear()
                await self._read(self._running())
                self.stopped = await is_to_stop(self._workspace, self._plan)
                if not (self.stopped or HELD in self.letters):
                    await self._release()
                if not self._running() and (self.stopped or HELD in self.letters or WAITING not in self.letters):
                    return True
                if loop.time() >= until or (self.waits_for_a_rate and not self._running()):
                    await self._end_those_set_aside()
                    return False
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(until):
                        await changed.wait()

    def _running(self) -> list[int]:
        return [at for at, letter in enumerate(self.letters) if letter == RUNNING]

    async def _find_started(self) -> None:
        """Items start in order, so those that a slice started before it was cut short are the next ones."""
        while WAITING in self.letters:
            await self._read([at := self.letters.index(WAITING)])
            if self.letters[at] == WAITING:
                return

    async def _read(self, places: list[int]) -> None:
        records = await asyncio.gather(*(lifecycle.load(self._workspace, self._plan.item_id(at)) for at in places))
        for at, record in zip(places, records, strict=True):
            if record and record.ending:
                self.letters[at] = (
                    HELD if record.ending.code == NEEDS_APPROVAL else DONE if record.status == "ok" else NOT_DONE
                )
            elif record or self.letters[at] == RUNNING:
                self.letters[at] = RUNNING if record else NOT_DONE

    async def _end_those_set_aside(self) -> None:
        """An item whose job was set aside has nobody left to end it, and the plan would wait for ever."""
        workspace, plan, commit, after = self._workspace, self._plan, Commit(fence=self._claim), ""
        running = [plan.item_id(at) for at in self._running()]
        prefix = f"{SET_ASIDE_PREFIX}{plan.request.origin.queue(CALLS)}/"
        while running and (jobs := await workspace.store.list(prefix, after=after)):
            after = jobs[-1].key
            for item_id in [each for each in running if any(f'"{each}"' in job.value for job in jobs)]:
                running.remove(item_id)
                if (item := await lifecycle.load(workspace, item_id)) and lifecycle.can(item, "finish"):
                    ending = (
                        ToolResult.failure("unknown", "INTERRUPTED", tool=item.tool)
                        if item.state == "started"
                        else ToolResult.failure("error", "KEEPS_CRASHING", tool=item.tool)
                    )
                    close(workspace, commit, item, "finish", ending)
        if commit.puts:
            await commit_with_retry(workspace.store, commit)

    async def _release(self) -> None:
        """Start the next items in order, as far as their tool's concurrency and rates allow."""
        commit, letters = Commit(fence=self._claim), self.letters
        while WAITING in letters and letters.count(RUNNING) < self._at_once:
            at = letters.index(WAITING)
            item = self._plan.items[at]
            if any(letters[earlier] == RUNNING for earlier in item.after):
                break
            doomed = any(letters[earlier] != DONE for earlier in item.after)
            self.waits_for_a_rate = not doomed and not await self._charged(item)
            if self.waits_for_a_rate:
                break
            letters[at] = self._stage(commit, at, doomed=doomed)
        if commit.puts:
            await commit_with_retry(self._workspace.store, commit)

    def _stage(self, commit: Commit, at: int, *, doomed: bool) -> str:
        plan, record = self._plan, item_request(self._plan, at)
        if doomed:
            lifecycle.take_over(record, plan)
            close(
                self._workspace, commit, record, "finish", ToolResult.skipped(in_each_language("plans.after_a_failure"))
            )
            return NOT_DONE
        lifecycle.advance(commit, record, "confirm")
        lifecycle.save(self._workspace, commit, record)
        return RUNNING

    async def _charged(self, item: PlanItem) -> bool:
        store = self._workspace.store
        for amount in (0, 1):
            for limit in item.limits:
                if await store.count(limit.key, amount, window=limit.seconds) - amount >= limit.most:
                    return False
        return True
