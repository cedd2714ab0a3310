"""What every serving replica does for each tenant, besides working through its queues."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from reachbot._calls.replies.inbox import REPLIES_LOG
from reachbot._runtime import audit_upkeep, schedules
from reachbot._turn.assistant import Assistant


async def trim_replies(current: Callable[[], Assistant]) -> None:
    assistant = current()
    life = assistant.settings.retention.results
    if through := await assistant.store.seq_at(REPLIES_LOG, assistant.clock() - life):
        await assistant.store.trim(REPLIES_LOG, through=through)
    await asyncio.sleep(min(life / 4, 600))


HOUSEKEEPING: Mapping[str, Callable[[Callable[[], Assistant]], Awaitable[None]]] = {
    "trimming replies": trim_replies,
    "overseeing the audit log": audit_upkeep.oversee,
    "following the schedules": schedules.follow_config,
}
"""Each gets a way to its tenant's present version, and is started again a second after it returns."""
