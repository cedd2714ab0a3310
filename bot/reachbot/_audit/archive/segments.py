"""A segment is a run of one log's entries in one blob, of which a search fetches only the parts that it needs.

The blob holds blocks of entries, then the buckets of an index of their tags, then a table of contents. A record in the
store has the table's hash, and the table has each part's. A blob is never changed: a segment grows as a new one.
"""

import hashlib
import json
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel

from reachbot._audit.chain import StoredModel
from reachbot._store.backend import decode, encode
from reachbot._store.protocol import LogEntry

FOLDER = "audit"
_BLOCK_ENTRIES = 256
_BLOCK_CHARACTERS = 100_000
_BUCKETS = 128
_POSTING = struct.Struct("<6sHB")
"""A tag's hash, a block's number, and one less than the count of the offsets in that block that follow."""


@dataclass(frozen=True, slots=True)
class ArchivedEntry(LogEntry):
    words: str = ""
    """Encrypted, and outside the seal."""


class BlobPart(NamedTuple):
    start: int
    end: int
    digest: str


class SegmentBlock(NamedTuple):
    first: int
    last: int
    newest: float
    part: BlobPart


class SegmentContents(BaseModel, frozen=True):
    blocks: tuple[SegmentBlock, ...]
    buckets: tuple[BlobPart, ...]


class LogSegment(StoredModel, frozen=True):
    """What the store holds of a segment."""

    log: str
    first: int
    last: int
    trimmed: int
    """Retention has removed the entries up to here. The blob goes once that is all of them."""
    oldest: float
    newest: float
    contents: BlobPart
    digest: str
    """Of the whole blob."""

    @property
    def key(self) -> str:
        return segment_key(self.log, self.last)

    @property
    def folder(self) -> str:
        return f"{FOLDER}/{self.log}/{self.first}"

    @property
    def blob(self) -> str:
        return f"{self.folder}/{self.last}-{self.digest}"


def segment_key(log: str, last: int | None = None) -> str:
    return f"audit/segment/{log}/{'' if last is None else format(last, '016d')}"


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def build(
    log: str, entries: Sequence[ArchivedEntry], before: tuple[LogSegment, bytes] | None
) -> tuple[LogSegment, bytes]:
    """A segment and its blob, with the entries of `before` and then these."""
    blob, blocks, buckets = bytearray(), [], [bytearray() for _ in range(_BUCKETS)]
    if before:
        old, content = before
        contents = parse_contents(content[old.contents.start : old.contents.end])
        blob, blocks = bytearray(content[: contents.buckets[0].start]), list(contents.blocks)
        buckets = [bytearray(content[part.start : part.end]) for part in contents.buckets]

    def add(content: bytes | bytearray) -> BlobPart:
        blob.extend(content)
        return BlobPart(len(blob) - len(content), len(blob), digest_of(bytes(content)))

    for block in _in_blocks(entries):
        offsets: dict[str, bytearray] = defaultdict(bytearray)
        for offset, entry in enumerate(block):
            for tag in set(entry.tags):
                offsets[tag].append(offset)
        for tag, found in offsets.items():
            buckets[bucket_of(tag)] += _POSTING.pack(_hashed_tag(tag), len(blocks), len(found) - 1) + found
        rows = [(each.seq, each.at, each.body, each.tags, each.words) for each in block]
        part = add(zlib.compress(encode(json.dumps(rows, ensure_ascii=False))))
        blocks.append(SegmentBlock(block[0].seq, block[-1].seq, block[-1].at, part))
    contents = SegmentContents(blocks=tuple(blocks), buckets=tuple(map(add, buckets)))
    table, whole = add(zlib.compress(contents.model_dump_json().encode())), bytes(blob)
    segment = LogSegment(
        log=log,
        first=blocks[0].first,
        last=blocks[-1].last,
        trimmed=before[0].trimmed if before else blocks[0].first - 1,
        oldest=before[0].oldest if before else entries[0].at,
        newest=entries[-1].at,
        contents=table,
        digest=digest_of(whole),
    )
    return segment, whole


def parse_contents(content: bytes) -> SegmentContents:
    return SegmentContents.model_validate_json(zlib.decompress(content))


def parse_block(content: bytes) -> list[ArchivedEntry]:
    rows = json.loads(decode(zlib.decompress(content)))
    return [ArchivedEntry(seq, at, body, tuple(tags), words) for seq, at, body, tags, words in rows]


def bucket_of(tag: str) -> int:
    return _hashed_tag(tag)[0] % _BUCKETS


def places_of(tag: str, bucket: bytes) -> dict[int, set[int]]:
    """For each block's number, the offsets of the entries that may have this tag."""
    places: dict[int, set[int]] = defaultdict(set)
    hashed, at = _hashed_tag(tag), -1
    while 0 <= (at := bucket.find(hashed, at + 1)) < len(bucket) - _POSTING.size:
        _, number, more = _POSTING.unpack_from(bucket, at)
        places[number].update(bucket[at + _POSTING.size : at + _POSTING.size + more + 1])
    return places


def _hashed_tag(tag: str) -> bytes:
    return hashlib.blake2b(encode(tag), digest_size=6).digest()


def _in_blocks(entries: Sequence[ArchivedEntry]) -> Iterator[Sequence[ArchivedEntry]]:
    start = size = 0
    for end, entry in enumerate(entries, 1):
        size += len(entry.body) + len(entry.words) + sum(map(len, entry.tags))
        if end == len(entries) or end - start == _BLOCK_ENTRIES or size >= _BLOCK_CHARACTERS:
            yield entries[start:end]
            start, size = end, 0
