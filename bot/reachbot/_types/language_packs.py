"""The words that the bot understands. Each language is a folder of TOML files in `reachbot_prompts/languages`."""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, Final

FALLBACK: Final = "en"
"""The language whose phrases and building blocks stand in for those that another leaves out."""
_REFERENCE = re.compile(r"\{([a-z_]+(?:\.[a-z_]+)?)\}")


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


def entry(language: str, key: str) -> Any:
    """The entry `<file>.<entry>` of one language, or None."""
    area, name = key.split(".")
    return pack(language, area).get(name)


@cache
def expressions(language: str, key: str) -> tuple[str, ...]:
    """An entry as regular expressions, in which `{name}` or `{file.name}` stands for any of another entry's."""
    flags = "a" if entry(language, "language.ascii_words") else "u"
    return tuple(f"(?{flags}:{each})" for each in _expanded(entry(language, key), language, key))


@cache
def pattern(key: str, template: str = "{}") -> re.Pattern[str]:
    """Any language's expressions for lower-case text as one, at the `{}` of the template."""
    found = [each for language in languages() for each in expressions(language, key)]
    if not found:
        raise KeyError(f"no language pack has {key}")
    return re.compile(template.replace("{}", f"(?:{'|'.join(found)})"))


@lru_cache(maxsize=1024)
def filled(key: str, **parts: str) -> re.Pattern[str]:
    """`pattern`, with a regular expression in the place of each `%name%`."""
    return re.compile(re.sub(r"%([a-z]+)%", lambda name: f"(?:{parts[name[1]]})", pattern(key).pattern))


@cache
def patterns(key: str, flags: int = 0) -> tuple[re.Pattern[str], ...]:
    """Every language's expressions one by one, so that they may use the same group names."""
    return tuple(re.compile(each, flags) for language in languages() for each in expressions(language, key))


@cache
def words(key: str) -> frozenset[str]:
    """The words of every language, each of which gives them with spaces between."""
    found = frozenset(word for language in languages() for word in (entry(language, key) or "").split())
    if not found:
        raise KeyError(f"no language pack has {key}")
    return found


@cache
def table(key: str) -> dict[str, Any]:
    """The tables of every language as one."""
    return {name: value for language in languages() for name, value in (entry(language, key) or {}).items()}


def meaning(key: str, text: str) -> str | None:
    """In a table of expressions, the name of the one that is the whole text. In a list, its place from 1."""
    return next((name for name, expression in _meanings(key) if expression.fullmatch(text)), None)


@cache
def _meanings(key: str) -> list[tuple[str, re.Pattern[str]]]:
    found: list[tuple[str, re.Pattern[str]]] = []
    for language in languages():
        written = entry(language, key) or {}
        names = written if isinstance(written, dict) else map(str, range(1, len(written) + 1))
        found += zip(names, map(re.compile, expressions(language, key)), strict=True)
    return found


def _expanded(written: Any, language: str, key: str) -> list[str]:
    def referred(match: re.Match[str]) -> str:
        other = match[1] if "." in match[1] else f"{key.partition('.')[0]}.{match[1]}"
        found = entry(language, other) or entry(FALLBACK, other)
        if found is None:
            raise KeyError(f"{key} in the {language} pack refers to {other}, which it does not have")
        return f"(?:{'|'.join(_expanded(found, language, other))})"

    if isinstance(written, dict):
        # A table gives either an expression for each meaning, or a number for each word.
        of_words = not all(isinstance(value, str) for value in written.values())
        written = map(re.escape, sorted(written, key=len, reverse=True)) if of_words else written.values()
    return [_REFERENCE.sub(referred, each) for each in ([written] if isinstance(written, str) else written or ())]
