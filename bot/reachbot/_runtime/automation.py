"""What can be wrong with schedules, events and undos that only shows once the tools are known."""

from collections.abc import Iterator

from jinja2 import TemplateSyntaxError, meta
from jsonschema import Draft202012Validator, SchemaError
from pydantic import JsonValue

from reachbot._config.automation import Event, Schedule
from reachbot._config.declared import Undo
from reachbot._config.problems import KeyPath, Problem
from reachbot._tools.templates import plain_template
from reachbot._turn.assistant import Assistant
from reachbot._types.suggest import suggestion_or_list


def automation_problems(assistant: Assistant, base: KeyPath) -> Iterator[Problem]:
    """Permissions are not among them: taking a role away must never be refused."""
    for index, entry in enumerate(assistant.settings.tools):
        if entry.undo and (fault := _undo_fault(assistant, entry.name, entry.undo)):
            yield Problem((*base, "tools", index, "undo"), fault)
    for name, schedule in assistant.settings.schedules.items():
        yield from _call(assistant, schedule, (*base, "schedules", name))
    for name, event in assistant.settings.events.items():
        path = (*base, "events", name)
        yield from _call(assistant, event, path)
        for key, templates in event.model_dump(include={"text", "args"}).items():
            yield from _templates(templates, (*path, key))
        if event.instruction and not assistant.models:
            yield Problem((*path, "instruction"), "this needs a model: add `models`, or use tool")
        try:
            if event.payload_schema:
                Draft202012Validator.check_schema(event.payload_schema)
        except SchemaError as error:
            yield Problem((*path, "payload_schema"), f"this is no JSON Schema: {error.message}")


def _undo_fault(assistant: Assistant, name: str, undo: Undo) -> str | None:
    writes = {key: tool for key, tool in assistant.registry.items() if tool.writes and not tool.is_indirect}
    if not (inverse := writes.get(undo.tool)):
        to_come = undo.tool.partition(".")[0] in assistant.settings.mcp_servers and undo.tool not in assistant.registry
        return None if to_come else f"there is no write {undo.tool}{suggestion_or_list(undo.tool, writes, 'writes')}"
    if unknown := sorted((undo.args or {}).keys() - inverse.properties.keys()):
        return f"{undo.tool} has no argument {unknown[0]}"
    given = assistant.registry[name].properties if undo.args is None and name in assistant.registry else undo.args or {}
    bound = {key for rule in assistant.guard.rules if undo.tool in rule.tools for key in rule.bind}
    missing = [key for key in inverse.parameters.get("required", ()) if key not in {*given, *bound}]
    return f"{undo.tool} needs {missing[0]}: add it to args" if missing else None


def _call(assistant: Assistant, entry: Schedule | Event, path: KeyPath) -> Iterator[Problem]:
    if entry.tool is None:
        return
    tools = {name: tool for name, tool in assistant.registry.items() if not tool.is_indirect}
    if not (tool := tools.get(entry.tool)):
        if entry.tool.partition(".")[0] not in assistant.settings.mcp_servers:
            yield Problem(
                (*path, "tool"), f"there is no tool {entry.tool}{suggestion_or_list(entry.tool, tools, 'tools')}"
            )
        return
    for name in () if tool.parameters.get("additionalProperties") else entry.args:
        if name not in tool.properties:
            advice = suggestion_or_list(name, tool.properties, "arguments")
            yield Problem((*path, "args", name), f"{tool.name} has no such argument{advice}")
    bound = {name for rule in assistant.guard.rules if tool.name in rule.tools for name in rule.bind}
    for name in tool.parameters.get("required", ()):
        if name not in entry.args and name not in bound and "default" not in tool.properties.get(name, {}):
            yield Problem((*path, "tool"), f"{tool.name} needs {name}: add it to args")


def _templates(value: JsonValue, path: KeyPath) -> Iterator[Problem]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _templates(item, (*path, key))
    elif isinstance(value, str):
        try:
            names = meta.find_undeclared_variables(plain_template(value).environment.parse(value))
        except TemplateSyntaxError as error:
            yield Problem(path, f"this template cannot be read: {error}")
        else:
            for name in sorted(names - {"event"}):
                yield Problem(path, f"{name} is not known here: the payload is `event`, as in event.{name}")
