"""Keeping a connection up for as long as the bot runs."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

from reachbot import ChannelHost
from reachbot_channels._common.http import describe

FIRST_WAIT = 0.25
_LONGEST_WAIT = _STEADY = 30


class Backoff:
    """Waits that double up to half a minute, with jitter so that replicas do not return in step."""

    def __init__(self) -> None:
        self._next = FIRST_WAIT

    def delay(self) -> float:
        delay, self._next = self._next, min(self._next * 2, _LONGEST_WAIT)
        return delay * random.uniform(0.5, 1)

    def reset(self) -> None:
        self._next = FIRST_WAIT


async def stay_connected(connect: Callable[[], Awaitable[None]], host: ChannelHost) -> NoReturn:
    """Call `connect` again whenever it ends. It calls `host.report(None)` once it is up; what it raises is reported."""
    backoff = Backoff()
    while True:
        began = time.monotonic()
        try:
            await connect()
        except Exception as error:  # noqa: BLE001 - nothing may end the reconnecting
            host.report(f"the connection failed: {describe(error)}")
        if time.monotonic() - began > _STEADY:
            backoff.reset()
        await asyncio.sleep(backoff.delay())
