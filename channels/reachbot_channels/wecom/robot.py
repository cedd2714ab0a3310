"""The smart robot: direct chats and groups, over one socket that one replica holds."""

import asyncio
import base64
import hashlib
from contextlib import suppress
from dataclasses import replace
from functools import partial
from uuid import uuid4

from loguru import logger

from reachbot import Attachment, Capabilities, Card, Channel, ChannelHost, Chat, File, SendError, UnavailableError
from reachbot_channels._common.cards import send_ahead
from reachbot_channels._common.crypto import decrypt_cbc
from reachbot_channels._common.downloads import as_file, body_of, download, fetching
from reachbot_channels._common.failures import as_problem, required, text_if_refused
from reachbot_channels._common.files import check_size
from reachbot_channels._common.http import LazySession, describe
from reachbot_channels._common.ordering import Lines
from reachbot_channels._common.payloads import Json
from reachbot_channels._common.reconnect import stay_connected
from reachbot_channels._common.tasks import InHand
from reachbot_channels.wecom import parse, render
from reachbot_channels.wecom.errors import TASK_ID_TAKEN, WeComError
from reachbot_channels.wecom.robot_socket import RobotSocket, subscribed
from reachbot_channels.wecom.settings import RobotSettings

LEASE_SECONDS = 2.0

_AT_ONCE = _QUESTIONS_KEPT = 1000
_CHUNK = 512 * 1024
_CHAT_TYPES = {"single": 1, "group": 2}
# The number is Tencent's own account: anyone can open a bucket under myqcloud.com.
_FILE_HOSTS = r"ww-aibot-img-1258476243\.cos\.[a-z-]+\.myqcloud\.com|wework\.qpic\.cn|([\w-]+\.)+weixin\.qq\.com"


