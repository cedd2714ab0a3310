"""Bytes by key, for one tenant.

A key is a path such as `files/3f/a1.bin`, and is never the start of another key's path. A prefix is whole parts of one,
and the empty prefix is everything.
"""

import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from reachbot._types.channel import UnavailableError

TIMEOUT = 30.0
"""For one request."""
_KEY = re.compile(r"[\w-][\w.-]{0,199}(/[\w-][\w.-]{0,199}){0,3}", re.ASCII)


class BlobsDownError(UnavailableError):
    """The blob store refused or did not answer. A change may still have been made, and repeating it is harmless."""


@dataclass(frozen=True, slots=True)
class BlobInfo:
    key: str
    written: float
    """In seconds since the epoch."""


class BlobStore(Protocol):
    """One tenant's blobs, and no way to another's. Every method can raise `BlobsDownError`."""

    async def put(self, key: str, content: bytes) -> None:
        """A reader sees all of it or none."""

    async def get(self, key: str) -> bytes | None: ...

    async def get_range(self, key: str, start: int, end: int) -> bytes | None:
        """As `content[start:end]`, with `start < end`."""

    async def delete(self, key: str) -> None:
        """It need not exist."""

    async def delete_prefix(self, prefix: str) -> None: ...

    def list(self, prefix: str) -> AsyncIterator[Sequence[BlobInfo]]:
        """In batches, in no order."""


def checked_key(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise ValueError("A blob's key is 1 to 4 parts of letters, digits, '_', '-' and '.', none starting with '.'")
    return key


def checked_prefix(prefix: str) -> str:
    return prefix and checked_key(prefix.removesuffix("/"))
