"""Finding entries. Every filter is an index lookup, so no search reads entries that it does not return."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

from reachbot._audit import index
from reachbot._audit.archive.segments import ArchivedEntry
from reachbot._audit.archive.words import decrypt, secret_key
from reachbot._audit.entries import AUDIT_LOG, Entry, Said, said_key, tags_for, words_key
from reachbot._store.backend import LAST_SEQ
from reachbot._store.protocol import LogEntry, TenantStore

_PAGE = 1000


@dataclass(frozen=True, slots=True)
class Query:
    """An entry must match every field that is set, exactly."""

    user: str | None = None
    tool: str | None = None
    status: str | None = None
    kind: str | None = None
    trace_id: str | None = None
    code: str | None = None
    since: float | None = None
    """Seconds since the epoch. `since` is included, `until` is not."""
    until: float | None = None


@dataclass(frozen=True, slots=True)
class Found:
    seq: int
    at: float
    entry: Entry
    encrypted_words: str = field(default="", compare=False, repr=False)

    @classmethod
    def of(cls, stored: LogEntry) -> "Found":
        return cls(
            stored.seq, stored.at, Entry.parse(stored.body), stored.words if isinstance(stored, ArchivedEntry) else ""
        )


async def search(store: TenantStore, query: Query, *, before: int | None = None, limit: int = 50) -> Sequence[Found]:
    """Newest first. For the next page, pass the last one's `seq` as `before`."""
    after, end = await span_of(store, query)
    before = end if before is None else min(before, end)
    stored = await store.read(
        AUDIT_LOG, tags=tags_for(query), after=after, before=before, limit=limit, newest_first=True
    )
    return [Found.of(each) for each in stored]


async def span_of(store: TenantStore, query: Query) -> tuple[int, int]:
    """The seqs between which the query's period lies."""
    after = 0 if query.since is None else await store.seq_at(AUDIT_LOG, query.since)
    return after, LAST_SEQ if query.until is None else await store.seq_at(AUDIT_LOG, query.until) + 1


async def pages(store: TenantStore, query: Query, *, limit: int | None = None) -> AsyncIterator[Sequence[Found]]:
    """Every match or the newest `limit`, a page at a time, for an export of any length."""
    before, taken = None, 0
    while size := _PAGE if limit is None else min(_PAGE, limit - taken):
        if page := await search(store, query, before=before, limit=size):
            yield page
        if len(page) < size:
            return
        before, taken = page[-1].seq, taken + size


async def words(store: TenantStore, entry: Entry) -> Said | None:
    """What was said in the entry's turn, unless it has expired or its person was erased."""
    return await _words(store, entry, said_key(entry.user or "", entry.trace_id))


async def words_of(store: TenantStore, found: Found) -> Said | None:
    """This entry's own: a turn's message and replies, or as the `message` of a rejection, its reason."""
    key = words_key(found.entry)
    return await _words(store, found.entry, key, found.encrypted_words) if key else None


async def _words(store: TenantStore, entry: Entry, key: str, encrypted: str = "") -> Said | None:
    if record := await store.get(key):
        return Said.model_validate_json(record.value)
    if not (entry.user and (secret := await store.get(secret_key(entry.user)))):
        return None
    copies = [encrypted] if encrypted else [each.encrypted_words for each in await timeline(store, entry.trace_id)]
    texts = (text for copy in reversed(copies) if copy and (text := decrypt(secret.value, key, copy)))
    return next(map(Said.model_validate_json, texts), None)


async def timeline(store: TenantStore, trace_id: str) -> Sequence[Found]:
    """All that one request led to, oldest first. A turn's entry follows those of the calls that it made."""
    return [Found.of(each) for each in await index.of_trace(store, trace_id)]
