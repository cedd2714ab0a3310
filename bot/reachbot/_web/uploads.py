"""Takes a file from the body of a request, for the API and the web chat."""

import mimetypes
import re

from aiohttp import web

from reachbot._turn.client import InboxClient
from reachbot._types.defaults import LARGEST_FILE
from reachbot._types.messages import File

LONGEST_NAME = 255
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,60}/[\w.+-]{1,100}", re.ASCII)
_SAYS_NOTHING = ("application/octet-stream", "application/x-www-form-urlencoded")


class UploadError(Exception):
    def __init__(self, status: int, code: str) -> None:
        """The phrase `web.error_<code>` explains it."""
        super().__init__(code)
        self.status, self.code = status, code


async def receive_upload(request: web.Request, client: InboxClient) -> str:
    """Keep the body as a file of this person's, and return its id."""
    name = re.split(r"[/\\]", request.query.get("name", ""))[-1].strip()
    name = "".join(each if each.isprintable() else " " for each in name)
    if not 0 < len(name.strip()) <= LONGEST_NAME:
        raise UploadError(400, "file_name")
    if request.content_type == "multipart/form-data":
        raise UploadError(400, "file_in_form")
    if (request.content_length or 0) > LARGEST_FILE:
        raise UploadError(413, "file_too_large")
    workspace = client.workspace
    rate, person = workspace.config.limits.messages_per_user, workspace.directory.identify(client.origin)
    if await workspace.store.count(f"uploads/{person.id}", 1, window=rate.seconds) > rate.count:
        raise UploadError(429, "too_many_files")
    content = bytearray()
    async for chunk in request.content.iter_any():
        content += chunk
        if len(content) > LARGEST_FILE:
            raise UploadError(413, "file_too_large")
    if not content:
        raise UploadError(400, "file_empty")
    return await client.upload(File(name=name, media_type=_media_type(request, name), content=bytes(content)))


def _media_type(request: web.Request, name: str) -> str:
    if request.content_type not in _SAYS_NOTHING and _MEDIA_TYPE.fullmatch(request.content_type):
        return request.content_type
    return mimetypes.guess_type(name)[0] or _SAYS_NOTHING[0]
