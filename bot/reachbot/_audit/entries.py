"""What the audit log holds. Message text is kept beside it, so that a person can be erased under an intact seal."""

import re
from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel, JsonValue, ValidationError

from reachbot._observe.secrets import scrub, scrub_record
from reachbot._store.protocol import Append, Commit, Put
from reachbot._types.intent import Arguments
from reachbot._types.origin import personal_key

AUDIT_LOG = "audit"
MASK = "***"
_INDEXED = {"kind": "kind", "status": "status", "trace": "trace_id", "user": "user", "tool": "tool", "code": "code"}
_SECRET_NAME = re.compile(r"pass(word|wd|phrase)|secret|token$|(api|private)[_-]?key|authorization", re.IGNORECASE)


class Entry(BaseModel, frozen=True):
    kind: Literal["turn", "call", "decision", "delivery", "security", "config", "event", "admin", "directory"]
    status: str
    """A call's status, an intent's, or what was decided or done."""
    trace_id: str = ""
    user: str | None = None
    """Who asked or, for a decision, who clicked."""
    channel: str | None = None
    tool: str | None = None
    arguments: Arguments | None = None
    code: str | None = None
    call_id: str | None = None
    confirmed_by: str | None = None
    approved_by: tuple[str, ...] = ()
    latency_ms: float | None = None
    detail: dict[str, JsonValue] = {}

    @classmethod
    def parse(cls, body: str) -> "Entry":
        """A damaged entry must not keep anyone from reading the rest."""
        try:
            return cls.model_validate_json(body)
        except ValidationError:
            return cls(kind="security", status="unreadable")


class Said(BaseModel, frozen=True):
    """The words of one turn, or the reason for a rejection."""

    message: str
    replies: tuple[str, ...]


def audit(commit: Commit, entry: Entry) -> None:
    commit.appends.append(Append(AUDIT_LOG, entry.model_dump_json(exclude_defaults=True), tags_for(entry)))
    if AUDIT_LOG not in commit.signals:
        commit.signals.append(AUDIT_LOG)


def tags_for(entry_or_query: object) -> tuple[str, ...]:
    return tuple(f"{tag}:{value}" for tag, field in _INDEXED.items() if (value := getattr(entry_or_query, field)))


def said_key(user: str, trace_id: str) -> str:
    return personal_key(user, "said", trace_id)


def keep_words(commit: Commit, user: str, trace_id: str, said: Said, *, ttl: float) -> None:
    commit.puts.append(Put(said_key(user, trace_id), said.model_dump_json(), ttl))


def keep_reason(commit: Commit, user: str, call_id: str, reason: str, *, ttl: float) -> None:
    """Why this person rejected a request."""
    if reason:
        keep_words(commit, user, call_id, Said(message=scrub(reason), replies=()), ttl=ttl)


def words_key(entry: Entry) -> str | None:
    """Where the words that belong to this entry are kept, if it is of a kind that has any."""
    if entry.user and entry.kind == "turn":
        return said_key(entry.user, entry.trace_id)
    if entry.user and entry.call_id and (entry.kind, entry.status) == ("decision", "rejected"):
        return said_key(entry.user, entry.call_id)
    return None


def masked(value: JsonValue, names: Collection[str], *, by_look: bool = False) -> JsonValue:
    """Hide the fields in `names` at any depth and, with `by_look`, whatever is named like a secret or is one."""
    if isinstance(value, dict):
        return {
            key: MASK
            if key in names or (by_look and _SECRET_NAME.search(key))
            else masked(item, names, by_look=by_look)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [masked(item, names, by_look=by_look) for item in value]
    return scrub_record(value) if by_look and isinstance(value, str) else value


def masked_arguments(arguments: Arguments, names: Collection[str]) -> Arguments:
    hidden = masked(arguments, names, by_look=True)
    assert isinstance(hidden, dict)
    return hidden
