"""A guard rule, compiled, and the facts that it is evaluated over."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from jinja2 import TemplateSyntaxError, Undefined
from jinja2.environment import TemplateExpression
from pydantic import JsonValue

from reachbot._config.access import Rule
from reachbot._config.problems import ConfigError, KeyPath, Problem
from reachbot._tools.registry import Registry
from reachbot._tools.spec import ToolSpec
from reachbot._tools.templates import bare, expression, variables
from reachbot._types.data_sources import DataSource
from reachbot._types.origin import Origin
from reachbot._types.people import Person
from reachbot._types.suggest import suggestion
from reachbot._types.text import caseless

FACTS = ("args", "preview", "user", "chat", "now", "request", "plan")
_EXPRESSION = re.compile(r"""\s*(?:\{\{|['"]|(?:user|chat)[.\[])""")


def matching(patterns: Iterable[str], names: Iterable[str]) -> frozenset[str]:
    regex = re.compile("|".join(".*".join(map(re.escape, pattern.split("*"))) for pattern in patterns))
    return frozenset(filter(regex.fullmatch, names))


def facts(person: Person, origin: Origin, now: datetime, request: str | None) -> dict[str, Any]:
    """What rules and templates see besides `args`, `preview` and `result`."""
    return {
        "user": user_facts(person),
        "chat": chat_facts(origin),
        "now": now,
        "request": request and caseless(request),
    }


def plan_facts(arguments: Sequence[Mapping[str, Any]], key: str = "") -> dict[str, Any]:
    """What a rule sees as `plan`: one tool's calls in a request. A `key` lets the guard reuse a verdict."""
    return {"count": len(arguments), "args": list(arguments), "key": key}


def user_facts(person: Person) -> dict[str, Any]:
    own = {"id": person.id, "name": person.name, "email": person.email, "roles": sorted(person.roles)}
    manager = {"manager": person.manager} if person.manager else {}
    return {**manager, **person.attributes, **own, "attributes": dict(person.attributes)}


def chat_facts(origin: Origin) -> dict[str, Any]:
    chat = origin.chat
    return {"id": chat.id, "channel": origin.channel, "group": chat.group, "shared": chat.shared}


@dataclass(frozen=True, slots=True, eq=False)
class CompiledRule:
    rule: Rule
    path: KeyPath
    tools: frozenset[str]
    when: TemplateExpression | None
    needs_preview: bool
    reads: frozenset[str]
    """The facts that `when` reads."""
    bind: Mapping[str, TemplateExpression]
    rows: Mapping[str, tuple[TemplateExpression | JsonValue, ...]]

    def covers(self, person: Person) -> bool:
        return not self.rule.for_roles or not person.roles.isdisjoint(self.rule.for_roles)


def evaluate(compiled: TemplateExpression, known: Mapping[str, Any]) -> Any:
    value = compiled(**known)
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    return value


def mirrors_bindings(tool: ToolSpec) -> bool:
    """Whether it takes a `bind` as a restriction on its rows, having no such argument."""
    return isinstance(tool.resources, DataSource) and tool.resources.mirrors is not None


def compile_rule(rule: Rule, path: KeyPath, registry: Registry) -> CompiledRule:
    tools = matching(rule.tools, registry)
    when = _condition(rule.when, (*path, "when")) if rule.when is not None else None
    bind = {name: _compiled(source, (*path, "bind", name)) for name, source in rule.bind.items()}
    needs_preview = any("preview" in variables(bare(source)) for source in (rule.when, *rule.bind.values()) if source)
    reads = frozenset(variables(bare(rule.when)) if rule.when else ())
    if ("plan" in reads and (bind or rule.rows or rule.hide)) or any(
        "plan" in variables(bare(v)) for v in rule.bind.values()
    ):
        raise ConfigError(
            Problem(path, "a rule with bind, rows or hide applies to each call alone, so it cannot use plan")
        )
    if bind and needs_preview:
        raise ConfigError(Problem((*path, "bind"), "a rule that binds cannot use preview, which needs the bound value"))
    own = [tool for tool in tools if not registry[tool].is_indirect]
    bound = [tool for tool in own if bind and not mirrors_bindings(registry[tool])]
    for name in bind:
        if lacking := sorted(tool for tool in bound if name not in registry[tool].properties):
            reason = f"{', '.join(lacking)} has no argument {name} to bind; narrow `tools`, or map its column"
            raise ConfigError(Problem((*path, "bind", name), reason))
        if deaf := sorted(tool for tool in bound if not registry.heeds(registry[tool], name)):
            reason = f"{', '.join(deaf)} neither sends {name} nor previews with it, so this would limit nothing"
            raise ConfigError(Problem((*path, "bind", name), reason))
    if needs_preview and (rule.rows or rule.hide):
        raise ConfigError(Problem((*path, "when"), "a rule with rows or hide cannot use preview, which it restricts"))
    rows = {name: _allowed_values(value, (*path, "rows", name)) for name, value in rule.rows.items()}
    for tool in (registry[name] for name in sorted(own) if rows):
        fault = tool.restrict(rows, rule.open) if tool.restrict else f"{tool.name} cannot apply rows; narrow `tools`"
        if fault:
            raise ConfigError(Problem((*path, "rows"), fault))
    return CompiledRule(rule, path, tools, when, needs_preview, reads, bind, rows)


def _condition(source: str, path: KeyPath) -> TemplateExpression:
    """One that reads `request` holds where the person's words are unknown."""
    compiled = _compiled(source, path)
    return expression(f"request is none or ({bare(source)})") if "request" in variables(bare(source)) else compiled


def _allowed_values(written: JsonValue, path: KeyPath) -> tuple[TemplateExpression | JsonValue, ...]:
    values = written if isinstance(written, list) else [written]
    if not values or not all(isinstance(value, str | int | float) for value in values):
        raise ConfigError(Problem(path, "write a value, a list of values, or an expression such as user.region"))
    return tuple(_compiled(v, path) if isinstance(v, str) and is_expression(v) else v for v in values)


def is_expression(written: str) -> bool:
    """Under `rows`, where anything else is a value."""
    return _EXPRESSION.match(written) is not None


def _compiled(source: str, path: KeyPath) -> TemplateExpression:
    try:
        compiled = expression(bare(source))
    except TemplateSyntaxError as error:
        raise ConfigError(Problem(path, f"this expression cannot be read: {error}")) from None
    for name in sorted(variables(bare(source)) - set(FACTS)):
        hint = suggestion(name, FACTS) or f"; quote it if it is text, or use one of {', '.join(FACTS)}"
        raise ConfigError(Problem(path, f"{name} is not known here{hint}"))
    return compiled
