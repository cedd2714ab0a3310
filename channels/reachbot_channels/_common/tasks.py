"""Work that a socket's reader starts and does not wait for, as it must go on reading pings and answers."""

import asyncio
from collections.abc import Awaitable, Callable

from loguru import logger


class InHand:
    def __init__(self, most: int) -> None:
        self._room = asyncio.Semaphore(most)
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self, work: Callable[[], Awaitable[None]]) -> None:
        """Wait for room, and no longer. Tasks begin in the order that they were started."""
        await self._room.acquire()
        self._tasks.add(task := asyncio.create_task(_logged(work)))
        task.add_done_callback(self._release)

    async def finish(self, seconds: float) -> None:
        """Give what is in hand this long, and cancel the rest."""
        try:
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=seconds)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _release(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._room.release()


async def _logged(work: Callable[[], Awaitable[None]]) -> None:
    try:
        await work()
    except Exception:  # Nothing awaits the task, and one frame must not stop the next.
        logger.exception("A frame could not be handled")
