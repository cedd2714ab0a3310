"""Feishu on loopback: its API, its webhook and its long connection. It shares no code with the channel or the SDK."""

import base64
import hashlib
import html
import json
import os
import re
import time
from collections import defaultdict

from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from reachbot import File
from reachbot.testing import Delivery
from tests.fakes.forms import Control, fill, inputs
from tests.fakes.platform import FakePlatform

TENANT, BOT, GROUP, EXTERNAL_GROUP = "tenant-acme", "ou_bot", "oc_group", "oc_external"
FOREIGN_GROUP = "oc_of_another_company"
SCOPES = (
    "im:message:send_as_bot",
    "im:message.p2p_msg:readonly",
    "im:message.group_at_msg:readonly",
    "im:message.reactions:write_only",
    "im:message:readonly",
    "im:chat:read",
    "im:resource",
)
_LIMITS = {"text": 150 * 1024, "post": 30 * 1024, "interactive": 30 * 1024, "file": 30 * 1024}
_FAULTS = {"never_sent": 230020, "bad_content": 230099, "refused": 230002}
_LIVE_MARKUP = re.compile(r"<at\b[^>]*>|<a\b[^>]*>|\[[^\]]*\]\([^)]*\)")
_FIELDS = {"SeqID": 1, "LogID": 2, "service": 3, "method": 4}


class Refusal(Exception):
    def __init__(self, code, message="refused", status=400, **headers):
        self.response = web.json_response({"code": code, "msg": message}, status=status, headers=headers)


