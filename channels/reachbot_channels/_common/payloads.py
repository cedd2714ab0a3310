"""A platform's JSON. Every failure to read it is a `ValueError`, as is pydantic's `ValidationError`."""

import json
from math import inf
from typing import Annotated, Any, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator
from pydantic_core import from_json

MAX_DEPTH = 64

Json: TypeAlias = dict[str, Any]
Id: TypeAlias = Annotated[str, Field(min_length=1, max_length=256)]


def _none_if_malformed(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValueError:
        return None


OR_NONE = WrapValidator(_none_if_malformed)
"""For an optional part of a message, which must not take the rest with it if it has a shape that is new."""


def to_json(document: object) -> str:
    """Limits count bytes, and an escaped Chinese character takes twice as many."""
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))


def parse_json(raw: bytes | str) -> Json:
    """A JSON object in UTF-8, with no NaN, infinity or lone surrogate, nested at most 64 deep."""
    document = from_json(raw.encode() if isinstance(raw, str) else raw, allow_inf_nan=False)
    if not isinstance(document, dict):
        raise ValueError("the payload is not a JSON object")
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        values = [value for node in level for value in (node.values() if isinstance(node, dict) else node)]
        if inf in values or -inf in values:
            raise ValueError("the payload holds a number that is too large")
        if not (level := [value for value in values if isinstance(value, dict | list)]):
            return document
    raise ValueError(f"the payload is nested more than {MAX_DEPTH} deep")


class Payload(BaseModel):
    """The fields that a channel reads. Platforms add others without notice, and those are ignored."""

    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: object) -> object:
        if isinstance(fields, dict) and None in fields.values():
            return {name: value for name, value in fields.items() if value is not None}
        return fields

    @classmethod
    def parse(cls, raw: bytes | str) -> Self:
        return cls.model_validate(parse_json(raw))
