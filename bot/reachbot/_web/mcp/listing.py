"""The tools that one person's client is offered, in MCP's shapes."""

import re
from collections.abc import Collection
from typing import Any

from mcp_types import Tool, ToolAnnotations

from reachbot._calls.offered_schema import offered_parameters
from reachbot._model.tools import standard_schema
from reachbot._tools.registry import wire_name
from reachbot._tools.spec import ToolSpec
from reachbot._types.phrases import plain
from reachbot._web.mcp.calls import STATUS_TOOL, McpCaller

_LEGAL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_TEXT = {"type": "string"}
_ANSWER = {
    "status": {"enum": ["ok", "waiting", "error", "denied", "timeout", "aborted", "unknown"]},
    "code": _TEXT,
    "message": _TEXT,
    "id": {**_TEXT, "description": f"Of a request, for {STATUS_TOOL}."},
    "waiting_for": {"enum": ["confirmation", "approval", "result"]},
    "link": {**_TEXT, "description": "The web chat, where the person can sign in and see the card."},
    "proposed": {"type": "array", "description": "Further requests that the tool made, each in this same shape."},
    "trace_id": _TEXT,
}


def listed_tools(caller: McpCaller) -> list[Tool]:
    registry, language = caller.assistant.registry, caller.person.language
    status = Tool(
        name=STATUS_TOOL,
        title=plain("mcp.status_title", language),
        description=plain("mcp.status_description", "en"),
        input_schema={"type": "object", "properties": {"id": _TEXT}, "required": ["id"]},
        output_schema=_answer_schema({}),
        annotations=ToolAnnotations(
            read_only_hint=True, destructive_hint=False, idempotent_hint=True, open_world_hint=False
        ),
    )
    return [*(_described(caller, registry[name]) for name in sorted(caller.offered)), status]


def _described(caller: McpCaller, tool: ToolSpec) -> Tool:
    guard, person = caller.assistant.guard, caller.person
    hidden = guard.hidden_from(tool, person)
    parameters = offered_parameters(tool, guard.always_bound(tool.name, person), hidden)
    return Tool(
        name=tool.name if _LEGAL_NAME.fullmatch(tool.name) else wire_name(tool.name),
        title=tool.label(person.language),
        description=f"{tool.description}\n\n{plain('mcp.write_note', 'en')}" if tool.writes else tool.description,
        input_schema={**standard_schema(parameters), "type": "object"},
        output_schema=_answer_schema(_result_schema(tool, hidden)),
        annotations=ToolAnnotations(
            read_only_hint=not tool.writes,
            destructive_hint=tool.action in ("update", "delete"),
            idempotent_hint=not tool.writes,
            open_world_hint=tool.action == "send",
        ),
    )


def _result_schema(tool: ToolSpec, hidden: Collection[str]) -> dict[str, Any]:
    """A client refuses a result that breaks its schema, so `returns` is given only where nothing alters the result."""
    altered = hidden or tool.fields or tool.sensitive or tool.fallback_tool or tool.background
    if not tool.returns or tool.writes or altered or "$ref" in str(tool.returns):
        return {}
    return standard_schema(tool.returns)


def _answer_schema(result: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": {**_ANSWER, "result": result}, "required": ["status"]}
