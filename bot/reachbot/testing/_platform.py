"""A fake chat platform as tests see it: people write and click, and read what arrives.

It knows the bot only by its webhook or its connection, so it serves a channel in this process and `reach serve` alike.
"""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

from reachbot._types.channel import Fate
from reachbot._types.messages import File

T = TypeVar("T")


@dataclass(kw_only=True, eq=False)
class Shown:
    """Something that the bot sent, as a person would see it. A redraw changes it in place."""

    kind: Literal["text", "card", "file", "notice", "progress", "modal"]
    chat: str
    thread: str | None = None
    text: str = ""
    """With the platform's markup applied and gone. For a card, all but the buttons; for a table, its rows in order."""
    buttons: dict[str, str] = field(default_factory=dict)
    """The value of each button that still does something, by its label."""
    inputs: dict[str, str] = field(default_factory=dict)
    """What each field of its form holds, by its label. Hints and errors are in `text`."""
    file: File | None = None
    only_for: str | None = None
    """The one account that can see a notice or a modal."""
    effects: list[str] = field(default_factory=list)
    """Whatever it did beyond showing text: each ping, link behind a label, and address that was fetched."""
    redraws: int = 0
    id: str = ""
    """The platform's own name for it."""


@dataclass(kw_only=True, eq=False)
class Delivery:
    """A message or a click on its way to the bot."""

    chat: str
    """With `thread`, where its answer belongs."""
    thread: str | None = None
    payload: bytes = b""
    """As `send_raw` takes it."""
    acknowledged: bool = False
    """Set when the bot acknowledges it."""


class Platform(Protocol):
    """On a webhook, a method that delivers returns with the bot's answer; otherwise, once the payload is on its way."""

    @property
    def settings(self) -> dict[str, Any]:
        """The channel's entry in the config, `type` included, pointing at this fake."""

    @property
    def shown(self) -> Sequence[Shown]:
        """Everything that arrived, in all chats, oldest first."""

    @property
    def unknown_payloads(self) -> Sequence[bytes]:
        """Real payloads that must start nothing: edits, other bots' messages, people joining, new kinds of event."""

    def account(self, name: str) -> str:
        """The account id of the member with this name, such as "alice", as the bot should report it."""

    def direct_chat(self, account: str) -> str:
        """The `Shown.chat` of this person's own chat with the bot."""

    async def connect(self, *webhook_urls: str) -> None:
        """Post to these URLs in turn from now on or, if the transport is no webhook, wait for the bot to connect."""

    async def say(
        self,
        account: str,
        text: str,
        *,
        group: bool = False,
        addressed: bool = True,
        media: bool = False,
        outsider: bool = False,
    ) -> Delivery:
        """Type `text`. `media` sends a picture in its place, and an `outsider` belongs to another company."""

    async def redeliver(self, delivery: Delivery) -> None:
        """Send a message again, changing all that the platform may change."""

    async def click(self, account: str, card: Shown, label: str) -> Delivery: ...

    async def send_raw(self, payload: bytes, *, click: bool = False) -> int | None:
        """Deliver any bytes, rightly signed, as a message or a click. Returns the webhook's status, if any."""

    async def forge(self, account: str, text: str) -> Mapping[str, int]:
        """Post a message with each kind of missing, wrong or stale proof. Returns each status, by the kind's name."""

    def fail_next_send(self, fate: Fate) -> None:
        """Throttle it; show it and drop the connection; refuse its content; or refuse its chat."""

    async def disconnect(self) -> None:
        """Drop the bot's connections."""

    def expire_tokens(self) -> None:
        """Refuse the access tokens issued so far."""

    def revoke(self) -> None:
        """Refuse the credentials in `settings`, and every token."""


class AttachingPlatform(Platform, Protocol):
    """A platform on which people can send files, as `AttachmentContract` needs it."""

    async def attach(self, account: str, file: File) -> Delivery:
        """Send a file in the person's own chat, and serve it to the bot as the platform would."""

    def expire_files(self) -> None:
        """Refuse to give out the files sent so far."""


class FormPlatform(Platform, Protocol):
    """A platform that draws forms, as `FormContract` needs it."""

    async def submit(self, account: str, form: Shown, typed: Mapping[str, str]) -> Delivery:
        """Fill in a card's form or a modal, and submit it. Fields and choices go by their labels."""


async def eventually(condition: Callable[[], T | None], what: str = "the condition", *, timeout: float = 20) -> T:
    """Wait for `condition` to return something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        await asyncio.sleep(0.005)
    return result
