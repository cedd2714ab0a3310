"""Background calls: their progress, and stopping one from any replica."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.lifecycle import StoredCall
from reachbot._calls.tool_context import CallContext
from reachbot._calls.workspace import Workspace
from reachbot._store.protocol import Claim, Commit, Put, StoreDownError
from reachbot._types.origin import personal_key
from reachbot._types.phrases import say

_TICK = 0.5
_QUIET_SECONDS = 15.0
"""The least time between two progress messages in chat. Asking for the task's state shows the very latest."""


def task_notice(call: StoredCall) -> Reply:
    language = call.request.language
    return Reply.of(
        say(
            "plans.started" if call.items else "calls.task_started",
            language,
            code=call.code,
            title=call.content(language).title,
        )
    )


def ask_to_stop(workspace: Workspace, commit: Commit, call: StoredCall) -> None:
    commit.puts.append(Put(_stop_key(call), call.id, workspace.settings.retention.unresolved))
    commit.signals += [lifecycle.topic(call.id), lifecycle.items_topic(call.id)]


async def is_to_stop(workspace: Workspace, call: StoredCall) -> bool:
    """An item stops with its plan."""
    return await workspace.store.get(_stop_key(call)) is not None


def _stop_key(call: StoredCall) -> str:
    return f"stop/{call.plan_id or call.id}"


async def progress_of(workspace: Workspace, call: StoredCall) -> str:
    record = await workspace.store.get(progress_key(call))
    return record.value if record and call.state == "started" else ""


async def supervised(
    workspace: Workspace, claim: Claim, call: StoredCall, context: CallContext, running: Coroutine[Any, Any, ToolResult]
) -> ToolResult:
    task = asyncio.create_task(running)
    reporter, resumed = _Reporter(workspace, claim, call), call.state == "started"
    try:
        async with workspace.store.watch(lifecycle.topic(call.plan_id or call.id)) as changed:
            changed.set()
            while not (await asyncio.wait([task], timeout=_TICK))[0]:
                try:
                    await reporter.report("" if context.withholds or call.plan_id else context.latest_progress)
                    # Not while its start is being recorded, which would leave the call's version in doubt.
                    if changed.is_set() and (resumed or call.version is None):
                        changed.clear()
                        if await is_to_stop(workspace, call):
                            break
                except StoreDownError:
                    changed.set()
            else:
                return task.result()
    finally:
        task.cancel()
    return (
        ToolResult.failure("unknown", "STOPPED", tool=call.tool) if call.writes else ToolResult.aborted("TASK_STOPPED")
    )


def progress_key(call: StoredCall) -> str:
    return personal_key(call.requester, "progress", call.id)


class _Reporter:
    def __init__(self, workspace: Workspace, claim: Claim, call: StoredCall) -> None:
        self._workspace = workspace
        self._claim = claim
        self._call = call
        self._stored = ""
        self._quiet_until = 0.0

    async def report(self, text: str) -> None:
        if text == self._stored:
            return
        workspace, call, request = self._workspace, self._call, self._call.request
        commit = Commit(fence=self._claim, puts=[Put(progress_key(call), text, workspace.settings.retention.results)])
        if workspace.clock() >= self._quiet_until:
            self._quiet_until = workspace.clock() + _QUIET_SECONDS
            reply = Reply.of(say("calls.task_progress", request.language, code=call.code, progress=text))
            Notifier(workspace, commit, request.trace_id).send(request.origin, request.language, [reply])
        await workspace.store.commit(commit)
        self._stored = text
