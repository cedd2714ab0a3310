"""Logs and the index of their tags."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby

from reachbot._store.backend import pack_tags, unpack_tags
from reachbot._store.protocol import Append, LogEntry
from reachbot._store.sqlite.file import SqliteConnection

LOG = "tenant = ?1 AND log = ?2"
TRIM = 500


def append(db: SqliteConnection, tenant: str, appends: Sequence[Append], now: float) -> None:
    for log, group in groupby(appends, key=lambda one: one.log):
        added = list(group)
        # Times never go back within a log, so that `seq_at` can bisect.
        [[last, at]] = db.rows(
            """INSERT INTO logs VALUES (?1, ?2, 0, ?4, ?3, ?3)
               ON CONFLICT DO UPDATE SET last = last + ?4, last_at = max(last_at, ?3) RETURNING last, last_at""",
            *(tenant, log, now, len(added)),
        )
        numbered = enumerate(added, last - len(added) + 1)
        insert(db, tenant, log, [LogEntry(seq, at, one.body, one.tags) for seq, one in numbered])


def insert(db: SqliteConnection, tenant: str, log: str, entries: Sequence[LogEntry]) -> None:
    db.insert("INSERT INTO entries", [(tenant, log, one.seq, one.at, pack_tags(one.tags), one.body) for one in entries])
    db.insert("INSERT OR IGNORE INTO tags", [(tenant, log, tag, one.seq) for one in entries for tag in one.tags])


def read(
    db: SqliteConnection,
    tenant: str,
    log: str,
    tags: Sequence[str],
    after: int,
    before: int,
    limit: int,
    newest_first: bool,
) -> list[LogEntry]:
    span = f"{LOG} AND seq > ?3 AND seq < ?4"
    order = f"ORDER BY seq {'DESC' if newest_first else 'ASC'} LIMIT ?5"
    # With the order given, SQLite merges the tags' ranges of the index as it walks them, and stops at the limit.
    tagged = " INTERSECT ".join(f"SELECT seq FROM tags WHERE {span} AND tag = ?{n}" for n, _ in enumerate(tags, 6))
    wanted = f"{LOG} AND seq IN ({tagged} {order})" if tags else span
    query = f"SELECT seq, at, body, tags FROM entries WHERE {wanted} {order}"
    rows = db.rows(query, tenant, log, after, before, limit, *tags)
    return [LogEntry(seq, at, body, unpack_tags(packed)) for seq, at, body, packed in rows]


def seq_at(db: SqliteConnection, tenant: str, log: str, at: float) -> int:
    heads = db.rows(f"SELECT trimmed, last FROM logs WHERE {LOG} AND first_at < ?3", tenant, log, at)
    trimmed, last = heads[0] if heads else (0, 0)
    kept = range(trimmed + 1, last + 1)
    sql = f"SELECT at FROM entries WHERE {LOG} AND seq = ?3"
    return kept.start - 1 + bisect_left(kept, at, key=lambda seq: db.value(sql, tenant, log, seq))


def trim(db: SqliteConnection, tenant: str, log: str, through: int) -> bool:
    """Drop a batch, and say whether there may be more."""
    rows = db.rows(
        f"SELECT seq, tags FROM entries WHERE {LOG} AND seq <= ?3 ORDER BY seq LIMIT {TRIM}", tenant, log, through
    )
    if rows:
        last = rows[-1][0]
        for tag in {tag for _, packed in rows for tag in unpack_tags(packed)}:
            db.run(f"DELETE FROM tags WHERE {LOG} AND tag = ?3 AND seq <= ?4", tenant, log, tag, last)
        db.run(f"DELETE FROM entries WHERE {LOG} AND seq <= ?3", tenant, log, last)
        db.run(f"UPDATE logs SET trimmed = ?3 WHERE {LOG}", tenant, log, last)
    return len(rows) == TRIM
