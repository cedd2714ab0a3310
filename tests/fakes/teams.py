"""Teams on loopback, with the Bot Framework's keys, Entra's tokens and OneDrive. It shares no code with the channel."""

import asyncio
import base64
import hashlib
import hmac
import html
import json
import time
import uuid
from collections import Counter, defaultdict
from functools import cache

from aiohttp import web
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from reachbot import File
from reachbot.testing import Delivery
from tests.fakes.forms import fill
from tests.fakes.platform import FakePlatform
from tests.fakes.teams_cards import ADAPTIVE, BadActivityError, CardView, read_text, require

TENANT, OTHER_TENANT = "7a000000-0000-4000-8000-00000000ac3e", "7a000000-0000-4000-8000-000000000bad"
APP = "a9900000-0000-4000-8000-0000000000aa"
BOT = {"id": f"28:{APP}", "name": "Reach"}
CHANNEL, GROUP_CHAT = "19:sales@thread.tacv2", "19:three-of-us@thread.v2"
CONSENT, FILE_INFO = (f"application/vnd.microsoft.teams.card.file.{kind}" for kind in ("consent", "info"))
_RATES = {1: 7, 2: 8, 30: 60, 3600: 1800}
_FAULTS = {"never_sent": (429, "Throttled"), "bad_content": (400, "BadSyntax"), "refused": (403, "BotDisabledByAdmin")}


@cache
def private_key(name):
    return rsa.generate_private_key(65537, 2048)


class TeamsRefusal(Exception):
    def __init__(self, status, code):
        headers = {"Retry-After": "1"} if status == 429 else {}
        self.response = web.json_response({"error": {"code": code, "message": code}}, status=status, headers=headers)


