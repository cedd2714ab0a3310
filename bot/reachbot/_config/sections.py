"""Validates part of the config against a model, and says what is wrong in the words of someone editing YAML."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, SecretStr, ValidationError
from pydantic_core import ErrorDetails

from reachbot._config.problems import ConfigError, KeyPath, Problem
from reachbot._observe.secrets import hide, hide_url_passwords
from reachbot._types.suggest import nearest, suggestion_or_list

M = TypeVar("M", bound=BaseModel)

_LOCALE = re.compile(r"^(en|zh)[-_][a-z]+$")
_WANTS_MAPPING = {"dict_type", "model_type", "model_attributes_type", "dataclass_type", "mapping_type"}
_WANTS_LIST = {"list_type", "tuple_type", "set_type", "frozen_set_type"}
_ADVICE = {
    **dict.fromkeys(_WANTS_MAPPING, "expected keys and values: check the indentation, and the space after each colon"),
    **dict.fromkeys(_WANTS_LIST, "expected a list, such as [a, b]"),
    **dict.fromkeys(["int_type", "int_parsing", "int_from_float"], "expected a whole number"),
    **dict.fromkeys(["float_type", "float_parsing", "finite_number"], "expected a number"),
    **dict.fromkeys(["bool_type", "bool_parsing"], "expected true or false"),
    "string_type": "expected text: put quotes around the value",
    "missing": "this key is required",
    "union_tag_not_found": "the key {discriminator} is required",
    "union_tag_invalid": "{discriminator} must be one of {expected_tags}",
    "literal_error": "expected {expected}",
    "string_pattern_mismatch": "this must match {pattern}",
    "value_error": "{error}",
}


def parse_section(model: type[M], raw: Mapping[str, Any], path: KeyPath, context: Mapping[str, Any]) -> M:
    """Raises `ConfigError`. Unknown keys are errors, unless the model or one inside it says `extra="allow"`."""
    takes_extras = _takes_extras(model)
    data = _copied(raw)
    while True:
        try:
            section = model.model_validate(data, context=dict(context), extra=None if takes_extras else "forbid")
        except ValidationError as invalid:
            errors = [(_written_path(data, error), error) for error in invalid.errors(include_url=False)]
            repairs = [_repair(data, where, error) for where, error in errors]
            if not any(repairs):
                raise ConfigError(*_problems(model, errors, path)) from None
        else:
            _hide_secrets(section)
            return section


@lru_cache(maxsize=1024)
def _takes_extras(model: type[BaseModel]) -> bool:
    return any(inner.model_config.get("extra") == "allow" for inner in _models_within(model, set()))


def _copied(value: Any) -> Any:
    if isinstance(value, dict | Mapping):
        return {key: _copied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_copied(item) for item in value]
    if isinstance(value, str) and "://" in value:
        hide_url_passwords(value)
    return value


def _hide_secrets(value: object) -> None:
    if isinstance(value, SecretStr):
        hide(value.get_secret_value(), lasting=True)
    elif isinstance(value, dict | list | tuple | set | frozenset):
        for item in value.values() if isinstance(value, dict) else value:
            if item is not None and type(item) is not str:
                _hide_secrets(item)
    elif isinstance(value, BaseModel):
        _hide_secrets(vars(value))


def _written_path(data: Any, error: ErrorDetails) -> KeyPath:
    """pydantic's location, less what is not in the file: the branch of a union, the index in a list of one."""
    path: list[str | int] = []
    for position, part in enumerate(error["loc"], 1):
        is_last = position == len(error["loc"])
        if is_last and error["type"] == "missing":
            path.append(part)
        elif isinstance(data, dict):
            is_branch = not is_last and part == data.get("type") and not isinstance(data.get(part), dict | list)
            if part in data and not is_branch:
                path.append(part)
                data = data[part]
        elif isinstance(data, list) and isinstance(part, int) and part < len(data):
            path.append(part)
            data = data[part]
    return tuple(path)


