"""Files in and out. A bot can only offer a file, and upload it to the person's OneDrive once they accept."""

import base64
from contextlib import suppress
from io import BytesIO

from pydantic import BaseModel

from reachbot import Attachment, ChannelHost, File, SendError
from reachbot_channels._common.downloads import as_file, download, fetching, own_address
from reachbot_channels._common.failures import store_errors
from reachbot_channels._common.files import TRANSFER_TIMEOUT, check_size, header_name
from reachbot_channels._common.http import PlatformResponse
from reachbot_channels._common.payloads import Id
from reachbot_channels.teams import render
from reachbot_channels.teams.activities import Activity, TeamsPayload
from reachbot_channels.teams.api import ChatAddress, TeamsApi, TokenRefusedError

NEEDS_TOKEN = "token:"
"""Begins the reference of a pasted picture. A document's address needs no token, and must not get one."""

_PICTURE_HOSTS = r"smba\.trafficmanager\.net|[\w.-]+\.(?:asm\.skype|teams\.microsoft)\.com"
_DRIVE_HOSTS = r"[\w-]+\.sharepoint\.com"
_MEGABYTES, _OFFER_LASTS = 10, 3 * 86400
_GONE = {"en": "I no longer have that file. Please ask for it again.", "zh": "这个文件已不再保留，请重新向我索取。"}


class _OfferedFile(BaseModel):
    conversation: str
    content: str


class _UploadInfo(TeamsPayload):
    name: str
    upload_url: str
    content_url: str
    unique_id: str = ""
    file_type: str = ""


class _OfferContext(TeamsPayload):
    offer: Id


class _Consent(TeamsPayload):
    action: str
    context: _OfferContext
    upload_info: _UploadInfo | None = None


class TeamsFiles:
    def __init__(self, api: TeamsApi, host: ChannelHost) -> None:
        self._api = api
        self._host = host

    async def fetch(self, attachment: Attachment, limit: int) -> File:
        address = attachment.reference.removeprefix(NEEDS_TOKEN)

        async def picture(headers: dict[str, str]) -> PlatformResponse:
            response = await download(self._api.session, address, limit, hosts=_PICTURE_HOSTS, headers=headers)
            if response.status == 401:
                raise TokenRefusedError
            return response

        with fetching(attachment, limit):
            if attachment.reference.startswith(NEEDS_TOKEN):
                return as_file(attachment, await self._api.with_token(picture), limit)
            return as_file(attachment, await download(self._api.session, address, limit, hosts=_DRIVE_HOSTS), limit)

    async def offer(self, to: ChatAddress, file: File, send_id: str) -> None:
        """The bytes wait in the store, since any replica may get the answer."""
        check_size(file, megabytes=_MEGABYTES)
        kept = _OfferedFile(conversation=to.id, content=base64.b64encode(file.content).decode())
        with store_errors():
            await self._host.remember(f"offer:{send_id}", kept.model_dump_json(), seconds=_OFFER_LASTS)
        name, context = header_name(file), {"offer": send_id}
        content = {"description": name, "sizeInBytes": len(file.content)}
        content |= {"acceptContext": context, "declineContext": context}
        await self._api.send(to, render.attached("teams.card.file.consent", content, name=name))

    async def settle(self, where: ChatAddress, activity: Activity) -> None:
        """If it raises `SendError`, the offer stands, and the person can accept again."""
        consent = _Consent.model_validate(activity.value)
        key = f"offer:{consent.context.offer}"
        stored = await self._host.recall(key)
        offered = _OfferedFile.model_validate_json(stored) if stored else None
        if offered and offered.conversation != where.id:
            raise ValueError("the file was offered in another chat")
        if consent.action == "accept":
            if not consent.upload_info:
                raise ValueError("it says nowhere to upload to")
            if offered:
                await self._upload(where, consent.upload_info, base64.b64decode(offered.content))
            else:
                await self._api.send(where, render.text(_GONE.get(activity.locale[:2], _GONE["en"])))
        await self._host.remember(key, "", seconds=1)
        if activity.reply_to_id:
            with suppress(SendError):  # Teams leaves the offer's buttons live.
                await self._api.delete(where, activity.reply_to_id)

    async def _upload(self, where: ChatAddress, info: _UploadInfo, content: bytes) -> None:
        session = self._api.session
        url = own_address(info.upload_url, session.api_url, _DRIVE_HOSTS)
        headers = {"Content-Range": f"bytes 0-{len(content) - 1}/{len(content)}"}
        options = {"data": BytesIO(content), "headers": headers, "timeout": TRANSFER_TIMEOUT}
        response = await session.fetch("PUT", url, repeatable=True, **options)
        if response.status not in (200, 201):
            raise response.unexplained(repeatable=True)
        described = {"uniqueId": info.unique_id, "fileType": info.file_type}
        link = render.attached("teams.card.file.info", described, name=info.name, contentUrl=info.content_url)
        await self._api.send(where, link)
