"""A whole file, to and from rows."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import astuple
from pathlib import Path

from reachbot._store.backend import EntryRow, ItemRow, LogRow, MarkRow, RecordRow, Row, unpack_tags
from reachbot._store.protocol import Enqueue, LogEntry
from reachbot._store.sqlite import changes, logs
from reachbot._store.sqlite.file import SqliteConnection, connect, decoded

BATCH_ROWS = 500
BATCH_BYTES = 4 << 20


def dump(path: Path) -> Generator[list[Row]]:
    """One read transaction, so a snapshot, however long it takes and whatever is written meanwhile."""
    with closing(connect(path)) as db:
        db.execute("BEGIN")
        batch: list[Row] = []
        size = 0
        for make, sql, *values in _queries(time.time()):
            for row in db.run(sql, *values):
                batch.append(make(*decoded(row)))
                size += sum(len(value) for value in row if type(value) is bytes)
                if len(batch) == BATCH_ROWS or size > BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
        yield batch


def load(db: SqliteConnection, rows: Sequence[Row]) -> None:
    for row in rows:
        match row:
            case ItemRow():
                changes.enqueue(
                    db, row.tenant, Enqueue(row.queue, row.key, row.payload, row.due), time.time(), row.attempts
                )
            case RecordRow():
                db.run(
                    "REPLACE INTO records (tenant, key, value, version, expires) VALUES (?, ?, ?, ?, ?)", *astuple(row)
                )
            case MarkRow():
                db.run("REPLACE INTO marks VALUES (?, ?, ?, ?, ?)", *astuple(row))
            case LogRow():
                db.run("INSERT INTO logs VALUES (?, ?, ?, ?, ?, ?)", *astuple(row))
            case EntryRow():
                logs.insert(db, row.tenant, row.log, [row.entry])


def _queries(now: float) -> list[tuple[Callable[..., Row], str, *tuple[object, ...]]]:
    items = "SELECT tenant, queue, key, payload, due, attempts FROM items JOIN mailboxes USING (tenant, queue, key)"
    return [
        (ItemRow, f"{items} ORDER BY id"),
        (RecordRow, "SELECT tenant, key, value, version, expires FROM records WHERE coalesce(expires > ?, 1)", now),
        (MarkRow, "SELECT * FROM marks WHERE kind IN (?, ?) AND +expires > ?", "dedupe", "counter", now),
        (LogRow, "SELECT * FROM logs"),
        (_entry, "SELECT * FROM entries ORDER BY tenant, log, seq"),
    ]


def _entry(tenant: str, log: str, seq: int, at: float, tags: str, body: str) -> EntryRow:
    return EntryRow(tenant, log, LogEntry(seq, at, body, unpack_tags(tags)))
