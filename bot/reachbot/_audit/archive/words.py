"""People's words in the blob store are encrypted with a key for each person, which stays in the store.

The key is a personal record, so erasing a person deletes it, and their words can no longer be read.
"""

import asyncio
import base64
import secrets
import zlib
from collections.abc import Collection, Sequence

from reachbot._audit.archive.segments import ArchivedEntry
from reachbot._audit.entries import Entry, words_key
from reachbot._store.backend import decode, encode
from reachbot._store.protocol import ABSENT, LogEntry, Put, Record, TenantStore
from reachbot._types.origin import personal_key

_NONCE = 12
_AT_ONCE = 200


def secret_key(person_id: str) -> str:
    return personal_key(person_id, "words-key")


def owners_of(entries: Sequence[LogEntry]) -> dict[int, tuple[str, str]]:
    """By seq, whose words an entry may have, and their record's key."""
    parsed = ((each.seq, Entry.parse(each.body)) for each in entries if {"kind:turn", "kind:decision"} & {*each.tags})
    return {seq: (entry.user, key) for seq, entry in parsed if entry.user and (key := words_key(entry))}


async def with_words(
    store: TenantStore, entries: Sequence[LogEntry], ttl: float
) -> tuple[list[ArchivedEntry], list[Put]]:
    """The entries with their words, and the writes of the keys, which conflict if a person is erased meanwhile."""
    owners = await asyncio.to_thread(owners_of, entries)
    said = await _records(store, {key for _, key in owners.values()})
    owners = {seq: (person, key) for seq, (person, key) in owners.items() if key in said}
    samples = {person: said[key] for person, key in owners.values()}
    known = await _records(store, [secret_key(person) for person in samples])
    puts, by_person = [], {}
    for person, sample in samples.items():
        record = known.get(secret_key(person))
        by_person[person] = record.value if record else secrets.token_hex(32)
        puts.append(Put(secret_key(person), by_person[person], ttl, record.version if record else ABSENT))
        if record is None:
            puts.append(Put(sample.key, None, None, sample.version))

    def encrypt_all() -> list[ArchivedEntry]:
        words = {seq: _encrypt(by_person[person], said[key]) for seq, (person, key) in owners.items()}
        return [ArchivedEntry(each.seq, each.at, each.body, each.tags, words.get(each.seq, "")) for each in entries]

    return await asyncio.to_thread(encrypt_all), puts


def decrypt(secret: str, key: str, words: str) -> str | None:
    """None if they are not the words of this record's key, or are from before their author was erased."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    data = base64.b64decode(words)
    try:
        return decode(zlib.decompress(AESGCM(bytes.fromhex(secret)).decrypt(data[:_NONCE], data[_NONCE:], encode(key))))
    except InvalidTag:
        return None


def _encrypt(secret: str, said: Record) -> str:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce = secrets.token_bytes(_NONCE)
    data = AESGCM(bytes.fromhex(secret)).encrypt(nonce, zlib.compress(encode(said.value)), encode(said.key))
    return base64.b64encode(nonce + data).decode()


async def _records(store: TenantStore, keys: Collection[str]) -> dict[str, Record]:
    """A few at a time, since turns wait behind them."""
    wanted, found = list(keys), []
    for start in range(0, len(wanted), _AT_ONCE):
        found += await asyncio.gather(*map(store.get, wanted[start : start + _AT_ONCE]))
    return {record.key: record for record in found if record}
