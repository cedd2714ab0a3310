"""Blobs as files in a folder."""

import asyncio
import os
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from reachbot._blobs import protocol
from reachbot._blobs.protocol import BlobInfo, BlobsDownError, checked_key, checked_prefix

T = TypeVar("T")


class FolderBlobs:
    """A `BlobStore` on a disk, which replicas must share."""

    def __init__(self, root: Path) -> None:
        self._root = root
        # Its own threads, so that a hung mount holds up nothing else.
        self._threads = ThreadPoolExecutor(4, "reach-blobs")

    async def put(self, key: str, content: bytes) -> None:
        await self._run(_write, self._root / checked_key(key), content)

    async def get(self, key: str) -> bytes | None:
        return await self._run(Path.read_bytes, self._root / checked_key(key))

    async def get_range(self, key: str, start: int, end: int) -> bytes | None:
        return await self._run(_read_range, self._root / checked_key(key), start, end)

    async def delete(self, key: str) -> None:
        await self._run(Path.unlink, self._root / checked_key(key))

    async def delete_prefix(self, prefix: str) -> None:
        await self._run(_remove_tree, self._root / checked_prefix(prefix))

    async def list(self, prefix: str) -> AsyncIterator[Sequence[BlobInfo]]:
        pending = [self._root / checked_prefix(prefix)]
        while pending:
            folders, files = await self._run(self._scan, pending.pop()) or ((), ())
            pending += folders
            yield files

    def _scan(self, folder: Path) -> tuple[Sequence[Path], Sequence[BlobInfo]]:
        folders, files = [], []
        for path in folder.iterdir():
            with suppress(FileNotFoundError):  # deleted meanwhile
                if path.is_dir():
                    folders.append(path)
                else:
                    files.append(BlobInfo(path.relative_to(self._root).as_posix(), path.stat().st_mtime))
        return folders, files

    async def _run(self, work: Callable[..., T], *arguments: object) -> T | None:
        """None if what it looks for does not exist."""
        try:
            async with asyncio.timeout(protocol.TIMEOUT):
                return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and work is not _write:
                return None
            raise BlobsDownError(f"Cannot use {self._root}: {error.strerror or 'no answer in time'}") from None


def _read_range(path: Path, start: int, end: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(end - start)


def _write(path: Path, content: bytes) -> None:
    """On disk when it returns, since a commit that refers to it follows. Only the owner may read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _remove_tree(folder: Path) -> None:
    """Ends with `FileNotFoundError`."""
    while stat.S_ISDIR(folder.stat().st_mode):
        with suppress(FileNotFoundError):  # someone else deleted one of its files
            shutil.rmtree(folder)
