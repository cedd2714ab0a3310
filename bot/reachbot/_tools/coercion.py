"""A value in the type that its schema asks for, where it has only one reading: "5" for an integer is 5."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from pydantic import JsonValue

from reachbot._tools.spec import Schema
from reachbot._types.json_schema import resolve_ref, types_of
from reachbot._types.json_values import MAX_DEPTH

_NUMBER = re.compile(r"(-?(?:0|[1-9]\d{0,39}))(?:\.0+|(\.\d+))?", re.ASCII)
_EXACT_IN_A_FLOAT = 2**53
_MOST_ALTERNATIVES = 200
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def coerce(value: JsonValue, schema: Schema, root: Schema) -> JsonValue:
    """Anything else is left for validation to refuse. Raises `ValueError` for a number that has lost digits."""
    return _coerced(value, [schema], root, MAX_DEPTH)


def _coerced(value: JsonValue, schemas: list[Any], root: Schema, depth: int) -> JsonValue:
    if not (schemas and depth):
        return value
    found = list(islice((each for schema in schemas for each in _alternatives(schema, root, 8)), _MOST_ALTERNATIVES))
    kinds = {kind for each in found for kind in _kinds(each)}
    value = _text_as(value, kinds) if isinstance(value, str) else _number_as(value, kinds)
    if isinstance(value, list):
        return [_coerced(item, _item_schemas(found, index), root, depth - 1) for index, item in enumerate(value)]
    if isinstance(value, dict):
        return {key: _coerced(item, _field_schemas(found, key), root, depth - 1) for key, item in value.items()}
    return value


def _alternatives(schema: Any, root: Schema, hops: int) -> Iterator[Schema]:
    if not isinstance(schema, dict) or not hops:
        return
    yield schema
    referred = [resolve_ref(schema["$ref"], root)] if "$ref" in schema else []
    for part in (*referred, *schema.get("allOf", ()), *schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _alternatives(part, root, hops - 1)


def _kinds(schema: Schema) -> list[str]:
    values = [schema["const"]] if "const" in schema else schema.get("enum", ())
    return types_of(schema) or [_TYPE_NAMES.get(type(value), "null") for value in values]


def _item_schemas(schemas: list[Schema], index: int) -> list[Any]:
    return [
        schema["prefixItems"][index] if index < len(schema.get("prefixItems", ())) else schema.get("items")
        for schema in schemas
    ]


def _field_schemas(schemas: list[Schema], key: str) -> list[Any]:
    return [schema.get("properties", {}).get(key, schema.get("additionalProperties")) for schema in schemas]


def _text_as(text: str, kinds: set[str]) -> JsonValue:
    if "string" in kinds:
        return text
    if kinds & {"number", "integer"} and (number := _NUMBER.fullmatch(text.strip())):
        return _number_as(float(number[0]), kinds) if number[2] else int(number[1])
    if "boolean" in kinds and text.strip().lower() in ("true", "false"):
        return text.strip().lower() == "true"
    if kinds & {"array", "object"}:
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(text), list | dict):
                return parsed
    return text


def _number_as(value: JsonValue, kinds: set[str]) -> JsonValue:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    if isinstance(value, float) and value.is_integer():
        # 20 and 20.0 must be one request, or a repeat would get a second card and no warning.
        if abs(value) < _EXACT_IN_A_FLOAT and kinds & {"number", "integer"}:
            return int(value)
        if abs(value) >= _EXACT_IN_A_FLOAT and "number" not in kinds and kinds & {"integer", "string"}:
            raise ValueError("this number has lost its last digits: write them all, with no point or exponent")
    fits = "number" in kinds or ("integer" in kinds and isinstance(value, int))
    return str(value) if "string" in kinds and not fits else value
