"""The long connection. Import it only after `Api.sdk`, as it borrows the SDK's frames.

The SDK's own client is not used: it blocks, cannot be stopped, allows one app a process and drops `card` frames.
"""

import asyncio
import base64
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import aiohttp
from lark_oapi.ws.pb.pbbp2_pb2 import Frame
from loguru import logger
from yarl import URL

from reachbot import ChannelHost, SendError, UnavailableError
from reachbot_channels._common.failures import required
from reachbot_channels._common.payloads import Json, to_json
from reachbot_channels._common.tasks import InHand
from reachbot_channels.feishu.api import ClientConfig, FeishuApi

_CONTROL, _DATA = 0, 1
_AT_ONCE = 256
_SECONDS_TO_FINISH = 3
_MOST_PARTS = _MOST_UNFINISHED = 16


async def listen(api: FeishuApi, host: ChannelHost, receive: Callable[[bytes], Awaitable[Json]]) -> None:
    """Hold one connection until it ends. Each event goes to just one of an app's connections, so it needs no lease."""
    endpoint = (await api.socket_endpoint()).data
    url = URL(required(endpoint.url, "URL"), encoded=True)
    try:
        async with api.session.get().ws_connect(url, heartbeat=30) as socket:
            host.report(None)
            connection = _FeishuConnection(socket, receive)
            connection.configure(endpoint.client_config)
            await connection.serve(int(url.query.get("service_id", 0)))
    except aiohttp.WSServerHandshakeError as error:
        said = [error.headers.get(f"handshake-{key}") for key in ("status", "autherrcode", "msg") if error.headers]
        raise SendError("refused", f"Feishu refused it: {' '.join(filter(None, said)) or error.status}") from None


def _decode(data: bytes) -> Any:
    try:
        return Frame.FromString(data)
    except Exception:  # noqa: BLE001 - the class of the error belongs to the SDK's own copy of protobuf
        raise ValueError("it is not a frame") from None


class _FeishuConnection:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, receive: Callable[[bytes], Awaitable[Json]]) -> None:
        self._socket = socket
        self._receive = receive
        self._ping_interval = 120.0
        self._unfinished: dict[str, dict[int, bytes]] = {}

    def configure(self, config: ClientConfig | None) -> None:
        if config and config.ping_interval and config.ping_interval > 0:
            self._ping_interval = config.ping_interval

    async def serve(self, service: int) -> None:
        in_hand, pings = InHand(_AT_ONCE), asyncio.create_task(self._ping(service))
        try:
            while (data := await self._next()) is not None:
                try:
                    frame = _decode(data)
                    payload = self._payload(frame)
                except ValueError:
                    logger.warning("Feishu sent a frame that cannot be read")
                    continue
                if payload is not None:
                    await in_hand.start(partial(self._answer, frame, payload))
        finally:
            pings.cancel()
            await in_hand.finish(_SECONDS_TO_FINISH)  # A click is never sent again.

    async def _next(self) -> bytes | None:
        """None once the connection has closed, or has let two pings go unanswered."""
        with suppress(TimeoutError):
            while True:
                message = await self._socket.receive(timeout=2.5 * self._ping_interval)
                if isinstance(message.data, bytes):
                    return message.data
                if message.type is not aiohttp.WSMsgType.TEXT:
                    break
        return None

    def _payload(self, frame: Any) -> bytes | None:
        """The event that this frame completes, if any."""
        headers = {header.key: header.value for header in frame.headers}
        if frame.method == _CONTROL and headers.get("type") == "pong" and frame.payload:
            self.configure(ClientConfig.parse(frame.payload))
        if frame.method != _DATA or headers.get("type") not in ("event", "card"):
            return None
        total, position = int(headers.get("sum", 1)), int(headers.get("seq", 0))
        if total <= 1:
            return bytes(frame.payload)
        if not 0 <= position < total <= _MOST_PARTS:
            raise ValueError("the part's number is out of range")
        name = f"{headers.get('message_id')}/{total}"
        parts = self._unfinished.pop(name, {}) | {position: frame.payload}
        if len(parts) == total:
            return b"".join(parts[position] for position in range(total))
        if len(self._unfinished) >= _MOST_UNFINISHED:
            del self._unfinished[next(iter(self._unfinished))]
        self._unfinished[name] = parts
        return None

    async def _answer(self, frame: Any, payload: bytes) -> None:
        began = time.monotonic()
        reply: Json = {"code": 200}
        try:
            if answer := await self._receive(payload):
                reply["data"] = base64.b64encode(to_json(answer).encode()).decode()
        except UnavailableError:
            reply["code"] = 500
        frame.payload = to_json(reply).encode()
        frame.headers.add(key="biz_rt", value=str(round((time.monotonic() - began) * 1000)))
        await self._send(frame)

    async def _ping(self, service: int) -> None:
        frame = Frame(SeqID=0, LogID=0, service=service, method=_CONTROL)
        frame.headers.add(key="type", value="ping")
        while True:
            await self._send(frame)
            await asyncio.sleep(self._ping_interval)

    async def _send(self, frame: Any) -> None:
        # The reader notices a closed connection, and Feishu sends again what was not acknowledged.
        with suppress(ConnectionError):
            await self._socket.send_bytes(frame.SerializePartialToString())
