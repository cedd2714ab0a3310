"""The calls that go through lark-oapi. Importing it takes seconds and each call blocks, so both belong in a thread."""

import io
from collections.abc import Callable
from typing import Any, TypeAlias

import lark_oapi as lark
from lark_oapi.api.im import v1 as im
from lark_oapi.core.exception import UnmarshalException

from reachbot import File, SendError

RawAnswer: TypeAlias = tuple[int, dict[str, str], bytes]
"""The status, headers and body."""


class Sdk:
    def __init__(self, app_id: str, api_url: str) -> None:
        # With no secret it cannot fetch a token, and so never touches its cache, which every app in the process shares.
        self._im = lark.Client.builder().app_id(app_id).enable_set_token(True).domain(api_url).timeout(30).build().im.v1

    def create(self, token: str, chat_id: str, kind: str, content: str, uuid: str) -> RawAnswer:
        body = im.CreateMessageRequestBody.builder().receive_id(chat_id).msg_type(kind).content(content).uuid(uuid)
        request = im.CreateMessageRequest.builder().receive_id_type("open_id" if chat_id[:3] == "ou_" else "chat_id")
        return _call(self._im.message.create, request, body, token)

    def reply(self, token: str, message_id: str, kind: str, content: str, uuid: str, *, in_thread: bool) -> RawAnswer:
        body = im.ReplyMessageRequestBody.builder().msg_type(kind).content(content).uuid(uuid)
        request = im.ReplyMessageRequest.builder().message_id(message_id)
        return _call(self._im.message.reply, request, body.reply_in_thread(in_thread), token)

    def patch(self, token: str, message_id: str, content: str) -> RawAnswer:
        body = im.PatchMessageRequestBody.builder().content(content)
        return _call(self._im.message.patch, im.PatchMessageRequest.builder().message_id(message_id), body, token)

    def react(self, token: str, message_id: str, emoji: str) -> RawAnswer:
        body = im.CreateMessageReactionRequestBody.builder().reaction_type(im.Emoji.builder().emoji_type(emoji).build())
        request = im.CreateMessageReactionRequest.builder().message_id(message_id)
        return _call(self._im.message_reaction.create, request, body, token)

    def upload(self, token: str, file: File) -> RawAnswer:
        body = im.CreateFileRequestBody.builder().file_type("stream").file_name(file.name)
        part = (file.name, io.BytesIO(file.content))
        return _call(self._im.file.create, im.CreateFileRequest.builder(), body.file(part), token)


def _call(method: Callable[[Any, Any], Any], request: Any, body: Any, token: str) -> RawAnswer:
    option = lark.RequestOption.builder().tenant_access_token(token).build()
    try:
        raw = method(request.request_body(body.build()).build(), option).raw
    except (ValueError, AttributeError, UnmarshalException):
        # Such as a gateway's error page. The SDK drops the status when it cannot read the body.
        raise SendError("never_sent", "the answer was not Feishu's JSON") from None
    return raw.status_code, raw.headers, raw.content
