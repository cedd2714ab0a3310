"""Agent-Reach: the names that domains and channels are written against."""

from reachbot._tools.domain import Domain
from reachbot._types.channel import Capabilities, Channel, ChannelHost, SendError, UnavailableError
from reachbot._types.context import BackendError, ToolContext, ToolError
from reachbot._types.external_approvals import ExternalApproval, ExternalDecision
from reachbot._types.intent import Interpretation, TaskIntent
from reachbot._types.messages import Attachment, Button, Card, Chat, Click, ClickResult, File, Form, FormField, Message
from reachbot._types.people import DirectoryEntry, Person, Recipient
from reachbot._types.periods import Period
from reachbot._types.row_rules import RowRule
from reachbot._types.settings import Settings
from reachbot._types.tables import Column, Table

__all__ = [
    "Attachment",
    "BackendError",
    "Button",
    "Capabilities",
    "Card",
    "Channel",
    "ChannelHost",
    "Chat",
    "Click",
    "ClickResult",
    "Column",
    "DirectoryEntry",
    "Domain",
    "ExternalApproval",
    "ExternalDecision",
    "File",
    "Form",
    "FormField",
    "Interpretation",
    "Message",
    "Period",
    "Person",
    "Recipient",
    "RowRule",
    "SendError",
    "Settings",
    "Table",
    "TaskIntent",
    "ToolContext",
    "ToolError",
    "UnavailableError",
]
