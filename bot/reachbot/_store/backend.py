"""What the two stores share beyond the protocol: their encoding, and the rows in which data moves between them."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Literal

from reachbot._store.protocol import FORMAT_VERSION, LogEntry, Store, StoreDownError, UnusableStoreError

COMMIT_MEMORY = 300.0
"""For this long, repeating a commit changes nothing."""
SWEEP_EVERY = 10.0
LAST_SEQ = 2**53 - 1


def encode(text: str) -> bytes:
    """JSON can carry half a surrogate pair, which must not make a message impossible to store."""
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def pack_tags(tags: Sequence[str]) -> str:
    return json.dumps(tags, ensure_ascii=False)


def unpack_tags(packed: str) -> tuple[str, ...]:
    return tuple(json.loads(packed))


def seq_span(after: int, before: int | None) -> tuple[int, int]:
    """Bounds that both stores can hold exactly, whatever a query string asked for."""
    return min(max(after, 0), LAST_SEQ), LAST_SEQ if before is None else min(max(before, 0), LAST_SEQ)


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise UnusableStoreError(
            f"The store is in format {version}, and this release reads format {FORMAT_VERSION}. Upgrade Agent-Reach."
        )


@dataclass(frozen=True, slots=True)
class ItemRow:
    tenant: str
    queue: str
    key: str
    payload: str
    due: float
    attempts: int
    """The claims of its mailbox's head so far. Only the head's is read."""


@dataclass(frozen=True, slots=True)
class RecordRow:
    tenant: str
    key: str
    value: str
    version: int
    expires: float | None


@dataclass(frozen=True, slots=True)
class MarkRow:
    tenant: str
    kind: Literal["dedupe", "counter"]
    key: str
    value: int
    expires: float


@dataclass(frozen=True, slots=True)
class LogRow:
    tenant: str
    log: str
    trimmed: int
    last: int
    first_at: float
    last_at: float


@dataclass(frozen=True, slots=True)
class EntryRow:
    tenant: str
    log: str
    entry: LogEntry


Row = ItemRow | RecordRow | MarkRow | LogRow | EntryRow
KINDS = {ItemRow: "items", RecordRow: "records", LogRow: "logs", EntryRow: "log entries"}
MARK_KINDS = {"dedupe": "dedupe keys", "counter": "counters"}


class Backend(Store, ABC):
    @abstractmethod
    def dump(self) -> AsyncGenerator[Sequence[Row]]:
        """Everything but leases and commit ids, in batches. Each mailbox's items and log's entries come in order."""

    @abstractmethod
    async def load(self, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    async def sweep(self) -> None:
        """Free what has expired."""

    async def keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_EVERY)
            with suppress(StoreDownError):
                await self.sweep()


async def copy_store(source: Store, target: Store) -> Mapping[str, int]:
    """Copy every tenant into an empty store, and count what was copied by kind."""
    assert isinstance(source, Backend) and isinstance(target, Backend)
    async with aclosing(target.dump()) as batches:
        async for rows in batches:
            if rows:
                raise UnusableStoreError("The target already holds data. Name a new file or an empty Redis database.")
    counts = Counter(dict.fromkeys([*KINDS.values(), *MARK_KINDS.values()], 0))
    async with aclosing(source.dump()) as batches:
        async for rows in batches:
            await target.load(rows)
            counts.update(_kinds(rows))
    return dict(counts)


def _kinds(rows: Sequence[Row]) -> Iterable[str]:
    return (MARK_KINDS[row.kind] if isinstance(row, MarkRow) else KINDS[type(row)] for row in rows)
