"""A tool as any model is told of it."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from reachbot._types.json_schema import map_subschemas, nullable_as_type

_KNOWN_VALUES = 20
_OWN_FORMATS = ("period", "recipient", "file")


def tool_definition(wire_name: str, description: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """For `ModelClient.complete`, which fits it to its provider. The bot's own keywords are left out."""
    function = {"name": wire_name, "description": description, "parameters": standard_schema(parameters)}
    return {"type": "function", "function": function}


def standard_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Plain JSON Schema, with what the bot's own keywords say put into descriptions."""
    own = map_subschemas({key: value for key, value in schema.items() if not key.startswith("x-")}, standard_schema)
    own = nullable_as_type(own)
    if own.get("format") in _OWN_FORMATS:
        del own["format"]
    if (known := list(islice(schema.get("x-values", ()), _KNOWN_VALUES))) and "enum" not in own:
        own["description"] = f"{own.get('description', '')} Such as: {', '.join(map(str, known))}.".strip()
    return own
