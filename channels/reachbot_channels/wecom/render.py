"""Replies and template cards. WeCom documents no escapes, so what would be markup is changed just enough not to be."""

import re
from dataclasses import dataclass, replace

from rich.cells import cell_len

from reachbot import Card
from reachbot_channels._common.markdown import clean
from reachbot_channels._common.payloads import Json
from reachbot_channels._common.render import Dialect, card_text, render, shorten, split_text, titled, utf8_bytes

CLOSED = "closed"
"""The key of the one button on a settled card, since WeCom refuses a card with none."""

_TAG = re.compile(r"<(?=[A-Za-z/!@])")
_MARKUP = re.compile(
    r"""[*`] | \\(?=[!-/:-@\[-`{-~]|$) | ~(?=~) | (?<=~)~ | (?<![^\W_])_ | _(?![^\W_]) | (?<=\])[(:] | &(?=\#?\w+;)
      | (?<!\S)\#(?=\#*(?:\s|$)) | ^> | (?<=-)\| | \|(?=[ :]*-) | ^[-=](?=[-=]*\ *$)""",
    re.VERBOSE | re.MULTILINE,
)
_ADDRESS = re.compile(r"https?://[!#-;=?-~]+")
_ADDRESS_MARKS = str.maketrans({"_": "%5F", "~": "%7E", "*": "%2A"})
_CHINESE = re.compile(r"[\u3400-\u9fff]")
_STYLES = {"primary": 1, "plain": 2, "danger": 3}
# What a card can show without cutting, for the app and the robot alike.
_TITLE, _NOTE, _TEXT, _ROWS, _VALUE = 36, 44, 112, 6, 26
_NAME_CELLS, _LABEL_CELLS = 10, 20


def _no_tags(text: str) -> str:
    return _TAG.sub("＜", text)


def _no_markdown(text: str) -> str:
    """Swap each mark for its full-width twin. An underscore inside a word is no mark, so identifiers stay exact."""
    # An address has an escape of its own, and must go on working.
    text = _ADDRESS.sub(lambda url: _MARKUP.sub(lambda mark: mark[0].translate(_ADDRESS_MARKS), url[0]), text)
    return _MARKUP.sub(lambda mark: chr(ord(mark[0]) + 0xFEE0), _no_tags(text))


@dataclass(frozen=True, slots=True)
class Format:
    dialect: Dialect
    limit: int

    def pieces(self, markdown: str) -> list[str]:
        return render(markdown, self.dialect, limit=self.limit, measure=utf8_bytes)

    def literal(self, text: str) -> list[str]:
        escape, newline = self.dialect.escape, self.dialect.newline
        return split_text(text, limit=self.limit, measure=utf8_bytes, escape=escape, newline=newline)


APP = Format(Dialect(escape=_no_tags), 2048)
"""Plain text: the app's Markdown has no tables or code blocks to offer, and would cost values their punctuation."""
ROBOT = Format(
    Dialect(
        escape=_no_markdown,
        escape_code=lambda code: _no_tags(code).replace("`", "｀"),
        marks={"bold": ("**", "**"), "code": ("`", "`"), "block": ("```\n", "\n```")},
        gap=" ",
        newline="  \n",
    ),
    20480,
)


def template_card(card: Card, task_id: str) -> Json:
    card, chinese = titled(card, _TITLE), _CHINESE.search(card.note or card.title or card.text)
    untitled = ("请选择" if chinese else "Please choose") if card.buttons else "ⓘ"
    drawn: Json = {
        "card_type": "button_interaction",
        "task_id": task_id,
        "main_title": {"title": shorten(card.title, limit=_TITLE) or untitled},
        "button_list": [
            {"text": shorten(label, limit=_LABEL_CELLS, measure=cell_len), "style": _STYLES[b.style], "key": b.value}
            for label, b in zip(_labels(card), card.buttons, strict=True)
        ]
        or [{"text": "已结束" if chinese else "Closed", "style": 2, "key": CLOSED}],
    }
    if card.note and len(card.note) <= _NOTE:
        drawn["main_title"]["desc"] = clean(card.note)
    if len(text := _text(card)) > _TEXT:  # All of it went ahead, so the card keeps only its first line.
        text = _text(replace(card, text=card.text.partition("\n")[0], facts=(), note="" if card.buttons else card.note))
    if text:
        drawn["sub_title_text"] = shorten(text, limit=_TEXT)
    if card.facts and _facts_fit(card):
        drawn["horizontal_content_list"] = [{"keyname": clean(n), "value": clean(v)} for n, v in card.facts]
    return drawn


def overflow(card: Card) -> str:
    """What to send ahead of a card that cannot show everything, as nobody should confirm what they cannot read."""
    labels = _labels(card)
    if labels != [button.label for button in card.buttons]:
        return "\n".join([card_text(card), *labels])
    return "" if len(card.title) <= _TITLE and len(_text(card)) <= _TEXT else card_text(card)


def _text(card: Card) -> str:
    """The card's text, with whatever does not fit its own place. An outcome comes first, lest it be cut off."""
    facts = () if _facts_fit(card) else card.facts
    note = "" if len(card.note) <= _NOTE else card.note
    first, last = ("", note) if card.buttons else (note, "")
    return card_text(replace(card, title=first, facts=facts, note=last)).strip()


def _facts_fit(card: Card) -> bool:
    return len(card.facts) <= _ROWS and all(
        0 < cell_len(name) <= _NAME_CELLS and len(value) <= _VALUE for name, value in card.facts
    )


def _labels(card: Card) -> list[str]:
    """Numbered if any must be cut, so that they can be told apart and matched to the list ahead of the card."""
    labels = [button.label for button in card.buttons]
    if all(cell_len(label) <= _LABEL_CELLS for label in labels):
        return labels
    return [f"({number}) {label}" for number, label in enumerate(labels, 1)]
