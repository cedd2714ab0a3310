"""An MCP client's call, through the guard. What needs a yes is put to the person in their chat, never to the client."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pydantic import JsonValue

from reachbot._audit.entries import Entry, audit
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.hiding import visible
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.lifecycle import StoredCall
from reachbot._calls.store_retries import retry_on_conflict
from reachbot._calls.tool_dispatcher import CallOptions, ToolDispatcher, refused
from reachbot._calls.workspace import RequestContext
from reachbot._guard.guard import DeniedError
from reachbot._store.protocol import ABSENT, Commit, Put
from reachbot._turn.assistant import Assistant
from reachbot._turn.personal.login_tokens import web_channel
from reachbot._types.digest import digest
from reachbot._types.messages import Chat, File
from reachbot._types.origin import Origin, personal_key
from reachbot._types.people import Person
from reachbot._types.phrases import in_each_language, plain, say
from reachbot._types.text import localize

STATUS_TOOL = "reach.status"
_AWAITED = {"pending": "confirmation", "approving": "approval"}
_MOST_REPLACEMENTS = 20


@dataclass(frozen=True, slots=True)
class McpAnswer:
    fields: dict[str, Any]
    files: list[File] = field(default_factory=list)


class McpCaller:
    """Makes the calls of one HTTP request, as the person whose token it carries."""

    def __init__(self, assistant: Assistant, channel: str, person: Person, site_url: str) -> None:
        self.assistant = assistant
        self.person = person
        granted = assistant.guard.offered(person, group=False)
        self.offered = {name for name in granted if not assistant.registry[name].is_indirect} - {STATUS_TOOL}
        origin = Origin(channel=channel, chat=Chat(id=""), account=person.id, user=person.id)
        self.request = RequestContext(origin=origin, language=person.language, waivable=False, words_unknown=True)
        self._link = f"{site_url}/chat/{assistant.name}" if web_channel(assistant)[0] else None

    async def call(self, name: str, given: Mapping[str, JsonValue]) -> McpAnswer:
        """Raises `UnavailableError`."""
        if limited := await self._rate_limited():
            return McpAnswer(self._ended(limited))
        if name == STATUS_TOOL:
            return McpAnswer(await self._status(str(given.get("id", ""))))
        return await retry_on_conflict(partial(self._call, self.assistant.registry.from_wire(name), given))

    async def _rate_limited(self) -> ToolResult | None:
        """A call counts as one of the person's messages."""
        store, rate = self.assistant.store, self.assistant.config.limits.messages_per_user
        counted = await store.count(f"messages/now/{self.person.id}", 1, window=rate.seconds)
        if counted <= rate.count:
            return None
        if counted == rate.count + 1:
            who = {"user": self.person.id, "channel": self.request.origin.channel, "trace_id": self.request.trace_id}
            audit(commit := Commit(), Entry.model_validate({"kind": "security", "status": "rate_limited", **who}))
            await store.commit(commit)
        message = in_each_language("turn.rate_limited", count=rate.count, seconds=f"{rate.seconds:g}")
        return ToolResult(status="denied", code="RATE_LIMITED", message=message)

    async def _call(self, name: str, given: Mapping[str, JsonValue]) -> McpAnswer:
        assistant, commit = self.assistant, Commit()
        dispatcher, tool = ToolDispatcher(assistant, self.request, commit), assistant.registry.get(name)
        if tool and tool.is_indirect:
            denied = refused(DeniedError("NOT_PERMITTED", tool=tool))
            return await self._finish(commit, dispatcher.recorded(CallOutcome(tool=name, arguments={}, ending=denied)))
        admitted = dispatcher.admit(name, given)
        if isinstance(admitted, CallOutcome):
            return await self._finish(commit, admitted)
        # Of two replicas that get the same call at once, only one can write this record, and the other tries again.
        key = personal_key(self.person.id, "mcp-call", digest(name, admitted.arguments, admitted.tool.definition))
        record = await assistant.store.get(key)
        earlier = await self._latest(record.value) if record else None
        if earlier and self._is_open(earlier):
            return McpAnswer(self._standing(earlier))
        outcome = await dispatcher.proceed(admitted, CallOptions(waivable=False))
        if stored := next((each.call for each in outcome.with_consequences() if each.call), None):
            value, version = stored.id if outcome.call else "", record.version if record else ABSENT
            commit.puts.append(Put(key, value, assistant.settings.retention.approvals, version))
        return await self._finish(commit, outcome, done_before=bool(earlier and earlier.status == "ok"))

    async def _finish(self, commit: Commit, outcome: CallOutcome, *, done_before: bool = False) -> McpAnswer:
        request, notices = self.request, [notice for each in outcome.with_consequences() for notice in each.notices]
        heading = say("mcp.card_again" if done_before else "mcp.card_heading", request.language)
        cards = [notice.after(heading) for notice in notices if notice.card and not notice.repeat]
        Notifier(self.assistant, commit, request.trace_id).send(request.origin, request.language, cards)
        await self.assistant.store.commit(commit)
        return McpAnswer(self._reported(outcome), [file for notice in notices for file in notice.files])

    def _reported(self, outcome: CallOutcome) -> dict[str, Any]:
        final, language = outcome.final, self.request.language
        fields = self._standing(final.call) if final.call else self._ended(final.ending)
        said = [notice.text for notice in outcome.notices if not notice.card]
        if outcome.stand_in and outcome.went_ahead:
            said.append(plain("calls.fell_back", language, tool=outcome.tool, other=final.tool))
        if message := "\n".join(filter(None, [*said, fields.get("message")])):
            fields["message"] = message
        if final.follow_ups:
            fields["proposed"] = [self._reported(each) for each in final.follow_ups]
        return fields

    async def _status(self, call_id: str) -> dict[str, Any]:
        call = await self._latest(call_id.strip()) if re.fullmatch(r"\s*[0-9A-Z]{1,40}\s*", call_id) else None
        if not (
            call and (call.requester, call.request.origin.channel) == (self.person.id, self.request.origin.channel)
        ):
            message = in_each_language("mcp.no_such_request")
            return self._ended(ToolResult(status="error", code="NOT_FOUND", message=message))
        return self._standing(call)

    async def _latest(self, call_id: str) -> StoredCall | None:
        """A request whose facts changed, or that the person edited, goes on under a new id."""
        call = await lifecycle.load(self.assistant, call_id) if call_id else None
        for _ in range(_MOST_REPLACEMENTS):
            if not (call and call.replaced_by and (later := await lifecycle.load(self.assistant, call.replaced_by))):
                break
            call = later
        return call

    def _is_open(self, call: StoredCall) -> bool:
        return call.state in ("queued", "started") or call.waits(self.assistant.clock())

    def _standing(self, call: StoredCall) -> dict[str, Any]:
        if not self._is_open(call):
            ending = self._as_seen_now(call, call.ending or ToolResult.aborted("EXPIRED"))
            fields = {**self._ended(ending, call.request.trace_id), "id": call.id}
            if ending.status == "ok" and not call.writes:
                fields["message"] = plain("mcp.stored_result", self.request.language)
            return fields
        awaited = _AWAITED.get(call.state, "result")
        link = {"link": self._link} if self._link else {}
        message = plain(f"mcp.waiting_for_{awaited}", self.request.language, id=call.id, tool=STATUS_TOOL)
        fields = {"status": "waiting", "waiting_for": awaited, "id": call.id, "trace_id": call.request.trace_id}
        return {**fields, **link, "message": " ".join([message, *link.values()])}

    def _as_seen_now(self, call: StoredCall, ending: ToolResult) -> ToolResult:
        """Roles and masks may have changed since the result was stored."""
        tool = self.assistant.registry.get(call.tool)
        if not tool or (tool.companion_of or tool.name) not in self.offered:
            return replace(ending, result=None, message="" if ending.own_words else ending.message)
        return visible(tool, ending, self.assistant.guard.hidden_from(tool, self.person))

    def _ended(self, ending: ToolResult, trace_id: str = "") -> dict[str, Any]:
        said = {"code": ending.code, "message": localize(ending.message, self.request.language)}
        return {
            "status": ending.status,
            **({"result": ending.result} if ending.status == "ok" else {}),
            **{name: value for name, value in said.items() if value},
            "trace_id": trace_id or self.request.trace_id,
        }
