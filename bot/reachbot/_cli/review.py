"""What a careful colleague would say about a config that loads."""

import re
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime

from jinja2 import meta, nodes

from reachbot._cli.review_mcp import mcp_warnings
from reachbot._cli.review_people import approver_warnings
from reachbot._config.problems import KeyPath, Problem
from reachbot._config.schema import SHORTEST_KEY, ApiSettings
from reachbot._documents.answers import is_document_tool
from reachbot._guard.rule_warnings import rule_warnings
from reachbot._guard.rules import FACTS, matching
from reachbot._tools.registry import schema_validator
from reachbot._tools.spec import Schema, ToolSpec
from reachbot._tools.templates import fields_read, parsed
from reachbot._turn.assistant import Assistant
from reachbot._types.suggest import suggestion, suggestion_or_list

_THIN = 20
_HINTS = ("pattern", "enum", "format", "description", "examples", "x-values", "x-whole-message")
_LIKE_AN_IDENTIFIER = re.compile(r"[A-Za-z#]+-?\d[\w-]*", re.ASCII)


def path_of(assistant: Assistant, tool: str) -> KeyPath:
    tenant, base = assistant.settings, ("tenants", assistant.name)
    for index, entry in enumerate(tenant.tools):
        if entry.name == tool:
            return (*base, "tools", index)
    prefix = tool.partition(".")[0]
    return (*base, "mcp_servers" if prefix in tenant.mcp_servers else "domains", prefix)


def review(assistant: Assistant, of_domains: Mapping[str, ToolSpec], *, live: bool) -> Iterator[Problem]:
    """`of_domains` includes the tools that are switched off. Unless `live`, the tools of MCP servers are not known."""
    for name, tool in assistant.registry.items():
        if not tool.is_indirect:
            yield from (Problem(path_of(assistant, name), f"{name} {remark}") for remark in _remarks(assistant, tool))
    for name, example, other in assistant.matcher.confusions():
        yield Problem(path_of(assistant, name), f'{name} has an example that matches {other}: "{example}"')
    yield from _access(assistant, of_domains, () if live else assistant.settings.mcp_servers)
    yield from _channels(assistant)
    yield from mcp_warnings(assistant)


def _remarks(assistant: Assistant, tool: ToolSpec) -> Iterator[str]:
    if len(tool.description.encode()) < _THIN:
        yield "has a thin description: say what it does, and what it needs"
    if not (tool.examples or is_document_tool(tool)):
        yield "has no examples, so the matcher must go by its description"
    if not any(tool.name in granted for granted in assistant.guard.grants.values()):
        yield "is allowed by no role, so nobody can use it"
    for name, schema in tool.properties.items():
        if schema.get("type") == "string" and name in tool.parameters.get("required", ()) and not _has_hint(schema):
            yield f"gives no format hint for {name}: add a pattern, an enum or a description"
        if not re.match(r"(\(\?\w+\))?\(*\^.*\$\)*$", pattern := schema.get("pattern", "^$")):
            yield f"takes any {name} that has {pattern} somewhere in it: start the pattern with ^ and end it with $"
        for value in schema.get("examples", ()):
            if "$ref" not in str(schema) and not schema_validator(schema).is_valid(value):
                yield f"has an example of {name} that fails its schema: {value}"
    yield from dict.fromkeys(remark for source in tool.templates for remark in _template_slips(tool, parsed(source)))
    if any(entry.name == tool.name and entry.examples for entry in assistant.settings.tools):
        yield from _unfit_examples(assistant, tool)


def _template_slips(tool: ToolSpec, tree: nodes.Template) -> Iterator[str]:
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx == "store"}
    for name in sorted(meta.find_undeclared_variables(tree) - {*FACTS, "result", "language", "undoable", *assigned}):
        meant = f"{'args' if name in tool.properties else 'result'}.{name}"
        yield f"has a template that reads {name}, which is not known there; did you mean {meant}?"
    for fact, name in sorted(fields_read(tree)):
        if fact == "args" and name not in tool.properties and not tool.parameters.get("additionalProperties"):
            yield f"has a template that reads args.{name}{suggestion_or_list(name, tool.properties, 'arguments')}"
    for text in tree.find_all(nodes.TemplateData):
        for name in re.findall(r"\{([\w.]+)\}", text.data):
            meant = f"args.{name}" if name in tool.properties else name
            yield f"has a template that shows {{{name}}} as it is: write {{{{ {meant} }}}}"


