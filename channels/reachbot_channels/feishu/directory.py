"""What Feishu knows about the app and its groups, and its events leave out."""

import asyncio
import time
from urllib.parse import quote

from loguru import logger

from reachbot import ChannelHost, SendError
from reachbot_channels._common.failures import warn_of_scope
from reachbot_channels._common.http import describe
from reachbot_channels.feishu.api import MISSING_SCOPE, FeishuApi, FeishuError
from reachbot_channels.feishu.parse import Stored

_GROUPS_KEPT, _GROUP_SECONDS = 1000, 600
_EXTERNAL = (232010, 232033)  # The group belongs to another company; the app may not read external groups.
# What each scope is for, and the older or broader ones that also serve.
_SCOPES = {
    "im:message:send_as_bot": ("to answer", "im:message"),
    "im:message.p2p_msg:readonly": ("to hear direct messages", "im:message.p2p_msg"),
    "im:message.group_at_msg:readonly": ("to hear groups", "im:message.group_at_msg", "im:message.group_msg"),
    "im:chat:read": ("to tell internal groups from external ones", "im:chat:readonly", "im:chat"),
    "im:resource": ("to send files", "im:resource:upload"),
}
_READ_SCOPES = ("im:message:readonly", "im:message")
_QUOTE_SECONDS = 2


class FeishuDirectory:
    def __init__(self, api: FeishuApi, host: ChannelHost) -> None:
        self._api = api
        self._host = host
        self._bot: str | None = None
        self._groups: dict[str, tuple[bool, float]] = {}
        self._lacks_scope = False

    async def bot_id(self) -> str:
        if self._bot is None:
            bot = (await self._api.get("/open-apis/bot/v3/info")).bot
            if not (bot and bot.open_id):
                raise SendError("refused", "the app has no bot: add the Bot feature and publish a version")
            self._bot = bot.open_id
        return self._bot

    async def is_external(self, chat_id: str) -> bool:
        known, good_until = self._groups.get(chat_id, (None, 0))
        if known is not None and time.monotonic() < good_until:
            return known
        try:
            external = bool((await self._api.get(f"/open-apis/im/v1/chats/{quote(chat_id, safe='')}")).data.external)
        except SendError as error:
            code = error.code if isinstance(error, FeishuError) else None
            if code == MISSING_SCOPE:
                self._lacks_scope = True
                self._host.report("without the scope im:chat:read, every group counts as shared with another company")
            if code == MISSING_SCOPE or code in _EXTERNAL:
                return True
            if error.fate == "never_sent" and known is None:
                raise
            return bool(known)
        if self._lacks_scope:
            self._lacks_scope = False
            self._host.report(None)
        if len(self._groups) >= _GROUPS_KEPT:
            del self._groups[next(iter(self._groups))]
        self._groups[chat_id] = external, time.monotonic() + _GROUP_SECONDS
        return external

    async def stored(self, message_id: str) -> list[Stored]:
        """Empty if Feishu does not give it, as the message that quotes it must still be answered."""
        path = f"/open-apis/im/v1/messages/{quote(message_id, safe='')}?card_msg_content_type=user_card_content"
        try:
            async with asyncio.timeout(_QUOTE_SECONDS):
                return (await self._api.get(path)).data.items
        except (SendError, TimeoutError) as error:
            logger.warning("Feishu did not give a quoted message: {}", describe(error))
            return []

    async def missing_scopes(self) -> list[str]:
        try:
            scopes = (await self._api.get("/open-apis/application/v6/scopes")).data.scopes
        except SendError as error:
            if error.fate == "never_sent":
                raise
            scopes = None
        if scopes is None:
            return []  # Feishu would not list them, which is no fault of the app.
        granted = {scope.scope_name for scope in scopes if scope.grant_status == 1}
        if granted.isdisjoint(_READ_SCOPES):
            warn_of_scope("Feishu", _READ_SCOPES[0], "the bot cannot open the files or the quotes that people send")
        return [
            f"the app needs the scope {name} {purpose}"
            for name, (purpose, *others) in _SCOPES.items()
            if granted.isdisjoint([name, *others])
        ]