class FakeFeishu(FakePlatform):
    def __init__(self, transport="webhook", *, app_id="cli_acme", per_second=5):
        """`per_second` is how many messages one chat takes; None lifts the limit."""
        super().__init__(transport)
        self.app_id, self.app_secret = app_id, f"secret-of-{app_id}"
        self.encrypt_key, self.verification_token = "sample-encrypt-key", "sample-verification-token"
        self.per_second = per_second
        self.clock = time.monotonic
        self.scopes = set(SCOPES)
        self.outage = False
        """A gateway answers every call with a page of HTML."""
        self.overrides = {}
        """For the last part of a path, the responses that its next requests get in place of the real ones."""
        self.ping_interval, self.answers_pings, self.connections = 120, True, 0
        self.tokens, self.tokens_issued = set(), 0
        self.recalled = set()
        self.quoted = {}
        """The message that each of the bot's replies answers, by the reply's id."""
        self._messages, self._by_uuid, self._files, self._awaited = {}, {}, {}, {}
        self.merged = {}
        """The texts in each merged forward, by its id."""
        self._stored, self._cards = {}, {}
        self._sent_at = defaultdict(list)
        self.app.middlewares.append(self._gateway)
        messages = "/open-apis/im/v1/messages"
        self.app.add_routes(
            [
                web.post("/open-apis/auth/v3/tenant_access_token/internal", self._token),
                web.get("/open-apis/bot/v3/info", self._bot_info),
                web.get("/open-apis/application/v6/scopes", self._list_scopes),
                web.get("/open-apis/im/v1/chats/{chat}", self._chat_info),
                web.get(messages + "/{message}", self._get),
                web.get(messages + "/{message}/resources/{key}", self._resource),
                web.post(messages, self._create),
                web.post(messages + "/{message}/reply", self._reply),
                web.patch(messages + "/{message}", self._patch),
                web.post(messages + "/{message}/reactions", self._react),
                web.post("/open-apis/im/v1/files", self._upload),
                web.post("/callback/ws/endpoint", self._endpoint),
                web.get("/ws", self._socket),
            ]
        )

    # The protocol

    @property
    def settings(self):
        keys = ("app_id", "app_secret", *(("encrypt_key", "verification_token") if self.transport == "webhook" else ()))
        return {"type": "feishu", "transport": self.transport, "api_url": self.url} | {k: vars(self)[k] for k in keys}

    @property
    def unknown_payloads(self):
        from_a_bot = self.message("ou_other_bot", "text", {"text": "beep"})
        from_a_bot["event"]["sender"]["sender_type"] = "app"
        events = [
            from_a_bot,
            self.envelope("im.message.message_read_v1", {"reader": {}, "message_id_list": ["om_1"]}),
            self.envelope("im.message.recalled_v1", {"message_id": "om_1", "chat_id": GROUP}),
            self.envelope("im.chat.member.bot.added_v1", {"chat_id": GROUP}),
            {"uuid": "1", "token": self.verification_token, "type": "event_callback", "event": {"type": "add_bot"}},
        ]
        return [json.dumps(event).encode() for event in events]

    def account(self, name):
        return f"ou_{self.number_of(name):032x}"

    def direct_chat(self, account):
        return "oc_with_" + account

    async def say(self, account, text, *, group=False, addressed=True, media=False, outsider=False):
        mentions = [self.mention(1, BOT, "Reach")] if group and addressed else None
        content = {"image_key": "img_1"} if media else {"text": f"@_user_1 {text}" if mentions else text}
        event = self.message(account, "image" if media else "text", content, group=group, mentions=mentions)
        if outsider:
            event["event"]["sender"]["tenant_key"] = "tenant-other"
        return await self.deliver(event)

    async def attach(self, account, file, *, caption=""):
        key = self.keep(file)
        kind, content = "file", {"file_key": key, "file_name": file.name}
        if caption:
            kind, content = (
                "post",
                {"content": [[{"tag": "text", "text": caption}], [{"tag": "img", "image_key": key}]]},
            )
        elif file.media_type.startswith("image/"):
            kind, content = "image", {"image_key": key}
        return await self.deliver(self.message(account, kind, content))

    async def redeliver(self, delivery):
        event = json.loads(delivery.payload)
        event["header"]["event_id"] = f"ev_{self.number()}"
        await self._hand_over(json.dumps(event).encode(), lambda _: setattr(delivery, "acknowledged", True))

    async def click(self, account, card, label, **how):
        return await self._act(account, card, {"tag": "button", "value": json.loads(card.buttons[label])}, **how)

    async def submit(self, account, form, typed):
        [container] = [element for element in self._cards[form.id]["body"]["elements"] if element["tag"] == "form"]
        controls, button = read_form(container)
        entered = {c.name: c.value + " +0800" * (c.kind == "date") for c in fill(controls, typed) if c.value}
        action = {"tag": "button", "name": button["name"], "value": button["behaviors"][0]["value"]}
        return await self._act(account, form, action | {"form_value": entered})

    async def _act(self, account, card, action, *, frame_type="event", tenant=TENANT):
        event = {
            "operator": {"open_id": account, "union_id": "on_1", "tenant_key": tenant},
            "token": f"c-{self.number()}",
            "action": action,
            "host": "im_message",
            "context": {"open_message_id": card.id, "open_chat_id": card.chat},
        }
        envelope = self.envelope("card.action.trigger", event)
        envelope["header"]["create_time"] += "000"
        delivery = Delivery(chat=card.chat, thread=card.thread, payload=json.dumps(envelope).encode())

        def answered(answer):
            if toast := answer.get("toast"):
                assert toast["type"] in ("info", "success", "warning", "error")
                self.show("notice", card.chat, thread=card.thread, text=toast["content"], only_for=account)
            if "card" in answer:
                assert answer["card"]["type"] == "raw"
                self._redraw(card, answer["card"]["data"])
            delivery.acknowledged = True

        await self._hand_over(delivery.payload, answered, frame_type=frame_type)
        return delivery

    async def send_raw(self, payload, *, click=False):
        return await self._hand_over(payload, lambda _: None)

    async def forge(self, account, text):
        event = self.message(account, "text", {"text": text})
        plain = json.dumps(event).encode()
        body, under_other_key = self.seal(plain), self.seal(plain, "other key")
        event["header"]["token"] = "other token"
        with_other_token = self.seal(json.dumps(event).encode())
        requests = {
            "unsigned": (body, {}),
            "signed with another key": (body, self.sign(body, "other key")),
            "signed for another body": (body, self.sign(body + b" ")),
            "not ASCII": (body, self.sign(body) | {"X-Lark-Signature": "签名"}),
            "unencrypted": (plain, self.sign(plain)),
            "encrypted with another key": (under_other_key, self.sign(under_other_key)),
            "another token": (with_other_token, self.sign(with_other_token)),
        }
        return {name: (await self.post(body, headers=headers))[0] for name, (body, headers) in requests.items()}

    def expire_tokens(self):
        self.tokens.clear()

    # Events

    def envelope(self, kind, event):
        header = {"event_id": f"ev_{self.number()}", "event_type": kind, "create_time": str(int(time.time() * 1000))}
        header |= {"token": self.verification_token, "app_id": self.app_id, "tenant_key": TENANT}
        return {"schema": "2.0", "header": header, "event": event}

    @staticmethod
    def mention(number, open_id, name):
        return {"key": f"@_user_{number}", "id": {"open_id": open_id, "user_id": None}, "name": name}

    def message(self, account, kind, content, *, group=False, age=0, **fields):
        """An event for `deliver`. `fields` replace those of its message."""
        message = {
            "message_id": f"om_{self.number()}",
            "create_time": str(int((time.time() - age) * 1000)),
            "chat_id": GROUP if group else self.direct_chat(account),
            "chat_type": "group" if group else "p2p",
            "message_type": kind,
            "content": json.dumps(content, ensure_ascii=False),
        } | {name: value for name, value in fields.items() if value is not None}
        self._messages[message["message_id"]] = message["chat_id"], message.get("thread_id")
        self._stored[message["message_id"]] = kind, message["content"], "user"
        if "root_id" in message:
            self._messages[message["root_id"]] = message["chat_id"], message.get("thread_id")
        sender = {"sender_id": {"open_id": account, "user_id": None}, "sender_type": "user", "tenant_key": TENANT}
        return self.envelope("im.message.receive_v1", {"sender": sender, "message": message})

    async def deliver(self, event, **how):
        message = event["event"]["message"]
        delivery = Delivery(
            chat=message["chat_id"], thread=message.get("thread_id"), payload=json.dumps(event).encode()
        )
        await self._hand_over(delivery.payload, lambda _: setattr(delivery, "acknowledged", True), **how)
        return delivery

    def seal(self, payload, key=None):
        iv, pad = os.urandom(16), 16 - len(payload) % 16
        digest = hashlib.sha256((key or self.encrypt_key).encode()).digest()
        sealed = Cipher(algorithms.AES(digest), modes.CBC(iv)).encryptor().update(payload + bytes([pad]) * pad)
        return json.dumps({"encrypt": base64.b64encode(iv + sealed).decode()}).encode()

    def sign(self, body, key=None):
        timestamp, nonce = str(int(time.time())), str(self.number())
        signature = hashlib.sha256((timestamp + nonce + (key or self.encrypt_key)).encode() + body).hexdigest()
        return {"x-lark-request-timestamp": timestamp, "x-lark-request-nonce": nonce, "x-lark-signature": signature}

    async def _hand_over(self, payload, acknowledged, *, frame_type="event", parts=1):
        if self.transport == "webhook":
            status, answer = await self.post(body := self.seal(payload), headers=self.sign(body))
            if status == 200:
                acknowledged(json.loads(answer))
            return status
        number, size = self.number(), len(payload) // parts + 1
        self._awaited[str(number)] = acknowledged
        socket = await self.next_socket()
        for seq in reversed(range(parts)):
            headers = {"type": frame_type, "message_id": number, "trace_id": number, "sum": parts, "seq": seq}
            await socket.send_bytes(encode_frame(1, headers, payload[seq * size : (seq + 1) * size]))
        return None

    # The long connection

    async def _endpoint(self, request):
        body = await request.json()
        if self.revoked or (body["AppID"], body["AppSecret"]) != (self.app_id, self.app_secret):
            raise Refusal(1000040345, "app_id or app_secret is invalid", 200)
        url = f"{self.url.replace('http', 'ws')}/ws?device_id={self.number()}&service_id=33&ticket=sample-ticket"
        config = {"ReconnectCount": -1, "ReconnectInterval": 120, "PingInterval": self.ping_interval}
        return _ok(URL=url, ClientConfig=config)

    async def _socket(self, request):
        if request.query.get("service_id") != "33" or "device_id" not in request.query:
            return web.Response(status=403, headers={"handshake-status": "403", "handshake-msg": "forbidden"})
        await (socket := web.WebSocketResponse()).prepare(request)
        self.connections += 1
        async for data in self.frames(socket):
            fields, headers, payload = decode_frame(data)
            assert fields.keys() == _FIELDS.keys() and fields["service"] == 33
            if fields["method"] == 0:
                assert headers["type"] == "ping"
                if self.answers_pings:
                    config = json.dumps({"PingInterval": self.ping_interval}).encode()
                    await socket.send_bytes(encode_frame(0, {"type": "pong"}, config))
            elif (answer := json.loads(payload))["code"] == 200:
                assert headers["biz_rt"].isdigit()
                self._awaited.pop(headers["message_id"])(json.loads(base64.b64decode(answer.get("data", "")) or "{}"))
        return socket

    # The API

    @web.middleware
    async def _gateway(self, request, handler):
        if self.outage:
            return web.Response(status=502, text="<html>Bad Gateway</html>", content_type="text/html")
        if overrides := self.overrides.get(request.path.rpartition("/")[2]):
            return overrides.pop(0)
        try:
            return await handler(request)
        except Refusal as refusal:
            return refusal.response

    def _authorize(self, request, scope=None):
        if self.revoked or request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            raise Refusal(99991663, "Invalid access token for authorization")
        if scope and scope not in self.scopes:
            raise Refusal(99991672, f"Access denied. One of the following scopes is required: [{scope}]")

    async def _token(self, request):
        body = await request.json()
        if self.revoked or (body["app_id"], body["app_secret"]) != (self.app_id, self.app_secret):
            raise Refusal(10014, "app secret invalid", 200)
        self.tokens_issued += 1
        self.tokens.add(token := f"t-{self.app_id}-{self.number()}")
        return web.json_response({"code": 0, "msg": "ok", "tenant_access_token": token, "expire": 7200})

    async def _bot_info(self, request):
        self._authorize(request)
        return web.json_response({"code": 0, "msg": "ok", "bot": {"open_id": BOT, "app_name": "Reach"}})

    async def _list_scopes(self, request):
        self._authorize(request)
        return _ok(scopes=[{"scope_name": name, "grant_status": 1 if name in self.scopes else 2} for name in SCOPES])

    async def _chat_info(self, request):
        self._authorize(request, "im:chat:read")
        if request.match_info["chat"] == FOREIGN_GROUP:
            raise Refusal(232010, "Operator and chat can NOT be in different tenants.")
        return _ok(external=request.match_info["chat"] == EXTERNAL_GROUP)

    async def _get(self, request):
        self._authorize(request, "im:message:readonly")
        if (name := request.match_info["message"]) not in self._stored:
            raise Refusal(230001, "No such message")
        kind, content, sender = self._stored[name]
        if kind == "interactive" and request.query.get("card_msg_content_type") != "user_card_content":
            content = json.dumps({"elements": [[{"tag": "text", "text": "Upgrade the app to see this"}]]})
        item = {"message_id": name, "msg_type": kind, "sender": {"sender_type": sender}, "body": {"content": content}}
        inner = (
            {
                "message_id": "om_0",
                "upper_message_id": name,
                "msg_type": "text",
                "body": {"content": json.dumps({"text": text})},
            }
            for text in self.merged.get(name, ())
        )
        return _ok(items=[item, *inner])

    async def _resource(self, request):
        self._authorize(request, "im:message:readonly")
        key, content = request.match_info["key"], self._stored[request.match_info["message"]][1]
        if key not in self.attached or f'"{request.query["type"]}_key": "{key}"' not in content:
            raise Refusal(234003, "File not in message")
        return await self.serve(request, key)

    async def _create(self, request):
        self._authorize(request, "im:message:send_as_bot")
        kind, to = request.query["receive_id_type"], (await request.json())["receive_id"]
        if not to.startswith({"open_id": "ou_", "chat_id": "oc_"}[kind]):
            raise Refusal(230034, "The receive_id is invalid")
        return await self._send(request, self.direct_chat(to) if kind == "open_id" else to, None)

    async def _reply(self, request):
        self._authorize(request, "im:message:send_as_bot")
        chat, thread = self._find(request)
        if (await request.json()).get("reply_in_thread"):
            thread = thread or f"omt_{self.number()}"
        return await self._send(request, chat, thread)

    def _find(self, request):
        if (message := request.match_info["message"]) in self.recalled:
            raise Refusal(230011, "The message was withdrawn")
        if message not in self._messages:
            raise Refusal(230001, "No such message")
        return self._messages[message]

    async def _send(self, request, chat, thread):
        assert request.content_type == "application/json"
        body = await request.json()
        if len(await request.read()) > _LIMITS[body["msg_type"]]:
            raise Refusal(230025, "The message is too long")
        if len(uuid := body.get("uuid", "")) > 50:
            raise Refusal(230001, "The uuid is too long")
        if uuid in self._by_uuid:
            return _ok(message_id=self._by_uuid[uuid], chat_id=chat)
        if self.per_second and sum(at > self.clock() - 1 for at in self._sent_at[chat]) >= self.per_second:
            raise Refusal(99991400, "request trigger frequency limit", 429, **{"x-ogw-ratelimit-reset": "1"})
        if (fault := self.next_fault()) in _FAULTS:
            raise Refusal(_FAULTS[fault])
        kind, fields = self._view(body["msg_type"], json.loads(body["content"]))
        shown = self.show(kind, chat, thread=thread, id=f"om_{self.number()}", **fields)
        self._stored[shown.id] = body["msg_type"], body["content"], "app"
        self._cards[shown.id] = json.loads(body["content"])
        self._sent_at[chat].append(self.clock())
        self._messages[shown.id], self.quoted[shown.id] = (chat, thread), request.match_info.get("message")
        if uuid:
            self._by_uuid[uuid] = shown.id
        return self.hang_up(request) if fault else _ok(message_id=shown.id, chat_id=chat)

    def _view(self, kind, content):
        if kind == "interactive":
            tabular = any(element["tag"] == "table" for element in content["body"]["elements"])
            return "text" if tabular else "card", view_card(content)
        if kind == "file":
            return "file", {"file": self._files[content["file_key"]]}
        if kind == "text":
            return "text", {"text": content["text"], "effects": _LIVE_MARKUP.findall(content["text"])}
        return "text", view_post(content)

    async def _patch(self, request):
        self._authorize(request, "im:message:send_as_bot")
        self._find(request)
        if len(await request.read()) > _LIMITS["interactive"]:
            raise Refusal(230025, "The message is too long")
        [card] = [shown for shown in self.shown if shown.id == request.match_info["message"]]
        self._redraw(card, json.loads((await request.json())["content"]))
        return _ok()

    def _redraw(self, shown, card):
        vars(shown).update(view_card(card), redraws=shown.redraws + 1)
        self._cards[shown.id] = card

    async def _react(self, request):
        self._authorize(request, "im:message.reactions:write_only")
        chat, thread = self._find(request)
        self.show("progress", chat, thread=thread, text=(await request.json())["reaction_type"]["emoji_type"])
        return _ok(reaction_id=str(self.number()))

    async def _upload(self, request):
        self._authorize(request, "im:resource")
        form = await request.post()
        with form["file"].file as upload:
            content = upload.read()
        if form["file_type"] != "stream" or not 0 < len(content) <= 30 * 2**20:
            raise Refusal(234006 if content else 234010)
        self._files[key := f"file_{self.number()}"] = File(name=form["file_name"], media_type="", content=content)
        return _ok(file_key=key)


