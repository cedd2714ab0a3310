"""A company's network on loopback: a private authority, and a proxy that tunnels only to 127.0.0.1."""

import asyncio
import os
import ssl
from contextlib import suppress

import trustme


def trust_a_private_authority(monkeypatch, folder):
    """Names it in `SSL_CERT_FILE`, and gives a certificate from it with a server's context."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    (certificate := authority.issue_cert("127.0.0.1")).configure_cert(tls)
    authority.cert_pem.write_to_path(folder / "company-ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "company-ca.pem"))
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("GRPC_DEFAULT_SSL")]:
        monkeypatch.delenv(name)
    return certificate, tls


class Tunnel:
    async def __aenter__(self):
        self.targets, self._writers = [], []
        self._server = await asyncio.start_server(self._connect, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()
        await asyncio.sleep(0.01)

    async def _connect(self, reader, writer):
        self._writers.append(writer)
        method, target = (await reader.readuntil(b"\r\n\r\n")).decode().split()[:2]
        host, _, port = target.partition(":")
        assert (method, host) == ("CONNECT", "127.0.0.1")
        self.targets.append(target)
        far_reader, far_writer = await asyncio.open_connection(host, port)
        self._writers.append(far_writer)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _copy(reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()
