"""Things that stay open across reloads for as long as their settings are the same."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Generic, TypeVar

from loguru import logger

T = TypeVar("T")


class Resource(Generic[T]):
    """Entered and left in one task of its own, as context managers built on task groups require."""

    def __init__(self, key: object, manager: AbstractAsyncContextManager[T]) -> None:
        self.key = key
        self.opened: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._hold(manager))

    async def close(self) -> None:
        self._closing.set()
        if not self.opened.done():
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _hold(self, manager: AbstractAsyncContextManager[T]) -> None:
        try:
            async with manager as value:
                self.opened.set_result(value)
                await self._closing.wait()
        except Exception as error:
            if self.opened.done():
                logger.exception("a resource failed to close")
            else:
                self.opened.set_exception(error)


class Resources:
    """What one version of a tenant uses. It borrows from the version before whatever has the same key."""

    def __init__(self, earlier: "Resources | None" = None) -> None:
        self._borrowable: Collection[Resource[Any]] = earlier._used if earlier else ()
        self._used: list[Resource[Any]] = []

    async def get(self, key: object, open_it: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        known = next((each for each in (*self._used, *self._borrowable) if each.key == key), None)
        resource: Resource[T] = known or Resource(key, open_it())
        if resource not in self._used:
            self._used.append(resource)
        return await asyncio.shield(resource.opened)

    async def close(self, *, but: "Resources | None" = None) -> None:
        for resource in reversed(self._used):
            if but is None or resource not in but._used:
                await resource.close()


@asynccontextmanager
async def made(make: Callable[[], T]) -> AsyncIterator[T]:
    """A resource that is slow to make and needs no closing."""
    yield await asyncio.to_thread(make)
