"""The Teams channel: activities in by webhook, messages out through the connector API."""

import asyncio
from contextlib import suppress
from uuid import UUID

from aiohttp import web
from loguru import logger

from reachbot import Attachment, Capabilities, Card, Channel, ChannelHost, Chat, Click, File, Message, SendError, Table
from reachbot_channels._common.cards import hold_redraws, send_ahead, wait_for_answer
from reachbot_channels._common.failures import as_problem, text_if_refused
from reachbot_channels._common.ordering import Lines
from reachbot_channels._common.payloads import Json, parse_json, to_json
from reachbot_channels._common.reconnect import Backoff
from reachbot_channels.teams import clicks, render
from reachbot_channels.teams.activities import Activity, Addressing
from reachbot_channels.teams.api import ChatAddress, TeamsApi
from reachbot_channels.teams.content import with_content
from reachbot_channels.teams.directory import THREAD, TeamsDirectory
from reachbot_channels.teams.files import TeamsFiles
from reachbot_channels.teams.settings import TeamsSettings
from reachbot_channels.teams.verify import CHANNEL_ID, TokenVerifier, UnverifiedError

_LOOKUP_SECONDS, _CLICK_LOOKUP_SECONDS = 4, 1.5


class TeamsChannel(Channel[TeamsSettings]):
    settings_model = TeamsSettings
    # Microsoft does not promise to send a message again, so the bot does not count on it.
    capabilities = Capabilities(redelivers=False, tables=True, forms="inline")

    def __init__(self, settings: TeamsSettings, host: ChannelHost) -> None:
        super().__init__(settings, host)
        self._api = TeamsApi(settings)
        self._verifier = TokenVerifier(settings, host)
        self._directory = TeamsDirectory(settings, self._api, host)
        self._files = TeamsFiles(self._api, host)
        self._lines = Lines()

    @classmethod
    def normalize_account(cls, account: str) -> str:
        try:
            return str(UUID(account.strip()))
        except ValueError:
            raise ValueError("write the person's Object ID from Entra, not their address or name") from None

    # Receiving

    async def run(self) -> None:
        """Fetch the signing keys before the first request needs them, and until they come."""
        backoff = Backoff()
        while not await self._verifier.refresh():  # noqa: ASYNC110 - there is no event to wait for
            await asyncio.sleep(backoff.delay())
        await super().run()

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if request.method != "POST":
            raise web.HTTPMethodNotAllowed(request.method, ["POST"])
        try:
            activity = await self._verified(request)
            answer = await self._receive(activity) if activity else None
        except UnverifiedError as error:
            logger.warning("Refused a Teams request: {}", error)
            return web.Response(status=error.status)
        except ValueError:
            logger.warning("Refused a malformed activity from Teams")
            return web.Response(status=400)
        except SendError as error:
            logger.warning("Could not hand over a file in Teams: {}", error)
            return web.Response(status=502)
        return web.json_response(answer, dumps=to_json) if answer else web.Response()

    async def _verified(self, request: web.Request) -> Activity | None:
        """None for a kind of activity that the bot has no use for."""
        signed = await self._verifier.signed_service_url(request.headers.get("Authorization", ""))
        body = parse_json(await request.read())
        if str(body.get("serviceUrl")).rstrip("/") != signed.rstrip("/"):
            raise UnverifiedError("its service URL is not the one that was signed")
        addressing = Addressing.model_validate(body)
        if addressing.channel_id != CHANNEL_ID:
            raise UnverifiedError("it comes from another channel of the Bot Framework", 403)
        if addressing.tenants != {self.settings.tenant_id}:
            raise UnverifiedError("it comes from another tenant than `tenant_id`", 403)
        return Activity.model_validate(body) if addressing.type in ("message", "invoke", "installationUpdate") else None

    async def _receive(self, activity: Activity) -> Json | None:
        if activity.sender.id.startswith("28:"):  # A bot.
            return None
        match activity.type, activity.name:
            case "invoke", "adaptiveCard/action":
                return await self._decide(activity)
            case "invoke", "fileConsent/invoke":
                await self._files.settle(self._directory.origin(activity), activity)
            case "installationUpdate", _:
                await self._directory.note_addresses(activity)
            case _ if activity.is_addressed:
                async with self._lines.of(activity.sender.id):  # One that needs no lookup must not overtake another.
                    await self._directory.note_addresses(activity)
                    await self.host.accept(await self._message(activity))
        return None

    async def _message(self, activity: Activity) -> Message:
        sender, origin = activity.sender, self._directory.origin(activity)
        standing, accounts = await asyncio.gather(
            self._directory.standing(activity, sender, _LOOKUP_SECONDS),
            self._directory.mentioned_accounts(activity, _LOOKUP_SECONDS),
        )
        kind = (standing and standing.kind) if sender.aad_object_id else "outsider"
        place, _, thread = origin.id.partition(THREAD)
        chat = Chat(
            id=place,
            thread=thread or None,
            group=not activity.is_personal,
            shared=kind == "outsider" or activity.channel_data.channel.type.lower() == "shared",
            route={"service_url": origin.service_url, "asker": sender.account, "asker_name": sender.name},
        )
        message = Message(
            key=f"{place}/{activity.id}",  # An id is a time, which two chats can share.
            account=sender.account,
            member=kind == "member",
            anonymous=not sender.aad_object_id,
            chat=chat,
            text="",
        )
        return with_content(message, activity, accounts)

    async def _decide(self, activity: Activity) -> Json:
        data, sender = clicks.Pressed.model_validate(activity.value).action.data, activity.sender
        standing = await self._directory.standing(activity, sender, _CLICK_LOOKUP_SECONDS)
        member = bool(sender.aad_object_id and standing and standing.kind == "member")
        await hold_redraws(self.host, data.card)
        click = Click(value=data.value, account=sender.account, member=member, fields=data.entered)
        return clicks.answer(await self.host.decide(click))

    # Sending

    def render(self, markdown: str) -> list[str]:
        return render.pieces(markdown)

    async def send_text(self, chat: Chat, text: str, send_id: str) -> None:
        await self._api.send(await self._directory.conversation(chat), render.text(text))

    async def send_card(self, chat: Chat, card: Card, send_id: str) -> str:
        to = await self._directory.conversation(chat)
        await send_ahead(self.host, send_id, render.overflow(card), lambda part: self._api.send(to, render.text(part)))
        return to_json({"conversation": to, "id": await self._api.send(to, render.card_message(card))})

    async def redraw(self, chat: Chat, reference: str, card: Card) -> None:
        sent = parse_json(reference)
        if not sent["id"]:
            raise SendError("refused", "Teams gave the card no id")
        await wait_for_answer(self.host, card.id)
        await self._api.update(ChatAddress(*sent["conversation"]), sent["id"], render.card_message(card))

    async def send_table(self, chat: Chat, table: Table, send_id: str, *, above: str = "", below: str = "") -> None:
        message = render.table_message(table, above, below)
        await self._api.send(await self._directory.conversation(chat), message)

    async def send_file(self, chat: Chat, file: File, send_id: str) -> None:
        """Only a personal chat takes files. One for a group goes to whoever asked, and the group is told so."""
        in_group = chat.id.startswith("19:")
        if in_group and "asker" not in chat.route:
            raise SendError("bad_content", "Teams lets a bot send files only to personal chats")
        with text_if_refused():
            personal = Chat(id=chat.route["asker"], route=chat.route) if in_group else chat
            await self._files.offer(await self._directory.conversation(personal), file, send_id)
        if in_group:
            with suppress(SendError):  # Another try would offer the file twice.
                await self.send_text(
                    chat, render.plain_pieces(f"📎 {file.name} → {chat.route['asker_name']}")[0], send_id
                )

    async def fetch(self, attachment: Attachment, limit: int) -> File:
        return await self._files.fetch(attachment, limit)

    async def show_progress(self, chat: Chat) -> None:
        await self._api.send(await self._directory.conversation(chat), {"type": "typing"})

    async def check(self) -> list[str]:
        problems = []
        try:
            await self._api.tokens.get()
        except SendError as error:
            problems.append(as_problem("Entra", error))
        try:
            await self._verifier.fetch_keys()
        except SendError as error:
            problems.append(f"Teams' signing keys cannot be fetched from `metadata_url` ({error})")
        return problems

    async def close(self) -> None:
        await self._api.close()
        await self._verifier.close()
