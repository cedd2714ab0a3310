"""The channel: verifying the webhook, and sending."""

import asyncio
import re
from functools import partial
from typing import Any
from urllib.parse import parse_qs

from aiohttp import web
from slack_sdk.signature import SignatureVerifier

from reachbot import Attachment, Capabilities, Card, Channel, ChannelHost, Chat, DirectoryEntry, File, SendError, Table
from reachbot_channels._common.cards import send_ahead
from reachbot_channels._common.failures import text_if_refused, warn_of_scope
from reachbot_channels._common.payloads import parse_json
from reachbot_channels._common.reconnect import Backoff
from reachbot_channels.slack import files, markup
from reachbot_channels.slack.api import WebApi
from reachbot_channels.slack.context import CHANNELS_SCOPE
from reachbot_channels.slack.directory import GUEST_SCOPE, SlackDirectory
from reachbot_channels.slack.inbound import Inbound, MalformedError
from reachbot_channels.slack.members import list_members
from reachbot_channels.slack.settings import SlackSettings
from reachbot_channels.slack.socket_mode import SocketMode

SCOPES = {
    "app_mentions:read": "hear mentions",
    "chat:write": "reply",
    "files:write": "send reports",
    "im:history": "hear direct messages",
    "im:write": "send a report to a colleague",
    "reactions:write": "show that it is working",
    GUEST_SCOPE: "keep `default_roles` from guests",
}
OPTIONAL_SCOPES = {
    files.READ_SCOPE: "the bot cannot open the files that people send",
    CHANNELS_SCOPE: "a channel that someone mentions may be shown by its id",
}


class SlackChannel(Channel[SlackSettings]):
    settings_model = SlackSettings
    capabilities = Capabilities(tables=True, forms="modal")

    def __init__(self, settings: SlackSettings, host: ChannelHost) -> None:
        super().__init__(settings, host)
        self._api = WebApi(settings, host.report)
        self._directory = SlackDirectory(self._api, host, settings.bot_token)
        self._inbound = Inbound(self._api, self._directory, host)
        self._socket: SocketMode | None = None
        self._verifier: SignatureVerifier | None = None
        if settings.transport == "socket" and settings.app_token:
            self._socket = SocketMode(settings.app_token, self._api, self._inbound, host)
        elif settings.signing_secret:
            self._verifier = SignatureVerifier(settings.signing_secret.get_secret_value())

    @classmethod
    def normalize_account(cls, account: str) -> str:
        member_id = account.strip().removeprefix("<@").removesuffix(">")
        if not re.fullmatch(r"[UW][A-Z0-9_]+", member_id.upper()) or (member_id.isalpha() and not member_id.isupper()):
            raise ValueError("write the member ID, such as U012AB3CD, from Copy member ID in the person's profile")
        return member_id.upper()

    async def run(self) -> None:
        """Learn whose bot this is before the first message needs it."""
        backoff = Backoff()
        while True:
            try:
                await self._directory.learn()
                break
            except SendError as error:
                self.host.report(f"Slack did not confirm bot_token ({error})")
                await asyncio.sleep(backoff.delay())
        self.host.report(None)
        await (self._socket.run() if self._socket else super().run())

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if self._verifier is None:
            return web.Response(status=404, text="This channel uses Socket Mode.")
        if request.method != "POST":
            raise web.HTTPMethodNotAllowed(request.method, ["POST"])
        raw = await request.read()
        timestamp = request.headers.get("X-Slack-Request-Timestamp", "")[:20]  # The verifier overflows on a huge one.
        if not self._verifier.is_valid(raw, timestamp, request.headers.get("X-Slack-Signature")):
            return web.Response(status=401, text="The signature is wrong, or more than five minutes old.")
        try:
            body = _body(raw, request.content_type)
            if body.get("type") == "url_verification":
                return web.json_response({"challenge": body.get("challenge")})
            answer = await self._inbound.receive(body)
        except MalformedError:
            return web.Response(status=400, text="This is not a Slack payload.")
        return web.json_response(answer) if answer else web.Response()

    def render(self, markdown: str) -> list[str]:
        return markup.to_mrkdwn(markdown)

    async def send_text(self, chat: Chat, text: str, send_id: str) -> None:
        await self._post(chat, {"text": text})

    async def send_card(self, chat: Chat, card: Card, send_id: str) -> str:
        *lead, last = markup.card_messages(card)
        await send_ahead(self.host, send_id, lead, partial(self._post, chat))
        return await self._post(chat, last)

    async def send_table(self, chat: Chat, table: Table, send_id: str, *, above: str = "", below: str = "") -> None:
        with text_if_refused():
            await self._post(chat, markup.table_message(table, above, below))

    async def fetch(self, attachment: Attachment, limit: int) -> File:
        return await files.fetch(self._api, self.settings.bot_token, attachment, limit)

    async def redraw(self, chat: Chat, reference: str, card: Card) -> None:
        channel, _, ts = reference.partition(":")
        update = {"channel": channel, "ts": ts, "parse": "none", **markup.card_messages(card)[-1]}
        await self._api.call("chat.update", repeatable=True, json=update)

    async def send_file(self, chat: Chat, file: File, send_id: str) -> None:
        with text_if_refused():
            await self._api.upload(file, chat.id, _thread(chat))

    async def verified_email(self, account: str) -> str | None:
        return await self._directory.email(account)

    async def members(self, *, organisation: bool) -> list[DirectoryEntry] | None:
        return await list_members(self._api, (await self._directory.ask()).scopes, organisation=organisation)

    async def show_progress(self, chat: Chat) -> None:
        """Bots have no typing indicator, so the question gets a pair of eyes."""
        if ts := chat.route.get("ts"):
            await self._api.call("reactions.add", json={"channel": chat.id, "timestamp": ts, "name": "eyes"})

    async def check(self) -> list[str]:
        problems = []
        try:
            granted = (await self._directory.ask()).scopes
        except SendError as error:
            problems.append(f"Slack did not confirm bot_token ({error})")
        else:
            problems += [
                f"the bot needs the scope {scope} to {use}: add it, and reinstall the app"
                for scope, use in SCOPES.items()
                if granted is not None and scope not in granted
            ]
            for scope, loss in OPTIONAL_SCOPES.items():
                if granted is not None and scope not in granted:
                    warn_of_scope("Slack", scope, loss)
        if self._socket:
            try:
                await self._socket.ticket()
            except SendError as error:
                problems.append(f"Slack did not confirm app_token, which needs connections:write ({error})")
        return problems

    async def close(self) -> None:
        await self._inbound.close()
        await self._api.session.close()

    async def _post(self, chat: Chat, message: markup.Json) -> str:
        thread = {"thread_ts": ts} if (ts := _thread(chat)) else {}
        posted = await self._api.call(
            "chat.postMessage", json={"channel": chat.id, **thread, **markup.NO_PREVIEWS, **message}
        )
        # What was sent to a person's id can be edited only by the id of their DM.
        return f"{posted.get('channel') or chat.id}:{posted.get('ts')}"


def _thread(chat: Chat) -> str | None:
    return chat.thread or chat.route.get("thread_ts")


def _body(raw: bytes, content_type: str) -> dict[str, Any]:
    """An event is JSON, and a click is JSON in a form. A slash command is a form with none."""
    try:
        if content_type == "application/x-www-form-urlencoded" and not raw.startswith(b"{"):
            form = parse_qs(raw.decode(), keep_blank_values=True, strict_parsing=True, errors="strict")
            return parse_json(form.get("payload", ["{}"])[0])
        return parse_json(raw)
    except ValueError:
        raise MalformedError from None
