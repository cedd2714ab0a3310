"""Tells blocking code in a thread that the task which waits for it was cancelled."""

import asyncio
import contextvars
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

_CANCELLED: contextvars.ContextVar[Future[None] | None] = contextvars.ContextVar("cancelled", default=None)


async def in_thread(work: Callable[[], T], executor: Executor | None = None) -> T:
    """Like `asyncio.to_thread`, but cancelling it, as a timeout does, also ends the SQL that `work` runs."""
    with cancellable():
        return await asyncio.get_running_loop().run_in_executor(executor, contextvars.copy_context().run, work)


@contextmanager
def cancellable() -> Iterator[None]:
    """Work that a thread takes up with a copy of this block's context counts as cancelled once the block has ended."""
    cancelled: Future[None] = Future()
    token = _CANCELLED.set(cancelled)
    try:
        yield
    finally:
        cancelled.set_result(None)
        _CANCELLED.reset(token)


def on_cancel(callback: Callable[[], object]) -> None:
    """Call back once nobody waits for this thread's work, even if it has ended. The callback must not block."""
    if cancelled := _CANCELLED.get():
        cancelled.add_done_callback(lambda _: callback())
