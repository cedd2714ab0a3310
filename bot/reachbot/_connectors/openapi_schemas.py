"""An OpenAPI description's files and `$ref`s, and its schemas as plain JSON Schema."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

_MAX_FILE_BYTES = 20 * 1024 * 1024
_MAX_SCHEMAS = 20_000
_MAX_HOPS = 32
_AS_THEY_ARE = {
    *("type", "description", "format", "enum", "const", "default", "pattern", "uniqueItems", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"),
}


class _DatesAsText(SafeConstructor):
    pass


_DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
_DatesAsText.add_constructor("tag:yaml.org,2002:value", SafeConstructor.construct_yaml_str)  # A bare =


@dataclass(frozen=True, slots=True)
class OpenApiNode:
    """A part of the description, with the file that its `$ref`s are relative to."""

    value: Any
    file: Path

    def get(self, key: str, default: Any = None) -> Any:
        return self.value.get(key, default) if isinstance(self.value, dict) else default

    def child(self, key: str) -> "OpenApiNode":
        return OpenApiNode(self.get(key, {}), self.file)

    def entries(self, key: str) -> dict[str, "OpenApiNode"]:
        return {str(name): OpenApiNode(value, self.file) for name, value in (self.get(key) or {}).items()}

    def members(self, key: str) -> list["OpenApiNode"]:
        return [OpenApiNode(value, self.file) for value in self.get(key) or ()]


class Description:
    def __init__(self, path: Path) -> None:
        self._files: dict[Path, Any] = {}
        self.root = self._file(path.resolve())

    def follow(self, node: OpenApiNode) -> OpenApiNode:
        """What a `$ref` stands for, with the keys that were written beside it."""
        for _ in range(_MAX_HOPS):
            if not isinstance(reference := node.get("$ref"), str):
                return node
            target = self._target(reference, node.file)
            beside = {key: value for key, value in node.value.items() if key != "$ref"}
            node = OpenApiNode({**target.value, **beside}, target.file) if isinstance(target.value, dict) else target
        raise ValueError(f"the $ref {reference} leads back to itself")

    def _target(self, reference: str, file: Path) -> OpenApiNode:
        address = urlsplit(reference)
        if address.scheme or address.netloc or address.path.startswith("/"):
            raise ValueError(f"the $ref {reference} is not fetched: save it beside the file, and refer to that")
        node = self._file((file.parent / unquote(address.path)).resolve() if address.path else file)
        value = node.value
        for step in unquote(address.fragment).split("/")[1:]:
            entries = enumerate(value) if isinstance(value, list) else value.items() if isinstance(value, dict) else ()
            name = step.replace("~1", "/").replace("~0", "~")
            if (value := next((item for key, item in entries if str(key) == name), None)) is None:
                raise ValueError(f"the $ref {reference} in {file.name} leads nowhere")
        return OpenApiNode(value, node.file)

    def _file(self, path: Path) -> OpenApiNode:
        if path not in self._files:
            yaml = YAML(typ="safe")
            yaml.Constructor = _DatesAsText
            try:
                if path.stat().st_size > _MAX_FILE_BYTES:
                    raise ValueError("it is larger than 20 MiB")
                text = path.read_text("utf-8-sig")
                self._files[path] = json.loads(text) if path.suffix == ".json" else yaml.load(text)
            except (OSError, ValueError, YAMLError) as error:
                raise ValueError(f"{path.name} cannot be read: {error}") from None
        return OpenApiNode(self._files[path], path)


class Schemas:
    """For one operation. Nested `$ref`s go to `definitions`, which keeps cycles and repeats small."""

    def __init__(self, description: Description) -> None:
        self.definitions: dict[str, Any] = {}
        self._description = description
        self._names: dict[tuple[Path, str], str] = {}
        self._count = 0

    def without_null(self, node: OpenApiNode) -> OpenApiNode:
        """For a parameter or a whole body, which is left out where it would be null."""
        node = self._description.follow(node)
        if not isinstance(node.value, dict):
            return node
        value = {key: item for key, item in node.value.items() if key not in ("nullable", "x-nullable")}
        if isinstance(kinds := value.get("type"), list) and len(others := set(kinds) - {"null", None}) == 1:
            value["type"] = others.pop()
        for key in ("anyOf", "oneOf"):
            if len(branches := [branch for branch in node.members(key) if branch.get("type") != "null"]) == 1:
                del value[key]
                return self._description.follow(OpenApiNode({**branches[0].value, **value}, node.file))
        return OpenApiNode(value, node.file)

    def fields(self, node: OpenApiNode, depth: int = 0) -> tuple[dict[str, OpenApiNode], set[str]]:
        """An object's writable properties and the required ones among them, with those of `allOf`."""
        if depth > _MAX_HOPS:
            return {}, set()
        node = self._description.follow(node)
        properties, required = node.entries("properties"), node.get("required")
        required = set(map(str, required)) if isinstance(required, list) else set()
        for part in node.members("allOf"):
            self._spend()
            more, also_required = self.fields(part, depth + 1)
            properties, required = {**more, **properties}, required | also_required
        writable = {
            name: part for name, part in properties.items() if not self._description.follow(part).get("readOnly")
        }
        return writable, required

    def convert(self, node: OpenApiNode) -> dict[str, Any]:
        self._spend()
        node = self._description.follow(node)
        if not isinstance(node.value, dict):
            return {}
        schema = _keywords(node.value)
        properties, required = self.fields(node)
        if properties:
            schema.update(type=schema.get("type", "object"))
            schema["properties"] = {name: self._nested(part) for name, part in properties.items()}
            if required & properties.keys():
                schema["required"] = [name for name in properties if name in required]
        elif len(parts := node.members("allOf")) == 1:
            schema = {**self.convert(parts[0]), **schema}
        elif parts:
            schema["allOf"] = list(map(self._nested, parts))
        # Without the discriminator, several branches of a oneOf may fit.
        if branches := node.members("oneOf") or node.members("anyOf"):
            schema["anyOf"] = list(map(self._nested, branches))
        for key in ("items", "prefixItems", "additionalItems", "additionalProperties"):
            if isinstance(node.get(key), dict):
                schema[key] = self._nested(node.child(key))
            elif isinstance(node.get(key), list):
                schema[key] = list(map(self._nested, node.members(key)))
        return schema

    def _nested(self, node: OpenApiNode) -> dict[str, Any]:
        if not isinstance(reference := node.get("$ref"), str):
            return self.convert(node)
        if (key := (node.file, reference)) not in self._names:
            name = self._names[key] = unique(re.sub(r"\W", "_", reference.rpartition("/")[2]), self.definitions)
            self.definitions[name] = {}
            self.definitions[name] = self.convert(OpenApiNode({"$ref": reference}, node.file))
        return {**_keywords(node.value), "$ref": f"#/$defs/{self._names[key]}"}

    def _spend(self) -> None:
        self._count += 1
        if self._count > _MAX_SCHEMAS:
            raise ValueError(f"an operation has more than {_MAX_SCHEMAS} schemas")


def unique(name: str, taken: Mapping[str, object]) -> str:
    candidates = (name if number == 1 else f"{name}_{number}" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)


def _keywords(source: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that hold no schema."""
    schema = {key: value for key, value in source.items() if key in _AS_THEY_ARE and value is not None}
    if source.get("nullable") or source.get("x-nullable"):
        schema["nullable"] = True
    if "example" in source or isinstance(source.get("examples"), list):
        schema["examples"] = [source["example"]] if "example" in source else source["examples"]
    if source.get("format") == "password":
        schema["x-sensitive"] = True
    return schema
