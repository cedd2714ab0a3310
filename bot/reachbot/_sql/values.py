"""Stored values as JSON."""

from decimal import Decimal
from typing import Any

from pydantic_core import to_jsonable_python


def as_json(value: object) -> Any:
    """Dates become ISO text and decimals numbers, or text where a float would lose digits."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Decimal) and value.is_finite():
        number = int(value) if value.as_tuple().exponent == 0 else float(value)
        return number if Decimal(str(number)) == value else str(value)
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return to_jsonable_python(value, bytes_mode="base64", fallback=str)
