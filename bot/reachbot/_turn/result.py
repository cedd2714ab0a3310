"""What a turn came to, kept for the client that is waiting for it."""

from pydantic import BaseModel

from reachbot._calls.execution.result_checks import rows_affected
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.replies.inbox import InboxMessage
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments, CallStatus, TaskIntent
from reachbot._types.origin import personal_key


class CallReport(BaseModel, frozen=True):
    tool: str
    params: Arguments
    status: CallStatus
    code: str | None = None
    """Why it did not succeed."""
    invocation_id: str
    latency_ms: float | None = None
    rows_affected: int | None = None

    @classmethod
    def of(cls, outcome: CallOutcome) -> "CallReport":
        return cls(
            tool=outcome.tool,
            params=outcome.arguments,
            status=outcome.ending.status,
            code=outcome.ending.code,
            invocation_id=outcome.invocation_id,
            latency_ms=round(outcome.seconds * 1000, 2),
            rows_affected=rows_affected(outcome.ending.result),
        )


class TurnResult(BaseModel, frozen=True):
    trace_id: str
    session_id: str
    intent: TaskIntent
    calls: tuple[CallReport, ...]
    letters: tuple[InboxMessage, ...]
    refusal: str | None = None
    running: tuple[str, ...] = ()
    """The calls that this turn set going, whose end is part of its answer."""
    tokens: int = 0


def result_key(person_id: str, channel: str, message_key: str) -> str:
    """It is also the topic that is signalled."""
    return personal_key(person_id, "result", digest(channel, message_key))
