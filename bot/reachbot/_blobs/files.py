"""People's files: a record for each, with its bytes in the blob store if there is one."""

import base64
import json
import re
import secrets

from reachbot._blobs.protocol import BlobsDownError, BlobStore
from reachbot._store.protocol import Commit, Put, TenantStore
from reachbot._types.digest import digest
from reachbot._types.messages import File
from reachbot._types.origin import personal_key

GRACE = 3600.0
"""A blob that is younger than this may still be waiting for its commit."""
_FOLDER = "files"
_OWNER = "blob-owner/"
"""Leads from a blob to its file's record, since a blob's key does not show whose it is."""
_OWN_KEY = re.compile(rf"{_FOLDER}/[0-9a-f]{{32}}/\w+", re.ASCII)
_PAGE = 10


class FileStore:
    """Keeps one tenant's uploads and the files of its replies, each for one person. It can raise `UnavailableError`."""

    def __init__(self, store: TenantStore, blobs: BlobStore | None) -> None:
        self._store = store
        self._blobs = blobs

    @property
    def has_blobs(self) -> bool:
        return self._blobs is not None

    async def save(self, commit: Commit, person_id: str, file: File, ttl: float) -> str:
        """Return its id. It can be loaded once `commit` is applied, and for `ttl` seconds."""
        file_id = secrets.token_hex(16)
        reference = {"name": file.name, "media_type": file.media_type}
        if self._blobs:
            key = f"{_folder_of(person_id)}/{file_id}"
            await self._blobs.put(key, file.content)
            commit.puts.append(Put(_OWNER + key, person_id, ttl))
        else:
            reference["content"] = base64.b64encode(file.content).decode()
        commit.puts.append(Put(personal_key(person_id, "files", file_id), json.dumps(reference), ttl))
        return file_id

    async def load(self, person_id: str, file_id: str) -> File | None:
        """None if it is not this person's, or is gone."""
        if not (record := await self._store.get(personal_key(person_id, "files", file_id))):
            return None
        reference, content = json.loads(record.value), None
        if "content" in reference:
            content = base64.b64decode(reference["content"])
        elif self._blobs:
            content = await self._blobs.get(f"{_folder_of(person_id)}/{file_id}")
        if content is None:
            return None
        return File(name=reference["name"], media_type=reference["media_type"], content=content)

    async def erase(self, person_id: str) -> None:
        """It is safe to repeat. The records go first, so that a sweep finishes what an interruption leaves."""
        for prefix in (personal_key(person_id, "files"), f"{_OWNER}{_folder_of(person_id)}/"):
            while records := await self._store.list(prefix, limit=_PAGE):
                await self._store.commit(Commit(puts=[Put(record.key, None, None) for record in records]))
        if self._blobs:
            await self._blobs.delete_prefix(_folder_of(person_id))

    async def sweep(self, now: float) -> None:
        """Remove the blobs whose record has expired, was erased or was never committed."""
        if not self._blobs:
            return
        async for batch in self._blobs.list(_FOLDER):
            for blob in batch:
                if blob.written < now - GRACE and _OWN_KEY.fullmatch(blob.key) and not await self._has_record(blob.key):
                    await self._blobs.delete(blob.key)
                    await self._store.commit(Commit(puts=[Put(_OWNER + blob.key, None, None)]))

    async def check(self) -> str | None:
        """Try all that is asked of the blob store, and say what is wrong."""
        if not self._blobs:
            return None
        folder, content = _folder_of(f"check/{secrets.token_hex(8)}"), secrets.token_bytes(16)
        try:
            await self._blobs.put(f"{folder}/probe", content)
            read = await self._blobs.get(f"{folder}/probe")
            await self._blobs.delete_prefix(folder)
            left = await self._blobs.get(f"{folder}/probe")
        except BlobsDownError as error:
            return str(error)
        return None if (read, left) == (content, None) else "what was written could not be read back and deleted"

    async def _has_record(self, key: str) -> bool:
        owner = await self._store.get(_OWNER + key)
        return bool(owner and await self._store.get(personal_key(owner.value, "files", key.rpartition("/")[2])))


def _folder_of(person_id: str) -> str:
    return f"{_FOLDER}/{digest(person_id)}"
