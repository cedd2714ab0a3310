"""The part of `reach check --live` that tries each model."""

from collections.abc import Awaitable

from reachbot._config.problems import KeyPath
from reachbot._model.tools import tool_definition
from reachbot._tools.registry import wire_name
from reachbot._turn.assistant import Assistant


def model_checks(assistant: Assistant) -> dict[KeyPath, Awaitable[list[str]]]:
    """Each model is offered the tenant's real tools, since a provider may refuse one of their schemas."""
    if not assistant.models:
        return {}
    tools = [
        tool_definition(wire_name(tool.name), tool.description, tool.parameters)
        for tool in assistant.registry.values()
        if not tool.is_indirect
    ]
    base: KeyPath = ("tenants", assistant.name) if assistant.settings.models else ()
    checks: dict[KeyPath, Awaitable[list[str]]] = {
        (*base, "models", role): model.client.check(tools)
        for role in ("main", "light", "fallback")
        if (model := getattr(assistant.models, role))
    }
    if assistant.models.transcriber:
        checks[*base, "models", "transcription"] = assistant.models.transcriber.check()
    return checks
