"""DingTalk's Stream protocol. Each frame goes to one of the open connections, so every replica holds its own."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TypeAlias

import aiohttp
from loguru import logger

from reachbot import ChannelHost, SendError, UnavailableError
from reachbot_channels._common.reconnect import stay_connected
from reachbot_channels._common.tasks import InHand
from reachbot_channels.dingtalk.api import DingTalkApi
from reachbot_channels.dingtalk.parse import Camel

Handler: TypeAlias = Callable[[str], Awaitable[object]]
"""From a frame's data to the `response` of its acknowledgement. Raises `ValueError` for data that it cannot read."""

HEARTBEAT = 10.0
_MOST_CONNECTIONS = 64  # A warned one lasts half a minute at most.
_MOST_IN_HAND = 256
_SECONDS_TO_FINISH = 3


class DingTalkHeaders(Camel):
    topic: str
    message_id: str | None = None


class DingTalkFrame(Camel):
    type: str
    headers: DingTalkHeaders
    data: str | None = None


class Stream:
    def __init__(self, api: DingTalkApi, host: ChannelHost, handlers: Mapping[str, Handler]) -> None:
        self._api = api
        self._host = host
        self._handlers = handlers
        self._readers = InHand(_MOST_CONNECTIONS)
        self._in_hand = InHand(_MOST_IN_HAND)

    async def run(self) -> None:
        try:
            await stay_connected(self._connect, self._host)
        finally:
            # DingTalk never sends a message again, so those that have arrived are stored before stopping.
            await self._readers.finish(0)
            await self._in_hand.finish(_SECONDS_TO_FINISH)

    async def _connect(self) -> None:
        """DingTalk warns of a routine disconnect: the old connection is read to its end while the next one opens."""
        while True:
            socket = await self._api.open_stream(HEARTBEAT)
            opened = time.monotonic()
            self._host.report(None)
            warned: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
            await self._readers.start(partial(self._read, socket, warned))
            if not await warned:
                raise SendError("never_sent", "DingTalk closed it, or stopped answering pings")
            if time.monotonic() - opened < 1:  # That is not routine, so back off.
                return

    async def _read(self, socket: aiohttp.ClientWebSocketResponse, warned: asyncio.Future[bool]) -> None:
        try:
            async with socket, asyncio.timeout(None) as farewell:
                async for received in socket:
                    if not (frame := _frame(received)):
                        continue
                    if frame.type != "SYSTEM":
                        await self._in_hand.start(partial(self._handle, socket, frame))
                    elif frame.headers.topic == "ping":
                        await _acknowledge(socket, frame, 200, frame.data)
                    elif frame.headers.topic == "disconnect" and not warned.done():
                        warned.set_result(True)
                        farewell.reschedule(asyncio.get_running_loop().time() + 30)
        except TimeoutError:
            logger.debug("Closed a DingTalk connection that outlived its warning")
        finally:
            if not warned.done():
                warned.set_result(False)

    async def _handle(self, socket: aiohttp.ClientWebSocketResponse, frame: DingTalkFrame) -> None:
        code, response = 404, None
        try:
            if handler := self._handlers.get(frame.headers.topic):
                code, response = 200, await handler(frame.data or "")
        except ValueError:
            logger.warning("Skipped a DingTalk frame whose data cannot be read")
            code = 200
        except UnavailableError:
            code = 500
        await _acknowledge(socket, frame, code, json.dumps({"response": response}))


def _frame(received: aiohttp.WSMessage) -> DingTalkFrame | None:
    if received.type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
        try:
            return DingTalkFrame.parse(received.data)
        except ValueError:
            logger.warning("Skipped a DingTalk frame that cannot be read")
    return None


async def _acknowledge(
    socket: aiohttp.ClientWebSocketResponse, frame: DingTalkFrame, code: int, data: str | None
) -> None:
    headers = {"messageId": frame.headers.message_id, "contentType": "application/json"}
    with suppress(aiohttp.ClientError, OSError):  # Its reader notices a closed connection.
        await socket.send_json({"code": code, "message": "OK" if code == 200 else "", "headers": headers, "data": data})