class WeComRobotChannel(Channel[RobotSettings]):
    settings_model = RobotSettings
    capabilities = Capabilities(redelivers=False, deadline=4.5, redraws=False, single_sender=True)

    def __init__(self, settings: RobotSettings, host: ChannelHost) -> None:
        super().__init__(settings, host)
        self._session = LazySession(settings.api_url)
        self._socket: RobotSocket | None = None
        self._in_hand = InHand(_AT_ONCE)
        self._lines = Lines()
        self._streams: dict[str, str | None] = {}
        """By a question's `req_id`: the stream that shows progress, or None once the question has an answer."""

    @classmethod
    def normalize_account(cls, account: str) -> str:
        return parse.one_person(account)  # Its case is kept, as the id may be an encrypted one.

    # Receiving

    async def run(self) -> None:
        try:
            await self.host.exclusive(lambda: stay_connected(self._connect, self.host))
        finally:
            await self._in_hand.finish(self.capabilities.deadline)  # WeCom never sends a callback again.

    async def _connect(self) -> None:
        try:
            async with subscribed(self._session.get(), self.settings, self._receive) as self._socket:
                self.host.report(None)
                await self._note_problem("")
                await self._socket.keep_alive()
        except SendError as error:
            await self._note_problem(str(error))
            raise
        finally:
            self._socket = None

    async def _note_problem(self, reason: str) -> None:
        """For `check`, which runs in another process."""
        with suppress(UnavailableError):
            await self.host.remember("problem", reason, seconds=120)

    async def _receive(self, frame: parse.RobotFrame) -> None:
        await self._in_hand.start(partial(self._handle_callback, frame))

    async def _handle_callback(self, frame: parse.RobotFrame) -> None:
        try:
            if frame.cmd == "aibot_msg_callback":
                message = parse.robot_message(frame, self.settings.bot_name)
                async with self._lines.of(message.account):
                    await self.host.accept(message)
            elif parse.event_type(frame) == parse.CARD_EVENT:
                await self._answer_click(frame)
        except (ValueError, SendError, UnavailableError) as error:
            logger.warning("Could not handle a WeCom robot's callback: {}", describe(error))

    async def _answer_click(self, frame: parse.RobotFrame) -> None:
        """The answer is the only chance to change the card, and the only way to speak to one member of a group."""
        click, task_id = parse.robot_click(frame)
        if click.value == render.CLOSED:
            return
        result = await self.host.decide(click)
        card, body = result.card, Json(response_type="update_template_card")
        if result.status != "accepted":
            card = card or Card(id=task_id, title="", text="")
            card = replace(card, text=f"{result.notice}\n{card.text}".strip())
            body["userids"] = [click.account]
        if card:
            body["template_card"] = render.template_card(card, task_id)
            await self._command("aibot_respond_update_msg", body, frame.headers.req_id)

    async def fetch(self, attachment: Attachment, limit: int) -> File:
        with fetching(attachment, limit):
            try:
                sealed = parse.EncryptedFile.parse(attachment.reference)
                response = await download(self._session, sealed.url, limit, hosts=_FILE_HOSTS)
                key = base64.b64decode(sealed.aeskey + "==")
                content = decrypt_cbc(body_of(response), key=key, iv=key[:16], padded_to=32)
            except ValueError:
                raise SendError("refused", "the file does not decrypt with the key that came with it") from None
            return as_file(attachment, response, limit, content)

    # Sending

    def render(self, markdown: str) -> list[str]:
        return render.ROBOT.pieces(markdown)

    def direct_chat(self, account: str) -> Chat:
        return Chat(id=account, route={"chattype": "single"})

    async def show_progress(self, chat: Chat) -> None:
        question = chat.route.get("req_id")
        if self._socket and question and question not in self._streams:
            self._set_stream(question, stream := uuid4().hex)
            await self._command("aibot_respond_msg", _stream(stream, "…", finish=False), question)

    async def send_text(self, chat: Chat, text: str, send_id: str) -> None:
        await self._say(chat, text)

    async def send_card(self, chat: Chat, card: Card, send_id: str) -> str:
        await send_ahead(self.host, send_id, render.ROBOT.literal(render.overflow(card)), partial(self._say, chat))
        await self._finish_stream(chat, card.title or card.text)
        try:
            with text_if_refused():
                await self._send(chat, _body("template_card", render.template_card(card, send_id)))
        except WeComError as error:
            if error.code != TASK_ID_TAKEN:  # Which means that an earlier try arrived.
                raise
        return send_id

    async def send_file(self, chat: Chat, file: File, send_id: str) -> None:
        check_size(file, megabytes=20, least_bytes=6)
        with text_if_refused():
            try:
                media_id = await self._upload(file)
            except SendError as error:
                if error.fate == "doubtful":  # Nobody sees an upload, so it can be repeated.
                    error.fate = "never_sent"
                raise
            await self._finish_stream(chat, file.name)
            await self._send(chat, _body("file", {"media_id": media_id}))

    async def _say(self, chat: Chat, piece: str) -> None:
        stream = self._streams.get(chat.route.get("req_id", ""))
        if not (stream and await self._reply(chat, _stream(stream, piece, finish=True))):
            await self._send(chat, _body("markdown", {"content": piece}))

    async def _finish_stream(self, chat: Chat, caption: str) -> None:
        """Only text can end a stream, and a person with three open ones is no longer heard."""
        if stream := self._streams.get(chat.route.get("req_id", "")):
            await self._reply(chat, _stream(stream, (render.ROBOT.literal(caption) or ["…"])[0], finish=True))

    async def _send(self, chat: Chat, body: Json) -> None:
        question = chat.route.get("req_id")
        if question and question not in self._streams and await self._reply(chat, body):
            return
        # For a chat that is known by its id alone, 0 has WeCom work out which kind it is.
        chat_type = _CHAT_TYPES.get(chat.route.get("chattype", ""), 0)
        await self._command("aibot_send_msg", {"chatid": chat.id, "chat_type": chat_type, **body})

    async def _reply(self, chat: Chat, body: Json) -> bool:
        """Give a question its first answer. False if WeCom refuses: it is old, or came on an earlier socket."""
        question = chat.route["req_id"]
        self._set_stream(question, self._streams.get(question))  # From here on, no progress is begun.
        try:
            await self._command("aibot_respond_msg", body, question)
            replied = True
        except WeComError as error:
            if error.fate != "refused":
                raise
            replied = False
        self._set_stream(question, None)
        return replied

    def _set_stream(self, question: str, stream: str | None) -> None:
        self._streams[question] = stream
        if len(self._streams) > _QUESTIONS_KEPT:
            del self._streams[next(iter(self._streams))]

    async def _upload(self, file: File) -> str:
        starts = range(0, len(file.content), _CHUNK)
        md5 = await asyncio.to_thread(hashlib.md5, file.content, usedforsecurity=False)
        size = {"total_size": len(file.content), "total_chunks": len(starts), "md5": md5.hexdigest()}
        begun = await self._command("aibot_upload_media_init", {"type": "file", "filename": file.name, **size})
        upload = {"upload_id": required(begun.get("upload_id"), "upload_id")}
        for index, start in enumerate(starts):
            data = base64.b64encode(file.content[start : start + _CHUNK]).decode()
            await self._command("aibot_upload_media_chunk", {**upload, "chunk_index": index, "base64_data": data})
        return required((await self._command("aibot_upload_media_finish", upload)).get("media_id"), "media_id")

    async def _command(self, name: str, body: Json, request: str | None = None) -> Json:
        if self._socket is None:
            raise SendError("never_sent", "the robot is not connected")
        return await self._socket.command(name, body, request)

    async def check(self) -> list[str]:
        """Connecting would evict a running bot, so if one holds the lease, this tells how that one fares."""

        async def subscribe() -> None:
            patience.reschedule(None)
            async with subscribed(self._session.get(), self.settings, self._receive):
                pass

        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(LEASE_SECONDS) as patience:
                    await self.host.exclusive(subscribe)
                    return []
            return [problem] if (problem := await self.host.recall("problem")) else []
        except UnavailableError:
            return ["the store cannot be reached, so it is not known whether connecting would evict a running bot"]
        except SendError as error:
            return [as_problem("WeCom", error)]

    async def close(self) -> None:
        await self._session.close()


def _body(kind: str, content: Json) -> Json:
    return {"msgtype": kind, kind: content}


def _stream(stream: str, content: str, *, finish: bool) -> Json:
    return _body("stream", {"id": stream, "finish": finish, "content": content})
