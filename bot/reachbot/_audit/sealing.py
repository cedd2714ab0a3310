"""Extending the chain at its end, and shortening it at its start. Both are for the holder of the tenant's lease."""

from itertools import takewhile

from reachbot._audit import index
from reachbot._audit.chain import BATCH, SEALS_LOG, Floor, Head, Seal, hashed, head_of, mark_of, walk
from reachbot._audit.entries import AUDIT_LOG
from reachbot._audit.keys import Key, Keys
from reachbot._store.protocol import Append, Commit, Lease, Put, TenantStore


async def has_unsealed(store: TenantStore) -> bool:
    return bool(await store.read(AUDIT_LOG, after=(await head_of(store)).through, limit=1))


async def seal(store: TenantStore, lease: Lease, key: Key, now: float) -> None:
    """The head is taken on trust: if it was tampered with, the next seal makes that a lasting break in the chain."""
    head = await head_of(store)
    while page := await store.read(AUDIT_LOG, after=head.through, limit=BATCH):
        run = [entry for number, entry in enumerate(page, page[0].seq) if entry.seq == number]
        marks = "".join(mark_of(entry, key) for entry in run)
        made = Seal(first=run[0].seq, marks=marks, oldest=run[0].at, at=now, previous=hashed(head.link)).signed(key)
        head = Head(through=made.last, link=made.link(key))
        await store.commit(
            Commit(
                fence=lease,
                puts=[Put(Head.RECORD, head.model_dump_json(), None)],
                appends=[Append(SEALS_LOG, made.model_dump_json())],
                even_if_full=True,
            )
        )
        if len(run) == len(page) < BATCH:
            return


async def has_older(store: TenantStore, cutoff: float) -> bool:
    return any(entry.at < cutoff for entry in await store.read(AUDIT_LOG, limit=1))


async def expire(store: TenantStore, lease: Lease, keys: Keys, cutoff: float) -> None:
    """Remove what is older than `cutoff`. Only sealed times count, or backdating an entry would get it removed."""
    if not (found := await _last_seal_from_before(store, keys, cutoff)):
        return
    position, last = found
    key = keys[last.key_id]
    entries = await store.read(AUDIT_LOG, after=last.first - 1, before=last.last + 1, limit=BATCH)
    expired = list(takewhile(lambda entry: entry.at < cutoff and last.matches(entry, key), entries))
    if not expired:
        return
    floor = Floor(through=expired[-1].seq).signed(key)
    await store.commit(Commit(fence=lease, puts=[Put(Floor.RECORD, floor.model_dump_json(), None)], even_if_full=True))
    await store.trim(SEALS_LOG, through=position - 1)
    await index.trim(store, floor.through)
    await store.trim(AUDIT_LOG, through=floor.through)


async def _last_seal_from_before(store: TenantStore, keys: Keys, cutoff: float) -> tuple[int, Seal] | None:
    found = None
    async for stored in walk(store, SEALS_LOG, page_size=50):
        if (each := Seal.parse(stored.body)) and each.is_genuine(keys):
            if each.oldest >= cutoff:
                break
            found = stored.seq, each
    return found
