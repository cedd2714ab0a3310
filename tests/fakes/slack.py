"""One Slack workspace with the app installed. It is a few objects and a port, so start one for each tenant."""

import asyncio
import hashlib
import hmac
import json
import re
import time
import weakref
from collections import Counter
from urllib.parse import urlencode

from aiohttp import web

from reachbot import File
from reachbot.testing import Delivery
from tests.fakes.forms import fill, inputs
from tests.fakes.platform import FakePlatform
from tests.fakes.slack_messages import RefusedError, read_message, read_view

BOT = "U0BOT"
GROUP = "C0SALES"
SHARED = "C0SHARED"
SCOPES = {
    "chat.postEphemeral": "chat:write",
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "conversations.info": "channels:read",
    "conversations.replies": "im:history",
    "files.info": "files:read",
    "conversations.open": "im:write",
    "files.completeUploadExternal": "files:write",
    "files.getUploadURLExternal": "files:write",
    "reactions.add": "reactions:write",
    "usergroups.list": "usergroups:read",
    "users.info": "users:read",
    "users.list": "users:read",
}
SENDS = ("chat.postMessage", "chat.update", "files.completeUploadExternal")


class FakeSlack(FakePlatform):
    def __init__(self, transport="webhook", *, team="T0ACME", enterprise=None):
        super().__init__(transport)
        self.team, self.enterprise = team, enterprise
        self.bot_token, self.app_token, self.signing_secret = f"xoxb-1-{team}", f"xapp-1-{team}", f"signing-{team}"
        self.scopes = {*SCOPES.values(), "app_mentions:read", "users:read.email"}
        self.channels = {GROUP, SHARED}
        """Those that the bot has joined."""
        self.not_joined = set()
        """People who can read the channels without being in them."""
        self.guests = set()
        self.members, self.user_groups = {}, {}
        """What `hire` has said of each account, and the accounts in each group by its name."""
        self.names = {GROUP: "sales"}
        """Of people and channels, by id."""
        self._history = []
        self.calls = Counter()
        self.answers = {}
        """By method, what to call for an answer in place of the real one."""
        self.on_shown = None
        """Called with each message as it arrives, for a benchmark that must not poll."""
        self._messages, self._uploads, self._tickets, self._unacknowledged = {}, {}, set(), {}
        self._retries = weakref.WeakKeyDictionary()
        self.clock = time.monotonic
        self._triggers, self._views = {}, {}
        self._epoch = int(time.time())
        self.app.router.add_post("/api/{method}", self._api)
        self.app.router.add_post("/upload/{file}", self._upload)
        self.app.router.add_get("/files-pri/{file}", self._download)
        self.app.router.add_get("/link", self._socket)

    @property
    def settings(self):
        proof = {"app_token": self.app_token} if self.transport == "socket" else {"signing_secret": self.signing_secret}
        return {"type": "slack", "transport": self.transport, "bot_token": self.bot_token, "api_url": self.url, **proof}

    def account(self, name):
        return f"U{self.number_of(name):09X}"

    def direct_chat(self, account):
        return "D" + account[1:]

    def hire(self, name, email=None, **more):
        profile = {"email": email or f"{name}@example.com", "real_name": name.title(), "title": "Chief"}
        self.members[self.account(name)] = {"deleted": False, "is_email_confirmed": True, "profile": profile} | more
        return self.account(name)

    async def deactivate(self, account):
        self.members[account]["deleted"] = True
        await self.send_raw(self.envelope({"type": "user_change", "user": self._users_info({"user": account})["user"]}))

    # What people do

    async def say(self, account, text, *, group=False, addressed=True, media=False, outsider=False, thread=None):
        text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        event = self.message(account, f"<@{BOT}> {text}" if group and addressed else text)
        if group:
            event |= {"channel": SHARED if outsider else GROUP, "channel_type": "channel"}
        if thread:
            event["thread_ts"] = thread
        if media:
            event |= {"subtype": "file_share", "files": [{"id": "F0PHOTO", "mimetype": "image/png"}]}
        if outsider:
            event |= {"team": "T0OTHER", "user_team": "T0OTHER"}
        if group and addressed:
            event = self.as_mention(event)
        self._history.append(event)
        payload = self.envelope(event, is_ext_shared_channel=outsider)
        delivery = Delivery(chat=event["channel"], thread=thread or (event["ts"] if group else None), payload=payload)
        await self._deliver(delivery)
        return delivery

    async def attach(self, account, file, *, caption="", connect=False):
        key = self.keep(file)
        described = (
            {"id": key, "file_access": "check_file_info"} if connect else self._files_info({"file": key})["file"]
        )
        event = self.message(account, caption, subtype="file_share", files=[described])
        await self._deliver(delivery := Delivery(chat=event["channel"], payload=self.envelope(event)))
        return delivery

    def message(self, account, text, **fields):
        """A `message` event in the person's DM, unless `fields` say otherwise."""
        place = {"channel": self.direct_chat(account), "channel_type": "im"}
        return {"type": "message", "user": account, "text": text, "ts": self._ts(), "team": self.team} | place | fields

    @staticmethod
    def as_mention(event):
        return {key: value for key, value in event.items() if key != "channel_type"} | {"type": "app_mention"}

    def envelope(self, event, **fields):
        """The payload that carries an event. A field that is given as None is left out."""
        installation = {"team_id": self.team, "enterprise_id": self.enterprise, "user_id": BOT, "is_bot": True}
        envelope = {
            "type": "event_callback",
            "team_id": self.team,
            "api_app_id": "A0REACH",
            "event_id": f"Ev{self.number():08}",
            "event_time": int(time.time()),
            "authorizations": [installation],
            "is_ext_shared_channel": False,
            "event": event,
        } | fields
        return json.dumps({key: value for key, value in envelope.items() if value is not None}).encode()

    @property
    def unknown_payloads(self):
        alice = self.account("alice")
        edited = self.message(alice, f"<@{BOT}> cancel SO-1", edited={"user": alice, "ts": self._ts()})
        events = [
            {"type": "message", "subtype": "message_changed", "channel": GROUP, "ts": self._ts(), "message": edited},
            self.as_mention(edited | {"channel": GROUP}),
            self.message(alice, "joined", subtype="channel_join"),
            self.message("U0OTHERBOT", "cancel SO-1", bot_id="B0OTHER"),
            self.message(BOT, "Done", bot_id="B0REACH"),
            self.message("USLACKBOT", "Reminder: cancel SO-1"),
            {"type": "app_home_opened", "user": alice, "channel": self.direct_chat(alice)},
            {"type": "not_invented_yet", "user": {"id": alice}},
        ]
        others = [{"type": "app_rate_limited", "team_id": self.team}, {"type": "view_submission", "user": {}}]
        return [*map(self.envelope, events), *(json.dumps(other).encode() for other in others)]

    async def redeliver(self, delivery):
        self._retries[delivery] = self._retries.get(delivery, 0) + 1
        await self._deliver(delivery)

    async def click(self, account, card, label, *, value=None, outsider=False):
        """`value` is for a button that has since been taken off the card."""
        thread = {"thread_ts": card.thread} if card.thread else {}
        self._triggers[trigger := f"trigger-{self.number()}"] = account, card.chat, self.clock() + 3
        payload = {
            "type": "block_actions",
            "trigger_id": trigger,
            "api_app_id": "A0REACH",
            "team": {"id": self.team},
            "user": {"id": account, "team_id": "T0OTHER" if outsider else self.team},
            "channel": {"id": card.chat},
            "container": {"type": "message", "message_ts": card.id, "channel_id": card.chat, **thread},
            "message": {"ts": card.id, "user": BOT, **thread},
            "actions": [{"type": "button", "action_id": "reach_0", "value": value or card.buttons[label]}],
        }
        delivery = Delivery(chat=card.chat, thread=card.thread, payload=json.dumps(payload).encode())
        await self._deliver(delivery, click=True)
        return delivery

    async def submit(self, account, form, typed):
        view, controls = self._views[form]
        assert form.only_for == account
        values = {}
        for control in fill(controls, typed):
            entered = {
                "choice": {"selected_option": {"value": control.value} if control.value else None},
                "date": {"selected_date": control.value or None},
            }
            values[control.name[0]] = {control.name[1]: entered.get(control.kind, {"value": control.value or None})}
        form.inputs = inputs(controls)
        payload = {
            "type": "view_submission",
            "api_app_id": "A0REACH",
            "team": {"id": self.team},
            "user": {"id": account, "team_id": self.team},
            "view": view | {"id": form.id, "state": {"values": values}},
        }

        def answered(answer):
            match answer:
                case {"response_action": "errors", "errors": errors}:
                    assert errors and errors.keys() <= values.keys() and all(errors.values())
                    form.text = "\n".join([read_view(view)[0], *errors.values()])
                case {"response_action": "update", "view": updated}:
                    self._draw_view(form, updated)
                case _:
                    assert not answer
                    del self._views[form]
                    form.text, form.inputs = "", {}

        delivery = Delivery(chat=form.chat, payload=json.dumps(payload).encode())
        await self._deliver(delivery, click=True, answered=answered)
        return delivery

    async def send_raw(self, payload, *, click=False):
        return await self._deliver(Delivery(chat="", payload=payload), click=click)

    async def forge(self, account, text):
        body, now = self.envelope(self.message(account, text)), int(time.time())
        signed = self.sign(body)
        attempts = {
            "no signature": {},
            "no timestamp": {"X-Slack-Signature": signed["X-Slack-Signature"]},
            "another secret": self.sign(body, secret="guess"),
            "another body": self.sign(body + b" "),
            "stale": self.sign(body, timestamp=now - 400),
            "from the future": self.sign(body, timestamp=now + 400),
            "a timestamp that is no number": self.sign(body, timestamp="soon"),
            "a huge timestamp": self.sign(body, timestamp="9" * 400),
            "a signature that is not ASCII": signed | {"X-Slack-Signature": "v0=é"},
        }
        return {name: (await self.post(body, headers=headers))[0] for name, headers in attempts.items()}

    def sign(self, body, *, timestamp=None, secret=None, content_type="application/json"):
        timestamp = str(timestamp or int(time.time()))
        digest = hmac.new((secret or self.signing_secret).encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256)
        signature = "v0=" + digest.hexdigest()
        return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": signature, "Content-Type": content_type}

    async def _deliver(self, delivery, *, click=False, answered=lambda _: None):
        retries = self._retries.get(delivery, 0)
        if self.transport == "socket":
            envelope_id = f"envelope-{self.number()}"
            self._unacknowledged[envelope_id] = delivery, answered
            head = {"envelope_id": envelope_id, "type": "interactive" if click else "events_api"}
            head = json.dumps(head | {"retry_attempt": retries})
            await self.push(f'{head[:-1]}, "payload": {delivery.payload.decode(errors="replace")}}}')
            return None
        body = urlencode({"payload": delivery.payload}).encode() if click else delivery.payload
        headers = self.sign(body, content_type="application/x-www-form-urlencoded" if click else "application/json")
        if retries:
            headers |= {"X-Slack-Retry-Num": str(retries), "X-Slack-Retry-Reason": "http_error"}
        status, answer = await self.post(body, headers=headers)
        if status == 200:
            answered(json.loads(answer or "{}"))
        delivery.acknowledged |= 200 <= status < 300
        return status

    async def _socket(self, request):
        if request.query.get("ticket") not in self._tickets or len(self.sockets) >= 10:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        async for frame in self.frames(socket):
            acknowledgement = json.loads(frame)
            delivery, answered = self._unacknowledged.pop(acknowledgement["envelope_id"], (None, None))
            if delivery:
                answered(acknowledgement.get("payload", {}))
                delivery.acknowledged = True
        return socket

    # The Web API

    async def _api(self, request):
        method = request.match_info["method"]
        self.calls[method] += 1
        as_json = request.content_type == "application/json"
        arguments = {**request.query, **(await request.json() if as_json else await request.post())}
        if method in self.answers:
            answer = self.answers[method]()
            return await answer if asyncio.iscoroutine(answer) else answer
        fault = self.next_fault() if method in SENDS else None
        if fault == "never_sent":
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "1"})
        try:
            self._admit(method, request.headers.get("Authorization"), fault)
            if as_json and method.endswith(("getUploadURLExternal", ".replies", ".info")):
                raise RefusedError("invalid_arguments")
            result = {
                "ok": True,
                **getattr(self, "_" + re.sub(r"\.|(?=[A-Z][a-z])|(?=URL)", "_", method).lower())(arguments),
            }
        except RefusedError as refusal:
            result = {"ok": False, "error": str(refusal)}
        if fault == "doubtful":
            return self.hang_up(request)
        return web.json_response(result, headers={"x-oauth-scopes": ",".join(self.scopes)})

    def _admit(self, method, authorization, fault):
        token = self.app_token if method == "apps.connections.open" else self.bot_token
        if method not in (*SCOPES, "auth.test", "apps.connections.open", "views.open"):
            raise RefusedError("unknown_method")
        if self.revoked or authorization != f"Bearer {token}":
            raise RefusedError("invalid_auth")
        if method in SCOPES and SCOPES[method] not in self.scopes:
            raise RefusedError("missing_scope")
        if fault == "refused":
            raise RefusedError("channel_not_found")
        if fault == "bad_content":
            raise RefusedError("invalid_blocks" if method.startswith("chat") else "file_uploads_disabled")

    def _auth_test(self, _):
        return {"team_id": self.team, "enterprise_id": self.enterprise, "user_id": BOT, "bot_id": "B0REACH"}

    def _users_info(self, arguments):
        account = arguments["user"]
        user = {"id": account, "team_id": self.team, "is_restricted": account in self.guests}
        user |= {"real_name": self.names.get(account, ""), "profile": {}} | self.members.get(account, {})
        profile = {key: value for key, value in user["profile"].items() if key != "email" or self._shows_email}
        return {"user": user | {"profile": {"display_name": ""} | profile}}

    @property
    def _shows_email(self):
        return "users:read.email" in self.scopes

    def _users_list(self, arguments):
        """Its pages are shorter than was asked for, as Slack's may be."""
        start, size = int(arguments.get("cursor", 0)), int(arguments["limit"]) // 10
        members = [self._users_info({"user": each})["user"] for each in list(self.members)[start : start + size]]
        cursor = str(start + size) if start + size < len(self.members) else ""
        return {"members": members, "response_metadata": {"next_cursor": cursor}}

    def _usergroups_list(self, arguments):
        groups = [{"name": name, "users": users} for name, users in self.user_groups.items()]
        return {"usergroups": groups if arguments.get("include_users") else [{"name": each["name"]} for each in groups]}

    def _conversations_info(self, arguments):
        return {"channel": {"id": (chat := self._chat(arguments["channel"])), "name": self.names.get(chat, "")}}

    def _conversations_replies(self, arguments):
        chat, ts = self._chat(arguments["channel"]), arguments["ts"]
        if chat[0] != "D" and "channels:history" not in self.scopes:
            raise RefusedError("missing_scope")
        thread = [
            post for post in self._history if post["channel"] == chat and ts in (post["ts"], post.get("thread_ts"))
        ]
        if not thread:
            raise RefusedError("thread_not_found")
        return {"messages": [post for post in thread if post["ts"] < arguments["latest"]][: int(arguments["limit"])]}

    def _files_info(self, arguments):
        if not (file := self.attached.get(key := arguments["file"])):
            raise RefusedError("file_not_found")
        described = {"id": key, "name": file.name, "mimetype": file.media_type, "size": len(file.content)}
        return {"file": described | {"url_private_download": f"{self.url}/files-pri/{key}"}}

    async def _download(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.bot_token}" or "files:read" not in self.scopes:
            return web.Response(text="<!DOCTYPE html><title>Sign in | Slack</title>", content_type="text/html")
        return await self.serve(request, request.match_info["file"])

    def _apps_connections_open(self, _):
        self._tickets.add(ticket := f"ticket-{self.number()}")
        return {"url": f"{self.url.replace('http', 'ws')}/link?ticket={ticket}"}

    def _chat_post_message(self, arguments):
        chat, seen = self._chat(arguments.get("channel"), by_person=True), read_message(arguments)
        types = {block["type"] for block in arguments.get("blocks", ())}
        kind = "card" if types and "table" not in types else "text"
        shown = self.show(kind, chat, thread=arguments.get("thread_ts"), id=self._ts(), **seen)
        self._messages[chat, shown.id] = shown
        self._history.append(arguments | {"channel": chat, "ts": shown.id, "user": BOT})
        return {"channel": chat, "ts": shown.id}

    def _chat_update(self, arguments):
        if not (shown := self._messages.get((self._chat(arguments.get("channel")), arguments.get("ts")))):
            raise RefusedError("message_not_found")
        seen = read_message(arguments, can_stop_previews=False, update=True)
        shown.text, shown.redraws = seen["text"], shown.redraws + 1
        shown.effects += seen["effects"]
        if "blocks" in arguments:
            shown.buttons = seen["buttons"]
        return {"channel": shown.chat, "ts": shown.id}

    def _chat_post_ephemeral(self, arguments):
        chat, user = self._chat(arguments.get("channel")), arguments.get("user")
        if not user or user in self.not_joined or (chat[0] == "D" and chat != self.direct_chat(user)):
            raise RefusedError("user_not_in_channel")
        seen = read_message(arguments, can_stop_previews=False)
        self.show("notice", chat, thread=arguments.get("thread_ts"), only_for=user, **seen)
        return {"message_ts": self._ts()}

    def _views_open(self, arguments):
        if not (trigger := self._triggers.pop(arguments["trigger_id"], None)):
            raise RefusedError("exchanged_trigger_id")
        account, chat, expiry = trigger
        if self.clock() > expiry:
            raise RefusedError("expired_trigger_id")
        read_view(arguments["view"])
        self._draw_view(shown := self.show("modal", chat, only_for=account, id=f"V{self.number()}"), arguments["view"])
        return {"view": {"id": shown.id}}

    def _draw_view(self, shown, view):
        shown.text, controls = read_view(view)
        shown.inputs, self._views[shown] = inputs(controls), (view, controls)

    def _reactions_add(self, arguments):
        self.show("progress", self._chat(arguments.get("channel")), id=arguments["timestamp"], text=arguments["name"])
        return {}

    def _conversations_open(self, arguments):
        return {"channel": {"id": self._chat(arguments.get("users"), by_person=True)}}

    def _files_get_upload_url_external(self, arguments):
        if not arguments.get("filename") or not int(arguments.get("length", 0)):
            raise RefusedError("invalid_arguments")
        file_id = f"F{self.number():08}"
        self._uploads[file_id] = {"name": arguments["filename"], "length": int(arguments["length"])}
        return {"file_id": file_id, "upload_url": f"{self.url}/upload/{file_id}"}

    async def _upload(self, request):
        upload, content = self._uploads.get(request.match_info["file"]), await request.read()
        if not upload or len(content) != upload["length"]:
            raise web.HTTPBadRequest
        upload["content"] = content
        return web.Response(text=f"OK - {len(content)}")

    def _files_complete_upload_external(self, arguments):
        chat, [named] = self._chat(arguments.get("channel_id")), json.loads(arguments["files"])
        if "content" not in (upload := self._uploads.pop(named["id"], {})):
            raise RefusedError("file_not_found")
        file = File(name=upload["name"], media_type="application/octet-stream", content=upload["content"])
        self.show("file", chat, thread=arguments.get("thread_ts"), file=file)
        return {"files": [named]}

    def show(self, kind, chat, **fields):
        shown = super().show(kind, chat, **fields)
        if self.on_shown:
            self.on_shown(shown)
        return shown

    def _chat(self, name, *, by_person=False):
        if by_person and re.fullmatch(r"[UW][A-Z0-9]+", name or ""):
            return self.direct_chat(name)
        if name in self.channels or re.fullmatch(r"D[A-Z0-9]+", name or ""):
            return name
        raise RefusedError("not_in_channel" if re.fullmatch(r"C[A-Z0-9]+", name or "") else "channel_not_found")

    def _ts(self):
        seconds, micros = divmod(self.number(), 10**6)
        return f"{self._epoch + seconds}.{micros:06}"
