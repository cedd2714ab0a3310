"""Handling what arrives side by side, and one person's in the order that it came."""

import asyncio
from weakref import WeakValueDictionary


class Lines:
    """A lock for each key, for as long as anything holds it or waits for it."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def of(self, key: str) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())
