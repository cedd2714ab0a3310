"""Replies as rich-text posts, and questions and tables as cards.

Text goes in `text` nodes, `text` columns and `plain_text` elements, where Feishu reads no markup. Only the words around
a table are Markdown, and need escaping.
"""

import re
from dataclasses import replace

from reachbot import Button, Card, ClickResult, SendError, Table
from reachbot_channels._common import render as common
from reachbot_channels._common.markdown import clean
from reachbot_channels._common.payloads import Json, to_json
from reachbot_channels._common.tables import check_shape, preview
from reachbot_channels.feishu import forms

_LIMIT = 29_000  # Feishu takes 30 KB of request body.
_TITLE, _LABEL, _LINE = 60, 100, 500
# A piece marks its styles with control characters, which the text itself cannot hold.
_DIALECT = common.Dialect(
    marks={"bold": ("\1", "\5"), "italic": ("\2", "\5"), "strike": ("\3", "\5"), "block": ("\4", "\5")}, grid_width=72
)
_MARKUP = re.compile(r"[&<>*_~`\[\]\\#|]|:(?=\w+:)|^[-+=]", re.M)
_CARD_MARKDOWN = common.Dialect(
    escape=lambda text: _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", text),
    marks={"bold": ("**", "**"), "italic": ("*", "*"), "strike": ("~~", "~~")},
    gap=" ",
)
_COLUMNS, _PAGE, _PREVIEW = 50, 10, 100
_STYLES = {"\1": "bold", "\2": "italic", "\3": "lineThrough"}
_BLOCK = re.compile("\n?\4([^\4\5]*)\5\n?")
_RUN = re.compile("([\1-\3]?)([^\1-\5]+)")


def pieces(markdown: str) -> list[str]:
    return common.render(markdown, _DIALECT, limit=_LIMIT, measure=_post_size)


def post(piece: str) -> str:
    lines: list[list[Json]] = []
    for position, part in enumerate(_BLOCK.split(piece)):
        if position % 2:
            lines.append([{"tag": "code_block", "text": part}])
        elif part:
            lines.extend([_node(*run) for run in _RUN.findall(line) or [("", "")]] for line in part.split("\n"))
    return to_json({"zh_cn": {"title": "", "content": lines}})


def card(source: Card) -> Json:
    """If it is too long for one message, its text and facts are left to `overflow`."""
    if not _fits(source):
        title, note = (common.shorten(line, limit=_LINE) for line in (source.title, source.note))
        source = replace(source, title=title, text="", facts=(), note=note)
    return _card(source)


def table_card(table: Table, above: str, below: str) -> str:
    """Raises `SendError` if Feishu would refuse it. Numbers go as text, so that they read as they do elsewhere."""
    check_shape(table, most_columns=_COLUMNS)
    columns = [
        {"name": f"c{n}", "display_name": clean(column.heading), "data_type": "text"}
        | {"horizontal_align": "right" if column.type == "number" else "left"}
        for n, column in enumerate(table.columns)
    ]
    drawn = {
        "tag": "table",
        "page_size": _PAGE,
        "row_height": "auto",
        "header_style": {"background_style": "grey", "bold": True},
        "columns": columns,
        "rows": [{f"c{n}": clean(cell) for n, cell in enumerate(row)} for row in table.cells()],
    }
    summary = common.shorten(preview(table, common.plain_text(above)), limit=_PREVIEW)
    config = {"update_multi": True, "width_mode": "fill", "summary": {"content": summary}}
    elements = [*_marked_up(above), drawn, *_marked_up(below)]
    content = to_json({"schema": "2.0", "config": config, "body": {"elements": elements}})
    if _size(content) > _LIMIT:
        raise SendError("bad_content", "the table has too much text for one message")
    return content


def overflow(source: Card) -> list[str]:
    """The pieces to send ahead of a card that cannot show everything."""
    return [] if _fits(source) else common.split_text(common.card_text(source), limit=_LIMIT, measure=_post_size)


def click_answer(result: ClickResult) -> Json:
    """Only the clicker sees the toast; the whole chat sees the card."""
    answer: Json = {}
    if result.notice:
        kind = "success" if result.status == "accepted" else "warning"
        answer["toast"] = {"type": kind, "content": common.shorten(result.notice, limit=_LINE)}
    if result.card and result.status != "wrong_person":
        answer["card"] = {"type": "raw", "data": card(result.card)}
    return answer


def _post_size(piece: str) -> int:
    return _size(post(piece))


def _fits(source: Card) -> bool:
    return _size(to_json(_card(source))) <= _LIMIT


def _size(content: str) -> int:
    """Content is JSON inside a JSON string, so it is escaped twice."""
    return common.utf8_bytes(to_json(content))


def _marked_up(markdown: str) -> list[Json]:
    drawn = common.render(markdown, _CARD_MARKDOWN, limit=_LIMIT, measure=_size)
    return [{"tag": "markdown", "content": piece} for piece in drawn]


def _node(mark: str, text: str) -> Json:
    return {"tag": "text", "text": text} | ({"style": [_STYLES[mark]]} if mark else {})


def _card(source: Card) -> Json:
    source = common.titled(source, _TITLE)  # The list of chats shows a card by its title.
    title = common.shorten(source.title, limit=_TITLE)
    facts = "\n".join(f"{name}: {value}" for name, value in source.facts)
    paragraphs = ("" if title == source.title else source.title, source.text, facts)
    elements: list[Json] = [{"tag": "div", "text": _plain(text)} for text in paragraphs if text]
    if form := source.form:
        if form.title and form.title != source.title:
            elements.append({"tag": "div", "text": _plain(common.shorten(form.title, limit=_LINE))})
        elements.append(forms.container(form, _button(form.submit)))
    if source.buttons:
        columns = [{"tag": "column", "width": "auto", "elements": [_button(button)]} for button in source.buttons]
        elements.append({"tag": "column_set", "flex_mode": "flow", "columns": columns})
    if source.note:
        elements.append({"tag": "div", "text": _plain(source.note) | {"text_size": "notation"}})
    header = {"title": _plain(title), "template": "orange" if source.buttons or source.form else "grey"}
    return {
        "schema": "2.0",
        "config": {"update_multi": True},
        **({"header": header} if title else {}),
        "body": {"elements": elements},
    }


def _button(button: Button) -> Json:
    value = {"value": button.value}
    return {
        "tag": "button",
        "text": _plain(common.shorten(button.label, limit=_LABEL)),
        "type": "default" if button.style == "plain" else button.style,
        "value": value,  # Where the SDK puts it; Feishu's reference has it in `behaviors`.
        "behaviors": [{"type": "callback", "value": value}],
    }


def _plain(text: str) -> Json:
    return {"tag": "plain_text", "content": clean(text)}
