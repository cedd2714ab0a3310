"""What providers refuse in a tool's JSON Schema, by their documentation and public bug reports."""

import re

from jsonschema import Draft202012Validator

_GEMINI = {
    *("type", "format", "title", "description", "nullable", "enum", "items", "properties", "required", "anyOf"),
    *("minItems", "maxItems", "minLength", "maxLength", "minimum", "maximum", "pattern", "default", "example"),
}


def schema_faults(schema, provider):
    if schema.get("type") != "object":
        yield "it must be of type 'object'."
    if provider in {"openai", "azure"} and schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}:
        yield "it must not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level."
    check = {"openai": _openai, "azure": _openai, "gemini": _gemini, "llama_cpp": _llama_cpp}.get(provider)
    if check:
        yield from (fault for part in _parts(schema) for fault in check(part))


def _parts(schema):
    if not isinstance(schema, dict):
        return
    yield schema
    inner = [schema.get("items"), schema.get("additionalProperties")]
    inner += [part for key in ("anyOf", "oneOf", "allOf", "prefixItems") for part in schema.get(key, ())]
    inner += [part for key in ("properties", "$defs", "definitions") for part in schema.get(key, {}).values()]
    for part in inner:
        yield from _parts(part)


def _openai(schema):
    kinds = schema.get("type", ())
    if "array" in kinds and "items" not in schema:
        yield "array schema missing items."
    if isinstance(schema.get("items"), list) or isinstance(schema.get("exclusiveMinimum"), bool):
        yield f"it is not valid under {Draft202012Validator.META_SCHEMA['$id']}."


def _gemini(schema):
    for key in schema.keys() - _GEMINI:
        yield f"Unknown name {key!r} at 'tools[0].function_declarations[0].parameters'."
    if isinstance(schema.get("type"), list):
        yield "function_declarations[0].parameters: type is not repeating, cannot start list."
    if schema.get("type") == "array" and not schema.get("items"):
        yield "function_declarations[0].parameters.items: missing field."
    if not all(isinstance(value, str) for value in schema.get("enum", ())):
        yield "function_declarations[0].parameters.enum: only allowed for STRING type."


def _llama_cpp(schema):
    if pattern := schema.get("pattern"):
        if not (pattern.startswith("^") and pattern.endswith("$")):
            yield "JSON schema conversion failed: Pattern must start with '^' and end with '$'"
        if re.search(r"\\[dDwWsSb]|\(\?", pattern):
            yield "Failed to initialize samplers: failed to parse grammar"
    if schema.get("maxLength", 0) >= 2000:
        yield "Failed to initialize samplers: failed to parse grammar"