def _repair(data: Any, where: KeyPath, error: ErrorDetails) -> bool:
    """Only the model knows that an empty section is a mapping or a list, a number is text, or `INFO` a keyword."""
    if not where or error["type"] == "missing":
        return False
    for part in where[:-1]:
        data = data[part]
    value = data[where[-1]]
    if value is None and isinstance(data, dict):
        if error["type"] in _WANTS_LIST or 0 in error["loc"][error["loc"].index(where[-1]) :][1:2]:
            data[where[-1]] = []
        elif error["type"] in _WANTS_MAPPING:
            data[where[-1]] = {}
    elif error["type"] == "string_type" and isinstance(value, int | float) and not isinstance(value, bool):
        data[where[-1]] = str(value)
    elif error["type"] == "literal_error" and value == error["ctx"]["expected"] and value.isdecimal():
        data[where[-1]] = int(value)
    elif error["type"] == "literal_error" and isinstance(value, str) and value == error["input"]:
        word = _LOCALE.sub(r"\1", unicodedata.normalize("NFKC", value).strip().lower())
        if word != value and repr(word) in error["ctx"]["expected"]:
            data[where[-1]] = word
    return data[where[-1]] is not value


def _problems(model: type[BaseModel], errors: list[tuple[KeyPath, ErrorDetails]], base: KeyPath) -> list[Problem]:
    messages: dict[KeyPath, str] = {}
    misspelt: set[KeyPath] = set()
    enclosing = {where[:length] for where, _ in errors for length in range(len(where))}
    for where, error in errors:
        if error["type"] == "extra_forbidden" and where:
            keys = _keys_at(model, where[:-1])
            messages[where] = f"unknown key{suggestion_or_list(str(where[-1]), keys, 'keys here')}"
            misspelt.add((*where[:-1], nearest(str(where[-1]), keys) or ""))
        elif where not in enclosing or error["type"] == "value_error":  # Else a union's other branch got further.
            messages.setdefault(where, _message(error))
    return [
        Problem((*base, *where), message)
        for where, message in messages.items()
        if not (where in misspelt and message == _ADVICE["missing"])
    ]


def _message(error: ErrorDetails) -> str:
    kind, given = error["type"], error["input"]
    if given is None and kind != "value_error":
        return "this has no value: give it one, or remove it"
    if kind in _WANTS_MAPPING and isinstance(given, str) and "：" in given:
        return "a full-width colon (：) does not end a key: use a plain colon and a space"
    if kind in {"too_short", "string_too_short"} and not given:
        return "this cannot be empty"
    if kind in _ADVICE:
        return _ADVICE[kind].format_map(error.get("ctx", {}))
    return re.sub(r"^(Input|Value|String|Tuple|Dictionary) should", "this should", error["msg"])


def _alternatives(annotation: Any) -> Iterator[Any]:
    """The models and mappings that a value may be, or be a list of."""
    origin = get_origin(annotation)
    if origin is None or (isinstance(origin, type) and issubclass(origin, Mapping)):
        yield annotation
    else:
        for argument in get_args(annotation)[: 1 if origin is Annotated else None]:
            yield from _alternatives(argument)


def _children(annotation: Any) -> dict[str | None, Any]:
    """By key; None stands for any key of a mapping."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    return {None: arguments[-1]} if (arguments := get_args(annotation)) else {}


def _keys_at(model: type[BaseModel], path: KeyPath) -> set[str]:
    level = [_children(model)]
    for part in path:
        if isinstance(part, str):
            inner = [children.get(part, children.get(None)) for children in level]
            level = [_children(option) for annotation in inner for option in _alternatives(annotation)]
    return {key for children in level for key in children if key}


def _models_within(annotation: Any, seen: set[type[BaseModel]]) -> set[type[BaseModel]]:
    for option in _alternatives(annotation):
        if isinstance(option, type) and issubclass(option, BaseModel):
            if option in seen:
                continue
            seen.add(option)
        for child in _children(option).values():
            _models_within(child, seen)
    return seen
