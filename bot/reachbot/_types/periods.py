"""A span of whole days."""

from dataclasses import dataclass
from datetime import date
from typing import Any, Self

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema


@dataclass(frozen=True, slots=True)
class Period:
    """The days from `first` to `last`, both included, in the person's time zone.

    As a tool's argument it takes words such as "last week", "上个月" or "Q3". The guard sees the dates.
    """

    first: date
    last: date

    def __str__(self) -> str:
        return f"{self.first}..{self.last}"

    @classmethod
    def _from_settled(cls, text: str) -> Self:
        first, last = text.split("..")
        return cls(date.fromisoformat(first), date.fromisoformat(last))

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(
            cls._from_settled, core_schema.str_schema(), serialization=core_schema.to_string_ser_schema()
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {
            "type": "string",
            "format": "period",
            "description": 'Such as "last week", "this month", "Q3" or "2026-01-01..2026-01-31".',
            "x-label": {"en": "period", "zh": "时间范围"},
        }
