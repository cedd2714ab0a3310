"""A limit on the size of an answer that an SDK reads through httpx2."""

from collections.abc import AsyncIterator

import httpx2


class AnswerTooLargeError(httpx2.ReadError):
    pass


def limit_body(response: httpx2.Response, most_bytes: int) -> None:
    """For a response hook. Reading more then raises `AnswerTooLargeError`."""
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _LimitedStream(response.stream, most_bytes)


class _LimitedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, most_bytes: int) -> None:
        self._stream, self._most_bytes = stream, most_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > self._most_bytes:
                raise AnswerTooLargeError("the answer is too large")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
