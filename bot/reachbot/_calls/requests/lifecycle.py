"""The life cycle of a stored request: every write, and each read that waits for a click or runs in the background.

`TRANSITIONS` is all that can happen to one, and `advance` is the only code that sets its state.

    pending ─▶ queued ─▶ started ─▶ ended
                │  ▲
                ▼  │
              approving          a request can also end from any earlier state
"""

import asyncio
import secrets
from collections.abc import Mapping
from typing import Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from reachbot._calls.authorizer import RateCounter
from reachbot._calls.execution.tool_result import Effects, ToolResult
from reachbot._calls.queues import CALLS, PLANS, Timer, set_timer
from reachbot._calls.requests.approval_state import ApprovalRequirement, ApprovalState
from reachbot._calls.workspace import RequestContext, Workspace
from reachbot._store.protocol import ABSENT, Commit, Enqueue, Put, Record
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments, CallStatus
from reachbot._types.origin import Origin, personal_key
from reachbot._types.text import Language

State: TypeAlias = Literal["pending", "approving", "queued", "started", "ended"]
Event: TypeAlias = Literal[
    "confirm",
    "waive",
    "ask_approvers",
    "approve",
    "reassign",
    "start",
    "cancel",
    "withdraw",
    "expire",
    "reject",
    "replace",
    "finish",
    "correct",
]

TRANSITIONS: Mapping[Event, tuple[tuple[State, ...], State]] = {
    # The event: the states in which it can happen, and the state that it leads to.
    "confirm": (("pending",), "queued"),
    "waive": (("pending",), "queued"),
    "ask_approvers": (("queued", "started"), "approving"),  # A read that was cut short is judged again too.
    "approve": (("approving",), "queued"),
    "reassign": (("approving",), "queued"),  # The people or the rules have changed.
    "start": (("queued",), "started"),
    "cancel": (("pending",), "ended"),
    "withdraw": (("pending", "approving", "queued"), "ended"),
    "expire": (("pending", "approving"), "ended"),
    "reject": (("approving", "queued"), "ended"),  # Queued, only while it is `reassigned`.
    "replace": (("queued",), "ended"),  # A fact on its card has changed, so a new request takes its place.
    "finish": (("queued", "started"), "ended"),  # It ran, or the guard refused it at the last moment.
    "correct": (("ended",), "ended"),  # An unknown outcome became known.
}

MOST_ATTEMPTS = 4
"""One more than a turn gets, so that a task outlives a turn that keeps crashing beside it."""
CODE_LENGTH = 6
CODE_PATTERN = "[2-9][A-Z][2-9A-Z]{4}"
_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"

UNKNOWN_PREFIX = "unknown/"
CALL_PREFIX = "call/"
APPROVING_PREFIX = "approving/"
OPEN_PREFIX = "open/"
PLAN = "plan"
EXPIRY = "expiry"
"""The kind of the timer that ends a wait."""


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


class ApproverCard(BaseModel, frozen=True):
    """Where an approver was sent the card."""

    approver: str
    address: Origin
    language: Language
    content: CardContent | None = None
    """Set if other fields are hidden from them than from the requester."""
    in_place_of: tuple[str, ...] = ()
    """The names of the approvers whose deputy they are."""


class PlannedCall(BaseModel):
    """One call, frozen as its card shows it."""

    tool: str
    writes: bool
    background: bool
    arguments: Arguments
    audited_arguments: Arguments
    bound: Arguments
    definition: str
    mailbox: str
    """Calls about one thing share it, so that each one's preview sees what the one before did."""
    description: dict[Language, CardContent]
    concealed: frozenset[str] = frozenset()
    undo_window: float | None = None
    undoes: str | None = None
    """The key of the action that it undoes."""

    @property
    def signature(self) -> str:
        return digest(self.tool, self.arguments)

    def content(self, language: Language) -> CardContent:
        return self.description.get(language) or next(iter(self.description.values()))


class PlanItem(PlannedCall):
    """One call of a plan."""

    facts: str
    """What its own card would state, with nothing hidden, to tell whether that has changed."""
    subject: str | None = None
    after: tuple[int, ...] = ()
    """The places of the earlier items that must have succeeded."""
    limits: tuple[RateCounter, ...] = ()
    charged: bool = False
    """It counted against the rates when a model asked for it."""


class LeftOut(BaseModel, frozen=True):
    """Something that was asked for, and is not in the plan."""

    what: str
    why: str | dict[Language, str]


class ItemResult(BaseModel, frozen=True):
    status: CallStatus
    code: str | None = None
    said: str = ""
    """Markdown: what a request for it alone would have answered."""


