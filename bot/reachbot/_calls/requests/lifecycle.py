"""Calls that outlive their turn: every write, and reads that wait for a click or run in the background.

pending ─▶ queued ─▶ started ─▶ ok, error, timeout or unknown
            ▲ │
            │ ▼
         approving            and from any of the first three: aborted or denied
"""

import asyncio
import secrets
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict

from reachbot._calls.execution.tool_result import Effects, ToolResult
from reachbot._calls.queues import CALLS
from reachbot._calls.workspace import RequestContext, Workspace
from reachbot._store.protocol import Commit, Enqueue, Put, Record
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments, CallStatus
from reachbot._types.origin import Origin, personal_key
from reachbot._types.text import Language

State: TypeAlias = Literal["pending", "approving", "queued", "started", "ended"]

CODE_LENGTH = 6
CODE_PATTERN = "[2-9][A-Z][2-9A-Z]{4}"
_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"
UNKNOWN_PREFIX = "unknown/"
CALL_PREFIX = "call/"


def new_call_id() -> str:
    """It starts with a digit and a letter, so that its code is neither a word nor a number."""
    return "".join(map(secrets.choice, [_ALPHABET[:8], _ALPHABET[8:], *[_ALPHABET] * 20]))


class CardContent(BaseModel, frozen=True):
    """What a call will do, in one language, as its cards show it."""

    title: str
    text: str
    facts: tuple[tuple[str, str], ...]

    @property
    def headline(self) -> str:
        return self.text.partition("\n")[0]


class ApprovalRequirement(BaseModel, frozen=True):
    """One rule's demand for approval."""

    roles: tuple[str, ...]
    count: int
    reason: dict[Language, str]


class ApproverCard(BaseModel, frozen=True):
    """Where an approver was sent the card."""

    approver: str
    address: Origin
    language: Language


class StoredCall(BaseModel):
    id: str
    tool: str
    writes: bool
    background: bool
    arguments: Arguments
    audited_arguments: Arguments
    bound: Arguments
    definition: str
    mailbox: str
    """Calls about one thing share it, so that each one's preview sees what the one before did."""
    requester: str
    requester_name: str
    request: RequestContext
    description: dict[Language, CardContent]
    resume: bool = False

    state: State
    expires: float = 0.0
    carded: bool = False
    confirmed: bool = False
    needs_approval: bool = False
    """As the rules stood when it was asked for. They are judged again when it is to run."""
    approval_round: int = 0
    needs: tuple[ApprovalRequirement, ...] = ()
    copies: tuple[ApproverCard, ...] = ()
    approved_by: tuple[str, ...] = ()
    ending: ToolResult | None = None
    latency_ms: float | None = None
    last_letters: tuple[str, ...] = ()
    """What the requester was last told of it, if that went to an inbox."""

    version: int | None = None
    """As it was read. It is no part of what is stored."""

    @classmethod
    def of(cls, record: Record) -> "StoredCall":
        call = cls.model_validate_json(record.value)
        call.version = record.version
        return call

    @property
    def code(self) -> str:
        return self.id[:CODE_LENGTH]

    @property
    def status(self) -> CallStatus:
        return self.ending.status if self.ending else "pending"

    @property
    def signature(self) -> str:
        return digest(self.tool, self.arguments)

    def waits(self, now: float) -> bool:
        return self.state in ("pending", "approving") and now < self.expires


class CallJob(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    call_id: str
    late: ToolResult | None = None
    """A result that came after the call was given up as unknown."""
    effects: Effects | None = None


def topic(call_id: str) -> str:
    return f"call:{call_id}"


def doubt_key(signature: str) -> str:
    return f"doubt/{signature}"


def enqueue(commit: Commit, call: StoredCall, job: CallJob | None = None) -> None:
    payload = (job or CallJob(call_id=call.id)).model_dump_json()
    commit.enqueues.append(Enqueue(call.request.origin.queue(CALLS), call.mailbox, payload))


def save(workspace: Workspace, commit: Commit, call: StoredCall) -> None:
    """Stage the call, on condition that nobody has changed it since it was read, and the indexes that find it."""
    retention = workspace.settings.retention
    unknown = call.status == "unknown"
    ttl = retention.unresolved if unknown else retention.results + max(0.0, call.expires - workspace.clock())
    if call.state != "ended":
        ttl = max(ttl, retention.unresolved)

    def index(key: str, present: bool) -> None:
        commit.puts.append(Put(key, call.id if present else None, ttl))

    commit.puts.append(Put(CALL_PREFIX + call.id, call.model_dump_json(exclude={"version"}), ttl, call.version))
    index(personal_key(call.requester, "open", call.id), call.state != "ended")
    if call.background:
        index(personal_key(call.requester, "tasks", call.id), call.state != "pending")
    for approver in {copy.approver for copy in call.copies}:
        index(
            personal_key(approver, "awaited", call.id), call.state == "approving" and approver not in call.approved_by
        )
    if unknown:
        index(UNKNOWN_PREFIX + call.id, True)
        index(doubt_key(call.signature), True)
    commit.signals.append(topic(call.id))
    commit.critical |= call.state != "pending"


async def load(workspace: Workspace, call_id: str) -> StoredCall | None:
    record = await workspace.store.get(CALL_PREFIX + call_id)
    return StoredCall.of(record) if record else None


async def indexed(workspace: Workspace, prefix: str, *, limit: int = 200) -> list[StoredCall]:
    records = await workspace.store.list(prefix, limit=limit)
    calls = await asyncio.gather(*(load(workspace, record.value) for record in records))
    return [call for call in calls if call]


async def personal(
    workspace: Workspace, person_id: str, index: Literal["open", "tasks", "awaited"], code: str = ""
) -> list[StoredCall]:
    """A person's own unfinished calls, their background tasks, or what awaits their approval."""
    return await indexed(workspace, personal_key(person_id, index, code.upper()))
