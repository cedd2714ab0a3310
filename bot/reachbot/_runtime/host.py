"""A channel's host: all that it sees of the core."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from loguru import logger

from reachbot._calls.following.flows import check_soon
from reachbot._calls.people.changes import close_account, link_accounts
from reachbot._runtime.looping import cancel, exclusively
from reachbot._store.protocol import Commit, Lease, Put
from reachbot._turn import intake
from reachbot._turn.assistant import Assistant
from reachbot._turn.language import language_of
from reachbot._types.channel import Channel, SendError, UnavailableError
from reachbot._types.messages import Click, ClickResult, Message
from reachbot._types.phrases import say

T = TypeVar("T")

_OF_THE_DEADLINE = 0.8
_RETRIES_WITHOUT_REDELIVERY = 3
_EMAIL_SECONDS = 1.5


class Host:
    channel: Channel[Any]

    def __init__(
        self, name: str, assistant: Callable[[], Assistant], send_outbox: Callable[[str], Awaitable[None]]
    ) -> None:
        self.name = name
        self.problem: str | None = None
        self._assistant = assistant
        self._send_outbox = send_outbox

    @property
    def webhook_url(self) -> str | None:
        assistant = self._assistant()
        base = assistant.config.server.public_url
        return f"{base.rstrip('/')}/hooks/{assistant.name}/{self.name}" if base else None

    async def accept(self, message: Message) -> None:
        await self._link(message)
        redelivers = self.channel.capabilities.redelivers
        for _ in range(0 if redelivers else _RETRIES_WITHOUT_REDELIVERY):
            with suppress(UnavailableError):
                return await self._in_time(intake.accept(self._assistant(), self.name, message))
            await asyncio.sleep(0.5)
        try:
            return await self._in_time(intake.accept(self._assistant(), self.name, message))
        except UnavailableError:
            if not redelivers:
                await self._ask_to_repeat(message)
            raise

    async def decide(self, click: Click) -> ClickResult:
        return await self._in_time(intake.click(self._assistant(), self.name, click))

    async def account_closed(self, account: str) -> None:
        await self._in_time(close_account(self._assistant(), self.name, account))

    async def approval_changed(self, approval_id: str) -> None:
        await self._in_time(check_soon(self._assistant(), approval_id))

    async def exclusive(self, work: Callable[[], Awaitable[None]]) -> None:
        async def while_held(lease: Lease) -> None:
            sends = self.channel.capabilities.single_sender
            sending = [asyncio.ensure_future(self._send_outbox(self.name))] if sends else []
            try:
                await work()
            finally:
                await cancel(sending)

        assistant = self._assistant()
        await exclusively(assistant.store, f"channel/{self.name}", assistant.config.server.lease, while_held)

    async def recall(self, key: str) -> str | None:
        record = await self._assistant().store.get(f"channel/{self.name}/{key}")
        return record.value if record else None

    async def remember(self, key: str, value: str, *, seconds: float) -> None:
        await self._assistant().store.commit(Commit(puts=[Put(f"channel/{self.name}/{key}", value, seconds)]))

    def report(self, problem: str | None) -> None:
        if problem != self.problem:
            logger.log("WARNING" if problem else "INFO", "channel {}: {}", self.name, problem or "working again")
        self.problem = problem
        assistant = self._assistant()
        assistant.metrics.channel(assistant.name, self.name, problem is None)

    async def _link(self, message: Message) -> None:
        """If this fails, the message is taken as an unlisted member's, and their next one tries again."""
        assistant, account = self._assistant(), message.account
        vouched = assistant.settings.directory and message.member and not message.anonymous
        if not vouched or assistant.directory.knows(self.name, account):
            return
        try:
            async with asyncio.timeout(_EMAIL_SECONDS):
                if email := await self.channel.verified_email(account):
                    await link_accounts(assistant, self.name, [(account, email)])
        except (SendError, TimeoutError, UnavailableError) as error:
            logger.warning("the account {} on {} could not be linked: {!r}", account, self.name, error)

    async def _in_time(self, storing: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(self.channel.capabilities.deadline * _OF_THE_DEADLINE):
                return await storing
        except TimeoutError:
            raise UnavailableError("the store did not answer in time") from None

    async def _ask_to_repeat(self, message: Message) -> None:
        """Past the outbox, which is in the store."""
        language = language_of(message.text, self._assistant().settings.language, answering=False)
        with suppress(SendError, UnavailableError):
            for piece in self.channel.render(say("turn.please_repeat", language)):
                await self.channel.send_text(message.chat, piece, secrets.token_hex(16))
