"""Sending and redrawing a card, where that takes more than one call."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from reachbot import ChannelHost, UnavailableError
from reachbot_channels._common.failures import store_errors

PieceT = TypeVar("PieceT")

ANSWER_SECONDS = 0.5
"""How long the answer to a click is given to reach the platform."""


async def send_ahead(
    host: ChannelHost, send_id: str, pieces: Sequence[PieceT], send: Callable[[PieceT], Awaitable[object]]
) -> None:
    """Send what leads a long card. Another try goes on from where this one stopped, or it could meet the same limit."""
    if not pieces:
        return
    key = f"ahead:{send_id}"
    with store_errors():
        done = int(await host.recall(key) or 0)
        for number, piece in enumerate(pieces[done:], done + 1):
            await send(piece)
            await host.remember(key, str(number), seconds=86400)


async def hold_redraws(host: ChannelHost, reference: str | None) -> None:
    """Call it before deciding a click whose answer redraws the card, and would undo a redraw that overtook it."""
    if reference:
        with suppress(UnavailableError, TimeoutError):  # The click matters more.
            async with asyncio.timeout(0.25):
                await host.remember(f"clicked:{reference}", str(time.time()), seconds=10)


async def wait_for_answer(host: ChannelHost, reference: str) -> None:
    """Call it before a redraw, which may fall to another replica than the click did."""
    with store_errors():
        clicked = await host.recall(f"clicked:{reference}")
    if clicked:
        await asyncio.sleep(ANSWER_SECONDS - max(time.time() - float(clicked), 0))
