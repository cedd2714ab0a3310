"""Who asks, and who can be written to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import JsonValue

from reachbot._types.text import Language


@dataclass(frozen=True, slots=True, kw_only=True)
class Person:
    id: str
    """The key in `users`, or `<channel>:<account>` for someone who is not listed."""
    name: str
    email: str | None = None
    roles: frozenset[str] = frozenset()
    """Inherited roles included."""
    attributes: Mapping[str, JsonValue] = field(default_factory=dict)
    accounts: Mapping[str, str] = field(default_factory=dict)
    language: Language = "en"
    timezone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipient:
    """A colleague from `users`, or one of the `destinations`."""

    id: str
    kind: Literal["person", "destination"]
    name: str
    aliases: tuple[str, ...] = ()
    email: str | None = None
    in_chat: bool = False
    """`ToolContext.send` can reach them."""
    language: Language = "en"
