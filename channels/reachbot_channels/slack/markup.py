"""Slack's mrkdwn and blocks, in both directions."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from reachbot import Button, Card, SendError, Table
from reachbot_channels._common.markdown import clean
from reachbot_channels._common.quotes import mention
from reachbot_channels._common.render import (
    Dialect,
    card_text,
    plain_text,
    render,
    shorten,
    split_text,
    utf8_bytes,
    utf16_units,
)
from reachbot_channels._common.tables import check_shape, preview

Json: TypeAlias = dict[str, Any]

NO_PREVIEWS = {"unfurl_links": False, "unfurl_media": False}
"""Slack fetches an address to preview it, which would hand its query to whoever chose it."""

_MESSAGE, _SECTION, _NOTE, _HEADER, _LABEL = 3500, 3000, 1000, 150, 75
_SECTIONS_A_MESSAGE = 3  # Slack refuses blocks that come to about 13,000 characters.
_ROWS, _COLUMNS, _CELL_CHARACTERS, _BLOCK_CHARACTERS = 100, 20, 10_000, 12_000
_SUMMARY_BYTES, _PREVIEW = 3000, 300  # `chat.update` refuses a `text` of over 4,000 bytes.

_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_BARE_ID = re.compile(r"<[@#]([UWCG][A-Z0-9]+)\|?>")
_CODE_OR_QUOTE = re.compile(r"```.*?```|^(?:&gt;){3}(.*)|^&gt;(?: |$)([^\n]*)\n?", re.M | re.S)
_STYLED = re.compile(r"`[^`]*`|<[^<>]*>|(?<![\w*~])([*_~])(?![\s*_~])((?:(?!\1).)*[^\s*_~])\1(?![\w*~])")
_OPENS_STYLE = re.compile(r"(?<![^\W_])(?=([*_~])\S.*?\1)|^(?=&gt;)", re.M)


def read(mrkdwn: str, names: Mapping[str, str] | None = None, mentions: dict[str, str] | None = None) -> str:
    """What a person's message says, without its markup. `names` is by id, and `mentions` is filled."""
    mentions = {} if mentions is None else mentions
    text = _STYLED.sub(lambda styled: styled[2] or styled[0], mrkdwn)
    return _unescape(_TOKEN.sub(lambda token: _read_token(token, names or {}, mentions), text)).strip()


def bare_ids(mrkdwn: str) -> list[str]:
    return list(dict.fromkeys(_BARE_ID.findall(mrkdwn)))


def split_quote(mrkdwn: str) -> tuple[str, str]:
    """A person's own lines, and those that they set off as a quotation."""
    quoted = (found[1] or found[2] for found in _CODE_OR_QUOTE.finditer(mrkdwn))
    own = _CODE_OR_QUOTE.sub(lambda found: found[0] if found[0].startswith("`") else "", mrkdwn)
    return own, "\n".join(filter(None, quoted))


def _unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _read_token(token: re.Match[str], names: Mapping[str, str], mentions: dict[str, str]) -> str:
    target, label = token[1], token[2]
    if target[0] in "@#":
        return escape(mention(mentions, target[0], _unescape(label or "") or names.get(target[1:]), target[1:]))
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
        pages[0].insert(0, {"type": "header", "text": label(card.title.strip(), _HEADER)})
    ending: list[Json] = []
    if card.note.strip():
        ending.append({"type": "context", "elements": [label(card.note, _NOTE)]})
    if card.buttons:
        ending.append({"type": "actions", "elements": [_button(*numbered) for numbered in enumerate(card.buttons)]})
    summary = _summary(card_text(card))
    return [{"text": summary, "blocks": blocks} for blocks in (*pages[:-1], pages[-1] + ending)]


def table_message(table: Table, above: str, below: str) -> Json:
    """Raises `SendError` if Slack would refuse it. It reads no markup in a `raw_text` cell, and takes no empty one."""
    check_shape(table, most_columns=_COLUMNS, most_rows=_ROWS - 1)
    header = [column.heading for column in table.columns]
    rows = [[clean(cell) or "\N{NO-BREAK SPACE}" for cell in row] for row in (header, *table.cells())]
    before, after = (render(part, _MRKDWN, limit=_SECTION, measure=_size) for part in (above, below))
    size = sum(utf16_units(cell) for row in rows for cell in row)
    if size > _CELL_CHARACTERS or size + sum(map(_size, before + after)) > _BLOCK_CHARACTERS:
        raise SendError("bad_content", "the table has too much text for one message")
    drawn = {
        "type": "table",
        "column_settings": [{"align": "right"} if c.type == "number" else {"is_wrapped": True} for c in table.columns],
        "rows": [[{"type": "raw_text", "text": cell} for cell in row] for row in rows],
    }
    summary = _summary(shorten(preview(table, plain_text(above)), limit=_PREVIEW))
    return {"text": summary, "blocks": [*map(_marked_up, before), drawn, *map(_marked_up, after)]}


def notice_message(text: str) -> Json:
    return {"text": _summary(text), "blocks": [{"type": "section", "text": label(text, _SECTION)}]}


def label(text: str, limit: int) -> Json:
    """Plain text for a block, cut to fit."""
    return _plain(_fit(text, limit))


def _summary(text: str) -> str:
    """For notifications and screen readers. Edits cannot switch previews off, so it holds no working address."""
    return _fit(text.replace("://", ":\N{ZERO WIDTH SPACE}//"), _SUMMARY_BYTES, utf8_bytes)


def _button(position: int, button: Button) -> Json:
    style = {} if button.style == "plain" else {"style": button.style}
    text = label(button.label, _LABEL)
    return {"type": "button", "action_id": f"reach_{position}", "text": text, "value": button.value, **style}


def _plain(escaped: str) -> Json:
    return {"type": "plain_text", "text": escaped, "emoji": False}


def _marked_up(mrkdwn: str) -> Json:
    """Without `verbatim`, Slack makes a ping of a bare `@here`."""
    return {"type": "section", "text": {"type": "mrkdwn", "text": mrkdwn, "verbatim": True}}


def _size(escaped: str) -> int:
    """Slack does not say what it counts in blocks, so this is the most that it could be."""
    return utf16_units(json.dumps(escaped, ensure_ascii=False)) - 2


def _fit(text: str, limit: int, measure: Callable[[str], int] = _size) -> str:
    return escape(shorten(text, limit=limit, measure=lambda part: measure(escape(part))))
