"""A process's connections to Redis: three to each primary for commands, and one that listens for news."""

import asyncio
import hashlib
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.client import PubSub

from reachbot._store.protocol import FORMAT_VERSION
from reachbot._store.redis.batching import FAILURES, TIMEOUT, BatchingClient, Sender, answered_within, close_client
from reachbot._store.redis.keys import FORMAT_KEY, Word, prefix_of, tenant_in, unescape
from reachbot._store.redis.primary import RedisPrimary
from reachbot._store.waiting import Waiters

RETRY_EVERY = 0.25
LOCATE_EVERY = 0.5
LUA = ("common", "mailboxes", "records", "logs", "commit")
# Redis reads these before it runs a script, so one that would run out of memory is refused whole.
FLAGS = {
    "no-writes": ("list", "read", "seq_at", "denied"),
    "allow-oom": ("acquire", "renew", "release", "sweep", "trim", "commit_even_if_full"),
}


class LuaScript:
    """The files in lua/, once for each set of flags."""

    def __init__(self) -> None:
        body = "\n".join((files(__package__) / "lua" / f"{name}.lua").read_text("utf-8") for name in LUA)
        sources = {flags: f"#!lua {flags and 'flags=' + flags}\n{body}" for flags in ("", *FLAGS)}
        shas = {
            flags: hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest() for flags, text in sources.items()
        }
        self.sources = list(sources.values())
        self._writing = shas[""]
        self._others = {op: shas[flags] for flags, ops in FLAGS.items() for op in ops}

    def sha(self, op: str) -> str:
        return self._others.get(op, self._writing)


class RedisConnections(ABC):
    """What all of a process's tenants share."""

    def __init__(self, script: LuaScript, db: int, main: Sender, replicated: Sender, search: Sender) -> None:
        self.script = script
        self.main = main
        self.replicated = replicated
        """For critical commits, since WAIT holds up its connection."""
        self.search = search
        self.channel = f"reach:news:{db}"  # Redis's databases share their channels
        self.origin = secrets.token_hex(8).encode()
        self.waiters = Waiters()
        self._tasks: list[asyncio.Task[None]] = []

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    def prefix_of(self, tenant: str) -> str: ...

    @abstractmethod
    def script_keys(self, prefix: str) -> Sequence[str]: ...

    @abstractmethod
    def primaries(self) -> Sequence[Sender]:
        """For the commands that have no key."""

    @abstractmethod
    def news_source(self) -> tuple[Redis, Callable[[], bool]]:
        """A client to listen on, and a way to ask whether it is still the right one."""

    def run(
        self, client: Sender, op: str, prefix: str, *words: Word, even_unreplicated: bool = False
    ) -> asyncio.Future[Any]:
        keys = self.script_keys(prefix)
        return client.send(
            "EVALSHA", self.script.sha(op), len(keys), *keys, op, prefix, *words, even_unreplicated=even_unreplicated
        )

    def upgrade_format(self, client: Sender) -> None:  # noqa: B027 - only a single primary can hold format 1
        """Called before each commit."""

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.append(asyncio.create_task(work))

    async def start_listening(self) -> None:
        subscribed = asyncio.get_running_loop().create_future()
        self.spawn(self._keep_listening(subscribed))
        await subscribed

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, self.waiters.settle(), return_exceptions=True)
        for client in (self.main, self.replicated, self.search):
            await client.close()
        self.waiters.wake_all()

    async def _keep_listening(self, subscribed: asyncio.Future[None]) -> None:
        """`subscribed` gets the outcome of the first try."""
        while True:
            client, is_current = self.news_source()
            try:
                await self._listen(client.pubsub(), is_current, subscribed)
            except Exception as error:  # noqa: BLE001 - handed to the opener, and after that tried again
                if not subscribed.done():
                    subscribed.set_exception(error)
            finally:
                await close_client(client)
            await asyncio.sleep(RETRY_EVERY)

    async def _listen(self, news: PubSub, is_current: Callable[[], bool], subscribed: asyncio.Future[None]) -> None:
        """Until the connection breaks, ignores a ping, or no longer leads to the primary."""
        async with answered_within(TIMEOUT):
            await news.subscribe(self.channel)
            message = await news.get_message(timeout=None)
        if not subscribed.done():
            subscribed.set_result(None)
        while is_current():
            if message is None:
                async with answered_within(TIMEOUT):
                    await news.ping()
                    message = await news.get_message(timeout=None)
                continue
            if message["type"] == "subscribe":
                self.waiters.wake_all()
            elif message["type"] == "message":
                with suppress(ValueError):  # someone else's message
                    self._pass_on(message["data"])
            message = await news.get_message(timeout=TIMEOUT)

    def _pass_on(self, message: bytes) -> None:
        _, tenant, name, news, but = message.split(b":")
        if news == b"signal":
            self.waiters.signal(tenant_in(tenant), unescape(name))
        elif but != self.origin:
            self.waiters.ready(tenant_in(tenant), unescape(name), float(news))


class PrimaryConnections(RedisConnections):
    """`RedisConnections` to one primary, alone or behind Sentinel."""

    def __init__(self, primary: RedisPrimary, script: LuaScript, db: int) -> None:
        self.primary = primary
        self._clients = [
            BatchingClient(primary.client, script.sources, check_replication=check)
            for check in (None, primary.check_replication, None)
        ]
        super().__init__(script, db, *self._clients)

    async def start(self) -> None:
        await self.primary.locate()
        await self.start_listening()
        if self.primary.sentinels:
            self.spawn(self._follow_primary())

    def prefix_of(self, tenant: str) -> str:
        return prefix_of(tenant)

    def script_keys(self, prefix: str) -> Sequence[str]:
        return ()

    def primaries(self) -> Sequence[Sender]:
        return [self.main]

    def news_source(self) -> tuple[Redis, Callable[[], bool]]:
        address = self.primary.address
        return self.primary.client(), lambda: address == self.primary.address

    def upgrade_format(self, client: Sender) -> None:
        def note(done: asyncio.Future[Any]) -> None:
            if not done.exception():
                self.primary.older_format = False

        if self.primary.older_format:
            client.send("SET", FORMAT_KEY, FORMAT_VERSION).add_done_callback(note)

    async def close(self) -> None:
        await super().close()
        for sentinel in self.primary.sentinels:
            await sentinel.close()

    async def _follow_primary(self) -> None:
        """A deposed primary can go on taking writes for a while, so do not wait for it to fail."""
        while True:
            await asyncio.sleep(LOCATE_EVERY)
            with suppress(*FAILURES):
                if await self.primary.locate():
                    for client in self._clients:
                        client.reconnect()
