"""A whole Redis database, to and from rows."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from typing import Any

from reachbot._store.backend import EntryRow, ItemRow, LogRow, MarkRow, RecordRow, Row, decode
from reachbot._store.redis.connections import RedisConnections
from reachbot._store.redis.keys import (
    entry_words,
    escape,
    millis,
    moment,
    pack_value,
    parse_entry,
    tenant_in,
    unescape,
    unpack_value,
)

BATCH = 200


async def dump(redis: RedisConnections) -> AsyncGenerator[Sequence[Row]]:
    """No snapshot: what is written meanwhile may be missed."""
    seen: set[bytes] = set()  # SCAN can repeat a key, which only these two kinds would mind
    async for keys in _scan(redis):
        singles = []
        for key in keys:
            _, escaped, kind, name = key.split(b":", 3)
            if kind in (b"record", b"dedupe", b"counter"):
                singles.append((key, tenant_in(escaped), kind, decode(name)))
            elif kind in (b"mailbox", b"log") and key not in seen:
                seen.add(key)
                async for rows in (_mailbox if kind == b"mailbox" else _log)(redis, key, tenant_in(escaped), name):
                    yield rows
        yield [row for row in await asyncio.gather(*(_single(redis, *one) for one in singles)) if row]


async def _scan(redis: RedisConnections) -> AsyncIterator[Sequence[bytes]]:
    for server in redis.primaries():
        cursor = None
        while cursor != 0:
            cursor, keys = await server.send("SCAN", cursor or 0, "MATCH", "reach:[_{]*:*:*", "COUNT", BATCH)
            yield keys


async def _single(redis: RedisConnections, key: bytes, tenant: str, kind: bytes, name: str) -> Row | None:
    read = redis.search.send("HMGET", key, "value", "version") if kind == b"record" else redis.search.send("MGET", key)
    (value, *version), life = await asyncio.gather(read, redis.search.send("PTTL", key))
    if value is None or life == -2:
        return None
    expires = time.time() + life / 1000
    if kind == b"record":
        return RecordRow(tenant, name, unpack_value(value), int(version[0]), None if life == -1 else expires)
    return MarkRow(tenant, "dedupe" if kind == b"dedupe" else "counter", name, int(value), expires)


async def _mailbox(redis: RedisConnections, key: bytes, tenant: str, name: bytes) -> AsyncIterator[Sequence[Row]]:
    queue, _, own_key = name.partition(b":")
    head, tail, attempts = (
        int(value or 0) for value in await redis.search.send("HMGET", key, "head", "tail", "attempts")
    )
    for start in range(head, tail + 1, BATCH):
        fields = [f"{field}{n}" for n in range(start, min(start + BATCH, tail + 1)) for field in "pd"]
        values = await redis.search.send("HMGET", key, *fields)
        yield [
            ItemRow(tenant, unescape(queue), decode(own_key), decode(payload), float(due), attempts)
            for payload, due in zip(values[::2], values[1::2], strict=True)
            if payload is not None
        ]


async def _log(redis: RedisConnections, key: bytes, tenant: str, name: bytes) -> AsyncIterator[Sequence[Row]]:
    trimmed, last, first_at, last_at = await redis.search.send("HMGET", key, "trimmed", "last", "first_at", "last_at")
    head = LogRow(tenant, unescape(name), int(trimmed or 0), int(last), float(first_at), float(last_at))
    yield [head]
    stream = f"{redis.prefix_of(tenant)}entries:{escape(head.log)}"
    for start in range(head.trimmed + 1, head.last + 1, BATCH):
        entries = await redis.search.send("XRANGE", stream, start, min(start + BATCH - 1, head.last))
        yield [EntryRow(tenant, head.log, parse_entry(entry_id, fields.values())) for entry_id, fields in entries]


async def load(redis: RedisConnections, rows: Sequence[Row]) -> None:
    await asyncio.gather(*[_load(redis, row) for row in rows])


def _load(redis: RedisConnections, row: Row) -> asyncio.Future[Any]:
    client, prefix = redis.replicated, redis.prefix_of(row.tenant)
    match row:
        case ItemRow():
            item = escape(row.queue), row.key, row.payload, moment(row.due), row.attempts
            return redis.run(client, "load_item", prefix, redis.channel, *item)
        case RecordRow():
            life = "" if row.expires is None else millis(row.expires - time.time())
            return redis.run(client, "load_record", prefix, row.key, pack_value(row.value), life, row.version)
        case MarkRow():
            return client.send(
                "SET", f"{prefix}{row.kind}:{row.key}", row.value, "PX", millis(row.expires - time.time())
            )
        case LogRow():
            bounds = "trimmed", row.trimmed, "last", row.last, "first_at", row.first_at, "last_at", row.last_at
            return client.send("HSET", f"{prefix}log:{escape(row.log)}", *bounds)
        case EntryRow(entry=entry):
            return redis.run(
                client, "load_entry", prefix, entry.seq, entry.at, *entry_words(row.log, entry.body, entry.tags)
            )
