"""Helpers for what the domains say in both languages."""

from typing import Any, Literal, TypeAlias

from pydantic import Field

Language: TypeAlias = Literal["en", "zh"]
Wording: TypeAlias = dict[Language, str]


def argument(en: str, zh: str, description: str, **keywords: Any) -> Any:
    """An argument's label for people, its description for a model, and any other JSON Schema keywords."""
    return Field(description=description, json_schema_extra={"x-label": {"en": en, "zh": zh}, **keywords})


def one_line(text: object) -> str:
    return " ".join(str(text).split())


def worded_in(language: Language) -> Language:
    """The built-in domains' own words are in two languages, and a third gets English."""
    return language if language == "zh" else "en"
