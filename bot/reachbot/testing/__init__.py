"""What an author needs in order to test a channel."""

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
    "eventually",
    "running",
]
