"""Matches a whole message against the wordings that the language packs list for a command or a follow-up."""

import re
import unicodedata
from functools import cache

from reachbot._calls.requests.lifecycle import CODE_PATTERN
from reachbot._types.language_packs import any_of, listed

_LONGEST = 1000


def tidied(text: str) -> str:
    """The message as wordings are matched against it."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("`", "").replace("’", "'").split())
    return text.lstrip("/!").rstrip(".!?。~ ")


def read_as(key: str, text: str) -> dict[str, str] | None:
    """The named groups of the first wording under `key` that is the whole tidied text, give or take a "please"."""
    if len(text) > _LONGEST:
        return None
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _patterns(key))), None)
    return None if match is None else {name: value for name, value in match.groupdict().items() if value}


@cache
def _patterns(key: str) -> tuple[re.Pattern[str], ...]:
    """In a wording, `{name}` stands for the entry of that name in its file, and `{code}` for a request's code."""
    area = key.partition(".")[0]

    def expanded(wording: str) -> str:
        return re.sub(r"\{([a-z_]+)\}", lambda name: f"(?:{entry(name[1])})", wording)

    def entry(name: str) -> str:
        return f"(?P<code>{CODE_PATTERN})" if name == "code" else expanded(any_of(f"{area}.{name}").pattern)

    return tuple(re.compile(expanded(f"{{opening}}?(?:{each}){{closing}}?"), re.IGNORECASE) for each in listed(key))
