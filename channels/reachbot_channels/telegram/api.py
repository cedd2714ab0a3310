"""python-telegram-bot on the connections that every channel uses, and what its errors mean for a send."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import aiohttp
from telegram import Bot
from telegram.error import BadRequest, ChatMigrated, Conflict, Forbidden, InvalidToken, TelegramError
from telegram.request import BaseRequest, RequestData

from reachbot import Attachment, File, SendError
from reachbot_channels._common.downloads import FileTooLargeError, as_file, download, fetching
from reachbot_channels._common.failures import required
from reachbot_channels._common.files import TRANSFER_TIMEOUT
from reachbot_channels._common.http import LazySession, seconds_to_wait
from reachbot_channels.telegram.settings import TelegramSettings

_BAD_CHAT = ("not found", "rights to send text", "no rights", "topic_", "peer_id_invalid", "chat_", "deactivated")


class MovedError(SendError):
    def __init__(self, chat_id: int) -> None:
        super().__init__("refused", f"the group has become a supergroup with the id {chat_id}")
        self.chat_id = chat_id


class PollingConflictError(SendError):
    """Something else is receiving this bot's updates."""


class Connections(BaseRequest):
    """In place of the SDK's httpx clients, which block while they are built and log each URL with the token in it."""

    def __init__(self, api_url: str) -> None:
        self.session = LazySession(api_url)

    @property
    def read_timeout(self) -> None:
        return None

    async def initialize(self) -> None:
        """The first request opens the session."""

    async def shutdown(self) -> None:
        await self.session.close()

    async def do_request(
        self, url: str, method: str, request_data: RequestData | None = None, *_: Any, **__: Any
    ) -> tuple[int, bytes]:
        request_data = request_data or RequestData()
        form = aiohttp.FormData(request_data.json_parameters, quote_fields=False)
        for field, (name, content, media_type) in request_data.multipart_data.items():
            form.add_field(field, content, filename=name, content_type=media_type)
        timeout = TRANSFER_TIMEOUT if request_data.contains_files else self.session.get().timeout
        response = await self.session.fetch(method, url, repeatable=False, data=form, timeout=timeout)
        # The SDK drops the status of these, and quotes a proxy's page, which may show the URL.
        try:
            answer = json.loads(response.body)
            wait = (answer.get("parameters") or {}).get("retry_after")
        except (ValueError, AttributeError, RecursionError):
            raise response.unexplained(repeatable=False) from None
        if response.status == 429:
            raise SendError("never_sent", "flood control", retry_after=seconds_to_wait(str(wait)))
        if response.status not in (200, 400, 401, 403, 404, 409):
            raise response.unexplained(repeatable=False)
        return response.status, response.body


def make_bot(settings: TelegramSettings, connections: Connections) -> Bot:
    logging.getLogger("telegram.Bot").setLevel(logging.INFO)  # below that, it logs the token and the webhook's secret
    return Bot(
        settings.token.get_secret_value(),
        base_url=f"{settings.api_url}/bot",
        base_file_url=f"{settings.api_url}/file/bot",
        request=connections,
        get_updates_request=connections,
    )


async def call_unparsed(bot: Bot, method: str, **parameters: Any) -> Any:
    """The result as Telegram wrote it. The SDK's own methods fail if any message in it lacks a field that they know."""
    with send_errors():
        return await bot.do_api_request(f"{method}_", parameters)  # Spelt so, it draws no advice to use those methods.


async def fetch_file(bot: Bot, connections: Connections, attachment: Attachment, limit: int) -> File:
    """The SDK's own download holds the whole answer before anything can measure it."""
    with fetching(attachment, limit):
        found = await call_unparsed(bot, "get_file", file_id=attachment.reference)
        path = required(found.get("file_path") if isinstance(found, dict) else None, "file_path")
        response = await download(connections.session, f"{bot.base_file_url}/{quote(path)}", limit)
        return as_file(attachment, response, limit)


@contextmanager
def send_errors(*, repeatable: bool = False) -> Iterator[None]:
    """Turn the SDK's errors into `SendError`. A `repeatable` call, such as an edit, is never doubtful."""
    try:
        yield
    except (TelegramError, KeyError, TypeError, AttributeError) as error:  # the last three: an answer of a wrong shape
        failure = _meaning(error)
        if repeatable and failure.fate == "doubtful":
            failure.fate = "never_sent"
        raise failure from None


def _meaning(error: Exception) -> SendError:
    match error:
        case TelegramError(__cause__=SendError() as failure):
            return failure
        case ChatMigrated():
            return MovedError(error.new_chat_id)
        case InvalidToken():
            return SendError("refused", "Telegram does not know this `token`, or `api_url` is wrong")
        case Conflict():
            return PollingConflictError("never_sent", error.message)
        case Forbidden():
            return SendError("refused", error.message)
        case BadRequest() if "file is too big" in error.message.lower():
            return FileTooLargeError()
        case BadRequest():
            bad_chat = any(words in error.message.lower() for words in _BAD_CHAT)
            return SendError("refused" if bad_chat else "bad_content", error.message)
    return SendError("doubtful", f"Telegram's answer could not be read ({type(error).__name__})")
