"""A process's four connections to Redis: three lanes for commands, and one that listens for news."""

import asyncio
import hashlib
import secrets
from contextlib import suppress
from importlib.resources import files
from typing import Any

from redis.asyncio.connection import Connection

from reachbot._store.redis.keys import Word, unescape
from reachbot._store.redis.lane import FAILURES, GRACE, PATIENCE, Lane, ask, pack
from reachbot._store.redis.server import Server
from reachbot._store.waiting import Waiters

RETRY_EVERY = 0.25
LOCATE_EVERY = 0.5
LUA = ("common", "mailboxes", "records", "logs", "commit")
# Redis reads these before it runs a script, so one that would run out of memory is refused whole.
FLAGS = {
    "no-cluster,no-writes": ("list", "read", "seq_at"),
    "no-cluster,allow-oom": ("renew", "release", "sweep", "trim"),
}


class Script:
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


class Link:
    def __init__(self, server: Server, script: Script, db: int) -> None:
        self._server = server
        self._script = script
        self._tasks: list[asyncio.Task[None]] = []
        self.channel = f"reach:news:{db}"  # Redis's databases share their channels
        self.origin = secrets.token_hex(8).encode()
        self.waiters = Waiters()
        self.main = Lane(server.connect, script.sources)
        self.replicated = Lane(server.connect, script.sources, doubt=server.doubt)  # WAIT holds up its connection
        self.search = Lane(server.connect, script.sources)

    async def start(self) -> None:
        await self._server.locate()
        self._tasks.append(asyncio.create_task(self._listen(await self._subscribe())))
        if self._server.sentinels:
            self._tasks.append(asyncio.create_task(self._follow()))

    def run(self, lane: Lane, op: str, prefix: str, *words: Word, despite_doubt: bool = False) -> asyncio.Future[Any]:
        return lane.send("EVALSHA", self._script.sha(op), 0, op, prefix, *words, despite_doubt=despite_doubt)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, self.waiters.settle(), return_exceptions=True)
        for lane in (self.main, self.replicated, self.search, *self._server.sentinels):
            await lane.close()
        self.waiters.wake_all()

    async def _follow(self) -> None:
        """A deposed primary can go on taking writes for a while, so do not wait for it to fail."""
        while True:
            await asyncio.sleep(LOCATE_EVERY)
            with suppress(*FAILURES):
                if await self._server.locate():
                    for lane in (self.main, self.replicated, self.search):
                        lane.reconnect()

    async def _subscribe(self) -> Connection:
        async with asyncio.timeout(PATIENCE + GRACE):
            connection = await self._server.connect()
            try:
                await ask(connection, "SUBSCRIBE", self.channel)
            except BaseException:
                await connection.disconnect(nowait=True)
                raise
            return connection

    async def _listen(self, connection: Connection | None) -> None:
        while True:
            with suppress(*FAILURES):
                if connection is None:
                    connection = await self._subscribe()
                    self.waiters.wake_all()
                try:
                    await self._hear(connection)
                finally:
                    await connection.disconnect(nowait=True)
            connection = None
            await asyncio.sleep(RETRY_EVERY)

    async def _hear(self, connection: Connection) -> None:
        """Until the connection breaks, ignores a ping, or no longer leads to the primary."""
        pinged = False
        while (connection.host, connection.port) == self._server.address:
            message = await connection.read_response(timeout=PATIENCE)
            if message is None:
                if pinged:
                    return
                await connection.send_packed_command(pack("PING"), check_health=False)
            elif message[0] == b"message":
                with suppress(ValueError):  # someone else's message
                    self._pass_on(message[2])
            pinged = message is None

    def _pass_on(self, message: bytes) -> None:
        _, tenant, name, news, but = message.split(b":")
        if news == b"signal":
            self.waiters.signal(unescape(tenant), unescape(name))
        elif but != self.origin:
            self.waiters.ready(unescape(tenant), unescape(name), float(news))
