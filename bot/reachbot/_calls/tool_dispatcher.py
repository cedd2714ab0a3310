"""Every call, whoever makes it, passes the guard here. A read runs at once, and a write is only stored."""

import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import JsonValue

from reachbot._audit.entries import MASK, Entry, masked_arguments
from reachbot._calls.authorizer import AdmittedCall, CallAuthorizer
from reachbot._calls.call_audit import record_call
from reachbot._calls.execution.tool_result import Effects, ToolResult
from reachbot._calls.hiding import visible
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests.proposals import JudgedCall, Proposals
from reachbot._calls.tool_context import CallContext, memo_key
from reachbot._calls.workspace import RequestContext, Workspace, epoch_key
from reachbot._guard.guard import DeniedError
from reachbot._observe.spans import span
from reachbot._store.protocol import Commit, Put
from reachbot._tools.arguments import sensitive_names
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import BackendError, ToolError
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments
from reachbot._types.json_values import strict_json
from reachbot._types.phrases import in_each_language, say

_DEEPEST = 4
"""Of tools that read through other tools, or fall back on them."""


class _PreviewError(Exception):
    def __init__(self, ending: ToolResult) -> None:
        self.ending = ending


REFUSALS = (ToolError, _PreviewError)


@dataclass(frozen=True, slots=True)
class CallOptions:
    """How one call was made."""

    waivable: bool = True
    resume: bool = False
    depth: int = 0
    undoes: str | None = None


