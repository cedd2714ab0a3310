"""What the fake chat platforms share: a loopback server, a webhook client, sockets, and the record of what arrived."""

import itertools
import zlib
from collections import deque
from urllib.parse import quote

import aiohttp
from aiohttp import web

from reachbot.testing import Shown, eventually


class FakePlatform:
    """The common half of a `reachbot.testing.Platform`. Use it with `async with`.

    A subclass adds its routes to `self.app` in its constructor, and implements the rest of the protocol.
    """

    def __init__(self, transport="webhook"):
        self.transport = transport
        self.app = web.Application(client_max_size=64 * 2**20)
        self.url = None
        self.shown = []
        self.sockets = []
        self.revoked = False
        self.attached = {}
        """The files that people have sent, by key."""
        self.on_download = None
        """A handler that answers a request for a file in place of the real one."""
        self._faults = deque()
        self._webhook_urls = ()
        self._turns = itertools.count()
        self._numbers = itertools.count(1)

    async def __aenter__(self):
        self._runner = web.AppRunner(self.app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.http = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30))
        return self

    async def __aexit__(self, *_):
        await self.disconnect()
        await self.http.close()
        await self._runner.cleanup()

    # The protocol

    async def connect(self, *webhook_urls):
        self._webhook_urls = webhook_urls or self._webhook_urls
        if self.transport != "webhook":
            await eventually(self.connected, "the bot to connect")

    async def disconnect(self):
        sockets, self.sockets = self.sockets, []
        for socket in sockets:
            await socket.close()

    def fail_next_send(self, fate):
        self._faults.append(fate)

    def revoke(self):
        self.revoked = True

    def expire_tokens(self):
        raise NotImplementedError("this platform has no access tokens")

    def expire_files(self):
        self.attached.clear()

    # For subclasses

    def keep(self, file):
        self.attached[key := f"F{self.number():08}"] = file
        return key

    async def serve(self, request, key, *, content=None, media_type=None, name=None):
        if self.on_download:
            return await self.on_download(request)
        if not (file := self.attached.get(key)):
            raise web.HTTPNotFound
        headers = {"Content-Disposition": f'attachment; filename="{quote(name or file.name)}"'}
        return web.Response(body=content or file.content, content_type=media_type or file.media_type, headers=headers)

    def connected(self):
        """Override it for a transport that has no socket, such as polling."""
        return bool(self.sockets)

    def number(self):
        """1, 2, 3 and so on, for ids."""
        return next(self._numbers)

    @staticmethod
    def number_of(name):
        """The same number for the same name, for account ids."""
        return zlib.crc32(name.encode())

    def show(self, kind, chat, **fields):
        self.shown.append(shown := Shown(kind=kind, chat=chat, **fields))
        return shown

    def next_fault(self):
        """The fate that this send must meet, or None. For "doubtful", show it and then return `hang_up(request)`."""
        return self._faults.popleft() if self._faults else None

    def coming_fault(self):
        """The same, but it stays for the next send: a chat that refuses one way in refuses the others too."""
        return self._faults[0] if self._faults else None

    @staticmethod
    def hang_up(request):
        request.transport.abort()
        return web.Response()

    async def post(self, body, *, method="POST", **options):
        """Call the next replica's webhook. Returns the status and body; a replica that is down counts as a 502."""
        url = self._webhook_urls[next(self._turns) % len(self._webhook_urls)]
        try:
            async with self.http.request(method, url, data=aiohttp.BytesPayload(body), **options) as response:
                return response.status, await response.read()
        except (aiohttp.ClientError, TimeoutError):
            return 502, b""

    async def frames(self, socket):
        """Count a prepared socket as connected, and yield the data of its frames until it closes."""
        self.sockets.append(socket)
        try:
            async for frame in socket:
                if frame.type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                    yield frame.data
        finally:
            if socket in self.sockets:
                self.sockets.remove(socket)

    async def next_socket(self):
        """One of the bot's sockets, in turn, waiting for one if none is open."""
        sockets = await eventually(lambda: [socket for socket in self.sockets if not socket.closed], "an open socket")
        return sockets[next(self._turns) % len(sockets)]

    async def push(self, frame):
        """Send text or bytes down the next socket."""
        socket = await self.next_socket()
        await (socket.send_str(frame) if isinstance(frame, str) else socket.send_bytes(frame))

    # For tests

    def seen_in(self, chat, kind=None):
        return [shown for shown in self.shown if shown.chat == chat and kind in (None, shown.kind)]

    async def ask(self, account, text, **how):
        """Say something, and return the first text, card or file that follows it in that chat."""
        before = len(self.shown)
        delivery = await self.say(account, text, **how)

        def answer():
            fresh = (shown for shown in self.shown[before:] if shown.kind in ("text", "card", "file"))
            return next((s for s in fresh if (s.chat, s.thread) == (delivery.chat, delivery.thread)), None)

        return await eventually(answer, f"an answer to {text!r}")