class FakeTeams(FakePlatform):
    def __init__(self, *, throttles=True):
        super().__init__("webhook")
        self.app_secret, self.throttles, self.clock = "sample~teams.secret", throttles, time.monotonic
        self.keys = {"teams": ["skype", "msteams"], "webchat": ["webchat"]}
        """What each published key is endorsed for, by its id."""
        self.guests, self.outsiders, self.without_app = set(), set(), set()
        self.accepts_files = True
        self.offers = []
        """The files that wait for an answer: each one's chat, message id and attachment."""
        self.own_views = {}
        """In a group, the card that a click gave one person, by their account and the card's id."""
        self.overrides = {}
        """By the name of a route, the responses that its next requests get in place of the real ones."""
        self.calls, self.received = Counter(), []
        self._tokens, self._cards, self._uploads, self._users, self._answering = set(), {}, {}, {}, set()
        self._chats, self._sent_at, self._signed = {CHANNEL, GROUP_CHAT}, defaultdict(list), None
        self.app.middlewares.append(self._gateway)
        self.app.add_routes(
            [
                web.get("/v1/.well-known/openidconfiguration", self._metadata, name="metadata"),
                web.get("/v1/.well-known/keys", self._keys, name="keys"),
                web.post("/{tenant}/oauth2/v2.0/token", self._token, name="token"),
                web.post("/{region:.*}v3/conversations", self._create, name="create"),
                web.post("/{region:.*}v3/conversations/{chat}/activities", self._send, name="send"),
                web.put("/{region:.*}v3/conversations/{chat}/activities/{id}", self._update, name="update"),
                web.delete("/{region:.*}v3/conversations/{chat}/activities/{id}", self._delete, name="delete"),
                web.get("/{region:.*}v3/conversations/{chat}/members/{user}", self._member, name="member"),
                web.get("/{region:.*}v3/attachments/{key}/views/original", self._picture, name="picture"),
                web.get("/drive/{key}", self._download, name="download"),
                web.put("/drive/{key}", self._upload, name="upload"),
            ]
        )

    async def __aexit__(self, *details):
        await asyncio.gather(*self._answering)
        await super().__aexit__(*details)

    # The protocol

    @property
    def settings(self):
        hosts = {"api_url": self.url, "login_url": self.url}
        hosts["metadata_url"] = f"{self.url}/v1/.well-known/openidconfiguration"
        return {"type": "teams", "app_id": APP, "app_secret": self.app_secret, "tenant_id": TENANT, **hosts}

    @property
    def service_url(self):
        return f"{self.url}/amer/{TENANT}/"

    @property
    def unknown_payloads(self):
        alice = self.account("alice")
        activities = [
            self.activity(alice, type="installationUpdate", action="add"),
            self.activity(alice, CHANNEL, type="conversationUpdate", membersAdded=[BOT]),
            self.activity(alice, type="messageUpdate", text="cancel SO-1"),
            self.activity(alice, type="messageReaction", reactionsAdded=[{"type": "like"}]),
            self.activity(alice, id="f:1", value={"value": "yes"}),
            self.activity(alice, type="invoke", name="message/submitAction", value={}),
            self.activity(alice, text="cancel SO-1") | {"from": {"id": "28:another-bot"}},
            self.activity(alice, type="notInventedYet") | {"from": 7},
        ]
        return [json.dumps(activity).encode() for activity in activities]

    def account(self, name):
        account = str(uuid.uuid5(uuid.NAMESPACE_OID, name))
        self._users[self.user_id(account)] = account, name.title()
        return account

    @staticmethod
    def user_id(account):
        return "29:" + hashlib.sha256(account.encode()).hexdigest()

    def direct_chat(self, account):
        return "a:1" + self.user_id(account)[3:]

    async def say(self, account, text, *, group=False, addressed=True, media=False, outsider=False, thread=None):
        """`group` is true for a post in a channel, or names the chat."""
        if media:
            return await self.attach(account, File(name="a.png", media_type="image/png", content=b"\x89PNG"))
        if outsider:
            self.outsiders.add(account)
        chat = CHANNEL if group is True else group or (GROUP_CHAT if outsider else None)
        copy, entities = html.escape(text).replace("\n", "<br>"), [{"type": "clientInfo", "locale": "en-US"}]
        if chat and addressed:
            text, entities = f"<at>Reach</at> {text}", [self.mention(BOT["id"], "Reach"), *entities]
            copy = f'<span itemtype="http://schema.skype.com/Mention" itemid="0">Reach</span>&nbsp;{copy}'
        attachments = [{"contentType": "text/html", "content": f"<p>{copy}</p>"}]
        fields = {"text": text, "textFormat": "plain", "entities": entities, "attachments": attachments}
        return await self.deliver(self.activity(account, chat, thread, **fields))

    async def attach(self, account, file, *, caption=""):
        key = self.keep(file)
        if file.media_type.startswith("image/"):
            part = {"contentType": "image/*", "contentUrl": f"{self.service_url}v3/attachments/{key}/views/original"}
        else:
            content = {"downloadUrl": f"{self.url}/drive/{key}?tempauth=a%2Bb", "uniqueId": key}
            part = {"contentType": "application/vnd.microsoft.teams.file.download.info", "name": file.name}
            part["content"] = content | {"fileType": file.name.rpartition(".")[2]}
        return await self.deliver(self.activity(account, attachments=[part], **{"text": caption} if caption else {}))

    async def redeliver(self, delivery):
        delivery.acknowledged |= await self.send_raw(delivery.payload) == 200

    async def click(self, account, card, label, *, trigger="manual"):
        view = self._view_of(account, card)
        return await self._execute(account, card, json.loads(view.seen["buttons"][label]), {}, trigger)

    async def submit(self, account, form, typed):
        return await self._execute(account, form, self._view_of(account, form).submit, typed, "manual")

    async def answer_offer(self, offer, action="accept", *, chat=None, upload_url=None, locale="en-US"):
        """Returns the webhook's status."""
        place, message_id, attachment = offer
        [account] = [account for account, _ in self._users.values() if self.direct_chat(account) == (chat or place)]
        value = {"type": "fileUpload", "action": action, "context": attachment["content"][f"{action}Context"]}
        if action == "accept":
            self._uploads[key := f"U{self.number()}"] = attachment["content"]["sizeInBytes"]
            address, name = f"{self.url}/drive/{key}", attachment["name"]
            value["uploadInfo"] = {
                "name": name,
                "contentUrl": address,
                "uniqueId": key,
                "fileType": name.split(".")[-1],
            }
            value["uploadInfo"]["uploadUrl"] = upload_url or f"{address}?tempauth=a%2Bb%3A"
        fields = {"type": "invoke", "name": "fileConsent/invoke", "replyToId": message_id, "locale": locale}
        return await self.send_raw(json.dumps(self.activity(account, value=value, **fields)).encode())

    async def send_raw(self, payload, *, click=False, token=None):
        return (await self._post(payload, token))[0]

    async def forge(self, account, text):
        activity, now, other = self.activity(account, text=text), int(time.time()), {"tenant": {"id": OTHER_TENANT}}
        body, good = json.dumps(activity).encode(), self.token()
        tokens = {
            "no token": "",
            "not a token": "a.b.c",
            "a header that is no object": _encode([1]) + good[good.index(".") :],
            "no signature": self.token(algorithm="none"),
            "the public key as a shared secret": self.token(algorithm="HS256"),
            "signed with another key": self.token(signer="webchat"),
            "an unknown key": self.token(kid="guess", signer="teams"),
            "a key that is not endorsed for Teams": self.token(kid="webchat"),
            "Entra's issuer": self.token(iss=f"https://login.microsoftonline.com/{TENANT}/v2.0"),
            "another bot's": self.token(aud=OTHER_TENANT),
            "no audience": self.token(aud=None),
            "expired": self.token(exp=now - 400),
            "never expiring": self.token(exp=None),
            "from the future": self.token(nbf=now + 400),
            "no service URL": self.token(serviceurl=None),
            "another service URL": self.token(serviceurl=f"{self.url}/emea/"),
        }
        activities = {
            "an activity with no service URL": {"serviceUrl": None},
            "an activity with another service URL": {"serviceUrl": self.service_url + "more/"},
            "another channel": {"channelId": "webchat"},
            "another tenant": {"channelData": other},
            "no tenant": {"channelData": {}, "conversation": activity["conversation"] | {"tenantId": None}},
        }
        statuses = {name: await self.send_raw(body, token=token) for name, token in tokens.items()}
        return statuses | {
            name: await self.send_raw(json.dumps(activity | changes).encode()) for name, changes in activities.items()
        }

    def expire_tokens(self):
        self._tokens.clear()

    # Activities

    def activity(self, account, chat=None, thread=None, **fields):
        """In the person's own chat, unless `chat` names another."""
        number, data = str(1_800_000_000_000 + self.number()), {"tenant": {"id": TENANT}}
        conversation = {"id": chat or self.direct_chat(account), "conversationType": "personal", "tenantId": TENANT}
        self._chats.add(conversation["id"])
        if chat == GROUP_CHAT:
            conversation |= {"conversationType": "groupChat", "isGroup": True}
        elif chat == CHANNEL:
            conversation |= {
                "conversationType": "channel",
                "isGroup": True,
                "id": f"{chat};messageid={thread or number}",
            }
            data |= {"team": {"id": "19:acme@thread.tacv2"}, "channel": {"id": chat}}
        user = self.user_id(account)
        return {
            "type": "message",
            "id": number,
            "channelId": "msteams",
            "serviceUrl": self.service_url,
            "from": {"id": user, "name": self._users[user][1], "aadObjectId": account},
            "recipient": BOT,
            "conversation": conversation,
            "channelData": data,
        } | fields

    @staticmethod
    def mention(teams_id, name):
        return {"type": "mention", "mentioned": {"id": teams_id, "name": name}, "text": f"<at>{name}</at>"}

    async def deliver(self, activity):
        chat, _, thread = activity["conversation"]["id"].partition(";messageid=")
        delivery = Delivery(chat=chat, thread=thread or None, payload=json.dumps(activity).encode())
        await self.redeliver(delivery)
        return delivery

    def token(self, *, kid="teams", signer=None, algorithm="RS256", **changes):
        """A claim that is given as None is left out."""
        now, key = int(time.time()), private_key(signer or kid)
        claims = {"iss": "https://api.botframework.com", "aud": APP, "serviceurl": self.service_url}
        claims = {k: v for k, v in (claims | {"nbf": now, "exp": now + 3600} | changes).items() if v is not None}
        signed = f"{_encode({'alg': algorithm, 'kid': kid, 'x5t': kid, 'typ': 'JWT'})}.{_encode(claims)}"
        if algorithm == "RS256":
            return f"{signed}.{_base64(key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"
        public = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.PKCS1)
        return f"{signed}.{_base64(hmac.digest(public, signed.encode(), 'sha256')) if algorithm == 'HS256' else ''}"

    async def _post(self, payload, token=None):
        self._signed = self._signed or self.token()
        token = self._signed if token is None else token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return await self.post(payload, headers=headers | {"Content-Type": "application/json"})

    def _view_of(self, account, card):
        return self.own_views.get((account, card.id)) or self._cards[card.id][1]

    async def _execute(self, account, card, action, typed, trigger):
        data = dict(action["data"])
        if action.get("associatedInputs") != "none":
            data |= {c.name: c.value for c in fill(self._view_of(account, card).controls, typed) if c.value}
        value = {"action": {"type": "Action.Execute", "verb": action["verb"], "data": data}, "trigger": trigger}
        # Teams has been seen to name the card by another id than it gave the bot.
        fields = {"type": "invoke", "name": "adaptiveCard/action", "value": value, "replyToId": f"1:{card.id}"}
        activity = self.activity(account, card.chat if card.chat.startswith("19:") else None, card.thread, **fields)
        delivery = Delivery(chat=card.chat, thread=card.thread, payload=json.dumps(activity).encode())
        status, body = await self._post(delivery.payload)
        delivery.acknowledged = status == 200
        match json.loads(body) if status == 200 else None:
            case {"statusCode": 200, "type": "application/vnd.microsoft.activity.message", "value": str(text)}:
                self.show("notice", card.chat, thread=card.thread, text=text, only_for=account)
            case {"statusCode": 200, "type": "application/vnd.microsoft.card.adaptive", "value": content}:
                if card.chat.startswith("19:"):
                    self.own_views[account, card.id] = CardView(content)
                else:
                    self._redraw(card, CardView(content))
            case unknown:
                assert unknown is None
        return delivery

    # The services

    @web.middleware
    async def _gateway(self, request, handler):
        self.calls[name := request.match_info.route.name] += 1
        if overrides := self.overrides.get(name):
            return overrides.pop(0)
        try:
            if "region" in request.match_info:
                if self.revoked or request.headers.get("Authorization", "").removeprefix("Bearer ") not in self._tokens:
                    raise TeamsRefusal(401, "Unauthorized")
                require(request.match_info["region"] in ("", f"amer/{TENANT}/"), "no such region")
            return await handler(request)
        except BadActivityError as error:
            return TeamsRefusal(400, f"BadSyntax {error}").response
        except TeamsRefusal as refusal:
            return refusal.response

    async def _metadata(self, _):
        return web.json_response(
            {"issuer": "https://api.botframework.com", "jwks_uri": f"{self.url}/v1/.well-known/keys"}
        )

    async def _keys(self, _):
        def published(kid):
            modulus = private_key(kid).public_key().public_numbers().n.to_bytes(256)
            return {"kty": "RSA", "kid": kid, "n": _base64(modulus), "e": "AQAB", "endorsements": self.keys[kid]}

        return web.json_response({"keys": [*map(published, self.keys)]})

    async def _token(self, request):
        form = await request.post()
        assert (form["grant_type"], form["scope"]) == ("client_credentials", "https://api.botframework.com/.default")
        faults = {
            90002: request.match_info["tenant"] != TENANT,
            700016: form["client_id"] != APP,
            7000215: self.revoked or form["client_secret"] != self.app_secret,
        }
        if code := next((code for code, holds in faults.items() if holds), None):
            refusal = {"error": "invalid_client", "error_description": f"AADSTS{code}: refused"}
            return web.json_response(refusal, status=401 if code == 7000215 else 400)
        self._tokens.add(token := f"access-{self.number()}")
        return web.json_response({"token_type": "Bearer", "expires_in": 3599, "access_token": token})

    async def _member(self, request):
        self._place(request)
        if not (user := self._users.get(request.match_info["user"])):
            raise TeamsRefusal(404, "MemberNotFoundInConversation")
        account, name = user
        entry = {"id": request.match_info["user"], "name": name, "aadObjectId": account}
        entry["tenantId"] = OTHER_TENANT if account in self.outsiders else TENANT
        return web.json_response(entry | {"userRole": "guest" if account in self.guests else "user"})

    async def _create(self, request):
        wanted = await request.json()
        require(wanted["bot"]["id"] == BOT["id"] and wanted["channelData"]["tenant"]["id"] == TENANT, "not this bot")
        [member] = wanted["members"]
        if member["id"] in self.without_app:
            raise TeamsRefusal(403, "ForbiddenOperationException")
        user = self._users.get(member["id"]) or self._users.get(self.user_id(member["id"]))
        require(user, "no such person")
        self._chats.add(chat := self.direct_chat(user[0]))
        return web.json_response({"id": chat}, status=201)

    def _place(self, request):
        chat, _, thread = request.match_info["chat"].partition(";messageid=")
        if chat not in self._chats:
            raise TeamsRefusal(404, "ConversationNotFound")
        return chat, thread or None

    async def _admit(self, request, chat):
        require(request.content_type == "application/json", "not JSON")
        if len((await request.text()).encode("utf-16-le")) > 80_000:
            raise TeamsRefusal(413, "MessageSizeTooBig")
        now, sent = self.clock(), self._sent_at[chat]
        if self.throttles and any(sum(at > now - span for at in sent) >= most for span, most in _RATES.items()):
            raise TeamsRefusal(429, "Throttled")
        sent.append(now)
        self.received.append(activity := await request.json())
        return activity

    async def _send(self, request):
        chat, thread = self._place(request)
        if (activity := await self._admit(request, chat))["type"] == "typing":
            self.show("progress", chat, thread=thread)
            return web.Response(status=202)
        if (fault := self.next_fault()) in _FAULTS:
            raise TeamsRefusal(*_FAULTS[fault])
        parts, message_id = activity.get("attachments", []), str(1_800_000_000_000 + self.number())
        require(activity["type"] == "message" and len(parts) + ("text" in activity) == 1, "Teams would split it")
        if not parts:
            self.show("text", chat, thread=thread, id=message_id, **read_text(activity))
        elif parts[0]["contentType"] == ADAPTIVE:
            view = CardView(parts[0]["content"])
            shown = self.show("text" if view.tabular else "card", chat, thread=thread, id=message_id, **view.seen)
            self._cards[message_id] = shown, view
        else:
            self._take_file(chat, message_id, parts[0])
        return self.hang_up(request) if fault else web.json_response({"id": message_id}, status=201)

    def _take_file(self, chat, message_id, part):
        require(chat.startswith("a:") and part["contentType"] in (CONSENT, FILE_INFO), "files are for personal chats")
        if part["contentType"] == FILE_INFO:
            require(
                isinstance(content := self._uploads.get(part["content"]["uniqueId"]), bytes), "nothing was uploaded"
            )
            self.show("file", chat, id=message_id, file=File(name=part["name"], media_type="", content=content))
            return
        self.offers.append(offer := (chat, message_id, part))
        if self.accepts_files:
            self._answering.add(asyncio.create_task(self.answer_offer(offer)))

    async def _update(self, request):
        place = self._place(request)
        shown, _ = self._cards.get(request.match_info["id"], (None, None))
        if not shown or (shown.chat, shown.thread) != place:
            raise TeamsRefusal(404, "ActivityNotFoundInConversation")
        [part] = (await self._admit(request, shown.chat))["attachments"]
        self._redraw(shown, CardView(part["content"]))
        return web.json_response({"id": shown.id})

    def _redraw(self, shown, view):
        vars(shown).update(view.seen, redraws=shown.redraws + 1)
        self._cards[shown.id] = shown, view
        self.own_views = {key: own for key, own in self.own_views.items() if key[1] != shown.id}

    async def _delete(self, request):
        self.offers = [offer for offer in self.offers if offer[1] != request.match_info["id"]]
        return web.Response()

    async def _picture(self, request):
        return await self.serve(request, request.match_info["key"])

    async def _download(self, request):
        if "Authorization" in request.headers or not request.raw_path.endswith("?tempauth=a%2Bb"):
            raise web.HTTPUnauthorized
        return await self.serve(request, request.match_info["key"])

    async def _upload(self, request):
        if "Authorization" in request.headers or not request.raw_path.endswith("?tempauth=a%2Bb%3A"):
            raise web.HTTPUnauthorized
        content, size = await request.read(), self._uploads[request.match_info["key"]]
        require(len(content) == size and request.headers.get("Content-Range") == f"bytes 0-{size - 1}/{size}", "range")
        self._uploads[request.match_info["key"]] = content
        return web.json_response({"id": request.match_info["key"]}, status=201)


def _base64(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _encode(document):
    return _base64(json.dumps(document).encode())
