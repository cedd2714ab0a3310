"""From the data of a Stream frame to a message or a click."""

import re

from pydantic import Field, Json
from pydantic.alias_generators import to_camel

from reachbot import Chat, Click, Message
from reachbot_channels._common.payloads import Payload
from reachbot_channels.dingtalk.verify import is_outsider

_LEADING_MENTION = re.compile(r"\A\s*@\S+")


class Camel(Payload, alias_generator=to_camel):
    """DingTalk's field names are in camel case."""


class Text(Camel):
    content: str | None = None


class Run(Camel):
    text: str | None = None


class Content(Camel):
    rich_text: list[Run] | None = None
    recognition: str | None = None


class Post(Camel):
    msg_id: str = Field(min_length=1)
    conversation_id: str = Field(min_length=1)
    conversation_type: str
    sender_id: str | None = None
    sender_staff_id: str | None = None
    sender_corp_id: str | None = None
    chatbot_corp_id: str | None = None
    chatbot_user_id: str | None = None
    is_in_at_list: bool | None = None
    session_webhook: str | None = Field(None, repr=False)
    session_webhook_expired_time: int | None = None
    text: Text | None = None
    content: Content | str | None = None


class Params(Camel):
    value: str = Field(min_length=1)


class PrivateData(Camel):
    params: Params


class Action(Camel):
    card_private_data: PrivateData


class Press(Camel):
    user_id: str = Field(min_length=1)
    corp_id: str | None = None
    out_track_id: str | None = Field(None, max_length=256)
    content: Json[Action]


def staff_chat(staff_id: str) -> Chat:
    return Chat(id=staff_id, route={"staff_id": staff_id})


def is_group(chat: Chat) -> bool:
    """A destination has only an id, which may be a person's. DingTalk's conversation ids begin with `cid`."""
    return "staff_id" not in chat.route and (chat.id.startswith("cid") or (chat.group and bool(chat.route)))


def parse_message(post: Post) -> Message | None:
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
    return Message(
        key=post.msg_id,
        account=account,
        member=bool(staff_id),
        anonymous=not staff_id,
        chat=Chat(id=place.id, group=group, shared=group and outsider, route=route),
        text=_text(post, group).strip(),
    )


def parse_click(press: Press, own_corp_id: str | None) -> Click:
    outsider = is_outsider(press.corp_id, own_corp_id)
    account = f"{press.corp_id}:{press.user_id}" if outsider else press.user_id
    return Click(value=press.content.card_private_data.params.value, account=account, member=not outsider)


def _text(post: Post, group: bool) -> str:
    if post.text and post.text.content:
        return post.text.content
    if not isinstance(post.content, Content):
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
