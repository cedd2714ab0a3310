import pytest

from reachbot.testing import AttachmentContract, ChannelContract, FormContract
from reachbot_channels.slack import SlackChannel
from tests.fakes.slack import FakeSlack


class TestSlackWebhook(AttachmentContract, FormContract, ChannelContract):
    channel_class = SlackChannel
    lacks = frozenset({"connection", "tokens"})

    @pytest.fixture
    async def platform(self):
        async with FakeSlack("webhook") as slack:
            yield slack


class TestSlackSocket(FormContract, ChannelContract):
    channel_class = SlackChannel
    lacks = frozenset({"webhook", "tokens"})

    @pytest.fixture
    async def platform(self):
        async with FakeSlack("socket") as slack:
            yield slack
