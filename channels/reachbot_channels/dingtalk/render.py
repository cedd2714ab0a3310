"""Replies as plain text, and cards as the variables of the admin's template.

DingTalk's Markdown has no escapes and loads images, so a value could not be kept from becoming markup in it.
"""

from dataclasses import replace

from reachbot import Card
from reachbot_channels._common.payloads import to_json
from reachbot_channels._common.render import Dialect, card_text, render, shorten, split_text, titled, utf8_bytes

_MESSAGE_BYTES = 15000
_VARIABLE_BYTES = 1000
_BUTTONS = 6
_TITLE = 60


def _size(text: str) -> int:
    """The limit is on `msgParam`, which is JSON."""
    return utf8_bytes(to_json({"content": text}))


def render_text(markdown: str) -> list[str]:
    return render(markdown, Dialect(), limit=_MESSAGE_BYTES, measure=_size)


def card_variables(card: Card) -> dict[str, str]:
    """Every variable is always set, as an update keeps those that it leaves out."""
    variables = _texts(card)
    for number in range(1, _BUTTONS + 1):
        button = card.buttons[number - 1] if number <= len(card.buttons) else None
        variables[f"label{number}"] = button.label if button else ""
        variables[f"value{number}"] = button.value if button else ""
    return {name: fit(text) for name, text in variables.items()}


def card_lead(card: Card) -> list[str]:
    """The messages that must go first, with the whole of a card that is too long for its variables."""
    if all(fit(text) == text for text in _texts(card).values()):
        return []
    return split_text(card_text(card), limit=_MESSAGE_BYTES, measure=_size)


def fit(text: str) -> str:
    return shorten(text, limit=_VARIABLE_BYTES, measure=utf8_bytes)


def _texts(card: Card) -> dict[str, str]:
    card = titled(card, _TITLE)
    return {"title": card.title, "text": card_text(replace(card, title="", note="")), "note": card.note}
