"""The smart robot's socket: commands matched to their answers, and a heartbeat."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

import aiohttp
from loguru import logger

from reachbot import SendError
from reachbot_channels._common.http import network_errors
from reachbot_channels._common.payloads import Json, to_json
from reachbot_channels.wecom.errors import WeComError
from reachbot_channels.wecom.parse import RobotFrame, event_type
from reachbot_channels.wecom.settings import RobotSettings

PING_SECONDS = 30.0
ANSWER_SECONDS = 5.0

_NOT_SUBSCRIBED = 846609


class RobotSocket:
    def __init__(
        self, socket: aiohttp.ClientWebSocketResponse, receive: Callable[[RobotFrame], Awaitable[None]]
    ) -> None:
        self._socket = socket
        self._receive = receive
        self._waiting: dict[str, asyncio.Future[RobotFrame | None]] = {}
        self._ended = asyncio.Event()
        self._why = "WeCom closed it"

    async def command(self, name: str, body: Json | None = None, request: str | None = None) -> Json:
        """Send a command, in answer to the callback `request` if given. Raises `SendError`."""
        request = request or uuid4().hex
        while earlier := self._waiting.get(request):  # An answer carries nothing else to match it by.
            await asyncio.wait([earlier])
        if self._ended.is_set() or self._socket.closed:
            raise SendError("never_sent", self._why)
        waiting = self._waiting[request] = asyncio.get_running_loop().create_future()
        frame = {"cmd": name, "headers": {"req_id": request}} | ({"body": body} if body else {})
        try:
            with network_errors():
                async with asyncio.timeout(ANSWER_SECONDS):
                    await self._socket.send_str(to_json(frame))
                    answer = await waiting
        finally:
            self._waiting.pop(request).cancel()
        if answer is None:
            raise SendError("doubtful", self._why)
        if answer.errcode == _NOT_SUBSCRIBED:
            self._end("WeCom forgot the subscription")
        if answer.errcode:
            raise WeComError(answer.errcode, answer.errmsg)
        return answer.body or {}

    async def keep_alive(self) -> None:
        """Ping until the connection is of no more use, and raise a `SendError` that says why."""
        missed = 0
        while missed < 2:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), PING_SECONDS)
                raise SendError("never_sent", self._why)
            try:
                await self.command("ping")
                missed = 0
            except SendError:
                missed += 1
        raise SendError("never_sent", "WeCom stopped answering pings")

    async def read(self) -> None:
        try:
            async for message in self._socket:
                if isinstance(message.data, str | bytes):
                    await self._dispatch(message.data)
        finally:
            self._end(self._why)
            for waiting in self._waiting.values():
                if not waiting.done():
                    waiting.set_result(None)

    async def _dispatch(self, data: str | bytes) -> None:
        try:
            frame = RobotFrame.parse(data)
        except ValueError:
            logger.warning("WeCom sent a frame that cannot be read")
            return
        if event_type(frame) == "disconnected_event":
            self._end("another program has connected as this robot, and WeCom allows only one")
        elif frame.cmd:
            await self._receive(frame)
        elif (waiting := self._waiting.get(frame.headers.req_id)) and not waiting.done():
            waiting.set_result(frame)

    def _end(self, why: str) -> None:
        self._why = why
        self._ended.set()


@asynccontextmanager
async def subscribed(
    session: aiohttp.ClientSession, settings: RobotSettings, receive: Callable[[RobotFrame], Awaitable[None]]
) -> AsyncIterator[RobotSocket]:
    """Connect as the robot, which evicts any other connection of the same robot. Raises `SendError`."""
    with network_errors(repeatable=True):
        websocket = await session.ws_connect(settings.api_url, timeout=aiohttp.ClientWSTimeout(ws_close=1))
    socket = RobotSocket(websocket, receive)
    reading = asyncio.create_task(socket.read())
    try:
        await socket.command(
            "aibot_subscribe", {"bot_id": settings.bot_id, "secret": settings.secret.get_secret_value()}
        )
        yield socket
    finally:
        reading.cancel()
        await asyncio.wait([reading])
        await websocket.close()
