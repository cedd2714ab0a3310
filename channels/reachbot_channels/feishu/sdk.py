"""The requests that lark-oapi builds. Importing it takes seconds, so that belongs in a thread.

They are sent on the channel's own connections, as the SDK's client takes no session or TLS context. Its plain calls
ignore `SSL_CERT_FILE`, so that sends would fail where the check passes, and its async ones set up TLS anew each time.
"""

from typing import Any, NamedTuple
from urllib.parse import quote

import lark_oapi as lark
from lark_oapi.api.im import v1 as im


class SdkRequest(NamedTuple):
    method: str
    path: str
    query: list[tuple[str, str]]
    body: bytes


class Sdk:
    def create(self, chat_id: str, kind: str, content: str, uuid: str) -> SdkRequest:
        body = im.CreateMessageRequestBody.builder().receive_id(chat_id).msg_type(kind).content(content).uuid(uuid)
        request = im.CreateMessageRequest.builder().receive_id_type("open_id" if chat_id[:3] == "ou_" else "chat_id")
        return _built(request, body)

    def reply(self, message_id: str, kind: str, content: str, uuid: str, *, in_thread: bool) -> SdkRequest:
        body = im.ReplyMessageRequestBody.builder().msg_type(kind).content(content).uuid(uuid)
        return _built(im.ReplyMessageRequest.builder().message_id(message_id), body.reply_in_thread(in_thread))

    def patch(self, message_id: str, content: str) -> SdkRequest:
        body = im.PatchMessageRequestBody.builder().content(content)
        return _built(im.PatchMessageRequest.builder().message_id(message_id), body)

    def react(self, message_id: str, emoji: str) -> SdkRequest:
        body = im.CreateMessageReactionRequestBody.builder().reaction_type(im.Emoji.builder().emoji_type(emoji).build())
        return _built(im.CreateMessageReactionRequest.builder().message_id(message_id), body)


def _built(builder: Any, body: Any) -> SdkRequest:
    request = builder.request_body(body.build()).build()
    path = request.uri
    for name, value in request.paths.items():
        path = path.replace(f":{name}", quote(value, safe=""))
    return SdkRequest(request.http_method.name, path, request.queries, lark.JSON.marshal(request.body).encode())
