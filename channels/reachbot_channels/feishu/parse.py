"""Feishu's events as messages and clicks. Whatever is malformed raises `ValueError`."""

from collections.abc import Sequence

from pydantic import Field

from reachbot import Attachment, Chat, Click, Message
from reachbot_channels._common.payloads import Id, Json, Payload
from reachbot_channels._common.quotes import mention, with_quote
from reachbot_channels.feishu.content import read_content
from reachbot_channels.feishu.forms import SUBMIT, read_fields

MESSAGE = "im.message.receive_v1"
CLICK = "card.action.trigger"

_MERGED = "merge_forward"


class _Header(Payload):
    event_type: str | None = None
    token: str | None = None
    app_id: str | None = None
    tenant_key: str | None = None


class Envelope(Payload):
    header: _Header = Field(default_factory=_Header)
    event: Json | None = None
    type: str | None = None
    token: str | None = None
    challenge: str | None = None

    @property
    def is_url_check(self) -> bool:
        return self.type == "url_verification"


class _Ids(Payload):
    open_id: str | None = None


class _FeishuPerson(Payload):
    open_id: Id


class _FeishuSender(Payload):
    sender_id: _FeishuPerson
    sender_type: str
    tenant_key: str | None = None


class _FeishuMention(Payload):
    key: str
    id: _Ids | None = None
    name: str | None = None

    @property
    def open_id(self) -> str | None:
        return self.id.open_id if self.id else None


class _FeishuMessage(Payload):
    message_id: Id
    chat_id: Id
    chat_type: str
    message_type: str
    content: str | None = None
    create_time: float | None = None
    parent_id: str | None = None
    root_id: str | None = None
    thread_id: str | None = None
    mentions: list[_FeishuMention] | None = None


class _FeishuBody(Payload):
    content: str = ""


class _Author(Payload):
    sender_type: str = ""


class _StoredMention(Payload):
    key: str = ""
    name: str = ""


class Stored(Payload):
    """A message as the API gives it. A merged forward is followed by the messages in it."""

    message_id: str = ""
    msg_type: str = ""
    upper_message_id: str = ""
    sender: _Author = Field(default_factory=_Author)
    body: _FeishuBody = Field(default_factory=_FeishuBody)
    mentions: list[_StoredMention] = []


class Received(Payload):
    sender: _FeishuSender
    message: _FeishuMessage

    @property
    def account(self) -> str:
        return self.sender.sender_id.open_id

    @property
    def in_group(self) -> bool:
        return self.message.chat_type not in ("p2p", "private")  # Lark says the latter.

    @property
    def quoted_id(self) -> str | None:
        """The message to look up for what this one forwards or answers. In a topic, every message answers the first."""
        message = self.message
        if message.message_type == _MERGED:
            return message.message_id
        return None if message.thread_id and message.parent_id == message.root_id else message.parent_id or None

    def is_older_than(self, moment: float) -> bool:
        return self.message.create_time is not None and self.message.create_time / 1000 < moment

    def mentions(self, open_id: str) -> bool:
        return any(mention.open_id == open_id for mention in self.message.mentions or ())


class _Operator(_FeishuPerson):
    tenant_key: str | None = None


class _Value(Payload):
    value: Id | None = None
    controls: list[str] = []


class _FeishuAction(Payload):
    name: str = ""
    value: _Value = Field(default_factory=_Value)
    form_value: dict[str, str | None] = {}


class _Context(Payload):
    open_message_id: str | None = Field(None, max_length=256)


class _Clicked(Payload):
    operator: _Operator
    action: _FeishuAction
    context: _Context | None = None


def read_click(envelope: Envelope) -> tuple[Click, str | None]:
    """The click, and its card's message id."""
    event = _Clicked.model_validate(envelope.event)
    member = event.operator.tenant_key == envelope.header.tenant_key
    action, value, fields = event.action, event.action.value.value, None
    if action.name.startswith(SUBMIT):
        value, fields = action.name.removeprefix(SUBMIT), read_fields(action.value.controls, action.form_value)
    if not value:
        raise ValueError("the button has no value")
    click = Click(value=value, account=event.operator.open_id, member=member, fields=fields)
    return click, event.context.open_message_id if event.context else None


def read_message(event: Received, *, tenant: str | None, bot: str | None, external: bool) -> Message:
    sender, message = event.sender, event.message
    member = sender.tenant_key == tenant
    chat = Chat(
        id=message.chat_id,
        # A topic is known by its first message, because Feishu takes replies to messages and not to thread ids.
        thread=(message.root_id or message.message_id) if message.thread_id else None,
        group=event.in_group,
        shared=event.in_group and (external or not member),
        route={"message": message.message_id},
    )
    names: dict[str, str] = {}
    mentions: dict[str, str] = {}
    for person in message.mentions or ():
        word = f"@{person.name}"
        if person.open_id:
            word = "" if person.open_id == bot else mention(mentions, "@", person.name, person.open_id)
        names |= {person.key: word, person.open_id or person.key: word}
    text, files = read_content(message.message_id, message.message_type, message.content or "", names)
    forwarded = message.message_type == "interactive"  # People cannot write cards.
    return Message(
        key=message.message_id,
        account=event.account,
        member=member,
        chat=chat,
        text="" if forwarded else text,
        quote=text if forwarded else "",
        attachments=files,
        mentions=mentions,
    )


def quoting(message: Message, stored: Sequence[Stored]) -> Message:
    """With none stored, the quote is one that cannot be read."""
    lines: list[str] = []
    attachments: list[Attachment] = []
    for item in stored:
        names = {person.key: f"@{person.name}" for person in item.mentions}
        owner = "" if item.upper_message_id else item.message_id  # Feishu gives out no file from a merged forward.
        text, files = read_content(owner, item.msg_type, item.body.content, names)
        lines.append(text)
        if item.sender.sender_type != "app":
            attachments += files
    return with_quote(message, "\n".join(filter(None, lines)), attachments)
