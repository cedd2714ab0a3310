"""Running one channel against a fake platform, with a host in memory in place of the core."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from aiohttp import web
from aiohttp.test_utils import TestServer

from reachbot._types.channel import Channel, UnavailableError
from reachbot._types.messages import Card, Chat, Click, ClickResult, Message
from reachbot.testing._platform import Platform, Shown, eventually


@dataclass
class MemoryHost:
    """A `ChannelHost` that records what it is told."""

    webhook_url: str | None = None
    messages: list[Message] = field(default_factory=list)
    """Those that were stored: one for each key."""
    offered: list[Message] = field(default_factory=list)
    """Every call of `accept`, repeats and failures included."""
    clicks: list[Click] = field(default_factory=list)
    verdict: ClickResult = field(default_factory=lambda: ClickResult(status="accepted", notice="Confirmed."))
    """The answer to every click."""
    problems: list[str | None] = field(default_factory=list)
    state: dict[str, str] = field(default_factory=dict)
    down: bool = False
    """The store cannot be reached."""
    writing: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Hold it to keep `accept` waiting."""
    lease: asyncio.Lock = field(default_factory=asyncio.Lock)
    closed_accounts: list[str] = field(default_factory=list)
    changed_approvals: list[str] = field(default_factory=list)

    async def accept(self, message: Message) -> None:
        self.offered.append(message)
        async with self.writing:
            self._reach_store()
            if all(message.key != stored.key for stored in self.messages):
                self.messages.append(message)

    async def decide(self, click: Click) -> ClickResult:
        self._reach_store()
        self.clicks.append(click)
        return self.verdict

    async def account_closed(self, account: str) -> None:
        self._reach_store()
        self.closed_accounts.append(account)

    async def approval_changed(self, approval_id: str) -> None:
        self._reach_store()
        self.changed_approvals.append(approval_id)

    async def exclusive(self, work: Callable[[], Awaitable[None]]) -> None:
        async with self.lease:
            await work()

    async def recall(self, key: str) -> str | None:
        self._reach_store()
        return self.state.get(key)

    async def remember(self, key: str, value: str, *, seconds: float) -> None:
        self._reach_store()
        self.state[key] = value

    def report(self, problem: str | None) -> None:
        self.problems.append(problem)

    def _reach_store(self) -> None:
        if self.down:
            raise UnavailableError("the store is down")


@dataclass
class Running:
    """A channel that is connected to its platform."""

    channel: Channel[Any]
    host: MemoryHost
    platform: Platform

    async def hear(self, text: str, *, by: str = "alice", **how: bool) -> Message:
        """Have a person say something, and return it as the channel reported it."""
        before = len(self.host.messages)
        await self.platform.say(self.platform.account(by), text, **how)
        return (await eventually(lambda: self.host.messages[before:], "the message to be stored"))[-1]

    async def send(self, chat: Chat, markdown: str) -> list[Shown]:
        """Send a reply as the outbox would, and return what arrived."""
        before = len(self.platform.shown)
        for piece in self.channel.render(markdown):
            await self.channel.send_text(chat, piece, uuid4().hex)
        return list(self.platform.shown[before:])

    async def send_card(self, chat: Chat, card: Card) -> tuple[str, Shown]:
        """Returns the card's reference, and the card as it arrived."""
        reference = await self.channel.send_card(chat, card, uuid4().hex)
        return reference, [shown for shown in self.platform.shown if shown.kind == "card"][-1]


def build(channel_class: type[Channel[Any]], platform: Platform, host: MemoryHost) -> Channel[Any]:
    settings = {key: value for key, value in platform.settings.items() if key != "type"}
    return channel_class(channel_class.settings_model.model_validate(settings), host)


@asynccontextmanager
async def running(
    channel_class: type[Channel[Any]], platform: Platform, host: MemoryHost | None = None
) -> AsyncIterator[Running]:
    """Serve the channel's webhook on loopback and run it. Two that share a `host` are replicas."""
    host = host or MemoryHost()
    channel = build(channel_class, platform, host)

    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            return await channel.handle(request)
        except UnavailableError:
            return web.Response(status=503)

    app = web.Application(client_max_size=2**20)
    app.router.add_route("*", "/hook", handle)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(channel.close)
        server = await stack.enter_async_context(TestServer(app))
        host.webhook_url = str(server.make_url("/hook"))
        stack.push_async_callback(_stop, asyncio.create_task(channel.run()))
        await platform.connect(host.webhook_url)
        yield Running(channel, host, platform)


async def _stop(run: asyncio.Task[None]) -> None:
    run.cancel()
    await asyncio.wait([run], timeout=20)
    assert run.done(), "`run` outlived its cancellation"
    if not run.cancelled():
        run.result()
