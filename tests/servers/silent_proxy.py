"""A TCP proxy on loopback that can fall silent, as a server does after a failover."""

import asyncio
from contextlib import asynccontextmanager, suppress


class SilentProxy:
    def __init__(self, target_port):
        self.port = None
        self.clients = set()
        """The connections that their clients have not closed."""
        self.answers_new = True
        self._silent = set()
        self._target_port = target_port

    def fall_silent(self):
        """On the connections that are open now."""
        self._silent |= self.clients

    async def serve(self, reader, writer):
        self.clients.add(writer)
        if not self.answers_new:
            self._silent.add(writer)
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", self._target_port)

        async def relay(source, sink):
            with suppress(ConnectionError):
                while data := await source.read(65536):
                    if writer not in self._silent:
                        sink.write(data)
            if writer not in self._silent:
                sink.close()

        answers = asyncio.create_task(relay(server_reader, writer))
        await relay(reader, server_writer)
        answers.cancel()
        self.clients.remove(writer)
        writer.close()
        server_writer.close()


@asynccontextmanager
async def silent_proxy(target_port):
    proxy = SilentProxy(target_port)
    async with await asyncio.start_server(proxy.serve, "127.0.0.1", 0) as server:
        proxy.port = server.sockets[0].getsockname()[1]
        yield proxy
