"""From an OpenAPI 3.0, 3.1 or Swagger 2.0 description to tool declarations."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator
from pydantic import ValidationError
from ruamel.yaml import YAML

from reachbot._config.declared import DeclaredTool
from reachbot._connectors.openapi_schemas import Description, OpenApiNode, Schemas, unique
from reachbot._connectors.openapi_swagger import joined_list, swagger_body, swagger_parameter, swagger_server
from reachbot._connectors.schemas import UnreadableSchemaError, normalize_schema
from reachbot._types.suggest import suggestion

_ACTIONS = {"get": "query", "post": "create", "put": "update", "patch": "update", "delete": "delete"}
_ENCODINGS = {"json": "json", "x-www-form-urlencoded": "form", "form-data": "multipart", "*": "json"}
_SET_BY_THE_BOT = {"accept", "content-type", "authorization", "idempotency-key"}
_VARIABLE = re.compile(r'\$(?=\{(?![{%#])[^{}"]*\})')  # Left as it is, it would read a secret into the tool.
_ADVICE = [
    "Save this as a file, and name the file under a tenant's `tools`.",
    "Delete the tools that you do not need. Give the others examples and a reply, then run `reach check`.",
]


class _UnsupportedError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class _ListedOperation:
    method: str
    route: str
    item: OpenApiNode
    operation: OpenApiNode

    @property
    def name(self) -> str:
        return _snake(str(self.operation.get("operationId", ""))) or _snake(f"{self.method} {self.route}")

    @property
    def names(self) -> list[str]:
        return [self.name, str(self.operation.get("operationId", self.name))]

    @property
    def tags(self) -> list[str]:
        return [str(tag) for tag in self.operation.get("tags") or ()]


def import_openapi(
    path: Path, *, prefix: str | None, base_url: str | None, tags: Sequence[str] = (), operations: Sequence[str] = ()
) -> str:
    """YAML that loads as it is. Comments name the operations that were left out. Raises `ValueError`."""
    description = Description(path)
    root = description.root
    if not (re.match(r"3\.[01](\.|$)", str(root.get("openapi"))) or str(root.get("swagger")) == "2.0"):
        raise ValueError(f"{path.name} is not OpenAPI 3.0 or 3.1, nor Swagger 2.0")
    if prefix and not re.fullmatch(r"[\w-]+(\.[\w-]+)*\.?", prefix, re.ASCII):
        raise ValueError("a prefix is made of letters, digits, _, - and dots")
    try:
        prefix = prefix.rstrip(".") if prefix else _snake(str(root.child("info").get("title", ""))) or "api"
        listed = list(_operations(description))
        tools, notes = _tools(description, _chosen(listed, tags, operations), prefix, base_url)
        if not (tags or operations) and (counts := Counter(tag for each in listed for tag in each.tags)):
            notes.insert(0, f"--tag chooses among: {', '.join(f'{tag} ({count})' for tag, count in counts.items())}.")
        if schemes := root.child("components").entries("securitySchemes") or root.entries("securityDefinitions"):
            notes.insert(
                0, f"The API signs in with {', '.join(schemes)}: add a credential, and name it in each `http`."
            )
        plain = json.loads(_VARIABLE.sub("$$", json.dumps(tools, allow_nan=False)))
    except (AttributeError, TypeError, KeyError, RecursionError) as error:
        raise ValueError(f"{path.name} does not have OpenAPI's structure: {error!r}") from None
    if not tools:
        raise ValueError(" ".join([f"{path.name} has no operation that can be imported.", *notes]))
    text = io.StringIO()
    text.writelines(f"# {' '.join(line.split())}\n" for line in [*_ADVICE, *notes])
    yaml = YAML()
    yaml.width = 120
    yaml.dump(plain, text)
    return text.getvalue()


def _operations(description: Description) -> Iterator[_ListedOperation]:
    for route, reference in description.root.entries("paths").items():
        item = description.follow(reference)
        for method in (method for method in _ACTIONS if route.startswith("/") and item.get(method) is not None):
            yield _ListedOperation(method, route, item, item.child(method))


def _chosen(listed: list[_ListedOperation], tags: Sequence[str], names: Sequence[str]) -> list[_ListedOperation]:
    """Those with any of the tags or names, which may be patterns, or all if none is given."""
    chosen: set[int] = set()
    for kind, pattern in [*(("tag", tag) for tag in tags), *(("name", name) for name in names)]:
        words = [each.tags if kind == "tag" else each.names for each in listed]
        found = {index for index, own in enumerate(words) if any(_matches(word, pattern) for word in own)}
        if not found:
            hint = suggestion(pattern, {word for own in words for word in own})
            raise ValueError(f"no operation has the {kind} {pattern}{hint}")
        chosen |= found
    return [listed[index] for index in sorted(chosen)] or listed


def _matches(word: str, pattern: str) -> bool:
    return word == pattern or fnmatchcase(word.casefold(), pattern.casefold())


def _tools(
    description: Description, chosen: list[_ListedOperation], prefix: str, base_url: str | None
) -> tuple[list[dict[str, Any]], list[str]]:
    tools: dict[str, dict[str, Any]] = {}
    notes = []
    for each in chosen:
        url = (base_url or _server(each, description.root)).rstrip("/") + each.route
        name = unique(f"{prefix}.{each.name}", tools)
        try:
            if each.operation.get("deprecated"):
                raise _UnsupportedError("it is deprecated")
            tools[name] = _Operation(description, each.method, url).declaration(name, each.item, each.operation)
        except (_UnsupportedError, UnreadableSchemaError) as reason:
            notes.append(f"Left out {each.method.upper()} {each.route}: {reason}.")
    return list(tools.values()), notes


def _server(listed: _ListedOperation, root: OpenApiNode) -> str:
    url = swagger_server(root, listed.operation)
    if servers := listed.operation.members("servers") or listed.item.members("servers") or root.members("servers"):
        url = str(servers[0].get("url", ""))
        for name, variable in servers[0].entries("variables").items():
            url = url.replace(f"{{{name}}}", str(variable.get("default", "")))
    if not url.startswith(("http://", "https://")):
        raise ValueError("the file names no server with a host: give one with --base-url")
    return url


class _Operation:
    def __init__(self, description: Description, method: str, url: str) -> None:
        self._description = description
        self._method = method
        self._schemas = Schemas(description)
        self._http: dict[str, Any] = {"method": method.upper(), "url": url}
        self._properties: dict[str, Any] = {}
        self._required: list[str] = []

    def declaration(self, name: str, item: OpenApiNode, operation: OpenApiNode) -> dict[str, Any]:
        self._add_inputs(item, operation)
        self._ask_for_json(operation)
        summary, detail = (" ".join(str(operation.get(key) or "").split()) for key in ("summary", "description"))
        sentences = dict.fromkeys(text.rstrip(".") for text in (summary, detail[:1000]) if text)
        declaration = {
            "name": name,
            "description": ". ".join(sentences or [name.rpartition(".")[2].replace("_", " ").capitalize()]) + ".",
            "action": _ACTIONS[self._method],
            **({"examples": [summary]} if summary else {}),
            "parameters": self._parameters(),
            "http": self._http,
        }
        try:
            DeclaredTool.model_validate(declaration)
        except ValidationError as error:
            raise _UnsupportedError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return declaration

    def _parameters(self) -> dict[str, Any]:
        extras = {"required": self._required, "$defs": self._schemas.definitions}
        schema: dict[str, Any] = {
            "type": "object",
            "properties": self._properties,
            **{key: part for key, part in extras.items() if part},
        }
        schema = normalize_schema(schema, lenient=True)
        validator = Draft202012Validator(schema)
        for part in schema["properties"].values():
            if "default" in part and not validator.evolve(schema=part).is_valid(part["default"]):
                del part["default"]  # Every call that left the argument out would be refused.
        return schema

    def _add_inputs(self, item: OpenApiNode, operation: OpenApiNode) -> None:
        root = self._description.root
        listed = map(self._description.follow, item.members("parameters") + operation.members("parameters"))
        parameters = {(node.value["in"], str(node.value["name"])): node for node in listed}
        body = self._description.follow(operation.child("requestBody")) if operation.get("requestBody") else None
        if root.get("swagger"):
            body = swagger_body(root, operation, parameters.values())
            parameters = {
                key: swagger_parameter(node) for key, node in parameters.items() if key[0] not in ("body", "formData")
            }
        for undeclared in re.findall(r"\{([^{}]+)\}", self._http["url"]):
            parameters.setdefault(("path", undeclared), OpenApiNode({"schema": {"type": "string"}}, item.file))
        for (place, key), parameter in parameters.items():
            self._add_parameter(place, key, parameter)
        if body:
            self._add_body(body)

    def _ask_for_json(self, operation: OpenApiNode) -> None:
        """An API whose JSON has a media type of its own may answer 406 to a request for `application/json`."""
        kinds = list(operation.get("produces") or self._description.root.get("produces") or ())
        for status, response in operation.entries("responses").items():
            with suppress(ValueError):  # A broken $ref here need not keep the operation out.
                kinds += self._description.follow(response).entries("content") if status.startswith("2") else ()
        self._name_media_type("Accept", [kind for kind in kinds if _subtype(kind) == "json"])

    def _name_media_type(self, header: str, kinds: list[str]) -> None:
        named = [kind for kind in kinds if "*" not in kind]
        if named and not any(kind.partition(";")[0].strip().lower() == "application/json" for kind in named):
            self._http.setdefault("headers", {})[header] = named[0]

    def _add_parameter(self, place: str, key: str, parameter: OpenApiNode) -> None:
        required = place == "path" or bool(parameter.get("required"))
        if place == "cookie" and required:
            raise _UnsupportedError("it needs a cookie")
        if place == "cookie" or (place == "header" and (key.lower() in _SET_BY_THE_BOT or not required)):
            return
        fields, needed = self._schemas.fields(self._schemas.without_null(parameter.child("schema")))
        if fields and place == "query" and parameter.get("style", "form") == "form" and parameter.get("explode", True):
            for name, field in fields.items():  # Each is a parameter of its own.
                self._add_value(
                    place, name, OpenApiNode({"schema": field.value}, field.file), required and name in needed
                )
        else:
            self._add_value(place, key, parameter, required)

    def _add_value(self, place: str, key: str, parameter: OpenApiNode, required: bool) -> None:
        schema = self._schemas.convert(self._schemas.without_null(parameter.child("schema"))) or {"type": "string"}
        if parameter.get("description"):
            schema["description"] = parameter.get("description")
        repeats = place == "query" and parameter.get("explode", parameter.get("style", "form") == "form")
        if schema.get("type") == "array" and not repeats:
            schema = joined_list(schema.get("description", ""), parameter.get("style"))
        placeholder = self._argument(key, schema, required)
        if place == "path":
            self._http["url"] = self._http["url"].replace(f"{{{key}}}", placeholder)
        else:
            self._http.setdefault("headers" if place == "header" else "query", {})[key] = placeholder

    def _add_body(self, body: OpenApiNode) -> None:
        contents = body.entries("content")
        kind = next((kind for kind in _ENCODINGS if kind in map(_subtype, contents)), "")
        # Where plain JSON is one of several, it is the one that a schema and a person both expect.
        types = sorted(
            (each for each in contents if _subtype(each) == kind),
            key=lambda each: not each.startswith("application/json") or "+" in each,
        )
        if not kind or (kind == "*" and not self._schemas.fields(contents[types[0]].child("schema"))[0]):  # Or image/*
            raise _UnsupportedError("its body is not JSON, a form or multipart")
        if kind == "json":
            self._name_media_type("Content-Type", types)
        node = self._schemas.without_null(contents[types[0]].child("schema"))
        fields, required = self._schemas.fields(node)
        if _ENCODINGS[kind] != "json":
            self._http["encoding"] = _ENCODINGS[kind]
        if not fields or node.get("oneOf") or node.get("anyOf"):
            if _ENCODINGS[kind] != "json":
                raise _UnsupportedError("its form has no named fields")
            self._http["body"] = self._argument("body", self._schemas.convert(node), required=True)
            return
        self._http["body"] = {}
        for key, field in fields.items():
            schema = self._schemas.convert(field)
            if key not in required:
                schema.pop("default", None)  # The bot would send it, and overwrite what nobody asked to change.
            if kind == "form-data" and self._is_upload(field):
                described = {"description": schema["description"]} if "description" in schema else {}
                schema = {"type": "string", "format": "file", **described}
            self._http["body"][key] = self._argument(key, schema, key in required)

    def _is_upload(self, field: OpenApiNode) -> bool:
        """A field that takes several files is given one."""
        field = self._schemas.without_null(field)
        if field.get("type") == "array":
            field = self._description.follow(field.child("items"))
        is_raw = bool(field.get("contentMediaType")) and not field.get("contentEncoding")
        return field.get("format") == "binary" or (is_raw and field.get("contentMediaType") != "application/json")

    def _argument(self, key: str, schema: dict[str, Any], required: bool) -> str:
        name = unique(re.sub(r"^(?=\d|$)", "_", re.sub(r"\W+", "_", key).strip("_")), self._properties)
        self._properties[name] = schema
        if required:
            self._required.append(name)
        return f"{{{name}}}"


def _subtype(media_type: str) -> str:
    """`json` for `application/vnd.api+json; charset=utf-8`."""
    return re.split("[/+]", media_type.partition(";")[0].strip().lower())[-1]


def _snake(text: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", text)).lower()
