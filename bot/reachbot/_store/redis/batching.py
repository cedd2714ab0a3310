"""Sends what any number of callers ask meanwhile as one redis-py pipeline.

Commands run in the order in which they were asked, so a claim can follow its commit in the same trip.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, Protocol

from redis.asyncio import Redis
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import NoScriptError, ReadOnlyError, RedisClusterException, RedisError, ResponseError

from reachbot._store.protocol import StoreDownError, UnusableStoreError
from reachbot._store.redis.keys import Word

TIMEOUT = 1.8
GRACE = 0.2
DOWNLOAD_TIMEOUT = 30.0
SLOWEST_UPLOAD = 2 << 20
BATCH = 256
FAILURES = (RedisError, RedisClusterException, OSError, StoreDownError, UnusableStoreError)

NewClient = Callable[[Callable[[], None]], Redis]
"""Given what to call each time that the client connects."""
CheckReplication = Callable[[Redis, dict[str, Any]], Awaitable[str | None]]
"""Given `INFO replication` from just after some writes, says why a failover might undo them."""


class RefusedCommandError(StoreDownError):
    """Redis answered with an error."""


class QueuedCommand(NamedTuple):
    words: Sequence[Word]
    even_unreplicated: bool
    future: asyncio.Future[Any]


def explain(error: Exception) -> str:
    """Redis repeats the arguments of a command that it does not know, and they may be a password."""
    return str(error).partition(", with args")[0] or "no answer in time"


@asynccontextmanager
async def answered_within(seconds: float) -> AsyncIterator[Callable[[float], None]]:
    """Yields a way to start the wait again, with another length.

    redis-py's `socket_timeout` fails an answer that is large, or that came while this process was busy: see
    test_a_large_answer_is_no_hang and test_an_answer_that_came_while_the_process_was_busy_is_read.
    """
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(None) as deadline:

        def expire() -> None:
            deadline.reschedule(loop.time() + GRACE)

        timer = loop.call_later(seconds, expire)

        def restart(seconds: float) -> None:
            nonlocal timer
            timer.cancel()
            if not deadline.expired():
                deadline.reschedule(None)
                timer = loop.call_later(seconds, expire)

        try:
            yield restart
        finally:
            timer.cancel()


class Sender(Protocol):
    def send(self, *words: Word, even_unreplicated: bool = False) -> asyncio.Future[Any]: ...

    async def close(self) -> None: ...


class CommandQueue(ABC):
    """The commands for one server, sent a batch at a time. Every failure reaches their callers as `StoreDownError`."""

    def __init__(self) -> None:
        self.failure: Exception | None = None
        self._queue: list[QueuedCommand] = []  # at most one for each waiting caller
        self._asked = asyncio.Event()
        self._task = asyncio.create_task(self._serve())

    def send(self, *words: Word, even_unreplicated: bool = False) -> asyncio.Future[Any]:
        """Takes what redis-py's `execute_command` takes, and gives what that gives."""
        if self._task.done():
            raise StoreDownError("The store is closed")
        future = asyncio.get_running_loop().create_future()
        self._queue.append(QueuedCommand(words, even_unreplicated, future))
        self._asked.set()
        return future

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        self._fail("The store is closed")

    async def _serve(self) -> None:
        while True:
            while not self._queue:
                self._asked.clear()
                await self._asked.wait()
            batch = self._queue[:BATCH]
            try:
                answers = await self._exchange(batch)
            except Exception as error:  # noqa: BLE001 - handed to the callers
                self.failure = error
                self._fail(f"Redis is unavailable: {explain(error)}")
            else:
                self.failure = None
                del self._queue[: len(batch)]
                _answer(batch, answers)
                del answers  # they can be large
            del batch

    @abstractmethod
    async def _exchange(self, batch: list[QueuedCommand]) -> list[Any]:
        """An answer or an error for each."""

    def _fail(self, reason: str) -> None:
        queue, self._queue = self._queue, []
        for _, _, future in queue:
            if not future.done():
                future.set_exception(StoreDownError(reason))


class BatchingClient(CommandQueue):
    """One shared connection to a Redis that is not a cluster."""

    def __init__(
        self, new_client: NewClient, scripts: Sequence[str] = (), *, check_replication: CheckReplication | None = None
    ) -> None:
        super().__init__()
        self._new_client = new_client
        self._scripts = scripts
        self._check_replication = check_replication
        self._client: Redis | None = None
        self._connects = 0
        self._stale = False

    def reconnect(self) -> None:
        self._stale = True

    async def close(self) -> None:
        await super().close()
        await self._disconnect()

    async def _exchange(self, batch: list[QueuedCommand]) -> list[Any]:
        if self._stale or self.failure:
            await self._disconnect()
        client = self._client = self._client or self._new_client(self._count_connect)
        commands = [command.words for command in batch]
        if self._check_replication:
            commands.append(("INFO", "replication"))
        answers = await _pipeline(client, commands)
        connects = self._connects
        if unknown := [n for n, answer in enumerate(answers) if isinstance(answer, NoScriptError)]:
            async with answered_within(TIMEOUT):
                for script in self._scripts:
                    await client.script_load(script)
            for n, answer in zip(unknown, await _pipeline(client, [commands[n] for n in unknown]), strict=True):
                answers[n] = answer
        if not self._check_replication:
            return answers
        if isinstance(replication := answers.pop(), ResponseError):
            raise replication
        async with answered_within(2 * TIMEOUT):  # half of it may be spent in WAIT
            reason = await self._check_replication(client, replication)
        if self._connects != connects:  # WAIT speaks only of its own connection's writes
            raise RedisConnectionError("the connection broke before a replica confirmed the write")
        return [
            StoreDownError(reason) if reason and not command.even_unreplicated else answer
            for command, answer in zip(batch, answers, strict=True)
        ]

    def _count_connect(self) -> None:
        self._connects += 1

    async def _disconnect(self) -> None:
        client, self._client, self._stale = self._client, None, False
        if client:
            await close_client(client)


async def close_client(client: Redis) -> None:
    """Closing TLS waits for the server's goodbye, which a hung one never sends."""
    with suppress(*FAILURES):
        async with asyncio.timeout(GRACE):
            await client.aclose()


def time_for(commands: Sequence[Sequence[Word]]) -> float:
    size = sum(len(word) for words in commands for word in words if isinstance(word, str | bytes))
    return TIMEOUT + size / SLOWEST_UPLOAD


async def _pipeline(client: Redis, commands: Sequence[Sequence[Word]]) -> list[Any]:
    async with answered_within(time_for(commands)) as restart:
        # The first, short answer shows that Redis is there. The rest may be large.
        client.set_response_callback("PING", lambda response, **options: restart(DOWNLOAD_TIMEOUT))
        pipeline = client.pipeline(transaction=False)
        for words in (("PING",), *commands):
            pipeline.execute_command(*words)
        _, *answers = await pipeline.execute(raise_on_error=False)
    for answer in answers:
        if isinstance(answer, ReadOnlyError):
            raise answer  # no longer the primary, so start again from its address
    return answers


def _answer(batch: list[QueuedCommand], answers: list[Any]) -> None:
    for (_, _, future), answer in zip(batch, answers, strict=True):
        if future.done():
            continue
        if isinstance(answer, ResponseError):
            future.set_exception(RefusedCommandError(f"Redis refused: {explain(answer)}"))
        elif isinstance(answer, StoreDownError):
            future.set_exception(answer)
        else:
            future.set_result(answer)
