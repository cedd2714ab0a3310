"""The words that the bot understands. Each language is a folder of TOML files in `reachbot_prompts/languages`."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def languages() -> tuple[str, ...]:
    return tuple(sorted(each.name for each in (files("reachbot_prompts") / "languages").iterdir() if each.is_dir()))


@cache
def pack(language: str, area: str) -> dict[str, Any]:
    """One file of one language. A language may leave out any file or entry."""
    path = files("reachbot_prompts") / "languages" / language / f"{area}.toml"
    return tomllib.loads(path.read_text("utf-8")) if path.is_file() else {}


@cache
def listed(key: str) -> tuple[str, ...]:
    """The list `<file>.<entry>` of every language together, since people mix them in one message."""
    area, entry = key.split(".")
    found = tuple(item for language in languages() for item in pack(language, area).get(entry, ()))
    if not found:
        raise KeyError(f"no language pack has {key}")
    return found


@cache
def any_of(key: str) -> re.Pattern[str]:
    """The regular expressions of `listed` as one, which ignores case."""
    return re.compile("|".join(f"(?:{each})" for each in listed(key)), re.IGNORECASE)
