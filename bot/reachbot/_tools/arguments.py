"""From arguments as they were given to the final ones that the guard judges and the tool gets."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from datetime import date

from jsonschema.exceptions import ValidationError, best_match
from jsonschema.protocols import Validator
from pydantic import JsonValue

from reachbot._tools.coercion import coerce
from reachbot._tools.spec import Schema, ToolSpec
from reachbot._types.context import ToolError
from reachbot._types.intent import Arguments
from reachbot._types.json_values import strict_json
from reachbot._types.people import Recipient
from reachbot._types.period_words import parse_period
from reachbot._types.phrases import in_each_language

INVALID_ARGUMENTS = "INVALID_ARGUMENTS"
_PUT_PLAINLY = ("required", "pattern", "enum", "minimum", "exclusiveMinimum", "maximum")
_PROSE = "好的，a b"


def invalid_argument(name: str, reason: str) -> ToolError:
    return ToolError(INVALID_ARGUMENTS, in_each_language("calls.invalid_argument", name=name, reason=reason[:300]))


def settle(
    tool: ToolSpec,
    given: Mapping[str, JsonValue],
    validator: Validator,
    *,
    today: date,
    find_recipient: Callable[[str], Recipient],
) -> Arguments:
    """Fill in defaults, respell what has only one reading, and validate. Raises `ToolError`."""
    properties, required = tool.properties, tool.parameters.get("required", ())
    arguments: Arguments = {name: schema["default"] for name, schema in properties.items() if "default" in schema}
    for name, value in given.items():
        if name not in properties and not tool.parameters.get("additionalProperties"):
            raise invalid_argument(name, f"no such argument; there are: {', '.join(properties) or 'none'}")
        # Models write null or "" for an option that they mean to leave out. A write may clear a field with either.
        schema, meant = properties.get(name, {}), name in required or tool.writes
        if value not in (None, "") or (meant and (value == "" or schema.get("nullable"))):
            arguments[name] = _settled(name, _coerced(name, value, schema, tool), schema, today, find_recipient)
    try:
        strict_json(arguments)
    except ValueError:
        raise invalid_argument(", ".join(arguments), "NaN, infinity and broken characters are not allowed") from None
    if error := best_match(validator.iter_errors(arguments)):
        raise _in_words(tool, error)
    if tool.check:
        tool.check(arguments)
    return arguments


def editable_arguments(tool: ToolSpec, bound: Collection[str]) -> list[str]:
    """What a person can give in a form, the required first."""
    if tool.is_indirect:
        return []
    names = [name for name, schema in tool.properties.items() if name not in bound and schema.get("format") != "file"]
    return sorted(
        (name for name in names if name != "page"), key=lambda name: name not in tool.parameters.get("required", ())
    )


def sensitive_names(tool: ToolSpec) -> set[str]:
    return {*tool.sensitive, *(name for name, schema in tool.properties.items() if schema.get("x-sensitive"))}


def _in_words(tool: ToolSpec, error: ValidationError) -> ToolError:
    """The commonest faults are put plainly, in each language, and a sensitive value is never quoted."""
    name = ".".join(map(str, error.absolute_path)) or tool.name
    hidden = sensitive_names(tool)
    secret = not hidden.isdisjoint(error.absolute_path) or (bool(hidden) and isinstance(error.instance, dict | list))
    if error.validator not in _PUT_PLAINLY:
        return invalid_argument(name, f"it breaks the rule {error.validator}" if secret else error.message)
    rule = error.validator_value
    if isinstance(rule, list):
        given = error.instance if error.validator == "required" and isinstance(error.instance, dict) else ()
        rule = ", ".join(str(each) for each in rule if each not in given)
    value = "***" if secret else str(error.instance)[:100]
    return ToolError(
        INVALID_ARGUMENTS, in_each_language(f"calls.needs_{error.validator}", name=name, value=value, rule=rule)
    )


def _coerced(name: str, value: JsonValue, schema: Schema, tool: ToolSpec) -> JsonValue:
    try:
        return coerce(value, schema, tool.parameters)
    except ValueError as error:
        raise invalid_argument(name, str(error)) from None


def _settled(
    name: str, value: JsonValue, schema: Schema, today: date, find_recipient: Callable[[str], Recipient]
) -> JsonValue:
    if not isinstance(value, str):
        return value
    if schema.get("format") == "period":
        if not (period := parse_period(value, today)):
            raise invalid_argument(name, 'write a period such as "last week", "Q3" or "2026-01-01..2026-01-31"')
        return str(period)
    if schema.get("format") == "recipient":
        return find_recipient(value).id
    if "pattern" in schema:
        return _as_identifier(value, schema["pattern"])
    return _as_known_word(value, schema)


def _as_identifier(value: str, pattern: str) -> str:
    clean = unicodedata.normalize("NFKC", value).strip()
    if clean != value and re.search(pattern, _PROSE) and re.search(pattern, value):
        return value  # A pattern that lets prose through, such as \S, is no identifier's.
    return next((form for form in (clean, clean.upper(), clean.lower()) if re.search(pattern, form)), value)


def _as_known_word(value: str, schema: Schema) -> str:
    known: Mapping[str, list[str]] = schema.get("x-values", {})
    words = [word for word in (*schema.get("enum", ()), *known) if isinstance(word, str)]
    if value in words:
        return value
    typed = value.strip().casefold()
    matches = {word for word in words if word.casefold() == typed} or {
        word for word, others in known.items() if typed in map(str.casefold, others)
    }
    return matches.pop() if len(matches) == 1 else value
