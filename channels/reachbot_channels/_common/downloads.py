"""Fetching what a person attached: from the platform's own hosts, and no more of it than the limit."""

import mimetypes
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from string import punctuation
from urllib.parse import quote, unquote

from aiohttp.multipart import content_disposition_filename, parse_content_disposition
from yarl import URL

from reachbot import Attachment, File, SendError
from reachbot_channels._common.files import TRANSFER_TIMEOUT
from reachbot_channels._common.http import LazySession, PlatformResponse, network_errors
from reachbot_channels._common.markdown import clean

PICTURE, RECORDING, VIDEO = "image/*", "audio/*", "video/*"
"""The `media_type` of an attachment whose format shows only in its bytes."""

_MOST_REDIRECTS = 3
_MARGIN = 4096  # Room for padding, or for an error in place of a tiny file. `as_file` applies the exact limit.
_UNKNOWN = "application/octet-stream"
_SIGNATURES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb"OggS": "audio/ogg",
    rb"#!AMR": "audio/amr",
}


class FileTooLargeError(SendError):
    def __init__(self, limit: int | None = None) -> None:
        most = "the platform lets a bot fetch" if limit is None else f"{limit} bytes"
        super().__init__("bad_content", f"the file is larger than {most}")


@contextmanager
def fetching(attachment: Attachment, limit: int) -> Iterator[None]:
    """Around a whole fetch. Only a file that is too large is `bad_content`, and a fetch is safe to repeat."""
    if attachment.size is not None and attachment.size > limit:
        raise FileTooLargeError(limit)
    if not attachment.reference:
        raise SendError("refused", "the platform does not give out this file")
    try:
        yield
    except SendError as error:
        if error.fate == "doubtful":
            error.fate = "never_sent"
        elif error.fate == "bad_content" and not isinstance(error, FileTooLargeError):
            error.fate = "refused"
        raise


async def download(
    session: LazySession, address: str, limit: int, *, hosts: str = "", headers: Mapping[str, str] | None = None
) -> PlatformResponse:
    """Ask only the session's API, and over HTTPS the hosts that the pattern `hosts` matches, whatever redirects."""
    url = URL()
    for _ in range(_MOST_REDIRECTS + 1):
        url = _allowed(url, address, session.api_url, hosts)
        with network_errors(repeatable=True):
            request = session.get().get(url, headers=headers, allow_redirects=False, timeout=TRANSFER_TIMEOUT)
            async with request as response:
                if 300 <= response.status < 400 and (address := response.headers.get("location", "")):
                    continue
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if max(len(body), response.content_length or 0) <= limit + _MARGIN:
                        continue
                    if response.status == 200:
                        raise FileTooLargeError(limit)
                    break
                return PlatformResponse(response.status, response.headers, bytes(body))
    raise SendError("refused", "the file's address redirects too often")


def own_address(address: str, api_url: str, hosts: str) -> URL:
    """For an upload, by the same rule as a download. Raises `SendError`."""
    return _allowed(URL(), address, api_url, hosts)


def body_of(response: PlatformResponse) -> bytes:
    if response.status != 200:
        raise response.unexplained(repeatable=True)
    return response.body


def is_page(response: PlatformResponse, media_type: str) -> bool:
    """Whether the server answered with a document of its own of this type, in place of the file."""
    offered = response.headers.get("content-disposition", "").lower().startswith("attachment")
    return response.headers.get("content-type", "").lower().startswith(media_type) and not offered


def as_file(attachment: Attachment, response: PlatformResponse, limit: int, content: bytes | None = None) -> File:
    """`content` replaces a body that had to be decrypted."""
    content = body_of(response) if content is None else content
    if len(content) > limit:
        raise FileTooLargeError(limit)
    name = clean(re.split(r"[/\\]", attachment.name or _offered_name(response))[-1]).strip(". ")
    stated = "" if attachment.media_type.endswith("*") else attachment.media_type
    sniffed = next((kind for start, kind in _SIGNATURES.items() if re.match(start, content, re.DOTALL)), "")
    served = response.headers.get("content-type", "").partition(";")[0].strip()
    kinds = (stated, sniffed, media_type_of(name), served)
    media_type = next((kind for kind in kinds if kind and kind != _UNKNOWN), _UNKNOWN)
    name = name or "file" + (mimetypes.guess_extension(media_type, strict=False) or "")
    return File(name=name, media_type=media_type, content=content)


def media_type_of(name: str) -> str:
    return mimetypes.guess_type(f"file.{name.rpartition('.')[2]}", strict=False)[0] or ""


def _offered_name(response: PlatformResponse) -> str:
    if not (header := response.headers.get("content-disposition")):
        return ""
    return unquote(content_disposition_filename(parse_content_disposition(header)[1]) or "")


def _allowed(base: URL, address: str, api_url: str, hosts: str) -> URL:
    api = URL(re.sub("^ws", "http", api_url))
    try:
        # Its escapes stay as they are, or its signature would not match.
        url = base.join(URL(quote(address, safe=punctuation), encoded=True))
        if "@" not in url.raw_authority and "\\" not in url.raw_authority and url.raw_host:
            if (url.scheme, url.raw_host, url.port) == (api.scheme, api.raw_host, api.port):
                return url
            if url.scheme in ("http", "https") and url.is_default_port() and re.fullmatch(hosts, url.raw_host):
                return url.with_scheme("https").with_port(None)
    except ValueError:
        pass
    raise SendError("refused", "the file is not on one of the platform's own hosts")
