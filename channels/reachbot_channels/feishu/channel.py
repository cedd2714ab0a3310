"""The Feishu channel: events in by webhook or long connection, messages out through the API."""

import asyncio
import time

from aiohttp import web
from loguru import logger

from reachbot import (
    Attachment,
    Capabilities,
    Card,
    Channel,
    ChannelHost,
    Chat,
    Click,
    DirectoryEntry,
    ExternalApproval,
    ExternalDecision,
    File,
    Message,
    SendError,
    Table,
    UnavailableError,
)
from reachbot_channels._common.cards import hold_redraws, wait_for_answer
from reachbot_channels._common.failures import as_problem, text_if_refused
from reachbot_channels._common.files import check_size
from reachbot_channels._common.http import describe
from reachbot_channels._common.ordering import Lines
from reachbot_channels._common.payloads import Json, to_json
from reachbot_channels._common.reconnect import stay_connected
from reachbot_channels.feishu import parse, render
from reachbot_channels.feishu.api import FeishuApi, FeishuError
from reachbot_channels.feishu.approvals import FeishuApprovals
from reachbot_channels.feishu.contacts import FeishuContacts
from reachbot_channels.feishu.directory import FeishuDirectory
from reachbot_channels.feishu.settings import FeishuSettings
from reachbot_channels.feishu.verify import unseal

_OLDEST = 8 * 3600  # The last redelivery comes after about 7 hours, so anything older is a replay.
_LOOKUP_SECONDS = 5  # Past the 3 that Feishu waits, but a late acknowledgement only costs a repeat.
_BAD_PARAMETER = 230001


