"""The kinds of value that the config file is made of, each as lenient as people's typing needs."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
)

from reachbot._types.text import Language

T = TypeVar("T")

_SECONDS = {
    **dict.fromkeys(["ms"], 0.001),
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
}


@dataclass(frozen=True, slots=True)
class Rate:
    count: int
    seconds: float


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([a-z]*)", value.strip().lower())
    if not match or match[2] not in _SECONDS:
        raise ValueError("write a duration such as 500ms, 8s, 10m, 24h or 7d")
    return float(match[1]) * _SECONDS[match[2]]


def _rate(value: Any) -> Rate:
    if isinstance(value, Rate):
        return value
    match = re.fullmatch(r"([1-9]\d*)\s*(?:/|per)\s*([1-9]\d*)?\s*([a-z]+)", str(value).strip().lower())
    if not match or match[3] not in _SECONDS:
        raise ValueError("write a rate such as 10/min, 100/hour or 5/30s")
    return Rate(int(match[1]), int(match[2] or 1) * _SECONDS[match[3]])


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("write a time zone such as Asia/Shanghai, Europe/London or UTC") from None
    return name


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


def _one_or_many(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Duration: TypeAlias = Annotated[
    float, BeforeValidator(_seconds), Field(gt=0), WithJsonSchema({"type": ["string", "number"]})
]
RateLimit: TypeAlias = Annotated[Rate, PlainValidator(_rate), WithJsonSchema({"type": "string"})]
TimeZone: TypeAlias = Annotated[str, AfterValidator(_zone)]
ConfigPath: TypeAlias = Annotated[Path, AfterValidator(_beside_config)]
Name: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
"""Safe in a route and in a store key."""
Many: TypeAlias = Annotated[tuple[T, ...], BeforeValidator(_one_or_many)]
Wording: TypeAlias = str | Annotated[dict[Language, str], Field(min_length=1)]
