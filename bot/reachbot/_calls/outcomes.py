"""What became of one call, as the dispatcher returns it."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import JsonValue

from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests.lifecycle import StoredCall
from reachbot._types.intent import Arguments


@dataclass(slots=True, kw_only=True)
class CallOutcome:
    tool: str
    arguments: Arguments
    ending: ToolResult
    """Without the fields that the person may not see."""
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
    traced: dict[str, JsonValue] = field(default_factory=dict)
    """What the tool gave `ToolContext.trace`."""

    @property
    def final(self) -> "CallOutcome":
        return self.stand_in or self

    @property
    def went_ahead(self) -> bool:
        return self.final.ending.status in ("ok", "pending")

    def with_consequences(self) -> Iterator["CallOutcome"]:
        yield self
        for later in filter(None, (self.stand_in, *self.follow_ups)):
            yield from later.with_consequences()
