"""Work that goes on for as long as the process does."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, NoReturn

from loguru import logger

from reachbot._store.protocol import Lease, StoreDownError, TenantStore

_LONGEST_PAUSE = 30.0


async def forever(name: str, work: Callable[[], Awaitable[object]]) -> NoReturn:
    """Start `work` again whenever it ends: soon if the store was down, and ever more slowly if it is broken."""
    pause = 1.0
    while True:
        try:
            await work()
            pause = 1.0
        except StoreDownError:
            pause = 0.25
        except Exception:
            logger.exception("{} failed, and will start again", name)
            pause = min(2 * pause, _LONGEST_PAUSE)
        await asyncio.sleep(pause)


async def cancel(tasks: Iterable[asyncio.Task[Any]]) -> None:
    tasks = list(tasks)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def exclusively(store: TenantStore, name: str, seconds: float, work: Callable[[Lease], Awaitable[None]]) -> None:
    """Run `work` on one replica at a time, until it ends. If the lease is lost it is cancelled, and waits its turn."""
    loop = asyncio.get_running_loop()
    while True:
        lease, safe_until = None, loop.time() + seconds
        with suppress(StoreDownError):
            lease = await store.acquire(name, lease=seconds)
        if lease is None:
            await asyncio.sleep(seconds / 4)
            continue
        task = asyncio.ensure_future(work(lease))
        try:
            while not (await asyncio.wait([task], timeout=seconds / 4))[0] and loop.time() < safe_until - seconds / 4:
                asked = loop.time()
                with suppress(StoreDownError):
                    if await store.renew([lease], lease=seconds) != [True]:
                        break
                    safe_until = asked + seconds
            if task.done():
                return task.result()
            logger.warning("lost the lease on {}", name)
        finally:
            await cancel([task])
            with suppress(StoreDownError):
                await store.release(lease)
