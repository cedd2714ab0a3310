"""The self-built app's HTTP API."""

import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

import aiohttp
from pydantic import Field

from reachbot import Attachment, ChannelHost, File, SendError
from reachbot_channels._common.downloads import FileTooLargeError, as_file, download, fetching, is_page
from reachbot_channels._common.failures import required, store_errors
from reachbot_channels._common.files import TRANSFER_TIMEOUT, header_name
from reachbot_channels._common.http import LazySession, PlatformResponse
from reachbot_channels._common.payloads import Json, Payload
from reachbot_channels._common.tokens import TokenCache
from reachbot_channels.wecom.errors import WeComError
from reachbot_channels.wecom.parse import one_person
from reachbot_channels.wecom.settings import AppSettings

_BAD_TOKEN = {40001, 40014, 42001, 42007}
_NOT_ALLOWED, _TOO_LARGE = 48002, 830002
_AFTER_REFUSAL = 60  # Repeating a wrong secret gets the machine's address banned.
# Messages to one person, and seconds. The extra seconds allow for the journey and for replicas' clocks.
_RATES = ((30, 60 + 3), (1000, 3600 + 3))


class WeComAnswer(Payload):
    """The few fields that are read, of all the calls together."""

    errcode: int = 0
    errmsg: str | None = None
    access_token: str | None = Field(None, repr=False)
    expires_in: float = 7200
    media_id: str | None = None
    response_code: str | None = Field(None, repr=False)
    invaliduser: str | list[str] | None = None
    unlicenseduser: str | None = None
    close: int = 0


class AppApi:
    """Every method raises `SendError`."""

    def __init__(self, settings: AppSettings, host: ChannelHost, clock: Callable[[], float] = time.time) -> None:
        self._settings = settings
        self._host = host
        self._clock = clock
        self._session = LazySession(settings.api_url)
        self._tokens = TokenCache(self._fetch_token)
        self._refusal = ("", 0.0)

    async def send(self, account: str, kind: str, content: Json) -> WeComAnswer:
        try:
            body = {"touser": one_person(account), "agentid": self._settings.agent_id, "msgtype": kind, kind: content}
        except ValueError as error:
            raise SendError("refused", str(error)) from None
        await self._take_turn(account.lower())
        answer = await self._call("POST", "message/send", json=body, repeatable=False)
        if answer.invaliduser or answer.unlicenseduser:
            raise SendError("refused", "the person is outside the app's visible range, or has no licence")
        return answer

    async def update_card(self, account: str, code: str, card: Json) -> None:
        body = {"userids": [account], "agentid": self._settings.agent_id, "response_code": code, "template_card": card}
        await self._call("POST", "message/update_template_card", json=body)

    async def upload(self, file: File) -> str:
        disposition = f'form-data; name="media"; filename="{header_name(file)}"; filelength={len(file.content)}'
        form = aiohttp.MultipartWriter("form-data")
        form.append(file.content, {"Content-Type": "application/octet-stream", "Content-Disposition": disposition})
        answer = await self._call("POST", "media/upload", {"type": "file"}, data=form, timeout=TRANSFER_TIMEOUT)
        return required(answer.media_id, "media_id")

    async def fetch(self, attachment: Attachment, limit: int) -> File:
        async def request(token: str) -> File:
            query = urlencode({"access_token": token, "media_id": attachment.reference})
            response = await download(self._session, f"{self._settings.api_url}/cgi-bin/media/get?{query}", limit)
            if is_page(response, "application/json") or is_page(response, "text/"):
                _read(response, repeatable=True)
                raise SendError("refused", "WeCom sent no file")
            return as_file(attachment, response, limit)

        with fetching(attachment, limit):
            return await self._tokens.use(request, stale=_is_stale)

    async def is_disabled(self) -> bool:
        await self._tokens.get()
        try:
            return bool((await self._call("GET", "agent/get", {"agentid": str(self._settings.agent_id)})).close)
        except SendError as error:
            # Sending does not need this call, so it is no fault if WeCom or a proxy does not allow it.
            if error.fate != "refused" or (isinstance(error, WeComError) and error.code != _NOT_ALLOWED):
                raise
        return False

    async def close(self) -> None:
        await self._session.close()

    async def _take_turn(self, account: str) -> None:
        """WeCom reports success for a message over its rate and then drops it, so the count is kept here."""
        key, now = f"sent:{account}", self._clock()
        with store_errors():
            times = [int(moment) for moment in (await self._host.recall(key) or "").split()]
            wait = max((times[-most] + seconds - now for most, seconds in _RATES if len(times) >= most), default=0)
            if wait > 0:
                raise SendError("never_sent", "one person may get 30 a minute and 1000 an hour", retry_after=wait)
            longest = _RATES[-1][1]
            kept = [moment for moment in times if moment > now - longest]
            await self._host.remember(key, " ".join(map(str, [*kept, int(now)])), seconds=longest)

    async def _call(self, method: str, path: str, query: dict[str, str] | None = None, **options: Any) -> WeComAnswer:
        return await self._tokens.use(
            lambda token: self._http(method, path, {**(query or {}), "access_token": token}, **options),
            stale=_is_stale,
        )

    async def _fetch_token(self) -> tuple[str, float]:
        reason, until = self._refusal
        if self._clock() < until:
            raise SendError("refused", reason)
        query = {"corpid": self._settings.corp_id, "corpsecret": self._settings.secret.get_secret_value()}
        try:
            answer = await self._http("GET", "gettoken", query)
        except SendError as error:
            if error.fate == "never_sent":
                raise
            self._refusal = str(error), self._clock() + _AFTER_REFUSAL
            raise SendError("refused", str(error)) from None
        return required(answer.access_token, "access_token"), answer.expires_in

    async def _http(
        self, method: str, path: str, query: dict[str, str], *, repeatable: bool = True, **options: Any
    ) -> WeComAnswer:
        url = f"{self._settings.api_url}/cgi-bin/{path}"
        response = await self._session.fetch(method, url, repeatable=repeatable, params=query, **options)
        return _read(response, repeatable=repeatable)


def _is_stale(error: SendError) -> bool:
    return isinstance(error, WeComError) and error.code in _BAD_TOKEN


def _read(response: PlatformResponse, *, repeatable: bool) -> WeComAnswer:
    try:
        answer = WeComAnswer.parse(response.body)
    except ValueError:
        raise response.unexplained(repeatable=repeatable) from None
    if answer.errcode == _TOO_LARGE:
        raise FileTooLargeError
    if answer.errcode:
        raise WeComError(answer.errcode, answer.errmsg)
    if response.status != 200:
        raise response.unexplained(repeatable=repeatable)
    return answer
