"""WeCom's smart robot on loopback: one socket, which a newer subscription evicts."""

import base64
import hashlib
import json
import time
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import WSMsgType, web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from markdown_it import MarkdownIt

from reachbot import File
from reachbot.testing import Delivery
from tests.fakes.wecom import FakeWeComBase, Refusal, view_card

GROUP = "wrSampleGroup"
_NO_SUCH_CHAT = 93006  # WeCom does not document the code.
_FAULTS = {"never_sent": 846607, "bad_content": 40058, "refused": _NO_SUCH_CHAT}
_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@dataclass
class _Callback:
    chat: str
    account: str
    at: float
    subscription: int
    task_id: str | None = None


class _HangUp(Exception):
    pass


class FakeWeComRobot(FakeWeComBase):
    bot_id, secret = "aibSampleRobot", "sample-robot-secret"

    def __init__(self, name="Reach"):
        super().__init__("socket")
        self.name = name
        self.subscriptions, self.evictions = 0, 0
        self.answers_pings = True
        self.forgetful = False
        """It answers 846609 and keeps the socket open, until the next subscription."""
        self.ties_replies_to_sockets = False
        """It refuses an answer to what came on an earlier socket, as WeCom is reported to."""
        self.open_streams = {}
        self._callbacks, self._chats, self._uploads, self._media = {}, {}, {}, {}
        self.app.router.add_get("/", self._socket)
        self.app.router.add_get("/media/{key}", self._download)

    # The protocol

    @property
    def settings(self):
        credentials = {"bot_id": self.bot_id, "secret": self.secret}
        return {"type": "wecom_robot", "transport": "socket", "api_url": self.url.replace("http", "ws")} | credentials

    @property
    def unknown_payloads(self):
        events = [{"eventtype": kind} for kind in ("enter_chat", "feedback_event", "a_new_event")]
        frames = [self._frame("aibot_event_callback", "alice", "alice", msgtype="event", event=e) for e in events]
        frames += [self._frame("aibot_new_callback", "alice", "alice"), {"headers": {"req_id": "0"}, "errcode": 0}]
        return [json.dumps(frame).encode() for frame in frames]

    def account(self, name):
        return name.title()

    async def say(self, account, text, *, group=False, addressed=True, media=False, outsider=False):
        assert not outsider, "only members can reach a robot"
        if not addressed:
            return Delivery(chat=GROUP)
        if media:
            return await self.deliver(account, msgtype="image", image={"url": "https://example.com/1", "aeskey": "k"})
        content = f"@{self.name} {text}" if group else text
        return await self.deliver(account, group=group, msgtype="text", text={"content": content})

    async def attach(self, account, file, *, caption=""):
        key, kind = self.keep(file), "image" if file.media_type.startswith("image/") else "file"
        aeskey = base64.b64encode(hashlib.sha256(key.encode()).digest()).decode().rstrip("=")
        item = {"msgtype": kind, kind: {"url": f"{self.url}/media/{key}?sign=a%3D1", "aeskey": aeskey}}
        if caption:
            item = {
                "msgtype": "mixed",
                "mixed": {"msg_item": [{"msgtype": "text", "text": {"content": caption}}, item]},
            }
        return await self.deliver(account, **item)

    async def _download(self, request):
        if not (file := self.attached.get(key := request.match_info["key"])) or not request.raw_path.endswith("%3D1"):
            raise web.HTTPForbidden
        secret, pad = hashlib.sha256(key.encode()).digest(), 32 - len(file.content) % 32
        sealed = (
            Cipher(algorithms.AES(secret), modes.CBC(secret[:16])).encryptor().update(file.content + bytes([pad]) * pad)
        )
        return await self.serve(request, key, content=sealed, media_type="application/octet-stream")

    async def redeliver(self, delivery):
        frame = json.loads(delivery.payload)
        callback = self._callbacks[frame["headers"]["req_id"]]
        frame["headers"]["req_id"] = f"req-{self.number()}"
        self._callbacks[frame["headers"]["req_id"]] = callback
        await self.push(json.dumps(frame))

    async def click(self, account, card, label):
        click = {"card_type": "button_interaction", "event_key": card.buttons.get(label, "closed"), "task_id": card.id}
        event = {"eventtype": "template_card_event", "template_card_event": click}
        frame = self._frame("aibot_event_callback", account, card.chat, msgtype="event", event=event)
        frame["body"]["create_time"] = int(time.time())
        self._callbacks[frame["headers"]["req_id"]].task_id = card.id
        await self.push(payload := json.dumps(frame))
        return Delivery(chat=card.chat, payload=payload.encode())

    async def send_raw(self, payload, *, click=False):
        try:
            await self.push(payload.decode())
        except UnicodeDecodeError:
            await self.push(payload)

    # Callbacks

    async def deliver(self, account, *, group=False, **content):
        chat = GROUP if group else account
        self._chats[chat] = 2 if group else 1
        payload = json.dumps(self._frame("aibot_msg_callback", account, chat, **content))
        busy = [c for c in self.open_streams.values() if c.account == account and self.now() - c.at < 360]
        if len(busy) < 3:
            await self.push(payload)
        return Delivery(chat=chat, payload=payload.encode())

    def _frame(self, command, account, chat, **content):
        self._callbacks[request := f"req-{self.number()}"] = _Callback(chat, account, self.now(), self.subscriptions)
        body = {"msgid": f"msg-{self.number()}", "aibotid": self.bot_id, "from": {"userid": account}}
        body |= {"chattype": "group", "chatid": chat} if chat == GROUP else {"chattype": "single"}
        return {"cmd": command, "headers": {"req_id": request}, "body": body | content}

    # Commands

    async def _socket(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        try:
            async for message in socket:
                assert message.type is WSMsgType.TEXT
                await self._answer(socket, json.loads(message.data))
        except _HangUp:
            self.hang_up(request)
        finally:
            self.sockets = [other for other in self.sockets if other is not socket]
        return socket

    async def _answer(self, socket, frame):
        command, request, body = frame["cmd"], frame["headers"]["req_id"], frame.get("body")
        if command == "ping" and not self.answers_pings:
            return
        answer = {"errcode": 0, "errmsg": "ok"}
        try:
            if command == "aibot_subscribe":
                await self._subscribe(socket, body)
            elif socket not in self.sockets or self.forgetful:
                raise Refusal(846609)
            elif command != "ping" and (result := getattr(self, command.removeprefix("aibot"))(request, body)):
                answer["body"] = result
        except Refusal as refusal:
            answer = refusal.answer
        with suppress(ConnectionError):
            await socket.send_json({"headers": {"req_id": request}} | answer)

    async def _subscribe(self, socket, body):
        if self.revoked or body != {"bot_id": self.bot_id, "secret": self.secret}:
            raise Refusal(853000)
        await self.evict()
        self.sockets, self.forgetful = [socket], False
        self.subscriptions += 1

    async def evict(self):
        """Do to the bot what another program's subscription would."""
        body = {"msgid": "0", "msgtype": "event", "event": {"eventtype": "disconnected_event"}}
        for older in [socket for socket in self.sockets if not socket.closed]:
            self.evictions += 1
            with suppress(ConnectionError):
                await older.send_json({"cmd": "aibot_event_callback", "headers": {"req_id": "0"}, "body": body})
        await self.disconnect()

    def _send_msg(self, request, body):
        kind = self._chats.get(body["chatid"])  # A chat must have written to the robot first.
        if not kind or body.get("chat_type", 0) not in (0, kind):
            raise Refusal(_NO_SUCH_CHAT)
        if body["msgtype"] == "stream":
            raise Refusal(40008)
        self._show(body["chatid"], body)

    def _respond_msg(self, request, body):
        callback = self._callbacks.get(request)
        if not callback or callback.task_id or self.now() - callback.at > 86400:
            raise Refusal(846605)
        if self.ties_replies_to_sockets and callback.subscription != self.subscriptions:
            raise Refusal(600039)
        if self.coming_fault() == "refused":
            raise Refusal(_NO_SUCH_CHAT)
        if body["msgtype"] != "stream":
            self._show(callback.chat, body)
        elif self.now() - callback.at > 360:
            raise Refusal(846608)
        elif body["stream"]["finish"]:
            self._show(callback.chat, body, lambda: self.open_streams.pop(body["stream"]["id"], None))
        else:
            self.open_streams[body["stream"]["id"]] = callback
            self.show("progress", callback.chat, text=body["stream"]["content"])

    def _show(self, chat, body, then=lambda: None):
        if (fault := self.next_fault()) in _FAULTS:
            raise Refusal(_FAULTS[fault])
        if not self.within_rate(chat):
            raise Refusal(846607)
        content = body[kind := body["msgtype"]]
        if kind == "template_card":
            self.show_card(chat, content)
        elif kind == "file":
            self.show("file", chat, file=self._media[content["media_id"]])
        elif kind not in ("markdown", "stream"):
            raise Refusal(40008)
        elif len(content["content"].encode()) > 20480:
            raise Refusal(45002)
        else:
            self.show("text", chat, **view_markdown(content["content"]))
        then()
        if fault:
            raise _HangUp

    def _respond_update_msg(self, request, body):
        callback, card = self._callbacks.get(request), body["template_card"]
        if not callback or not callback.task_id or body["response_type"] != "update_template_card":
            raise Refusal(846605)
        if self.now() - callback.at > 5:
            raise Refusal(846604)
        if card["task_id"] != callback.task_id:
            raise Refusal(42014)
        del self._callbacks[request]
        for account in body.get("userids", ()):
            self.show("notice", callback.chat, only_for=account, **view_card(card))
        if "userids" not in body:
            self.redraw(callback.task_id, card)

    def _upload_media_init(self, request, body):
        if body["type"] != "file" or not 5 < body["total_size"] <= 20 * 2**20 or body["total_chunks"] > 100:
            raise Refusal(40006)
        self._uploads[upload_id := f"upload-{self.number()}"] = body, {}
        return {"upload_id": upload_id}

    def _upload_media_chunk(self, request, body):
        if len(chunk := base64.b64decode(body["base64_data"])) > 512 * 1024:
            raise Refusal(40006)
        self._uploads[body["upload_id"]][1][body["chunk_index"]] = chunk

    def _upload_media_finish(self, request, body):
        promised, chunks = self._uploads.pop(body["upload_id"])
        content = b"".join(chunks[index] for index in range(promised["total_chunks"]))
        if (len(content), hashlib.md5(content).hexdigest()) != (promised["total_size"], promised["md5"]):
            raise Refusal(40058)
        self._media[media_id := f"media-{self.number()}"] = File(
            name=promised["filename"], media_type="", content=content
        )
        return {"type": "file", "media_id": media_id, "created_at": int(self.now())}


def view_markdown(markdown):
    """Read as CommonMark with tables and HTML, the most that the robot's clients are known to draw."""
    lines, effects = [], []
    for block in _MARKDOWN.parse(markdown):
        parts = block.children or ()
        effects += [token.type for token in (block, *parts) if token.type.startswith(("link", "image", "html"))]
        if block.type in ("fence", "code_block"):
            lines.append(block.content.rstrip("\n"))
        elif parts:
            lines.append("".join("\n" if part.type == "hardbreak" else part.content for part in parts))
    return {"text": "\n".join(lines), "effects": effects}
