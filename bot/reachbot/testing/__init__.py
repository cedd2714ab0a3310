"""What an author needs in order to test conversations with a bot, or a channel."""

from reachbot._cli.evaluation import evaluate
from reachbot.testing._contract.attachments import AttachmentContract
from reachbot.testing._contract.forms import FormContract
from reachbot.testing._contract.suite import ChannelContract
from reachbot.testing._host import MemoryHost, running
from reachbot.testing._platform import AttachingPlatform, Delivery, FormPlatform, Platform, Shown, eventually

__all__ = [
    "AttachingPlatform",
    "AttachmentContract",
    "ChannelContract",
    "Delivery",
    "FormContract",
    "FormPlatform",
    "MemoryHost",
    "Platform",
    "Shown",
    "evaluate",
    "eventually",
    "running",
]
