"""Feishu's HTTP API: tokens, and what each failure means.

Messages go through the SDK. Uploads go through aiohttp, and so does what an acknowledgement may wait on, so that it
never waits on the SDK's import. Every call is safe to repeat, since Feishu lets a send's `uuid` through only once.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Literal

import aiohttp
from pydantic import Field

from reachbot import File, SendError
from reachbot_channels._common.failures import required
from reachbot_channels._common.files import UPLOAD_TIMEOUT
from reachbot_channels._common.http import LazySession, Response, network_errors, seconds_to_wait, status_error
from reachbot_channels._common.markdown import clean
from reachbot_channels._common.payloads import Payload
from reachbot_channels._common.tokens import TokenCache
from reachbot_channels.feishu.settings import FeishuSettings

if TYPE_CHECKING:
    from reachbot_channels.feishu.sdk import Sdk

_THREADS = 8
_BAD_TOKEN = {99991663, 99991664, 99991665, 99991666, 99991668}
_BUSY = {1, 11232, 11233, 11247, 230020, 230049, 99991400, 1000040343}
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
    external: bool | None = None
    scopes: list[_Scope] | None = None
    url: str | None = Field(None, alias="URL")
    client_config: ClientConfig | None = Field(None, alias="ClientConfig")


class Answer(Payload):
    """The few fields that are read, of all the calls together."""

    code: int
    msg: str | None = None
    tenant_access_token: str | None = Field(None, repr=False)
    expire: float = 0
    bot: _Bot | None = None
    body: _Data | None = Field(None, alias="data")

    @property
    def data(self) -> _Data:
        return self.body or _Data.model_validate({})


class Api:
    def __init__(self, settings: FeishuSettings) -> None:
        self._settings = settings
        self.session = LazySession(settings.api_url)
        self._tokens = TokenCache(self._fetch_token)
        self._threads = ThreadPoolExecutor(_THREADS, "feishu")
        self._sdk: asyncio.Future[Sdk] | None = None

    async def sdk(self) -> "Sdk":
        if self._sdk is None:
            self._sdk = asyncio.get_running_loop().run_in_executor(self._threads, self._load_sdk)
        return await asyncio.shield(self._sdk)

    async def call(self, method: Callable[["Sdk", str], Response]) -> Answer:
        """Run one of the SDK's methods with a token. Raises `SendError`, as do the others."""
        sdk, loop = await self.sdk(), asyncio.get_running_loop()
        return await self._with_token(lambda token: loop.run_in_executor(self._threads, method, sdk, token))

    async def get(self, path: str) -> Answer:
        return await self._with_token(lambda token: self._http("GET", path, headers=_bearer(token)))

    async def upload(self, file: File) -> str:
        def request(token: str) -> Awaitable[Response]:
            form = aiohttp.FormData({"file_type": "stream", "file_name": clean(file.name)})
            form.add_field("file", file.content, filename=clean(file.name))
            return self._http(
                "POST", "/open-apis/im/v1/files", headers=_bearer(token), data=form, timeout=UPLOAD_TIMEOUT
            )

        return required((await self._with_token(request)).data.file_key, "file_key")

    async def socket_endpoint(self) -> Answer:
        body = {"AppID": self._settings.app_id, "AppSecret": self._settings.app_secret.get_secret_value()}
        return await _answer(self._http("POST", "/callback/ws/endpoint", json=body))

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        await self.session.close()

    def _load_sdk(self) -> "Sdk":
        from reachbot_channels.feishu.sdk import Sdk

        return Sdk(self._settings.app_id, self._settings.api_url)

    async def _fetch_token(self) -> tuple[str, float]:
        body = {"app_id": self._settings.app_id, "app_secret": self._settings.app_secret.get_secret_value()}
        try:
            answer = await _answer(self._http("POST", "/open-apis/auth/v3/tenant_access_token/internal", json=body))
        except SendError as error:
            if error.fate == "never_sent":
                raise
            raise SendError("refused", f"`app_id` or `app_secret` is refused ({error})") from None
        return required(answer.tenant_access_token, "tenant_access_token"), answer.expire

    async def _with_token(self, request: Callable[[str], Awaitable[Response]]) -> Answer:
        return await self._tokens.use(
            lambda token: _answer(request(token)),
            stale=lambda error: isinstance(error, FeishuError) and error.code in _BAD_TOKEN,
        )

    async def _http(self, method: str, path: str, **options: Any) -> Response:
        return await self.session.fetch(method, self._settings.api_url + path, repeatable=True, **options)


def _bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


async def _answer(request: Awaitable[Response]) -> Answer:
    with network_errors(repeatable=True):
        status, headers, body = await request
    wait = headers.get("x-ogw-ratelimit-reset") or headers.get("retry-after")
    try:
        answer = Answer.parse(body)
    except ValueError:
        raise status_error(status, retry_after=wait, repeatable=True) from None
    if answer.code:
        raise FeishuError(answer.code, answer.msg or "", status, seconds_to_wait(wait))
    return answer
