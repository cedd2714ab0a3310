"""Keeps one source's index in step with its folder, reading only the files that changed."""

import os
import sqlite3
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from loguru import logger

from reachbot._documents.folders import documents_in
from reachbot._documents.index import PassageIndex
from reachbot._documents.parser_process import SUFFIXES, ParserProcess
from reachbot._documents.passages import passages_of
from reachbot._types.digest import digest

_FORMAT = 1
"""Raise it when the same file would be cut or stemmed in another way."""


@dataclass(frozen=True, slots=True)
class DocumentSource:
    """A folder, and who may be shown what is in it."""

    folder: Path
    roles: frozenset[str] = frozenset()
    """Any one of them. With none, everybody who may ask."""


class FolderIndex:
    """Its methods block, and only one thread at a time may call them."""

    def __init__(self, source: DocumentSource, others: Sequence[DocumentSource], cache: Path | None) -> None:
        self.source = source
        self._others = [other.folder for other in others]
        self.index = _open(cache, digest(_FORMAT, str(source.folder), [str(each) for each in self._inner()]))
        self.problems: dict[str, str] = {}
        """Why each file cannot be read, or not all of it."""
        self.is_current = False
        """It has been through the folder, and has no file left to read."""
        self.scan_seconds = 0.0
        self._started = False

    def refresh(self, parser: ParserProcess, stopping: threading.Event) -> None:
        started, known = time.monotonic(), self.index.files()
        present, problems = self._scan()
        self.scan_seconds = time.monotonic() - started
        for name in known.keys() - present.keys():
            self.index.remove(name)
        changed = [name for name, (_, stamp, _) in present.items() if name not in known or known[name][0] != stamp]
        # What failed before this process started may have lacked an extra, or time.
        again = [name for name in present.keys() - changed if known[name][1] and not self._started]
        self.is_current &= not changed
        for number, name in enumerate([*sorted(changed, key=lambda name: present[name][2]), *again]):
            path, stamp, size = present[name]
            blocks, problem = parser.read(path, size)
            if stopping.is_set():
                return
            self.index.put(name, stamp, passages_of(name, blocks), problem)
            if number % 500 == 0:
                self.index.recount()
        self.index.recount()
        problems |= {name: problem for name, (_, problem) in self.index.files().items() if problem}
        for name, problem in sorted(problems.items() - self.problems.items()):
            logger.warning("{} cannot be read: {}", self.source.folder / name, problem)
        self.problems, self.is_current, self._started = problems, True, True

    def _inner(self) -> list[Path]:
        """A source inside this one keeps its files, and so its roles."""
        root = self.source.folder.resolve()
        return sorted(inner for other in self._others if root in (inner := other.resolve()).parents)

    def _scan(self) -> tuple[dict[str, tuple[Path, str, int]], dict[str, str]]:
        """Each file's path, stamp and size by its name, and the folders that cannot be listed."""
        root, inner = self.source.folder.resolve(), tuple(f"{each}{os.sep}" for each in self._inner())
        present: dict[str, tuple[Path, str, int]] = {}
        problems: dict[str, str] = {}

        def name_of(path: object) -> str:
            return str(path).removeprefix(str(root)).lstrip(os.sep).encode(errors="replace").decode()

        def failed(error: OSError) -> None:
            if not f"{error.filename}{os.sep}".startswith(inner):
                problems[name_of(error.filename)] = str(error.strerror).lower()

        for path in documents_in(root, SUFFIXES, on_error=failed):
            # Office keeps a ~$ file beside each document that is open.
            if str(path).startswith(inner) or path.name.startswith("~$"):
                continue
            try:
                stat = path.stat()
            except FileNotFoundError:
                continue
            present[name_of(path)] = (path, f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}", stat.st_size)
        return present, problems


def _open(cache: Path | None, key: str) -> PassageIndex:
    if cache is None:
        return PassageIndex()
    file = cache / f"{key[:24]}.db"
    try:
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.close(os.open(file, os.O_CREAT | os.O_RDWR, 0o600))
        return PassageIndex(file)
    except (OSError, sqlite3.DatabaseError) as error:
        logger.warning("{} cannot be used, so documents are read again at each start: {}", file, error)
        return PassageIndex()
