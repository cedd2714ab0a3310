"""The arguments of the reports tools, and the words that people use for them."""

from typing import Annotated, Literal, TypeAlias

from reachbot_domains._wording import argument

_WAYS = {"email": ["e-mail", "mail", "邮件", "邮箱"], "chat": ["dm", "direct message", "聊天", "私信", "私聊"]}

To: TypeAlias = Annotated[
    str,
    argument("recipient", "收件人", "A colleague or a named destination, as the person wrote it.", format="recipient"),
]
Via: TypeAlias = Annotated[
    Literal["email", "chat"] | None,
    argument("way of sending", "发送方式", "Only if the person said how.", **{"x-values": _WAYS}),
]
