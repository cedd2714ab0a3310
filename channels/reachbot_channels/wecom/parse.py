"""What the app and the robot receive, as messages and clicks. Whatever is malformed raises `ValueError`."""

import re
from typing import Annotated

from defusedxml import ElementTree
from pydantic import Field

from reachbot import Attachment, Chat, Click, Message
from reachbot_channels._common.downloads import PICTURE, RECORDING, VIDEO
from reachbot_channels._common.markdown import clean
from reachbot_channels._common.payloads import OR_NONE, Id, Json, Payload
from reachbot_channels._common.quotes import with_quote

CARD_EVENT = "template_card_event"

_MEDIA_TYPES = {"image": PICTURE, "voice": RECORDING, "video": VIDEO, "file": ""}
# An app gets a reply as one text: the answered message in quotation marks, a rule, and the person's own words.
_REPLY = re.compile(r"(?:[^\n]*[:：]\s*\n)?[「“\"](.*)[」”\"]\n(?:- ?){6,}\n(.*)", re.DOTALL)


def xml_fields(raw: bytes) -> dict[str, str]:
    """The children of `<xml>`, by name, but for the empty ones."""
    try:
        # What a person pastes may hold control characters, which XML forbids even in CDATA.
        root = ElementTree.fromstring(clean(raw.decode(errors="replace")), forbid_dtd=True)
    except ElementTree.ParseError:
        raise ValueError("it is not XML") from None
    return {child.tag: text for child in root if (text := (child.text or "").strip())}


def one_person(account: str) -> str:
    if not account or "|" in account or account.lower() == "@all":
        raise ValueError("write the userid of one person")
    return account


class AppCallback(Payload):
    sender: Id = Field(alias="FromUserName")
    kind: str = Field(alias="MsgType")
    created: float | None = Field(None, alias="CreateTime")
    agent_id: int | None = Field(None, alias="AgentID")
    message_id: str = Field("", alias="MsgId", max_length=256)
    content: str = Field("", alias="Content")
    media_id: str = Field("", alias="MediaId")
    file_name: str = Field("", alias="FileName")
    recognition: str = Field("", alias="Recognition")
    title: str = Field("", alias="Title")
    description: str = Field("", alias="Description")
    url: str = Field("", alias="Url")
    event: str = Field("", alias="Event")
    event_key: str = Field("", alias="EventKey")
    task_id: str = Field("", alias="TaskId", max_length=128)
    response_code: str = Field("", alias="ResponseCode", repr=False)

    @property
    def account(self) -> str:
        return self.sender.lower()

    @property
    def member(self) -> bool:
        """Someone of a linked company, with which the app is shared, is named as "corpid/userid"."""
        return "/" not in self.sender

    def message(self) -> Message | None:
        if self.kind == "event" or not self.message_id:
            return None
        text, quote = self.content if self.kind == "text" else "", ""
        if reply := _REPLY.fullmatch(text):
            quote, text = reply[1].strip(), reply[2].strip()
        elif self.kind == "link":
            quote = "\n".join(filter(None, (self.title, self.description, self.url)))
        file = Attachment(
            name=self.file_name,
            media_type=_MEDIA_TYPES.get(self.kind, ""),
            reference=self.media_id,
            transcript=self.recognition,
        )
        return Message(
            key=self.message_id,
            account=self.account,
            member=self.member,
            chat=Chat(id=self.account),
            text=text,
            quote=quote,
            attachments=(file,) if self.kind in _MEDIA_TYPES else (),
        )

    def click(self) -> Click | None:
        if (self.kind, self.event) != ("event", CARD_EVENT) or not self.event_key:
            return None
        return Click(value=self.event_key, account=self.account, member=self.member)


class _FrameHeaders(Payload):
    req_id: str = Field("", max_length=256)


class RobotFrame(Payload):
    """A callback has a `cmd`; the answer to a command has none."""

    cmd: str | None = None
    headers: _FrameHeaders = Field(default_factory=lambda: _FrameHeaders.model_validate({}))
    body: Json | None = None
    errcode: int | None = None
    errmsg: str | None = None


