"""Replies and cards in Telegram's HTML."""

import html
import re
from dataclasses import replace

from telegram import InlineKeyboardButton, InlineKeyboardMarkup

from reachbot import Card
from reachbot_channels._common.markdown import clean
from reachbot_channels._common.render import Dialect, card_text, render, shorten, split_text, utf8_bytes, utf16_units

_LIMIT = 4096
_MOST_ENTITIES = 100
_MOST_BYTES = 32768
_TAG = re.compile(r"<[^>]*>")
# Telegram finds mentions and one-tap commands in any text that is not code. It looks after it has removed the tags,
# so a sign that ends one run could join the letters of the next.
_LIVE = re.compile(r"((?<![a-z0-9_])@(?:[a-z0-9_]+|\Z)|(?<![\w/<>])/(?:[a-z0-9_@]+|\Z)|\btg:\S+)", re.IGNORECASE)


def _escape_code(text: str) -> str:
    return html.escape(text, quote=False)


def _code(text: str) -> str:
    return f"<code>{_escape_code(text)}</code>"


def _escape(text: str) -> str:
    return "".join(_code(part) if index % 2 else _escape_code(part) for index, part in enumerate(_LIVE.split(text)))


_HTML = Dialect(
    escape=_escape,
    escape_code=_escape_code,
    marks={
        "bold": ("<b>", "</b>"),
        "italic": ("<i>", "</i>"),
        "strike": ("<s>", "</s>"),
        "code": ("<code>", "</code>"),
        "block": ("<pre>", "</pre>"),
    },
)


def without_markup(piece: str) -> str:
    return html.unescape(_TAG.sub("", piece))


def _size(piece: str) -> int:
    """The share of Telegram's three limits that is most used up. Past the 100th entity, mentions would come alive."""
    entities = piece.count("</") + piece.count("</code>")  # code cuts a style around it in two
    return max(
        utf16_units(without_markup(piece)),
        entities * (_LIMIT // _MOST_ENTITIES + 1),
        utf8_bytes(piece) * _LIMIT // _MOST_BYTES + 1,
    )


def render_text(markdown: str) -> list[str]:
    return render(markdown, _HTML, limit=_LIMIT, measure=_size)


def render_card(card: Card) -> tuple[list[str], str]:
    """The messages that must go first if the card is too long for one, and the message that takes the buttons."""
    facts = [f"{_escape(name)}: {_code(value) if value else ''}" for name, value in card.facts]
    whole = _layout(card.title, [_escape(card.text), *facts], card.note)
    if _size(whole) <= _LIMIT:
        return [], whole
    lead = split_text(card_text(card), limit=_LIMIT, measure=_size, escape=_escape)
    beginning = shorten(card_text(replace(card, title="", note="")), limit=300)
    return lead, _layout(_brief(card.title), [_code(beginning)], _brief(card.note))


def keyboard(card: Card) -> InlineKeyboardMarkup | None:
    """Two buttons sit side by side. More get a row each, as Telegram cuts a label to the width of its button."""
    if not card.buttons:
        return None
    buttons = [
        InlineKeyboardButton(
            clean(button.label), callback_data=button.value, style=None if button.style == "plain" else button.style
        )
        for button in card.buttons
    ]
    return InlineKeyboardMarkup.from_row(buttons) if len(buttons) == 2 else InlineKeyboardMarkup.from_column(buttons)


def _layout(title: str, body: list[str], note: str) -> str:
    lines = [title and f"<b>{_escape(title)}</b>", *body, note and f"<i>{_escape(note)}</i>"]
    return clean("\n".join(filter(None, lines)))


def _brief(text: str) -> str:
    return shorten(text, limit=_LIMIT // 4, measure=lambda part: _size(_escape(part)))
