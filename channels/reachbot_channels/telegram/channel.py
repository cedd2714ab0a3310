"""Receiving Telegram's updates, by webhook on every replica or by polling on one."""

import asyncio
import json
import re
from contextlib import suppress
from functools import partial
from typing import Any

from aiohttp import web
from loguru import logger

from reachbot import Attachment, Capabilities, Card, Channel, ChannelHost, Chat, File, SendError, UnavailableError
from reachbot_channels._common.failures import as_problem
from reachbot_channels._common.http import describe
from reachbot_channels._common.reconnect import stay_connected
from reachbot_channels.telegram.api import (
    Connections,
    PollingConflictError,
    call_unparsed,
    fetch_file,
    make_bot,
    send_errors,
)
from reachbot_channels.telegram.parse import STAND_INS, Numbered, TelegramPost, Update, parse_click, parse_message
from reachbot_channels.telegram.render import render_text
from reachbot_channels.telegram.send import TelegramSender
from reachbot_channels.telegram.settings import API_URL, TelegramSettings
from reachbot_channels.telegram.verify import is_from_telegram

# Always stated, as Telegram otherwise keeps the list that the last program to use this token asked for.
_WANTED = ("message", "callback_query")
_CALLABLE = re.compile(r"https://[^/:]+(:(443|80|88|8443))?/")
_POLL_SECONDS = 20  # well inside the 30 that a request may take
_LOOKUP_SECONDS = 5
_FOREIGN_WEBHOOK = (
    "the bot has a webhook, so Telegram refuses polling: "
    "use `transport: webhook`, or call `deleteWebhook` if nothing needs it any more"
)


