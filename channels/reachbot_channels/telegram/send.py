"""Everything that the bot shows in a chat."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from telegram import Bot, InputFile, LinkPreviewOptions, MessageEntity, ReplyParameters

from reachbot import Card, ChannelHost, Chat, ClickResult, File, SendError
from reachbot_channels._common.cards import send_ahead
from reachbot_channels._common.files import check_size, header_name
from reachbot_channels._common.render import shorten, utf16_units
from reachbot_channels.telegram.api import MovedError, call_unparsed, send_errors
from reachbot_channels.telegram.render import keyboard, render_card, without_markup

TYPING_EVERY = 4.0
_TYPING_TIMES = 7  # Few, because a reply that another replica sends does not stop it.
_MOST_TYPING = 100
# Telegram fetches a previewed address unasked, which would carry out whatever a planted link holds.
_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)


class TelegramSender:
    def __init__(self, bot: Bot, host: ChannelHost) -> None:
        self._bot = bot
        self._host = host
        self._typing: dict[tuple[str, str | None], asyncio.Task[None]] = {}

    async def text(self, chat: Chat, piece: str) -> None:
        try:
            await self._message(chat, piece, parse_mode="HTML")
        except SendError as error:
            if "can't parse entities" not in str(error).lower():
                raise
            text = without_markup(piece)
            await self._message(chat, text, entities=[MessageEntity("pre", 0, utf16_units(text))])

    async def card(self, chat: Chat, card: Card, send_id: str) -> str:
        lead, last = render_card(card)
        await send_ahead(self._host, send_id, lead, partial(self.text, chat))
        return await self._message(chat, last, parse_mode="HTML", reply_markup=keyboard(card))

    async def redraw(self, reference: str, card: Card) -> None:
        chat_id, _, message_id = reference.partition(":")
        text, markup = render_card(card)[1], keyboard(card)
        try:
            with send_errors(repeatable=True):
                await self._bot.edit_message_text(
                    text,
                    chat_id,
                    int(message_id),
                    parse_mode="HTML",
                    reply_markup=markup,
                    link_preview_options=_NO_PREVIEW,
                )
        except SendError as error:
            if "message is not modified" not in str(error).lower():
                raise

    async def file(self, chat: Chat, file: File) -> None:
        check_size(file, megabytes=50)
        await self._deliver(chat, "send_document", document=InputFile(file.content, header_name(file)))

    async def answer(self, press_id: str, result: ClickResult) -> None:
        """Stop the clicker's spinner. The click is settled by now, whatever becomes of this."""
        notice = shorten(result.notice, limit=200, measure=utf16_units)
        with suppress(SendError, TimeoutError), send_errors():
            async with asyncio.timeout(5):
                await self._bot.answer_callback_query(press_id, notice, show_alert=result.status != "accepted")

    def start_typing(self, chat: Chat) -> None:
        self._typing = {place: task for place, task in self._typing.items() if not task.done()}
        if (chat.id, chat.thread) not in self._typing and len(self._typing) < _MOST_TYPING:
            self._typing[chat.id, chat.thread] = asyncio.create_task(self._type(chat))

    async def close(self) -> None:
        for task in self._typing.values():
            task.cancel()
        await asyncio.gather(*self._typing.values(), return_exceptions=True)

    async def _type(self, chat: Chat) -> None:
        with suppress(SendError), send_errors():
            for _ in range(_TYPING_TIMES):
                await self._bot.send_chat_action(chat.id, "typing", message_thread_id=_topic(chat))
                await asyncio.sleep(TYPING_EVERY)

    async def _message(self, chat: Chat, text: str, **options: Any) -> str:
        return await self._deliver(chat, "send_message", text=text, link_preview_options=_NO_PREVIEW, **options)

    async def _deliver(self, chat: Chat, method: str, **content: Any) -> str:
        """Returns the chat's id and the message's, with a colon between them."""
        if typing := self._typing.pop((chat.id, chat.thread), None):
            typing.cancel()
        question = chat.route.get("reply_to")
        reply = ReplyParameters(int(question), allow_sending_without_reply=True) if question else None
        send, chat_id = partial(call_unparsed, self._bot, method, **content), chat.id
        try:
            sent = await send(chat_id=chat_id, message_thread_id=_topic(chat), reply_parameters=reply)
        except SendError as error:
            if isinstance(error, MovedError):
                chat_id = str(error.chat_id)
            elif not (chat.thread and "thread not found" in str(error).lower()):  # A deleted topic.
                raise
            sent = await send(chat_id=chat_id)
        with send_errors():
            return f"{chat_id}:{sent['message_id']}"


def _topic(chat: Chat) -> int | None:
    return int(chat.thread) if chat.thread else None
