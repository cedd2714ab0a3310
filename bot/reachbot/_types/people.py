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
    """The key in `users`, the id from the directory, or `<channel>:<account>` for someone who is not listed."""
    name: str
    email: str | None = None
    roles: frozenset[str] = frozenset()
    """Inherited roles included."""
    attributes: Mapping[str, JsonValue] = field(default_factory=dict)
    accounts: Mapping[str, str] = field(default_factory=dict)
    language: Language = "en"
    timezone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    manager: str | None = None
    deputy: str | None = None
    disabled: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipient:
    """A colleague, or one of the `destinations`."""

    id: str
    kind: Literal["person", "destination"]
    name: str
    aliases: tuple[str, ...] = ()
    email: str | None = None
    in_chat: bool = False
    """`ToolContext.send` can reach them."""
    language: Language = "en"


@dataclass(frozen=True, slots=True, kw_only=True)
class DirectoryEntry:
    """One person, as a company's directory or a chat platform describes them."""

    key: str
    """Their id there, which never changes and is never reused. On a chat platform it is their account."""
    user_name: str
    """It becomes their id here."""
    name: str = ""
    email: str | None = None
    """Only an address that the source vouches for."""
    active: bool = True
    manager: str | None = None
    """The manager's `key`, `external_id`, `user_name` or `email`."""
    groups: tuple[str, ...] = ()
    """The names of their groups and departments, with those that contain them."""
    fields: Mapping[str, str] = field(default_factory=dict)
    """Only those that people cannot edit themselves."""
    external_id: str | None = None
