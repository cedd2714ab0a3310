"""The self-built app: one-to-one chats, by an encrypted webhook."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from aiohttp import web
from loguru import logger

from reachbot import (
    Attachment,
    Capabilities,
    Card,
    Channel,
    ChannelHost,
    Chat,
    Click,
    File,
    SendError,
    UnavailableError,
)
from reachbot_channels._common.cards import send_ahead
from reachbot_channels._common.failures import as_problem, store_errors, text_if_refused
from reachbot_channels._common.files import check_size
from reachbot_channels._common.http import describe
from reachbot_channels.wecom import render
from reachbot_channels.wecom.app_api import AppApi
from reachbot_channels.wecom.errors import TASK_ID_TAKEN, WeComError
from reachbot_channels.wecom.parse import AppCallback, one_person, xml_fields
from reachbot_channels.wecom.settings import AppSettings
from reachbot_channels.wecom.verify import unseal

_OLDEST = 86400  # WeCom retries within seconds, so anything older is a replay.
_CODE_SECONDS = 72 * 3600
_NOTICE_SECONDS = 1.5
_LARGEST_BODY = 2**18


class WeComChannel(Channel[AppSettings]):
    settings_model = AppSettings
    capabilities = Capabilities(deadline=3.5)  # WeCom waits 5 s, and a notice to the clicker may take the rest.

    def __init__(self, settings: AppSettings, host: ChannelHost) -> None:
        super().__init__(settings, host)
        self._api = AppApi(settings, host)

    @classmethod
    def normalize_account(cls, account: str) -> str:
        return one_person(account).lower()

    # Receiving

    async def handle(self, request: web.Request) -> web.StreamResponse:
        plain = await self._unseal(request)
        if request.method == "GET":
            return web.Response(body=plain, content_type="text/plain")
        try:
            callback = AppCallback.model_validate(xml_fields(plain))
        except ValueError:
            logger.warning("Ignored a malformed WeCom callback")
            return web.Response()
        if callback.agent_id not in (None, self.settings.agent_id):
            logger.warning("Ignored a WeCom callback that is meant for another `agent_id`")
        elif callback.created is not None and callback.created < time.time() - _OLDEST:
            logger.warning("Ignored a WeCom callback that is over a day old by this machine's clock")
        elif message := callback.message():
            await self.host.accept(message)
        elif (click := callback.click()) and click.value != render.CLOSED:
            await self._decide(click, callback)
        return web.Response()

    async def _unseal(self, request: web.Request) -> bytes:
        if len(body := await request.read()) > _LARGEST_BODY:  # It is parsed before it can be verified.
            raise web.HTTPRequestEntityTooLarge(_LARGEST_BODY, len(body))
        try:
            sealed = (
                request.query.get("echostr", "") if request.method == "GET" else xml_fields(body).get("Encrypt", "")
            )
            return unseal(sealed, request.query, self.settings)
        except ValueError as error:
            logger.warning("Refused a WeCom request: {}", error)
            raise web.HTTPUnauthorized from None

    async def _decide(self, click: Click, callback: AppCallback) -> None:
        seen = f"click:{click.account}:{callback.created}:{callback.task_id}:{click.value}"
        if await self.host.recall(seen):
            return
        if callback.response_code:  # Ahead of the decision, which may set off the redraw that needs it.
            await self.host.remember(f"code:{callback.task_id}", callback.response_code, seconds=_CODE_SECONDS)
        result = await self.host.decide(click)
        with suppress(UnavailableError):
            await self.host.remember(seen, "1", seconds=600)
        if result.status == "accepted":
            return
        try:
            async with asyncio.timeout(_NOTICE_SECONDS):
                for piece in render.APP.literal(result.notice):
                    await self._say(click.account, piece)
        except (SendError, TimeoutError) as error:
            logger.warning("Could not tell a WeCom user why their click did nothing: {}", describe(error))

    # Sending

    def render(self, markdown: str) -> list[str]:
        return render.APP.pieces(markdown)

    async def send_text(self, chat: Chat, text: str, send_id: str) -> None:
        await self._say(chat.id, text)

    async def send_card(self, chat: Chat, card: Card, send_id: str) -> str:
        await send_ahead(self.host, send_id, render.APP.literal(render.overflow(card)), partial(self._say, chat.id))
        try:
            with text_if_refused():
                answer = await self._api.send(chat.id, "template_card", render.template_card(card, send_id))
        except WeComError as error:
            if error.code != TASK_ID_TAKEN:
                raise
            return f"{send_id}:"  # An earlier try arrived.
        return f"{send_id}:{answer.response_code or ''}"

    async def redraw(self, chat: Chat, reference: str, card: Card) -> None:
        """Sending a card earns one redraw and so does each click. With none left, the card stays as it is."""
        task_id, _, first_code = reference.partition(":")
        with store_errors():
            latest_code = await self.host.recall(f"code:{task_id}")
        for code in filter(None, (latest_code, first_code)):
            try:
                await self._api.update_card(chat.id, code, render.template_card(card, task_id))
                return
            except WeComError as error:
                if error.fate == "never_sent":
                    raise
                logger.debug("WeCom did not redraw a card: {}", error)

    async def send_file(self, chat: Chat, file: File, send_id: str) -> None:
        check_size(file, megabytes=20, least_bytes=6)
        with text_if_refused():
            await self._api.send(chat.id, "file", {"media_id": await self._api.upload(file)})

    async def fetch(self, attachment: Attachment, limit: int) -> File:
        return await self._api.fetch(attachment, limit)

    async def _say(self, account: str, piece: str) -> None:
        await self._api.send(account, "text", {"content": piece})

    async def check(self) -> list[str]:
        try:
            return ["the app is disabled in WeCom's admin console"] if await self._api.is_disabled() else []
        except SendError as error:
            return [as_problem("WeCom", error)]

    async def close(self) -> None:
        await self._api.close()
