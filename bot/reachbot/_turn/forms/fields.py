"""A tool's arguments as a form's fields, and what was typed into them as arguments."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import JsonValue

from reachbot._calls.authorizer import CallAuthorizer
from reachbot._calls.replies.wording import value_words
from reachbot._tools.arguments import sensitive_names, settle
from reachbot._tools.registry import schema_validator
from reachbot._tools.rows import as_text
from reachbot._tools.spec import Schema, ToolSpec
from reachbot._types.context import ToolError
from reachbot._types.intent import Arguments
from reachbot._types.messages import FormField
from reachbot._types.number_words import find_numbers, is_in_currency
from reachbot._types.phrases import in_each_language, plain
from reachbot._types.text import Language, localize

MOST_FIELDS = 20
_MOST_OPTIONS = 50


def fields_for(tool: ToolSpec, names: Sequence[str], params: Arguments, language: Language) -> dict[str, FormField]:
    """By argument. A sensitive value is not shown, and stays as it is if its field is left empty."""
    fields = {}
    for place, name in enumerate(names[:MOST_FIELDS]):
        schema, label, secret = (
            tool.properties[name],
            tool.argument_label(name, language),
            name in sensitive_names(tool),
        )
        options, value = _options(tool, name, language), None if secret else params.get(name, schema.get("default"))
        fields[name] = FormField(
            name=name if re.fullmatch(r"\w+", name, re.ASCII) else f"field_{place}",
            label=label[:1].upper() + label[1:],
            type="choice" if options else _type(schema),
            required=name in tool.parameters.get("required", ()) and not (secret and name in params),
            value=json.dumps(value, ensure_ascii=False) if isinstance(value, dict | bool) else as_text(value),
            options=options,
            hint=plain("forms.unchanged", language) if secret and name in params else str(schema.get("x-currency", "")),
        )
    return fields


def read_fields(
    authorizer: CallAuthorizer,
    tool: ToolSpec,
    fields: Mapping[str, FormField],
    params: Arguments,
    typed: Mapping[str, str],
) -> tuple[Arguments, dict[str, FormField]]:
    """The arguments, and the fields with what was typed and what is wrong with it."""
    arguments, filled, language = dict(params), {}, authorizer.request.language
    for name, field in fields.items():
        text, error = typed.get(field.name, "").strip(), ""
        if text:
            try:
                arguments[name] = _checked(authorizer, tool, name, text)
            except ToolError as problem:
                error = localize(problem.message, language).replace(name, field.label.lower(), 1)
        elif field.required:
            error = plain("forms.required", language)
        elif name not in sensitive_names(tool):
            arguments.pop(name, None)
        filled[name] = replace(field, value=typed.get(field.name, ""), error=error)
    return arguments, filled


def _checked(authorizer: CallAuthorizer, tool: ToolSpec, name: str, text: str) -> JsonValue:
    """On its own, so that every field's mistake is found at once. Raises `ToolError`."""
    schema, workspace = tool.properties[name], authorizer.workspace
    value: JsonValue = text
    if schema.get("type") in ("number", "integer"):
        value = _number(text, schema)
    elif schema.get("type") == "array" and not text.startswith("["):
        value = [part.strip() for part in re.split("[,，、]", text) if part.strip()]
    elif schema.get("format") == "email" and not re.fullmatch(r"[^@\s]+@[^@\s]+", text):
        raise ToolError("INVALID_ARGUMENTS", in_each_language("forms.no_email"))
    alone = {"type": "object", "properties": {name: schema}, "$defs": tool.parameters.get("$defs", {})}
    today, find = workspace.now(authorizer.person).date(), workspace.directory.recipient
    settle(
        replace(tool, parameters=alone, check=None),
        {name: value},
        schema_validator(alone),
        today=today,
        find_recipient=find,
    )
    return value


def _number(text: str, schema: Schema) -> JsonValue:
    text = unicodedata.normalize("NFKC", text).lower()
    if re.fullmatch(r"-?\d+(?:\.\d+)?", text):
        return float(text) if "." in text else int(text)
    found, ours = find_numbers(text), schema.get("x-currency")
    whole = len(found) == 1 and not (text[: found[0].start] + text[found[0].end :]).strip()
    if (
        not whole
        or found[0].value is None
        or (found[0].currency and ours and not is_in_currency(found[0].currency, ours))
    ):
        raise ToolError("INVALID_ARGUMENTS", in_each_language("forms.no_number"))
    return found[0].value


def _type(schema: Schema) -> Literal["text", "number", "date"]:
    return (
        "number"
        if schema.get("type") in ("number", "integer")
        else "date"
        if schema.get("format") == "date"
        else "text"
    )


def _options(tool: ToolSpec, name: str, language: Language) -> tuple[tuple[str, str], ...]:
    schema, words = tool.properties[name], value_words(tool, name, language)
    if schema.get("type") == "boolean":
        return ("true", plain("forms.yes", language)), ("false", plain("forms.no", language))
    values = [str(value) for value in schema.get("enum", ()) if value not in (None, "")]
    return tuple((value, words.get(value, value)) for value in values) if len(values) <= _MOST_OPTIONS else ()
