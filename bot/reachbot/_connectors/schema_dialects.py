"""Older drafts of JSON Schema, OpenAPI's dialect and JavaScript's patterns, restated as draft 2020-12."""

import re
from collections.abc import Mapping
from typing import Any

from reachbot._types.json_schema import map_subschemas, nullable_as_type, resolve_ref, types_of

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_DEFINITION = re.compile(r"#(?:/(?:\$defs|definitions)/[^/]+)?")
_IN_A_PATTERN = re.compile(r"\\k<(?P<again>\w+)>|\\u\{(?P<code>[\da-fA-F]+)\}|\\.|\[\^\]|\(\?<(?P<group>[\w$]+)>")


def modern_schema(schema: Mapping[str, Any], *, lenient: bool = False) -> dict[str, Any]:
    """`lenient` is for a schema that the admin cannot mend: a rule that cannot be read is left to its own server."""
    names: dict[str, str] = {}
    targets: list[dict[str, Any]] = []

    def restated(part: Mapping[str, Any]) -> dict[str, Any]:
        own = dict(part)
        # A reference into the middle of the schema would break when that part is restated.
        reference = own.get("$ref")
        inner = isinstance(reference, str) and not _DEFINITION.fullmatch(reference)
        if inner and isinstance(target := resolve_ref(own["$ref"], schema), dict):
            if own["$ref"] not in names:
                names[own["$ref"]] = f"_shared_{len(names)}"
                targets.append(target)
            own["$ref"] = f"#/$defs/{names[own['$ref']]}"
        if lenient:
            _forgive_slips(own)
        _restate_bounds(own)
        _restate_tuples(own)
        _restate_dependencies(own)
        _restate_patterns(own, lenient)
        for key in ("$schema", "$id"):  # Either would change how the parts below it are read.
            own.pop(key, None)
        return nullable_as_type(map_subschemas(own, restated))

    modern = restated(schema)
    # Restating a target may add further ones.
    if shared := {f"_shared_{number}": restated(target) for number, target in enumerate(targets)}:
        modern["$defs"] = {**modern.get("$defs", {}), **shared}
    return modern


def _restate_bounds(schema: dict[str, Any]) -> None:
    for exclusive, inclusive in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and inclusive in schema:
            schema[exclusive] = schema.pop(inclusive)


def _restate_tuples(schema: dict[str, Any]) -> None:
    if isinstance(schema.get("items"), list):
        if first := schema.pop("items"):
            schema["prefixItems"] = first
        if "additionalItems" in schema:
            schema["items"] = schema.pop("additionalItems")


def _restate_dependencies(schema: dict[str, Any]) -> None:
    if isinstance(schema.get("dependencies"), dict):
        for name, needs in schema.pop("dependencies").items():
            key = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
            schema[key] = {**schema.get(key, {}), name: needs}


def _restate_patterns(schema: dict[str, Any], lenient: bool) -> None:
    if isinstance(schema.get("patternProperties"), dict):
        schema["patternProperties"] = {_for_python(key): part for key, part in schema["patternProperties"].items()}
    if isinstance(schema.get("pattern"), str):
        schema["pattern"] = _for_python(schema["pattern"])
        if lenient and not _compiles(schema["pattern"]):  # Such as \p{L}.
            del schema["pattern"]


def _for_python(pattern: str) -> str:
    def translated(match: re.Match[str]) -> str:
        if match["group"]:
            return f"(?P<{match['group']}>" if rf"\k<{match['group']}>" in pattern else "("
        if match["again"]:
            return f"(?P={match['again']})"
        if match["code"]:
            return rf"\U{match['code']:0>8}"
        return {"[^]": r"[\s\S]", r"\z": r"\Z"}.get(match[0], match[0])

    return pattern if _compiles(pattern) else _IN_A_PATTERN.sub(translated, pattern)


def _compiles(pattern: str) -> bool:
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True


def _forgive_slips(schema: dict[str, Any]) -> None:
    """Slips that generators make, and draft-03's `required: true` on a property."""
    for key in [key for key, value in schema.items() if value is None and key not in ("const", "default")]:
        del schema[key]
    if "type" in schema:
        kinds = list(dict.fromkeys("null" if kind is None else str(kind).lower() for kind in types_of(schema)))
        schema["type"] = kinds[0] if len(kinds) == 1 else kinds
        if not kinds or not all(kind in _TYPES for kind in kinds):
            del schema["type"]
    if not isinstance(schema.get("examples", []), list):
        del schema["examples"]
    if not isinstance(schema.get("required", []), list):
        del schema["required"]
    parts = schema["properties"].items() if isinstance(schema.get("properties"), dict) else ()
    marked = [name for name, part in parts if isinstance(part, dict) and part.get("required") is True]
    if required := [*map(str, schema.get("required", ())), *marked]:
        schema["required"] = list(dict.fromkeys(required))
