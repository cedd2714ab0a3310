"""What a JSON value must be like before it is stored or passed on."""

import json
import math

from pydantic import JsonValue

MAX_DEPTH = 64


def strict_json(value: object) -> bytes:
    """Raises `ValueError` for NaN, infinity or half a surrogate pair, all of which Python's JSON lets through."""
    return json.dumps(value, allow_nan=False, ensure_ascii=False).encode()


def is_finite_and_shallow(value: JsonValue) -> bool:
    """Whether it holds no NaN or infinity, and is nested `MAX_DEPTH` deep at most."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if any(isinstance(item, float) and not math.isfinite(item) for item in level):
            return False
        if not (holders := [item for item in level if isinstance(item, dict | list)]):
            return True
        level = [item for holder in holders for item in (holder.values() if isinstance(holder, dict) else holder)]
    return False
