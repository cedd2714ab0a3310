"""Slack's mrkdwn and blocks, in both directions."""

import json
import re
from typing import Any, TypeAlias

from reachbot import Button, Card
from reachbot_channels._common.render import Dialect, card_text, render, shorten, split_text, utf16_units

Json: TypeAlias = dict[str, Any]

NO_PREVIEWS = {"unfurl_links": False, "unfurl_media": False}
"""Slack fetches an address to preview it, which would hand its query to whoever chose it."""

_MESSAGE, _SECTION, _NOTE, _HEADER, _LABEL = 3500, 3000, 1000, 150, 75
_SECTIONS_A_MESSAGE = 3  # Slack refuses blocks that come to about 13,000 characters.

_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_STYLED = re.compile(r"`[^`]*`|<[^<>]*>|(?<![\w*~])([*_~])(?![\s*_~])((?:(?!\1).)*[^\s*_~])\1(?![\w*~])")
_OPENS_STYLE = re.compile(r"(?<![^\W_])(?=([*_~])\S.*?\1)|^(?=&gt;)", re.M)


def read(mrkdwn: str) -> str:
    """What a person's message says, without its markup."""
    text = _TOKEN.sub(_read_token, _STYLED.sub(lambda styled: styled[2] or styled[0], mrkdwn))
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _read_token(token: re.Match[str]) -> str:
    target, label = token[1], token[2]
    if target[0] in "@#":
        return target[0] + (label or target[1:])
    if target[0] == "!":
        return label or "@" + target[1:]
    # Slack makes links of addresses and phone numbers as they are typed; the label is what was typed.
    if label and (target.endswith(label) or target.startswith("tel:")):
        return label
    return f"{label} ({target})" if label else target.removeprefix("mailto:")


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _escape_code(text: str) -> str:
    return escape(text).replace("`", "\N{REVERSED PRIME}")


def _escape_mrkdwn(text: str) -> str:
    # mrkdwn has no escapes, but a mark opens only at the start of a word, which an invisible letter spoils.
    return _OPENS_STYLE.sub("\N{SOFT HYPHEN}", _escape_code(text))


_MRKDWN = Dialect(
    escape=_escape_mrkdwn,
    escape_code=_escape_code,
    marks={
        "bold": ("*", "*"),
        "italic": ("_", "_"),
        "strike": ("~", "~"),
        "code": ("`", "`"),
        "block": ("```\n", "\n```"),
    },
    gap="\N{ZERO WIDTH SPACE}",
    grid_width=88,
)


def to_mrkdwn(markdown: str) -> list[str]:
    return render(markdown, _MRKDWN, limit=_MESSAGE, measure=utf16_units)


def card_messages(card: Card) -> list[Json]:
    """A card as the `text` and `blocks` of one message or, if it is long, of several. The last has the buttons."""
    headed = card.title.strip() and _size(escape(card.title)) <= _HEADER
    body = card_text(Card(id=card.id, title="" if headed else card.title, text=card.text, facts=card.facts))
    pieces = split_text(body, limit=_SECTION, measure=_size, escape=escape)
    sections = [{"type": "section", "text": _plain(piece)} for piece in pieces]
    pages = [sections[at : at + _SECTIONS_A_MESSAGE] for at in range(0, len(sections) or 1, _SECTIONS_A_MESSAGE)]
    if headed:
        pages[0].insert(0, {"type": "header", "text": _plain(_fit(card.title.strip(), _HEADER))})
    ending: list[Json] = []
    if card.note.strip():
        ending.append({"type": "context", "elements": [_plain(_fit(card.note, _NOTE))]})
    if card.buttons:
        ending.append({"type": "actions", "elements": [_button(*numbered) for numbered in enumerate(card.buttons)]})
    summary = _summary(card_text(card))
    return [{"text": summary, "blocks": blocks} for blocks in (*pages[:-1], pages[-1] + ending)]


def notice_message(text: str) -> Json:
    return {"text": _summary(text), "blocks": [{"type": "section", "text": _plain(_fit(text, _SECTION))}]}


def _summary(text: str) -> str:
    """For notifications and screen readers. Edits cannot switch previews off, so it holds no working address."""
    return _fit(text.replace("://", ":\N{ZERO WIDTH SPACE}//"), _SECTION)


def _button(position: int, button: Button) -> Json:
    style = {} if button.style == "plain" else {"style": button.style}
    label = _plain(_fit(button.label, _LABEL))
    return {"type": "button", "action_id": f"reach_{position}", "text": label, "value": button.value, **style}


def _plain(escaped: str) -> Json:
    return {"type": "plain_text", "text": escaped, "emoji": False}


def _fit(text: str, limit: int) -> str:
    return escape(shorten(text, limit=limit, measure=lambda part: _size(escape(part))))


def _size(escaped: str) -> int:
    """Slack does not say what it counts in blocks, so this is the most that it could be."""
    return utf16_units(json.dumps(escaped, ensure_ascii=False)) - 2
