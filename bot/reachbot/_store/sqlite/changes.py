"""Changes to mailboxes, leases, records and counters. Each runs inside the writer's transaction."""

import secrets
import time
from collections.abc import Sequence

from reachbot._store.backend import COMMIT_MEMORY
from reachbot._store.protocol import (
    ABSENT,
    Claim,
    Commit,
    ConflictError,
    Enqueue,
    Finish,
    Lease,
    LeaseLostError,
    Postpone,
    Put,
)
from reachbot._store.sqlite import logs
from reachbot._store.sqlite.file import SqliteConnection
from reachbot._store.waiting import Taken

MAILBOX = "tenant = ? AND queue = ? AND key = ?"
MARK = "tenant = ? AND kind = ? AND key = ?"
HEAD = f"(SELECT min(id) FROM items WHERE {MAILBOX})"
SWEEP = 500
NEWS_KEPT = 2000

News = list[tuple[str, float | None]]
"""Queues with the time when they are ready, and signalled topics with None."""


def commit(db: SqliteConnection, tenant: str, change: Commit) -> News:
    now = time.time()
    news: News = [(topic, None) for topic in change.signals]
    if not _mark(db, tenant, "commit", change.id, 1, now, COMMIT_MEMORY):
        return news + [(queue, now) for queue in _queues(change)]  # the first answer, with its news, was lost
    if refusal := _refusal(db, tenant, change, now):
        db.run(f"DELETE FROM marks WHERE {MARK}", tenant, "commit", change.id)
        raise refusal

    for put in change.puts:
        _put(db, tenant, put, now)
    logs.append(db, tenant, change.appends, now)
    if change.outcome and isinstance(change.fence, Claim):
        news += _settle(db, tenant, change.fence, change.outcome, now)
    for item in change.enqueues:
        if item.dedupe is None or _mark(db, tenant, "dedupe", item.dedupe, 1, now, item.dedupe_ttl):
            news += enqueue(db, tenant, item, now)
    return news


def enqueue(db: SqliteConnection, tenant: str, item: Enqueue, now: float, attempts: int = 0) -> News:
    mailbox, ready_at = (tenant, item.queue, item.key), max(now, item.due)
    db.run("INSERT INTO items VALUES (NULL, ?, ?, ?, ?, ?)", *mailbox, item.due, item.payload)
    new = db.run("INSERT OR IGNORE INTO mailboxes VALUES (?, ?, ?, ?, NULL, ?)", *mailbox, ready_at, attempts).rowcount
    return [(item.queue, ready_at)] if new else []


def take(db: SqliteConnection, tenant: str, queue: str, limit: int, lease: float) -> Taken:
    fresh_until, now = time.monotonic() + lease / 2, time.time()
    line = db.rows(
        """SELECT key, ready_at, attempts, CASE WHEN ready_at <= ?3 THEN (
               SELECT payload FROM items WHERE tenant = ?1 AND queue = ?2 AND key = m.key ORDER BY id LIMIT 1
           ) END FROM mailboxes m WHERE tenant = ?1 AND queue = ?2 ORDER BY ready_at LIMIT ?4""",
        *(tenant, queue, now, limit + 1),
    )
    claims: list[Claim] = []
    for key, ready_at, attempts, payload in line:
        if ready_at > now or len(claims) == limit:
            return claims, min(ready_at - now, lease) if claims else ready_at - now
        token = secrets.token_hex(12)
        db.run(
            f"UPDATE mailboxes SET ready_at = ?, token = ?, attempts = attempts + 1 WHERE {MAILBOX}",
            *(now + lease, token, tenant, queue, key),
        )
        claims.append(Claim(queue, key, token, payload, attempts + 1, fresh_until))
    return claims, lease if claims else None


def acquire(db: SqliteConnection, tenant: str, name: str, lease: float) -> Lease | None:
    token = secrets.token_hex(12)
    return Lease(name, token) if _mark(db, tenant, "lease", name, token, time.time(), lease) else None


def renew(db: SqliteConnection, tenant: str, held: Sequence[Claim | Lease], lease: float) -> list[bool]:
    now = time.time()
    renewed = []
    for one in held:
        table, end, condition, values = _locate(tenant, one, now)
        sql = f"UPDATE {table} SET {end} = max({end}, ?) WHERE {condition}"
        renewed.append(db.run(sql, now + lease, *values).rowcount > 0)
    return renewed


def release(db: SqliteConnection, tenant: str, held: Claim | Lease) -> News:
    now = time.time()
    _, _, condition, values = _locate(tenant, held, now)
    if isinstance(held, Lease):
        db.run(f"DELETE FROM marks WHERE {condition}", *values)
        return []
    db.run(f"UPDATE mailboxes SET ready_at = ?, token = NULL, attempts = attempts - 1 WHERE {condition}", now, *values)
    return [(held.queue, now)]


