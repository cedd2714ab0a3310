"""What the bot itself says. The texts are in `reachbot_prompts`."""

import tomllib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import TypeVar

from reachbot._types.language_packs import FALLBACK, pack
from reachbot._types.text import LANGUAGES, Language, Markdown, escape_markdown

T = TypeVar("T")


@cache
def phrase_book(area: str) -> dict[str, dict[Language, str]]:
    """One file's phrases in every language. A pack's `phrases.toml` adds its own, and English fills the gaps."""
    book = tomllib.loads((files("reachbot_prompts") / "phrases" / f"{area}.toml").read_text("utf-8"))
    for language in LANGUAGES:
        own = pack(language, "phrases").get(area, {})
        for name, phrase in book.items():
            phrase.setdefault(language, own.get(name, phrase[FALLBACK]))
    return book


@cache
def prompt(name: str) -> str:
    return (files("reachbot_prompts") / f"{name}.md").read_text("utf-8").strip()


def plain(key: str, language: Language, /, **values: object) -> str:
    """The phrase `<file>.<entry>` as plain text, for cards, notices and errors."""
    area, entry = key.split(".")
    return phrase_book(area)[entry][language].format_map(values)


def say(key: str, language: Language, /, **values: object) -> Markdown:
    """The phrase `<file>.<entry>` as Markdown, in which the values stay text."""
    safe = {
        name: value if isinstance(value, Markdown) else escape_markdown(str(value)) for name, value in values.items()
    }
    return Markdown(plain(key, language, **safe))


def in_each_language(key: str, /, **values: object) -> dict[Language, str]:
    """The phrase as plain text, for an error that is raised before its reader is known."""
    return each_language(lambda language: plain(key, language, **values))


def each_language(make: Callable[[Language], T]) -> dict[Language, T]:
    return {language: make(language) for language in LANGUAGES}
