"""How a call's ending is put to a person, when no model words it."""

from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import Template
from pydantic import JsonValue

from reachbot._calls.excerpts import ROWS, Excerpt
from reachbot._calls.outcome import Ending
from reachbot._observe.logs import tool_log
from reachbot._tools.spec import ToolSpec
from reachbot._tools.templates import markdown_template, table
from reachbot._types.phrases import say
from reachbot._types.text import Language, Localized, escape_markdown, localize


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
        return compiled(localize(wording, language)).render(known).strip()
    except Exception as error:  # noqa: BLE001 - a template can raise anything, and the person still needs an answer
        tool_log.warning("a template of {} failed: {}: {}", tool.name, type(error).__name__, error)
        return None


def result_text(
    tool: ToolSpec, result: JsonValue, known: Mapping[str, Any], language: Language, page: int = 1
) -> tuple[str, bool]:
    """The answer in Markdown, and whether a further page of it is left."""
    text = rendered(tool, tool.reply, language, markdown_template, {**known, "result": result})
    if text or (text is not None and not tool.writes):
        return text, False
    excerpt = Excerpt.of(result, page)
    blocks = [say("calls.done", language, title=tool.label(language))] if tool.writes else []
    lines = [*blocks, *_blocks(excerpt.value)] or [say("calls.nothing", language)]
    if excerpt.total:
        first, last = (page - 1) * ROWS + 1, min(page * ROWS, excerpt.total)
        lines.append(say("calls.showing", language, first=first, last=last, total=excerpt.total))
    if excerpt.more and not tool.writes:
        lines.append(say("calls.more", language))
    return "\n\n".join(lines), excerpt.more and not tool.writes


def failure_text(ending: Ending, language: Language, trace_id: str) -> str:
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
