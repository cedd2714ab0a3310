"""From an entry in the config to a `ToolSpec`, on top of what a domain or a server already says."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from jinja2 import TemplateSyntaxError, nodes
from pydantic import BaseModel, SecretStr

from reachbot._config.credentials import Credential
from reachbot._config.declared import ToolOptions, Undo
from reachbot._connectors.schemas import UnreadableSchemaError, normalize_parameters, normalize_schema
from reachbot._connectors.section import Place
from reachbot._tools.spec import Inverse, Schema, ToolSpec, wordings
from reachbot._tools.templates import bare, markdown_template, parsed, variables
from reachbot._types.defaults import BACKGROUND_TIMEOUT
from reachbot._types.digest import digest

_NOT_WHAT_IT_DOES = {"tls", "proxy", "token", "key", "password", "client_secret", "errors", "undo"}
_ADDITIONS = {"more_examples": "examples", "more_counter_examples": "counter_examples"}


def restated(base: ToolSpec, options: ToolOptions, place: Place) -> ToolSpec:
    """`base`, with the keys that the admin wrote."""
    check_options(options, place)
    spec = replace(base, **_changes(base, options, place))
    if spec.writes and options.cache:
        raise place.error("only a query is cached", "cache")
    if options.undo and not spec.writes:
        raise place.error("only a write can be undone", "undo")
    if options.preview and not spec.writes:
        raise place.error("only a write has a preview", "preview")
    # Of the schema as it is written, so that a change in how it is normalised voids no card.
    definition = digest(base.definition, spec.action, spec.parameters, options.confirm_text, options.preview)
    if options.parameters is not None:
        spec = replace(
            spec, parameters={"type": "object", "properties": {}, **normalize_parameters(options.parameters)}
        )
    if options.returns:
        spec = replace(spec, returns=normalize_schema(options.returns))
    return replace(spec, definition=definition)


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
        undo=None,
        understand=None,
        restrict=None,
    )


def fingerprint(settings: BaseModel, credentials: Mapping[str, Credential], folder: Path) -> str:
    """Changes with what a call does, but not with a rotated password or with where the config's folder is."""

    def plain(value: Any, key: str = "") -> Any:
        if isinstance(value, BaseModel):
            return {name: plain(item, name) for name, item in value if name not in (*_NOT_WHAT_IT_DOES, *_ADDITIONS)}
        if isinstance(value, dict):
            return {name: plain(item) for name, item in value.items()}
        if isinstance(value, SecretStr):
            text = value.get_secret_value()
            return _without_password(text) if key in {"database", "url"} else text
        return value.relative_to(folder) if isinstance(value, Path) and value.is_relative_to(folder) else value

    return digest(type(settings).__name__, plain(settings), plain(credentials.get(getattr(settings, "credential", ""))))


def check_options(options: ToolOptions, place: Place) -> None:
    for key, normalize in (("parameters", normalize_parameters), ("returns", normalize_schema)):
        if not (written := getattr(options, key)):
            continue
        try:
            schema = normalize(written)
        except UnreadableSchemaError as error:
            raise place.error(str(error), key, *error.path) from None
        if key == "parameters":
            _check_parameters(schema, written, place)
    for key in ("reply", "confirm_text"):
        for source in wordings(getattr(options, key)):
            try:
                markdown_template(source)
            except TemplateSyntaxError as error:
                raise place.error(f"this template cannot be read: {error}", key) from None


def _changes(base: ToolSpec, options: ToolOptions, place: Place) -> dict[str, Any]:
    changes = {key: getattr(options, key) for key in options.model_fields_set & ToolOptions.model_fields.keys()}
    if "fallback" in changes:
        fallback = changes.pop("fallback")
        changes.update(fallback_tool=fallback and fallback.tool, fallback_message=fallback and fallback.message)
    if "undo" in changes:
        changes["undo"] = options.undo and _inverse(options.undo, place)
    for addition, key in _ADDITIONS.items():
        changes[key] = (*changes.get(key, getattr(base, key)), *changes.pop(addition, ()))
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
    return changes


def _inverse(undo: Undo, place: Place) -> Inverse:
    """What is no text is a value, and stands for itself."""
    written = {name: bare(v) if isinstance(v, str) else repr(v) for name, v in (undo.args or {}).items()}
    args = None if undo.args is None else written
    for name, source in written.items():
        try:
            unknown = sorted(variables(source) - {"args", "preview", "result"})
        except TemplateSyntaxError as error:
            raise place.error(f"this expression cannot be read: {error}", "undo", "args", name) from None
        if unknown:
            reason = f"{unknown[0]} is not known here; quote it if it is text, or use args, preview or result"
            raise place.error(reason, "undo", "args", name)
    return Inverse(tool=undo.tool, args=args, within=undo.within)


def _check_parameters(schema: Schema, written: Schema, place: Place) -> None:
    properties = schema.get("properties", {})
    if schema.get("type", "object") != "object" or not schema.keys() & {"type", "properties"}:
        raise place.error("write {type: object, properties: {<name>: {type: string}}}", "parameters")
    for name, part in written.get("properties", {}).items():
        if not isinstance(part, dict):
            raise place.error("write a schema, such as {type: string}", "parameters", "properties", name)
    for name in schema.get("required", ()):
        if name not in properties:
            raise place.error(f"{name} is required, but is not under properties", "parameters", "required")


def _fits(template: str, promised: set[str]) -> bool:
    """It reads only these fields of `result`, or tests what it was given, as in `result is mapping`."""
    tree = parsed(template)
    uses = {id(node) for node in tree.find_all(nodes.Name) if node.name == "result"}
    safe = {id(node.node) for node in tree.find_all(nodes.Getattr) if node.attr in promised}
    return uses <= safe or any(id(test.node) in uses for test in tree.find_all(nodes.Test))


def _without_password(url: str) -> str:
    return re.sub(r"(://[^:/@]*):.*@", r"\1@", url)
