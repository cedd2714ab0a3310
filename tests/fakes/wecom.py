"""WeCom's self-built app on loopback, and what it shares with the robot. It shares no code with the channel."""

import base64
import hashlib
import os
import re
import time
from collections import defaultdict

from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from reachbot import File
from reachbot.testing import Delivery
from tests.fakes.platform import FakePlatform

_FAULTS = {"never_sent": 45033, "bad_content": 40058, "refused": 81013}


class Refusal(Exception):
    def __init__(self, code):
        self.answer = {"errcode": code, "errmsg": "refused, more info at the developer centre"}


class FakeWeComBase(FakePlatform):
    def __init__(self, transport):
        super().__init__(transport)
        self.skipped = 0
        """Seconds to add to the platform's clock."""
        self.cards = {}
        """By task id."""
        self._sent_at = defaultdict(list)

    def now(self):
        return time.time() + self.skipped

    def direct_chat(self, account):
        return account

    def within_rate(self, chat):
        """Count a message, unless it would be the 31st in a minute or the 1001st in an hour."""
        ages = [self.now() - moment for moment in self._sent_at[chat]]
        if sum(age < 60 for age in ages) >= 30 or sum(age < 3600 for age in ages) >= 1000:
            return False
        self._sent_at[chat].append(self.now())
        return True

    def show_card(self, chat, card):
        if not re.fullmatch(r"[\w@-]{1,128}", task_id := card.get("task_id", ""), re.ASCII) or task_id in self.cards:
            raise Refusal(42014)
        self.cards[task_id] = self.show("card", chat, id=task_id, **view_card(card))

    def redraw(self, task_id, card):
        shown = self.cards[task_id]
        vars(shown).update(view_card(card), redraws=shown.redraws + 1)


def view_card(card):
    """As a phone shows it, with each text cut at its suggested length."""
    buttons, rows = card.get("button_list", []), card.get("horizontal_content_list", [])
    keys = {button["key"] for button in buttons}
    if card["card_type"] != "button_interaction" or not 1 <= len(keys) == len(buttons) <= 6:
        raise Refusal(40016)
    if len(rows) > 6 or any(len(b["key"].encode()) > 1024 or b["style"] not in (1, 2, 3, 4) for b in buttons):
        raise Refusal(40058)
    if not (title := card["main_title"])["title"]:
        raise Refusal(40058)
    lines = [title["title"][:36], title.get("desc", "")[:44], card.get("sub_title_text", "")[:112]]
    lines += [f"{row['keyname']}: {row['value']}" for row in rows]
    live = {button["text"]: button["key"] for button in buttons if button["key"] != "closed"}
    return {"text": "\n".join(filter(None, lines)), "buttons": live}


