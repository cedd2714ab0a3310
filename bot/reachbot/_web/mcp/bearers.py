"""Whose request it is: the holder of a personal token, or of an access token from the company's identity provider."""

import asyncio
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from aiohttp import web

from reachbot._config.web import Oidc
from reachbot._observe.logs import security_log
from reachbot._turn.assistant import Assistant
from reachbot._turn.personal import access_tokens
from reachbot._turn.personal.login_tokens import web_channel
from reachbot._types.people import Person
from reachbot._web.errors import RETRY_SOON, HttpError
from reachbot._web.pages.signin import person_named
from reachbot._web.pages.visit import PageError, Visit

_KEYS_LIFE = 60.0
"""A provider's new key counts within this time, and strangers cannot make the bot ask for its keys more often."""
_FAILURE_LIFE = 5.0


@dataclass(frozen=True, slots=True)
class _PublishedKeys:
    until: float
    issuer: str = ""
    keys: dict[str, Any] | None = None
    """None if the provider did not answer."""


class Bearers:
    """Looks the person up on every request. Only the providers' public keys are kept."""

    def __init__(self) -> None:
        self._published: dict[str, _PublishedKeys] = {}
        self._fetching: dict[str, asyncio.Lock] = {}

    async def person(self, request: web.Request, assistant: Assistant, token: str, audience: str) -> Person | None:
        oidc = web_channel(assistant)[1].oidc
        if token.startswith(access_tokens.PREFIX):
            return await access_tokens.holder(assistant, token)
        if not oidc or token.count(".") != 2:
            return None
        published = await self._keys(oidc, assistant.clock())
        if published.keys is None:
            raise HttpError(503, "unavailable", "The identity provider did not answer.", RETRY_SOON)
        from reachbot._web.pages.oidc import access_token_names

        try:
            name, email = access_token_names(oidc, token, published.keys, issuer=published.issuer, audience=audience)
            person, _ = person_named(Visit(request, assistant), oidc, name, email)
        except ValueError as error:
            security_log.warning("an access token for {} is not valid: {}", assistant.name, error)
            return None
        except PageError:
            return None
        # Someone who is not listed has no chat to which a card could go.
        return assistant.directory.people.get(person.id)

    async def _keys(self, oidc: Oidc, now: float) -> _PublishedKeys:
        async with self._fetching.setdefault(oidc.issuer, asyncio.Lock()):
            if (known := self._published.get(oidc.issuer)) and now < known.until:
                return known
            await asyncio.to_thread(import_module, "reachbot._web.pages.oidc")  # authlib is slow to import.
            from reachbot._web.pages.oidc import published_keys

            try:
                known = _PublishedKeys(now + _KEYS_LIFE, *await published_keys(oidc))
            except PageError:
                known = _PublishedKeys(now + _FAILURE_LIFE)
            self._published[oidc.issuer] = known
            return known
