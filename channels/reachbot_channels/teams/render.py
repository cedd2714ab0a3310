"""Replies as Teams' XML, and questions, forms and tables as Adaptive Cards.

A card's words go in text runs, where Teams reads no markup. It reads Markdown in a `TextBlock` and a `FactSet`, with no
sure way to escape it, so neither is used.
"""

import re
from dataclasses import replace
from functools import partial
from html import escape

from reachbot import Button, Card, Form, FormField, SendError, Table
from reachbot_channels._common import render as common
from reachbot_channels._common.forms import control, is_multiline
from reachbot_channels._common.markdown import Span, clean, parse
from reachbot_channels._common.payloads import Json, to_json
from reachbot_channels._common.tables import check_shape, preview

ADAPTIVE_CARD = "application/vnd.microsoft.card.adaptive"
VERB, INPUT = "reach", "field_"

_TEXT, _CARD = 16_000, 39_000  # In UTF-16 units. Microsoft advises at most 80 KB a message.
_LABEL, _LINE, _PREVIEW, _COLUMNS = 100, 500, 100, 8
_escape = partial(escape, quote=False)
_XML = common.Dialect(
    escape=_escape,
    marks={
        "bold": ("<strong>", "</strong>"),
        "italic": ("<em>", "</em>"),
        "strike": ("<strike>", "</strike>"),
        "code": ("<code>", "</code>"),
        "block": ("<pre>", "</pre>"),
    },
    newline="<br/>",
)
_BOLD, _SUBTLE = {"weight": "Bolder"}, {"size": "Small", "isSubtle": True}
_RUN_STYLES: dict[str, Json] = {
    "bold": _BOLD,
    "italic": {"italic": True},
    "strike": {"strikethrough": True},
    "code": {"fontType": "Monospace"},
    "block": {"fontType": "Monospace"},
}


def pieces(markdown: str) -> list[str]:
    return common.render(markdown, _XML, limit=_TEXT, measure=_size)


def plain_pieces(words: str) -> list[str]:
    return common.split_text(words, limit=_TEXT, measure=_size, escape=_escape, newline=_XML.newline)


def text(piece: str) -> Json:
    return {"type": "message", "textFormat": "xml", "text": piece}


def attached(kind: str, content: Json, **more: str) -> Json:
    """An attachment goes alone: Teams may split a message of several parts, and then gives no id for it."""
    attachment = {"contentType": f"application/vnd.microsoft.{kind}", "content": content, **more}
    return {"type": "message", "attachments": [attachment]}


def card_message(source: Card) -> Json:
    return _message(card(source), source.title or source.text)


def card(source: Card) -> Json:
    """If it is too long for one message, its text and facts are left to `overflow`."""
    if not _fits(source):
        title, note = (common.shorten(line, limit=_LINE) for line in (source.title, source.note))
        source = replace(source, title=title, text="", facts=(), note=note)
    return _card(source)


def overflow(source: Card) -> list[str]:
    """The pieces to send ahead of a card that cannot show everything."""
    return [] if _fits(source) else plain_pieces(common.card_text(source))


def table_message(table: Table, above: str, below: str) -> Json:
    """Raises `SendError` if it is too large. A card does not scroll sideways, so a wide table is better as text."""
    check_shape(table, most_columns=_COLUMNS)
    rows = [[column.heading for column in table.columns], *table.cells()]
    columns = [
        {"width": min(max(4, *map(len, cells)), 30)}
        | ({"horizontalCellContentAlignment": "Right"} if column.type == "number" else {})
        for column, cells in zip(table.columns, zip(*rows, strict=True), strict=True)
    ]
    drawn = [
        {"type": "TableRow", "cells": [{"type": "TableCell", "items": _lines(c, {} if n else _BOLD)} for c in row]}
        for n, row in enumerate(rows)
    ]
    grid = {"type": "Table", "firstRowAsHeaders": True, "columns": columns, "rows": drawn}
    content = _adaptive([*_marked_up(above), grid, *_marked_up(below)], "1.5") | {"msteams": {"width": "full"}}
    if _size(content) > _CARD:
        raise SendError("bad_content", "the table has too much text for one message")
    return _message(content, preview(table, common.plain_text(above)))


