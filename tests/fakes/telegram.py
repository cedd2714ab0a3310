"""Telegram's Bot API on loopback, with its limits on text, buttons, files and polling."""

import asyncio
import json
import re
import time
from collections import Counter
from contextlib import suppress
from html.parser import HTMLParser

from aiohttp import web

from reachbot import File
from reachbot.testing import Delivery
from tests.fakes.platform import FakePlatform

BOT = {"id": 7000000001, "is_bot": True, "first_name": "Reach", "username": "Reach_Bot"}
GROUP = {"id": -1001234567890, "type": "supergroup", "title": "Support", "is_forum": True}
TOPIC = 42
SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"
_TAGS = {"b", "strong", "i", "em", "u", "ins", "s", "strike", "del", "a", "code", "pre", "blockquote", "tg-spoiler"}
_LIVE = re.compile(r"(?<!\w)@[A-Za-z0-9_]{2,32}\b|(?<![\w/<>])/[A-Za-z0-9_]{1,64}(?![\w/<>])")
_FAULTS = {
    "never_sent": (429, "Too Many Requests: retry after 1", {"retry_after": 1}),
    "refused": (403, "Forbidden: bot was blocked by the user"),
    "bad_content": (400, "Bad Request: BUTTON_DATA_INVALID"),
}


def units(text):
    return len(text.encode("utf-16-le")) // 2


class RefusalError(Exception):
    def __init__(self, status, description, parameters=None):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        if parameters:
            self.body["parameters"] = parameters


def require(condition, description):
    if not condition:
        raise RefusalError(400, f"Bad Request: {description}")


class Markup(HTMLParser):
    """Telegram's HTML: the text that is left, and each entity as (tag, start, end)."""

    def __init__(self, source):
        super().__init__()
        self.text, self.entities, self._open = "", [], []
        require(not re.search(r"<(?!/?[a-z][^<>]*>)", source), "can't parse entities: unsupported start tag")
        self.feed(source)
        self.close()
        require(not self._open, "can't parse entities: can't find end tag")

    def handle_starttag(self, tag, attrs):
        require(tag in _TAGS, f"can't parse entities: unsupported start tag {tag}")
        self._open.append((tag, len(self.text)))

    def handle_endtag(self, tag):
        require(self._open and self._open[-1][0] == tag, "can't parse entities: unmatched end tag")
        self.entities.append((*self._open.pop(), len(self.text)))

    def handle_data(self, data):
        self.text += data


def read_text(form):
    """The text of a send or an edit as people see it, and what else it does."""
    text = form.get("text", "")
    require(len(text.encode()) <= 32768, "text is too long")
    if form.get("parse_mode"):
        require(form["parse_mode"] == "HTML", "unsupported parse_mode")
        markup = Markup(text)
        text, entities = markup.text, markup.entities
    else:
        listed = json.loads(form.get("entities", "[]"))
        entities = [(entity["type"], entity["offset"], entity["offset"] + entity["length"]) for entity in listed]
    require(text.strip(), "message text is empty")
    require(units(text) <= 4096, "message is too long")
    code = [(start, end) for tag, start, end in entities[:100] if tag in ("code", "pre")]
    effects = [m[0] for m in _LIVE.finditer(text) if not any(a < m.end() and m.start() < b for a, b in code)]
    effects += [f"link behind {text[start:end]}" for tag, start, end in entities if tag in ("a", "text_link")]
    if not json.loads(form.get("link_preview_options", "{}")).get("is_disabled"):
        effects += re.findall(r"https?://\S+", text)[:1]
    return {"text": text.strip(), "effects": effects}


def read_buttons(form):
    rows = json.loads(form.get("reply_markup", "{}")).get("inline_keyboard", [])
    buttons = [button for row in rows for button in row]
    require(len(buttons) <= 100 and all(len(row) <= 8 for row in rows), "reply markup is too long")
    require(all(1 <= len(button["callback_data"].encode()) <= 64 for button in buttons), "BUTTON_DATA_INVALID")
    require(all(button.get("style") in (None, "danger", "success", "primary") for button in buttons), "invalid style")
    return {button["text"]: button["callback_data"] for button in buttons}


