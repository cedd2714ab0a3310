"""Walking a JSON Schema, without mistaking a property's name or an example for a keyword."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

_ONE = {"additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems", "items", "contains"}
_ONE |= {"propertyNames", "not", "if", "then", "else"}
_LISTED = {"allOf", "anyOf", "oneOf", "prefixItems", "items"}
_NAMED = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}


def map_subschemas(schema: Mapping[str, Any], change: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
    """A copy in which each schema directly inside this one has been through `change`."""

    def changed(part: Any) -> Any:
        return change(part) if isinstance(part, dict) else part

    copy = dict(schema)
    for key, value in schema.items():
        if key in _LISTED and isinstance(value, list):
            copy[key] = [changed(part) for part in value]
        elif key in _NAMED and isinstance(value, dict):
            copy[key] = {name: changed(part) for name, part in value.items()}
        elif key in _ONE:
            copy[key] = changed(value)
    return copy


def resolve_ref(reference: str, root: Mapping[str, Any]) -> Any:
    """What a `$ref` such as `#/$defs/Address` points to, or None. Nothing outside `root` is fetched."""
    start, *steps = unquote(reference).split("/")
    node: Any = root
    try:
        for step in steps:
            node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return None
    return node if start == "#" else None


def types_of(schema: Mapping[str, Any]) -> list[str]:
    kinds = schema.get("type", [])
    return list(kinds) if isinstance(kinds, list) else [kinds]


def nullable_as_type(schema: Mapping[str, Any]) -> dict[str, Any]:
    """OpenAPI 3.0's `nullable: true`, as JSON Schema says it. It does not look inside."""
    own = {key: value for key, value in schema.items() if key != "nullable"}
    if schema.get("nullable") is not True:
        return own
    if rules := {key: own.pop(key) for key in ("$ref", "allOf", "anyOf", "oneOf", "const", "not") if key in own}:
        own["anyOf"] = [rules, {"type": "null"}]
    if "type" in own and "null" not in types_of(own):
        own["type"] = [*types_of(own), "null"]
    if isinstance(own.get("enum"), list) and None not in own["enum"]:
        own["enum"] = [*own["enum"], None]
    return own