class StoredCall(PlannedCall):
    """A request as it is stored: its call, who asked, who must agree, and how far it has come.

    A plan of several calls is one request, named `PLAN`, with `items`. Once it has started, each item runs as a
    request of its own, so that all that holds for a single write holds for it.
    """

    id: str = Field(default_factory=new_call_id)
    requester: str
    requester_name: str
    request: RequestContext
    resume: bool = False
    editable: bool = False
    state: State = Field(default="pending", frozen=True)
    expires: float = 0.0
    carded: bool = False
    confirmed: bool = False
    needs_approval: bool = False
    """As the rules stood when it was asked for. They are judged again when it is to run."""
    approval_round: int = 0
    needs: tuple[ApprovalRequirement, ...] = ()
    copies: tuple[ApproverCard, ...] = ()
    approved_by: tuple[str, ...] = ()
    approval: ApprovalState = Field(default_factory=ApprovalState)
    reassigned: bool = False
    """It is queued only to find out who can decide it now, and its cards are still open."""
    ending: ToolResult | None = None
    replaced_by: str | None = None
    items: tuple[PlanItem, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    results: tuple[ItemResult, ...] = ()
    """Of each item, once the plan has ended."""
    facts: str | None = None
    """For an item: what its plan's card stated of it, unless the plan itself has changed that."""
    said: str = ""
    latency_ms: float | None = None
    last_letters: tuple[str, ...] = ()
    """The ids of what the requester was last told of it, if that went to an inbox."""
    version: int | None = Field(default=ABSENT, exclude=True)
    """As it was read."""

    @classmethod
    def of(cls, record: Record) -> Self:
        call = cls.model_validate_json(record.value)
        call.version = record.version
        return call

    @property
    def code(self) -> str:
        return self.id[:CODE_LENGTH]

    @property
    def plan_id(self) -> str | None:
        """Set if this is an item of a plan."""
        return self.id.partition(".")[0] if "." in self.id else None

    def item_id(self, place: int) -> str:
        return f"{self.id}.{place + 1:04}"

    @property
    def status(self) -> CallStatus:
        return self.ending.status if self.ending else "pending"

    @property
    def is_with_approvers(self) -> bool:
        return self.state == "approving" or self.reassigned

    def waits(self, now: float) -> bool:
        return (self.state == "pending" or self.is_with_approvers) and now < self.expires


class CallJob(BaseModel):
    """An item of the queue that `runner` works through."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    call_id: str
    late: ToolResult | None = None
    """A result that came after the call was given up as unknown."""
    effects: Effects | None = None
    preview: JsonValue = None
    progress: str = ""
    """For a plan: a letter for each item, as the last slice of its job left them."""
    told_at: float = 0.0


class IllegalTransitionError(Exception):
    """A bug: the table does not allow this event in this state."""


def can(call: StoredCall, event: Event) -> bool:
    return call.state in TRANSITIONS[event][0]


def advance(commit: Commit, call: StoredCall, event: Event) -> None:
    """Move the request on, and stage its job if it is now queued. The caller then saves it."""
    if not can(call, event):
        raise IllegalTransitionError(f"{event} cannot happen to a request that is {call.state}")
    if call.state == "approving":
        commit.puts.append(Put(APPROVING_PREFIX + call.id, None, None))
    vars(call)["state"] = TRANSITIONS[event][1]  # The field is frozen for everyone else.
    call.confirmed |= event == "confirm"
    call.reassigned = event == "reassign"
    if call.state == "queued":
        enqueue(commit, call)


def take_over(new: StoredCall, old: StoredCall) -> None:
    """A request that goes on from another keeps its requester's click, and is in the hands of that one's job."""
    advance(Commit(), new, "confirm" if old.confirmed else "waive")


def wait_until(commit: Commit, call: StoredCall, expires: float) -> None:
    call.expires = expires
    set_timer(commit, Timer(kind=EXPIRY, subject=call.id), expires)


def topic(call_id: str) -> str:
    return f"call:{call_id}"


def items_topic(plan_id: str) -> str:
    """Apart from the plan's own, whose watchers would read all of it again for each item."""
    return f"items:{plan_id}"


def doubt_key(signature: str) -> str:
    return f"doubt/{signature}"


def enqueue(commit: Commit, call: StoredCall, job: CallJob | None = None) -> None:
    payload = (job or CallJob(call_id=call.id)).model_dump_json()
    commit.enqueues.append(Enqueue(call.request.origin.queue(PLANS if call.items else CALLS), call.mailbox, payload))


def save(workspace: Workspace, commit: Commit, call: StoredCall) -> None:
    """Stage the request, on condition that nobody has changed it since it was read, and the indexes that find it."""
    retention = workspace.settings.retention
    unknown = call.status == "unknown"
    ttl = retention.unresolved if unknown else retention.results + max(0.0, call.expires - workspace.clock())
    if call.state != "ended" or call.plan_id:  # A plan that found no record of an item would run it again.
        ttl = max(ttl, retention.unresolved)

    def index(key: str, present: bool) -> None:
        commit.puts.append(Put(key, call.id if present else None, ttl))

    commit.puts.append(Put(CALL_PREFIX + call.id, call.model_dump_json(), ttl, call.version))
    if not call.plan_id:
        index(personal_key(call.requester, "open", call.id), call.state != "ended")
        index(OPEN_PREFIX + call.id, call.state != "ended")
    if call.background and not call.plan_id:
        index(personal_key(call.requester, "tasks", call.id), call.state != "pending")
    if call.state == "approving":
        index(APPROVING_PREFIX + call.id, True)
    for approver in {copy.approver for copy in call.copies}:
        awaited = call.is_with_approvers and approver not in call.approved_by
        index(personal_key(approver, "awaited", call.id), awaited)
    if unknown:
        index(UNKNOWN_PREFIX + call.id, True)
        index(doubt_key(call.signature), True)
    commit.signals.append(items_topic(call.plan_id) if call.plan_id else topic(call.id))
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
    """A person's own unfinished requests, their background tasks, or what awaits their approval."""
    return await indexed(workspace, personal_key(person_id, index, code.upper()))
