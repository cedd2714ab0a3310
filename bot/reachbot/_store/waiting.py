"""Waiting without polling: one process's claimers and watchers, woken by news from its store."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from reachbot._store.protocol import Claim, StoreDownError

LONGEST_SLEEP = 60.0
"""Due times are on the wall clock, which can jump while the loop's own does not."""

Taken = tuple[list[Claim], float | None]
"""What was claimed, and the seconds until the queue's next mailbox is due or its lease runs out."""


class Alarm:
    """Goes off at the earliest time for which it was set, and wakes one waiter."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._ringing = asyncio.Event()
        self._ringing.set()
        self._at = -math.inf
        self._timer: asyncio.TimerHandle | None = None

    def set(self, delay: float) -> None:
        at = self._loop.time() + min(delay, LONGEST_SLEEP)
        if delay <= 0:
            self._ringing.set()
        elif at < self._at:
            self._stop_timer()
            self._at, self._timer = at, self._loop.call_at(at, self._ringing.set)

    async def wait(self) -> None:
        while not self._ringing.is_set():
            await self._ringing.wait()
        self._ringing.clear()
        self._stop_timer()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._at, self._timer = math.inf, None


class Waiters:
    def __init__(self) -> None:
        self._alarms: dict[tuple[str, str], Alarm] = {}
        self._watchers: dict[tuple[str, str], set[asyncio.Event]] = {}
        self._returning: set[asyncio.Task[None]] = set()

    def ready(self, tenant: str, queue: str, delay: float) -> None:
        if alarm := self._alarms.get((tenant, queue)):
            alarm.set(delay)

    def signal(self, tenant: str, topic: str) -> None:
        for event in self._watchers.get((tenant, topic), ()):
            event.set()

    def wake_all(self) -> None:
        """For when news may have been missed."""
        for alarm in self._alarms.values():
            alarm.set(0)
        for tenant, topic in self._watchers:
            self.signal(tenant, topic)

    async def claim(
        self,
        tenant: str,
        queue: str,
        take: Callable[[], Awaitable[Taken]],
        release: Callable[[Claim], Awaitable[None]],
    ) -> list[Claim]:
        if (alarm := self._alarms.get((tenant, queue))) is None:
            alarm = self._alarms[tenant, queue] = Alarm()
        while True:
            await alarm.wait()
            taking = asyncio.ensure_future(take())
            delay: float | None = 0
            try:
                claims, delay = await asyncio.shield(taking)
            except asyncio.CancelledError:
                task = asyncio.create_task(_give_back(taking, release))
                self._returning.add(task)
                task.add_done_callback(self._returning.discard)
                raise
            finally:
                if delay is not None:
                    alarm.set(delay)
            if claims:
                return claims

    @asynccontextmanager
    async def watch(self, tenant: str, topic: str) -> AsyncIterator[asyncio.Event]:
        event = asyncio.Event()
        events = self._watchers.setdefault((tenant, topic), set())
        events.add(event)
        try:
            yield event
        finally:
            events.remove(event)
            if not events:
                del self._watchers[tenant, topic]

    async def settle(self) -> None:
        """Wait until what cancelled claims took has been given back."""
        await asyncio.gather(*self._returning)


async def _give_back(
    taking: Awaitable[tuple[Sequence[Claim], object]], release: Callable[[Claim], Awaitable[None]]
) -> None:
    with suppress(StoreDownError):  # then the leases run out instead
        claims, _ = await taking
        await asyncio.gather(*map(release, claims))