def view_post(post):
    lines, effects = [], []
    for line in post["zh_cn"]["content"]:
        if not line or (len(line) > 1 and any(node["tag"] == "code_block" for node in line)):
            raise Refusal(230001, "A line is empty, or a code block shares one")
        for node in line:
            assert set(node.get("style", ())) <= {"bold", "italic", "underline", "lineThrough"}
            effects += {"a": [node], "at": [node], "md": _LIVE_MARKUP.findall(node.get("text", ""))}.get(
                node["tag"], []
            )
        lines.append("".join(node.get("text", "") for node in line))
    return {"text": "\n".join(lines), "effects": effects}


def view_card(card):
    if card.get("schema") != "2.0" or not card["config"]["update_multi"]:
        raise Refusal(230099, "Not a shared 2.0 card")
    tables = [element for element in card["body"]["elements"] if element["tag"] == "table"]
    if len(tables) > 5:
        raise Refusal(230099, "11310: too many tables")
    view = {"text": "", "buttons": {}, "inputs": {}, "effects": []}

    def words(text):
        if text["tag"] == "plain_text":
            return text["content"]
        view["effects"] += _LIVE_MARKUP.findall(text["content"])
        return html.unescape(re.sub(r"(\*\*?|~~)(\S(?:.*?\S)?)\1", r"\2", text["content"]))

    def lines(elements):
        for element in elements:
            match element:
                case {"tag": "column_set", "columns": inner} | {"tag": "column", "elements": inner}:
                    yield from lines(inner)
                case {"tag": "button", "behaviors": [{"type": "callback", "value": dict(value)}]}:
                    assert element["type"] in ("primary", "danger", "default") and len(words(element["text"])) <= 100
                    view["buttons"][words(element["text"])] = json.dumps(value)
                case {"tag": "form"} if element in card["body"]["elements"]:  # Only at the root.
                    view["inputs"] = inputs(read_form(element)[0])
                    yield from lines(inner for inner in element["elements"] if inner["tag"] == "div")
                case {"tag": "table"} if element in tables:  # Only at the root.
                    yield from view_table(element)
                case {"tag": "div", "text": text} | ({"tag": "markdown"} as text):
                    yield words(text)
                case _:
                    raise Refusal(230099, f"Unsupported element {element}")

    title = [words(card["header"]["title"])] if "header" in card else []
    view["text"] = "\n".join([*title, *lines(card["body"]["elements"])])
    return view


