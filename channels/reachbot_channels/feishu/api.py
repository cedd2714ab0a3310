"""Feishu's HTTP API: tokens, and what each failure means.

The SDK builds the requests that send. What an acknowledgement may wait on is built here, so that it never waits on
the SDK's import. Every call is safe to repeat, since Feishu lets a send's `uuid` through only once.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import aiohttp
from pydantic import Field

from reachbot import Attachment, File, SendError
from reachbot_channels._common.downloads import FileTooLargeError, as_file, download, fetching
from reachbot_channels._common.failures import required
from reachbot_channels._common.files import TRANSFER_TIMEOUT
from reachbot_channels._common.http import LazySession, PlatformResponse, seconds_to_wait, status_error
from reachbot_channels._common.markdown import clean
from reachbot_channels._common.payloads import Json, Payload
from reachbot_channels._common.tokens import TokenCache
from reachbot_channels.feishu.parse import Stored
from reachbot_channels.feishu.settings import FeishuSettings

if TYPE_CHECKING:
    from reachbot_channels.feishu.sdk import Sdk, SdkRequest

P = TypeVar("P", bound=Payload)
A = TypeVar("A", bound="_Answer")

_JSON = {"Content-Type": "application/json; charset=utf-8"}
MISSING_SCOPE = 99991672
_TOO_LARGE = 234037
_BAD_TOKEN = {99991663, 99991664, 99991665, 99991666, 99991668}
_BUSY = {1, 11232, 11233, 11247, 230020, 230049, 1395001, 99991400, 1000040343}
_BAD_CONTENT = {230001, 230022, 230025, 230028, 230099, 234006, 234010}


class FeishuError(SendError):
    def __init__(self, code: int, message: str, status: int, retry_after: float | None) -> None:
        fate: Literal["never_sent", "bad_content", "refused"] = "refused"
        if code in _BUSY or status == 429 or status >= 500:
            fate = "never_sent"
        elif code in _BAD_CONTENT:
            fate = "bad_content"
        super().__init__(fate, f"Feishu answered {code}: {message[:300]}", retry_after=retry_after)
        self.code = code


class _Bot(Payload):
    open_id: str | None = None


class _Scope(Payload):
    scope_name: str
    grant_status: int = 1


class ClientConfig(Payload):
    ping_interval: float | None = Field(None, alias="PingInterval")


class _Data(Payload):
    message_id: str | None = None
    file_key: str | None = None
    items: list[Stored] = []
    external: bool | None = None
    scopes: list[_Scope] | None = None
    url: str | None = Field(None, alias="URL")
    client_config: ClientConfig | None = Field(None, alias="ClientConfig")


class _Answer(Payload):
    code: int
    msg: str | None = None


class _AnyAnswer(_Answer):
    data: Json = {}


class FeishuAnswer(_Answer):
    """The few fields that are read, of all the calls about messages together."""

    tenant_access_token: str | None = Field(None, repr=False)
    expire: float = 0
    bot: _Bot | None = None
    body: _Data | None = Field(None, alias="data")

    @property
    def data(self) -> _Data:
        return self.body or _Data.model_validate({})


class FeishuApi:
    def __init__(self, settings: FeishuSettings) -> None:
        self._settings = settings
        self.session = LazySession(settings.api_url)
        self._tokens = TokenCache(self._fetch_token)
        self._sdk: asyncio.Future[Sdk] | None = None

    async def sdk(self) -> "Sdk":
        if self._sdk is None:
            self._sdk = asyncio.get_running_loop().run_in_executor(None, _load_sdk)
        return await asyncio.shield(self._sdk)

    async def call(self, build: Callable[["Sdk"], "SdkRequest"]) -> FeishuAnswer:
        """Send one of the SDK's requests with a token. Raises `SendError`, as do the others."""
        method, path, query, body = build(await self.sdk())
        return await self._with_token(
            lambda token: self._http(method, path, params=query, data=body, headers=_bearer(token) | _JSON)
        )

    async def get(self, path: str) -> FeishuAnswer:
        return await self._with_token(lambda token: self._http("GET", path, headers=_bearer(token)))

    async def request(self, shape: type[P], path: str, *, body: Json | None = None, **query: str) -> P:
        """The `data` of the answer to a GET or, with a body, to a POST."""

        async def attempt(token: str) -> _AnyAnswer:
            options = {"headers": _bearer(token)} if body is None else {"headers": _bearer(token) | _JSON, "json": body}
            return _read_as(
                _AnyAnswer, await self._http("GET" if body is None else "POST", path, params=query, **options)
            )

        answer = await self._tokens.use(attempt, stale=_is_stale)
        try:
            return shape.model_validate(answer.data)
        except ValueError:
            raise SendError("never_sent", "Feishu's answer is malformed") from None

    async def upload(self, file: File) -> str:
        def request(token: str) -> Awaitable[PlatformResponse]:
            form = aiohttp.FormData({"file_type": "stream", "file_name": clean(file.name)})
            form.add_field("file", file.content, filename=clean(file.name))
            return self._http(
                "POST", "/open-apis/im/v1/files", headers=_bearer(token), data=form, timeout=TRANSFER_TIMEOUT
            )

        return required((await self._with_token(request)).data.file_key, "file_key")

    async def fetch(self, attachment: Attachment, limit: int) -> File:
        async def request(token: str) -> File:
            url = f"{self._settings.api_url}/open-apis/im/v1/messages/{attachment.reference}"
            response = await download(self.session, url, limit, headers=_bearer(token))
            if response.status != 200:
                _read(response)
            return as_file(attachment, response, limit)

        with fetching(attachment, limit):
            return await self._tokens.use(request, stale=_is_stale)

    async def socket_endpoint(self) -> FeishuAnswer:
        body = {"AppID": self._settings.app_id, "AppSecret": self._settings.app_secret.get_secret_value()}
        return _read(await self._http("POST", "/callback/ws/endpoint", json=body))

    async def close(self) -> None:
        await self.session.close()

    async def _fetch_token(self) -> tuple[str, float]:
        body = {"app_id": self._settings.app_id, "app_secret": self._settings.app_secret.get_secret_value()}
        try:
            answer = _read(await self._http("POST", "/open-apis/auth/v3/tenant_access_token/internal", json=body))
        except SendError as error:
            if error.fate == "never_sent":
                raise
            blamed = "`app_id` or `app_secret` is refused" if isinstance(error, FeishuError) else "Feishu gave no token"
            raise SendError("refused", f"{blamed} ({error})") from None
        return required(answer.tenant_access_token, "tenant_access_token"), answer.expire

    async def _with_token(self, request: Callable[[str], Awaitable[PlatformResponse]]) -> FeishuAnswer:
        async def attempt(token: str) -> FeishuAnswer:
            return _read(await request(token))

        return await self._tokens.use(attempt, stale=_is_stale)

    async def _http(self, method: str, path: str, **options: Any) -> PlatformResponse:
        return await self.session.fetch(method, self._settings.api_url + path, repeatable=True, **options)


def _bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def _load_sdk() -> "Sdk":
    from reachbot_channels.feishu.sdk import Sdk

    return Sdk()


def _is_stale(error: SendError) -> bool:
    return isinstance(error, FeishuError) and error.code in _BAD_TOKEN


def _read(response: PlatformResponse) -> FeishuAnswer:
    return _read_as(FeishuAnswer, response)


def _read_as(shape: type[A], response: PlatformResponse) -> A:
    status, headers, body = response
    wait = headers.get("x-ogw-ratelimit-reset") or headers.get("retry-after")
    try:
        answer = shape.parse(body)
    except ValueError:
        raise status_error(status, retry_after=wait, repeatable=True) from None
    if answer.code == _TOO_LARGE:
        raise FileTooLargeError
    if answer.code:
        raise FeishuError(answer.code, answer.msg or "", status, seconds_to_wait(wait))
    return answer
