"""One tenant's tools, by name."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches

from jinja2 import TemplateSyntaxError
from jsonschema import Draft202012Validator
from jsonschema.protocols import Validator
from referencing import Registry as SchemaRegistry

from reachbot._tools.arguments import sensitive_names
from reachbot._tools.signatures import FunctionHandler
from reachbot._tools.spec import Handler, Schema, ToolSpec
from reachbot._tools.templates import markdown_template
from reachbot._types.digest import digest
from reachbot._types.json_schema import nullable_as_type

_WIRE_LENGTH = 64


def wire_name(name: str) -> str:
    """Model APIs take only letters, digits, `_` and `-`, up to 64 of them."""
    wire = name.replace(".", "__")
    if len(wire) <= _WIRE_LENGTH and re.fullmatch(r"[\w-]+", wire, re.ASCII):
        return wire
    return re.sub(r"[^\w-]", "_", wire, flags=re.ASCII)[: _WIRE_LENGTH - 9] + "_" + digest(name)[:8]


def schema_validator(schema: Schema) -> Validator:
    if properties := schema.get("properties"):
        with_null = {
            name: nullable_as_type(part) if isinstance(part, dict) else part for name, part in properties.items()
        }
        schema = {**schema, "properties": with_null}
    # An empty registry: a `$ref` to a URL is never fetched.
    return Draft202012Validator(schema, registry=SchemaRegistry())


class Registry(Mapping[str, ToolSpec]):
    """One tenant's tools by name, each with the validator of its arguments."""

    def __init__(self, tools: Iterable[ToolSpec], *, still_to_come: Collection[str] = ()) -> None:
        """A later tool replaces an earlier one of its name. Raises `ValueError` if they do not fit together.

        Tools whose prefix is `still_to_come` may be named before they are here.
        """
        self._still_to_come = still_to_come
        self._tools = {tool.name: tool for tool in tools}
        self._validators = {name: schema_validator(tool.parameters) for name, tool in self._tools.items()}
        self._by_wire_name: dict[str, str] = {}
        for tool in self._tools.values():
            twin = self._by_wire_name.setdefault(wire_name(tool.name), tool.name)
            if twin != tool.name:
                raise ValueError(f"{twin} and {tool.name} look the same to a model; rename one")
            self._check(tool)
        for name in self._tools:
            self._hand_on_sensitive(self._tools[name])
        self.cached_targets = frozenset(tool.target for tool in self._tools.values() if tool.cache)

    def __getitem__(self, name: str) -> ToolSpec:
        return self._tools[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tools)

    def __len__(self) -> int:
        return len(self._tools)

    def validator(self, name: str) -> Validator:
        return self._validators[name]

    def from_wire(self, wire: str) -> str:
        return self._by_wire_name.get(wire, wire)

    def nearest(self, name: str, among: Collection[str]) -> list[str]:
        return get_close_matches(name[:200].replace("__", "."), sorted(among), n=3, cutoff=0.3)

    def heeds(self, tool: ToolSpec, argument: str) -> bool:
        """Whether the argument reaches the tool's system or, for a write, the preview that can refuse it."""
        if argument not in tool.properties:
            return False
        if _takes(tool.run, argument) and (tool.sends is None or argument in tool.sends):
            return True
        if not tool.writes or tool.preview is None:
            return False
        if isinstance(tool.preview, str):
            # One that is still to come is checked when it does, and until then the write cannot run.
            return tool.preview not in self or self.heeds(self[tool.preview], argument)
        return _takes(tool.preview, argument)

    def fallbacks(self, tool: ToolSpec) -> list[ToolSpec]:
        """Its fallback, that one's, and so on."""
        chain = [tool]
        while (following := self.get(chain[-1].fallback_tool or "")) and following not in chain:
            chain.append(following)
        return chain[1:]

    def _hand_on_sensitive(self, tool: ToolSpec) -> None:
        """A preview or a fallback gets the same arguments, so it must mask the same ones."""
        for other in [self[key] for key in (tool.preview, tool.fallback_tool) if isinstance(key, str) and key in self]:
            if names := (sensitive_names(tool) & other.properties.keys()) - sensitive_names(other):
                marked = {name: {**other.properties[name], "x-sensitive": True} for name in names}
                parameters = {**other.parameters, "properties": {**other.properties, **marked}}
                self._tools[other.name] = replace(other, parameters=parameters)
                self._hand_on_sensitive(self[other.name])

    def _check(self, tool: ToolSpec) -> None:
        if isinstance(tool.preview, str) and (self._missing(tool.preview) or self._writes(tool.preview)):
            raise ValueError(f"the preview of {tool.name} must be a query tool, and {tool.preview} is none")
        if tool.fallback_tool and (self._missing(tool.fallback_tool) or tool.fallback_tool == tool.name):
            raise ValueError(f"the fallback of {tool.name} must be another tool, and {tool.fallback_tool} is none")

    def _missing(self, name: str) -> bool:
        return name not in self and name.partition(".")[0] not in self._still_to_come

    def _writes(self, name: str) -> bool:
        return name in self and self[name].writes

    def broken_templates(self) -> Iterator[tuple[str, str]]:
        """Each tool whose wording does not compile, and why. It is slow, so it is for `reach check`."""
        for tool in self.values():
            for source in tool.templates:
                try:
                    markdown_template(source)
                except TemplateSyntaxError as error:
                    yield tool.name, str(error)


def _takes(handler: Handler, argument: str) -> bool:
    return not isinstance(handler, FunctionHandler) or argument in handler.takes
