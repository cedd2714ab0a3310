"""The Bot Framework's connector API, with every failure as a `SendError`."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from reachbot import SendError
from reachbot_channels._common.failures import required
from reachbot_channels._common.http import LazySession, PlatformResponse
from reachbot_channels._common.payloads import Json, parse_json, to_json
from reachbot_channels._common.tokens import TokenCache
from reachbot_channels.teams.settings import TeamsSettings

T = TypeVar("T")

_SCOPE = "https://api.botframework.com/.default"
_NOT_TAKEN = (412, 503)
_CODE = re.compile(rb'(?:"code|subCode)\\?"\s*:\s*\\?"(\w{1,60})')
_LOGIN_FAULTS = {
    "AADSTS7000215": "`app_secret` is wrong: copy the secret's value, not its ID",
    "AADSTS7000222": "`app_secret` has expired",
    "AADSTS700016": "the tenant has no app with this `app_id`",
    "AADSTS90002": "there is no tenant with this `tenant_id`",
}


class ChatAddress(NamedTuple):
    service_url: str
    id: str
    """In a channel, it ends in the thread's."""


class TokenRefusedError(SendError):
    def __init__(self, reason: str = "HTTP 401") -> None:
        super().__init__("refused", reason)


class TeamsApi:
    def __init__(self, settings: TeamsSettings) -> None:
        self._settings = settings
        self.session = LazySession(settings.api_url)
        self._login = LazySession(settings.login_url)
        self.tokens = TokenCache(self._log_in)

    async def send(self, to: ChatAddress, activity: Json) -> str:
        """The new message's id, if Teams gives one."""
        sent = await self._call("POST", to.service_url, (to.id, "activities"), activity, repeatable=False)
        return str(sent.get("id") or "")

    async def update(self, where: ChatAddress, message_id: str, activity: Json) -> None:
        await self._call("PUT", where.service_url, (where.id, "activities", message_id), activity | {"id": message_id})

    async def delete(self, where: ChatAddress, message_id: str) -> None:
        await self._call("DELETE", where.service_url, (where.id, "activities", message_id))

    async def member(self, where: ChatAddress, user: str) -> Json:
        return await self._call("GET", where.service_url, (where.id.partition(";")[0], "members", user))

    async def personal_chat(self, service_url: str, user: str) -> str:
        """Asking again gives the same chat."""
        tenant = self._settings.tenant_id
        people = {"bot": {"id": f"28:{self._settings.app_id}"}, "members": [{"id": user}], "isGroup": False}
        wanted = people | {"tenantId": tenant, "channelData": {"tenant": {"id": tenant}}}
        return required((await self._call("POST", service_url, (), wanted)).get("id"), "id")

    async def with_token(self, request: Callable[[dict[str, str]], Awaitable[T]]) -> T:
        """`request` takes the headers, and is made once more if it raises `TokenRefusedError`."""
        return await self.tokens.use(
            lambda token: request({"Authorization": f"Bearer {token}"}),
            stale=lambda error: isinstance(error, TokenRefusedError),
        )

    async def close(self) -> None:
        await self.session.close()
        await self._login.close()

    async def _call(
        self, method: str, service_url: str, path: tuple[str, ...], body: Json | None = None, *, repeatable: bool = True
    ) -> Json:
        url = "/".join([f"{service_url}/v3/conversations", *(quote(part, safe="") for part in path)])
        data = to_json(body).encode() if body else None

        async def request(headers: dict[str, str]) -> Json:
            headers |= {"Content-Type": "application/json"}
            response = await self.session.fetch(method, url, repeatable=repeatable, headers=headers, data=data)
            if not 200 <= response.status < 300:
                raise _failure(response, repeatable)
            try:
                return parse_json(response.body or b"{}")
            except ValueError:
                raise response.unexplained(repeatable=repeatable) from None

        return await self.with_token(request)

    async def _log_in(self) -> tuple[str, float]:
        settings = self._settings
        form = {"grant_type": "client_credentials", "scope": _SCOPE, "client_id": settings.app_id}
        form["client_secret"] = settings.app_secret.get_secret_value()
        url = f"{settings.login_url}/{settings.tenant_id}/oauth2/v2.0/token"
        response = await self._login.fetch("POST", url, repeatable=True, data=form)
        if response.status in (400, 401):
            code = found[0].decode() if (found := re.search(rb"AADSTS\d+", response.body)) else response.status
            cause = _LOGIN_FAULTS.get(str(code), "check `app_id`, `app_secret` and `tenant_id`")
            raise SendError("refused", f"Entra gave the bot no token ({code}): {cause}")
        if response.status == 200:
            with suppress(ValueError, TypeError):
                granted = parse_json(response.body)
                return required(granted.get("access_token"), "access_token"), float(granted.get("expires_in", 3600))
        raise response.unexplained(repeatable=True)


def _failure(response: PlatformResponse, repeatable: bool) -> SendError:
    error = response.unexplained(repeatable=repeatable)
    reason = " ".join([str(error), *(code.decode() for code in _CODE.findall(response.body)[:2])])
    if response.status == 401:
        return TokenRefusedError(reason)
    return SendError(
        "never_sent" if response.status in _NOT_TAKEN else error.fate, reason, retry_after=error.retry_after
    )
