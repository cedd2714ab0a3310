"""The one door. Whoever makes a call, it passes the guard here, and a read runs here. A write is only stored."""

import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from pydantic import JsonValue

from reachbot._audit.entries import MASK, Entry, audit, masked_arguments
from reachbot._calls.authorizer import AdmittedCall, CallAuthorizer
from reachbot._calls.execution.context import CallContext, memo_key
from reachbot._calls.execution.tool_result import Effects, ToolResult
from reachbot._calls.replies.notifier import Notifier, Reply
from reachbot._calls.replies.wording import failure_text, result_text
from reachbot._calls.requests.lifecycle import StoredCall
from reachbot._calls.requests.proposals import Proposals
from reachbot._calls.workspace import RequestContext, Workspace
from reachbot._guard.guard import DeniedError
from reachbot._observe.logs import security_log, tool_log
from reachbot._observe.spans import span
from reachbot._store.protocol import Commit, Put
from reachbot._tools.arguments import sensitive_names
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import BackendError, ToolError
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments
from reachbot._types.json_values import strict_json
from reachbot._types.phrases import say
from reachbot._types.text import escape_markdown, localize

_DEEPEST = 4
"""Of tools that read through other tools, or fall back on them."""


def epoch_key(target: str) -> str:
    """A record that each write changes, which outdates the cached reads of its target on every replica."""
    return f"epoch/{target}"


@dataclass(slots=True, kw_only=True)
class CallOutcome:
    tool: str
    arguments: Arguments
    ending: ToolResult
    invocation_id: str = field(default_factory=lambda: secrets.token_hex(12))
    seconds: float = 0.0
    call: StoredCall | None = None
    """Set if it was stored, to be confirmed or run later."""
    notices: list[Reply] = field(default_factory=list)
    """Cards and files, which reach the person whoever words the answer."""
    follow_ups: list["CallOutcome"] = field(default_factory=list)
    """The writes that the tool proposed."""
    stand_in: "CallOutcome | None" = None
    """The fallback tool's."""
    has_more: bool = False


class _PreviewError(Exception):
    def __init__(self, ending: ToolResult) -> None:
        self.ending = ending


@dataclass(frozen=True, slots=True)
class CallOptions:
    """How one call was made."""

    waivable: bool = True
    resume: bool = False
    depth: int = 0


