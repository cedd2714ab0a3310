"""Looking after a tenant's audit log: sealing, summing, indexing, moving and trimming it, and noting config changes."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from loguru import logger

from reachbot._audit import index, sealing
from reachbot._audit.archive import moving
from reachbot._audit.archive.store import ArchiveError, ArchivingStore, list_segments, skipping_damage
from reachbot._audit.changes import record_change
from reachbot._audit.entries import AUDIT_LOG
from reachbot._audit.keys import Keys, NoKeyError, load_keys, sealing_key
from reachbot._calls.store_retries import retry_on_conflict
from reachbot._calls.workspace import Workspace
from reachbot._runtime.alerts import SLICES, tally
from reachbot._runtime.looping import exclusively
from reachbot._store.protocol import Lease, LeaseLostError, StoreDownError

_LEASE = "audit"
_GATHER = 2.0
_LONGEST_REST = 600.0
_LAST_SEAL = 2.0


async def oversee(current: Callable[[], Workspace]) -> None:
    """The lease is held for one round, and rounds follow new entries, so an idle tenant costs next to nothing."""
    await _AuditUpkeep(current).run()


class _AuditUpkeep:
    def __init__(self, current: Callable[[], Workspace]) -> None:
        self._current = current
        self._version: Workspace | None = None
        self._keys: Keys | None = None
        self._incident = False
        self._behind = False
        self._moving = False
        self._trim_at = 0.0

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        async with self._current().store.watch(AUDIT_LOG) as news:
            news.set()
            while True:
                await self._follow_config()
                await asyncio.sleep(_GATHER)
                workspace = await self._follow_config()
                # Trimming comes first, because a round fails while the store is full.
                if loop.time() >= self._trim_at:
                    await self._make_room(workspace)
                    pause = 0 if self._moving else min(workspace.settings.retention.audit / 8, _LONGEST_REST)
                    self._trim_at = loop.time() + pause
                if news.is_set() or self._incident:
                    news.clear()
                    await _holding_lease(workspace, partial(self._round, workspace))
                if self._behind:
                    news.set()
                rest = workspace.settings.alerts.window / SLICES if self._incident else _LONGEST_REST
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(min(loop.time() + rest, self._trim_at)):
                        await news.wait()

    async def _follow_config(self) -> Workspace:
        if (workspace := self._current()) is not self._version:
            self._keys = await _keys_of(workspace)
            await _note(workspace, self._keys)
            self._version, self._trim_at = workspace, 0.0
        return workspace

    async def _round(self, workspace: Workspace, lease: Lease) -> None:
        if self._keys:
            await sealing.seal(workspace.store, lease, sealing_key(self._keys), workspace.clock())
        self._incident = await tally(workspace, lease)
        self._behind = await index.extend(workspace.store, lease)

    async def _make_room(self, workspace: Workspace) -> None:
        store, resuming, self._moving = workspace.store, self._moving, False
        try:
            if not resuming:
                await self._trim(workspace)
            if isinstance(store, ArchivingStore):
                await _holding_lease(workspace, partial(self._archive, workspace, store, resuming))
            elif await list_segments(store, AUDIT_LOG, before=1):
                logger.error("searches miss the audit log's older part, as the config no longer names `blobs`")
        except ArchiveError as error:
            logger.warning("old audit entries stay where they are for now, as {}", error)

    async def _archive(self, workspace: Workspace, store: ArchivingStore, resuming: bool, lease: Lease) -> None:
        """A long backlog is moved a little at a time, so that new entries are sealed in between."""
        now, retention = workspace.clock(), workspace.settings.retention.audit
        if not resuming:
            await moving.sweep(store, lease, now, retention)
        if self._keys and (resuming or await moving.is_due(store, now)):
            await sealing.seal(store, lease, sealing_key(self._keys), now)
            self._moving = await retry_on_conflict(partial(moving.move, store, lease, now, retention))

    async def _trim(self, workspace: Workspace) -> None:
        store, keys = skipping_damage(workspace.store), self._keys
        cutoff = workspace.clock() - workspace.settings.retention.audit
        if not keys or not await sealing.has_older(store, cutoff):
            return

        async def seal_and_expire(lease: Lease) -> None:
            await sealing.seal(store, lease, sealing_key(keys), workspace.clock())
            await sealing.expire(store, lease, keys, cutoff)

        await _holding_lease(workspace, seal_and_expire)


async def note_config(workspace: Workspace) -> None:
    """Log how this config differs from the one last seen. Every replica may ask, and it is logged once."""
    with suppress(StoreDownError):
        await _note(workspace, await _keys_of(workspace))


async def seal_the_rest(workspace: Workspace) -> None:
    """For a process that ends, perhaps with no server left to seal what it wrote."""
    store = workspace.store
    with suppress(StoreDownError, TimeoutError):
        async with asyncio.timeout(_LAST_SEAL):
            if await sealing.has_unsealed(store) and (keys := await _keys_of(workspace)):
                key = sealing_key(keys)
                await _holding_lease(workspace, lambda lease: sealing.seal(store, lease, key, workspace.clock()))


async def _note(workspace: Workspace, keys: Keys | None) -> None:
    if keys:
        await retry_on_conflict(lambda: record_change(workspace.store, keys, workspace.config, workspace.name))


async def _holding_lease(workspace: Workspace, work: Callable[[Lease], Awaitable[None]]) -> None:
    with suppress(LeaseLostError):
        await exclusively(workspace.store, _LEASE, workspace.config.server.lease, work)


async def _keys_of(workspace: Workspace) -> Keys | None:
    try:
        return await asyncio.to_thread(load_keys, workspace.config.audit, workspace.name, create=True)
    except NoKeyError as error:
        logger.error("nothing is sealed, as {}", error)
        return None
