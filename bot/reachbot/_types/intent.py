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


@dataclass(frozen=True, slots=True, kw_only=True)
class Interpretation:
    """What a domain's own parser made of a message. Its tools are named in full, as in `data.query`."""

    intent: TaskIntent | None = None
    """The call, if it accounts for every word. Periods in it stay words, so that it can be scheduled."""
    text: str = ""
    """With no intent, plain text: the question that `options` answer, an answer, or why there is none."""
    options: tuple[tuple[str, TaskIntent], ...] = ()
    """Up to 5 labels, each with the call that it stands for."""
    declined: bool = False
    """The message is about this domain, which cannot express it. Another tool or a model may yet answer."""
    continues: bool = False
    """It changes the previous request, and does not stand on its own."""
    words: tuple[str, ...] = ()
    """Those that gave the intent its meaning. A tool for one thing keeps a message if its examples have them all."""
