"""Who people are, and where the bot can write to them. Replicas share what they learn."""

import asyncio
import time
from contextlib import suppress
from typing import Literal

from loguru import logger
from pydantic import BaseModel

from reachbot import ChannelHost, Chat, SendError, UnavailableError
from reachbot_channels._common.failures import store_errors
from reachbot_channels._common.http import describe
from reachbot_channels.teams.activities import Activity, TeamsAccount
from reachbot_channels.teams.api import ChatAddress, TeamsApi
from reachbot_channels.teams.settings import TeamsSettings

THREAD = ";messageid="

_ADDRESSES_LAST, _STANDING_LASTS, _FRESH = 400 * 86400, 86400, 3600
_MOST_MENTIONS, _MOST_NOTED = 10, 10_000


class Standing(BaseModel):
    """What the roster says of a person."""

    account: str
    kind: Literal["member", "guest", "outsider"]
    at: float


class TeamsDirectory:
    def __init__(self, settings: TeamsSettings, api: TeamsApi, host: ChannelHost) -> None:
        self._settings = settings
        self._api = api
        self._host = host
        self._noted: dict[str, tuple[str, float]] = {}

    def origin(self, activity: Activity) -> ChatAddress:
        return ChatAddress(self._settings.service_url(activity.service_url), activity.conversation.id)

    async def conversation(self, chat: Chat) -> ChatAddress:
        """A chat's id is that of a conversation, which has a colon, or a person's object id. Raises `SendError`."""
        with store_errors():
            service_url = chat.route.get("service_url") or await self._host.recall("service_url")
            service_url = service_url or self._settings.api_url
            if ":" in chat.id:
                return ChatAddress(service_url, chat.id + (THREAD + chat.thread if chat.thread else ""))
            account = chat.id.lower()
            if not (personal := await self._host.recall(f"chat:{account}")):
                # An object id works only if the person has the app. Their id in Teams also works through a team.
                user = await self._host.recall(f"user:{account}") or account
                personal = await self._api.personal_chat(service_url, user)
                await self._note(f"chat:{account}", personal)
        return ChatAddress(service_url, personal)

    async def note_addresses(self, activity: Activity) -> None:
        """For messages that the bot starts. They can do without it, so nothing waits long for the store."""
        origin, sender = self.origin(activity), activity.sender
        with suppress(UnavailableError, TimeoutError):
            async with asyncio.timeout(0.5):
                await self._note("service_url", origin.service_url)
                if sender.aad_object_id and activity.is_personal:
                    await self._note(f"chat:{sender.account}", origin.id)
                elif sender.aad_object_id:
                    await self._note(f"user:{sender.account}", sender.id)

    async def standing(self, activity: Activity, user: TeamsAccount, seconds: float) -> Standing | None:
        """An hour old at most or, if Teams does not answer, a day. None if nothing is known."""
        key, known = f"standing:{user.id}", None
        try:
            async with asyncio.timeout(seconds):
                with suppress(UnavailableError):
                    known = Standing.model_validate_json(stored) if (stored := await self._host.recall(key)) else None
                if not known or known.at < time.time() - _FRESH:
                    known = self._read(await self._api.member(self.origin(activity), user.id), user)
                    await self._host.remember(key, known.model_dump_json(), seconds=_STANDING_LASTS)
        except (SendError, TimeoutError, UnavailableError, ValueError) as error:
            if not known:
                logger.warning("Teams did not say who someone is, so they count as no member: {}", describe(error))
        return known

    async def mentioned_accounts(self, activity: Activity, seconds: float) -> dict[str, str]:
        """The object id of each person who is mentioned, by their id in Teams."""
        people = {m.mentioned.id: m.mentioned for m in activity.mentions if m.mentioned.id.startswith("29:")}
        accounts = {user.id: user.account for user in people.values() if user.aad_object_id}
        unknown = [user for user in people.values() if user.id not in accounts][:_MOST_MENTIONS]
        found = await asyncio.gather(*(self.standing(activity, user, seconds) for user in unknown))
        return accounts | {user.id: known.account for user, known in zip(unknown, found, strict=True) if known}

    def _read(self, entry: dict[str, object], user: TeamsAccount) -> Standing:
        listed = TeamsAccount.model_validate({"id": user.id, "aadObjectId": entry.get("objectId"), **entry})
        role, tenants = listed.user_role.lower(), {listed.tenant_id.lower(), user.tenant_id.lower()}
        kind: Literal["member", "guest", "outsider"] = "member"
        if role == "guest" or "#ext#" in listed.user_principal_name.lower():
            kind = "guest"
        elif role not in ("", "user") or tenants - {"", self._settings.tenant_id}:
            kind = "outsider"
        return Standing(account=listed.account, kind=kind, at=time.time())

    async def _note(self, key: str, value: str) -> None:
        noted, at = self._noted.get(key, (None, 0.0))
        if noted != value or at < time.time() - _FRESH:
            await self._host.remember(key, value, seconds=_ADDRESSES_LAST)
            if len(self._noted) >= _MOST_NOTED:
                self._noted.clear()
            self._noted[key] = value, time.time()
