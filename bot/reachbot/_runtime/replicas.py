"""Each replica says which config it runs and how its channels are, and reads what the others say."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from loguru import logger

from reachbot._observe.metrics import Metrics
from reachbot._store.protocol import Commit, Put, Store, StoreDownError
from reachbot._web.site import Replica

_SHARED = "_replicas"
"""No tenant can have this name."""


class ReplicaRegistry:
    def __init__(self, store: Store, metrics: Metrics, own: Callable[[], Replica], interval: float) -> None:
        self._store = store.tenant(_SHARED)
        self._metrics = metrics
        self._own = own
        self._interval = interval
        self._others: Sequence[Replica] = ()
        self._disagreements = 0
        self._store_up = True

    @property
    def replicas(self) -> list[Replica]:
        return [self._own(), *self._others]

    async def beat(self) -> None:
        own = self._own()
        try:
            await self._store.commit(Commit(puts=[Put(own.id, own.model_dump_json(), 3 * self._interval + 3)]))
            records = await self._store.list("")
        except StoreDownError as error:
            self._note_store(up=False, reason=str(error))
            raise
        self._note_store(up=True)
        self._others = [Replica.model_validate_json(record.value) for record in records if record.key != own.id]
        self._compare(own)
        await asyncio.sleep(self._interval)

    async def leave(self) -> None:
        with suppress(StoreDownError):
            await self._store.commit(Commit(puts=[Put(self._own().id, None, None)]))

    def _compare(self, own: Replica) -> None:
        """An edit reaches replicas a moment apart, so only a difference that lasts is reported."""
        differing = [replica.id for replica in self._others if replica.config != own.config]
        if not differing and self._disagreements > 1:
            logger.info("the replicas agree on the config again")
        self._disagreements = self._disagreements + 1 if differing else 0
        if self._disagreements % 60 == 2:
            logger.warning("replicas disagree on the config: {} differs from {}", own.id, ", ".join(differing))

    def _note_store(self, *, up: bool, reason: str = "") -> None:
        if up != self._store_up:
            logger.log("INFO" if up else "ERROR", "the store is back" if up else "the store is down: {}", reason)
        self._store_up = up
        self._metrics.store(up)
