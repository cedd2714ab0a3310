"""One connection that any number of callers share: what they ask meanwhile goes out as one pipeline."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import hiredis
from redis.asyncio.connection import Connection, DefaultParser
from redis.exceptions import NoScriptError, ReadOnlyError, RedisError, ResponseError

from reachbot._store.backend import encode
from reachbot._store.protocol import StoreDownError, UnusableStoreError
from reachbot._store.redis.keys import Word

PATIENCE = 1.8
GRACE = 0.2
"""A last wait, in case it was this process that stood still and the answer is there unread."""
SLOWEST_UPLOAD = 2 << 20
BATCH = 256
FAILURES = (RedisError, OSError, StoreDownError, UnusableStoreError)

Connect = Callable[..., Awaitable[Connection]]
Doubt = Callable[[Connection, bytes], Awaitable[str | None]]


class Job(NamedTuple):
    command: bytes
    despite_doubt: bool
    future: asyncio.Future[Any]


def pack(*words: Word) -> bytes:
    encoded: Any = tuple([encode(word) if type(word) is str and not word.isascii() else word for word in words])
    packed: bytes = hiredis.pack_command(encoded)
    return packed


REPLICATION = pack("INFO", "replication")


def explain(error: Exception) -> str:
    """Redis repeats the arguments of a command that it does not know, and they may be a password."""
    return str(error).partition(", with args")[0] or "no answer in time"


async def ask(connection: Connection, *words: Word) -> Any:
    await connection.send_packed_command(pack(*words), check_health=False)
    return await connection.read_response()


class Lane:
    def __init__(self, connect: Connect, scripts: Sequence[str] = (), *, doubt: Doubt | None = None) -> None:
        """`doubt` gets `INFO replication` after each pipeline, and fails its commands by giving a reason."""
        self.failure: Exception | None = None
        self._connect = connect
        self._scripts = scripts
        self._doubt = doubt
        self._loop = asyncio.get_running_loop()
        self._connection: Connection | None = None
        self._stale = False
        self._jobs: list[Job] = []  # at most one for each waiting caller
        self._asked = asyncio.Event()
        self._deadline: asyncio.Timeout | None = None
        self._watching = False
        self._overdue_at = 0.0
        self._patience = PATIENCE
        self._task = asyncio.create_task(self._serve())

    def send(self, *words: Word, despite_doubt: bool = False) -> asyncio.Future[Any]:
        if self._task.done():
            raise StoreDownError("The store is closed")
        future = self._loop.create_future()
        self._jobs.append(Job(pack(*words), despite_doubt, future))
        self._asked.set()
        return future

    def reconnect(self) -> None:
        self._stale = True

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        self._fail("The store is closed")
        await self._disconnect()

    async def _serve(self) -> None:
        while True:
            while not self._jobs:
                self._asked.clear()
                await self._asked.wait()
            batch = self._jobs[:BATCH]
            try:
                answers = await self._exchange(batch)
            except Exception as error:  # noqa: BLE001 - handed to the callers
                self.failure = error
                await self._disconnect()
                self._fail(f"Redis is unavailable: {explain(error)}")
            else:
                self.failure = None
                del self._jobs[: len(batch)]
                _answer(batch, answers)
                del answers  # they can be large
            del batch

    async def _exchange(self, batch: list[Job]) -> list[Any]:
        commands = [job.command for job in batch] + ([REPLICATION] if self._doubt else [])
        self._deadline = asyncio.timeout(None)
        self._patience = PATIENCE + sum(map(len, commands)) / SLOWEST_UPLOAD
        try:
            async with self._deadline:
                self._progress()
                connection = await self._connected()
                answers = await _pipeline(connection, commands)
                if unknown := [n for n, answer in enumerate(answers) if isinstance(answer, NoScriptError)]:
                    for script in self._scripts:
                        await ask(connection, "SCRIPT", "LOAD", script)
                    for n, answer in zip(
                        unknown, await _pipeline(connection, [commands[n] for n in unknown]), strict=True
                    ):
                        answers[n] = answer
                if self._doubt:
                    if isinstance(replication := answers.pop(), ResponseError):
                        raise replication
                    if reason := await self._doubt(connection, replication):
                        pairs = zip(batch, answers, strict=True)
                        return [answer if job.despite_doubt else StoreDownError(reason) for job, answer in pairs]
                return answers
        finally:
            self._deadline = None

    def _progress(self) -> None:
        """Time is measured from the last bytes received, so that a large value is not taken for a hang."""
        self._overdue_at = self._loop.time() + self._patience
        if not self._watching and self._deadline and not self._deadline.expired():
            self._deadline.reschedule(None)
            self._watch()

    def _watch(self) -> None:
        """One timer serves many exchanges, as setting one costs more than a short command does."""
        now = self._loop.time()
        self._watching = self._deadline is not None and now < self._overdue_at
        if self._watching:
            self._loop.call_at(min(self._overdue_at, now + PATIENCE), self._watch)
        elif self._deadline:
            self._deadline.reschedule(now + GRACE)

    async def _connected(self) -> Connection:
        with suppress(RedisError):  # raised if the server hung up while the lane was idle
            if self._connection and not self._stale and not await self._connection.can_read():
                return self._connection
        await self._disconnect()
        self._stale, progress = False, self._progress

        class Parser(DefaultParser):  # type: ignore[misc, valid-type]
            async def read_from_socket(self) -> Any:
                more = await super().read_from_socket()
                progress()
                return more

        self._connection = await self._connect(parser_class=Parser)
        return self._connection

    async def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.disconnect(nowait=True)

    def _fail(self, reason: str) -> None:
        jobs, self._jobs = self._jobs, []
        for _, _, future in jobs:
            if not future.done():
                future.set_exception(StoreDownError(reason))


async def _pipeline(connection: Connection, commands: list[bytes]) -> list[Any]:
    await connection.send_packed_command(b"".join(commands), check_health=False)
    answers = []
    for _ in commands:
        try:
            answers.append(await connection.read_response())
        except ReadOnlyError:
            raise  # no longer the primary, so start again from its address
        except ResponseError as refusal:
            answers.append(refusal)
    return answers


def _answer(batch: list[Job], answers: list[Any]) -> None:
    for (_, _, future), answer in zip(batch, answers, strict=True):
        if future.done():
            continue
        if isinstance(answer, ResponseError):
            future.set_exception(StoreDownError(f"Redis refused: {explain(answer)}"))
        elif isinstance(answer, StoreDownError):
            future.set_exception(answer)
        else:
            future.set_result(answer)
