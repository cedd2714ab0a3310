"""The calls that go through lark-oapi. Importing it takes seconds and each call blocks, so both belong in a thread."""

from typing import Any

import lark_oapi as lark
from lark_oapi.api.im import v1 as im

from reachbot import SendError
from reachbot_channels._common.http import Response

_JSON = "application/json; charset=utf-8"


class Sdk:
    def __init__(self, app_id: str, api_url: str) -> None:
        # With no secret it cannot fetch a token, and so never touches its cache, which every app in the process shares.
        self._client = lark.Client.builder().app_id(app_id).enable_set_token(True).domain(api_url).timeout(30).build()

    def create(self, token: str, chat_id: str, kind: str, content: str, uuid: str) -> Response:
        body = im.CreateMessageRequestBody.builder().receive_id(chat_id).msg_type(kind).content(content).uuid(uuid)
        request = im.CreateMessageRequest.builder().receive_id_type("open_id" if chat_id[:3] == "ou_" else "chat_id")
        return self._call(request, body, token)

    def reply(self, token: str, message_id: str, kind: str, content: str, uuid: str, *, in_thread: bool) -> Response:
        body = im.ReplyMessageRequestBody.builder().msg_type(kind).content(content).uuid(uuid)
        request = im.ReplyMessageRequest.builder().message_id(message_id)
        return self._call(request, body.reply_in_thread(in_thread), token)

    def patch(self, token: str, message_id: str, content: str) -> Response:
        body = im.PatchMessageRequestBody.builder().content(content)
        return self._call(im.PatchMessageRequest.builder().message_id(message_id), body, token)

    def react(self, token: str, message_id: str, emoji: str) -> Response:
        body = im.CreateMessageReactionRequestBody.builder().reaction_type(im.Emoji.builder().emoji_type(emoji).build())
        return self._call(im.CreateMessageReactionRequest.builder().message_id(message_id), body, token)

    def _call(self, request: Any, body: Any, token: str) -> Response:
        """By `Client.request`, as the method of each call drops the status of an answer that it cannot read."""
        option = lark.RequestOption.builder().tenant_access_token(token).headers({"Content-Type": _JSON}).build()
        try:
            raw = self._client.request(request.request_body(body.build()).build(), option).raw
        except (ValueError, AttributeError):
            raise SendError("never_sent", "the answer was not Feishu's JSON") from None
        return Response(raw.status_code, {name.lower(): value for name, value in raw.headers.items()}, raw.content)
