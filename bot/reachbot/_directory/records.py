"""What the store holds about people. A record is never deleted, so that no id is given out twice."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Field, TypeAdapter

from reachbot._types.people import DirectoryEntry

EXTERNAL = "external:"
"""Marks an external id among `StoredPerson.names`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredPerson:
    kind: Literal["person"] = "person"
    source: str
    entry: DirectoryEntry
    id: str
    """Their user name at first sight, with a number if someone had it before."""
    names: tuple[str, ...]
    """In lower case, their id, and each user name and external id that nobody had before them."""
    manager: str | None = None
    """The `id` of whoever `entry.manager` meant when it was first found."""
    deleted: bool = False
    changed: float = 0.0

    @property
    def key(self) -> str:
        return person_key(self.source, self.entry.key)

    @property
    def active(self) -> bool:
        return self.entry.active and not self.deleted


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredGroup:
    """A group of a source that sends groups apart from people."""

    kind: Literal["group"] = "group"
    id: str
    name: str
    members: frozenset[str] = frozenset()
    """The source's ids of people, and of other groups."""
    external_id: str | None = None
    deleted: bool = False

    @property
    def key(self) -> str:
        return f"group/{self.id}"


@dataclass(frozen=True, slots=True, kw_only=True)
class AccountLink:
    """A chat account whose verified address was one person's."""

    kind: Literal["link"] = "link"
    channel: str
    account: str
    owner: str
    """A stored person's `key`, or what `listed_owner` gives."""

    @property
    def key(self) -> str:
        return f"link/{self.channel}/{self.account}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Delegation:
    """A deputy whom someone named in chat."""

    kind: Literal["delegation"] = "delegation"
    person: str
    deputy: str | None
    starts: float = 0.0
    ends: float | None = None

    def holds_at(self, now: float) -> bool:
        return self.deputy is not None and self.starts <= now and (self.ends is None or now < self.ends)

    @property
    def key(self) -> str:
        return f"delegation/{self.person}"


DirectoryRecord: TypeAlias = Annotated[
    StoredPerson | StoredGroup | AccountLink | Delegation, Field(discriminator="kind")
]
RECORD: TypeAdapter[DirectoryRecord] = TypeAdapter(DirectoryRecord)
RECORDS: TypeAdapter[list[DirectoryRecord]] = TypeAdapter(list[DirectoryRecord])


def person_key(source: str, key: str) -> str:
    return f"person/{source}/{key}"


def listed_owner(user: str, email: str) -> str:
    """A key of `users` can pass to someone else, so a link to one holds only while the address is the same."""
    return f"user/{user}/{email.lower()}"


class NameIndex:
    """For each name, everything that goes by it."""

    def __init__(self) -> None:
        self._found: dict[str, list[str]] = {}

    def __getitem__(self, name: str) -> list[str]:
        return self._found.get(name) or []

    def add(self, names: Iterable[str], value: str) -> None:
        for name in set(names):
            self._found.setdefault(name, []).append(value)

    def remove(self, names: Iterable[str], value: str) -> None:
        for name in set(names):
            self._found[name].remove(value)
            if not self._found[name]:
                del self._found[name]
