"""One tenant's workers in one process. Each tenant has its own, so that a busy one starves no other."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from loguru import logger

from reachbot._calls.queues import SET_ASIDE_PREFIX
from reachbot._runtime.looping import cancel
from reachbot._store.protocol import Claim, Commit, Finish, LeaseLostError, Put, StoreDownError, TenantStore

_BATCH = 32
MOST_FAILURES = 5
_SET_ASIDE_LIFE = 30 * 86400.0


@dataclass(frozen=True, slots=True)
class QueueWorker:
    queue: str
    handle: Callable[[Claim], Awaitable[None]]
    limit: Callable[[], int]
    sends: bool = False
    """A job that is cut short may have sent its message, so the next claim must count as a further attempt."""


def setting_aside(claim: Claim) -> Commit:
    kept = Put(f"{SET_ASIDE_PREFIX}{claim.queue}/{claim.token}", claim.payload, _SET_ASIDE_LIFE)
    return Commit(fence=claim, outcome=Finish(), puts=[kept])


class Workers:
    def __init__(self, store: TenantStore, lease: float) -> None:
        self._store = store
        self._lease = lease
        self._jobs: dict[asyncio.Task[None], tuple[QueueWorker, Claim]] = {}
        self._claimers: set[asyncio.Task[Any]] = set()

    async def serve(self, worker: QueueWorker) -> NoReturn:
        claimer = asyncio.current_task()
        assert claimer
        self._claimers.add(claimer)
        try:
            await self._claim(worker)
        finally:
            self._claimers.remove(claimer)

    async def stop_claiming(self) -> None:
        await cancel(self._claimers)

    async def _claim(self, worker: QueueWorker) -> NoReturn:
        running, has_room = 0, asyncio.Event()

        def finished(task: asyncio.Task[None]) -> None:
            nonlocal running
            running -= 1
            del self._jobs[task]
            has_room.set()

        while True:
            while running >= worker.limit():
                has_room.clear()
                await has_room.wait()
            try:
                claims = await self._store.claim(
                    worker.queue, limit=min(_BATCH, worker.limit() - running), lease=self._lease
                )
            except StoreDownError:
                await asyncio.sleep(0.25)
                continue
            for claim in claims:
                task = asyncio.create_task(self._work(worker, claim))
                self._jobs[task] = (worker, claim)
                running += 1
                task.add_done_callback(finished)

    async def keep_leases(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._lease / 4)
            if claims := [claim for _, claim in self._jobs.values()]:
                with suppress(StoreDownError):
                    await self._store.renew(claims, lease=self._lease)

    async def finished(self, *, sending: bool | None = None) -> bool:
        """Wait for the jobs that are running now, or for those that do or do not send. False if there were none."""
        tasks = [task for task, (worker, _) in self._jobs.items() if sending in (None, worker.sends)]
        if tasks:
            await asyncio.wait(tasks)
        return bool(tasks)

    async def abandon(self) -> None:
        """Stop what is still running, and hand it to the next replica at once."""
        claims = [claim for worker, claim in self._jobs.values() if not worker.sends]
        await cancel(self._jobs)
        await asyncio.gather(*map(self._store.release, claims), return_exceptions=True)

    async def _work(self, worker: QueueWorker, claim: Claim) -> None:
        try:
            await worker.handle(claim)
        except LeaseLostError:
            logger.warning("a job in {} lost its lease, and was not committed", worker.queue)
        except StoreDownError:
            await self._hand_back(claim)
        except Exception:
            logger.exception("a job in {} failed on attempt {}", worker.queue, claim.attempt)
            if claim.attempt >= MOST_FAILURES:
                with suppress(StoreDownError, LeaseLostError):
                    await self._store.commit(setting_aside(claim))

    async def _hand_back(self, claim: Claim) -> None:
        while True:
            await asyncio.sleep(0.25)
            with suppress(StoreDownError):
                return await self._store.release(claim)
