"""Matches a whole message against the wordings that the language packs list for a command or a follow-up."""

import re
import unicodedata
from functools import cache, lru_cache

from reachbot._calls.requests.lifecycle import CODE_PATTERN
from reachbot._types.language_packs import any_of, entry, listed
from reachbot._types.text import LANGUAGES, Language, own_script

_LONGEST = 1000


def tidied(text: str) -> str:
    """The message as wordings are matched against it."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("`", "").replace("’", "'").split())
    return text.lstrip("/!").rstrip(".!?。~ ")


def read_as(key: str, text: str) -> dict[str, str] | None:
    """The named groups of the first wording under `key` that is the whole tidied text, give or take a "please"."""
    if len(text) > _LONGEST or not _any_wording(key, _possible_languages(text)).fullmatch(text):
        return None
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _patterns(key))), None)
    return None if match is None else {name: value for name, value in match.groupdict().items() if value}


@lru_cache(maxsize=16)
def _possible_languages(text: str) -> tuple[Language, ...]:
    """A language with a script of its own has no wording without it, and its patterns are slow to compile."""
    return tuple(each for each in LANGUAGES if not (script := own_script(each)) or script.search(text))


@cache
def _any_wording(key: str, languages: tuple[Language, ...]) -> re.Pattern[str]:
    """Most messages are none of them, and one pattern says so sooner than many. Its groups can have no names."""
    written = [each for language in languages for each in entry(language, key) or ()]
    wordings = _whole(key, "|".join(f"(?:{each})" for each in written) or "(?!)")
    return re.compile(re.sub(r"\(\?P<\w+>", "(?:", wordings), re.IGNORECASE)


@cache
def _patterns(key: str) -> tuple[re.Pattern[str], ...]:
    return tuple(re.compile(_whole(key, each), re.IGNORECASE) for each in listed(key))


def _whole(key: str, wording: str) -> str:
    """In a wording, `{name}` stands for the entry of that name in its file, and `{code}` for a request's code."""
    area = key.partition(".")[0]

    def expanded(text: str) -> str:
        return re.sub(r"\{([a-z_]+)\}", lambda name: f"(?:{part(name[1])})", text)

    def part(name: str) -> str:
        return f"(?P<code>{CODE_PATTERN})" if name == "code" else expanded(any_of(f"{area}.{name}").pattern)

    return expanded(f"{{opening}}?(?:{wording}){{closing}}?")