def read_form(form):
    """Its controls, each by the line above it, and the button that submits it."""
    names = [form["name"], *(element["name"] for element in form["elements"] if element["tag"] != "div")]
    buttons = [element for element in form["elements"] if element.get("form_action_type") == "submit"]
    if not all(names) or len(set(names)) < len(names) or len(buttons) != 1:
        raise Refusal(230099, "A form needs unique names, and a button that submits it")
    controls, label = {}, None
    for element in form["elements"]:
        match element:
            case {"tag": "div", "text": {"content": text}}:
                label = text.removesuffix(" *")
                continue
            case {"tag": "button"}:
                continue
            case {"tag": "input"} if element.get("max_length", 1000) <= 1000:
                own = {"value": element.get("default_value", ""), "longest": element.get("max_length", 1000)}
            case {"tag": "date_picker"}:
                own = {"kind": "date", "value": element.get("initial_date", "")}
            case {"tag": "select_static", "options": [_, *_] as options}:
                labelled = {option["text"]["content"]: option["value"] for option in options}
                own = {"kind": "choice", "options": labelled, "value": element.get("initial_option", "")}
            case _:
                raise Refusal(230099, f"Unsupported element {element}")
        controls[label] = Control(name=element["name"], required=element.get("required", False), **own)
    return controls, buttons[0]


