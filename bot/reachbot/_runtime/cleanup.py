"""Clears what channels and tenants left in the store when they were taken out of the config."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence

from loguru import logger
from pydantic import BaseModel

from reachbot._audit.archive import segments
from reachbot._audit.chain import SEALS_LOG
from reachbot._audit.entries import AUDIT_LOG
from reachbot._audit.index import INDEX_LOG
from reachbot._blobs import open_blobs
from reachbot._blobs.files import FileStore
from reachbot._blobs.protocol import BlobsDownError
from reachbot._calls.queues import CALLS, PLANS, TIMERS, TURNS, outbox_queue
from reachbot._calls.replies.inbox import REPLIES_LOG
from reachbot._calls.scheduled.unattended import UNATTENDED
from reachbot._runtime.outbox import deliver
from reachbot._store.protocol import Claim, Commit, Finish, Put, Store, TenantStore
from reachbot._turn.assistant import Assistant
from reachbot._turn.personal.transcript import SUMMARIES
from reachbot._types.origin import TERMINAL

_REGISTER = "_register"
"""No tenant can have this name. It lists every tenant and channel that a replica has ever served."""
_ROUND = 600.0
_LEASE = 60.0
_OWN_QUEUES = (
    TIMERS,
    UNATTENDED,
    *(name + end for name in (TURNS, CALLS, PLANS, SUMMARIES) for end in ("", f".{TERMINAL}")),
)


class _LastSeen(BaseModel, frozen=True):
    at: float
    work_kept: float
    audit_kept: float


async def keep_clearing(store: Store, assistants: Callable[[], Sequence[Assistant]]) -> None:
    await clear_leftovers(store, assistants())
    await asyncio.sleep(_ROUND)


async def clear_leftovers(store: Store, assistants: Sequence[Assistant]) -> None:
    register, now = store.tenant(_REGISTER), assistants[0].clock()
    await register.commit(Commit(puts=[put for assistant in assistants for put in _seen_now(assistant, now)]))
    served = {assistant.name: assistant for assistant in assistants}
    for record in await register.list("", limit=100_000):
        name, _, channel = record.key.partition("/")
        seen, tenant = _LastSeen.model_validate_json(record.value), store.tenant(name)
        gone_for = now - seen.at
        # Until then another replica may still have it in its config.
        if gone_for <= 2 * _ROUND:
            continue
        if name in served:
            async for claim in _due(tenant, outbox_queue(channel)):
                await deliver(served[name], None, claim)
        elif gone_for > seen.work_kept:
            for queue in [outbox_queue(channel)] if channel else _OWN_QUEUES:
                async for claim in _due(tenant, queue):
                    await tenant.commit(Commit(fence=claim, outcome=Finish()))
            if not channel and gone_for > seen.audit_kept:
                await _erase(tenant, now)
            if not channel and (location := assistants[0].config.blobs):
                await _sweep_blobs(tenant, name, location, now, audit_too=gone_for > seen.audit_kept)


async def _sweep_blobs(tenant: TenantStore, name: str, location: str, now: float, *, audit_too: bool) -> None:
    try:
        blobs = await asyncio.to_thread(open_blobs, location, name)
        await FileStore(tenant, blobs).sweep(now)
        if audit_too:
            await blobs.delete_prefix(segments.FOLDER)
    except BlobsDownError as error:
        logger.warning("the files of {} were not removed: {}", name, error)


def _seen_now(assistant: Assistant, now: float) -> list[Put]:
    retention = assistant.settings.retention
    seen = _LastSeen(at=now, work_kept=retention.unresolved, audit_kept=retention.audit).model_dump_json()
    return [Put(f"{assistant.name}/{channel}", seen, None) for channel in ("", *assistant.settings.channels)]


async def _due(tenant: TenantStore, queue: str) -> AsyncIterator[Claim]:
    while await tenant.backlog(queue):
        try:
            claims = await asyncio.wait_for(tenant.claim(queue, limit=32, lease=_LEASE), 1)
        except TimeoutError:
            return
        for claim in claims:
            yield claim


async def _erase(tenant: TenantStore, now: float) -> None:
    for log in (AUDIT_LOG, INDEX_LOG, SEALS_LOG, REPLIES_LOG):
        await tenant.trim(log, through=await tenant.seq_at(log, now))
    while records := await tenant.list("", limit=100):
        await tenant.commit(Commit(puts=[Put(record.key, None, None) for record in records]))
