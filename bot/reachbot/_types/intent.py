"""What a request was taken to mean."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from pydantic import JsonValue

Action: TypeAlias = Literal["query", "create", "update", "delete", "send"]
Arguments: TypeAlias = dict[str, JsonValue]
CallStatus: TypeAlias = Literal["pending", "ok", "error", "timeout", "denied", "aborted", "unknown"]


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskIntent:
    """One request as the bot understood it. `tool` is the best candidate even when the bot asks."""

    action: Action | None = None
    target: str | None = None
    tool: str | None = None
    params: Arguments = field(default_factory=dict)
    confidence: float = 0.0
    status: Literal["pending", "resolved", "ask_user", "failed"] = "pending"
    raw_message: str = ""
