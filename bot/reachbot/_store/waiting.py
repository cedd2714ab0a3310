"""Waiting without polling: one process's claimers and watchers, woken by news from its store."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress

from reachbot._store.protocol import Claim, Commit, StoreDownError

LONGEST_SLEEP = 60.0
"""Due times are on the wall clock, which can jump while the loop's own does not."""

Taken = tuple[list[Claim], float | None]
"""What was claimed, and the seconds until the queue's next mailbox is due or its lease runs out."""
Take = Callable[[str, int, float], Awaitable[Taken]]
"""Given a queue, a limit and a lease. Its request is on its way to the store when it returns."""


class ClaimAttempt:
    """One claimer's next look at its queue, which someone else sets going."""

    def __init__(self, take: Take, queue: str, limit: int, lease: float) -> None:
        self._take = take
        self._wish = queue, limit, lease
        self.taking: asyncio.Future[Taken] | None = None
        self.over = asyncio.Event()

    def start(self, take: Take | None) -> None:
        try:
            self.taking = asyncio.ensure_future((take or self._take)(*self._wish))
        except StoreDownError as error:
            self.taking = asyncio.get_running_loop().create_future()
            self.taking.set_exception(error)
        self.taking.add_done_callback(lambda _: self.over.set())


class ClaimTimer:
    """Goes off at the earliest time for which it was set, and starts one attempt."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.idle: deque[ClaimAttempt] = deque()
        self._ringing = True
        self._at = -math.inf
        self._timer: asyncio.TimerHandle | None = None

    def set(self, delay: float) -> None:
        if delay <= 0:
            self.ring()
        elif (at := self._loop.time() + min(delay, LONGEST_SLEEP)) < self._at:
            self._stop_timer()
            self._at, self._timer = at, self._loop.call_at(at, self.ring)

    def add(self, attempt: ClaimAttempt) -> None:
        self.idle.append(attempt)
        if self._ringing:
            self.ring()

    def ring(self, take: Take | None = None) -> None:
        self._ringing = not self.idle
        if self.idle:
            self._stop_timer()
            self.idle.popleft().start(take)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._at, self._timer = math.inf, None


class Waiters:
    def __init__(self) -> None:
        self._timers: dict[tuple[str, str], ClaimTimer] = {}
        self._watchers: dict[tuple[str, str], set[asyncio.Event]] = {}
        self._returning: set[asyncio.Task[None]] = set()

    def ready(self, tenant: str, queue: str, delay: float) -> None:
        if timer := self._timers.get((tenant, queue)):
            timer.set(delay)

    def awaited(self, tenant: str, commit: Commit) -> set[str]:
        """The queues that a commit adds to and that have an idle claimer here."""
        queues = {item.queue for item in commit.enqueues}
        return {queue for queue in queues if (timer := self._timers.get((tenant, queue))) and timer.idle}

    def look_now(self, tenant: str, queues: Iterable[str], take: Take) -> None:
        """Have the claimers of `awaited` queues look right behind a commit, in its trip to the store."""
        for queue in queues:
            self._timers[tenant, queue].ring(take)

    def signal(self, tenant: str, topic: str) -> None:
        for event in self._watchers.get((tenant, topic), ()):
            event.set()

    def wake_all(self) -> None:
        """For when news may have been missed."""
        for timer in self._timers.values():
            timer.set(0)
        for tenant, topic in self._watchers:
            self.signal(tenant, topic)

    async def claim(
        self, tenant: str, queue: str, limit: int, lease: float, take: Take, release: Callable[[Claim], Awaitable[None]]
    ) -> list[Claim]:
        if (timer := self._timers.get((tenant, queue))) is None:
            timer = self._timers[tenant, queue] = ClaimTimer()
        while True:
            timer.add(attempt := ClaimAttempt(take, queue, limit, lease))
            delay: float | None = 0
            try:
                await attempt.over.wait()
                assert attempt.taking
                claims, delay = attempt.taking.result()
            except asyncio.CancelledError:
                if attempt.taking:
                    task = asyncio.create_task(_give_back(attempt.taking, release))
                    self._returning.add(task)
                    task.add_done_callback(self._returning.discard)
                else:
                    timer.idle.remove(attempt)
                    delay = None
                raise
            finally:
                if delay is not None:
                    timer.set(delay)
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