def _message(content: Json, summary: str) -> Json:
    """`summary` is what a notification says."""
    return attached("card.adaptive", content) | {"summary": common.shorten(summary, limit=_PREVIEW)}


def _adaptive(body: list[Json], version: str) -> Json:
    return {"type": "AdaptiveCard", "version": version, "body": body}


def _fits(source: Card) -> bool:
    return _size(_card(source)) <= _CARD


def _size(content: object) -> int:
    return common.utf16_units(to_json(content))


def _card(source: Card) -> Json:
    body = [*_lines(source.title, _BOLD | {"size": "Medium"}), *_lines(source.text)]
    body += _paragraphs(
        [span for name, value in source.facts for span in (Span(f"{name}: ", "bold"), Span(f"{value}\n"))]
    )
    if source.form:
        body += _form(source.form, source)
    body += _lines(source.note, _SUBTLE)
    # A button beside a form must work while a required field is empty.
    actions = [_action(button, source) | {"associatedInputs": "none"} for button in source.buttons]
    return _adaptive(body, "1.4") | ({"actions": actions} if actions else {})


def _action(button: Button, source: Card, **data: object) -> Json:
    style = {"primary": "positive", "danger": "destructive"}.get(button.style, "default")
    return {
        "type": "Action.Execute",
        "title": common.shorten(button.label, limit=_LABEL),
        "style": style,
        "verb": VERB,
        "data": {"value": button.value, "card": source.id, **data},
    }


def _form(form: Form, source: Card) -> list[Json]:
    """Teams may leave an empty input out of its answer, so the button names them all."""
    elements = [] if form.title == source.title else _lines(form.title, _BOLD)
    for field in form.fields:
        elements += [_input(field), *_lines(field.error, {"color": "Attention"}), *_lines(field.hint, _SUBTLE)]
    submit = _action(form.submit, source, fields=[field.name for field in form.fields])
    return [*elements, {"type": "ActionSet", "actions": [submit]}]


def _input(field: FormField) -> Json:
    label = common.shorten(field.label or field.name, limit=_LABEL)
    drawn = {"id": INPUT + field.name, "label": label, "isRequired": field.required, "value": clean(field.value)}
    match control(field):
        case "choice":
            choices = [
                {"title": common.shorten(n or value, limit=_LABEL), "value": value} for value, n in field.options
            ]
            return {"type": "Input.ChoiceSet", "style": "compact", "choices": choices, **drawn}
        case "date":
            return {"type": "Input.Date", **drawn}
        case _:  # `Input.Number` holds a float, which would round a long number.
            return {"type": "Input.Text", "isMultiline": is_multiline(field), **drawn}


def _marked_up(markdown: str) -> list[Json]:
    return _paragraphs(parse(markdown, grid_width=-1))


def _lines(words: str, style: Json | None = None) -> list[Json]:
    return _paragraphs([Span(words)], style)


def _paragraphs(spans: list[Span], style: Json | None = None) -> list[Json]:
    """A block for each line, as a text run does not break at a newline on every client."""
    lines: list[list[Json]] = [[]]
    for span in spans:
        for position, part in enumerate(clean(span.text).split("\n")):
            if position:
                lines.append([])
            if part:
                literal = re.sub(r"\{(?=\{)", "{\N{ZERO WIDTH SPACE}", part)  # Teams would format `{{DATE(…)}}`.
                lines[-1].append(
                    {"type": "TextRun", "text": literal, **_RUN_STYLES.get(span.style, {}), **(style or {})}
                )
    return [
        {"type": "RichTextBlock", "inlines": runs} | ({"spacing": "None"} if number and lines[number - 1] else {})
        for number, runs in enumerate(lines)
        if runs
    ]