class ToolDispatcher:
    """For one request. Whatever must be stored, audit entries included, is staged in its commit."""

    def __init__(self, workspace: Workspace, request: RequestContext, commit: Commit) -> None:
        self.workspace = workspace
        self.request = request
        self.authorizer = CallAuthorizer(workspace, request)
        self.person = self.authorizer.person
        self._commit = commit
        self._proposals = Proposals(workspace, request, self.authorizer, commit)

    async def call(self, name: str, given: Mapping[str, JsonValue], terms: CallOptions | None = None) -> CallOutcome:
        admitted = self.admit(name, given, companions=bool(terms and terms.depth))
        return admitted if isinstance(admitted, CallOutcome) else await self.proceed(admitted, terms or CallOptions())

    def admit(
        self, name: str, given: Mapping[str, JsonValue], *, companions: bool = False
    ) -> AdmittedCall | CallOutcome:
        """The first half of `call`, for a caller that wants to see the final arguments before going on."""
        try:
            return self.authorizer.admit(name, given, companions=companions)
        except ToolError as error:
            return self._recorded(CallOutcome(tool=name[:200], arguments=_storable(given), ending=refused(error)))

    async def proceed(self, admitted: AdmittedCall, terms: CallOptions) -> CallOutcome:
        tool, started = admitted.tool, time.perf_counter()
        outcome = CallOutcome(tool=tool.name, arguments=admitted.arguments, ending=ToolResult(status="pending"))
        try:
            preview = await self.preview(admitted, terms.depth)
            verdict = self.authorizer.judge(admitted, preview)
            await self.authorizer.charge(verdict)
            if tool.writes or tool.background or verdict.confirm or verdict.approvals:
                waivable = terms.waivable and self.request.waivable
                resume = terms.resume and self.request.waivable
                outcome.call, outcome.notices = await self._proposals.propose(
                    admitted, preview, verdict, waivable=waivable, resume=resume
                )
                outcome.invocation_id = outcome.call.id
            else:
                await self._run_read(admitted, outcome, terms.depth)
        except (ToolError, _PreviewError) as error:
            outcome.ending = refused(error)
        outcome.seconds = time.perf_counter() - started
        outcome.notices[:0] = [self._overruled(admitted, name) for name in admitted.overruled]
        self._recorded(outcome)
        await self.fall_back(tool, outcome, terms.depth)
        return outcome

    async def preview(self, admitted: AdmittedCall, depth: int = 0) -> JsonValue:
        """Raises one of `REFUSALS`."""
        tool = admitted.tool
        if tool.preview is None:
            return None
        self.authorizer.judge_early(admitted)
        if isinstance(tool.preview, str):
            given = _taken_by(self.workspace.registry.get(tool.preview), admitted.arguments)
            ending = await self._read_for_tool(tool.preview, given, depth + 1, previewing=True)
        else:
            context = self.context(admitted, secrets.token_hex(12), depth)
            ending = await self.workspace.executor.preview(tool, tool.preview, context, admitted.arguments)
        if ending.status != "ok":
            raise _PreviewError(ending)
        return ending.result

    def context(self, admitted: AdmittedCall, invocation_id: str, depth: int = 0) -> CallContext:
        read = partial(self._read_through, depth=depth + 1)
        return CallContext(
            self.workspace, self.request, admitted.tool, read, self.person, invocation_id, admitted.restrictions
        )

    async def apply(self, tool: ToolSpec, effects: Effects, outcome: CallOutcome, depth: int = 0) -> None:
        """Stage what a call that succeeded asked of its context."""
        notifier = Notifier(self.workspace, self._commit, self.request.trace_id)
        for sent in effects.sent:
            notifier.tell(
                sent.recipient_id, self.request.language, Reply(text=escape_markdown(sent.text), files=sent.files)
            )
        ttl = self.workspace.settings.retention.unresolved
        for key, value in effects.remembered.items():
            self._commit.puts.append(Put(memo_key(self.person, tool.name, key), json.dumps(value), ttl))
        if effects.attached:
            outcome.notices.append(Reply(files=tuple(effects.attached)))
        for name, arguments in effects.proposed if depth < _DEEPEST else ():
            outcome.follow_ups.append(await self.call(name, arguments, CallOptions(waivable=False, depth=depth + 1)))

    async def fall_back(self, tool: ToolSpec, outcome: CallOutcome, depth: int = 0) -> None:
        """Never for a call that the rules did not pass, or that may have happened and would then happen twice."""
        ending = outcome.ending
        failed = ending.fault and ending.status != "unknown" and not ending.of_preview
        if failed and tool.fallback_tool and depth < _DEEPEST and self.workspace.guard.may_fall_back(tool, self.person):
            given = _taken_by(self.workspace.registry.get(tool.fallback_tool), outcome.arguments)
            outcome.stand_in = await self.call(tool.fallback_tool, given, CallOptions(waivable=False, depth=depth + 1))

    def replies(self, outcome: CallOutcome, *, page: int | None = None, worded: bool = False) -> list[Reply]:
        """What to tell the person. If a model has `worded` the answer, only what it must not be trusted to say.

        `page` is given by a caller that can answer "more".
        """
        ending, language = outcome.ending, self.request.language
        tool = self.workspace.registry.get(outcome.tool)
        text = ""
        if outcome.stand_in and outcome.stand_in.ending.status in ("ok", "pending"):
            text = say("calls.fell_back", language, tool=outcome.tool, other=outcome.stand_in.tool)
        elif ending.fault or (ending.status not in ("ok", "pending") and not worded):
            text = failure_text(ending, language, self.request.trace_id)
            if tool and tool.fallback_message and ending.fault:
                text = f"{escape_markdown(localize(tool.fallback_message, language))}\n\n{text}"
        elif ending.status == "ok" and tool and not worded:
            known = self.authorizer.known(tool, outcome.arguments)
            text, outcome.has_more = result_text(tool, ending.result, known, language, page)
        return [
            Reply(text=text),
            *outcome.notices,
            *(self.replies(outcome.stand_in, page=page, worded=worded) if outcome.stand_in else ()),
            *(reply for follow_up in outcome.follow_ups for reply in self.replies(follow_up)),
        ]

    async def _run_read(self, admitted: AdmittedCall, outcome: CallOutcome, depth: int, *, fresh: bool = False) -> None:
        tool, executor, cache_key = admitted.tool, self.workspace.executor, None
        if tool.cache and not fresh:
            epoch = await self.workspace.store.get(epoch_key(tool.target))
            # What it read through other tools was allowed for these roles, in this kind of chat.
            person, request = self.person, self.request
            asker = (person.id, sorted(person.roles), person.attributes, request.language, request.origin.chat.group)
            shape = (tool.name, tool.definition, tool.fields, tool.sensitive)
            cache_key = digest(asker, shape, epoch and epoch.value, admitted.arguments)
            if cached := executor.cached(cache_key):
                outcome.ending = cached
                return
        context = self.context(admitted, outcome.invocation_id, depth)
        with span("tool", tool=tool.name):
            outcome.ending = await executor.run(tool, context, admitted.arguments)
        if outcome.ending.status == "ok":
            if context.effects != Effects():
                await self.apply(tool, context.effects, outcome, depth)
            elif cache_key:
                executor.keep(cache_key, outcome.ending.result, tool.cache)

    async def _read_through(self, name: str, given: Arguments, *, depth: int) -> JsonValue:
        ending = await self._read_for_tool(name, given, depth, previewing=False)
        if ending.fault:
            raise BackendError(ending.code or "", ending.message, may_have_run=True)
        if ending.status != "ok":
            raise ToolError(ending.code or "", ending.message)
        return ending.result

    async def _read_for_tool(self, name: str, given: Arguments, depth: int, *, previewing: bool) -> ToolResult:
        """A preview is part of a call that is charged and confirmed itself, and it must see the present state."""
        admitted = self.admit(name, given)
        if isinstance(admitted, CallOutcome):
            return admitted.ending
        outcome = CallOutcome(tool=name, arguments=admitted.arguments, ending=ToolResult(status="pending"))
        started = time.perf_counter()
        try:
            if admitted.tool.writes or depth > _DEEPEST:
                raise DeniedError("NEEDS_PERSON", tool=name)
            verdict = self.authorizer.judge(admitted, await self.preview(admitted, depth))
            if verdict.approvals or (verdict.confirm and not previewing):
                raise DeniedError("NEEDS_PERSON", tool=name)
            if not previewing:
                await self.authorizer.charge(verdict)
            await self._run_read(admitted, outcome, _DEEPEST if previewing else depth, fresh=previewing)
        except (ToolError, _PreviewError) as error:
            outcome.ending = refused(error)
        outcome.seconds = time.perf_counter() - started
        return self._recorded(outcome).ending

    def _overruled(self, admitted: AdmittedCall, name: str) -> Reply:
        tool, language = admitted.tool, self.request.language
        value = MASK if name in sensitive_names(tool) else admitted.arguments[name]
        return Reply(text=say("guard.overruled", language, name=tool.argument_label(name, language), value=value))

    def _recorded(self, outcome: CallOutcome) -> CallOutcome:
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
        )
        record_call(self.workspace, self._commit, entry, ending)
        return outcome


