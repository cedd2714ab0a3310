"""The store's queues, and what goes into the turns' and the timers'."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, JsonValue, TypeAdapter

from reachbot._store.protocol import Claim, Commit, Enqueue
from reachbot._types.intent import Arguments, CallStatus
from reachbot._types.messages import Attachment
from reachbot._types.origin import Origin
from reachbot._types.working import ToolCall

TURNS = "turns"
CALLS = "calls"
PLANS = "plans"
"""Apart from the calls, since a plan's job waits for those of its items."""
TIMERS = "timers"
SET_ASIDE_PREFIX = "set-aside/"
"""Of the records that keep a job which failed on every try."""


def outbox_queue(channel: str) -> str:
    return f"outbox.{channel}"


class UserMessage(BaseModel, frozen=True):
    """A person's message, or their click on a choice."""

    kind: Literal["spoken"] = "spoken"
    origin: Origin
    trace_id: str
    key: str
    text: str
    received: float
    too_long: bool = False
    question_id: str | None = None
    quote: str = ""
    attachments: tuple[Attachment, ...] = ()
    form: ToolCall | None = None
    """What a submitted form asks for."""
    plans: bool = True
    """If not, a few writes get a card each, as API clients of the first release expect."""
    hops: int = 0


class CallEnded(BaseModel, frozen=True):
    """What became of a call that a turn left pending."""

    kind: Literal["settled"] = "settled"
    origin: Origin
    trace_id: str
    tool: str
    arguments: Arguments
    status: CallStatus
    result: JsonValue = None
    message: str = ""
    resume: bool = False
    """The model said that it has more to do afterwards."""
    request: str = ""
    """If so, what the person wrote. The session's own may have moved on."""
    call_id: str = ""
    shown: str = ""
    """What they were told of it."""
    hops: int = 0


class SummaryWritten(BaseModel, frozen=True):
    """A summary of a session's exchanges before number `upto`."""

    kind: Literal["summarized"] = "summarized"
    origin: Origin
    trace_id: str
    session_id: str
    upto: int
    summary: str


SessionInput = Annotated[UserMessage | CallEnded | SummaryWritten, Field(discriminator="kind")]
SESSION_INPUT: TypeAdapter[SessionInput] = TypeAdapter(SessionInput)


def for_session(item: SessionInput, *, dedupe: str | None = None, dedupe_ttl: float = 0.0) -> Enqueue:
    origin = item.origin
    payload = item.model_dump_json()
    return Enqueue(origin.queue(TURNS), origin.session_key, payload, dedupe=dedupe, dedupe_ttl=dedupe_ttl)


class Timer(BaseModel, frozen=True):
    kind: str
    """Chooses the handler."""
    subject: str


def set_timer(commit: Commit, timer: Timer, due: float) -> None:
    commit.enqueues.append(Enqueue(TIMERS, f"{timer.kind}/{timer.subject}/{due}", timer.model_dump_json(), due))


def due_time(timer: Claim) -> float:
    return float(timer.key.rpartition("/")[2])
