"""How a call ended."""

from dataclasses import dataclass, field

from pydantic import JsonValue

from reachbot._observe.secrets import scrub
from reachbot._types.context import ToolError
from reachbot._types.intent import Arguments, CallStatus
from reachbot._types.messages import File
from reachbot._types.phrases import in_each_language
from reachbot._types.tables import Table
from reachbot._types.text import Language, escape_markdown


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolResult:
    """The result of a call, or why there is none."""

    status: CallStatus
    result: JsonValue = None
    code: str | None = None
    message: str | dict[Language, str] = ""
    fault: bool = False
    """A system failed, as opposed to a request being refused."""
    of_preview: bool = False
    """The call got no further than its preview, so the rules have not let it pass."""
    own_words: bool = False
    """The tool wrote the message."""

    @classmethod
    def refusal(cls, status: CallStatus, error: ToolError, *, fault: bool = False, own: bool = False) -> "ToolResult":
        """A tool's own words are stored with the call and drawn on its card, so they must hold no secret."""
        said = error.message
        message = scrub(said) if isinstance(said, str) else {language: scrub(text) for language, text in said.items()}
        return cls(status=status, code=error.code, message=message, fault=fault, own_words=own)

    @classmethod
    def failure(cls, status: CallStatus, code: str, **values: object) -> "ToolResult":
        return cls(status=status, code=code, message=in_each_language(f"calls.{code.lower()}", **values), fault=True)

    @classmethod
    def skipped(cls, why: str | dict[Language, str]) -> "ToolResult":
        """An item of a plan that was not tried."""
        return cls(status="aborted", code="SKIPPED", message=why)

    @classmethod
    def aborted(cls, code: str, **values: object) -> "ToolResult":
        return cls(status="aborted", code=code, message=in_each_language(f"cards.{code.lower()}", **values))


@dataclass(frozen=True, slots=True)
class OutgoingMessage:
    """What a tool sends to a colleague or a destination."""

    recipient_id: str
    text: str
    files: tuple[File, ...]
    blocks: tuple[str | Table, ...] = ()
    """Markdown and tables, after the plain text."""

    @property
    def body(self) -> tuple[str | Table, ...]:
        return (escape_markdown(self.text), *self.blocks)


@dataclass(slots=True)
class Effects:
    """What a tool asked of its context. None of it happens unless the call succeeds."""

    attached: list[File] = field(default_factory=list)
    sent: list[OutgoingMessage] = field(default_factory=list)
    proposed: list[tuple[str, Arguments]] = field(default_factory=list)
    remembered: dict[str, JsonValue] = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)
    """The names of files that might hold a hidden field."""