REFUSALS = (ToolError, _PreviewError)


def refused(error: ToolError | _PreviewError) -> ToolResult:
    if isinstance(error, _PreviewError):
        return replace(error.ending, of_preview=True)
    return ToolResult.refusal("denied" if isinstance(error, DeniedError) else "error", error)


def record_call(workspace: Workspace, commit: Commit, entry: Entry, ending: ToolResult) -> None:
    """The audit entry, the log line and the metric of one call."""
    entry = entry.model_copy(update={"detail": {**entry.detail, "fault": True}}) if ending.fault else entry
    audit(commit, entry)
    log = security_log if ending.status == "denied" else tool_log
    log.log(
        "WARNING" if ending.fault or ending.status == "denied" else "INFO",
        "{} for {}: {}",
        entry.tool,
        entry.user,
        " ".join(filter(None, (ending.status, ending.code))),
    )
    if ending.status != "pending":
        label = entry.tool if entry.tool in workspace.registry else "unknown"
        status = "refused" if ending.status == "error" and not ending.fault else ending.status
        workspace.metrics.call(workspace.name, label or "", status, (entry.latency_ms or 0) / 1000)


def _taken_by(tool: ToolSpec | None, arguments: Arguments) -> Arguments:
    return {name: value for name, value in arguments.items() if tool and name in tool.properties}


def _storable(given: Mapping[str, JsonValue]) -> Arguments:
    """Arguments that were refused can be anything, and still go into the audit log."""
    try:
        fits = len(strict_json(given)) < 10_000
    except (ValueError, RecursionError):
        fits = False
    return dict(given) if fits else {}
