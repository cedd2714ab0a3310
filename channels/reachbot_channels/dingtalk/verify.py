"""What to believe of a frame. The bot opens the connection itself, so the frame's origin needs no proof."""

import time
from urllib.parse import urlsplit

from reachbot import Chat
from reachbot_channels.dingtalk.settings import OLD_API_URL


def is_outsider(corp_id: str | None, own_corp_id: str | None) -> bool:
    """Staff ids are unique within one company only, so an outsider's may be a colleague's too."""
    return bool(corp_id and own_corp_id and corp_id != own_corp_id)


def reply_url(chat: Chat, base_url: str) -> str | None:
    """The chat's session webhook, if it is still good and leads to DingTalk."""
    if int(chat.route.get("expires", 2**63)) <= time.time() * 1000:
        return None
    try:
        parts = urlsplit(chat.route.get("webhook", ""))
    except ValueError:
        return None
    if parts.netloc not in (urlsplit(OLD_API_URL).netloc, urlsplit(base_url).netloc):
        return None
    return f"{base_url}/{parts.path.lstrip('/')}?{parts.query}"
