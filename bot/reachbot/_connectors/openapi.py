"""From an OpenAPI 3.0 or 3.1 description to tool declarations."""

import io
import json
import re
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator
from pydantic import ValidationError
from ruamel.yaml import YAML

from reachbot._config.declared import DeclaredTool
from reachbot._connectors.openapi_schemas import Description, Node, Schemas, unique
from reachbot._connectors.specs import schema_fault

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


def import_openapi(path: Path, *, prefix: str | None, base_url: str | None) -> str:
    """YAML that loads as it is. Comments name the operations that were left out. Raises `ValueError`."""
    description = Description(path)
    root = description.root
    if not re.match(r"3\.[01](\.|$)", str(root.get("openapi"))):
        raise ValueError(f"{path.name} is not OpenAPI 3.0 or 3.1" + ("; convert it" if root.get("swagger") else ""))
    if prefix and not re.fullmatch(r"[\w-]+(\.[\w-]+)*\.?", prefix, re.ASCII):
        raise ValueError("a prefix is made of letters, digits, _, - and dots")
    try:
        prefix = prefix.rstrip(".") if prefix else _snake(str(root.child("info").get("title", ""))) or "api"
        tools, notes = _tools(description, prefix, base_url)
        if schemes := root.child("components").entries("securitySchemes"):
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


def _tools(description: Description, prefix: str, base_url: str | None) -> tuple[list[dict[str, Any]], list[str]]:
    tools: dict[str, dict[str, Any]] = {}
    notes = []
    for route, reference in description.root.entries("paths").items():
        item = description.follow(reference)
        for method in (method for method in _ACTIONS if route.startswith("/") and item.get(method) is not None):
            operation = item.child(method)
            url = (base_url or _server(operation, item, description.root)).rstrip("/")
            own_name = _snake(str(operation.get("operationId", ""))) or _snake(f"{method} {route}")
            name = unique(f"{prefix}.{own_name}", tools)
            try:
                if operation.get("deprecated"):
                    raise _UnsupportedError("it is deprecated")
                tools[name] = _Operation(description, method, url + route).declaration(name, item, operation)
            except _UnsupportedError as reason:
                notes.append(f"Left out {method.upper()} {route}: {reason}.")
    return list(tools.values()), notes


def _server(*owners: Node) -> str:
    server = next((server for owner in owners for server in owner.members("servers")), None)
    url = str(server.get("url", "")) if server else ""
    for name, variable in server.entries("variables").items() if server else ():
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

    def declaration(self, name: str, item: Node, operation: Node) -> dict[str, Any]:
        listed = map(self._description.follow, item.members("parameters") + operation.members("parameters"))
        parameters = {(node.value["in"], str(node.value["name"])): node for node in listed}
        for undeclared in re.findall(r"\{([^{}]+)\}", self._http["url"]):
            parameters.setdefault(("path", undeclared), Node({"schema": {"type": "string"}}, item.file))
        for (place, key), parameter in parameters.items():
            self._add_parameter(place, key, parameter)
        if operation.get("requestBody"):
            self._add_body(self._description.follow(operation.child("requestBody")))
        schema = {"type": "object", "properties": self._properties}
        extras = {"required": self._required, "$defs": self._schemas.definitions}
        summary, detail = (" ".join(str(operation.get(key) or "").split()) for key in ("summary", "description"))
        sentences = dict.fromkeys(text.rstrip(".") for text in (summary, detail[:1000]) if text)
        declaration = {
            "name": name,
            "description": ". ".join(sentences or [name.rpartition(".")[2].replace("_", " ").capitalize()]) + ".",
            "action": _ACTIONS[self._method],
            **({"examples": [summary]} if summary else {}),
            "parameters": {**schema, **{key: value for key, value in extras.items() if value}},
            "http": self._http,
        }
        try:
            parsed = DeclaredTool.model_validate(declaration)
        except ValidationError as error:
            raise _UnsupportedError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        if fault := schema_fault(parsed.parameters or {}):
            raise _UnsupportedError(fault[0])
        validator = Draft202012Validator(parsed.parameters or {})
        for part in self._properties.values():
            if "default" in part and not validator.evolve(schema=part).is_valid(part["default"]):
                del part["default"]  # Every call that left the argument out would be refused.
        return declaration

    def _add_parameter(self, place: str, key: str, parameter: Node) -> None:
        required = place == "path" or bool(parameter.get("required"))
        if place == "cookie" and required:
            raise _UnsupportedError("it needs a cookie")
        if place == "cookie" or (place == "header" and (key.lower() in _SET_BY_THE_BOT or not required)):
            return
        fields, needed = self._schemas.fields(self._schemas.without_null(parameter.child("schema")))
        if fields and place == "query" and parameter.get("style", "form") == "form" and parameter.get("explode", True):
            for name, field in fields.items():  # Each is a parameter of its own.
                self._add_value(place, name, Node({"schema": field.value}, field.file), required and name in needed)
        else:
            self._add_value(place, key, parameter, required)

    def _add_value(self, place: str, key: str, parameter: Node, required: bool) -> None:
        schema = self._schemas.convert(self._schemas.without_null(parameter.child("schema"))) or {"type": "string"}
        if parameter.get("description"):
            schema["description"] = parameter.get("description")
        repeats = place == "query" and parameter.get("explode", parameter.get("style", "form") == "form")
        if schema.get("type") == "array" and not repeats:
            between = {"spaceDelimited": "spaces", "pipeDelimited": "|"}.get(parameter.get("style"), "commas")
            hint = f"{schema.get('description', '')} Separated by {between}."
            schema = {"type": "string", "description": hint.strip()}
        placeholder = self._argument(key, schema, required)
        if place == "path":
            self._http["url"] = self._http["url"].replace(f"{{{key}}}", placeholder)
        else:
            self._http.setdefault("headers" if place == "header" else "query", {})[key] = placeholder

    def _add_body(self, body: Node) -> None:
        contents = {
            re.split("[/+]", kind.partition(";")[0])[-1]: part for kind, part in body.entries("content").items()
        }
        kind = next((kind for kind in _ENCODINGS if kind in contents), None)
        if not kind or (kind == "*" and not self._schemas.fields(contents[kind].child("schema"))[0]):  # Or an image/*
            raise _UnsupportedError("its body is not JSON, a form or multipart")
        node = self._schemas.without_null(contents[kind].child("schema"))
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
            schema = self._schemas.convert(self._schemas.without_null(field))
            if key not in required:
                schema.pop("default", None)  # The bot would send it, and overwrite what nobody asked to change.
            part: Any = self._argument(key, schema, key in required)
            if kind == "form-data" and schema.get("format") == "binary":
                part = {"filename": f"{key}.txt", "content": part}
            self._http["body"][key] = part

    def _argument(self, key: str, schema: dict[str, Any], required: bool) -> str:
        name = unique(re.sub(r"^(?=\d|$)", "_", re.sub(r"\W+", "_", key).strip("_")), self._properties)
        self._properties[name] = schema
        if required:
            self._required.append(name)
        return f"{{{name}}}"


def _snake(text: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", text)).lower()
