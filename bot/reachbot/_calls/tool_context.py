"""The `ToolContext` of one call."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import JsonValue

from reachbot._calls.execution.tool_result import Effects, OutgoingMessage
from reachbot._calls.store_retries import commit_with_retry
from reachbot._calls.workspace import RequestContext, Workspace
from reachbot._guard.guard import Restrictions
from reachbot._observe.secrets import scrub
from reachbot._store.protocol import Commit, TenantStore
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import ToolError
from reachbot._types.defaults import LARGEST_FILE
from reachbot._types.intent import Arguments
from reachbot._types.messages import File
from reachbot._types.origin import personal_key
from reachbot._types.people import Person, Recipient
from reachbot._types.phrases import in_each_language
from reachbot._types.row_rules import RowRule
from reachbot._types.text import Language

_LONGEST_TRACE = 20_000


def memo_key(person: Person, tool: str, key: str) -> str:
    return personal_key(person.id, "memo", f"{tool}/{key}")


@dataclass(slots=True)
class CallContext:
    """What a tool is given as `ctx`. Only the core's own tools use more of it than `ToolContext` promises."""

    workspace: Workspace
    request: RequestContext
    commit: Commit
    _tool: ToolSpec
    _read: Callable[[str, Arguments], Awaitable[JsonValue]]
    user: Person
    invocation_id: str
    restrictions: Restrictions
    may_send: bool = False
    effects: Effects = field(default_factory=Effects)
    latest_progress: str = ""
    traced: dict[str, JsonValue] = field(default_factory=dict)

    @property
    def tenant(self) -> str:
        return self.workspace.name

    @property
    def target(self) -> str:
        return self._tool.target

    @property
    def settings(self) -> Any:
        return self._tool.settings

    @property
    def resources(self) -> Any:
        return self._tool.resources

    @property
    def now(self) -> datetime:
        return self.workspace.now(self.user)

    @property
    def language(self) -> Language:
        return self.request.language

    @property
    def trace_id(self) -> str:
        return self.request.trace_id

    @property
    def hops(self) -> int:
        return self.request.hops

    @property
    def row_rules(self) -> Sequence[RowRule]:
        return self.restrictions.row_rules

    @property
    def hidden_fields(self) -> frozenset[str]:
        return self.restrictions.hidden

    @property
    def withholds(self) -> bool:
        """Fields are hidden from this person, and the tool's own files and words might hold them."""
        return bool(self.restrictions.hidden) and self._tool.restrict is None

    @property
    def store(self) -> TenantStore:
        return self.workspace.store

    @property
    def is_overheard(self) -> bool:
        """Others can read the answer."""
        return self.request.origin.chat.group or self.request.origin.chat.shared

    async def commit_now(self, commit: Commit) -> None:
        """For a write whose system is the store itself."""
        await commit_with_retry(self.store, commit)

    def trace(self, name: str, text: str) -> None:
        self.traced[name] = scrub(text[:_LONGEST_TRACE])

    def recipient(self, name: str) -> Recipient:
        return self.workspace.directory.recipient(name)

    def send(self, to: Recipient, text: str, *, files: Sequence[File] = ()) -> None:
        if not self.may_send:
            raise RuntimeError("a query or a preview may not send; give the tool the action `send`")
        if not self.workspace.addresses_of(to.id):
            raise ToolError("UNREACHABLE", in_each_language("calls.unreachable", name=to.name))
        if self.withholds:
            self.effects.withheld += [file.name for file in files]
            files = ()
        # A retried call sends the same again.
        if (sent := OutgoingMessage(to.id, text, tuple(map(within_limit, files)))) not in self.effects.sent:
            self.effects.sent.append(sent)

    def attach(self, file: File) -> None:
        if self.withholds:
            self.effects.withheld.append(file.name)
            return
        # A retried call attaches its files again.
        self.effects.attached = [each for each in self.effects.attached if each.name != file.name]
        self.effects.attached.append(within_limit(file))

    def progress(self, text: str) -> None:
        self.latest_progress = text

    def propose(self, tool: str, /, **arguments: JsonValue) -> None:
        if (tool, arguments) not in self.effects.proposed:
            self.effects.proposed.append((tool, arguments))

    def remember(self, key: str, value: JsonValue) -> None:
        self.effects.remembered[key] = value

    async def file(self, argument: str) -> File:
        file_id, _, name = argument.partition("/")
        if file := await self.workspace.files.load(self.user.id, file_id):
            return file
        raise ToolError("FILE_GONE", in_each_language("calls.file_gone", name=name[:100]))

    async def recall(self, key: str) -> JsonValue:
        record = await self.workspace.store.get(memo_key(self.user, self._tool.name, key))
        value: JsonValue = json.loads(record.value) if record else None
        return value

    async def read(self, tool: str, /, **arguments: JsonValue) -> JsonValue:
        return await self._read(tool, arguments)


def within_limit(file: File) -> File:
    if len(file.content) > LARGEST_FILE:
        raise ToolError("FILE_TOO_LARGE", in_each_language("calls.file_too_large", name=file.name))
    return file
