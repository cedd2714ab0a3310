"""What a model leaves in an answer's text that is not meant for a person: its thinking, and calls of tools."""

import json
import re
from collections.abc import Collection
from typing import Any

_THINKING_TAG = re.compile(r"<(/?)(?:\w+:)?(?:think|thinking|thought|reasoning)>|\[(/?)THINK\]", re.IGNORECASE)
_CALL_MARKUP = re.compile(
    r"</?(?:\w+:)?(?:tool_calls?|tool_use|tool_code|function_calls?)\b[^<>]{0,200}>"
    r"|<(?:function|invoke|tool)(?:=| name=)"
    r"|\[TOOL_(?:CALLS|REQUEST)\]|<\|(?:python_tag|tool_call\w*)\|?>|<｜(?:tool▁call|DSML)|\bto=functions\.",
    re.IGNORECASE,
)
_AROUND_JSON = re.compile(r"(?:\s|</?(?:tool|function)_calls?>|```\w*|\[TOOL_CALLS\]|<\|python_tag\|>)*")
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "action_input")
_NAMED_IN_JSON = re.compile(rf"""["'](?:{"|".join(_NAME_KEYS)})["']\s*:\s*["']([\w.-]+)["']""")
_NAMED_AS_CODE = re.compile(r"""<([\w.-]+)[\s/>]|\{\s*"([\w.-]+)"\s*:\s*\{|\A[\s`\[]*([\w.-]+)(?:\(|\s*\{)""")


def without_thinking(content: str) -> tuple[str, str]:
    """The text, and the thoughts that were in it."""
    text: list[str] = []
    thoughts: list[str] = []
    start, inside = 0, False
    for tag in _THINKING_TAG.finditer(content):
        closes = bool(tag[1] or tag[2])
        # Some chat templates open the block themselves, so the first tag may be the one that closes it.
        (thoughts if inside or (closes and not start) else text).append(content[start : tag.start()])
        start, inside = tag.end(), not closes
    # An answer that was cut short never closes it.
    (thoughts if inside else text).append(content[start:])
    return "".join(text).strip(), "\n".join(thoughts).strip()


def calls_written_as_json(text: str, offered: Collection[str]) -> list[dict[str, Any]]:
    """The calls, in the API's own form, if the text is nothing but well-formed calls of offered tools."""
    decoder, calls, position = json.JSONDecoder(object_pairs_hook=unambiguous), [], 0
    while (position := _skip_markup(text, position)) < len(text):
        try:
            value, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError):
            return []
        for written in value if isinstance(value, list) else [value]:
            if not (function := _function(written, offered)):
                return []
            calls.append({"function": function})
    return calls


def has_a_written_call(text: str, offered: Collection[str]) -> bool:
    """Whether the model tried to call a tool in its text, in any of the notations that models are trained on."""
    if _CALL_MARKUP.search(text):
        return True
    named = _NAMED_IN_JSON.findall(text)
    if named and re.search(r"""["']arguments["']\s*:""", text):
        return True
    named += ("".join(groups) for groups in _NAMED_AS_CODE.findall(text))
    return any(_wire(name) in offered for name in named)


def unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """For `object_pairs_hook`."""
    found = dict(pairs)
    if any(found[key] != value for key, value in pairs):
        raise ValueError("a key has two values")
    return found


def _skip_markup(text: str, position: int) -> int:
    markup = _AROUND_JSON.match(text, position, position + 1000)
    return markup.end() if markup else position


def _function(written: object, offered: Collection[str]) -> dict[str, Any] | None:
    if isinstance(written, dict) and isinstance(written.get("function"), dict):
        written = written["function"]
    if not isinstance(written, dict):
        return None
    names = [written[key] for key in _NAME_KEYS if key in written]
    arguments = [written[key] for key in _ARGUMENT_KEYS if key in written]
    # Any other key may be an argument, which must not be dropped.
    if len(names) != 1 or len(arguments) != 1 or written.keys() - {*_NAME_KEYS, *_ARGUMENT_KEYS, "type", "id"}:
        return None
    name = _wire(str(names[0]))
    return {"name": name, "arguments": arguments[0]} if name in offered else None


def _wire(name: str) -> str:
    return name.removeprefix("functions.").replace(".", "__")
