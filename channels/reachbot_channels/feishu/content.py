"""The `content` of a message, which is JSON of another shape for each type, as plain text and attachments."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from reachbot import Attachment
from reachbot_channels._common.downloads import PICTURE, RECORDING, VIDEO, media_type_of
from reachbot_channels._common.payloads import Json, Payload, parse_json
from reachbot_channels._common.quotes import strings_under

_PLACEHOLDER = re.compile(r"(@_user_\d+|@_all)( ?)")
_LINK = re.compile(r"\[([^\[\]\n]*)\]\(((?:https?://|mailto:)[^\s()\[]+)\)")
_FILES = {"image": PICTURE, "img": PICTURE, "audio": RECORDING, "media": VIDEO, "file": "", "folder": ""}
"""The media type of each type of message or node that holds a file."""
_EVERYONE = {"@_all": "@all", "all": "@all"}


class _FeishuText(Payload):
    text: str


class _PostNode(Payload):
    tag: str = ""
    text: str | None = None
    href: str | None = None
    user_id: str | None = None
    user_name: str | None = None
    image_key: str = ""
    file_key: str = ""
    file_name: str = ""


class _FeishuPost(Payload):
    title: str | None = None
    content: list[list[_PostNode] | None]


def read_content(
    message_id: str, kind: str, content: str, names: Mapping[str, str]
) -> tuple[str, tuple[Attachment, ...]]:
    """`names` has the word for each placeholder or id of a mention. What is malformed reads as nothing."""
    names = {**_EVERYONE, **names}

    def named(match: re.Match[str]) -> str:
        return (name := names.get(match[1], match[1])) and name + match[2]

    try:
        if kind == "text":
            text = _LINK.sub(lambda link: _link(link[1], link[2]), _FeishuText.parse(content).text)
            return _PLACEHOLDER.sub(named, text).strip(), ()
        if kind == "post":
            return _read_post(message_id, parse_json(content), names)
        if kind == "interactive":
            return _card_text(parse_json(content)), ()
        if kind in _FILES:
            return "", (_attachment(message_id, kind, _PostNode.parse(content)),)
    except ValueError:
        pass  # Its sender is known, and is told that it cannot be read.
    return "", ()


def _read_post(message_id: str, content: Json, names: Mapping[str, str]) -> tuple[str, tuple[Attachment, ...]]:
    # Some clients wrap it in a language, such as "zh_cn".
    post = _FeishuPost.model_validate(content if "content" in content else next(iter(content.values()), None))
    lines = ("".join(_node_text(node, names) for node in line or ()) for line in post.content)
    files = (_attachment(message_id, n.tag, n) for line in post.content for n in line or () if n.tag in _FILES)
    return "\n".join([post.title or "", *lines]).strip(), tuple(files)


def _card_text(card: Json) -> str:
    shown = {key: part for key, part in card.items() if key != "config"}
    lines = list(strings_under(shown, ("title", "text", "content")))
    match card:
        case {"body": {"elements": list(elements)}}:
            for element in elements:
                match element:
                    case {"tag": "table", "rows": list(rows)}:
                        lines += [" ".join(strings_under(row, row)) for row in rows if isinstance(row, dict)]
    return "\n".join(lines)


def _attachment(message_id: str, kind: str, node: _PostNode) -> Attachment:
    key, resource = (node.image_key, "image") if _FILES[kind] == PICTURE else (node.file_key, "file")
    reference = f"{quote(message_id, safe='')}/resources/{quote(key, safe='')}?type={resource}"
    return Attachment(
        name=node.file_name,
        media_type=_FILES[kind] or media_type_of(node.file_name),
        reference=reference if key and message_id and kind != "folder" else "",
    )


def _node_text(node: _PostNode, names: Mapping[str, str]) -> str:
    if node.tag == "at":
        return names.get(node.user_id or "", f"@{node.user_name or node.user_id}")
    return _link(node.text or "", node.href) if node.href else node.text or ""


def _link(label: str, address: str) -> str:
    """Feishu makes a link of any address that is typed, and that should read as it was typed."""
    if label and address.rstrip("/").endswith(label.rstrip("/")):
        return label
    return f"{label} ({address})" if label else address
