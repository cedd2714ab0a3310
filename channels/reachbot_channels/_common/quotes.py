"""Other people's words in a message: what it answers or forwards, and whom it mentions."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from reachbot import Attachment, Message

UNREADABLE = "…"
"""The quote of a message whose words cannot be had, so that "this one" is not taken to mean something else."""


def with_quote(message: Message, text: str, files: Iterable[Attachment] = ()) -> Message:
    """Add a message that this one answers or forwards. Its recordings are kept from being heard as the sender's."""
    files = tuple(files)
    words = "\n".join(filter(None, (message.quote, text.strip(), *(file.transcript for file in files))))
    muted = (replace(f, reference="", transcript="") if _is_spoken(f) else f for f in files)
    return replace(message, quote=words or UNREADABLE, attachments=(*message.attachments, *muted))


def mention(mentions: dict[str, str], sign: str, name: str | None, target: str) -> str:
    """The word for an account or a chat, noted in `mentions`. Of two with one name, the second goes by its id."""
    word = sign + (name or target)
    if mentions.setdefault(word, target) != target:
        mentions[word := sign + target] = target
    return word


def strings_under(node: object, keys: Container[str], *, wanted: bool = False) -> Iterator[str]:
    """The words of a card or the like, whose layout is not documented: each string that one of `keys` holds."""
    if isinstance(node, str) and wanted and node.strip():
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from strings_under(item, keys, wanted=wanted)
    elif isinstance(node, dict):
        for key, value in node.items():
            yield from strings_under(value, keys, wanted=key in keys)


def _is_spoken(file: Attachment) -> bool:
    return bool(file.transcript) or file.media_type.startswith(("audio/", "video/"))