class _RobotSender(Payload):
    userid: Id


class _Words(Payload):
    content: str | None = None


class EncryptedFile(Payload):
    """Where a robot's file is for five minutes, and the key that opens it."""

    url: str = ""
    aeskey: str = ""


class _Item(Payload):
    image: EncryptedFile | None = None
    video: EncryptedFile | None = None
    file: EncryptedFile | None = None
    text: _Words | None = None
    voice: _Words | None = None

    @property
    def words(self) -> str:
        """WeCom transcribes a voice message."""
        words = self.text or self.voice
        return (words.content or "") if words else ""

    @property
    def files(self) -> list[Attachment]:
        if self.voice:
            return [Attachment(media_type=RECORDING, transcript=self.words)]
        return [
            Attachment(media_type=_MEDIA_TYPES[kind], reference=sealed.model_dump_json() if sealed.url else "")
            for kind, sealed in (("image", self.image), ("video", self.video), ("file", self.file))
            if sealed
        ]


class _Mixed(Payload):
    msg_item: list[_Item] | None = None


class _RobotContent(_Item):
    mixed: _Mixed | None = None

    @property
    def items(self) -> list[_Item]:
        return self.mixed.msg_item if self.mixed and self.mixed.msg_item else [self]


class _RobotMessage(_RobotContent):
    msgid: Id
    sender: _RobotSender = Field(alias="from")
    chattype: str | None = None
    chatid: str | None = Field(None, max_length=256)
    quote: Annotated[_RobotContent | None, OR_NONE] = None


class _CardEvent(Payload):
    event_key: Id
    task_id: Id


class _RobotEvent(Payload):
    sender: _RobotSender = Field(alias="from")
    event: Json


def event_type(frame: RobotFrame) -> object:
    event = (frame.body or {}).get("event")
    return event.get("eventtype") if frame.cmd == "aibot_event_callback" and isinstance(event, dict) else None


def robot_message(frame: RobotFrame, bot_name: str | None) -> Message:
    """WeCom passes on a group's message only if it mentions the robot, and only members can reach a robot."""
    body = _RobotMessage.model_validate(frame.body)
    group = body.chattype == "group" or (body.chattype != "single" and bool(body.chatid))
    if not (chat_id := body.chatid if group else body.sender.userid):
        raise ValueError("a group's message has no chatid")
    text = "\n".join(filter(None, (item.words for item in body.items)))
    route = {"req_id": frame.headers.req_id, "chattype": "group" if group else "single"}
    message = Message(
        key=body.msgid,
        account=body.sender.userid,
        member=True,
        chat=Chat(id=chat_id, group=group, route=route),
        text=(_without_mention(text, bot_name) if group else text).strip(),
        attachments=tuple(file for item in body.items for file in item.files),
    )
    if not body.quote:
        return message
    quoted = "\n".join(item.words for item in body.quote.items if item.text)
    return with_quote(message, quoted, (file for item in body.quote.items for file in item.files))


def robot_click(frame: RobotFrame) -> tuple[Click, str]:
    """The click, and its card's task id."""
    body = _RobotEvent.model_validate(frame.body)
    card = _CardEvent.model_validate(body.event.get(CARD_EVENT))
    return Click(value=card.event_key, account=body.sender.userid, member=True), card.task_id


def _without_mention(text: str, bot_name: str | None) -> str:
    """A mention is plain text. Without the name, only one at either end can be told from a colleague's."""
    if bot_name and f"@{bot_name}" in text:
        return re.sub(rf"@{re.escape(bot_name)}(?![A-Za-z0-9])\s?", "", text)
    rest, found = re.subn(r"\A\s*@\S+", "", text)
    return rest if found else re.sub(r"(?<![A-Za-z0-9._+@-])@[^\s@]+\s*\Z", "", text)
