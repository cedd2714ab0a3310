"""What the platforms' tests share."""

import asyncio

import pytest

from reachbot import SendError
from reachbot.testing import MemoryHost


def unstarted(channel_class, fake, host=None, **changes):
    """A channel for this fake, with `changes` to its settings."""
    keys = {key: value for key, value in fake.settings.items() if key != "type"}
    return channel_class(channel_class.settings_model(**keys | changes), host or MemoryHost())


async def problems(channel):
    """What `check` finds. It closes the channel."""
    try:
        return await channel.check()
    finally:
        await channel.close()


async def failure(sending):
    with pytest.raises(SendError) as caught:
        await sending
    return caught.value


async def stop(task):
    task.cancel()
    await asyncio.wait([task])
