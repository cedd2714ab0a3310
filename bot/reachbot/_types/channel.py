"""The seam between the core and one chat platform."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, Protocol, TypeAlias, TypeVar

from aiohttp import web
from pydantic import BaseModel

from reachbot._types.external_approvals import ExternalApproval, ExternalDecision
from reachbot._types.messages import Attachment, Card, Chat, Click, ClickResult, File, Message
from reachbot._types.people import DirectoryEntry
from reachbot._types.tables import Table

Fate: TypeAlias = Literal["never_sent", "doubtful", "bad_content", "refused"]

SettingsT = TypeVar("SettingsT", bound=BaseModel)


@dataclass(frozen=True, slots=True, kw_only=True)
class Capabilities:
    """How a platform differs from the others, in the ways that the core must know."""

    redelivers: bool = True
    """A message that is not acknowledged comes again. If not, the host retries the store and then asks for a repeat."""
    deadline: float = 3.0
    """Seconds that the platform waits for the answer to a message or click. The host answers in less."""
    buttons: bool = True
    """If not, the core sends each card as text with a code to type, and never calls `send_card`."""
    redraws: bool = True
    """A card can be changed at any time. If not, the core never calls `redraw`."""
    members: bool = True
    """The platform can vouch that a sender belongs to the company. If not, `default_roles` reach nobody."""
    single_sender: bool = False
    """Only the replica that is inside `ChannelHost.exclusive` can send."""
    tables: bool = False
    """The platform draws tables. If not, the core writes them in Markdown, and never calls `send_table`."""
    forms: Literal["none", "inline", "modal"] = "none"
    """`inline` draws `Card.form`, and `modal` opens `ClickResult.form`. With `none` the core asks field by field."""


class SendError(Exception):
    """A send failed. `fate` tells the outbox what to do next.

    - `never_sent`: try again, after `retry_after` seconds if given.
    - `doubtful`: it may have arrived; it is sent once more at most.
    - `bad_content`: the platform refuses this card or file; the core sends text in its place.
    - `refused`: the chat or the credentials are no good; it is kept for an admin.
    """

    def __init__(self, fate: Fate, reason: str, *, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.fate = fate
        self.retry_after = retry_after


class UnavailableError(Exception):
    """The store cannot be reached. A channel must not acknowledge what drew this; out of `handle` it becomes a 503."""


class ChannelHost(Protocol):
    """All that a channel sees of the core."""

    @property
    def webhook_url(self) -> str | None:
        """Where the platform should post, if `server.public_url` is set."""

    async def accept(self, message: Message) -> None:
        """Return once the message is stored, or known to be a repeat. Raises `UnavailableError`."""

    async def decide(self, click: Click) -> ClickResult:
        """Settle a click. Raises `UnavailableError`."""

    async def account_closed(self, account: str) -> None:
        """Say that the platform has deactivated a member's account. Raises `UnavailableError`."""

    async def approval_changed(self, approval_id: str) -> None:
        """Have the core call `Channel.read_approval` now, if the id is one of its own. Raises `UnavailableError`."""

    async def exclusive(self, work: Callable[[], Awaitable[None]]) -> None:
        """Run `work` on one replica at a time. If the lease is lost, it is cancelled and waits for its turn again."""

    async def recall(self, key: str) -> str | None:
        """Read this channel's own state, which replicas share. Raises `UnavailableError`."""

    async def remember(self, key: str, value: str, *, seconds: float) -> None:
        """Write this channel's own state. Raises `UnavailableError`."""

    def report(self, problem: str | None) -> None:
        """Tell admins what is wrong with the connection, or with None that all is well."""


class Channel(ABC, Generic[SettingsT]):
    """One chat platform. The constructor does no I/O, and every method but `run` works without `run`."""

    settings_model: ClassVar[type[BaseModel]]
    """The channel's keys in the config, other than `type`, `default_roles` and `shared_chats`."""
    capabilities = Capabilities()

    def __init__(self, settings: SettingsT, host: ChannelHost) -> None:
        self.settings = settings
        self.host = host

    @classmethod
    def normalize_account(cls, account: str) -> str:
        """An account id from the config, as messages will spell it. Raises `ValueError` for one that is no person."""
        return account

    async def run(self) -> None:
        """Receive until cancelled, reconnecting without limit. If it raises, it is started again."""
        await asyncio.Event().wait()

    async def handle(self, request: web.Request) -> web.StreamResponse:
        """Answer a webhook request of any method. Its body is at most 1 MiB."""
        raise web.HTTPNotFound

    @abstractmethod
    def render(self, markdown: str) -> list[str]:
        """Turn CommonMark with tables into the platform's markup, in pieces that each fit one message."""

    @abstractmethod
    async def send_text(self, chat: Chat, text: str, send_id: str) -> None:
        """Send one piece from `render`. `send_id` is 32 hex digits, the same for every try. Raises `SendError`."""

    @abstractmethod
    async def send_card(self, chat: Chat, card: Card, send_id: str) -> str:
        """Send a card whole, however long, and return what `redraw` needs to find it. Raises `SendError`."""

    @abstractmethod
    async def send_file(self, chat: Chat, file: File, send_id: str) -> None:
        """Raises `SendError`."""

    async def send_table(self, chat: Chat, table: Table, send_id: str, *, above: str = "", below: str = "") -> None:
        """Send a table in one message, between two pieces of Markdown. Raises `SendError`.

        After `bad_content`, as for a table that is too large for the platform, the core sends it all as text.
        """
        raise SendError("bad_content", "this channel cannot draw a table")

    async def fetch(self, attachment: Attachment, limit: int) -> File:
        """Download from the platform's own hosts. Raises `SendError`: `bad_content` if it is over `limit` bytes."""
        raise SendError("refused", "this channel cannot fetch a file")

    async def redraw(self, chat: Chat, reference: str, card: Card) -> None:
        """Replace a card that was sent. Raises `SendError`."""
        raise SendError("refused", "this channel cannot redraw a card")

    def direct_chat(self, account: str) -> Chat:
        """Where to write to a person first."""
        return Chat(id=account)

    async def verified_email(self, account: str) -> str | None:
        """The work address that the platform vouches for, by which a member's account is linked. Raises `SendError`."""
        return None

    async def members(self, *, organisation: bool) -> Sequence[DirectoryEntry] | None:
        """Every member, or None if the platform cannot list them. Raises `SendError` rather than give a part.

        Groups, departments and managers are wanted only with `organisation`.
        """
        return None

    async def open_approval(self, approval: ExternalApproval) -> None:
        """Start the platform's own approval flow, once however often this is called. Raises `SendError`."""
        raise SendError("refused", "this channel has no approval flows")

    async def read_approval(self, approval: ExternalApproval) -> ExternalDecision:
        """Raises `SendError`."""
        raise SendError("refused", "this channel has no approval flows")

    async def cancel_approval(self, approval: ExternalApproval) -> None:
        """Withdraw it, if it is still open. Raises `SendError`."""
        raise SendError("refused", "this channel has no approval flows")

    async def show_progress(self, chat: Chat) -> None:
        """Show that a slow turn is being worked on. Called once, and failures are ignored."""
        return

    @abstractmethod
    async def check(self) -> list[str]:
        """Try the credentials without disturbing a running bot, and name each thing that is wrong or missing."""

    async def close(self) -> None:
        """Release connections."""
        return
