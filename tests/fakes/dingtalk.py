"""DingTalk's Stream gateway and both of its HTTP APIs on loopback, with a card template built as the docs describe."""

import json
import re
import time
from urllib.parse import unquote

from aiohttp import WSMsgType, web

from reachbot import File
from reachbot.testing import Delivery, eventually
from tests.fakes.platform import FakePlatform

MESSAGES = "/v1.0/im/bot/messages/get"
CLICKS = "/v1.0/card/instances/callback"
CORP = "dingsamplecorp"
GROUP = "cidSample+Group/0123456=="
ROBOT = "$:LWCP_v1:$robot"
TEMPLATE = "0a1b2c3d-sample.schema"
_FAULTS = {"never_sent": "send.too.fast", "refused": "group.disbanded", "bad_content": "param.contentUnsafe"}


class RefusalError(Exception):
    def __init__(self, code, status=400):
        self.code, self.status = code, status


def require(condition, code, status=400):
    if not condition:
        raise RefusalError(code, status)


def old_answer(errcode=0, **fields):
    return web.json_response({"errcode": errcode, "errmsg": "error" if errcode else "ok", **fields})


class FakeDingTalk(FakePlatform):
    """With `template=False` the settings name no card template."""

    def __init__(self, template=True):
        super().__init__("socket")
        self.template = template
        self.client_id, self.client_secret = "dingsampleapp", "fake-client-secret"
        self.permissions = {"qyapi_robot_sendmsg", "Card.Instance.Write"}
        self.calls = []
        """The path of every request."""
        self.overrides = {}
        """For a path, the responses that its next requests get in place of the real ones."""
        self.acks = {}
        """By message id."""
        self.sessions = {}
        """The chat of each session webhook that is still good."""
        self.mute = False
        """Pings go unanswered, and the connections stay open."""
        self._tokens, self._tickets, self._media, self._cards, self._waiting = [], set(), {}, {}, {}
        self._staff = set()
        self.app.middlewares.append(self._front)
        self.app.add_routes(
            [
                web.post("/v1.0/gateway/connections/open", self._open),
                web.get("/connect", self._connect),
                web.post("/v1.0/oauth2/accessToken", self._token),
                web.post("/robot/sendBySession", self._by_session),
                web.post("/v1.0/robot/messageFiles/download", self._locate),
                web.get("/ddmedia/{key}", self._download),
                web.post("/media/upload", self._upload),
                web.post("/v1.0/robot/groupMessages/send", self._to_group),
                web.post("/v1.0/robot/oToMessages/batchSend", self._to_people),
                web.post("/v1.0/card/instances", self._create_card),
                web.post("/v1.0/card/instances/createAndDeliver", self._deliver_card),
                web.put("/v1.0/card/instances", self._update_card),
            ]
        )

    @property
    def settings(self):
        return {
            "type": "dingtalk",
            "transport": "socket",
            "client_id": self.client_id,
            "client_secret": self.client_secret,
            "api_url": self.url,
            **({"card_template_id": TEMPLATE} if self.template else {}),
        }

    @property
    def unknown_payloads(self):
        post = self.message(self.account("alice"), "cancel SO-1")
        payloads = [{**post, "senderId": ROBOT}, {"eventType": "user_add_org", "userId": ["1"]}]
        return [json.dumps(payload).encode() for payload in payloads]

    def account(self, name):
        self._staff.add(account := f"0{self.number_of(name)}")
        return account

    def direct_chat(self, account):
        return account

    def expire_tokens(self):
        self._tokens.clear()

    # What people do

    def message(self, account, text, *, group=False, media=False, outsider=False):
        """The data of a message's frame."""
        self.sessions[session := f"session{self.number()}"] = GROUP if group else account
        picture = {"msgtype": "picture", "content": {"downloadCode": "code"}}
        return {
            "msgId": f"msg{self.number()}==",
            "conversationId": GROUP if group else f"cidDirect{account}==",
            "conversationType": "2" if group else "1",
            "createAt": int(time.time() * 1000),
            "senderId": f"$:LWCP_v1:${account}",
            "senderStaffId": account,
            "senderNick": "Sample",
            "senderCorpId": "dingothercorp" if outsider else CORP,
            "chatbotCorpId": CORP,
            "chatbotUserId": ROBOT,
            "robotCode": self.client_id,
            "sessionWebhook": f"{self.url}/robot/sendBySession?session={session}",
            "sessionWebhookExpiredTime": int(time.time() * 1000) + 90 * 60_000,
            **({"isInAtList": True, "atUsers": [{"dingtalkId": ROBOT}]} if group else {}),
            **(picture if media else {"msgtype": "text", "text": {"content": f" {text}" if group else text}}),
        }

    async def say(self, account, text, *, group=False, addressed=True, media=False, outsider=False):
        post = self.message(account, text, group=group, media=media, outsider=outsider)
        delivery = Delivery(chat=GROUP if group else account, payload=json.dumps(post).encode())
        if addressed or not group:  # DingTalk keeps the rest of a group's talk to itself.
            await self.redeliver(delivery)
        return delivery

    async def attach(self, account, file, *, caption=""):
        code = {"downloadCode": self.keep(file)}
        kind, content = (
            ("picture", code) if file.media_type.startswith("image/") else ("file", code | {"fileName": file.name})
        )
        if caption:
            kind, content = "richText", {"richText": [{"text": caption}, code | {"type": "picture"}]}
        post = self.message(account, "", media=True) | {"msgtype": kind, "content": content}
        await self.redeliver(delivery := Delivery(chat=account, payload=json.dumps(post).encode()))
        return delivery

    async def redeliver(self, delivery):
        await self.send_frame(MESSAGES, delivery.payload.decode(), delivery=delivery)

    async def click(self, account, card, label, *, corp=CORP):
        action = {"cardPrivateData": {"actionIds": ["1"], "params": {"value": card.buttons[label]}}}
        press = {"outTrackId": card.id, "corpId": corp, "userId": account, "content": json.dumps(action)}
        delivery = Delivery(chat=card.chat, payload=json.dumps(press).encode())
        await self.send_frame(CLICKS, delivery.payload.decode(), delivery=delivery, clicked=(account, card))
        return delivery

    async def send_raw(self, payload, *, click=False):
        await self.send_frame(CLICKS if click else MESSAGES, payload.decode(errors="replace"))

    async def forge(self, account, text):
        raise NotImplementedError("Stream mode has no webhook")

    async def send_frame(self, topic, data, *, kind="CALLBACK", delivery=None, clicked=None):
        """Returns the frame's message id."""
        self._waiting[message_id := f"frame{self.number()}"] = (delivery, clicked)
        headers = {"topic": topic, "messageId": message_id, "contentType": "application/json", "time": "1"}
        await self.push(json.dumps({"specVersion": "1.0", "type": kind, "headers": headers, "data": data}))
        return message_id

    async def answer_to(self, topic, data, **how):
        message_id = await self.send_frame(topic, data, **how)
        return await eventually(lambda: self.acks.get(message_id), "the acknowledgement")

    # Stream

    async def _open(self, request):
        body = await request.json()
        require(self._knows(body["clientId"], body["clientSecret"]), "authFailed", 401)
        assert {"type": "CALLBACK", "topic": MESSAGES} in body["subscriptions"]
        assert {"type": "CALLBACK", "topic": CLICKS} in body["subscriptions"]
        self._tickets.add(ticket := f"ticket+{self.number()}&=")
        return web.json_response({"endpoint": self.url.replace("http", "ws") + "/connect", "ticket": ticket})

    async def _connect(self, request):
        require(request.query.get("ticket") in self._tickets, "ticket.invalid", 401)
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse(autoping=False, timeout=0.1)
        await socket.prepare(request)
        self.sockets.append(socket)
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT:
                    self._acknowledged(json.loads(frame.data))
                elif frame.type is WSMsgType.PING and not self.mute:
                    await socket.pong(frame.data)
        finally:
            if socket in self.sockets:
                self.sockets.remove(socket)
        return socket

    def _acknowledged(self, ack):
        self.acks[message_id := ack["headers"]["messageId"]] = ack
        delivery, clicked = self._waiting.pop(message_id, (None, None))
        if delivery:
            delivery.acknowledged = ack["code"] == 200
        if clicked and ack["code"] == 200:
            (account, card), response = clicked, json.loads(ack["data"])["response"]
            if "cardData" in response:
                self._redraw(card.id, response)
            if notice := self._variables(response["userPrivateData"]).get("notice"):
                self.show("notice", card.chat, text=notice, only_for=account)

    # HTTP

    @web.middleware
    async def _front(self, request, handler):
        self.calls.append(request.path)
        if self.overrides.get(request.path):
            return self.overrides[request.path].pop(0)
        try:
            return await handler(request)
        except RefusalError as refusal:
            return web.json_response({"code": refusal.code, "message": refusal.code}, status=refusal.status)

    def _knows(self, client_id, secret):
        return not self.revoked and (client_id, secret) == (self.client_id, self.client_secret)

    async def _token(self, request):
        body = await request.json()
        require(self._knows(body["appKey"], body["appSecret"]), "invalidClientIdOrSecret")
        self._tokens = self._tokens or [f"fake-access-token-{self.number()}"]
        return web.json_response({"accessToken": self._tokens[0], "expireIn": 7200})

    async def _admit(self, request, permission):
        token = request.headers.get("x-acs-dingtalk-access-token")
        require(token in self._tokens and not self.revoked, "InvalidAuthentication")
        require(permission in self.permissions, "Forbidden.AccessDenied.AccessTokenPermissionDenied", 403)
        return await request.json()

    def _meet_fault(self, request, act, **answer):
        fault = self.next_fault()
        require(fault not in _FAULTS, _FAULTS.get(fault))
        act()
        return self.hang_up(request) if fault else web.json_response(answer)

    async def _by_session(self, request):
        body, chat = await request.json(), self.sessions.get(request.query["session"])
        if not chat:
            return old_answer(300001)
        if (fault := self.coming_fault()) in _FAULTS:
            return old_answer(130101 if fault == "never_sent" else 400102)
        if body["msgtype"] != "text" or not 0 < len(body["text"]["content"].encode()) <= 20000:
            return old_answer(40035)
        shown = {"text": body["text"]["content"], "effects": [str(body["at"])] if body.get("at") else []}
        return self._meet_fault(request, lambda: self.show("text", chat, **shown), errcode=0, errmsg="ok")

    async def _upload(self, request):
        if request.query.get("access_token") not in self._tokens:
            return old_answer(40014)
        form = await request.post()
        content = form["media"].file.read()
        if form["type"] not in ("file", "image") or not 0 < len(content) <= 20 * 2**20:
            return old_answer(40006)
        file = File(name=unquote(form["media"].filename), media_type=form["media"].content_type, content=content)
        self._media[media_id := f"@media{self.number()}"] = file
        return old_answer(media_id=media_id)

    async def _locate(self, request):
        body = await self._admit(request, "qyapi_robot_sendmsg")
        require(body["robotCode"] == self.client_id, "invalidParameter.robotCode.notExsit")
        require(body["downloadCode"] in self.attached, "invalidParameter.robotCode.downloadCode")
        return web.json_response({"downloadUrl": f"{self.url}/ddmedia/{body['downloadCode']}?Signature=a%2F%3D"})

    async def _download(self, request):
        require(request.raw_path.endswith("a%2F%3D"), "SignatureDoesNotMatch", 403)
        assert "x-acs-dingtalk-access-token" not in request.headers, "the token went to the file store"
        return await self.serve(
            request, request.match_info["key"], media_type="application/octet-stream", name="1.file"
        )

    async def _to_group(self, request):
        body = await self._admit(request, "qyapi_robot_sendmsg")
        require(body["openConversationId"] == GROUP, "invalid.openConversationId")
        return self._robot_message(request, body, GROUP)

    async def _to_people(self, request):
        body = await self._admit(request, "qyapi_robot_sendmsg")
        require(body["userIds"], "invalidParameter.userIds.empty")
        [account] = body["userIds"]
        if account not in self._staff:
            return web.json_response({"processQueryKey": "key", "invalidStaffIdList": [account]})
        return self._robot_message(request, body, account)

    def _robot_message(self, request, body, chat):
        require(body["robotCode"] == self.client_id, "invalidParameter.robotCode.notExsit")
        require(len(body["msgParam"].encode()) <= 15000, "invalidParameter.msgParam.tooLong")
        match body["msgKey"], json.loads(body["msgParam"]):
            case "sampleText", {"content": text}:
                kind, fields = "text", {"text": text}
            case "sampleFile", {"mediaId": media_id, "fileName": name, "fileType": suffix} if name.endswith(suffix):
                media = self._media[media_id]
                kind, fields = "file", {"file": File(name=name, media_type=media.media_type, content=media.content)}
            case "sampleImageMsg", {"photoURL": media_id}:
                kind, fields = "file", {"file": self._media[media_id]}
            case _:
                raise RefusalError("invalidParameter.msgKey.invalid")
        return self._meet_fault(request, lambda: self.show(kind, chat, **fields), processQueryKey="key")

    # Cards

    async def _new_card(self, request):
        body = await self._admit(request, "Card.Instance.Write")
        require(body["cardTemplateId"] == TEMPLATE, "param.templateNotExist")
        require(body["outTrackId"] not in self._cards, "param.cardAlreadyExist")
        return body, self._variables(body["cardData"])

    async def _create_card(self, request):
        body, _ = await self._new_card(request)
        return web.json_response({"success": True, "result": body["outTrackId"]})

    async def _deliver_card(self, request):
        body, variables = await self._new_card(request)
        space = re.fullmatch(r"dtv1\.card//IM_(GROUP|ROBOT)\.(.+)", body["openSpaceId"])
        require(space and body["callbackType"] == "STREAM", "param.invalid")
        kind, chat = space[1].title(), space[2]
        require(body[f"im{kind}OpenSpaceModel"] == {"supportForward": False}, "param.openSpaceModelInvalid")
        wanted = {"robotCode": self.client_id} if kind == "Group" else {"spaceType": "IM_ROBOT"}
        require(wanted.items() <= body[f"im{kind}OpenDeliverModel"].items(), "param.invalid")
        reachable = chat == GROUP if kind == "Group" else chat in self._staff

        def deliver():
            if reachable:
                self._cards[body["outTrackId"]] = (self.show("card", chat, id=body["outTrackId"]), variables)
                self._draw(body["outTrackId"])

        return self._meet_fault(request, deliver, success=True, result={"deliverResults": [{"success": reachable}]})

    async def _update_card(self, request):
        body = await self._admit(request, "Card.Instance.Write")
        require(body["outTrackId"] in self._cards, "param.cardNotExist")
        return self._meet_fault(request, lambda: self._redraw(body["outTrackId"], body), success=True, result=True)

    def _redraw(self, track_id, update):
        shown, variables = self._cards[track_id]
        if not update.get("cardUpdateOptions", {}).get("updateCardDataByKey"):
            variables.clear()
        variables.update(self._variables(update["cardData"]))
        shown.redraws += 1
        self._draw(track_id)

    def _draw(self, track_id):
        shown, variables = self._cards[track_id]
        shown.text = "\n".join(filter(None, map(variables.get, ("title", "text", "note"))))
        labels = {number: variables.get(f"label{number}") for number in range(1, 7)}
        shown.buttons = {label: variables[f"value{number}"] for number, label in labels.items() if label}

    @staticmethod
    def _variables(data):
        variables = data["cardParamMap"]
        require(
            all(isinstance(text, str) and len(text.encode()) <= 1024 for text in variables.values()), "param.invalid"
        )
        return variables
