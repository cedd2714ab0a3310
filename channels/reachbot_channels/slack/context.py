"""What a message points at, and its event leaves out: the names behind ids, and the message that began its thread."""

import asyncio
import re
import time

from loguru import logger

from reachbot import Message, SendError
from reachbot_channels._common.http import describe
from reachbot_channels._common.quotes import with_quote
from reachbot_channels.slack import markup
from reachbot_channels.slack.api import WebApi
from reachbot_channels.slack.payloads import Installation, Posted, Profiled, SlackContent, ThreadReplies

CHANNELS_SCOPE = "channels:read"

_HISTORY_SCOPES = {"channels:history", "groups:history"}
_LOOKUP_SECONDS = 1
_MOST_LOOKUPS, _NAMES_KEPT, _NAME_SECONDS = 10, 5000, 900
# People choose their own names, and a sentence must not pass into someone else's request as one.
_NAME = re.compile(r"[\w.'’-]+( [\w.'’-]+){0,2}")


class MessageContext:
    """Lookups that may fail: the message then goes on with ids for names, or with a quote that cannot be read."""

    def __init__(self, api: WebApi) -> None:
        self._api = api
        self._names: dict[str, tuple[str, float]] = {}

    async def names(self, mrkdwn: str, bot: Installation) -> dict[str, str]:
        """By id, for the people and channels that are mentioned without a label."""
        scopes = bot.scopes or ()
        targets = [
            target
            for target in markup.bare_ids(mrkdwn)
            if target != bot.user_id and ("users:read" if target[0] in "UW" else CHANNELS_SCOPE) in scopes
        ][:_MOST_LOOKUPS]
        return dict(zip(targets, await asyncio.gather(*map(self._name, targets)), strict=True))

    async def with_parent(self, message: Message, event: Posted, bot: Installation) -> Message:
        """The first reply in a thread answers the message above it. Later ones go on from the thread itself."""
        readable = not message.chat.group or not _HISTORY_SCOPES.isdisjoint(bot.scopes or ())
        if event.thread_ts in (None, event.ts) or not readable:
            return message
        query = {"channel": event.channel, "ts": event.thread_ts, "latest": event.ts, "limit": "3"}
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                answer = await self._api.call("conversations.replies", repeatable=True, data=query)
            earlier = [post for post in ThreadReplies.model_validate(answer.data).messages if post.ts != event.ts]
        except (SendError, TimeoutError, ValueError) as error:
            logger.warning("Slack did not give the message that a thread answers: {}", describe(error))
            earlier = [SlackContent()]
        if len(earlier) != 1:
            return message
        return with_quote(message, earlier[0].words, () if earlier[0].user == bot.user_id else earlier[0].attached)

    async def _name(self, target: str) -> str:
        name, good_until = self._names.get(target, ("", 0))
        if time.monotonic() < good_until:
            return name
        method, key = ("users.info", "user") if target[0] in "UW" else ("conversations.info", "channel")
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                answer = await self._api.call(method, repeatable=True, data={key: target})
            found = Profiled.model_validate(answer.get(key))
        except (SendError, TimeoutError, ValueError):
            return name
        name = next(filter(_NAME.fullmatch, (found.profile.display_name, found.real_name, found.name)), "")
        if len(self._names) >= _NAMES_KEPT:
            del self._names[next(iter(self._names))]
        self._names[target] = name, time.monotonic() + _NAME_SECONDS
        return name
