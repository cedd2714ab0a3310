"""What every serving replica does for each tenant, besides working through its queues."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from loguru import logger

from reachbot._blobs.protocol import BlobsDownError
from reachbot._calls.replies.inbox import REPLIES_LOG
from reachbot._runtime import audit_upkeep, following_people, schedules
from reachbot._turn.assistant import Assistant

_SWEEP_EVERY = 3600.0


async def trim_replies(current: Callable[[], Assistant]) -> None:
    assistant = current()
    life = assistant.settings.retention.results
    if through := await assistant.store.seq_at(REPLIES_LOG, assistant.clock() - life):
        await assistant.store.trim(REPLIES_LOG, through=through)
    await asyncio.sleep(min(life / 4, 600))


async def sweep_files(current: Callable[[], Assistant]) -> None:
    assistant = current()
    # The lease is never released, so that the replicas share one sweep an hour.
    if assistant.config.blobs and await assistant.store.acquire("sweep-files", lease=_SWEEP_EVERY):
        try:
            await assistant.files.sweep(assistant.clock())
        except BlobsDownError as error:
            logger.warning("expired files were not removed: {}", error)
    await asyncio.sleep(_SWEEP_EVERY / 6)


HOUSEKEEPING: Mapping[str, Callable[[Callable[[], Assistant]], Awaitable[None]]] = {
    "trimming replies": trim_replies,
    "sweeping files": sweep_files,
    "overseeing the audit log": audit_upkeep.oversee,
    "following open requests": following_people.follow_approvals,
    "following the schedules": schedules.follow_config,
}
"""Each gets a way to its tenant's present version, and is started again a second after it returns."""
