"""The files that one load of the config looked at, so that a change to any of them can be noticed."""

import glob
import hashlib
import os
import stat
from pathlib import Path
from typing import TypeAlias

from reachbot._config.document import MOST_BYTES, Fault, UnreadableError

Stamp: TypeAlias = tuple[int, ...] | None
State: TypeAlias = tuple[dict[Path, Stamp], dict[str, list[Path]]]


class Sources:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.stamps: dict[Path, Stamp] = {}
        """Also of files that were looked for and missing."""
        self.matches: dict[str, list[Path]] = {}
        self._hash = hashlib.sha256()

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def name(self, path: Path) -> str:
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)

    def read(self, path: Path) -> bytes | None:
        """None if there is no such file."""
        self.stamps[path] = _stamp(path)
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise UnreadableError(Fault(self.name(path), 0, "this is a folder or a device, not a file"))
            with path.open("rb") as file:
                data = file.read(min(os.fstat(file.fileno()).st_size, MOST_BYTES) + 1)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise UnreadableError(Fault(self.name(path), 0, f"cannot be read: {error.strerror}")) from None
        if len(data) > MOST_BYTES:
            raise UnreadableError(Fault(self.name(path), 0, "this file is over the limit of 20 MiB"))
        self._hash.update(hashlib.sha256(data).digest())
        return data

    def glob(self, pattern: str) -> list[Path]:
        self.matches[pattern] = self._glob(pattern)
        return self.matches[pattern]

    def now(self) -> State:
        return {path: _stamp(path) for path in self.stamps}, {pattern: self._glob(pattern) for pattern in self.matches}

    def then(self) -> State:
        return self.stamps, self.matches

    def _glob(self, pattern: str) -> list[Path]:
        # Unlike Path.glob, this skips dot files: editors' locks, and the copies inside a Kubernetes volume.
        names = glob.glob(pattern, root_dir=self.folder, recursive=True)  # noqa: PTH207
        return [path for name in sorted(names) if not name.endswith("~") and (path := self.folder / name).is_file()]


def _stamp(path: Path) -> Stamp:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
