"""What an author needs in order to test conversations with a bot, or a channel."""

from reachbot._cli.evaluation import evaluate
from reachbot.testing.channels import ChannelContract
from reachbot.testing.channels_host import MemoryHost, Running, running
from reachbot.testing.channels_platform import Delivery, Platform, Shown, eventually

__all__ = [
    "ChannelContract",
    "Delivery",
    "MemoryHost",
    "Platform",
    "Running",
    "Shown",
    "evaluate",
    "eventually",
    "running",
]
