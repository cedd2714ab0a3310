"""From the data of a Stream frame to a message or a click."""

import re
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field, Json
from pydantic.alias_generators import to_camel

from reachbot import Attachment, Chat, Click, Message
from reachbot_channels._common.downloads import PICTURE, RECORDING, VIDEO, media_type_of
from reachbot_channels._common.payloads import OR_NONE, Payload, parse_json
from reachbot_channels._common.quotes import strings_under, with_quote
from reachbot_channels.dingtalk.verify import is_outsider

_LEADING_MENTION = re.compile(r"\A\s*@\S+")
_MEDIA_TYPES = {"picture": PICTURE, "audio": RECORDING, "video": VIDEO, "file": ""}
_WORDS = ("title", "text", "content", "value")


class Camel(Payload, alias_generator=to_camel):
    """DingTalk's field names are in camel case."""


class Run(Camel):
    text: str | None = None
    download_code: str = ""


class DingTalkContent(Camel):
    rich_text: list[Run] | None = None
    recognition: str | None = None
    download_code: str = ""
    file_name: str = ""
    summary: Any = None
    chat_record: Any = None


class Replied(Camel):
    msg_type: str = ""
    sender_id: str | None = None
    content: Any = None


class DingTalkText(Camel):
    content: str | None = None
    is_reply_msg: Any = None
    replied_msg: Annotated[Replied | None, OR_NONE] = None


class DingTalkPost(Camel):
    msg_id: str = Field(min_length=1)
    conversation_id: str = Field(min_length=1)
    conversation_type: str
    msgtype: str = ""
    sender_id: str | None = None
    sender_staff_id: str | None = None
    sender_corp_id: str | None = None
    chatbot_corp_id: str | None = None
    chatbot_user_id: str | None = None
    is_in_at_list: bool | None = None
    session_webhook: str | None = Field(None, repr=False)
    session_webhook_expired_time: int | None = None
    text: DingTalkText | None = None
    content: DingTalkContent | str | None = None


class Params(Camel):
    value: str = Field(min_length=1)


class PrivateData(Camel):
    params: Params


class DingTalkAction(Camel):
    card_private_data: PrivateData


class DingTalkPress(Camel):
    user_id: str = Field(min_length=1)
    corp_id: str | None = None
    out_track_id: str | None = Field(None, max_length=256)
    content: Json[DingTalkAction]


def staff_chat(staff_id: str) -> Chat:
    return Chat(id=staff_id, route={"staff_id": staff_id})


def is_group(chat: Chat) -> bool:
    """A destination has only an id, which may be a person's. DingTalk's conversation ids begin with `cid`."""
    return "staff_id" not in chat.route and (chat.id.startswith("cid") or (chat.group and bool(chat.route)))


def parse_message(post: DingTalkPost) -> Message | None:
    group = post.conversation_type != "1"
    outsider = is_outsider(post.sender_corp_id, post.chatbot_corp_id)
    staff_id = None if outsider else post.sender_staff_id
    account = staff_id or post.sender_id
    if not account or (group and post.is_in_at_list is False):
        return None
    if post.sender_id and post.sender_id == post.chatbot_user_id:
        return None
    place = staff_chat(staff_id) if staff_id and not group else Chat(id=post.conversation_id)
    route = dict(place.route)
    if post.session_webhook:
        route["webhook"] = post.session_webhook
        if post.session_webhook_expired_time:
            route["expires"] = str(post.session_webhook_expired_time)
    content = post.content if isinstance(post.content, DingTalkContent) else DingTalkContent()
    message = Message(
        key=post.msg_id,
        account=account,
        member=bool(staff_id),
        anonymous=not staff_id,
        chat=Chat(id=place.id, group=group, shared=group and outsider, route=route),
        text=_text(post, group).strip(),
        attachments=_files(post.msgtype, content),
    )
    if post.msgtype == "chatRecord":
        return with_quote(message, _forwarded(content))
    if post.text and (post.text.replied_msg or post.text.is_reply_msg):
        return _answering(message, post.text.replied_msg or Replied(), post.chatbot_user_id)
    return message


def parse_click(press: DingTalkPress, own_corp_id: str | None) -> Click:
    outsider = is_outsider(press.corp_id, own_corp_id)
    account = f"{press.corp_id}:{press.user_id}" if outsider else press.user_id
    return Click(value=press.content.card_private_data.params.value, account=account, member=not outsider)


def _files(kind: str, content: DingTalkContent) -> tuple[Attachment, ...]:
    if kind not in _MEDIA_TYPES:
        codes = (run.download_code for run in content.rich_text or ())
        return tuple(Attachment(media_type=PICTURE, reference=code) for code in codes if code)
    file = Attachment(
        name=content.file_name,
        media_type=_MEDIA_TYPES[kind] or media_type_of(content.file_name),
        reference=content.download_code,
        transcript=content.recognition or "",
    )
    return (file,)


def _answering(message: Message, replied: Replied, robot: str | None) -> Message:
    try:
        content = DingTalkContent.model_validate(replied.content)
    except ValueError:
        content = DingTalkContent()
    words = "\n".join(strings_under(replied.content, _WORDS, wanted=True))
    own = robot and replied.sender_id == robot
    return with_quote(message, _forwarded(content) or words, () if own else _files(replied.msg_type, content))


def _forwarded(content: DingTalkContent) -> str:
    """The messages of a forwarded chat, which come as JSON in a string, or else DingTalk's summary of them."""
    record = content.chat_record
    if isinstance(record, str):
        with suppress(ValueError):
            record = parse_json(f'{{"record": {record}}}')
    return "\n".join(strings_under(record, _WORDS)) or "\n".join(strings_under(content.summary, (), wanted=True))


def _text(post: DingTalkPost, group: bool) -> str:
    if post.text and post.text.content:
        return post.text.content
    if not isinstance(post.content, DingTalkContent):
        return ""
    runs = [run.text for run in post.content.rich_text or () if run.text]
    if group:
        _drop_mention(runs)
    return "".join(runs) or post.content.recognition or ""


def _drop_mention(runs: list[str]) -> None:
    """Rich text keeps the mention, and nothing tells the robot's name: take the first run that begins with one."""
    for index, run in enumerate(runs):
        if mention := _LEADING_MENTION.match(run):
            runs[index] = run[mention.end() :]
            return
