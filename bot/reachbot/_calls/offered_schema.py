"""A tool's arguments as one person's model or MCP client is told of them."""

from collections.abc import Collection
from typing import Any

from reachbot._calls.hiding import is_hidden
from reachbot._tools.spec import Schema, ToolSpec


def offered_parameters(tool: ToolSpec, filled: Collection[str], hidden: Collection[str]) -> dict[str, Any]:
    """Without the arguments that are `filled` by code or by an attachment, or that would filter by a `hidden` field."""
    filters = not (tool.writes or tool.restrict)
    absent = {*filled, *(name for name in tool.properties if filters and is_hidden(name, hidden))}
    absent |= {name for name, schema in tool.properties.items() if schema.get("format") == "file"}
    properties = {name: _with_fields(each, hidden) for name, each in tool.properties.items() if name not in absent}
    required = [name for name in tool.parameters.get("required", ()) if name not in absent]
    return {**tool.parameters, "properties": properties, "required": required}


def _with_fields(schema: Schema, hidden: Collection[str]) -> Schema:
    """`x-fields` describes the names that a tool takes. A model learns of those that this person may see."""
    if not (fields := schema.get("x-fields")):
        return schema
    sources = schema.get("x-derives", {})
    lines = [
        f"{name}: {words}" if words else name
        for name, words in fields.items()
        if not any(is_hidden(each, hidden) for each in (name, *sources.get(name, ())))
    ]
    return {**schema, "description": "\n".join([schema.get("description", ""), *lines]).strip()}
