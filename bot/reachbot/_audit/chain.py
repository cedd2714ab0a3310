"""What the seal is made of: a log of signed seals, and two records that pin its ends."""

import hashlib
from collections.abc import AsyncIterator
from typing import ClassVar, Self

from pydantic import BaseModel, ValidationError

from reachbot._audit.keys import MARK_LENGTH, Key, Keys
from reachbot._store.protocol import LogEntry, TenantStore

SEALS_LOG = "audit-seals"
BATCH = 500


class StoredModel(BaseModel, frozen=True):
    """Stored where it may have been tampered with, so a damaged one counts as missing."""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            return None


class SignedModel(StoredModel, frozen=True):
    key_id: str = ""
    signature: str = ""

    def signed(self, key: Key) -> Self:
        draft = self.model_copy(update={"key_id": key.id})
        signature = key.sign(type(self).__name__, draft.model_dump_json(exclude={"signature"}))
        return draft.model_copy(update={"signature": signature})

    def is_genuine(self, keys: Keys) -> bool:
        return self.key_id in keys and self.signed(keys[self.key_id]) == self


class Seal(SignedModel, frozen=True):
    """Of the entries from `first` on. Each has a mark of its own, so that a changed one can be named."""

    first: int
    marks: str
    oldest: float
    """When the first entry was written."""
    at: float
    previous: str
    """The hash of the link of the seal before."""

    @property
    def last(self) -> int:
        return self.first + len(self.marks) // MARK_LENGTH - 1

    def link(self, key: Key) -> str:
        return key.sign("link", self.signature)

    def matches(self, entry: LogEntry, key: Key) -> bool:
        start = (entry.seq - self.first) * MARK_LENGTH
        return self.marks[start : start + MARK_LENGTH] == mark_of(entry, key)


class Head(StoredModel, frozen=True):
    """The chain's end. Only the last seal's link is stored, so without the key the end cannot be moved back."""

    RECORD: ClassVar = "audit/head"

    through: int = 0
    link: str = ""


class Floor(SignedModel, frozen=True):
    """The chain's start: retention has removed the entries up to here."""

    RECORD: ClassVar = "audit/floor"

    through: int


def mark_of(entry: LogEntry, key: Key) -> str:
    return key.mark(f"{entry.seq} {entry.at!r} {list(entry.tags)!a} {entry.body}")


def hashed(link: str) -> str:
    return hashlib.sha256(link.encode()).hexdigest()


async def head_of(store: TenantStore) -> Head:
    record = await store.get(Head.RECORD)
    return (record and Head.parse(record.value)) or Head()


async def floor_of(store: TenantStore) -> Floor | None:
    record = await store.get(Floor.RECORD)
    return Floor.parse(record.value) if record else None


async def walk(store: TenantStore, log: str, *, after: int = 0, page_size: int = BATCH) -> AsyncIterator[LogEntry]:
    while True:
        page = await store.read(log, after=after, limit=page_size)
        for each in page:
            yield each
        if len(page) < page_size:
            return
        after = page[-1].seq
