"""From a Telegram update to what a person asked of the bot.

The SDK's own types refuse an update that lacks any field they know, so these hold only the fields that are used.
"""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import Field
from telegram.constants import ChatID

from reachbot import Chat, Click, Message
from reachbot_channels._common.payloads import Payload

STAND_INS = frozenset({ChatID.ANONYMOUS_ADMIN, ChatID.FAKE_CHANNEL, ChatID.SERVICE_CHAT})
"""The sender ids that all of Telegram shares for anonymous admins and channels."""

_COMMAND = re.compile(r"\s*/(\w+)(?:@(\w+))?(?![\w/@-])(.*)", re.ASCII | re.DOTALL)
_CORE_COMMANDS = frozenset({"help", "whoami", "reset"})
_MEDIA = frozenset(
    {"animation", "audio", "checklist", "contact", "dice", "document", "game", "location", "paid_media", "photo"}
    | {"invoice", "live_photo", "poll", "sticker", "story", "venue", "video", "video_note", "voice"}
)


class User(Payload):
    id: int
    is_bot: bool = False


class Place(Payload):
    id: int
    type: str = "private"
    username: str | None = None


class Entity(Payload):
    type: str
    offset: int = Field(ge=0)
    length: int = Field(ge=0)
    user: User | None = None


class Replied(Payload):
    sender: User | None = Field(None, alias="from")
    forum_topic_created: Any = None


class Post(Payload, extra="allow"):
    message_id: int
    chat: Place
    sender: User | None = Field(None, alias="from")
    sender_chat: Place | None = None
    text: str = ""
    caption: str = ""
    entities: tuple[Entity, ...] = ()
    caption_entities: tuple[Entity, ...] = ()
    media_group_id: str | None = None
    message_thread_id: int | None = None
    is_topic_message: bool = False
    reply_to_message: Replied | None = None
    forward_origin: Any = None
    via_bot: Any = None

    @property
    def names_someone(self) -> bool:
        """Whether the bot needs its own username to read this."""
        command = _COMMAND.fullmatch(self.text or self.caption)
        return bool(command and command[2]) or any(e.type == "mention" for e in self.entities or self.caption_entities)


class Press(Payload):
    id: str
    sender: User = Field(alias="from")
    data: str


class Numbered(Payload):
    update_id: int


class Update(Numbered):
    """An edit, a channel's post or a change of membership has neither field, and so starts nothing."""

    message: Post | None = None
    callback_query: Press | None = None


def parse_click(press: Press) -> Click:
    return Click(value=press.data, account=str(press.sender.id), member=False)


def parse_message(update_id: int, post: Post, bot_id: int, username: str) -> Message | None:
    """None unless a person addressed the bot. Telegram knows no companies, so nobody is a member."""
    sender = post.sender
    if sender is None or post.chat.type not in ("private", "group", "supergroup"):
        return None
    anonymous = post.sender_chat is not None or sender.id in STAND_INS
    if (sender.is_bot and not anonymous) or not (post.text or _MEDIA & post.model_fields_set):
        return None
    text = _request(post, bot_id, username)
    if text is None:
        return None
    # The wordless items of an album share a key, so that ten photos draw one answer.
    event = f"album:{post.chat.id}:{post.media_group_id}" if post.media_group_id and not text else update_id
    return Message(
        key=f"{bot_id}:{event}",
        account=f"chat:{(post.sender_chat or post.chat).id}" if anonymous else str(sender.id),
        member=False,
        anonymous=anonymous,
        chat=_chat(post),
        text=text,
    )


def _chat(post: Post) -> Chat:
    group = post.chat.type != "private"
    # Outside a topic the thread id marks a chain of replies, and 1 is the General topic: neither can be sent to.
    in_topic = post.is_topic_message and post.message_thread_id not in (None, 1)
    return Chat(
        id=str(post.chat.id),
        thread=str(post.message_thread_id) if in_topic else None,
        group=group,
        shared=group and bool(post.chat.username),  # anyone can read a group that has a public name
        route={"reply_to": str(post.message_id)} if group else {},
    )


def _request(post: Post, bot_id: int, username: str) -> str | None:
    addressed = post.chat.type == "private" or _answers(post, bot_id)
    if post.forward_origin or post.via_bot:
        return "" if addressed else None  # someone else's words are no order of the sender's
    written = post.text or post.caption
    if command := _COMMAND.fullmatch(written):
        name, target = command[1].lower(), command[2]
        if target and username and target.lower() != username.lower():
            return None
        if name == "start":
            return "/start"  # What follows it was written by whoever made the link.
        if name == "ask":
            return command[3].strip() or "/help"
        if target or name in _CORE_COMMANDS:
            return f"/{name}{command[3]}".strip()
    text = _without_mentions(written, post.entities or post.caption_entities, bot_id, username)
    if text != written:
        return text.strip() or ("/help" if post.text else "")
    return text.strip() if addressed else None


def _answers(post: Post, bot_id: int) -> bool:
    """In a topic, a message that answers nobody points at the notice of the topic's creation."""
    replied = post.reply_to_message
    return bool(replied and replied.sender and replied.sender.id == bot_id and replied.forum_topic_created is None)


def _without_mentions(text: str, entities: Sequence[Entity], bot_id: int, username: str) -> str:
    units = text.encode("utf-16-le")  # what offsets count
    for entity in sorted(entities, key=lambda entity: -entity.offset):
        start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
        by_name = entity.type == "mention" and units[start:end].lower() == f"@{username}".lower().encode("utf-16-le")
        if by_name or (entity.user and entity.user.id == bot_id):
            units = units[:start] + units[end:].removeprefix(b" \0")
    return units.decode("utf-16-le", "replace")