class FeishuChannel(Channel[FeishuSettings]):
    settings_model = FeishuSettings
    capabilities = Capabilities(tables=True, forms="inline")

    def __init__(self, settings: FeishuSettings, host: ChannelHost) -> None:
        super().__init__(settings, host)
        self._api = FeishuApi(settings)
        self._directory = FeishuDirectory(self._api, host)
        self._contacts = FeishuContacts(self._api)
        self._approvals = FeishuApprovals(self._api)
        self._lines = Lines()

    @classmethod
    def normalize_account(cls, account: str) -> str:
        if not account.startswith("ou_"):
            raise ValueError("write the person's open_id for this app, which begins with ou_")
        return account

    # Receiving

    async def run(self) -> None:
        await self._api.sdk()
        if self.settings.transport == "socket":
            from reachbot_channels.feishu.connection import listen

            await stay_connected(lambda: listen(self._api, self.host, self._receive_frame), self.host)
        await super().run()

    async def handle(self, request: web.Request) -> web.StreamResponse:
        key, token = self.settings.encrypt_key, self.settings.verification_token
        if self.settings.transport != "webhook" or not (key and token):
            raise web.HTTPNotFound
        body = await request.read()
        try:
            envelope = unseal(request.headers, body, encrypt_key=key.get_secret_value(), token=token.get_secret_value())
        except ValueError:
            # One answer for every cause, or a forger could learn from it what decrypts.
            logger.warning("Refused a Feishu request: it does not match `encrypt_key` and `verification_token`")
            raise web.HTTPUnauthorized from None
        answer = {"challenge": envelope.challenge} if envelope.is_url_check else await self._receive(envelope)
        return web.json_response(answer)

    async def _receive_frame(self, payload: bytes) -> Json:
        try:
            envelope = parse.Envelope.parse(payload)
        except ValueError:
            logger.warning("Ignored a Feishu frame that holds no event")
            return {}
        return await self._receive(envelope)

    async def _receive(self, envelope: parse.Envelope) -> Json:
        header = envelope.header
        if header.app_id not in (None, self.settings.app_id):
            logger.warning("Ignored a Feishu event that is meant for another `app_id`")
            return {}
        await self._hear_of_organisation(header.event_type, envelope.event)
        try:
            click = parse.read_click(envelope) if header.event_type == parse.CLICK else None
            event = parse.Received.model_validate(envelope.event) if header.event_type == parse.MESSAGE else None
        except ValueError:
            logger.warning("Ignored a malformed Feishu event of type {}", header.event_type)
            return {}
        if event:
            async with self._lines.of(event.account):
                if message := await self._if_addressed(event, header.tenant_key):
                    if event.quoted_id:
                        message = parse.quoting(message, await self._directory.stored(event.quoted_id))
                    await self.host.accept(message)
        return await self._decide(*click) if click else {}

    async def _hear_of_organisation(self, kind: str | None, event: Json | None) -> None:
        match kind, event:
            case "contact.user.deleted_v3", {"object": {"open_id": str(account)}}:
                await self.host.account_closed(account)
            case "contact.user.updated_v3", {"object": {"open_id": str(account), "status": dict(status)}}:
                if any(status.get(sign) is True for sign in ("is_frozen", "is_resigned", "is_exited")):
                    await self.host.account_closed(account)
            case _, {"type": "approval_instance", "uuid": str(approval_id)}:
                await self.host.approval_changed(approval_id.upper())

    async def _decide(self, click: Click, card: str | None) -> Json:
        await hold_redraws(self.host, card)
        return render.click_answer(await self.host.decide(click))

    async def _if_addressed(self, event: parse.Received, tenant: str | None) -> Message | None:
        if event.sender.sender_type != "user" or (event.in_group and not event.message.mentions):
            return None
        if event.is_older_than(time.time() - _OLDEST):
            logger.warning("Ignored a Feishu message that is over 8 hours old by this machine's clock")
            return None
        bot, external = None, False
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                bot = await self._directory.bot_id() if event.message.mentions else None
                if bot and event.in_group:
                    if not event.mentions(bot):
                        return None
                    external = await self._directory.is_external(event.message.chat_id)
        except (SendError, TimeoutError) as error:
            if event.in_group:  # A direct message is for the bot, whomever it mentions.
                logger.warning("Left a message for Feishu to send again, as a lookup failed: {}", describe(error))
                raise UnavailableError("Feishu's API cannot be reached") from None
        return parse.read_message(event, tenant=tenant, bot=bot, external=external)

    # Sending

    def render(self, markdown: str) -> list[str]:
        return render.pieces(markdown)

    async def send_text(self, chat: Chat, text: str, send_id: str) -> None:
        await self._send(chat, "post", render.post(text), send_id)

    async def send_card(self, chat: Chat, card: Card, send_id: str) -> str:
        for number, piece in enumerate(render.overflow(card)):
            await self.send_text(chat, piece, f"{send_id}-{number}")
        with text_if_refused():
            return await self._send(chat, "interactive", to_json(render.card(card)), send_id)

    async def send_file(self, chat: Chat, file: File, send_id: str) -> None:
        check_size(file, megabytes=30)
        with text_if_refused():
            await self._send(chat, "file", to_json({"file_key": await self._api.upload(file)}), send_id)

    async def send_table(self, chat: Chat, table: Table, send_id: str, *, above: str = "", below: str = "") -> None:
        with text_if_refused():
            await self._send(chat, "interactive", render.table_card(table, above, below), send_id)

    async def fetch(self, attachment: Attachment, limit: int) -> File:
        return await self._api.fetch(attachment, limit)

    async def redraw(self, chat: Chat, reference: str, card: Card) -> None:
        content = to_json(render.card(card))
        await wait_for_answer(self.host, reference)
        await self._api.call(lambda sdk: sdk.patch(reference, content))

    async def show_progress(self, chat: Chat) -> None:
        if question := chat.route.get("message"):
            await self._api.call(lambda sdk: sdk.react(question, "OnIt"))

    async def _send(self, chat: Chat, kind: str, content: str, uuid: str) -> str:
        """In a group it quotes the question, to show whose answer it is."""
        answer = None
        if (chat.group or chat.thread) and (parent := chat.route.get("message", chat.thread)):
            try:
                answer = await self._api.call(
                    lambda sdk: sdk.reply(parent, kind, content, uuid, in_thread=bool(chat.thread))
                )
            except FeishuError as error:
                # Many things keep a message from being answered, such as its recall, and leave the chat open.
                if error.fate != "refused" and error.code != _BAD_PARAMETER:
                    raise
        answer = answer or await self._api.call(lambda sdk: sdk.create(chat.id, kind, content, uuid))
        return answer.data.message_id or ""

    # The organisation

    async def verified_email(self, account: str) -> str | None:
        return await self._contacts.email(account)

    async def members(self, *, organisation: bool) -> list[DirectoryEntry]:
        return await self._contacts.members(organisation=organisation)

    async def open_approval(self, approval: ExternalApproval) -> None:
        await self._approvals.open(approval)

    async def read_approval(self, approval: ExternalApproval) -> ExternalDecision:
        return await self._approvals.read(approval)

    async def cancel_approval(self, approval: ExternalApproval) -> None:
        await self._approvals.cancel(approval)

    async def check(self) -> list[str]:
        try:
            await self._directory.bot_id()
            return await self._directory.missing_scopes()
        except SendError as error:
            return [as_problem("Feishu", error)]

    async def close(self) -> None:
        await self._api.close()
