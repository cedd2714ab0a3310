"""What the platforms that draw forms share."""

import re
from datetime import date
from typing import Literal

from reachbot import FormField

_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")


def control(field: FormField) -> Literal["text", "number", "date", "choice"]:
    """The kind of control to draw. A value that the field's own kind cannot hold stays in a box for text."""
    match field.type:
        case "choice":
            values = [value for value, _ in field.options]
            holds = bool(values) and all(values) and field.value in ("", *values)
        case "number":
            holds = not field.value or bool(_NUMBER.fullmatch(field.value))
        case "date":
            holds = not field.value or _is_iso_date(field.value)
        case _:
            holds = True
    return field.type if holds else "text"


def is_multiline(field: FormField) -> bool:
    return "\n" in field.value or len(field.value) > 80


def _is_iso_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False
