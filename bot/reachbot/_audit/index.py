"""An index of what entries are about. It is a log of its own, because a sealed entry can be given no new tag.

Each of its entries stands for a block of the audit log, and is tagged with the hashes of the terms in that block. What
it does not cover yet is searched without it.
"""

import asyncio
import base64
import hashlib
from collections import deque
from collections.abc import AsyncIterator, Collection, Sequence

from reachbot._audit.chain import StoredModel, walk
from reachbot._audit.entries import AUDIT_LOG
from reachbot._audit.terms import terms_of
from reachbot._store.backend import encode
from reachbot._store.protocol import Append, Commit, Lease, LogEntry, TenantStore

INDEX_LOG = "audit-index"
BLOCK = 64
_AT_ONCE = 8 * BLOCK
_PAGE = 100


class _IndexedBlock(StoredModel, frozen=True):
    first: int
    last: int


async def indexed_through(store: TenantStore) -> int:
    newest = _blocks_in(await store.read(INDEX_LOG, limit=1, newest_first=True))
    return newest[0].last if newest else 0


async def extend(store: TenantStore, lease: Lease, *, most: int = 50_000, before_moving: bool = False) -> bool:
    """Index up to about `most` entries, and say whether there may be more.

    Entries move to the blob store only once indexed, so `before_moving` waits neither for a whole block nor for room.
    """
    through = await indexed_through(store)
    for _ in range(0, most, _AT_ONCE):
        page = await store.read(AUDIT_LOG, after=through, limit=_AT_ONCE)
        end = len(page) if before_moving else len(page) - len(page) % BLOCK
        if blocks := [page[start : start + BLOCK] for start in range(0, end, BLOCK)]:
            appends = [_describe(block) for block in blocks]
            await store.commit(Commit(fence=lease, appends=appends, even_if_full=before_moving))
        if len(page) < _AT_ONCE:
            return False
        through = page[-1].seq
    return True


async def trim(store: TenantStore, through: int) -> None:
    """Drop the blocks that end at this seq of the audit log, or before it."""
    position = 0
    async for stored in walk(store, INDEX_LOG, page_size=_PAGE):
        if (block := _IndexedBlock.parse(stored.body)) and block.last > through:
            break
        position = stored.seq
    await store.trim(INDEX_LOG, through=position)


async def with_any_term(
    store: TenantStore, terms: Collection[str], *, after: int, before: int
) -> AsyncIterator[LogEntry]:
    """Newest first."""
    covered, wanted = await indexed_through(store), set(terms)

    async def scan(low: int) -> AsyncIterator[LogEntry]:
        nonlocal before
        while low + 1 < before:
            page = await store.read(AUDIT_LOG, after=low, before=before, limit=_AT_ONCE, newest_first=True)
            before = page[-1].seq if len(page) == _AT_ONCE else low + 1
            for entry in page:
                if not wanted.isdisjoint(terms_of(entry)):
                    yield entry

    async for entry in scan(max(after, covered)):
        yield entry
    async for block in _blocks_with(store, wanted):
        if block.last <= after:
            return
        before = min(before, block.last + 1)
        async for entry in scan(max(after, block.first - 1)):
            yield entry


async def of_trace(store: TenantStore, trace_id: str) -> list[LogEntry]:
    """Oldest first. The log's own tags find these too, but on Redis they are slow to look through."""
    tag, covered = f"trace:{trace_id}", await indexed_through(store)
    spans: list[tuple[int, int | None]] = [(covered, None)]
    spans += [(block.first - 1, block.last + 1) async for block in _blocks_with(store, [tag])]
    found: dict[int, LogEntry] = {}
    for after, before in spans:
        while page := await store.read(AUDIT_LOG, tags=[tag], after=after, before=before, limit=_AT_ONCE):
            found |= {entry.seq: entry for entry in page}
            if len(page) < _AT_ONCE:
                break
            after = page[-1].seq
    return [found[seq] for seq in sorted(found)]


async def _blocks_with(store: TenantStore, terms: Collection[str]) -> AsyncIterator[_IndexedBlock]:
    """Newest first. One that has several of the terms comes as often."""
    unread: dict[str, deque[LogEntry]] = {}
    more: dict[str, bool] = {}

    async def fetch(tag: str, before: int | None) -> None:
        if page := await store.read(INDEX_LOG, tags=[tag], before=before, limit=_PAGE, newest_first=True):
            unread[tag], more[tag] = deque(page), len(page) == _PAGE

    await asyncio.gather(*(fetch(_hashed(term), None) for term in terms))
    while unread:
        tag = max(unread, key=lambda each: unread[each][0].seq)
        stored = unread[tag].popleft()
        for block in _blocks_in([stored]):
            yield block
        if not unread[tag]:
            del unread[tag]
            if more[tag]:
                await fetch(tag, stored.seq)


def _blocks_in(stored: Sequence[LogEntry]) -> list[_IndexedBlock]:
    return [block for each in stored if (block := _IndexedBlock.parse(each.body))]


def _describe(entries: Sequence[LogEntry]) -> Append:
    block = _IndexedBlock(first=entries[0].seq, last=entries[-1].seq)
    terms = {term for entry in entries for term in terms_of(entry)}
    return Append(INDEX_LOG, block.model_dump_json(), tuple(sorted(map(_hashed, terms))))


def _hashed(term: str) -> str:
    """Short, to save memory. A collision only has one more block read."""
    return base64.urlsafe_b64encode(hashlib.blake2b(encode(term), digest_size=6).digest()).decode()
