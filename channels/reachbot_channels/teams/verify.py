"""Proving that a request comes from Teams, for this bot."""

import asyncio
import time
from typing import Any

from joserfc import jws, jwt
from joserfc.errors import JoseError
from joserfc.jwk import RSAKey
from pydantic import OnErrorOmit

from reachbot import ChannelHost, SendError, UnavailableError
from reachbot_channels._common.http import LazySession
from reachbot_channels._common.payloads import Payload, parse_json
from reachbot_channels.teams.settings import TeamsSettings

CHANNEL_ID = "msteams"

_ISSUER = "https://api.botframework.com"
_CLOCK_SKEW = 300
_KEYS_LAST, _BETWEEN_FETCHES, _AFTER_A_FAILURE, _FETCH_SECONDS = 86400, 300, 5, 5
# Microsoft adds headers of its own, which the default registry refuses.
_REGISTRY = jws.JWSRegistry(algorithms=["RS256"], strict_check_header=False)


class UnverifiedError(Exception):
    """Its text says why, and quotes nothing of the request."""

    def __init__(self, reason: str, status: int = 401) -> None:
        super().__init__(reason)
        self.status = status


class _OpenIdDocument(Payload):
    jwks_uri: str


class _SigningKey(Payload):
    kid: str
    n: str
    e: str
    endorsements: list[str] = []


class _SigningKeys(Payload):
    keys: list[OnErrorOmit[_SigningKey]]


class TokenVerifier:
    """Checks the Bot Framework's tokens against its published keys, which it keeps for a day."""

    def __init__(self, settings: TeamsSettings, host: ChannelHost) -> None:
        self._settings = settings
        self._host = host
        self._session = LazySession(settings.metadata_url)
        self._lock = asyncio.Lock()
        self._keys: dict[str, _SigningKey] = {}
        self._stale_at = self._next_fetch = 0.0
        self._failed = False
        self.clock = time.monotonic

    async def signed_service_url(self, authorization: str) -> str:
        """The service URL that a good token vouches for. Raises `UnverifiedError` and `UnavailableError`."""
        scheme, _, token = authorization.partition(" ")
        try:
            kid = jws.extract_compact(token.encode(), registry=_REGISTRY).headers().get("kid")
        except (JoseError, ValueError, TypeError, AttributeError):
            kid = None
        if scheme.lower() != "bearer" or not isinstance(kid, str):
            raise UnverifiedError("it has no token")
        key = await self._key(kid)
        claims = self._claims(token, key)
        if CHANNEL_ID not in key.endorsements:
            raise UnverifiedError("its key is not endorsed for Teams", 403)
        return str(claims["serviceurl"])

    async def fetch_keys(self) -> None:
        """Raises `SendError`."""
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                document = _OpenIdDocument.model_validate(await self._get(self._settings.metadata_url))
                keys = _SigningKeys.model_validate(await self._get(document.jwks_uri)).keys
        except TimeoutError:
            raise SendError("never_sent", "no answer in time") from None
        except ValueError:
            keys = []
        if not keys:
            raise SendError("never_sent", "the answer names no keys")
        self._keys, self._stale_at = {key.kid: key for key in keys}, self.clock() + _KEYS_LAST

    async def refresh(self) -> bool:
        """Whether there are keys. Anyone can name a new one, so fetches are minutes apart. A failure drops none."""
        async with self._lock:
            if self.clock() < self._next_fetch:
                return bool(self._keys)
            try:
                await self.fetch_keys()
            except SendError as error:
                self._failed, self._next_fetch = True, self.clock() + _AFTER_A_FAILURE
                if not self._keys:
                    self._host.report(f"Teams' signing keys cannot be fetched from `metadata_url` ({error})")
            else:
                self._failed, self._next_fetch = False, self.clock() + _BETWEEN_FETCHES
                self._host.report(None)
            return bool(self._keys)

    async def close(self) -> None:
        await self._session.close()

    async def _key(self, kid: str) -> _SigningKey:
        if kid not in self._keys or self.clock() >= self._stale_at:
            await self.refresh()
        if kid in self._keys:
            return self._keys[kid]
        if self._failed:
            raise UnavailableError("Teams' signing keys cannot be fetched")
        raise UnverifiedError("its key is not one of the Bot Framework's")

    def _claims(self, token: str, key: _SigningKey) -> dict[str, Any]:
        app = self._settings.app_id
        wanted = jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW,
            iss={"essential": True, "value": _ISSUER},
            aud={"essential": True, "values": [app, f"api://{app}", f"api://botid-{app}"]},
            exp={"essential": True},
            serviceurl={"essential": True},
        )
        try:
            public = RSAKey.import_key({"kty": "RSA", "n": key.n, "e": key.e})
            claims = jwt.decode(token, public, registry=_REGISTRY).claims
        except (JoseError, ValueError, TypeError):
            raise UnverifiedError("its signature is wrong") from None
        try:
            wanted.validate(claims)
        except JoseError:
            raise UnverifiedError("its token has expired, or is not the Bot Framework's for this `app_id`") from None
        return claims

    async def _get(self, url: str) -> dict[str, Any]:
        response = await self._session.fetch("GET", url, repeatable=True)
        if response.status != 200:
            raise response.unexplained(repeatable=True)
        return parse_json(response.body)
