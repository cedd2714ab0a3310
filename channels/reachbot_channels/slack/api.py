"""The Web API through Slack's SDK, with every failure as a `SendError`."""

import json
import logging
from collections.abc import Callable
from typing import Any

from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from reachbot import File, SendError
from reachbot_channels._common.http import LazySession, network_errors, seconds_to_wait, status_error
from reachbot_channels.slack.settings import SlackSettings

_LATER = {
    "org_login_required",
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
}
_MAYBE_POSTED = {"fatal_error", "internal_error"}
_NO_ACCESS = {"account_inactive", "invalid_auth", "token_expired", "token_revoked"}
_BAD_CONTENT = {
    "file_type_not_allowed",
    "file_upload_size_restricted",
    "file_uploads_disabled",
    "file_uploads_except_images_disabled",
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_blocks_too_long",
    "msg_too_long",
    "no_text",
    "storage_limit_reached",
}


def silent_logger() -> logging.Logger:
    """For the SDKs, whose own logs quote messages and payloads."""
    return logging.Logger("slack", logging.CRITICAL)


class WebApi:
    def __init__(self, settings: SlackSettings, report: Callable[[str | None], None]) -> None:
        self._report = report
        self._shut_out = False
        self.session = LazySession(settings.api_url)
        self._client = AsyncWebClient(
            token=settings.bot_token.get_secret_value(),
            base_url=settings.api_url.removesuffix("/api") + "/api/",
            retry_handlers=[],  # The default one posts a message again after a dropped connection.
            logger=silent_logger(),
        )
        self._client.proxy = None  # The SDK ignores NO_PROXY; the session does not.

    async def call(self, method: str, *, repeatable: bool = False, **request: Any) -> AsyncSlackResponse:
        """`request` has the `json`, `data` or `headers` of the call."""
        self._client.session = self.session.get()
        as_bot = "headers" not in request
        try:
            with network_errors(repeatable=repeatable):
                answer = await self._client.api_call(method, **request)
        except SlackApiError as error:
            if as_bot and (code := _code(error.response)) in _NO_ACCESS:
                self.lost_access(code)
            raise _failure(method, error.response, repeatable) from None
        except (AttributeError, UnicodeError):  # How the SDK fails on an answer that is not a JSON object.
            raise status_error(200, repeatable=repeatable) from None
        if as_bot and self._shut_out:
            self._shut_out = False
            self._report(None)
        return answer

    def lost_access(self, sign: str) -> None:
        """The channel counts as down until Slack takes the token again."""
        self._shut_out = True
        self._report(f"Slack no longer takes bot_token ({sign}): reinstall the app, and set the new token")

    async def upload(self, file: File, channel: str, thread: str | None) -> None:
        """Nobody sees the file until the last step, so only that one can be doubtful."""
        if channel.startswith(("U", "W")):  # Messages can be sent to a person's id, but files cannot.
            opened = await self.call("conversations.open", repeatable=True, json={"users": channel})
            channel = opened["channel"]["id"]
        size = {"filename": file.name, "length": str(len(file.content))}
        slot = await self.call("files.getUploadURLExternal", repeatable=True, data=size)
        with network_errors(repeatable=True):
            async with self.session.get().post(slot["upload_url"], data=file.content) as response:
                if response.status != 200:
                    raise status_error(response.status, repeatable=True)
        files = json.dumps([{"id": slot["file_id"], "title": file.name}])
        place = {"channel_id": channel} | ({"thread_ts": thread} if thread else {})
        await self.call("files.completeUploadExternal", data={"files": files, **place})


def _code(response: object) -> str:
    data = response.data if isinstance(response, AsyncSlackResponse) else None
    return code if isinstance(data, dict) and isinstance(code := data.get("error"), str) else ""


def _failure(method: str, response: Any, repeatable: bool) -> SendError:
    if not isinstance(response, AsyncSlackResponse):  # The SDK passes on aiohttp's response if its JSON is broken.
        return status_error(response.status, repeatable=repeatable)
    code, retry_after = _code(response), response.headers.get("Retry-After")
    if not code or (response.status_code != 200 and code not in _LATER):
        return status_error(response.status_code, retry_after=retry_after, repeatable=repeatable)
    reason = f"{method}: {code}"
    if code in _LATER or (repeatable and code in _MAYBE_POSTED):
        return SendError("never_sent", reason, retry_after=seconds_to_wait(retry_after))
    if code in _MAYBE_POSTED:
        return SendError("doubtful", reason)
    return SendError("bad_content" if code in _BAD_CONTENT else "refused", reason)
