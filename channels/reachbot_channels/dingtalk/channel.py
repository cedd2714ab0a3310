"""What the robot does with each message and click."""

from collections.abc import Mapping
from contextlib import suppress
from uuid import uuid4

from reachbot import Attachment, Capabilities, Card, Channel, ChannelHost, Chat, File, SendError, UnavailableError
from reachbot_channels._common.cards import hold_redraws
from reachbot_channels._common.failures import as_problem
from reachbot_channels._common.ordering import Lines
from reachbot_channels.dingtalk.api import CLICKS, MESSAGES, ApiError, DingTalkApi
from reachbot_channels.dingtalk.parse import DingTalkPost, DingTalkPress, parse_click, parse_message, staff_chat
from reachbot_channels.dingtalk.render import card_variables, fit, render_text
from reachbot_channels.dingtalk.send import CARDS, TO_PEOPLE, DingTalkSender
from reachbot_channels.dingtalk.settings import DingTalkSettings
from reachbot_channels.dingtalk.stream import Stream

_YEAR = 365 * 86400
_NO_PERMISSION = "Forbidden.AccessDenied.AccessTokenPermissionDenied"


class DingTalkChannel(Channel[DingTalkSettings]):
    settings_model = DingTalkSettings

    def __init__(self, settings: DingTalkSettings, host: ChannelHost) -> None:
        super().__init__(settings, host)
        cards = bool(settings.card_template_id)
        self.capabilities = Capabilities(redelivers=False, deadline=2, buttons=cards, redraws=cards)
        self._api = DingTalkApi(settings)
        self._sender = DingTalkSender(self._api, settings, host)
        self._corp_id: str | None = None
        self._lines = Lines()

    @classmethod
    def normalize_account(cls, account: str) -> str:
        if account.startswith("$:"):
            raise ValueError("write the person's UserID from the company's contacts: this id is not a member's")
        return account

    async def run(self) -> None:
        await Stream(self._api, self.host, {MESSAGES: self._on_message, CLICKS: self._on_click}).run()

    def render(self, markdown: str) -> list[str]:
        return render_text(markdown)

    async def send_text(self, chat: Chat, text: str, send_id: str) -> None:
        await self._sender.text(chat, text)

    async def send_card(self, chat: Chat, card: Card, send_id: str) -> str:
        await self._sender.card(chat, card, send_id)
        return send_id

    async def send_file(self, chat: Chat, file: File, send_id: str) -> None:
        await self._sender.file(chat, file)

    async def fetch(self, attachment: Attachment, limit: int) -> File:
        return await self._api.fetch(attachment, limit)

    async def redraw(self, chat: Chat, reference: str, card: Card) -> None:
        await self._sender.redraw(reference, card)

    def direct_chat(self, account: str) -> Chat:
        return staff_chat(account)

    async def check(self) -> list[str]:
        try:
            await self._api.tokens.get()
            await self._api.stream_url()  # A ticket that is never used takes no messages from a running bot.
            return await self._missing()
        except SendError as error:
            if error.fate == "refused":
                return [f"`client_id` or `client_secret` is wrong, or the app is not published: {error}"]
            return [as_problem("DingTalk", error)]

    async def close(self) -> None:
        await self._api.close()

    async def _on_message(self, data: str) -> None:
        post = DingTalkPost.parse(data)
        if message := parse_message(post):
            async with self._lines.of(message.account):
                await self.host.accept(message)
        if post.chatbot_corp_id and not self._corp_id:
            # Only messages name the robot's company, and a click may reach a replica that has had none.
            with suppress(UnavailableError):
                await self.host.remember("corp_id", post.chatbot_corp_id, seconds=_YEAR)
                self._corp_id = post.chatbot_corp_id

    async def _on_click(self, data: str) -> dict[str, object]:
        press = DingTalkPress.parse(data)
        await hold_redraws(self.host, press.out_track_id)
        result = await self.host.decide(parse_click(press, self._corp_id or await self.host.recall("corp_id")))
        response: dict[str, object] = {
            "cardUpdateOptions": {"updateCardDataByKey": True, "updatePrivateDataByKey": True},
            "userPrivateData": {"cardParamMap": {"notice": "" if result.status == "accepted" else fit(result.notice)}},
        }
        if result.card:
            response["cardData"] = {"cardParamMap": card_variables(result.card)}
        return response

    async def _missing(self) -> list[str]:
        """Found with calls that show nobody anything: a message to no one, and a card that is not delivered."""
        problems = []
        if await self._refusal(TO_PEOPLE, {"robotCode": self.settings.client_id, "userIds": []}) == _NO_PERMISSION:
            problems.append("the app lacks the permission `qyapi_robot_sendmsg`, which files and late replies need")
        if template := self.settings.card_template_id:
            variables = card_variables(Card(id="check", title="check", text=""))
            card = {"cardTemplateId": template, "outTrackId": uuid4().hex, "cardData": {"cardParamMap": variables}}
            code = await self._refusal(CARDS, card)
            if code == _NO_PERMISSION:
                problems.append("the app lacks the permission `Card.Instance.Write`, which cards need")
            elif code.startswith("param.template"):
                problems.append(f"`card_template_id` names no published template of this app ({code})")
        return problems

    async def _refusal(self, path: str, body: Mapping[str, object]) -> str:
        try:
            await self._api.call("POST", path, body)
        except SendError as error:  # Without a code of DingTalk's, it says nothing of the app.
            return error.code if isinstance(error, ApiError) else ""
        return ""
