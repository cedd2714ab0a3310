"""Socket Mode.

The SDK's client starts a task for every envelope without bound, closes one socket before it opens the next, and logs a
spent ticket while it retries it for ever. So the socket is read here, and only its payloads go to Bolt.
"""

import asyncio
from contextlib import suppress
from typing import Any

import aiohttp
from loguru import logger
from pydantic import SecretStr

from reachbot import ChannelHost, SendError, UnavailableError
from reachbot_channels._common.payloads import parse_json
from reachbot_channels._common.reconnect import stay_connected
from reachbot_channels.slack.api import WebApi
from reachbot_channels.slack.inbound import Inbound, MalformedError

_HEARTBEAT = 20
_LINGER = 15  # Slack warns about 10 seconds before it closes a socket.
_MOST_AT_ONCE = 64


class SocketMode:
    def __init__(self, app_token: SecretStr, api: WebApi, inbound: Inbound, host: ChannelHost) -> None:
        self._app_token = app_token
        self._api = api
        self._inbound = inbound
        self._host = host
        self._slots = asyncio.Semaphore(_MOST_AT_ONCE)

    async def ticket(self) -> str:
        """A URL that is good for one connection."""
        headers = {"Authorization": f"Bearer {self._app_token.get_secret_value()}"}
        return str((await self._api.call("apps.connections.open", repeatable=True, headers=headers))["url"])

    async def run(self) -> None:
        async with asyncio.TaskGroup() as readers:

            async def connect() -> None:
                url, closing = await self.ticket(), aiohttp.ClientWSTimeout(ws_close=1)
                socket = await self._api.session.get().ws_connect(url, heartbeat=_HEARTBEAT, timeout=closing)
                ending: asyncio.Future[object] = asyncio.Future()
                readers.create_task(self._read(socket, ending))
                if await ending == "link_disabled":
                    raise SendError("refused", "Socket Mode is switched off in the app's settings")

            await stay_connected(connect, self._host)

    async def _read(self, socket: aiohttp.ClientWebSocketResponse, ending: asyncio.Future[object]) -> None:
        """`ending` is set at Slack's warning, so that the next socket opens while this one still delivers."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as life, socket, asyncio.TaskGroup() as answers:
                async for frame in socket:
                    envelope = _envelope(frame)
                    if envelope.get("type") == "hello":
                        self._host.report(None)
                    elif envelope.get("type") == "disconnect" and not ending.done():
                        ending.set_result(envelope.get("reason"))
                        life.reschedule(asyncio.get_running_loop().time() + _LINGER)
                    elif "envelope_id" in envelope:
                        await self._slots.acquire()
                        answer = answers.create_task(self._answer(socket, envelope))
                        answer.add_done_callback(lambda _: self._slots.release())
        if not ending.done():
            ending.set_result(None)

    async def _answer(self, socket: aiohttp.ClientWebSocketResponse, envelope: dict[str, Any]) -> None:
        acknowledgement = {"envelope_id": envelope["envelope_id"]}
        try:
            if isinstance(payload := envelope.get("payload"), dict) and (
                answer := await self._inbound.receive(payload)
            ):
                acknowledgement["payload"] = answer
        except MalformedError:
            logger.warning("Dropped a malformed payload from Slack")
        except UnavailableError as error:
            logger.warning("Left a Slack payload unacknowledged: {}", error)
            return
        except Exception:  # One payload must not take the socket down.
            logger.exception("Could not handle a payload from Slack")
            return
        with suppress(aiohttp.ClientError, OSError):  # Slack sends it again, and it is known to be a repeat.
            await socket.send_json(acknowledgement)


def _envelope(frame: aiohttp.WSMessage) -> dict[str, Any]:
    try:
        return parse_json(frame.data) if frame.type is aiohttp.WSMsgType.TEXT else {}
    except ValueError:
        logger.warning("Dropped a frame from Slack that is not JSON")
        return {}
