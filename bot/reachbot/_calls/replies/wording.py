"""A tool's templates, arguments and failures in a person's words."""

from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import Template
from pydantic import JsonValue

from reachbot._audit.entries import MASK, masked
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.workspace import Workspace
from reachbot._guard.directory import Directory
from reachbot._observe.logs import tool_log
from reachbot._tools.arguments import sensitive_names
from reachbot._tools.rows import as_text
from reachbot._tools.spec import SOURCE, ToolSpec
from reachbot._types.intent import Arguments
from reachbot._types.language_packs import any_of
from reachbot._types.phrases import plain, say
from reachbot._types.text import Language, Localized, escape_markdown, has_chinese, localize

_LONGEST_RENDERING = 200_000
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def rendered(
    tool: ToolSpec,
    wording: Localized | None,
    language: Language,
    compiled: Callable[[str], Template],
    known: Mapping[str, Any],
) -> list[str] | None:
    """The pieces that a template yields. None if there is none or it fails, and the caller words things itself."""
    if wording is None:
        return None
    try:
        pieces, length = [], 0
        for piece in compiled(localize(wording, language)).generate(known):
            pieces.append(piece)
            length += len(piece)
            if length > _LONGEST_RENDERING:  # A loop over a huge result would hold up everyone.
                return ["".join(pieces)[:_LONGEST_RENDERING], f"\n\n{plain('calls.cut_short', language)}"]
    except Exception as error:  # noqa: BLE001 - a template can raise anything, and the person still needs an answer
        tool_log.warning("a template of {} failed: {}: {}", tool.name, type(error).__name__, error)
        return None
    return pieces


def call_text(workspace: Workspace, name: str, arguments: Arguments, language: Language) -> str:
    """A call in one line, such as "List orders (status: pending)"."""
    if not (tool := workspace.registry.get(name)):
        return name
    facts = [
        f"{tool.argument_label(key, language)}: "
        + argument_text(
            tool, key, value_words(tool, key, language).get(str(value), value), workspace.directory, language
        )
        for key, value in arguments.items()
        if key != "page" and value not in (None, [], {}) and not (tool.reads_through and key == SOURCE)
    ]
    text = f"{tool.label(language)} ({', '.join(facts)})" if facts else tool.label(language)
    source = arguments.get(SOURCE) if tool.reads_through else None
    if isinstance(source, dict) and isinstance(inner := source.get("arguments"), dict):
        return f"{text}: {call_text(workspace, str(source.get('tool')), inner, language)}"
    return text


def value_words(tool: ToolSpec, name: str, language: Language) -> dict[str, str]:
    """For an argument with a fixed set of values: the word for each in this language, where it is not one itself."""
    schema = tool.properties.get(name, {})
    known: Mapping[str, list[str]] = schema.get("x-values", {}) if "enum" in schema else {}
    own = {
        value: [word for word in (value, *words) if has_chinese(word) == (language == "zh")]
        for value, words in known.items()
    }
    return {value: words[0] for value, words in own.items() if words}


def argument_text(tool: ToolSpec, name: str, value: JsonValue, directory: Directory, language: Language) -> str:
    """An argument's value as a person would put it."""
    hidden, kind = sensitive_names(tool), tool.properties.get(name, {}).get("format")
    if name in hidden:
        return MASK
    if value is None:
        return plain("cards.cleared", language)
    text = as_text(masked(value, hidden))
    if kind == "period" and ".." in text:
        first, _, last = text.partition("..")
        return first if first == last else plain("cards.period", language, first=first, last=last)
    if kind == "file":
        return text.partition("/")[2]
    if kind in ("period", "date"):
        return any_of("commands.possessive").sub("", text)
    return directory.name_of(text) if kind == "recipient" else text


def duration_text(seconds: float, language: Language) -> str:
    unit, size = next(each for each in _UNITS if seconds % each[1] == 0 or each[1] == 1)
    count = round(seconds / size)
    return plain(f"calls.{unit}" if count == 1 else f"calls.{unit}s", language, count=count)


def failure_text(ending: ToolResult, language: Language, trace_id: str) -> str:
    reason = localize(ending.message, language)
    if ending.status == "unknown":
        return say("calls.unknown", language, reason=reason, trace=trace_id)
    if ending.fault:
        return say("calls.failed", language, reason=reason, trace=trace_id)
    return escape_markdown(reason)
