"""Commits that outlast a store outage."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from reachbot._store.protocol import Claim, Commit, ConflictError, Finish, LeaseLostError, StoreDownError, TenantStore
from reachbot._types.channel import UnavailableError

T = TypeVar("T")
_PAUSE = 0.25
_CONFLICT_TRIES = 20


async def commit_with_retry(store: TenantStore, commit: Commit) -> None:
    """Repeat until the store answers, which is harmless as a commit applies once. A lost lease ends it."""
    while commit.offloads:
        with suppress(UnavailableError):  # With the blob store down, the file stays in the commit and chat goes on.
            await commit.offloads.pop()()
    while True:
        try:
            return await store.commit(commit)
        except StoreDownError:
            await asyncio.sleep(_PAUSE)


async def confirm_lease(store: TenantStore, claim: Claim, lease: float) -> None:
    """The last step before what cannot be taken back. Raises `LeaseLostError`."""
    loop = asyncio.get_running_loop()
    while True:
        asked = loop.time()
        try:
            (held,) = await store.renew([claim], lease=lease)
        except StoreDownError:
            await asyncio.sleep(_PAUSE)
            continue
        if not held:
            raise LeaseLostError
        # A yes that lay unread while this process stood still proves nothing.
        if loop.time() - asked < lease / 2:
            return


async def retry_on_conflict(read_and_commit: Callable[[], Awaitable[T]]) -> T:
    """Run again whenever someone else changed the record in between."""
    for _ in range(_CONFLICT_TRIES):
        try:
            return await read_and_commit()
        except ConflictError:
            continue
    raise StoreDownError("a record keeps changing")


async def finish_job(store: TenantStore, claim: Claim, stage: Callable[[Commit], Awaitable[None]]) -> None:
    """All that the job does is in the commit that removes it, so one that crashed is simply run again."""

    async def once() -> None:
        commit = Commit(fence=claim, outcome=Finish())
        await stage(commit)
        await commit_with_retry(store, commit)

    await retry_on_conflict(once)


def absorb(commit: Commit, other: Commit) -> None:
    """Add all that was staged in `other`."""
    commit.puts += other.puts
    commit.appends += other.appends
    commit.enqueues += other.enqueues
    commit.signals += other.signals
    commit.critical |= other.critical