class FakeTelegram(FakePlatform):
    """`transport` is "webhook" or "polling". Flood limits apply only if `messages_per_chat` is set."""

    def __init__(self, transport="webhook"):
        super().__init__(transport)
        self.token = f"{BOT['id']}:AAFakeTokenForTests_only-0123456789ab"
        self.secret = "fake_webhook-secret"
        self.webhook = {"url": ""}
        self.calls = []
        """The method and form of every request."""
        self.moved = {}
        """The new id of each group that has become a supergroup."""
        self.overrides = {}
        """For a method, the responses that its next calls get in place of the real ones."""
        self.messages_per_chat = None
        self.sent = Counter()
        """Messages to each chat in the present flood window. Clear it to start the next."""
        self._queue, self._served, self._presses = [], [], {}
        self._poll, self._polled = None, False
        self._news = asyncio.Event()
        self.app.router.add_post("/bot{token}/{method}", self._api)
        self.app.router.add_get("/file/bot{token}/documents/{key}", self._download)

    @property
    def settings(self):
        proof = {"webhook_secret": self.secret} if self.transport == "webhook" else {}
        return {"type": "telegram", "transport": self.transport, "token": self.token, "api_url": self.url, **proof}

    @property
    def unknown_payloads(self):
        post = self.message(self.account("alice"), "cancel SO-1")
        wordless = {key: value for key, value in post.items() if key != "text"}
        updates = [
            {"edited_message": {**post, "edit_date": post["date"]}},
            {"channel_post": {"message_id": 1, "date": 1, "chat": {"id": -1009, "type": "channel"}, "text": "news"}},
            {"message": {**post, "from": {**BOT, "id": 99, "username": "other_bot"}}},
            {"message": {**wordless, "chat": GROUP, "new_chat_members": [BOT]}},
            {"message": {**wordless, "pinned_message": post}},
            {"my_chat_member": {"chat": GROUP, "from": post["from"], "date": 1, "new_chat_member": {"user": BOT}}},
            {"callback_query": {"id": "1", "from": post["from"], "chat_instance": "1", "game_short_name": "dice"}},
            {"something_new": {"id": 1}},
        ]
        return [json.dumps({"update_id": self.number(), **update}).encode() for update in updates]

    def account(self, name):
        return str(2**40 + self.number_of(name))

    def direct_chat(self, account):
        return account

    def connected(self):
        return self._polled

    async def disconnect(self):
        self._polled = False
        if self._poll and self._poll.transport:
            self._poll.transport.abort()

    # What people do

    def message(self, account, text, *, group=False, addressed=True, media=False):
        """A message as an update holds it. In the group it is in a topic."""
        post = {
            "message_id": self.number(),
            "date": int(time.time()),
            "from": {"id": int(account), "is_bot": False, "first_name": "Sample"},
            "chat": GROUP if group else {"id": int(account), "type": "private", "first_name": "Sample"},
        }
        if group:
            notice = {"message_id": TOPIC, "date": 1, "chat": GROUP, "from": BOT, "forum_topic_created": {"name": "Q"}}
            post |= {"message_thread_id": TOPIC, "is_topic_message": True, "reply_to_message": notice}
        if group and addressed:
            mention = {"type": "mention", "offset": units(text) + 1, "length": len(BOT["username"]) + 1}
            post["caption_entities" if media else "entities"] = [mention]
            text = f"{text} @{BOT['username']}"
        if media:
            post["photo"] = [{"file_id": "f", "file_unique_id": "u", "width": 90, "height": 90}]
        return {**post, "caption" if media else "text": text} if text else post

    async def say(self, account, text, *, group=False, addressed=True, media=False, outsider=False):
        post = self.message(account, text, group=group, addressed=addressed, media=media)
        return await self.deliver({"message": post}, str(post["chat"]["id"]), str(TOPIC) if group else None)

    async def attach(self, account, file, *, caption=""):
        post, upload = self.message(account, caption, media=True), {"file_id": self.keep(file)}
        if file.media_type.startswith("image/"):
            post["photo"].append(upload | {"file_size": len(file.content)})
        else:
            del post["photo"]
            post["document"] = upload | {"file_name": file.name, "mime_type": file.media_type}
        return await self.deliver({"message": post}, account)

    async def click(self, account, card, label):
        press = {
            "id": str(self.number()),
            "from": {"id": int(account), "is_bot": False, "first_name": "Sample"},
            "chat_instance": "1",
            "message": {"message_id": int(card.id), "date": 1, "from": BOT, "chat": self._chat(card.chat)},
            "data": card.buttons[label],
        }
        self._presses[press["id"]] = (account, card)
        return await self.deliver({"callback_query": press}, card.chat, card.thread)

    async def deliver(self, update, chat="", thread=None):
        payload = json.dumps({"update_id": self.number(), **update}).encode()
        await self.redeliver(delivery := Delivery(chat=chat, thread=thread, payload=payload))
        return delivery

    async def redeliver(self, delivery):
        if self.transport == "webhook":
            delivery.acknowledged = await self._call_webhook(delivery.payload) == 200
        elif delivery not in self._queue:
            self._queue.append(delivery)
            self._news.set()

    async def send_raw(self, payload, *, click=False):
        if self.transport == "webhook":
            return await self._call_webhook(payload)
        # A batch is always JSON, and Telegram itself numbers the updates in it.
        update = {"message": payload.decode(errors="replace")}
        with suppress(ValueError, TypeError, RecursionError):
            update = {**json.loads(payload)}
        update.pop("update_id", None)
        await self.deliver(update)
        return None

    async def forge(self, account, text):
        body = json.dumps({"update_id": self.number(), "message": self.message(account, text)}).encode()
        proofs = {"empty": "", "wrong": "x" * len(self.secret), "cut": self.secret[:-1], "not ASCII": "密钥"}
        attempts = {"missing": {}, **{kind: {SECRET_HEADER: proof} for kind, proof in proofs.items()}}
        return {kind: (await self.post(body, headers=headers))[0] for kind, headers in attempts.items()}

    async def _call_webhook(self, payload):
        status, body = await self.post(payload, headers={SECRET_HEADER: self.secret})
        assert status != 200 or b"method" not in body, "Telegram would run this answer as an API call"
        return status

    # The Bot API

    async def _api(self, request):
        method, form = request.match_info["method"], dict(await request.post())
        self.calls.append((method, form))
        if self.overrides.get(method):
            return self.overrides[method].pop(0)
        try:
            if self.revoked or request.match_info["token"] != self.token:
                raise RefusalError(401, "Unauthorized")
            if not (handler := getattr(self, f"_{method}", None)):
                raise RefusalError(404, "Not Found")
            fault = self.next_fault() if method in ("sendMessage", "sendDocument", "editMessageText") else None
            if fault in _FAULTS:
                raise RefusalError(*_FAULTS[fault])
            result = await handler(form, request) if method == "getUpdates" else handler(form)
        except RefusalError as refusal:
            return web.json_response(refusal.body, status=refusal.status)
        return self.hang_up(request) if fault else web.json_response({"ok": True, "result": result})

    def forms(self, method):
        return [form for called, form in self.calls if called == method]

    def _getMe(self, form):
        return {**BOT, "can_join_groups": True, "can_read_all_group_messages": True}

    def _getFile(self, form):
        require(file := self.attached.get(form["file_id"]), "wrong file_id or the file is temporarily unavailable")
        require(len(file.content) <= 20 * 2**20, "file is too big")
        return {"file_id": form["file_id"], "file_unique_id": "u", "file_path": f"documents/{form['file_id']}"}

    async def _download(self, request):
        if self.revoked or request.match_info["token"] != self.token:
            raise web.HTTPNotFound
        return await self.serve(request, request.match_info["key"], media_type="application/octet-stream")

    def _setWebhook(self, form):
        require(re.fullmatch(r"[A-Za-z0-9_-]{1,256}", form["secret_token"]), "secret token contains illegal characters")
        self.webhook = {"url": form["url"]}
        return True

    def _deleteWebhook(self, form):
        assert "drop_pending_updates" not in form, "this would discard the backlog"
        self.webhook = {"url": ""}
        return True

    def _getWebhookInfo(self, form):
        return {"has_custom_certificate": False, "pending_update_count": 0, **self.webhook}

    async def _getUpdates(self, form, request):
        if self.webhook["url"]:
            raise RefusalError(409, "Conflict: can't use getUpdates method while webhook is active")
        offset = int(form.get("offset", 0))
        assert offset >= 0, "this would discard the backlog"
        assert {"message", "callback_query"} <= set(json.loads(form["allowed_updates"])), "Telegram keeps the last list"
        for delivery in self._served:
            if delivery in self._queue and json.loads(delivery.payload)["update_id"] < offset:
                self._queue.remove(delivery)
                delivery.acknowledged = True
        self._served, self._poll, self._polled = [], request, True
        self._news.set()  # which ends the wait of an earlier poller
        self._news = asyncio.Event()
        if not self._queue:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), min(int(form.get("timeout", 0)), 50))
        if self._poll is not request:
            raise RefusalError(409, "Conflict: terminated by other getUpdates request")
        self._served = self._queue[:100]
        return [json.loads(delivery.payload) for delivery in self._served]

    def _sendMessage(self, form):
        content, buttons = read_text(form), read_buttons(form)
        return self._post_in_chat("card" if buttons else "text", form, buttons=buttons, **content)

    def _sendDocument(self, form):
        document = form["document"]
        content = document.file.read()
        require(0 < len(content) <= 50 * 2**20, "file must be non-empty and at most 50 MB")
        file = File(name=document.filename, media_type=document.content_type, content=content)
        return self._post_in_chat("file", form, file=file)

    def _sendChatAction(self, form):
        self.show("progress", *self._place(form))
        return True

    def _editMessageText(self, form):
        chat, _ = self._place(form)
        shown = next((shown for shown in self.seen_in(chat) if shown.id == form["message_id"]), None)
        require(shown, "message to edit not found")
        content, buttons = read_text(form), read_buttons(form)
        require((content["text"], buttons) != (shown.text, shown.buttons), "message is not modified")
        shown.text, shown.effects, shown.buttons = content["text"], content["effects"], buttons
        shown.redraws += 1
        return {"message_id": int(shown.id), "date": 1, "chat": self._chat(chat)}

    def _answerCallbackQuery(self, form):
        press = self._presses.pop(form["callback_query_id"], None)
        require(press, "query is too old and response timeout expired or query ID is invalid")
        require(units(form.get("text", "")) <= 200, "MESSAGE_TOO_LONG")
        if form.get("text"):
            self.show("notice", press[1].chat, press[1].thread, text=form["text"], only_for=press[0])
        return True

    def show(self, kind, chat, thread=None, **fields):
        return super().show(kind, chat, thread=thread, **fields)

    def _post_in_chat(self, kind, form, **fields):
        chat, thread = self._place(form)
        if self.sent[chat] == self.messages_per_chat:
            raise RefusalError(*_FAULTS["never_sent"])
        self.sent[chat] += 1
        shown = self.show(kind, chat, thread, id=str(self.number()), **fields)
        return {"message_id": int(shown.id), "date": int(time.time()), "chat": self._chat(chat)}

    def _place(self, form):
        chat, thread = form["chat_id"], form.get("message_thread_id")
        require(re.fullmatch(r"-?\d+", chat), "chat not found")
        if chat in self.moved:
            description = "Bad Request: group chat was upgraded to a supergroup chat"
            raise RefusalError(400, description, {"migrate_to_chat_id": int(self.moved[chat])})
        require(thread in (None, str(TOPIC)), "message thread not found")
        return chat, thread

    @staticmethod
    def _chat(chat):
        return {"id": int(chat), "type": "supergroup" if chat.startswith("-") else "private"}