def _has_hint(schema: Schema) -> bool:
    return any(hint in schema for hint in _HINTS)


def _unfit_examples(assistant: Assistant, tool: ToolSpec) -> Iterator[str]:
    patterned = [name for name in tool.parameters.get("required", ()) if "pattern" in tool.properties.get(name, {})]
    for example in filter(_LIKE_AN_IDENTIFIER.search, tool.examples if patterned else ()):
        found = assistant.matcher.extract(tool.name, example, datetime.now(UTC))
        if not any(re.search(tool.properties[name]["pattern"], str(found.get(name, ""))) for name in patterned):
            yield f'has an example whose {patterned[0]} fails the schema: "{example}"'


def _instead(pattern: str, of_domains: Mapping[str, ToolSpec], offered: Collection[str]) -> str:
    if not (switched_off := sorted(matching([pattern], of_domains))):
        return suggestion(pattern, {*offered, *of_domains})
    tool = of_domains[switched_off[0]]
    return f"; {tool.name} is switched off by its domain's settings" + (
        f", and needs {tool.needs}" if tool.needs else ""
    )


def _access(assistant: Assistant, of_domains: Mapping[str, ToolSpec], unasked: Collection[str]) -> Iterator[Problem]:
    base, registry = ("tenants", assistant.name), assistant.registry

    def names_nothing(pattern: str) -> bool:
        prefix = pattern.partition(".")[0]
        return not (matching([pattern], registry) or matching([prefix], unasked))

    for name, role in assistant.settings.roles.items():
        for index, pattern in enumerate(role.allow):
            if names_nothing(pattern):
                hint = _instead(pattern, of_domains, registry)
                remark = f"the role {name} allows {pattern}, which names no tool{hint}"
                yield Problem((*base, "roles", name, "allow", index), remark)
    for rule in assistant.guard.rules:
        for pattern in rule.rule.tools:
            if names_nothing(pattern):
                hint = _instead(pattern, of_domains, registry)
                yield Problem(rule.path, f"{pattern} names no tool, so it guards nothing{hint}")
        tools = [name for name in rule.tools if not registry[name].is_indirect]
        if rule.rule.confirm is False and (writes := sorted(name for name in tools if registry[name].writes)):
            yield Problem(rule.path, f"this waives the confirmation of a write: {', '.join(writes)}")
        if rule.needs_preview and (blind := sorted(name for name in tools if registry[name].preview is None)):
            yield Problem(rule.path, f"this reads preview, and {', '.join(blind)} has none, so it will deny")
        holders = [role for role, granted in assistant.guard.grants.items() if not granted.isdisjoint(tools)]
        people = list(filter(rule.covers, assistant.directory.holders(holders)))
        yield from (
            Problem(rule.path, slip) for slip in rule_warnings(rule, [registry[name] for name in tools], people)
        )
        yield from (Problem(rule.path, slip) for slip in approver_warnings(assistant, rule.rule, people))


def _channels(assistant: Assistant) -> Iterator[Problem]:
    base = ("tenants", assistant.name)
    for name, entry in assistant.settings.channels.items():
        own = assistant.channel_settings.get(name)
        if isinstance(own, ApiSettings) and len(own.token.get_secret_value()) < SHORTEST_KEY:
            remark = "this is short enough to guess, and speaks for your users: make one with `openssl rand -hex 32`"
            yield Problem((*base, "channels", name, "token"), remark)
        if entry.default_roles and not assistant.links[name].capabilities.members:
            remark = (
                f"{entry.type} cannot tell members from strangers, so nobody gets these roles: list people in users"
            )
            yield Problem((*base, "channels", name, "default_roles"), remark)
