"""Reading a long list, which a platform's rate limit is sure to interrupt."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from reachbot import SendError

T = TypeVar("T")
_TRIES = 5


async def when_allowed(request: Callable[[], Awaitable[T]]) -> T:
    """Waits as long as the platform asks. Raises `SendError`."""
    for _ in range(_TRIES - 1):
        try:
            return await request()
        except SendError as error:
            if error.retry_after is None:
                raise
            await asyncio.sleep(error.retry_after)
    return await request()
