"""What the platforms' tests share."""

import asyncio

import pytest

from reachbot import SendError
from reachbot.testing import MemoryHost
from reachbot_channels.dingtalk import DingTalkChannel
from reachbot_channels.feishu import FeishuChannel
from reachbot_channels.slack import SlackChannel
from reachbot_channels.teams import TeamsChannel
from reachbot_channels.telegram import TelegramChannel
from reachbot_channels.wecom import WeComChannel, WeComRobotChannel

CHANNELS = {
    "slack": SlackChannel,
    "telegram": TelegramChannel,
    "feishu": FeishuChannel,
    "wecom": WeComChannel,
    "wecom_robot": WeComRobotChannel,
    "dingtalk": DingTalkChannel,
    "teams": TeamsChannel,
}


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
