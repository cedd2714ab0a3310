"""Strict reading of what a platform sends. Every failure is a `ValueError`, as is pydantic's `ValidationError`."""

from math import inf
from typing import Any, Self

from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json

MAX_DEPTH = 64


def parse_json(raw: bytes | str) -> dict[str, Any]:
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

    @classmethod
    def parse(cls, raw: bytes | str) -> Self:
        return cls.model_validate(parse_json(raw))
