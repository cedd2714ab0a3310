"""The one way in for a schema from the config, an OpenAPI file or an MCP server.

The matcher, the guard and the cards read only `properties`, and only the keywords written right on each. So every
argument is listed there, with its `$ref` followed and one `type`, and `nullable: true` if it also takes null.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from jsonschema import Draft202012Validator, SchemaError

from reachbot._connectors.schema_dialects import modern_schema
from reachbot._tools.spec import Schema
from reachbot._types.json_schema import resolve_ref, types_of

_MOST_HOPS = 16
_NOTES = {"title", "description", "default", "examples"}
_NULL = {"type": "null"}


class UnreadableSchemaError(Exception):
    def __init__(self, reason: str, *path: str | int) -> None:
        super().__init__(reason)
        self.path = path


def normalize_schema(schema: Schema, *, lenient: bool = False) -> dict[str, Any]:
    """Valid draft 2020-12. Raises `UnreadableSchemaError`."""
    try:
        modern = modern_schema(schema, lenient=lenient)
        Draft202012Validator.check_schema(modern)
    except (TypeError, RecursionError):
        raise UnreadableSchemaError("this is no valid JSON Schema, or is nested too deep") from None
    except SchemaError as error:
        reason = f"this is no valid JSON Schema: {error.message}"
        if [*error.absolute_path][-1:] == ["required"] and isinstance(error.instance, bool):
            reason = "list the required names beside `properties`, as in required: [id]"
        raise UnreadableSchemaError(reason, *error.absolute_path) from None
    for reference in _references(modern):
        if resolve_ref(reference, modern) is None:
            raise UnreadableSchemaError(f"the $ref {reference} must point into this schema, as #/$defs/name does")
    return modern


def normalize_parameters(schema: Schema, *, lenient: bool = False) -> dict[str, Any]:
    """The schema of a tool's arguments, in the form that the rest of the bot reads. Raises `UnreadableSchemaError`."""
    root = normalize_schema(schema, lenient=lenient)
    own = _followed(root, root)
    properties, required = _arguments(own, root, _MOST_HOPS)
    if properties:
        own["properties"] = {name: _argument(part, root) for name, part in properties.items() if part is not False}
    return {**own, "required": required} if required else own


def _arguments(schema: Any, root: Schema, hops: int) -> tuple[dict[str, Any], list[str]]:
    """Its properties and the required names, with those of its `allOf`, `anyOf` and `oneOf`, which still validate."""
    if not isinstance(schema, dict) or not hops:
        return {}, []
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", ()))
    referred = [resolve_ref(schema["$ref"], root)] if "$ref" in schema else []
    for part in (*referred, *schema.get("allOf", ())):
        more, also_required = _arguments(part, root, hops // 2)
        properties |= {name: each for name, each in more.items() if name not in properties}
        required += also_required
    branches = [_arguments(part, root, hops // 2) for part in (*schema.get("anyOf", ()), *schema.get("oneOf", ()))]
    for name in dict.fromkeys(name for listed, _ in branches for name in listed if name not in properties):
        properties[name] = _either([listed[name] for listed, _ in branches if name in listed], root)
    required += (name for name in properties if branches and all(name in needed for _, needed in branches))
    return properties, list(dict.fromkeys(required))


def _either(parts: list[Any], root: Schema) -> dict[str, Any]:
    # One branch's default must not be sent with another branch's arguments.
    schemas = [{key: value for key, value in _followed(part, root).items() if key != "default"} for part in parts]
    if all(schema == schemas[0] for schema in schemas):
        return schemas[0]
    if all(schema.keys() & {"const", "enum"} for schema in schemas):
        return {"enum": [value for schema in schemas for value in schema.get("enum") or [schema.get("const")]]}
    return {"anyOf": schemas}


def _argument(part: Any, root: Schema) -> dict[str, Any]:
    own, nullable = _followed(part, root), False
    for key in ("anyOf", "oneOf"):
        others = [branch for branch in own.get(key, ()) if branch != _NULL]
        if 0 < len(others) < len(own.get(key, ())):
            nullable, own = True, _followed({**own, key: others}, root)
    if "null" in types_of(own) and (kinds := [kind for kind in types_of(own) if kind != "null"]):
        own["type"] = kinds[0] if len(kinds) == 1 else kinds
        nullable = True
    if None in own.get("enum", ()) and len(own["enum"]) > 1:
        own["enum"] = [value for value in own["enum"] if value is not None]
        nullable = True
    if own.get("default", ...) is None:
        del own["default"]  # It would be sent, and clear a field that nobody named.
        nullable |= "type" not in own
    return {**own, "nullable": True} if nullable else own


def _followed(part: Any, root: Schema) -> dict[str, Any]:
    """With a `$ref`, or a list of one schema, written out in its place, unless a rule would be lost by that."""
    own: dict[str, Any] = dict(part) if isinstance(part, dict) else {}
    for _ in range(_MOST_HOPS):
        key = next((key for key in ("allOf", "anyOf", "oneOf") if len(own.get(key, ())) == 1), "$ref")
        if key not in own:
            break
        inner = resolve_ref(own[key], root) if key == "$ref" else own[key][0]
        beside = {name: value for name, value in own.items() if name != key}
        if not isinstance(inner, dict) or any(
            inner[name] != beside[name] for name in inner.keys() & beside.keys() - _NOTES
        ):
            break
        own = {**inner, **beside}
    return own


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, Mapping):
        if isinstance(node.get("$ref"), str):
            yield node["$ref"]
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from _references(item)
