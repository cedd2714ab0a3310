"""Getting a file ready for an upload."""

import re

import aiohttp

from reachbot import File, SendError
from reachbot_channels._common.markdown import clean

TRANSFER_TIMEOUT = aiohttp.ClientTimeout(total=120, connect=5)


def check_size(file: File, *, megabytes: int, least_bytes: int = 1) -> None:
    if len(file.content) < least_bytes:
        raise SendError("bad_content", f"the platform takes no file of {len(file.content)} bytes")
    if len(file.content) > megabytes * 2**20:
        raise SendError("bad_content", f"the platform takes files of up to {megabytes} MB")


def header_name(file: File) -> str:
    """For a platform that shows a name as its header has it, so that it cannot be percent-encoded."""
    return clean(re.sub(r'["\\\x00-\x1f\x7f]', "_", file.name))
