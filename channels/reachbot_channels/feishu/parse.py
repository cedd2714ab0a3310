"""Feishu's events as messages and clicks. Whatever is malformed raises `ValueError`."""

import re

from pydantic import Field

from reachbot import Chat, Click, Message
from reachbot_channels._common.payloads import Id, Json, Payload, parse_json

MESSAGE = "im.message.receive_v1"
CLICK = "card.action.trigger"

_PLACEHOLDER = re.compile(r"(@_user_\d+|@_all)( ?)")
_LINK = re.compile(r"\[([^\[\]\n]*)\]\(((?:https?://|mailto:)[^\s()\[]+)\)")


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


class _Person(Payload):
    open_id: Id


class _Sender(Payload):
    sender_id: _Person
    sender_type: str
    tenant_key: str | None = None


class _Mention(Payload):
    key: str
    id: _Ids | None = None
    name: str | None = None

    @property
    def open_id(self) -> str | None:
        return self.id.open_id if self.id else None


class _Message(Payload):
    message_id: Id
    chat_id: Id
    chat_type: str
    message_type: str
    content: str | None = None
    create_time: float | None = None
    root_id: str | None = None
    thread_id: str | None = None
    mentions: list[_Mention] | None = None


class _Text(Payload):
    text: str


class _Node(Payload):
    tag: str = ""
    text: str | None = None
    href: str | None = None
    user_id: str | None = None
    user_name: str | None = None


class _Post(Payload):
    title: str | None = None
    content: list[list[_Node] | None]


class Received(Payload):
    sender: _Sender
    message: _Message

    @property
    def account(self) -> str:
        return self.sender.sender_id.open_id

    @property
    def in_group(self) -> bool:
        return self.message.chat_type not in ("p2p", "private")  # Lark says the latter.

    def is_older_than(self, moment: float) -> bool:
        return self.message.create_time is not None and self.message.create_time / 1000 < moment

    def mentions(self, open_id: str) -> bool:
        return any(mention.open_id == open_id for mention in self.message.mentions or ())


class _Operator(_Person):
    tenant_key: str | None = None


class _Value(Payload):
    value: Id


class _Action(Payload):
    value: _Value


class _Context(Payload):
    open_message_id: str | None = Field(None, max_length=256)


class _Clicked(Payload):
    operator: _Operator
    action: _Action
    context: _Context | None = None


def read_click(envelope: Envelope) -> tuple[Click, str | None]:
    """The click, and its card's message id."""
    event = _Clicked.model_validate(envelope.event)
    member = event.operator.tenant_key == envelope.header.tenant_key
    click = Click(value=event.action.value.value, account=event.operator.open_id, member=member)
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
    return Message(key=message.message_id, account=event.account, member=member, chat=chat, text=_text(message, bot))


def _text(message: _Message, bot: str | None) -> str:
    names = {"@_all": "@all", "all": "@all"}
    for mention in message.mentions or ():
        name = "" if bot and mention.open_id == bot else f"@{mention.name or mention.open_id}"
        names |= {mention.key: name, mention.open_id or mention.key: name}

    def named(match: re.Match[str]) -> str:
        return (name := names.get(match[1], match[1])) and name + match[2]

    try:
        if message.message_type == "text":
            text = _LINK.sub(lambda link: _link(link[1], link[2]), _Text.parse(message.content or "").text)
            return _PLACEHOLDER.sub(named, text).strip()
        if message.message_type == "post":
            return _post_text(parse_json(message.content or ""), names).strip()
    except ValueError:
        pass  # Its sender is known, and is told that it cannot be read.
    return ""


def _post_text(content: Json, names: dict[str, str]) -> str:
    # Some clients wrap it in a language, such as "zh_cn".
    post = _Post.model_validate(content if "content" in content else next(iter(content.values()), None))
    lines = ("".join(_node_text(node, names) for node in line or ()) for line in post.content)
    return "\n".join([post.title or "", *lines])


def _node_text(node: _Node, names: dict[str, str]) -> str:
    if node.tag == "at":
        return names.get(node.user_id or "", f"@{node.user_name or node.user_id}")
    return _link(node.text or "", node.href) if node.href else node.text or ""


def _link(label: str, address: str) -> str:
    """Feishu makes a link of any address that is typed, and that should read as it was typed."""
    if label and address.rstrip("/").endswith(label.rstrip("/")):
        return label
    return f"{label} ({address})" if label else address
