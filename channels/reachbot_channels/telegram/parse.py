"""From a Telegram update to what a person asked of the bot.

The SDK's own types refuse an update that lacks any field they know, so these hold only the fields that are used.
"""

import re
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, OnErrorOmit, model_validator
from telegram.constants import ChatID

from reachbot import Attachment, Chat, Click, Message
from reachbot_channels._common.downloads import RECORDING, VIDEO
from reachbot_channels._common.payloads import OR_NONE, Payload
from reachbot_channels._common.quotes import with_quote
from reachbot_channels.telegram.rich import FILE_KINDS, flatten

STAND_INS = frozenset({ChatID.ANONYMOUS_ADMIN, ChatID.FAKE_CHANNEL, ChatID.SERVICE_CHAT})
"""The sender ids that all of Telegram shares for anonymous admins and channels."""

_COMMAND = re.compile(r"\s*/(\w+)(?:@(\w+))?(?![\w/@-])(.*)", re.ASCII | re.DOTALL)
_CORE_COMMANDS = frozenset({"help", "whoami", "reset"})
_MEDIA = frozenset(
    {"animation", "audio", "checklist", "contact", "dice", "document", "game", "location", "paid_media", "photo"}
    | {"invoice", "live_photo", "poll", "sticker", "story", "venue", "video", "video_note", "voice", "rich_message"}
)
_QUOTATIONS = ("blockquote", "expandable_blockquote")
_USUAL_TYPES = {"photo": "image/jpeg", "audio": RECORDING, "voice": RECORDING, "voice_note": RECORDING, "document": ""}


class TelegramUser(Payload):
    id: int
    is_bot: bool = False


class TelegramChat(Payload):
    id: int
    type: str = "private"
    username: str | None = None


class Entity(Payload):
    type: str
    offset: int = Field(ge=0)
    length: int = Field(ge=0)
    user: TelegramUser | None = None


class Upload(Payload):
    file_id: str = ""
    file_name: str = ""
    mime_type: str = ""
    file_size: int | None = None


class Written(Payload, extra="allow"):
    """The words and files of any message."""

    sender: TelegramUser | None = Field(None, alias="from")
    text: str = ""
    caption: str = ""
    entities: tuple[OnErrorOmit[Entity], ...] = ()
    caption_entities: tuple[OnErrorOmit[Entity], ...] = ()
    embedded: tuple[dict[str, Any], ...] = ()
    forum_topic_created: Any = None

    @model_validator(mode="before")
    @classmethod
    def _read_rich_message(cls, fields: object) -> object:
        if not (isinstance(fields, dict) and "rich_message" in fields):
            return fields
        flat = flatten(fields["rich_message"])
        return fields | (flat if flat["text"] else {"embedded": flat["embedded"]})

    @property
    def files(self) -> tuple[Attachment, ...]:
        holders = (self.model_extra or {}, *self.embedded)
        found = (_attachment(kind, holder[kind]) for holder in holders for kind in FILE_KINDS if kind in holder)
        # An animation comes as a document too.
        return tuple({file.reference: file for file in found}.values())


class TelegramPost(Written):
    message_id: int
    chat: TelegramChat
    sender_chat: TelegramChat | None = None
    media_group_id: str | None = None
    message_thread_id: int | None = None
    is_topic_message: bool = False
    reply_to_message: Annotated[Written | None, OR_NONE] = None
    external_reply: Annotated[Written | None, OR_NONE] = None
    quote: Annotated[Written | None, OR_NONE] = None
    """The part of the answered message that the person picked."""
    forward_origin: Any = None
    via_bot: Any = None

    @property
    def names_someone(self) -> bool:
        """Whether the bot needs its own username to read this."""
        command = _COMMAND.fullmatch(self.text or self.caption)
        return bool(command and command[2]) or any(e.type == "mention" for e in self.entities or self.caption_entities)


class TelegramPress(Payload):
    id: str
    sender: TelegramUser = Field(alias="from")
    data: str


class Numbered(Payload):
    update_id: int


class Update(Numbered):
    """An edit, a channel's post or a change of membership has neither field, and so starts nothing."""

    message: TelegramPost | None = None
    callback_query: TelegramPress | None = None


def parse_click(press: TelegramPress) -> Click:
    return Click(value=press.data, account=str(press.sender.id), member=False)


