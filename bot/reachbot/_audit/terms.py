"""The terms by which an entry is found. They come from the entry alone, whose sensitive arguments are masked."""

import re
import unicodedata
from collections.abc import Iterator

from pydantic import JsonValue

from reachbot._audit.entries import MASK, Entry
from reachbot._store.protocol import LogEntry

_CODE_LENGTH = 6
_CALL_ID = re.compile(r"[2-9][a-z][2-9a-z]{20}(\.\d+)?")
_TOKEN = re.compile(r"[a-z0-9]+(?:[-_./@+][a-z0-9]+)*")
_IDENTIFYING = re.compile(r"[0-9@]")
_LONGEST_VALUE = 200
_AROUND = " \t\r\n`'\"“”‘’「」『』《》()[]<>#.,;:!?。、"
_PLAIN = dict.fromkeys(map(ord, "‐‑‒–—−"), "-") | dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufeff"))
_NAMING_DETAILS = ("schedule", "person")


def terms_of(stored: LogEntry) -> set[str]:
    terms = {tag for tag in stored.tags if tag.startswith(("trace:", "user:"))}
    if "kind:turn" in stored.tags or "kind:delivery" in stored.tags:
        return terms
    entry = Entry.parse(stored.body)
    named: list[JsonValue] = [entry.arguments, *map(entry.detail.get, _NAMING_DETAILS)]
    # A read has an id too, but nobody was shown its code.
    if entry.call_id and (entry.kind != "call" or entry.status in ("pending", "unknown") or entry.confirmed_by):
        named.append(entry.call_id[:_CODE_LENGTH])
    return terms | {f"about:{value}" for value in _identifiers(named) if value}


def terms_for(text: str) -> set[str]:
    """What the text of a search may be: an identifier, a request's code or id, or a trace id."""
    if not (value := _folded(text)):
        return set()
    code = value[:_CODE_LENGTH] if _CALL_ID.fullmatch(value) else value
    return {f"about:{value}", f"about:{code}", f"trace:{value}"}


def _identifiers(value: JsonValue) -> Iterator[str]:
    """Each short value whole, and each word within one that has a digit or an @."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _identifiers(item)
    elif isinstance(value, str) and value != MASK:
        folded = _folded(value)
        if len(folded) <= _LONGEST_VALUE:
            yield folded
        yield from filter(_IDENTIFYING.search, _TOKEN.findall(folded))
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield str(value).removesuffix(".0")


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_PLAIN).casefold().split()).strip(_AROUND)
