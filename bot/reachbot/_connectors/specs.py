"""From an entry in the config to a `ToolSpec`, on top of what a domain or a server already says."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from jinja2 import TemplateSyntaxError, nodes
from jsonschema import Draft202012Validator, SchemaError
from pydantic import BaseModel, SecretStr

from reachbot._config.credentials import Credential
from reachbot._config.declared import ToolOptions
from reachbot._connectors.site import Place
from reachbot._tools.spec import Schema, ToolSpec, wordings
from reachbot._tools.templates import markdown_template, parsed
from reachbot._types.defaults import BACKGROUND_TIMEOUT
from reachbot._types.digest import digest

_NOT_WHAT_IT_DOES = {"tls", "proxy", "token", "key", "password", "client_secret", "errors"}


def restated(base: ToolSpec, options: ToolOptions, place: Place) -> ToolSpec:
    """`base`, with the keys that the admin wrote."""
    check_options(options, place)
    changes = {key: getattr(options, key) for key in options.model_fields_set & ToolOptions.model_fields.keys()}
    if "fallback" in changes:
        fallback = changes.pop("fallback")
        changes.update(fallback_tool=fallback and fallback.tool, fallback_message=fallback and fallback.message)
    if "cache" in changes:
        changes["cache"] = options.cache or 0.0
    if options.background:
        changes.setdefault("timeout", BACKGROUND_TIMEOUT)
    if "sensitive" in changes:
        changes["sensitive"] = tuple(dict.fromkeys((*base.sensitive, *options.sensitive)))
    if options.parameters is not None:
        changes.update(parameters={"type": "object", "properties": {}, **options.parameters}, check=None)
    for key in ("description", "action", "parameters"):
        changes[key] = changes.get(key) or getattr(base, key)
    spec = replace(base, **changes)
    if spec.writes and options.cache:
        raise place.error("only a query is cached", "cache")
    if options.preview and not spec.writes:
        raise place.error("only a write has a preview", "preview")
    return replace(
        spec, definition=digest(base.definition, spec.action, spec.parameters, options.confirm_text, options.preview)
    )


def for_another_system(base: ToolSpec, returns: Schema | None) -> ToolSpec:
    """A domain's tool without its promises about the system that it used to call."""
    promised = set((returns or {}).get("properties", ()))
    fits = all(_fits(source, promised) for source in wordings(base.reply))
    return replace(
        base,
        reply=base.reply if fits else None,
        returns=None,
        fields=(),
        idempotent=False,
        all_rows=None,
        understand=None,
        restrict=None,
    )


def fingerprint(settings: BaseModel, credentials: Mapping[str, Credential], folder: Path) -> str:
    """Changes with what a call does, but not with a rotated password or with where the config's folder is."""

    def plain(value: Any, key: str = "") -> Any:
        if isinstance(value, BaseModel):
            return {name: plain(item, name) for name, item in value if name not in _NOT_WHAT_IT_DOES}
        if isinstance(value, dict):
            return {name: plain(item) for name, item in value.items()}
        if isinstance(value, SecretStr):
            text = value.get_secret_value()
            return _without_password(text) if key in {"database", "url"} else text
        return value.relative_to(folder) if isinstance(value, Path) and value.is_relative_to(folder) else value

    return digest(type(settings).__name__, plain(settings), plain(credentials.get(getattr(settings, "credential", ""))))


def schema_fault(schema: Schema) -> tuple[str, tuple[str | int, ...]] | None:
    """What is wrong with a JSON Schema, and where in it."""
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        if [*error.absolute_path][-1:] == ["required"] and isinstance(error.instance, bool):
            return "list the required names beside `properties`, as in required: [id]", tuple(error.absolute_path)
        return f"this is no valid JSON Schema: {error.message}", tuple(error.absolute_path)
    for reference in _references(schema):
        if not _resolves(reference, schema):
            return f"the $ref {reference} must point into this schema, as #/$defs/name does", ()
    return None


def check_options(options: ToolOptions, place: Place) -> None:
    for key in ("parameters", "returns"):
        if (schema := getattr(options, key)) and (fault := schema_fault(schema)):
            raise place.error(fault[0], key, *fault[1])
    if parameters := options.parameters:
        _check_parameters(parameters, place)
    for key in ("reply", "confirm_text"):
        for source in wordings(getattr(options, key)):
            try:
                markdown_template(source)
            except TemplateSyntaxError as error:
                raise place.error(f"this template cannot be read: {error}", key) from None


def _check_parameters(schema: Schema, place: Place) -> None:
    properties = schema.get("properties", {})
    if schema.get("type", "object") != "object" or not schema.keys() & {"type", "properties"}:
        raise place.error("write {type: object, properties: {<name>: {type: string}}}", "parameters")
    for name, part in properties.items():
        if not isinstance(part, dict):
            raise place.error("write a schema, such as {type: string}", "parameters", "properties", name)
    for name in schema.get("required", ()):
        if name not in properties:
            raise place.error(f"{name} is required, but is not under properties", "parameters", "required")


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(node.get("$ref"), str):
            yield node["$ref"]
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from _references(item)


def _resolves(reference: str, schema: Schema) -> bool:
    start, *steps = unquote(reference).split("/")
    node: Any = schema
    try:
        for step in steps:
            node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return False
    return start == "#"


def _fits(template: str, promised: set[str]) -> bool:
    """It reads only these fields of `result`, or tests what it was given, as in `result is mapping`."""
    tree = parsed(template)
    uses = {id(node) for node in tree.find_all(nodes.Name) if node.name == "result"}
    safe = {id(node.node) for node in tree.find_all(nodes.Getattr) if node.attr in promised}
    return uses <= safe or any(id(test.node) in uses for test in tree.find_all(nodes.Test))


def _without_password(url: str) -> str:
    return re.sub(r"(://[^:/@]*):.*@", r"\1@", url)
