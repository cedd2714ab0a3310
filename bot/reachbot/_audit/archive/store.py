"""A tenant's store in which the audit log, its seals and its index each read as one log, wherever their entries lie."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import TypeVar

from reachbot._audit.archive import segments
from reachbot._audit.archive.segments import ArchivedEntry, BlobPart, LogSegment, SegmentBlock, SegmentContents
from reachbot._audit.chain import SEALS_LOG
from reachbot._audit.entries import AUDIT_LOG
from reachbot._audit.index import INDEX_LOG
from reachbot._blobs.protocol import BlobsDownError, BlobStore
from reachbot._store.backend import LAST_SEQ, seq_span
from reachbot._store.protocol import Claim, Commit, Lease, LogEntry, Put, Record, StoreDownError, TenantStore

T = TypeVar("T")

ARCHIVED_LOGS = (AUDIT_LOG, SEALS_LOG, INDEX_LOG)
_SEGMENTS_AT_ONCE = 8
_CACHED_CONTENTS = 128
_CACHED_BLOCKS = 48


class ArchiveError(StoreDownError):
    """Part of the audit log cannot be read or moved. The rest of the store works."""


class DamagedSegmentError(ArchiveError):
    def __init__(self, segment: LogSegment) -> None:
        super().__init__(f"the audit log's blob {segment.blob} is missing or altered. Run `reach audit verify`")


@contextmanager
def using_blobs() -> Iterator[None]:
    try:
        yield
    except BlobsDownError as error:
        raise ArchiveError(f"the audit log's older part is in the blob store. {error}") from None


async def list_segments(store: TenantStore, log: str, after: int = 0, before: int = LAST_SEQ) -> list[LogSegment]:
    """Oldest first, from the first that ends past `after`, and at least up to `before`."""
    found: dict[int, LogSegment] = {}  # one that grows meanwhile is listed twice
    key, limit = segments.segment_key(log, after), 2
    while True:
        page = await store.list(segments.segment_key(log), after=key, limit=limit)
        found |= {each.first: each for record in page if (each := LogSegment.parse(record.value))}
        if len(page) < limit or any(each.last + 1 >= before for each in found.values()):
            return list(found.values())
        key, limit = page[-1].key, 500


class ArchivingStore:
    """A `TenantStore` that reads on into the blob store. Nothing that a chat does goes there."""

    def __init__(self, recent: TenantStore, blobs: BlobStore | None, *, skip_damaged: bool = False) -> None:
        self.recent = recent
        self._blobs = blobs
        self._skip_damaged = skip_damaged
        self._contents: dict[str, SegmentContents] = {}
        self._blocks: dict[str, list[ArchivedEntry]] = {}

    @property
    def blobs(self) -> BlobStore:
        if self._blobs is None:
            raise ArchiveError("the audit log's older part is in a blob store, and the config names none in `blobs`")
        return self._blobs

    def skipping_damage(self) -> "ArchivingStore":
        """For verifying and retention, to which what is damaged is as good as removed. A search must fail instead."""
        return ArchivingStore(self.recent, self._blobs, skip_damaged=True)

    async def read(
        self,
        log: str,
        *,
        tags: Sequence[str] = (),
        after: int = 0,
        before: int | None = None,
        limit: int = 100,
        newest_first: bool = False,
    ) -> Sequence[LogEntry]:
        # The store is read first: whatever had left it by then is in the segments that are listed afterwards.
        recent = await self.recent.read(
            log, tags=tags, after=after, before=before, limit=limit, newest_first=newest_first
        )
        if log not in ARCHIVED_LOGS or (newest_first and len(recent) == limit):
            return recent
        after, before = seq_span(after, before)
        if not (listed := await list_segments(self.recent, log, after, before)):
            return recent
        recent = [entry for entry in recent if entry.seq > listed[-1].last]
        found: list[LogEntry] = list(recent) if newest_first else []
        step = -1 if newest_first else 1
        async for segment, block in self._candidates(listed[::step], tags, after, before, step):
            low, entries = max(after, segment.trimmed), await self._block(segment, block)
            found += [each for each in entries[::step] if low < each.seq < before and set(tags) <= set(each.tags)]
            if len(found) >= limit:
                break
        return (found if newest_first else found + recent)[:limit]

    async def seq_at(self, log: str, at: float) -> int:
        seq = await self.recent.seq_at(log, at)
        if log not in ARCHIVED_LOGS or not seq or not await list_segments(self.recent, log, seq - 1, seq):
            return seq
        segment = next((each for each in await list_segments(self.recent, log) if each.newest >= at), None)
        if segment is None:
            return seq
        if segment.oldest >= at:
            return segment.trimmed
        block = next(each for each in (await self._contents_of(segment)).blocks if each.newest >= at)
        earlier = [entry.seq for entry in await self._block(segment, block) if entry.at < at]
        return max(segment.trimmed, block.first - 1, *earlier)

    async def trim(self, log: str, *, through: int) -> None:
        """`moving.sweep` removes the blobs. Both are for the holder of the audit lease."""
        if log in ARCHIVED_LOGS:
            for segment in await list_segments(self.recent, log, before=through + 1):
                if (trimmed := min(through, segment.last)) > segment.trimmed:
                    value = segment.model_copy(update={"trimmed": trimmed}).model_dump_json()
                    await self.recent.commit(Commit(puts=[Put(segment.key, value, None)], even_if_full=True))
        await self.recent.trim(log, through=through)

    async def whole_blob(self, segment: LogSegment) -> bytes | None:
        """None if it is missing or altered."""
        with using_blobs():
            content = await self.blobs.get(segment.blob)
        return content if content and segments.digest_of(content) == segment.digest else None

    async def _candidates(
        self, listed: Sequence[LogSegment], tags: Sequence[str], after: int, before: int, step: int
    ) -> AsyncIterator[tuple[LogSegment, SegmentBlock]]:
        listed = [each for each in listed if max(after, each.trimmed) < min(before - 1, each.last)]
        start, count = 0, 1
        while some := listed[start : start + count]:
            looked_up = await asyncio.gather(*(self._blocks_with(each, tags) for each in some), return_exceptions=True)
            for segment, blocks in zip(some, looked_up, strict=True):
                if isinstance(blocks, DamagedSegmentError) and self._skip_damaged:
                    continue
                if isinstance(blocks, BaseException):
                    raise blocks
                for block in blocks[::step]:
                    if block.last > max(after, segment.trimmed) and block.first < before:
                        yield segment, block
            start, count = start + count, _SEGMENTS_AT_ONCE

    async def _blocks_with(self, segment: LogSegment, tags: Sequence[str]) -> Sequence[SegmentBlock]:
        contents = await self._contents_of(segment)
        if not tags:
            return contents.blocks
        places = [
            segments.places_of(tag, await self._fetch(segment, contents.buckets[segments.bucket_of(tag)]))
            for tag in tags
        ]
        return [
            contents.blocks[number]
            for number in sorted(set(range(len(contents.blocks))).intersection(*places))
            if set.intersection(*(each[number] for each in places))
        ]

    def _contents_of(self, segment: LogSegment) -> Awaitable[SegmentContents]:
        return self._cached(self._contents, _CACHED_CONTENTS, segment, segment.contents, segments.parse_contents)

    async def _block(self, segment: LogSegment, block: SegmentBlock) -> Sequence[ArchivedEntry]:
        try:
            return await self._cached(self._blocks, _CACHED_BLOCKS, segment, block.part, segments.parse_block)
        except DamagedSegmentError:
            if not self._skip_damaged:
                raise
            return []

    async def _cached(
        self, cache: dict[str, T], most: int, segment: LogSegment, part: BlobPart, parse: Callable[[bytes], T]
    ) -> T:
        value = cache[part.digest] = cache.pop(part.digest, None) or parse(await self._fetch(segment, part))
        if len(cache) > most:
            del cache[next(iter(cache))]
        return value

    async def _fetch(self, segment: LogSegment, part: BlobPart) -> bytes:
        if part.start == part.end:
            return b""
        with using_blobs():
            content = await self.blobs.get_range(segment.blob, part.start, part.end)
        if content is None or segments.digest_of(content) != part.digest:
            raise DamagedSegmentError(segment)
        return content

    async def commit(self, commit: Commit) -> None:
        await self.recent.commit(commit)

    async def claim(self, queue: str, *, limit: int, lease: float) -> list[Claim]:
        return await self.recent.claim(queue, limit=limit, lease=lease)

    async def backlog(self, queue: str) -> int:
        return await self.recent.backlog(queue)

    async def acquire(self, name: str, *, lease: float) -> Lease | None:
        return await self.recent.acquire(name, lease=lease)

    async def renew(self, held: Sequence[Claim | Lease], *, lease: float) -> list[bool]:
        return await self.recent.renew(held, lease=lease)

    async def release(self, held: Claim | Lease) -> None:
        await self.recent.release(held)

    async def get(self, key: str) -> Record | None:
        return await self.recent.get(key)

    async def list(self, prefix: str, *, after: str = "", limit: int = 1000) -> Sequence[Record]:
        return await self.recent.list(prefix, after=after, limit=limit)

    def watch(self, topic: str) -> AbstractAsyncContextManager[asyncio.Event]:
        return self.recent.watch(topic)

    async def count(self, key: str, amount: int, *, window: float) -> int:
        return await self.recent.count(key, amount, window=window)


def skipping_damage(store: TenantStore) -> TenantStore:
    return store.skipping_damage() if isinstance(store, ArchivingStore) else store


async def damaged_segments(store: TenantStore) -> list[LogSegment]:
    """Those whose blob is missing or altered. It fetches every blob."""
    if not isinstance(store, ArchivingStore):
        return []
    damaged = []
    for log in ARCHIVED_LOGS:
        for listed in await list_segments(store, log):
            if listed.trimmed < listed.last and not await store.whole_blob(listed):
                # It may have grown or expired since it was listed.
                now = await list_segments(store, log, listed.last - 1, listed.last)
                damaged += [each for each in now if each.blob == listed.blob and each.trimmed < each.last]
    return damaged
