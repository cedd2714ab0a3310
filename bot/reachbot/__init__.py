"""Agent-Reach: the names that domains and channels are written against."""

from reachbot._tools.domain import Domain
from reachbot._types.channel import Capabilities, Channel, ChannelHost, SendError, UnavailableError
from reachbot._types.context import BackendError, ToolContext, ToolError
from reachbot._types.intent import TaskIntent
from reachbot._types.messages import Button, Card, Chat, Click, ClickResult, File, Message
from reachbot._types.people import Person, Recipient
from reachbot._types.periods import Period
from reachbot._types.settings import Settings

__all__ = [
    "BackendError",
    "Button",
    "Capabilities",
    "Card",
    "Channel",
    "ChannelHost",
    "Chat",
    "Click",
    "ClickResult",
    "Domain",
    "File",
    "Message",
    "Period",
    "Person",
    "Recipient",
    "SendError",
    "Settings",
    "TaskIntent",
    "ToolContext",
    "ToolError",
    "UnavailableError",
]
