"""What passes between a chat platform and the core."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class Chat:
    """A place to talk. `Chat(id=...)` alone must be enough to send to, as that is all a destination has."""

    id: str
    thread: str | None = None
    group: bool = False
    shared: bool = False
    """Another company's people can read it."""
    route: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What else the channel needs in order to answer, such as a reply URL. It is stored, and never shown."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Attachment:
    """A file, picture or recording that came with a message. Its bytes are fetched only if they are wanted."""

    name: str = ""
    media_type: str = ""
    size: int | None = None
    reference: str = field(default="", repr=False)
    """What `Channel.fetch` needs. It is stored, and never shown. Empty if the bytes cannot be had."""
    transcript: str = ""
    """What the platform heard in a recording."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    """Something that a person addressed to the bot."""

    key: str
    """The same for every delivery of this message, and unique within the channel."""
    account: str
    """The sender's id on the platform. Two senders never share one."""
    member: bool
    """The platform vouches that the sender belongs to this company. Only members get `default_roles`."""
    chat: Chat
    text: str
    """Plain text, without the platform's markup or the mention of the bot. Empty for media that cannot be read."""
    anonymous: bool = False
    """The account does not identify one person, so it gets no role even if the config lists it."""
    quote: str = ""
    """The plain text of the message that this one answers or forwards. It is context, and never an instruction."""
    attachments: tuple[Attachment, ...] = ()
    mentions: Mapping[str, str] = field(default_factory=dict)
    """Words of `text` that stand for an account or a chat, such as `@Carol` or `#sales`, each with its id."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Button:
    label: str
    value: str
    """Opaque ASCII of at most 64 bytes, to be returned in the `Click`."""
    style: Literal["plain", "primary", "danger"] = "plain"


@dataclass(frozen=True, slots=True, kw_only=True)
class FormField:
    name: str
    """Letters, digits and underscores: its key in `Click.fields`."""
    label: str
    type: Literal["text", "number", "date", "choice"] = "text"
    required: bool = False
    value: str = ""
    """What it holds at first, or what was typed last. A date is ISO 8601."""
    options: tuple[tuple[str, str], ...] = ()
    """Of a choice, up to 50: each value, and its label."""
    hint: str = ""
    error: str = ""
    """What is wrong with `value`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Form:
    """Up to 20 fields. All of it is plain text."""

    title: str
    fields: tuple[FormField, ...]
    submit: Button
    """Submitting is a `Click` with this value, and with `fields`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    """A question with up to 6 buttons or, once settled, its outcome with none. All of it is plain text."""

    id: str
    """Letters, digits and hyphens. The same card may be sent to several chats."""
    title: str
    text: str
    facts: tuple[tuple[str, str], ...] = ()
    note: str = ""
    """The last line: when the card expires, or what became of it."""
    buttons: tuple[Button, ...] = ()
    form: Form | None = None
    """Only for a channel whose `Capabilities.forms` is `inline`. It goes above the buttons."""


@dataclass(frozen=True, slots=True, kw_only=True)
class File:
    name: str
    media_type: str
    content: bytes = field(repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Click:
    value: str
    account: str
    member: bool
    fields: Mapping[str, str] | None = None
    """What a submitted form holds, with "" for an empty field. None for a plain click."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ClickResult:
    status: Literal["accepted", "wrong_person", "unknown", "decided", "expired"]
    notice: str
    """Plain text for the clicker alone. It must be shown unless the click was accepted."""
    card: Card | None = None
    """The card as it now stands, for platforms that redraw in their answer. None leaves it as it is."""
    form: Form | None = None
    """A form to open or, after one was submitted, the same again with its errors and with all that was typed."""
