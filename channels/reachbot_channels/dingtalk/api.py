"""DingTalk's two HTTP APIs: the new one fails with a status and a `code`, the old one with an `errcode` in a 200."""

from collections.abc import Awaitable, Mapping
from typing import Any
from urllib.parse import quote

import aiohttp

from reachbot import Attachment, File, SendError
from reachbot_channels._common.downloads import as_file, download, fetching
from reachbot_channels._common.failures import required
from reachbot_channels._common.files import TRANSFER_TIMEOUT
from reachbot_channels._common.http import LazySession, network_errors
from reachbot_channels._common.markdown import clean
from reachbot_channels._common.payloads import Json, parse_json, to_json
from reachbot_channels._common.tokens import TokenCache
from reachbot_channels.dingtalk.settings import DingTalkSettings

MESSAGES = "/v1.0/im/bot/messages/get"
CLICKS = "/v1.0/card/instances/callback"

_FILE_HOSTS = r"wukong-file-im[a-z0-9-]*\.oss-[a-z0-9-]+\.aliyuncs\.com|([\w-]+\.)+dingtalk\.com"
_STALE_TOKEN = frozenset({"HTTP 401", "InvalidAuthentication", "invalidParameter.token.invalid", "40014", "42001"})
_SECONDS_TO_WAIT = {
    **dict.fromkeys(["Forbidden.AccessDenied.QpsLimitForAppkeyAndApi", "Forbidden.AccessDenied.QpsLimitForApi"], 1),
    **dict.fromkeys(["90018", "90002"], 1),
    **dict.fromkeys(["send.too.fast", "too.many.group", "too.many.people", "130101", "410100"], 10),
}
_UNKNOWN_OUTCOME = frozenset({"unknown.send.result", "-1"})
_BAD_CONTENT = ("invalidParameter.msg", "contain.unsafe", "param.contentUnsafe", "40004", "40005", "40006", "40009")


class ApiError(SendError):
    """A failure that DingTalk named. Only its code is quoted, as its message may repeat a token."""

    def __init__(self, code: str, *, doubtful: bool = False, repeatable: bool = False) -> None:
        super().__init__("refused", f"DingTalk answered {code}", retry_after=_SECONDS_TO_WAIT.get(code))
        self.code = code
        if self.retry_after:
            self.fate = "never_sent"
        elif doubtful or code in _UNKNOWN_OUTCOME:
            self.fate = "never_sent" if repeatable else "doubtful"
        elif code.startswith(_BAD_CONTENT):
            self.fate = "bad_content"


class DingTalkApi:
    def __init__(self, settings: DingTalkSettings) -> None:
        self._settings = settings
        self._session = LazySession(settings.api_url)
        self.tokens = TokenCache(self._fetch_token)

    async def call(self, method: str, path: str, body: Mapping[str, object]) -> Json:
        def request(token: str) -> Awaitable[Json]:
            url, headers = self._settings.api_url + path, {"x-acs-dingtalk-access-token": token}
            return self._request(method, url, repeatable=method == "PUT", json=body, headers=headers)

        return await self.tokens.use(request, stale=_is_stale)

    async def reply(self, url: str, body: Mapping[str, object]) -> None:
        await self._request("POST", url, repeatable=False, data=aiohttp.JsonPayload(body, dumps=to_json))

    async def upload(self, kind: str, file: File) -> str:
        def request(token: str) -> Awaitable[Json]:
            form = aiohttp.FormData({"type": kind})
            form.add_field("media", file.content, filename=clean(file.name), content_type=file.media_type)
            url, query = f"{self._settings.old_api_url}/media/upload", {"access_token": token}
            return self._request("POST", url, repeatable=True, data=form, params=query, timeout=TRANSFER_TIMEOUT)

        return _field(await self.tokens.use(request, stale=_is_stale), "media_id")

    async def fetch(self, attachment: Attachment, limit: int) -> File:
        """The address is signed, so no token goes to it."""
        with fetching(attachment, limit):
            body = {"robotCode": self._settings.client_id, "downloadCode": attachment.reference}
            url = _field(await self.call("POST", "/v1.0/robot/messageFiles/download", body), "downloadUrl")
            return as_file(attachment, await download(self._session, url, limit, hosts=_FILE_HOSTS), limit)

    async def stream_url(self) -> str:
        """It holds a ticket that works once."""
        body = {
            "clientId": self._settings.client_id,
            "clientSecret": self._settings.client_secret.get_secret_value(),
            "subscriptions": [{"type": "CALLBACK", "topic": topic} for topic in (MESSAGES, CLICKS)],
        }
        url = f"{self._settings.api_url}/v1.0/gateway/connections/open"
        answer = await self._request("POST", url, repeatable=True, json=body)
        return f"{_field(answer, 'endpoint')}?ticket={quote(_field(answer, 'ticket'), safe='')}"

    async def open_stream(self, heartbeat: float) -> aiohttp.ClientWebSocketResponse:
        url = await self.stream_url()
        with network_errors(repeatable=True):
            closing = aiohttp.ClientWSTimeout(ws_close=1)
            return await self._session.get().ws_connect(url, heartbeat=heartbeat, timeout=closing)

    async def close(self) -> None:
        await self._session.close()

    async def _fetch_token(self) -> tuple[str, float]:
        body = {"appKey": self._settings.client_id, "appSecret": self._settings.client_secret.get_secret_value()}
        url = f"{self._settings.api_url}/v1.0/oauth2/accessToken"
        answer = await self._request("POST", url, repeatable=True, json=body)
        seconds = answer.get("expireIn")
        return _field(answer, "accessToken"), seconds if isinstance(seconds, int) else 7200

    async def _request(self, method: str, url: str, *, repeatable: bool, **options: Any) -> Json:
        response = await self._session.fetch(method, url, repeatable=repeatable, **options)
        status, unexplained = response.status, response.unexplained(repeatable=repeatable)
        try:
            answer = parse_json(response.body)
        except ValueError:
            raise unexplained from None
        if answer.get("punish") and "errcode" not in answer:
            raise SendError("never_sent", "DingTalk has blocked this address for a while", retry_after=300)
        # The old API's gateway says 88 for everything, and gives the cause in `sub_code`.
        code = (answer.get("sub_code") or answer.get("errcode")) if status == 200 else answer.get("code")
        if code and code != "0" and status not in (401, 429):
            raise ApiError(str(code), doubtful=status >= 500, repeatable=repeatable)
        if status != 200:
            raise unexplained
        return answer


def _is_stale(error: SendError) -> bool:
    return (error.code if isinstance(error, ApiError) else str(error)) in _STALE_TOKEN


def _field(answer: Mapping[str, object], name: str) -> str:
    return required(answer.get(name), name)