def view_table(table):
    columns, rows = table["columns"], table["rows"]
    names = [column["name"] for column in columns]
    if not (0 < len(set(names)) == len(names) <= 50 and 1 <= table.get("page_size", 5) <= 10):
        raise Refusal(230099, "Too many columns, or too many rows a page")
    assert all(column["data_type"] == "text" for column in columns), "only text is shown as it is"
    assert all(row.keys() <= set(names) and all(isinstance(cell, str) for cell in row.values()) for row in rows)
    header = [column["display_name"] for column in columns]
    return [" | ".join(row) for row in (header, *([row.get(name, "") for name in names] for row in rows))]


def _ok(**data):
    return web.json_response({"code": 0, "msg": "success", "data": data})


def encode_frame(method, headers, payload):
    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    def field(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        return varint(number << 3 | 2) + varint(len(value)) + value

    pairs = (field(5, field(1, key.encode()) + field(2, str(value).encode())) for key, value in headers.items())
    return b"".join([field(1, 0), field(2, 0), field(3, 33), field(4, method), *pairs, field(8, payload)])


def decode_frame(data):
    """The required fields by name, the headers and the payload."""
    fields = list(_protobuf_fields(data))
    headers = [dict(_protobuf_fields(value)) for number, value in fields if number == 5]
    by_number = dict(fields)
    named = {name: by_number[number] for name, number in _FIELDS.items() if number in by_number}
    return named, {pair[1].decode(): pair[2].decode() for pair in headers}, by_number.get(8, b"")


def _protobuf_fields(data):
    rest = iter(data)

    def varint(byte):
        return byte if byte < 128 else byte & 127 | varint(next(rest)) << 7

    for byte in rest:
        tag, value = varint(byte), varint(next(rest))
        yield tag >> 3, bytes(next(rest) for _ in range(value)) if tag & 7 == 2 else value
