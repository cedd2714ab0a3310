"""A tool's JSON Schema as one provider takes it. What is left out here is still checked when the call comes back."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal, TypeAlias

from reachbot._types.json_schema import map_subschemas, resolve_ref, types_of

SchemaDialect: TypeAlias = Literal["openai", "grammar", "gemini"]

_NOT_FOR_MODELS = {"$schema", "$id", "$comment"}
_NOT_AT_THE_TOP = {"anyOf", "oneOf", "allOf", "not", "enum", "const", "if", "then", "else"}
_GROUP_NAME = re.compile(r"\\.|(\(\?(?:P<\w+>|:))")
_DIGIT_OR_SET = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]")
_IN_A_GRAMMAR = re.compile(r"\^(?:\\[\^$.\[\]()|{}*+?]|\[[^\]\\]+\]|[^\\^$\[])*\$")
_NOT_IN_A_GRAMMAR = re.compile(r"[(*+?}]\?|[*+?}]\+")
_MOST_REPEATS = 1000
_GEMINI_KEYWORDS = {
    *("type", "description", "title", "nullable", "enum", "default", "pattern", "properties", "required", "items"),
    *("anyOf", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
}
_MOST_INLINED = 200


def provider_schema(parameters: Mapping[str, Any], dialect: SchemaDialect) -> dict[str, Any]:
    """A provider that cannot read one tool's schema refuses the whole request."""
    schema = _portable(_plain_object(parameters))
    if dialect == "grammar":
        return _for_a_grammar(schema)
    return _for_gemini(schema, schema, (), []) if dialect == "gemini" else schema


def _plain_object(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The properties of a top-level `anyOf` are already among the tool's own, so only the choice is left to tell."""
    schema = {key: value for key, value in parameters.items() if key not in _NOT_AT_THE_TOP}
    schema |= {"type": "object", "properties": schema.get("properties", {})}
    choices = [
        " and ".join(name for name in branch.get("required", ()) if name in schema["properties"])
        for branch in parameters.get("anyOf") or parameters.get("oneOf") or ()
        if isinstance(branch, dict)
    ]
    return _noted(schema, f"Give {', or '.join(choices)}.") if choices and all(choices) else schema


def _portable(schema: dict[str, Any]) -> dict[str, Any]:
    own = map_subschemas({key: value for key, value in schema.items() if key not in _NOT_FOR_MODELS}, _portable)
    if "array" in types_of(own) and not isinstance(own.get("items"), dict):
        own["items"] = {"anyOf": own["prefixItems"]} if own.get("prefixItems") else {}
    if isinstance(own.get("pattern"), str):
        own["pattern"] = _GROUP_NAME.sub(lambda match: "(" if match[1] else match[0], own["pattern"])
    return own


def _for_a_grammar(schema: dict[str, Any]) -> dict[str, Any]:
    """llama.cpp compiles each schema to a grammar, which knows only the plainest anchored patterns."""
    own = map_subschemas(schema, _for_a_grammar)
    for key in own.keys() & {"maxLength", "maxItems"}:
        if own[key] > _MOST_REPEATS:
            del own[key]
    if "prefixItems" in own:
        del own["prefixItems"]  # `items`, which it would follow anyway, allows each of them.
    if not isinstance(pattern := own.pop("pattern", None), str):
        return own
    plain = _DIGIT_OR_SET.sub(lambda match: "[0-9]" if match[0] == r"\d" else match[0].replace(r"\d", "0-9"), pattern)
    if _IN_A_GRAMMAR.fullmatch(plain) and not _NOT_IN_A_GRAMMAR.search(plain):
        return {**own, "pattern": plain}
    return _noted(own, f"It matches {pattern}")


def _for_gemini(
    schema: dict[str, Any], root: dict[str, Any], within: tuple[str, ...], inlined: list[str]
) -> dict[str, Any]:
    """Gemini takes a part of OpenAPI 3.0: no `$ref`, one type for a value, and only words in an `enum`."""
    own = dict(schema)
    if isinstance(reference := own.pop("$ref", None), str) and isinstance(target := resolve_ref(reference, root), dict):
        if reference in within or len(inlined) >= _MOST_INLINED:
            return _for_gemini(_portable({"type": target.get("type", "object")}), root, within, inlined)
        inlined.append(reference)
        return _for_gemini({**target, **own}, root, (*within, reference), inlined)
    if parts := [part for part in own.pop("allOf", ()) if isinstance(part, dict)]:
        return _for_gemini({**parts[0], **own, "allOf": parts[1:]}, root, within, inlined)
    own = _gemini_keywords(own)
    return map_subschemas(own, partial(_for_gemini, root=root, within=within, inlined=inlined))


def _gemini_keywords(schema: dict[str, Any]) -> dict[str, Any]:
    own = {key: value for key, value in schema.items() if key in _GEMINI_KEYWORDS}
    kinds = [kind for kind in types_of(schema) if kind != "null"]
    branches = schema.get("anyOf") or schema.get("oneOf") or []
    others = [branch for branch in branches if branch != {"type": "null"}]
    if len(kinds) < len(types_of(schema)) or len(others) < len(branches):
        own["nullable"] = True
    for key in ("type", "anyOf", "enum"):
        own.pop(key, None)
    if len(kinds) == 1:
        own["type"] = kinds[0]
    elif kinds and not others:
        others = [{"type": kind, **({"items": own.pop("items")} if kind == "array" else {})} for kind in kinds]
    if others:
        own["anyOf"] = others
    if own.get("items") == {}:
        own["items"] = {"type": "string"}
    values = [
        value for value in ([schema["const"]] if "const" in schema else schema.get("enum", ())) if value is not None
    ]
    if not values:
        return own
    if all(isinstance(value, str) for value in values):
        return {**own, "type": "string", "enum": values}
    return _noted(own, f"One of: {', '.join(map(str, values))}.")


def _noted(schema: dict[str, Any], note: str) -> dict[str, Any]:
    return {**schema, "description": f"{schema.get('description', '')} {note}".strip()}
