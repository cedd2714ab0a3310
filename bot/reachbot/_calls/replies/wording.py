"""How a call's ending is put to a person, when no model words it."""

import re
from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any

from jinja2 import Template
from pydantic import JsonValue

from reachbot._audit.entries import MASK, masked
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.replies.excerpts import Excerpt
from reachbot._guard.directory import Directory
from reachbot._observe.logs import tool_log
from reachbot._tools.arguments import sensitive_names
from reachbot._tools.spec import ToolSpec
from reachbot._tools.templates import markdown_template, table
from reachbot._types.phrases import plain, say
from reachbot._types.text import Language, Localized, escape_markdown, localize

_LONGEST_RENDERING = 200_000
_LINES_UNPAGED = 50
_LINES_A_PAGE = 25
_ROWS_UNPAGED = 30


def rendered(
    tool: ToolSpec,
    wording: Localized | None,
    language: Language,
    compiled: Callable[[str], Template],
    known: Mapping[str, Any],
) -> str | None:
    """None if the tool has no such template, or it fails: the caller then uses plain wording of its own."""
    if wording is None:
        return None
    try:
        text = ""
        for piece in compiled(localize(wording, language)).generate(known):
            text += piece
            if len(text) > _LONGEST_RENDERING:  # A loop over a huge result would hold up everyone.
                return f"{text[:_LONGEST_RENDERING]}\n\n{plain('calls.cut_short', language)}"
        return text.strip()
    except Exception as error:  # noqa: BLE001 - a template can raise anything, and the person still needs an answer
        tool_log.warning("a template of {} failed: {}: {}", tool.name, type(error).__name__, error)
        return None


def result_text(
    tool: ToolSpec, result: JsonValue, known: Mapping[str, Any], language: Language, page: int | None
) -> tuple[str, bool]:
    """The answer in Markdown, and whether "more" brings a further page. With no `page` nobody could say that."""
    page = None if tool.writes else page
    text = rendered(tool, tool.reply, language, markdown_template, {**known, "result": result})
    if text or (text is not None and not tool.writes):
        text, more = _page_of(text, page) if page else (text, False)
    else:
        text, more = _in_plain_words(tool, result, language, page)
    return f"{text}\n\n{say('calls.more', language)}" if more else text, more


def argument_text(tool: ToolSpec, name: str, value: JsonValue, directory: Directory, language: Language) -> str:
    """An argument's value as a person would put it."""
    hidden, kind = sensitive_names(tool), tool.properties.get(name, {}).get("format")
    if name in hidden:
        return MASK
    text = as_text(masked(value, hidden))
    if kind == "period" and ".." in text:
        first, _, last = text.partition("..")
        return first if first == last else plain("cards.period", language, first=first, last=last)
    return directory.name_of(text) if kind == "recipient" else text


def failure_text(ending: ToolResult, language: Language, trace_id: str) -> str:
    reason = localize(ending.message, language)
    if ending.status == "unknown":
        return say("calls.unknown", language, reason=reason, trace=trace_id)
    if ending.fault:
        return say("calls.failed", language, reason=reason, trace=trace_id)
    return escape_markdown(reason)


def as_text(value: JsonValue) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {as_text(item)}" for key, item in value.items()) + "}"
    return "" if value is None else str(value)


def _page_of(text: str, page: int) -> tuple[str, bool]:
    """A template gets the whole result, so that its counts and sums are right. What it writes is paged."""
    lines = text.split("\n")
    if len(lines) <= _LINES_UNPAGED or any(line.startswith(("```", "~~~")) for line in lines):
        return text, False
    # A table's heading, with its rule, counts as one line.
    lines = re.split(r"\n(?!\| ?:?-{3})", text)
    start, end = (page - 1) * _LINES_A_PAGE, page * _LINES_A_PAGE
    shown = lines[start:end]
    rows_before = list(takewhile(lambda line: line.startswith("|"), reversed(lines[:start])))
    heading = rows_before[-1:] if shown and shown[0].startswith("|") else []
    return "\n".join([*heading, *shown]).strip(), end < len(lines)


def _in_plain_words(tool: ToolSpec, result: JsonValue, language: Language, page: int | None) -> tuple[str, bool]:
    excerpt = Excerpt.of(result, page) if page else Excerpt.of(result, rows=_ROWS_UNPAGED)
    blocks = [say("calls.done", language, title=tool.label(language))] if tool.writes else []
    lines = [*blocks, *_blocks(excerpt.value)] or [say("calls.nothing", language)]
    if excerpt.total:
        first, last = (excerpt.page - 1) * excerpt.rows + 1, min(excerpt.page * excerpt.rows, excerpt.total)
        lines.append(say("calls.showing", language, first=first, last=last, total=excerpt.total))
    elif excerpt.more and not page:
        lines.append(say("calls.cut_short", language))
    return "\n\n".join(lines), excerpt.more and page is not None


def _blocks(value: JsonValue) -> list[str]:
    if _is_rows(value):
        assert isinstance(value, list)
        return [table({key: as_text(cell) for key, cell in row.items()} for row in value if isinstance(row, dict))]
    if not isinstance(value, dict):
        return [escape_markdown(text)] if (text := as_text(value)) else []
    lines = [
        f"- {escape_markdown(key.replace('_', ' '))}: {escape_markdown(as_text(item))}"
        for key, item in value.items()
        if not _holds_rows(item) and item not in (None, [])
    ]
    tables = [block for item in value.values() if _holds_rows(item) for block in _blocks(item)]
    return ["\n".join(lines), *tables] if lines else tables


def _holds_rows(value: JsonValue) -> bool:
    return _is_rows(value) or (isinstance(value, dict) and any(map(_holds_rows, value.values())))


def _is_rows(value: JsonValue) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)