class TelegramChannel(Channel[TelegramSettings]):
    settings_model = TelegramSettings
    capabilities = Capabilities(deadline=8, members=False)

    def __init__(self, settings: TelegramSettings, host: ChannelHost) -> None:
        super().__init__(settings, host)
        self._connections = Connections(settings.api_url)
        self._bot = make_bot(settings, self._connections)
        self._sender = TelegramSender(self._bot, host)
        self._username: str | None = None

    @classmethod
    def normalize_account(cls, account: str) -> str:
        account = account.strip()
        if not account.isdecimal():
            raise ValueError("write the person's numeric id, which /whoami shows: a username can change hands")
        if int(account) in STAND_INS:
            raise ValueError("all of Telegram's anonymous admins and channels share this id, so it cannot have a role")
        return str(int(account))

    async def run(self) -> None:
        await self.host.exclusive(
            partial(stay_connected, self._poll if self.settings.polls else self._enrol, self.host)
        )

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if self.settings.polls:
            return web.Response(status=404)
        if not is_from_telegram(request, self.settings.webhook_secret):
            return web.Response(status=401)
        if request.method != "POST":
            return web.Response(status=405, headers={"Allow": "POST"})
        await self._receive(await request.read())
        return web.Response()  # Empty, because Telegram would run a body as an API call.

    def render(self, markdown: str) -> list[str]:
        return render_text(markdown)

    async def send_text(self, chat: Chat, text: str, send_id: str) -> None:
        await self._sender.text(chat, text)

    async def send_card(self, chat: Chat, card: Card, send_id: str) -> str:
        return await self._sender.card(chat, card, send_id)

    async def send_file(self, chat: Chat, file: File, send_id: str) -> None:
        await self._sender.file(chat, file)

    async def fetch(self, attachment: Attachment, limit: int) -> File:
        return await fetch_file(self._bot, self._connections, attachment, limit)

    async def redraw(self, chat: Chat, reference: str, card: Card) -> None:
        await self._sender.redraw(reference, card)

    async def show_progress(self, chat: Chat) -> None:
        self._sender.start_typing(chat)

    async def check(self) -> list[str]:
        try:
            with send_errors():
                await self._introduce()
                hook = await self._bot.get_webhook_info()
        except SendError as error:
            return [as_problem("Telegram", error)]
        ours = self.host.webhook_url
        if self.settings.polls:
            return [_FOREIGN_WEBHOOK] if hook.url and hook.url != ours else []
        if ours and self.settings.api_url == API_URL and not _CALLABLE.match(ours):
            return ["Telegram posts only to HTTPS on port 443, 80, 88 or 8443: change `server.public_url`"]
        if not hook.url and not ours:
            return ["the bot has no webhook: set `server.public_url`, or use `transport: polling`"]
        if hook.url and ours and hook.url != ours:
            return [f"the bot's webhook points elsewhere, and `reach serve` will move it to {ours}"]
        if hook.pending_update_count and hook.last_error_message:
            return [f"{hook.pending_update_count} updates are waiting at Telegram: {hook.last_error_message}"]
        return []

    async def close(self) -> None:
        await self._sender.close()
        await self._connections.shutdown()

    async def _enrol(self) -> None:
        """Register the webhook. It is never removed, since other replicas go on serving it."""
        url, secret = self.host.webhook_url, self.settings.webhook_secret
        if url and secret:
            with send_errors():
                await self._bot.set_webhook(url, allowed_updates=_WANTED, secret_token=secret.get_secret_value())
            self.host.report(None)
        else:  # It may have been registered by hand.
            self.host.report("; ".join(await self.check()) or None)
        with suppress(SendError), send_errors():  # A message that needs the username asks again.
            await self._introduce()
        await asyncio.Event().wait()

    async def _poll(self) -> None:
        """Asking for a later offset is the acknowledgement, so it moves only past what has been stored."""
        offset = await self._take_batch(None, seconds=0)
        self.host.report(None)
        while True:
            offset, before = await self._take_batch(offset, _POLL_SECONDS), offset
            if offset == before:
                await asyncio.sleep(0.1)  # in case something on the way answers at once

    async def _take_batch(self, offset: int | None, seconds: int) -> int | None:
        for update in await self._fetch(offset, seconds):
            try:
                number = Numbered.model_validate(update).update_id
            except ValueError:
                continue
            await self._receive(json.dumps(update))
            offset = number + 1
        return offset

    async def _fetch(self, offset: int | None, seconds: int) -> Any:
        try:
            return await call_unparsed(
                self._bot, "get_updates", offset=offset, timeout=seconds, allowed_updates=_WANTED
            )
        except PollingConflictError:
            with send_errors():
                url = (await self._bot.get_webhook_info()).url
                if not url:
                    raise SendError("never_sent", "another program is polling with this token") from None
                if url != self.host.webhook_url:  # A trial copy must not cut off the real bot.
                    raise SendError("refused", _FOREIGN_WEBHOOK) from None
                await self._bot.delete_webhook()
            return []

    async def _receive(self, payload: bytes | str) -> None:
        try:
            update = Update.parse(payload)
        except ValueError:
            logger.warning("Skipped a Telegram update that cannot be read")  # Refusing it would block its chat.
            return
        if press := update.callback_query:
            await self._sender.answer(press.id, await self.host.decide(parse_click(press)))
        elif post := update.message:
            await self._receive_post(update.update_id, post)

    async def _receive_post(self, update_id: int, post: TelegramPost) -> None:
        """Each part of an album is an update of its own, and in a group only the one with the caption names the bot."""
        username = await self._own_username(post) if post.names_someone else ""
        album = f"album:{post.chat.id}:{post.media_group_id}" if post.media_group_id else None
        addressed = bool(album and await self.host.recall(album))
        if message := parse_message(update_id, post, self.settings.bot_id, username, addressed=addressed):
            if album and not addressed:
                await self.host.remember(album, "1", seconds=600)
            await self.host.accept(message)

    async def _own_username(self, post: TelegramPost) -> str:
        """Empty if Telegram does not give it and the chat is private."""
        try:
            with send_errors():
                return self._username or await asyncio.wait_for(self._introduce(), _LOOKUP_SECONDS)
        except (SendError, TimeoutError) as error:
            if post.chat.type == "private":
                return ""
            # Without it there is no telling whom the message is for. Unacknowledged, it comes again.
            raise UnavailableError(f"Telegram did not give the bot's username: {describe(error)}") from None

    async def _introduce(self) -> str:
        me = await self._bot.get_me()
        self._username = me.username or ""
        if not me.can_read_all_group_messages:
            logger.info("@{} is in privacy mode: in groups it gets /ask and replies, but no mentions", me.username)
        return self._username
