"""Moving sealed entries to the blob store, for the holder of the audit lease.

The blob is written first, then one commit records its segment, and only then do the entries and their words leave the
store. After a crash at any point, the next move goes on from there.
"""

import asyncio
from collections import defaultdict
from itertools import takewhile

from reachbot._audit import index
from reachbot._audit.archive import segments, words
from reachbot._audit.archive.segments import ArchivedEntry, LogSegment
from reachbot._audit.archive.store import ARCHIVED_LOGS, ArchivingStore, list_segments, using_blobs
from reachbot._audit.chain import BATCH, head_of
from reachbot._audit.entries import AUDIT_LOG
from reachbot._blobs.protocol import BlobInfo
from reachbot._store.protocol import Commit, Lease, LogEntry, Put, TenantStore

KEPT_IN_STORE = 3600.0
"""Once an entry is twice this old, all that are this old are moved."""
_MOST_ENTRIES = 10_000
_MOST_CHARACTERS = 8 << 20
_FULL = 8 << 20
"""A segment grows until its blob has so many bytes."""
_LONGEST_SPAN = 7 * 86400.0
_REPLACED_KEPT = 300.0
"""For a search that began before a segment grew."""


async def is_due(store: ArchivingStore, now: float) -> bool:
    return any(entry.at < now - 2 * KEPT_IN_STORE for entry in await store.recent.read(AUDIT_LOG, limit=1))


async def move(store: ArchivingStore, lease: Lease, now: float, retention: float) -> bool:
    """Move one batch of each log, and say whether there may be more. Raises `ArchiveError` or `ConflictError`."""
    recent, more = store.recent, False
    await index.extend(recent, lease, most=_MOST_ENTRIES, before_moving=True)
    for log in ARCHIVED_LOGS:
        # What sealing and indexing go on from stays, so that neither needs the blob store.
        if log == AUDIT_LOG:
            end = min((await head_of(recent)).through, await index.indexed_through(recent)) + 1
        else:
            end = max((entry.seq for entry in await recent.read(log, limit=1, newest_first=True)), default=0)
        last = await _last_segment(recent, log)
        await _drop_moved(recent, lease, log, last.last if last else 0)
        if entries := await _next_batch(recent, log, end, now - KEPT_IN_STORE):
            await _add(store, lease, log, entries, last, retention)
            await _drop_moved(recent, lease, log, entries[-1].seq)
            more = more or bool(await _next_batch(recent, log, entries[-1].seq + 2, now - KEPT_IN_STORE))
    return more


async def sweep(store: ArchivingStore, lease: Lease, now: float, retention: float) -> None:
    """Remove the blobs that have expired or been replaced. One that the store does not know is left to expire."""
    known = {each.folder: each for log in ARCHIVED_LOGS for each in await list_segments(store, log)}
    folders: dict[str, list[BlobInfo]] = defaultdict(list)
    with using_blobs():
        for segment in [each for each in known.values() if each.trimmed == each.last]:
            await store.blobs.delete_prefix(known.pop(segment.folder).folder)
            await store.commit(Commit(fence=lease, puts=[Put(segment.key, None, None)], even_if_full=True))
        async for batch in store.blobs.list(segments.FOLDER):
            for blob in batch:
                folders[blob.key.rpartition("/")[0]].append(blob)
        for folder, blobs in folders.items():
            current = next((each for each in blobs if folder in known and each.key == known[folder].blob), None)
            for blob in blobs:
                replaced = current and blob.written <= current.written < now - _REPLACED_KEPT
                if blob is not current and (replaced or blob.written < now - retention):
                    await store.blobs.delete(blob.key)


async def _last_segment(store: TenantStore, log: str) -> LogSegment | None:
    """It ends just before the oldest entry in the store, or after it if a move was interrupted."""
    oldest = await store.read(log, limit=1)
    listed = await list_segments(store, log, max(oldest[0].seq - 2, 0)) if oldest else []
    return listed[-1] if listed else None


async def _next_batch(store: TenantStore, log: str, end: int, cutoff: float) -> list[LogEntry]:
    entries: list[LogEntry] = []
    size = 0
    while len(entries) < _MOST_ENTRIES and size < _MOST_CHARACTERS:
        page = await store.read(log, after=entries[-1].seq if entries else 0, before=end, limit=BATCH)
        entries += (old := list(takewhile(lambda entry: entry.at < cutoff, page)))
        size += sum(len(entry.body) + sum(map(len, entry.tags)) for entry in old)
        if len(old) < BATCH:
            break
    return entries


async def _add(
    store: ArchivingStore, lease: Lease, log: str, entries: list[LogEntry], last: LogSegment | None, retention: float
) -> None:
    if log == AUDIT_LOG:
        archived, puts = await words.with_words(store, entries, retention)
    else:
        archived, puts = [ArchivedEntry(each.seq, each.at, each.body, each.tags) for each in entries], []
    # A blob outlives its oldest entry's retention by the time that it spans.
    span = min(_LONGEST_SPAN, retention / 8)
    has_room = last and last.trimmed < last.last and last.contents.end < _FULL and entries[-1].at - last.oldest < span
    before = (last, content) if last and has_room and (content := await store.whole_blob(last)) else None
    segment, blob = await asyncio.to_thread(segments.build, log, archived, before)
    with using_blobs():
        await store.blobs.put(segment.blob, blob)
    puts.append(Put(segment.key, segment.model_dump_json(), None))
    if before:
        puts.append(Put(before[0].key, None, None))
    await store.commit(Commit(fence=lease, puts=puts, critical=True, even_if_full=True))


async def _drop_moved(store: TenantStore, lease: Lease, log: str, through: int) -> None:
    while page := await store.read(log, before=through + 1, limit=BATCH):
        if keys := {key for _, key in words.owners_of(page).values()}:
            await store.commit(Commit(fence=lease, puts=[Put(key, None, None) for key in keys], even_if_full=True))
        await store.trim(log, through=page[-1].seq)
