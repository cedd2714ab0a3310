"""The file's format, and opening it."""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from reachbot._store.backend import check_format, decode, encode
from reachbot._store.protocol import FORMAT_VERSION, StoreDownError, UnusableStoreError

APPLICATION_ID = int.from_bytes(b"Rech")
LOCK_WAIT = 2.0
ROWS_AT_ONCE = 32

# Text is kept as UTF-8 blobs, which sort as Python's strings do and may hold anything.
SCHEMA = """
CREATE TABLE mailboxes (  -- ready_at is the head's due time or, while there is a token, the lease's end
    tenant BLOB, queue BLOB, key BLOB, ready_at REAL, token BLOB, attempts INTEGER, PRIMARY KEY (tenant, queue, key)
) WITHOUT ROWID;
CREATE INDEX mailboxes_in_line ON mailboxes (tenant, queue, ready_at);
CREATE TABLE items (id INTEGER PRIMARY KEY, tenant BLOB, queue BLOB, key BLOB, due REAL, payload BLOB);
CREATE INDEX items_by_mailbox ON items (tenant, queue, key);
CREATE TABLE records (tenant BLOB, key BLOB, version INTEGER, expires REAL, value BLOB, PRIMARY KEY (tenant, key));
CREATE INDEX records_by_expiry ON records (expires) WHERE expires IS NOT NULL;
CREATE TABLE marks (  -- kind is dedupe, counter, lease or commit
    tenant BLOB, kind BLOB, key BLOB, value, expires REAL, PRIMARY KEY (tenant, kind, key)
) WITHOUT ROWID;
CREATE INDEX marks_by_expiry ON marks (expires);
CREATE TABLE logs (
    tenant BLOB, log BLOB, trimmed INTEGER, last INTEGER, first_at REAL, last_at REAL, PRIMARY KEY (tenant, log)
) WITHOUT ROWID;
CREATE TABLE entries (
    tenant BLOB, log BLOB, seq INTEGER, at REAL, tags BLOB, body BLOB, PRIMARY KEY (tenant, log, seq)
);
CREATE TABLE tags (tenant BLOB, log BLOB, tag BLOB, seq INTEGER, PRIMARY KEY (tenant, log, tag, seq)) WITHOUT ROWID;
CREATE TABLE news (  -- for other processes: the queue `name` is ready `at`, or with no `at`, a topic's signal
    id INTEGER PRIMARY KEY, origin INTEGER, tenant BLOB, name BLOB, at REAL
)
"""


class SqliteConnection(sqlite3.Connection):
    """A connection that takes and gives text, and stores blobs."""

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self.execute(sql, [encode(value) if type(value) is str else value for value in values])

    def insert(self, into: str, rows: Sequence[Sequence[object]]) -> None:
        """Many rows a statement, since each statement hands the interpreter's lock over and back."""
        for start in range(0, len(rows), ROWS_AT_ONCE):
            some = rows[start : start + ROWS_AT_ONCE]
            places = f"({', '.join('?' * len(some[0]))})"
            self.run(f"{into} VALUES {', '.join([places] * len(some))}", *chain.from_iterable(some))

    def rows(self, sql: str, *values: object) -> list[list[Any]]:
        return [decoded(row) for row in self.run(sql, *values).fetchall()]

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.run(sql, *values).fetchall()
        return decoded(rows[0])[0] if rows else None


def decoded(row: tuple[object, ...]) -> list[Any]:
    return [decode(value) if type(value) is bytes else value for value in row]


def connect(path: Path) -> SqliteConnection:
    db = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode=rw",
        uri=True,
        timeout=LOCK_WAIT,
        isolation_level=None,
        factory=SqliteConnection,
    )
    db.execute(f"PRAGMA journal_size_limit = {16 << 20}")
    db.execute("PRAGMA secure_delete = FAST")
    return db


def prepare(path: Path, *, create: bool) -> None:
    """Make the file a store if it is new, and leave it untouched if it is anything else."""
    try:
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                path.touch(0o600, exist_ok=False)
        elif not path.exists():
            raise UnusableStoreError(f"There is no store at {path}")
        with closing(connect(path)) as db:
            if not _is_store(db, path):
                _lay_out(db, path)
            _use_wal(db)
    except OSError as error:
        raise UnusableStoreError(f"Cannot create {path}: {error.strerror}") from None
    except sqlite3.Error as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise StoreDownError(f"Cannot open {path}: {error}") from None
        raise UnusableStoreError(f"Cannot use {path} as a store: {error}") from None


def raise_format(db: SqliteConnection, at_least: int = 0) -> None:
    """It writes even if the number stays."""
    db.execute(f"PRAGMA user_version = {max(db.value('PRAGMA user_version'), at_least)}").close()


def _is_store(db: SqliteConnection, path: Path) -> bool:
    [[owner, version, tables]] = db.rows(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    )
    if owner == APPLICATION_ID:
        check_format(version)
        return True
    if owner or tables:
        raise UnusableStoreError(f"{path} is another program's database, not an Agent-Reach store")
    return False


def _lay_out(db: SqliteConnection, path: Path) -> None:
    db.execute("BEGIN IMMEDIATE")
    if not _is_store(db, path):  # another process may have been first
        for statement in SCHEMA.split(";"):
            db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    db.execute("COMMIT")


def _use_wal(db: SqliteConnection) -> None:
    """SQLite does not wait for the lock that this change needs."""
    deadline = time.monotonic() + LOCK_WAIT
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
