"""Blocking work, on threads that belong to one tool."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from typing import TypeVar

from reachbot._types.cancellation import cancellable

T = TypeVar("T")


class Threads:
    """Unlike a `ThreadPoolExecutor`'s, these do not keep the process alive when a dead server or mount holds them."""

    def __init__(self, limit: int) -> None:
        self._free = asyncio.Semaphore(limit)

    async def run(self, function: Callable[[], T]) -> T:
        loop = asyncio.get_running_loop()
        outcome: Future[T] = Future()

        def work() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(function())
                except Exception as error:  # noqa: BLE001 - raised again in the caller
                    outcome.set_exception(error)
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(self._free.release)

        await self._free.acquire()
        with cancellable():
            threading.Thread(target=copy_context().run, args=[work], name="connector", daemon=True).start()
            return await asyncio.wrap_future(outcome)
