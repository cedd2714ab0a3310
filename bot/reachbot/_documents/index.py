"""The passages of one source in SQLite FTS5. It is only a cache, which any replica can build again."""

import sqlite3
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reachbot._documents.passages import Passage
from reachbot._documents.terms import terms_of

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, stamp TEXT, problem TEXT);
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY AUTOINCREMENT, path, title, heading, page, row, text, size);
CREATE INDEX IF NOT EXISTS by_path ON passages (path, size);
CREATE TABLE IF NOT EXISTS vectors (id INTEGER PRIMARY KEY, vector BLOB);
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(head, body, tokenize = 'ascii');
CREATE VIRTUAL TABLE IF NOT EXISTS spread USING fts5vocab(terms, 'row');
"""
_PROBE = 0
"""The id under which the vector of a fixed text is kept, by which another embedding is noticed."""


@dataclass(frozen=True, slots=True)
class IndexedPassage:
    id: int
    passage: Passage
    head: list[str]
    """The terms of its file's name, title and heading."""
    body: list[str]


class PassageIndex:
    """Its methods block, and any thread may call them. Processes may share its file."""

    def __init__(self, file: Path | None = None) -> None:
        self._db = sqlite3.connect(file or ":memory:", timeout=30, check_same_thread=False)
        self._lock = threading.Lock()
        self._db.executescript(_SCHEMA)
        self.count = self.size = 0
        """How many passages it has, and how many terms in all, as of `recount`."""
        self.vectors: tuple[NDArray[np.int64], NDArray[np.float32]] | None = None
        """The passages' ids in order, and a row for each, as of `load_vectors`."""

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def files(self) -> dict[str, tuple[str, str]]:
        """Each file's stamp when it was read, and its problem."""
        with self._transaction() as db:
            return {path: (stamp, problem) for path, stamp, problem in db.execute("SELECT * FROM files")}

    def put(self, path: str, stamp: str, passages: Sequence[Passage], problem: str = "") -> None:
        cut = [(each, _head(each), terms_of(each.text)) for each in passages]
        with self._transaction() as db:
            _delete(db, path)
            db.execute("INSERT INTO files VALUES (?, ?, ?)", (path, stamp, problem))
            for passage, head, body in cut:
                row = db.execute(
                    "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (path, *astuple(passage)[1:], len(body))
                )
                values = (row.lastrowid, " ".join(head), " ".join(body))
                db.execute("INSERT INTO terms (rowid, head, body) VALUES (?, ?, ?)", values)

    def remove(self, path: str) -> None:
        with self._transaction() as db:
            _delete(db, path)

    def recount(self) -> None:
        with self._transaction() as db:
            self.count, self.size = db.execute("SELECT count(*), total(size) FROM passages").fetchone()

    def spread(self, terms: Collection[str]) -> dict[str, int]:
        """How many passages have each term. One that none has is left out."""
        query = "SELECT doc FROM spread WHERE term = ?"
        with self._transaction() as db:
            return {term: count for term in terms for (count,) in db.execute(query, (term,))}

    def starting_with(self, beginnings: Collection[str]) -> dict[str, int]:
        """The same for the first few terms that begin in one of these ways."""
        query = "SELECT term, doc FROM spread WHERE term >= ? AND term < ? LIMIT 8"
        with self._transaction() as db:
            return {term: count for each in beginnings for term, count in db.execute(query, (each, each + "{"))}

    def matching(self, terms: Collection[str], limit: int) -> list[int]:
        """The ids of the best passages that have any of the terms."""
        query = "SELECT rowid FROM terms WHERE terms MATCH ? ORDER BY bm25(terms, 2, 1) LIMIT ?"
        with self._transaction() as db:
            return [found for (found,) in db.execute(query, (" OR ".join(f'"{term}"' for term in terms), limit))]

    def get(self, ids: Collection[int]) -> list[IndexedPassage]:
        query = """SELECT path, title, heading, page, row, text, head, body
            FROM passages JOIN terms ON terms.rowid = id WHERE id = ?"""
        with self._transaction() as db:
            rows = [(each, row) for each in ids for row in db.execute(query, (each,))]
        return [IndexedPassage(each, Passage(*row[:6]), row[6].split(), row[7].split()) for each, row in rows]

    def use_embedding(self, probe: NDArray[np.float32]) -> None:
        """Drop the vectors if an embedding that gave another `probe` made them."""
        with self._transaction() as db:
            row = db.execute("SELECT vector FROM vectors WHERE id = ?", (_PROBE,)).fetchone()
            if not (row and len(row[0]) == probe.nbytes and np.frombuffer(row[0], np.float32) @ probe > 0.9999):
                db.execute("DELETE FROM vectors")
                db.execute("INSERT INTO vectors VALUES (?, ?)", (_PROBE, probe.tobytes()))

    def without_vectors(self) -> list[int]:
        with self._transaction() as db:
            return [each for (each,) in db.execute("SELECT id FROM passages EXCEPT SELECT id FROM vectors")]

    def put_vector(self, passage_id: int, vector: NDArray[np.float32]) -> None:
        with self._transaction() as db:
            db.execute("REPLACE INTO vectors SELECT id, ? FROM passages WHERE id = ?", (vector.tobytes(), passage_id))

    def load_vectors(self) -> None:
        with self._transaction() as db:
            ids = np.array(
                [each for (each,) in db.execute("SELECT id FROM vectors WHERE id > 0 ORDER BY id")], np.int64
            )
            if self.vectors and np.array_equal(ids, self.vectors[0]):
                return
            rows = db.execute("SELECT id, vector FROM vectors WHERE id > 0 ORDER BY id").fetchall()
        matrix = np.frombuffer(b"".join(vector for _, vector in rows), np.float32)
        self.vectors = (np.array([each for each, _ in rows]), matrix.reshape(len(rows), -1)) if rows else None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._db:
            yield self._db


def _head(passage: Passage) -> list[str]:
    return list(dict.fromkeys(terms_of(f"{passage.path.rpartition('.')[0]} {passage.title} {passage.heading}")))


def _delete(db: sqlite3.Connection, path: str) -> None:
    ids = db.execute("SELECT id FROM passages WHERE path = ?", (path,)).fetchall()
    for table in ("terms", "vectors", "passages"):
        db.executemany(f"DELETE FROM {table} WHERE rowid = ?", ids)
    db.execute("DELETE FROM files WHERE path = ?", (path,))
