"""What a tool sees of the core, and how it fails."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Protocol

from pydantic import JsonValue

from reachbot._types.messages import File
from reachbot._types.people import Person, Recipient
from reachbot._types.row_rules import RowRule
from reachbot._types.text import Language, Localized, localize


class ToolError(Exception):
    """A refusal that a person can read, in plain text. From a write it promises that nothing was changed."""

    def __init__(self, code: str, message: Localized) -> None:
        super().__init__(localize(message, "en"))
        self.code = code
        self.message = message


class BackendError(ToolError):
    """The system behind a tool failed. It counts toward the breaker, and an idempotent call is retried.

    With `may_have_run`, a write's outcome is unknown, as it is after any exception that is no `ToolError`.
    """

    def __init__(self, code: str, message: Localized, *, may_have_run: bool) -> None:
        super().__init__(code, message)
        self.may_have_run = may_have_run


class ToolContext(Protocol):
    """The first argument of every tool. Its plain methods also work from the thread of a `def` tool."""

    @property
    def tenant(self) -> str: ...

    @property
    def user(self) -> Person: ...

    @property
    def target(self) -> str:
        """The name of this domain's instance, which is the prefix of its tools."""

    @property
    def settings(self) -> Any:
        """The domain's settings, as an instance of its model."""

    @property
    def resources(self) -> Any:
        """What the domain's lifespan yielded for this tenant."""

    @property
    def now(self) -> datetime:
        """In the person's time zone."""

    @property
    def language(self) -> Language: ...

    @property
    def invocation_id(self) -> str:
        """The same for every try of one call: an idempotency key."""

    @property
    def trace_id(self) -> str: ...

    @property
    def hops(self) -> int:
        """How many other agents handed this request on."""

    @property
    def row_rules(self) -> Sequence[RowRule]:
        """The guard's `rows` for this call, all of which must hold. Only a domain with `restrict` gets any."""

    @property
    def hidden_fields(self) -> frozenset[str]:
        """The guard's `hide` for this call. The core removes fields by name; what derives from them is the tool's."""

    def trace(self, name: str, text: str) -> None:
        """Keep how the answer was reached, such as its `sql`, in the call's audit entry, for `reach trace`."""

    def recipient(self, name: str) -> Recipient:
        """Find one colleague or destination by id, name, alias or e-mail address. Raises `ToolError`."""

    def send(self, to: Recipient, text: str, *, files: Sequence[File] = ()) -> None:
        """Write plain text to someone in chat, once this call has succeeded. A `query` may not."""

    def attach(self, file: File) -> None:
        """Add a file to the answer that the requester gets."""

    def progress(self, text: str) -> None:
        """Say how far a background call has come."""

    def propose(self, tool: str, /, **arguments: JsonValue) -> None:
        """Once this call has succeeded, ask the person to confirm a write. No waiver applies to it."""

    def remember(self, key: str, value: JsonValue) -> None:
        """Once this call has succeeded, keep a small value for this tool and person, on every replica."""

    async def file(self, argument: str) -> File:
        """The attachment that the value of an argument with `format: file` stands for. Raises `ToolError`."""

    async def recall(self, key: str) -> JsonValue:
        """What was last remembered, or None."""

    async def read(self, tool: str, /, **arguments: JsonValue) -> JsonValue:
        """Call a `query` tool as the same person, through the guard. Raises `ToolError`."""
