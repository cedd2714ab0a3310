"""Blobs in a bucket of any S3-compatible store."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from obstore.exceptions import BaseError
from obstore.store import S3Store

from reachbot._blobs import protocol
from reachbot._blobs.protocol import BlobInfo, BlobsDownError, checked_key, checked_prefix

_CREDENTIAL_SOURCES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
)


class S3Blobs:
    """A `BlobStore` under `s3://bucket/prefix`. obstore reads the credentials and endpoint from `AWS_*`."""

    def __init__(self, url: str) -> None:
        # With none of them obstore asks a cloud's metadata address, and elsewhere that only times out.
        if not any(os.environ.get(name) for name in _CREDENTIAL_SOURCES):
            raise ValueError("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the process's environment (not .env)")
        for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"):
            if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", os.environ.get(name, "https://unset"), re.ASCII):
                raise ValueError(f"{name} must be a URL such as https://s3.example.com")
        self._url = url
        bucket, _, prefix = url.removeprefix("s3://").partition("/")
        try:
            self._bucket = S3Store(
                bucket,
                prefix=prefix,
                client_options={"allow_http": True, "connect_timeout": timedelta(seconds=5)},
                retry_config={"max_retries": 2},
            )
        except BaseError as error:
            raise ValueError(f"the AWS_* variables cannot be used: {_explain(error)}") from None

    async def put(self, key: str, content: bytes) -> None:
        path = checked_key(key)
        async with self._request():
            # An interrupted multipart upload leaves parts that no listing shows.
            await self._bucket.put_async(path, content, use_multipart=False)

    async def get(self, key: str) -> bytes | None:
        path = checked_key(key)
        async with self._request(missing_ok=True):
            found = await self._bucket.get_async(path)
            return bytes(await found.bytes_async())
        return None

    async def get_range(self, key: str, start: int, end: int) -> bytes | None:
        path = checked_key(key)
        async with self._request(missing_ok=True):
            try:
                return bytes(await self._bucket.get_range_async(path, start=start, end=end))
            except BaseError:
                if (await self._bucket.head_async(path))["size"] <= start:
                    return b""
                raise
        return None

    async def delete(self, key: str) -> None:
        await self._delete([checked_key(key)])

    async def delete_prefix(self, prefix: str) -> None:
        async for batch in self.list(prefix):
            await self._delete([blob.key for blob in batch])

    async def list(self, prefix: str) -> AsyncIterator[Sequence[BlobInfo]]:
        batches = self._bucket.list(checked_prefix(prefix) or None, chunk_size=1000)
        with suppress(StopAsyncIteration):
            while True:
                async with self._request():
                    batch = await anext(batches)
                yield [BlobInfo(each["path"], each["last_modified"].timestamp()) for each in batch]

    async def _delete(self, keys: Sequence[str]) -> None:
        async with self._request():
            await self._bucket.delete_async(keys)

    @asynccontextmanager
    async def _request(self, *, missing_ok: bool = False) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(protocol.TIMEOUT):
                yield
        except (BaseError, OSError) as error:
            if not (missing_ok and isinstance(error, FileNotFoundError) and "NoSuchBucket" not in str(error)):
                raise BlobsDownError(f"Cannot use {self._url}: {_explain(error)}") from None


def _explain(error: Exception) -> str:
    """Only the code of an error's body, as the rest can repeat the request with its token."""
    if code := re.search(r"<Code>(\w+)</Code>", str(error)):
        return code[1]
    return str(error).partition("\n")[0].partition("<")[0] or "no answer in time"
