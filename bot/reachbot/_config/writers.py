"""Which files some program has begun to write and not yet closed.

Linux's inotify tells this of any user's program, also from another container. Elsewhere no file is reported.
"""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from loguru import logger

_MODIFY, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE, _OVERFLOW = 0x2, 0x8, 0x40, 0x80, 0x100, 0x200, 0x4000
_EXCLUDE_UNLINKED = 0x4000000
_EVENTS = _MODIFY | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _EXCLUDE_UNLINKED
_HEADER = struct.Struct("iIII")


class Writers:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._fd: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
        self._folders: dict[int, Path] = {}
        self._open: set[Path] = set()
        if self._fd < 0 and sys.platform == "linux":
            logger.warning("No inotify ({}): save config files by rename", os.strerror(ctypes.get_errno()))

    def watch(self, folders: Iterable[Path]) -> None:
        for folder in {Path(os.path.realpath(folder)) for folder in folders} if self._fd >= 0 else ():
            if (watch := self._libc.inotify_add_watch(self._fd, os.fsencode(folder), _EVENTS)) >= 0:
                self._folders[watch] = folder

    def among(self, files: Iterable[Path]) -> list[Path]:
        self.catch_up()
        return [file for file in files if Path(os.path.realpath(file)) in self._open]

    def catch_up(self) -> None:
        moving: set[int] = set()
        for path, mask, cookie in self._events():
            if mask & _OVERFLOW:  # A close may have been missed.
                self._open.clear()
            elif mask & _MODIFY or (mask & _MOVED_TO and cookie in moving) or (mask & _CREATE and _is_empty(path)):
                self._open.add(path)
            elif path in self._open:
                self._open.remove(path)
                if mask & _MOVED_FROM:
                    moving.add(cookie)

    def close(self) -> None:
        fd, self._fd = self._fd, -1
        if fd >= 0:
            os.close(fd)

    def _events(self) -> Iterator[tuple[Path, int, int]]:
        with suppress(OSError):  # Nothing more to read, or no inotify.
            while data := os.read(self._fd, 65536):
                offset = 0
                while offset < len(data):
                    watch, mask, cookie, length = _HEADER.unpack_from(data, offset)
                    offset += _HEADER.size + length
                    name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                    yield self._folders.get(watch, Path()) / name, mask, cookie


def _is_empty(path: Path) -> bool:
    """Links and folders are created too, and never closed."""
    try:
        return path.lstat().st_size == 0
    except OSError:
        return False
