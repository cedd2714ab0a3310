"""Everything that the bot shows in a chat."""

from collections.abc import Mapping
from functools import partial
from pathlib import PurePosixPath

from reachbot import Card, ChannelHost, Chat, File, SendError
from reachbot_channels._common.cards import send_ahead, wait_for_answer
from reachbot_channels._common.failures import text_if_refused
from reachbot_channels._common.files import check_size
from reachbot_channels._common.markdown import clean
from reachbot_channels._common.payloads import to_json
from reachbot_channels.dingtalk.api import ApiError, DingTalkApi
from reachbot_channels.dingtalk.parse import is_group
from reachbot_channels.dingtalk.render import card_lead, card_variables
from reachbot_channels.dingtalk.settings import DingTalkSettings
from reachbot_channels.dingtalk.verify import reply_url

TO_PEOPLE = "/v1.0/robot/oToMessages/batchSend"
CARDS = "/v1.0/card/instances"
_TO_GROUP = "/v1.0/robot/groupMessages/send"


class DingTalkSender:
    def __init__(self, api: DingTalkApi, settings: DingTalkSettings, host: ChannelHost) -> None:
        self._api = api
        self._settings = settings
        self._host = host

    async def text(self, chat: Chat, text: str) -> None:
        """The session webhook comes first: it needs no permission, and it reaches people who have no staff id."""
        throttled = None
        if url := reply_url(chat, self._settings.old_api_url):
            try:
                return await self._api.reply(url, {"msgtype": "text", "text": {"content": text}})
            except SendError as error:
                if error.fate == "doubtful" or not (chat.group or "staff_id" in chat.route):
                    raise
                throttled = error if error.fate == "never_sent" else None
        try:
            return await self._by_robot(chat, "sampleText", {"content": text})
        except SendError as error:
            # The API may lack its permission or have used up its quota, while the webhook only asks for patience.
            raise throttled if throttled and error.fate == "refused" else error from None

    async def file(self, chat: Chat, file: File) -> None:
        check_size(file, megabytes=20)
        with text_if_refused():
            if file.media_type in ("image/png", "image/jpeg"):  # File messages are for documents.
                await self._by_robot(chat, "sampleImageMsg", {"photoURL": await self._api.upload("image", file)})
            else:
                name = clean(file.name)
                about = {"fileName": name, "fileType": PurePosixPath(name).suffix[1:].lower()}
                await self._by_robot(chat, "sampleFile", {"mediaId": await self._api.upload("file", file), **about})

    async def card(self, chat: Chat, card: Card, send_id: str) -> None:
        await send_ahead(self._host, send_id, card_lead(card), partial(self.text, chat))
        body = {
            "cardTemplateId": self._settings.card_template_id,
            "outTrackId": send_id,
            "callbackType": "STREAM",
            "cardData": {"cardParamMap": card_variables(card)},
            **self._space(chat),
        }
        try:
            with text_if_refused():
                answer = await self._api.call("POST", f"{CARDS}/createAndDeliver", body)
        except ApiError as error:
            if error.code == "param.cardAlreadyExist":  # An earlier try arrived.
                return
            raise
        match answer:
            case {"success": False} | {"result": {"deliverResults": [{"success": False}, *_]}}:
                raise SendError("bad_content", "DingTalk did not deliver the card")

    async def redraw(self, track_id: str, card: Card) -> None:
        body = {
            "outTrackId": track_id,
            "cardData": {"cardParamMap": card_variables(card)},
            "cardUpdateOptions": {"updateCardDataByKey": True},
        }
        await wait_for_answer(self._host, track_id)
        await self._api.call("PUT", CARDS, body)

    def _space(self, chat: Chat) -> dict[str, object]:
        robot = {"robotCode": self._settings.client_id}
        if is_group(chat):
            return {
                "openSpaceId": f"dtv1.card//IM_GROUP.{chat.id}",
                "imGroupOpenSpaceModel": {"supportForward": False},
                "imGroupOpenDeliverModel": robot,
            }
        return {
            "openSpaceId": f"dtv1.card//IM_ROBOT.{chat.id}",
            "imRobotOpenSpaceModel": {"supportForward": False},
            "imRobotOpenDeliverModel": {"spaceType": "IM_ROBOT", **robot},
        }

    async def _by_robot(self, chat: Chat, kind: str, content: Mapping[str, str]) -> None:
        body = {"robotCode": self._settings.client_id, "msgKey": kind, "msgParam": to_json(content)}
        if is_group(chat):
            await self._api.call("POST", _TO_GROUP, {**body, "openConversationId": chat.id})
            return
        answer = await self._api.call("POST", TO_PEOPLE, {**body, "userIds": [chat.id]})
        if answer.get("invalidStaffIdList"):
            raise ApiError("staffId.notExisted")
        if answer.get("flowControlledStaffIdList"):
            raise ApiError("send.too.fast")
