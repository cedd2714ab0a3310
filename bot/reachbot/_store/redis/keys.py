"""How names become keys, and values become the arguments of the script in lua/."""

import math
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from urllib.parse import quote, unquote_to_bytes

from reachbot._store.backend import decode, encode, pack_tags, unpack_tags
from reachbot._store.protocol import Claim, Commit, Finish, Lease, LogEntry, Put

FORMAT_KEY = "reach:format"
NEVER = 1e12
_COMPRESSED = b"\xff"
"""No text in UTF-8 starts with it."""
_WORTH_COMPRESSING = range(1024, 256 * 1024)
"""Sessions and the like. A larger value would hold up the event loop."""

Word = str | bytes | int | float


@lru_cache(maxsize=4096)
def escape(name: str) -> str:
    """For a name in the middle of a key: never empty, and with no colon."""
    return "_" + quote(encode(name), safe="")


def unescape(part: bytes) -> str:
    return decode(unquote_to_bytes(part[1:]))


def tenant_in(part: bytes) -> str:
    """In a cluster it stands in braces."""
    return unescape(part.strip(b"{}"))


def prefix_of(tenant: str) -> str:
    return f"reach:{escape(tenant)}:"


def pack_value(value: str) -> bytes:
    data = encode(value)
    return _COMPRESSED + zlib.compress(data, 1) if len(data) in _WORTH_COMPRESSING else data


def unpack_value(data: bytes) -> str:
    return decode(zlib.decompress(data[1:]) if data.startswith(_COMPRESSED) else data)


def millis(seconds: float) -> int:
    return max(1, math.ceil(min(seconds, NEVER) * 1000))


def moment(at: float) -> float:
    return max(0.0, min(at, NEVER))


def held_words(held: Claim | Lease) -> tuple[Word, ...]:
    return (escape(held.queue), held.key, held.token) if isinstance(held, Claim) else ("", held.name, held.token)


def counted(rows: Sequence[Iterable[Word]]) -> list[Word]:
    return [len(rows), *chain.from_iterable(rows)]


def entry_words(log: str, body: str, tags: Sequence[str]) -> tuple[Word, ...]:
    distinct = set(tags)
    return escape(log), body, pack_tags(tags), len(distinct), *distinct


def parse_entry(entry_id: bytes, values: Iterable[bytes]) -> LogEntry:
    at, body, tags = values
    return LogEntry(int(entry_id.partition(b"-")[0]), float(at), decode(body), unpack_tags(decode(tags)))


def commit_words(commit: Commit, looking: Iterable[str]) -> list[Word]:
    outcomes: list[tuple[Word, ...]] = []
    if (outcome := commit.outcome) and isinstance(commit.fence, Claim):
        outcomes = [
            ("finish", "", 0) if isinstance(outcome, Finish) else ("postpone", outcome.payload, moment(outcome.due))
        ]
    enqueues: list[tuple[Word, ...]] = [
        (escape(item.queue), item.key, item.payload, moment(item.due))
        + (("", "") if item.dedupe is None else (item.dedupe, millis(item.dedupe_ttl)))
        for item in commit.enqueues
    ]
    return [
        *counted([held_words(commit.fence)] if commit.fence else []),
        *counted(outcomes),
        *counted([_put_words(put) for put in commit.puts]),
        *counted(enqueues),
        *counted([[escape(topic)] for topic in commit.signals]),
        *counted([[escape(queue)] for queue in looking]),
        *counted([entry_words(one.log, one.body, one.tags) for one in commit.appends]),
    ]


def _put_words(put: Put) -> tuple[Word, ...]:
    version = "" if put.version is None else put.version
    if put.value is None or (put.ttl is not None and put.ttl <= 0):
        return put.key, "", 0, version
    return put.key, pack_value(put.value), "" if put.ttl is None else millis(put.ttl), version
