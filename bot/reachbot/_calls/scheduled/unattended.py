"""The queue of work that no message asked for."""

from typing import Literal

from pydantic import BaseModel, JsonValue

from reachbot._store.protocol import Enqueue

UNATTENDED = "unattended"
"""A queue apart from the timers', so that a slow tool makes no timer late."""


class UnattendedRun(BaseModel, frozen=True):
    """One run of a schedule, or one event."""

    kind: Literal["schedule", "event"]
    subject: str
    """The schedule's key, or the event's name."""
    trace_id: str
    at: float
    payload: dict[str, JsonValue] = {}

    def enqueue(self) -> Enqueue:
        return Enqueue(UNATTENDED, f"{self.kind}/{self.subject}", self.model_dump_json())