class FakeWeCom(FakeWeComBase):
    corp_id, agent_id, secret = "ww0123456789abcdef", 1000002, "sample-app-secret"
    token, encoding_aes_key = "sampleCallbackToken", "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFG"

    def __init__(self):
        super().__init__("webhook")
        self.tokens, self.token_requests = set(), 0
        self.trusts_caller, self.disabled = True, False
        self.unlicensed = set()
        self.forbidden = set()
        """The calls that the app may not make, such as "media/upload"."""
        self.dropped = 0
        """How many messages were over the rate, and reported as sent all the same."""
        self._codes, self._media = {}, {}
        self.app.middlewares.append(self._gateway)
        self.app.add_routes(
            [
                web.get("/cgi-bin/gettoken", self._token),
                web.get("/cgi-bin/agent/get", self._agent),
                web.post("/cgi-bin/message/send", self._send),
                web.post("/cgi-bin/message/update_template_card", self._update),
                web.get("/cgi-bin/media/get", self._download),
                web.post("/cgi-bin/media/upload", self._upload),
            ]
        )

    # The protocol

    @property
    def settings(self):
        keys = ("corp_id", "agent_id", "secret", "token", "encoding_aes_key")
        return {"type": "wecom", "transport": "webhook", "api_url": self.url} | {k: getattr(self, k) for k in keys}

    @property
    def unknown_payloads(self):
        events = ("subscribe", "enter_agent", "LOCATION", "a_new_event")
        menu = self.xml("alice", MsgType="event", Event="click", EventKey="menu:1")
        return [menu, *(self.xml("alice", MsgType="event", Event=event) for event in events)]

    def account(self, name):
        return name.lower()

    async def say(self, account, text, *, group=False, addressed=True, media=False, outsider=False):
        assert not group, "a self-built app hears no groups"
        sender = f"wwLinkedCompany/{account}" if outsider else account.title()  # Callbacks keep the directory's case.
        content = {"MsgType": "image", "MediaId": "m1"} if media else {"MsgType": "text", "Content": text}
        return await self._deliver(sender, self.xml(sender, **content, MsgId=7_561_255_354_251_345_929 + self.number()))

    async def attach(self, account, file):
        assert file.media_type.startswith("image/"), "an app gets no documents"
        payload = self.xml(account.title(), MsgType="image", MediaId=self.keep(file), MsgId=self.number())
        return await self._deliver(account, payload)

    async def redeliver(self, delivery):
        delivery.acknowledged = await self.send_raw(delivery.payload) == 200

    async def click(self, account, card, label):
        event = {"Event": "template_card_event", "EventKey": card.buttons.get(label, "closed"), "TaskId": card.id}
        event |= {"CardType": "button_interaction", "ResponseCode": self._issue_code(card.id)}
        return await self._deliver(card.chat, self.xml(account.title(), MsgType="event", **event))

    async def send_raw(self, payload, *, click=False):
        sealed = self.seal(payload)
        return (await self.post(self.wrap(sealed), params=self.sign(sealed)))[0]

    async def forge(self, account, text):
        plain = self.xml(account, MsgType="text", Content=text, MsgId=1)
        sealed, foreign, garbled = (
            self.seal(plain),
            self.seal(plain, receiver="wwother"),
            self.seal(plain, key="Z" * 43),
        )
        body = self.wrap(sealed)
        requests = {
            "unsigned": (body, {}),
            "signed with another token": (body, self.sign(sealed, "other")),
            "another timestamp": (body, self.sign(sealed) | {"timestamp": "1"}),
            "not ASCII": (body, self.sign(sealed) | {"msg_signature": "签名"}),
            "unencrypted": (plain, self.sign("")),
            "for another company": (self.wrap(foreign), self.sign(foreign)),
            "encrypted with another key": (self.wrap(garbled), self.sign(garbled)),
            "with a DTD": (b'<!DOCTYPE xml [<!ENTITY a "b">]>' + body, self.sign(sealed)),
        }
        return {name: (await self.post(body, params=query))[0] for name, (body, query) in requests.items()}

    def expire_tokens(self):
        self.tokens.clear()

    # Callbacks

    def xml(self, sender, **fields):
        fields = {"ToUserName": self.corp_id, "FromUserName": sender, "CreateTime": int(time.time())} | fields
        return _xml({"AgentID": self.agent_id} | fields)

    def seal(self, payload, *, receiver=None, key=None):
        key = base64.b64decode((key or self.encoding_aes_key) + "=")
        plain = os.urandom(16) + len(payload).to_bytes(4, "big") + payload + (receiver or self.corp_id).encode()
        pad = 32 - len(plain) % 32
        encryptor = Cipher(algorithms.AES(key), modes.CBC(key[:16])).encryptor()
        return base64.b64encode(encryptor.update(plain + bytes([pad]) * pad)).decode()

    def wrap(self, sealed):
        return _xml({"ToUserName": self.corp_id, "AgentID": self.agent_id, "Encrypt": sealed})

    def sign(self, sealed, token=None):
        query = {"timestamp": str(int(time.time())), "nonce": str(self.number())}
        joined = "".join(sorted([token or self.token, *query.values(), sealed]))
        return query | {"msg_signature": hashlib.sha1(joined.encode()).hexdigest()}

    async def _deliver(self, chat, payload):
        await self.redeliver(delivery := Delivery(chat=chat.lower(), payload=payload))
        return delivery

    def _issue_code(self, task_id):
        self._codes[code := f"code:{self.number()}"] = task_id, self.now() + 72 * 3600
        return code

    # The API

    @web.middleware
    async def _gateway(self, request, handler):
        try:
            if request.path != "/cgi-bin/gettoken":
                if self.revoked or request.query.get("access_token") not in self.tokens:
                    raise Refusal(42001)
                if not self.trusts_caller:
                    raise Refusal(60020)
                if request.path.removeprefix("/cgi-bin/") in self.forbidden:
                    raise Refusal(48002)
            return await handler(request)
        except Refusal as refusal:
            return web.json_response(refusal.answer)

    def _check_agent(self, agent_id):
        if agent_id != self.agent_id:
            raise Refusal(301002)

    async def _token(self, request):
        self.token_requests += 1
        if request.query["corpid"] != self.corp_id:
            raise Refusal(40013)
        if self.revoked or request.query["corpsecret"] != self.secret:
            raise Refusal(40001)
        self.tokens.add(token := f"token-{self.number()}")
        return _ok(access_token=token, expires_in=7200)

    async def _agent(self, request):
        self._check_agent(int(request.query["agentid"]))
        return _ok(agentid=self.agent_id, name="Reach", close=int(self.disabled))

    async def _send(self, request):
        body = await request.json()
        self._check_agent(body["agentid"])
        chat, kind, extra = body["touser"].lower(), body["msgtype"], {}
        assert "|" not in chat and chat != "@all" and not body.get("enable_id_trans")
        if (fault := self.next_fault()) in _FAULTS:
            raise Refusal(_FAULTS[fault])
        if chat in self.unlicensed:
            return _ok(unlicenseduser=chat)
        if not self.within_rate(chat):
            self.dropped += 1
        elif kind == "template_card":
            self.show_card(chat, body[kind])
            extra["response_code"] = self._issue_code(body[kind]["task_id"])
        elif kind == "file":
            self.show("file", chat, file=self._media[body[kind]["media_id"]])
        elif kind != "text":
            raise Refusal(40008)
        elif text := body[kind]["content"].encode()[:2048].decode(errors="ignore"):
            self.show("text", chat, text=text, effects=re.findall(r"<a\s[^>]*>", text, re.IGNORECASE))
        else:
            raise Refusal(44004)
        return self.hang_up(request) if fault else _ok(msgid=str(self.number()), invaliduser="", **extra)

    async def _update(self, request):
        body = await request.json()
        self._check_agent(body["agentid"])
        task_id, good_until = self._codes.pop(body["response_code"], (None, 0))
        if self.now() > good_until:
            raise Refusal(60140)  # WeCom does not document the code.
        assert body["userids"] == [self.cards[task_id].chat]
        self.redraw(task_id, body["template_card"])
        return _ok(invaliduser=[])

    async def _download(self, request):
        if request.query["media_id"] not in self.attached:
            raise Refusal(40007)
        return await self.serve(request, request.query["media_id"])

    async def _upload(self, request):
        part = await (await request.multipart()).next()
        content, disposition = bytes(await part.read()), part.headers["Content-Disposition"]
        if part.name != "media" or f"filelength={len(content)}" not in disposition or request.query["type"] != "file":
            raise Refusal(44001)
        if not 5 < len(content) <= 20 * 2**20:
            raise Refusal(40006)
        name = re.search(r'filename="([^"]*)"', disposition)[1]
        self._media[media_id := f"media-{self.number()}"] = File(name=name, media_type="", content=content)
        return _ok(type="file", media_id=media_id, created_at=str(int(self.now())))


def _xml(fields):
    def value(content):
        return content if isinstance(content, int) else f"<![CDATA[{content.replace(']]>', ']]]]><![CDATA[>')}]]>"

    return f"<xml>{''.join(f'<{name}>{value(content)}</{name}>' for name, content in fields.items())}</xml>".encode()


def _ok(**fields):
    return web.json_response({"errcode": 0, "errmsg": "ok"} | fields)
