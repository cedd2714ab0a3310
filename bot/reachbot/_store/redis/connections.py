"""A process's four connections to Redis: three for commands, and one that listens for news."""

import asyncio
import hashlib
import secrets
from contextlib import suppress
from importlib.resources import files
from typing import Any

from redis.asyncio.client import PubSub

from reachbot._store.redis.batching import FAILURES, TIMEOUT, BatchingClient, answered_within, close_client
from reachbot._store.redis.keys import Word, unescape
from reachbot._store.redis.primary import RedisPrimary
from reachbot._store.waiting import Waiters

RETRY_EVERY = 0.25
LOCATE_EVERY = 0.5
LUA = ("common", "mailboxes", "records", "logs", "commit")
# Redis reads these before it runs a script, so one that would run out of memory is refused whole.
FLAGS = {
    "no-cluster,no-writes": ("list", "read", "seq_at", "denied"),
    "no-cluster,allow-oom": ("acquire", "renew", "release", "sweep", "trim", "commit_even_if_full"),
}


class LuaScript:
    """The files in lua/, once for each set of flags."""

    def __init__(self) -> None:
        body = "\n".join((files(__package__) / "lua" / f"{name}.lua").read_text("utf-8") for name in LUA)
        sources = {flags: f"#!lua flags={flags}\n{body}" for flags in ("no-cluster", *FLAGS)}
        shas = {
            flags: hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest() for flags, text in sources.items()
        }
        self.sources = list(sources.values())
        self._writing = shas["no-cluster"]
        self._others = {op: shas[flags] for flags, ops in FLAGS.items() for op in ops}

    def sha(self, op: str) -> str:
        return self._others.get(op, self._writing)


class RedisConnections:
    """What all of a process's tenants share."""

    def __init__(self, primary: RedisPrimary, script: LuaScript, db: int) -> None:
        self.primary = primary
        self._script = script
        self._tasks: list[asyncio.Task[None]] = []
        self.channel = f"reach:news:{db}"  # Redis's databases share their channels
        self.origin = secrets.token_hex(8).encode()
        self.waiters = Waiters()
        self.main = BatchingClient(primary.client, script.sources)
        # WAIT holds up its connection.
        self.replicated = BatchingClient(primary.client, script.sources, check_replication=primary.check_replication)
        self.search = BatchingClient(primary.client, script.sources)

    async def start(self) -> None:
        await self.primary.locate()
        subscribed = asyncio.get_running_loop().create_future()
        self._tasks.append(asyncio.create_task(self._keep_listening(subscribed)))
        await subscribed
        if self.primary.sentinels:
            self._tasks.append(asyncio.create_task(self._follow_primary()))

    def run(
        self, client: BatchingClient, op: str, prefix: str, *words: Word, even_unreplicated: bool = False
    ) -> asyncio.Future[Any]:
        return client.send("EVALSHA", self._script.sha(op), 0, op, prefix, *words, even_unreplicated=even_unreplicated)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, self.waiters.settle(), return_exceptions=True)
        for client in (self.main, self.replicated, self.search, *self.primary.sentinels):
            await client.close()
        self.waiters.wake_all()

    async def _follow_primary(self) -> None:
        """A deposed primary can go on taking writes for a while, so do not wait for it to fail."""
        while True:
            await asyncio.sleep(LOCATE_EVERY)
            with suppress(*FAILURES):
                if await self.primary.locate():
                    for client in (self.main, self.replicated, self.search):
                        client.reconnect()

    async def _keep_listening(self, subscribed: asyncio.Future[None]) -> None:
        """`subscribed` gets the outcome of the first try."""
        while True:
            client = self.primary.client()
            try:
                await self._listen(client.pubsub(), subscribed)
            except Exception as error:  # noqa: BLE001 - handed to the opener, and after that tried again
                if not subscribed.done():
                    subscribed.set_exception(error)
            finally:
                await close_client(client)
            await asyncio.sleep(RETRY_EVERY)

    async def _listen(self, news: PubSub, subscribed: asyncio.Future[None]) -> None:
        """Until the connection breaks, ignores a ping, or no longer leads to the primary."""
        address = self.primary.address
        async with answered_within(TIMEOUT):
            await news.subscribe(self.channel)
            message = await news.get_message(timeout=None)
        if not subscribed.done():
            subscribed.set_result(None)
        while address == self.primary.address:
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
            self.waiters.signal(unescape(tenant), unescape(name))
        elif but != self.origin:
            self.waiters.ready(unescape(tenant), unescape(name), float(news))
