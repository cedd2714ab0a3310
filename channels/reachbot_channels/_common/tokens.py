"""An access token that is fetched when it is needed, by one caller at a time."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from reachbot import SendError

T = TypeVar("T")

_EARLY = 300


class TokenCache:
    """`fetch` returns a token and the seconds that it lasts. What it raises goes to the caller of `get`."""

    def __init__(
        self, fetch: Callable[[], Awaitable[tuple[str, float]]], *, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._fetch = fetch
        self._clock = clock
        self._lock = asyncio.Lock()
        self._token: str | None = None
        self._stale_at = 0.0

    async def get(self) -> str:
        async with self._lock:
            if self._token is None or self._clock() >= self._stale_at:
                self._token, seconds = await self._fetch()
                self._stale_at = self._clock() + max(seconds - _EARLY, seconds / 2)
            return self._token

    async def use(self, request: Callable[[str], Awaitable[T]], *, stale: Callable[[SendError], bool]) -> T:
        """Make a request with the token and, if it fails as `stale`, once more with a new one."""
        token = await self.get()
        try:
            return await request(token)
        except SendError as error:
            if not stale(error):
                raise
        self.discard(token)
        return await request(await self.get())

    def discard(self, token: str) -> None:
        """The platform refused `token`. A newer one, which another caller has fetched since, is kept."""
        if self._token == token:
            self._token = None