class ToolDispatcher:
    """Makes one person's calls. Whatever must be stored, audit entries included, is staged in its commit."""

    def __init__(self, workspace: Workspace, request: RequestContext, commit: Commit) -> None:
        self.workspace = workspace
        self.request = request
        self.commit = commit
        self.authorizer = CallAuthorizer(workspace, request)
        self.person = self.authorizer.person
        self.proposals = Proposals(self.authorizer, commit)
        self.charged: set[str] = set()
        """The signatures of calls that have counted against the rules' rates already, and so do not in a plan."""

    async def call(self, name: str, given: Mapping[str, JsonValue], options: CallOptions | None = None) -> CallOutcome:
        admitted = self.admit(name, given, companions=bool(options and options.depth))
        return admitted if isinstance(admitted, CallOutcome) else await self.proceed(admitted, options or CallOptions())

    def admit(
        self,
        name: str,
        given: Mapping[str, JsonValue],
        *,
        companions: bool = False,
        concealed: frozenset[str] = frozenset(),
    ) -> AdmittedCall | CallOutcome:
        """The first half of `call`, for a caller that wants to see the final arguments before going on."""
        try:
            admitted = self.authorizer.admit(name, given, companions=companions)
        except ToolError as error:
            shown, ending = _storable({**given, **dict.fromkeys(concealed, MASK)}), refused(error)
            if concealed and ending.status != "denied":  # The reason may quote the value.
                ending = replace(ending, message=in_each_language("undo.cannot"))
            return self.recorded(CallOutcome(tool=name[:200], arguments=shown, ending=ending))
        return replace(admitted, concealed=concealed) if concealed else admitted

    async def proceed(self, admitted: AdmittedCall, options: CallOptions) -> CallOutcome:
        tool, started = admitted.tool, time.perf_counter()
        outcome = CallOutcome(tool=tool.name, arguments=admitted.shown_arguments, ending=ToolResult(status="pending"))
        try:
            judged = replace(await self.judge(admitted, options.depth), undoes=options.undoes)
            await self.authorizer.charge(judged.verdict)
            if tool.writes or tool.background or judged.verdict.confirm or judged.verdict.approvals:
                waivable = options.waivable and self.request.waivable and not tool.reads_through
                resume = options.resume and self.request.waivable
                outcome.call, outcome.notices = await self.proposals.propose(judged, waivable=waivable, resume=resume)
                outcome.invocation_id = outcome.call.id
            else:
                await self._run_read(admitted, outcome, options.depth)
        except REFUSALS as error:
            outcome.ending = refused(error)
        outcome.ending = visible(tool, outcome.ending, admitted.restrictions.hidden)
        outcome.seconds = time.perf_counter() - started
        outcome.notices[:0] = [self._overruled(admitted, name) for name in admitted.overruled]
        self.recorded(outcome)
        await self.fall_back(tool, outcome, options.depth)
        return outcome

    async def judge(self, admitted: AdmittedCall, depth: int = 0, plan: Mapping[str, Any] | None = None) -> JudgedCall:
        """Read the preview, and apply the rules to it. Raises one of `REFUSALS`."""
        preview = await self._preview(admitted, depth)
        return JudgedCall(admitted, preview, self.authorizer.judge(admitted, preview, plan))

    async def read(
        self, name: str, given: Arguments, *, depth: int = 1, previewing: bool = False, all_rows: bool = False
    ) -> CallOutcome:
        """A read that code needs at once, so one that would wait for a click is refused.

        A preview is part of a call that is charged and confirmed itself. It sees the present state, and all of it.
        """
        admitted = self.admit(name, given)
        if isinstance(admitted, CallOutcome):
            return admitted
        tool, started = admitted.tool, time.perf_counter()
        outcome = CallOutcome(tool=name, arguments=admitted.arguments, ending=ToolResult(status="pending"))
        try:
            if tool.writes or depth > _DEEPEST:
                raise DeniedError("NEEDS_PERSON", tool=tool)
            verdict = (await self.judge(admitted, depth)).verdict
            if verdict.approvals or (verdict.confirm and not previewing):
                raise DeniedError("NEEDS_PERSON", tool=tool)
            if not previewing:
                await self.authorizer.charge(verdict)
            await self._run_read(admitted, outcome, _DEEPEST if previewing else depth, previewing, all_rows)
        except REFUSALS as error:
            outcome.ending = refused(error)
        if not previewing or outcome.ending.status != "ok":
            outcome.ending = visible(tool, outcome.ending, admitted.restrictions.hidden)
        outcome.seconds = time.perf_counter() - started
        return self.recorded(outcome)

    def context(self, admitted: AdmittedCall, invocation_id: str, depth: int = 0) -> CallContext:
        read, tool = partial(self._read_for_tool, depth=depth + 1), admitted.tool
        return CallContext(
            self.workspace, self.request, self.commit, tool, read, self.person, invocation_id, admitted.restrictions
        )

    async def apply(self, tool: ToolSpec, effects: Effects, outcome: CallOutcome, depth: int = 0) -> None:
        """Stage what a call that succeeded asked of its context."""
        notifier, language = Notifier(self.workspace, self.commit, self.request.trace_id), self.request.language
        for sent in effects.sent:
            notifier.tell(sent.recipient_id, language, Reply(body=sent.body, files=sent.files))
        ttl = self.workspace.settings.retention.unresolved
        for key, value in effects.remembered.items():
            self.commit.puts.append(Put(memo_key(self.person, tool.name, key), json.dumps(value), ttl))
        if effects.attached:
            outcome.notices.append(Reply(files=tuple(effects.attached)))
        if effects.withheld:
            outcome.notices.append(Reply.of(say("guard.file_withheld", language)))
        if depth < _DEEPEST:
            for name, arguments in effects.proposed:
                options = CallOptions(waivable=False, depth=depth + 1)
                outcome.follow_ups.append(await self.call(name, arguments, options))

    async def fall_back(self, tool: ToolSpec, outcome: CallOutcome, depth: int = 0) -> None:
        """Never for a call that the rules did not pass, or that may have happened and would then happen twice."""
        ending = outcome.ending
        failed = ending.fault and ending.status != "unknown" and not ending.of_preview
        if failed and tool.fallback_tool and depth < _DEEPEST and self.workspace.guard.may_fall_back(tool, self.person):
            given = _taken_by(self.workspace.registry.get(tool.fallback_tool), outcome.arguments)
            outcome.stand_in = await self.call(tool.fallback_tool, given, CallOptions(waivable=False, depth=depth + 1))

    def recorded(self, outcome: CallOutcome) -> CallOutcome:
        tool, ending = self.workspace.registry.get(outcome.tool), outcome.ending
        entry = Entry(
            kind="call",
            status=ending.status,
            trace_id=self.request.trace_id,
            user=self.person.id,
            channel=self.request.origin.channel,
            tool=outcome.tool,
            arguments=masked_arguments(outcome.arguments, sensitive_names(tool) if tool else ()),
            code=ending.code,
            call_id=outcome.invocation_id,
            latency_ms=round(outcome.seconds * 1000, 2),
            detail=outcome.traced,
        )
        record_call(self.workspace, self.commit, entry, ending)
        return outcome

    async def _preview(self, admitted: AdmittedCall, depth: int) -> JsonValue:
        tool = admitted.tool
        if tool.preview is None:
            return None
        self.authorizer.judge_early(admitted)
        if isinstance(tool.preview, str):
            given = _taken_by(self.workspace.registry.get(tool.preview), admitted.arguments)
            ending = (await self.read(tool.preview, given, depth=depth + 1, previewing=True)).ending
        else:
            context = self.context(admitted, secrets.token_hex(12), depth)
            ending = await self.workspace.executor.preview(tool, tool.preview, context, admitted.arguments)
        if ending.status != "ok":
            raise _PreviewError(visible(tool, ending, admitted.restrictions.hidden))
        return ending.result

    async def _run_read(
        self, admitted: AdmittedCall, outcome: CallOutcome, depth: int, fresh: bool = False, all_rows: bool = False
    ) -> None:
        tool, executor = admitted.tool, self.workspace.executor
        cache_key = await self._cache_key(admitted) if tool.cache and not (fresh or all_rows) else None
        if cache_key and (cached := executor.cached(cache_key)):
            outcome.ending = cached
            return
        context = self.context(admitted, outcome.invocation_id, depth)
        with span("tool", tool=tool.name):
            if all_rows and tool.all_rows:
                outcome.ending = await executor.all_rows(tool, tool.all_rows, context, admitted.arguments)
            else:
                outcome.ending = await executor.run(tool, context, admitted.arguments)
        outcome.traced = context.traced
        if outcome.ending.status == "ok":
            if context.effects != Effects() and not all_rows:
                await self.apply(tool, context.effects, outcome, depth)
            elif cache_key:
                executor.keep(cache_key, outcome.ending.result, tool.cache)

    async def _cache_key(self, admitted: AdmittedCall) -> str:
        tool, person, request = admitted.tool, self.person, self.request
        epoch = await self.workspace.store.get(epoch_key(tool.target))
        # What it read through other tools was allowed for these roles, in this kind of chat.
        asker = (person.id, sorted(person.roles), person.attributes, request.language, request.origin.chat.group)
        shape = (tool.name, tool.definition, tool.fields, tool.sensitive, self.workspace.guard.version)
        return digest(asker, shape, epoch and epoch.value, admitted.arguments, admitted.restrictions.row_rules)

    async def _read_for_tool(self, name: str, given: Arguments, *, depth: int) -> JsonValue:
        return result_of((await self.read(name, given, depth=depth)).ending)

    def _overruled(self, admitted: AdmittedCall, name: str) -> Reply:
        tool, language = admitted.tool, self.request.language
        value = MASK if name in sensitive_names(tool) else admitted.arguments[name]
        return Reply.of(say("guard.overruled", language, name=tool.argument_label(name, language), value=value))


def refused(error: ToolError | _PreviewError) -> ToolResult:
    if isinstance(error, _PreviewError):
        return replace(error.ending, of_preview=True)
    return ToolResult.refusal("denied" if isinstance(error, DeniedError) else "error", error)


def result_of(ending: ToolResult) -> JsonValue:
    """For a tool that read through another: that one's failure becomes its own. Raises `ToolError`."""
    if ending.fault:
        raise BackendError(ending.code or "", ending.message, may_have_run=True)
    if ending.status != "ok":
        raise ToolError(ending.code or "", ending.message)
    return ending.result


def _taken_by(tool: ToolSpec | None, arguments: Arguments) -> Arguments:
    return {name: value for name, value in arguments.items() if tool and name in tool.properties}


def _storable(given: Mapping[str, JsonValue]) -> Arguments:
    """Arguments that were refused can be anything, and still go into the audit log."""
    try:
        fits = len(strict_json(given)) < 10_000
    except (ValueError, RecursionError):
        fits = False
    return dict(given) if fits else {}
