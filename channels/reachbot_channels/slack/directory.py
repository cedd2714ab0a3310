"""What Slack knows about the bot and its people, and its events leave out."""

import asyncio
import hashlib
import re
import time
from contextlib import suppress

from loguru import logger
from pydantic import SecretStr

from reachbot import ChannelHost, SendError, UnavailableError
from reachbot_channels._common.http import describe
from reachbot_channels._common.ordering import Lines
from reachbot_channels.slack.api import WebApi
from reachbot_channels.slack.payloads import Installation, UserInfo

GUEST_SCOPE = "users:read"

_IDENTIFY_SECONDS, _LOOKUP_SECONDS = 2, 1.5  # Slack waits 3, but a late acknowledgement only costs a repeat.
_YEAR = 365 * 86400
_PEOPLE_KEPT, _PERSON_SECONDS, _AFTER_FAILURE = 20_000, 900, 2


class SlackDirectory:
    def __init__(self, api: WebApi, host: ChannelHost, token: SecretStr) -> None:
        self._api = api
        self._host = host
        self._key = f"installation:{hashlib.sha256(token.get_secret_value().encode()).hexdigest()[:16]}"
        self.known: Installation | None = None
        """Whose bot the token is, once Slack has said so to this process or an earlier one."""
        self._asking = asyncio.Lock()
        self._lines = Lines()
        self._guests: dict[str, tuple[bool, float]] = {}
        self._emails: dict[str, str | None] = {}

    async def ask(self) -> Installation:
        """Raises `SendError`."""
        answer = await self._api.call("auth.test", repeatable=True)
        scopes = answer.headers.get("X-OAuth-Scopes")
        try:
            bot = Installation.model_validate(answer.data)
        except ValueError:
            raise SendError("never_sent", "auth.test: the answer is malformed") from None
        self.known = bot.model_copy(update={"scopes": None if scopes is None else re.split(r"[,\s]+", scopes)})
        return self.known

    async def learn(self) -> None:
        """Ask, and keep the answer for later starts. Raises `SendError`."""
        bot = await self.ask()
        with suppress(UnavailableError):
            await self._host.remember(self._key, bot.model_dump_json(), seconds=_YEAR)

    async def installation(self) -> Installation:
        """Raises `UnavailableError` while members cannot be told from outsiders, so that the message comes again."""
        try:
            async with asyncio.timeout(_IDENTIFY_SECONDS), self._asking:
                if self.known is None and (stored := await self._host.recall(self._key)):
                    self.known = self.known or Installation.parse(stored)
                return self.known or await self.ask()
        except (SendError, TimeoutError) as error:
            raise UnavailableError(f"Slack has not said whose bot this is ({describe(error)})") from None

    async def is_guest(self, account: str) -> bool:
        """Without the scope nobody is. While Slack does not answer, its last word stands, or else they may be one."""
        if not (self.known and GUEST_SCOPE in (self.known.scopes or ())):
            return False
        async with self._lines.of(account):
            guest, good_until = self._guests.get(account, (True, 0))
            if time.monotonic() < good_until:
                return guest
            try:
                async with asyncio.timeout(_LOOKUP_SECONDS):
                    guest, seconds = await self._look_up(account), _PERSON_SECONDS
            except (SendError, TimeoutError, ValueError) as error:
                logger.warning("Slack did not say whether {} is a guest: {}", account, describe(error))
                seconds = _AFTER_FAILURE
            self._guests.pop(account, None)
            if len(self._guests) >= _PEOPLE_KEPT:
                del self._guests[oldest := next(iter(self._guests))]
                self._emails.pop(oldest, None)
            self._guests[account] = guest, time.monotonic() + seconds
            return guest

    async def email(self, account: str) -> str | None:
        """It comes with the answer to whether they are a guest."""
        return None if await self.is_guest(account) else self._emails.get(account)

    def was_guest(self, account: str) -> bool:
        """For a click, which cannot wait."""
        return self._guests.get(account, (False, 0))[0]

    async def _look_up(self, account: str) -> bool:
        try:
            answer = await self._api.call("users.info", repeatable=True, data={"user": account})
        except SendError as error:
            if error.fate == "never_sent":
                raise
            if str(error).endswith(("user_not_found", "user_not_visible")):
                return True
            logger.warning("Guests count as members, as Slack will not name them: {}", error)
            return False
        user = UserInfo.model_validate(answer.get("user") or {})
        self._emails[account] = user.email
        return bool(user.is_restricted or user.is_ultra_restricted)
