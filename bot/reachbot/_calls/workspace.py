"""One tenant under one version of the config, and one request made in it."""

import secrets
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from reachbot._blobs.files import FileStore
from reachbot._calls.execution.executor import Executor
from reachbot._config.schema import Config, Tenant
from reachbot._guard.directory import Directory
from reachbot._guard.guard import Guard
from reachbot._observe.metrics import Metrics
from reachbot._store.protocol import TenantStore
from reachbot._tools.registry import Registry
from reachbot._types.channel import Capabilities, Channel
from reachbot._types.messages import Attachment, Chat, File
from reachbot._types.origin import Origin
from reachbot._types.people import Person
from reachbot._types.text import Language


@dataclass(frozen=True, slots=True, kw_only=True)
class ChannelLink:
    """What the core knows of a channel."""

    capabilities: Capabilities = field(default_factory=Capabilities)
    direct_chat: Callable[[str], Chat] | None = None
    """None for the API, the web chat and the terminal, which fetch their replies from an inbox."""
    fetch: Callable[[Attachment, int], Awaitable[File]] | None = None
    users: Collection[str] | None = None
    """The only people that it speaks for."""
    approves: bool = True
    platform: Channel[Any] | None = None
    """For its approval flows. Messages go through the outbox."""
    relays: bool = False
    """Its clients, MCP's, are sent nothing. What is meant for them goes to the person's own chat and inboxes."""

    @property
    def inbox(self) -> bool:
        return self.direct_chat is None and not self.relays

    def speaks_for(self, user: str) -> bool:
        return self.users is None or user in self.users


@dataclass(frozen=True, kw_only=True)
class Workspace:
    """One tenant's store, people, tools and rules.

    A reload makes a new one. Work in progress keeps the one that it started with.
    """

    name: str
    config: Config
    settings: Tenant
    store: TenantStore
    files: FileStore
    links: Mapping[str, ChannelLink]
    directory: Directory
    registry: Registry
    guard: Guard
    executor: Executor
    metrics: Metrics
    clock: Callable[[], float]

    def now(self, person: Person) -> datetime:
        return datetime.fromtimestamp(self.clock(), person.timezone)

    def addresses(self, person: Person) -> list[Origin]:
        """Where to write to someone first: their first chat account, and every inbox that they may read."""
        chats = [
            Origin(channel=channel, chat=link.direct_chat(account), account=account)
            for channel, account in person.accounts.items()
            if (link := self.links[channel]).direct_chat
        ]
        inboxes = [
            Origin(channel=channel, chat=Chat(id=""), account=person.id)
            for channel, link in self.links.items()
            if link.inbox and link.speaks_for(person.id)
        ]
        return chats[:1] + inboxes

    def addresses_of(self, recipient_id: str) -> list[Origin]:
        """The same for the key of a user or a destination."""
        if person := self.directory.people.get(recipient_id):
            return self.addresses(person) if not person.disabled else []
        place = self.settings.destinations.get(recipient_id)
        if place is None or place.channel is None or place.chat is None:
            return []
        return [Origin(channel=place.channel, chat=Chat(id=place.chat, group=True))]


def new_trace_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestContext:
    """On whose behalf calls are made."""

    origin: Origin
    language: Language
    text: str = ""
    """What the person wrote, follow-ups included."""
    trace_id: str = field(default_factory=new_trace_id)
    hops: int = 0
    waivable: bool = True
    """If not, every write waits for a click, whatever the config waives."""
    words_unknown: bool = False
    """The person wrote to an assistant of their own, so a rule that reads `request` counts as matching."""


def epoch_key(target: str) -> str:
    """A record that each write changes, which outdates the cached reads of its target on every replica."""
    return f"epoch/{target}"
