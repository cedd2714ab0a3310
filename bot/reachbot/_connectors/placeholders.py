"""`{name}` in a connector's settings: an argument, or a fact about the call."""

import json
import re
from collections.abc import Callable, Mapping

from pydantic import JsonValue

from reachbot._connectors.failures import refusal
from reachbot._connectors.section import ConnectorSection
from reachbot._types.context import ToolContext
from reachbot._types.intent import Arguments
from reachbot._types.suggest import suggestion

PLACEHOLDER = re.compile(r"(?<!\\)\{([^\W\d][\w.-]*)\}")
_JINJA = re.compile(r"\{\{\s*(?:args\.)?([\w.]+)[^{}]*\}\}")
_CALL_FACTS = ("call.id", "call.trace_id", "call.tenant", "call.language")


def placeholders(section: ConnectorSection, template: JsonValue, *keys: str | int) -> set[str]:
    """The names in a template, each of which must mean something."""
    if isinstance(template, dict):
        if list(template.values()) == [None] and _means_something(section, name := next(iter(template))):
            raise section.error(f'put it in quotes, "{{{name}}}", or YAML reads it as a mapping', *keys)
        return {name for key, item in template.items() for name in placeholders(section, item, *keys, key)}
    if isinstance(template, list):
        return {name for index, item in enumerate(template) for name in placeholders(section, item, *keys, index)}
    if not isinstance(template, str):
        return set()
    if jinja := _JINJA.search(template):
        raise section.error(f"this is no Jinja template: write {{{jinja[1]}}}", *keys)
    names = set(PLACEHOLDER.findall(template))
    for name in sorted(names):
        if not _means_something(section, name):
            hint = suggestion(name, [*section.spec.properties, *_CALL_FACTS]) or "; add it under parameters.properties"
            raise section.error(f"{{{name}}} is not one of the tool's parameters{hint}", *keys)
    return names


def _means_something(section: ConnectorSection, name: str) -> bool:
    return name in section.spec.properties or name in _CALL_FACTS or name.startswith("user.")


def each_argument(section: ConnectorSection) -> dict[str, JsonValue]:
    """The template that passes the arguments on as they are."""
    return {name: f"{{{name}}}" for name in section.spec.properties}


def as_text(value: JsonValue) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Values:
    """Fills templates for one call. A value is never read as a template itself."""

    def __init__(self, section: ConnectorSection, context: ToolContext, arguments: Arguments) -> None:
        self._parameters = section.spec.properties
        self._context = context
        self._arguments = arguments

    def get(self, name: str) -> JsonValue:
        """None for an argument that was left out."""
        if name in self._parameters:
            return self._arguments.get(name)
        context, user = self._context, self._context.user
        own = {"id": user.id, "name": user.name, "email": user.email}
        call = (context.invocation_id, context.trace_id, context.tenant, context.language)
        facts: dict[str, JsonValue] = dict(zip(_CALL_FACTS, call, strict=True))
        facts.update((f"user.{key}", value) for key, value in {**user.attributes, **own}.items())
        # Such a fact usually narrows the request, so to go on without it would show too much.
        if facts.get(name) in (None, "", []):
            raise refusal("missing_value", name=name)
        return facts[name]

    def text(self, template: str, encode: Callable[[str, str], str] = lambda _name, text: text) -> str:
        filled = []
        for index, part in enumerate(PLACEHOLDER.split(template)):
            if index % 2 == 0:
                filled.append(part.replace("\\{", "{"))
            else:
                filled.append(encode(part, "" if (value := self.get(part)) is None else as_text(value)))
        return "".join(filled)

    def fill(self, template: JsonValue) -> JsonValue:
        """A placeholder that stands alone keeps its value's type, and goes when its argument is left out."""
        if isinstance(template, dict):
            return self.fields(template)
        if isinstance(template, list):
            return [self.fill(item) for item in template if not self.left_out(item)]
        if not isinstance(template, str):
            return template
        return self.get(name) if (name := self._alone(template)) else self.text(template)

    def fields(self, template: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        return {
            key: self.fill(item) for key, item in template.items() if self._cleared(item) or not self.left_out(item)
        }

    def form(self, template: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        """A form or a query has no null, so an argument that clears a field goes as `key=`."""
        fields = self.fields(template)
        return {key: "" if value is None and self._cleared(template[key]) else value for key, value in fields.items()}

    def left_out(self, template: JsonValue) -> bool:
        return (name := self._alone(template)) is not None and self.get(name) is None

    def _cleared(self, template: JsonValue) -> bool:
        """Null was given for an argument that takes it, which is not the same as leaving it out."""
        name = self._alone(template) or ""
        return name in self._arguments and bool(self._parameters.get(name, {}).get("nullable"))

    def _alone(self, template: JsonValue) -> str | None:
        if not isinstance(template, str) or template[:1] + template[-1:] != "{}":
            return None
        return template[1:-1] if template[1:-1] in self._parameters or PLACEHOLDER.fullmatch(template) else None