def count(db: SqliteConnection, tenant: str, key: str, amount: int, window: float) -> int:
    now = time.time()
    total: int = db.value(
        """INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5 + ?6) ON CONFLICT DO UPDATE SET
           value = iif(expires > ?5, value + ?4, ?4), expires = iif(expires > ?5, expires, ?5 + ?6) RETURNING value""",
        *(tenant, "counter", key, amount, now, window),
    )
    return total


def read_mark(db: SqliteConnection, tenant: str, kind: str, key: str) -> int:
    return db.value(f"SELECT value FROM marks WHERE {MARK} AND expires > ?", tenant, kind, key, time.time()) or 0


def sweep(db: SqliteConnection) -> bool:
    """Delete some of what has expired, and say whether there may be more."""
    now = time.time()
    db.run("DELETE FROM news WHERE id <= (SELECT max(id) FROM news) - ?", NEWS_KEPT)
    deleted = [
        db.run(
            f"DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE expires <= ? LIMIT ?)", now, SWEEP
        )
        for table, key in (("records", "rowid"), ("marks", "tenant, kind, key"))
    ]
    return any(cursor.rowcount == SWEEP for cursor in deleted)


def _refusal(db: SqliteConnection, tenant: str, change: Commit, now: float) -> LeaseLostError | ConflictError | None:
    if change.fence and not _holds(db, tenant, change.fence, now):
        return LeaseLostError()
    for put in change.puts:
        if put.version is not None and put.version != _version(db, tenant, put.key, now):
            return ConflictError(put.key)
    return None


def _queues(change: Commit) -> set[str]:
    return {one.queue for one in (change.fence, *change.enqueues) if isinstance(one, Claim | Enqueue)}


def _locate(tenant: str, held: Claim | Lease, now: float) -> tuple[str, str, str, tuple[object, ...]]:
    """A lease's table, the column with its end, and a condition with values that finds it while it is held."""
    if isinstance(held, Claim):
        condition = f"{MAILBOX} AND token = ? AND +ready_at > ?"
        return "mailboxes", "ready_at", condition, (tenant, held.queue, held.key, held.token, now)
    return "marks", "expires", f"{MARK} AND value = ? AND +expires > ?", (tenant, "lease", held.name, held.token, now)


def _holds(db: SqliteConnection, tenant: str, held: Claim | Lease, now: float) -> bool:
    table, _, condition, values = _locate(tenant, held, now)
    return bool(db.value(f"SELECT 1 FROM {table} WHERE {condition}", *values))


def _mark(db: SqliteConnection, tenant: str, kind: str, key: str, value: object, now: float, ttl: float) -> bool:
    """Set a mark unless a live one is there."""
    sql = """INSERT INTO marks VALUES (?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET value = ?4, expires = ?5 WHERE expires <= ?6"""
    return db.run(sql, tenant, kind, key, value, now + ttl, now).rowcount > 0


def _version(db: SqliteConnection, tenant: str, key: str, now: float) -> int:
    sql = "SELECT version FROM records WHERE tenant = ? AND key = ? AND coalesce(expires > ?, 1)"
    return db.value(sql, tenant, key, now) or ABSENT


def _put(db: SqliteConnection, tenant: str, put: Put, now: float) -> None:
    if put.value is None:
        db.run("DELETE FROM records WHERE tenant = ? AND key = ?", tenant, put.key)
        return
    # Versions follow the clock in microseconds, so that a record made anew does not repeat an old one's.
    db.run(
        """INSERT INTO records VALUES (?, ?, ?, ?, ?)
           ON CONFLICT DO UPDATE SET version = max(version + 1, ?3), expires = ?4, value = ?5""",
        *(tenant, put.key, int(now * 1e6), None if put.ttl is None else now + put.ttl, put.value),
    )


def _settle(db: SqliteConnection, tenant: str, claim: Claim, outcome: Finish | Postpone, now: float) -> News:
    mailbox = (tenant, claim.queue, claim.key)
    due: float | None
    if isinstance(outcome, Postpone):
        due = outcome.due
        db.run(f"UPDATE items SET payload = ?, due = ? WHERE id = {HEAD}", outcome.payload, due, *mailbox)
    else:
        db.run(f"DELETE FROM items WHERE id = {HEAD}", *mailbox)
        due = db.value(f"SELECT due FROM items WHERE id = {HEAD}", *mailbox)
    if due is None:
        db.run(f"DELETE FROM mailboxes WHERE {MAILBOX}", *mailbox)
        return []
    db.run(f"UPDATE mailboxes SET ready_at = ?, token = NULL, attempts = 0 WHERE {MAILBOX}", max(now, due), *mailbox)
    return [(claim.queue, max(now, due))]