def parse_message(
    update_id: int, post: TelegramPost, bot_id: int, username: str, *, addressed: bool = False
) -> Message | None:
    """None unless a person addressed the bot, here or in an earlier part of an album. Nobody is a member."""
    sender = post.sender
    if sender is None or post.chat.type not in ("private", "group", "supergroup"):
        return None
    anonymous = post.sender_chat is not None or sender.id in STAND_INS
    if (sender.is_bot and not anonymous) or not (post.text or _MEDIA & post.model_fields_set):
        return None
    addressed = addressed or post.chat.type == "private" or _answers(post, bot_id)
    if post.forward_origin or post.via_bot:  # Someone else's words are no order of the sender's.
        text, quoted = "" if addressed else None, post.text or post.caption
    else:
        own, quoted, named = _split(post, bot_id, username)
        bare = not (post.files or quoted)
        text = _request(own, username, addressed=addressed, named=named, bare=bare)
    if text is None:
        return None
    message = Message(
        key=f"{bot_id}:{update_id}",
        account=f"chat:{(post.sender_chat or post.chat).id}" if anonymous else str(sender.id),
        member=False,
        anonymous=anonymous,
        chat=_chat(post),
        text=text,
        mentions={word: account for word, account in _mentions(post, bot_id).items() if word in text},
    )
    if post.forward_origin or post.via_bot:
        return with_quote(message, quoted, post.files)
    message = replace(message, quote=quoted, attachments=post.files)
    replied = post.reply_to_message or post.external_reply
    if replied is None or replied.forum_topic_created is not None:
        return message
    picked = post.quote or replied
    return with_quote(message, picked.text or picked.caption, () if _answers(post, bot_id) else replied.files)


def _attachment(kind: str, given: object) -> Attachment:
    try:  # A photo comes in several sizes, the largest last.
        upload = Upload.model_validate(given[-1] if given and isinstance(given, list) else given)
    except ValueError:
        upload = Upload()
    media_type = upload.mime_type or _USUAL_TYPES.get(kind, VIDEO)
    return Attachment(name=upload.file_name, media_type=media_type, size=upload.file_size, reference=upload.file_id)


def _chat(post: TelegramPost) -> Chat:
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


def _request(written: str, username: str, *, addressed: bool, named: bool, bare: bool) -> str | None:
    """`named` if the bot's name was taken out of `written`, and `bare` if nothing came with the words."""
    if command := _COMMAND.fullmatch(written):
        name, target = command[1].lower(), command[2]
        if target and username and target.lower() != username.lower():
            return None
        if name == "start":
            return "/start"  # What follows it was written by whoever made the link.
        if name == "ask":
            return command[3].strip() or ("/help" if bare else "")
        if target or name in _CORE_COMMANDS:
            return f"/{name}{command[3]}".strip()
    if named:
        return written.strip() or ("/help" if bare else "")
    return written.strip() if addressed else None


def _answers(post: TelegramPost, bot_id: int) -> bool:
    """In a topic, a message that answers nobody points at the notice of the topic's creation."""
    replied = post.reply_to_message
    return bool(replied and replied.sender and replied.sender.id == bot_id and replied.forum_topic_created is None)


def _split(post: TelegramPost, bot_id: int, username: str) -> tuple[str, str, bool]:
    """The sender's own words without the bot's name, those set off as a quotation, and whether the name was there."""
    units = (post.text or post.caption).encode("utf-16-le")  # what offsets count
    own, quoted, named, done = b"", [], False, 0
    for entity in sorted(post.entities or post.caption_entities, key=lambda entity: (entity.offset, -entity.length)):
        start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
        if start < done:
            continue
        words = _covered(units, entity)
        by_name = entity.type == "mention" and words.lower() == f"@{username}".lower()
        if entity.type in _QUOTATIONS:
            quoted.append(words.strip())
            own, done = own + units[done:start], end
        elif by_name or (entity.user and entity.user.id == bot_id):
            named = True
            own, done = own + units[done:start], end + (2 if units.startswith(b" \0", end) else 0)
    return (own + units[done:]).decode("utf-16-le", "replace"), "\n".join(quoted), named


def _mentions(post: TelegramPost, bot_id: int) -> dict[str, str]:
    """Telegram gives the id only of someone who was picked by name. A word that stands for two people is left out."""
    units = (post.text or post.caption).encode("utf-16-le")
    accounts: dict[str, set[int]] = {}
    for entity in post.entities or post.caption_entities:
        if entity.user and entity.user.id != bot_id and (word := _covered(units, entity).strip()):
            accounts.setdefault(word, set()).add(entity.user.id)
    return {word: str(*ids) for word, ids in accounts.items() if len(ids) == 1}


def _covered(units: bytes, entity: Entity) -> str:
    return units[2 * entity.offset : 2 * (entity.offset + entity.length)].decode("utf-16-le", "replace")
