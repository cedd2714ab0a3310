"""The way from one replica to Redis, which can be cut."""

import asyncio
from contextlib import suppress


class NetworkLink:
    """A proxy on loopback. While it is cut nothing passes either way, and what was sent arrives once it heals."""

    def __init__(self, port):
        self._port, self._writers, self._whole = port, set(), asyncio.Event()
        self.heal()

    def cut(self):
        self._whole.clear()

    def heal(self):
        self._whole.set()

    async def __aenter__(self):
        self._listener = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.url = f"redis://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}/0"
        return self

    async def __aexit__(self, *_):
        self.heal()
        self._listener.close()
        for writer in self._writers:
            writer.close()

    async def _relay(self, from_replica, to_replica):
        try:
            from_redis, to_redis = await asyncio.open_connection("127.0.0.1", self._port)
        except ConnectionError:
            to_replica.close()
            return
        self._writers |= {to_replica, to_redis}
        await asyncio.gather(self._pump(from_replica, to_redis), self._pump(from_redis, to_replica))
        self._writers -= {to_replica, to_redis}

    async def _pump(self, reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                await self._whole.wait()
                writer.write(data)
                await writer.drain()
        await self._whole.wait()
        writer.close()
