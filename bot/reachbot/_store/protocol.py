"""The five primitives that every feature is built from: mailboxes, leases, records, logs and counters.

Times are seconds since the epoch, and durations are seconds. Values are text that the store does not read.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol

from reachbot._types.channel import UnavailableError

FORMAT_VERSION = 2
"""Format 1 is a part of it, so the first commit to such a store only raises the number, to shut out its release."""
ABSENT = 0
"""The version of a record that does not exist."""


class StoreDownError(UnavailableError):
    """No answer came. A commit may still have been applied, and repeating it is harmless."""


class UnusableStoreError(Exception):
    """Trying again will not help: a bad URL, a wrong password, or data in a newer format."""


class LeaseLostError(Exception):
    """Nothing was applied, because the lease has run out or passed to someone else."""


class ConflictError(Exception):
    """Nothing was applied, because a record's version was not the one expected."""


@dataclass(frozen=True, slots=True)
class Lease:
    name: str
    token: str


@dataclass(frozen=True, slots=True)
class Claim:
    """A lease on one mailbox, and the item at its head."""

    queue: str
    key: str
    token: str
    payload: str
    attempt: int
    """1, plus the number of earlier claims of this item that ran out without a commit."""
    fresh_until: float = field(compare=False)
    """By `time.monotonic`. Until then, at least half of the lease is left."""


@dataclass(frozen=True, slots=True)
class Record:
    key: str
    value: str
    version: int


@dataclass(frozen=True, slots=True)
class LogEntry:
    seq: int
    """From 1 in each tenant's log, with no gaps, and never reused."""
    at: float
    body: str
    tags: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Put:
    key: str
    value: str | None
    """None deletes the record."""
    ttl: float | None
    version: int | None = None
    """The version that the record must have, `ABSENT` included. None writes whatever is there."""


@dataclass(frozen=True, slots=True)
class Append:
    log: str
    body: str
    tags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Enqueue:
    """A mailbox is first in, first out, and can be claimed once its head is due."""

    queue: str
    key: str
    payload: str
    due: float = 0.0
    dedupe: str | None = None
    """The item is dropped if the tenant has seen this key in the last `dedupe_ttl`."""
    dedupe_ttl: float = 48 * 3600


@dataclass(frozen=True, slots=True)
class Finish:
    """Remove the claimed item. The mailbox goes to the back of the line, so that a busy one starves no other."""


@dataclass(frozen=True, slots=True)
class Postpone:
    """Keep the claimed item at the head with this payload, until `due`. Its attempts start again at 1."""

    payload: str
    due: float = 0.0


@dataclass(slots=True)
class Commit:
    """Changes that are applied together or not at all, and at most once however often they are sent."""

    fence: Claim | Lease | None = None
    outcome: Finish | Postpone | None = None
    """What becomes of the claim in `fence`. None keeps it held."""
    puts: list[Put] = field(default_factory=list)
    """At most one for a key, unless only the first has a version: then the last value stands."""
    appends: list[Append] = field(default_factory=list)
    enqueues: list[Enqueue] = field(default_factory=list)
    signals: list[str] = field(default_factory=list)
    """Topics whose watchers are woken, in any process."""
    offloads: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    """Steps that move a file's bytes from this commit to the blob store. It is whole without them too."""
    critical: bool = False
    """Where the store is replicated, wait until a replica has it."""
    even_if_full: bool = False
    """Apply it though Redis is at `maxmemory`. Only for the few small commits that must come before freeing space."""
    id: str = field(default_factory=lambda: secrets.token_hex(12))


class TenantStore(Protocol):
    """One tenant's data, and no way to another's. Every method can raise `StoreDownError`."""

    async def commit(self, commit: Commit) -> None:
        """Raises `LeaseLostError` or `ConflictError`."""

    async def claim(self, queue: str, *, limit: int, lease: float) -> list[Claim]:
        """Wait, without polling, for 1 to `limit` mailboxes that are due or whose holder is gone. Safe to cancel."""

    async def backlog(self, queue: str) -> int:
        """How many items are in the queue, claimed and future ones included."""

    async def acquire(self, name: str, *, lease: float) -> Lease | None:
        """None while someone else holds it."""

    async def renew(self, held: Sequence[Claim | Lease], *, lease: float) -> list[bool]:
        """Extend each one that is still held, and say which were."""

    async def release(self, held: Claim | Lease) -> None:
        """Let go at once. A claim's item stays at the head, and this attempt is not counted."""

    async def get(self, key: str) -> Record | None: ...

    async def list(self, prefix: str, *, after: str = "", limit: int = 1000) -> Sequence[Record]:
        """In key order. The cost depends on what is returned, not on what else is stored."""

    def watch(self, topic: str) -> AbstractAsyncContextManager[asyncio.Event]:
        """An event that is set on each signal, and whenever one may have been missed: a hint to read again."""

    async def read(
        self,
        log: str,
        *,
        tags: Sequence[str] = (),
        after: int = 0,
        before: int | None = None,
        limit: int = 100,
        newest_first: bool = False,
    ) -> Sequence[LogEntry]:
        """Entries that have all of `tags`, with `after < seq < before`."""

    async def seq_at(self, log: str, at: float) -> int:
        """The seq of the last entry appended before this time, trimmed ones included; 0 if there is none."""

    async def trim(self, log: str, *, through: int) -> None:
        """Drop the entries up to this seq."""

    async def count(self, key: str, amount: int, *, window: float) -> int:
        """Add to a counter that restarts `window` after its first addition, and return the sum. 0 only reads."""


class Store(Protocol):
    def tenant(self, name: str) -> TenantStore: ...

    async def ping(self) -> None:
        """Raises `StoreDownError`."""

    async def review(self) -> Sequence[str]:
        """Name each setting of the server that can lose data. Raises `UnusableStoreError` for one that stops work."""

    async def close(self) -> None: ...
