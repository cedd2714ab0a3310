"""Credentials at work: fixed ones, and OAuth2 tokens that are kept fresh."""

import asyncio
import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote_plus, urlencode

from loguru import logger
from pydantic import BaseModel, Field, SecretStr, ValidationError
from yarl import URL

from reachbot._config.credentials import Credential, Key
from reachbot._connectors.failures import not_run, quoted
from reachbot._connectors.section import Fixed, Place, Proof, Signer, UnhealthyError
from reachbot._connectors.web import Request, WebClient
from reachbot._observe.secrets import hide
from reachbot._tools.offline import OFFLINE
from reachbot._types.context import BackendError

_FETCH_TIMEOUT = 5.0
_RENEW_AT = 0.8
_RETRY_AFTER = 15.0


def open_signer(credential: Credential, place: Place) -> Signer:
    match credential.type:
        case "oauth2":
            return OAuth2(credential, place)
        case "bearer":
            return Fixed({"Authorization": f"Bearer {_text(credential.token)}"})
        case "basic":
            return Fixed(_basic(credential.username or "", _text(credential.password)))
    key = _text(credential.key)
    return Fixed(query={credential.query: key}) if credential.query else Fixed({credential.header: key})


@dataclass(frozen=True, slots=True)
class TokenSource:
    """A `bearer` or `oauth2` credential for a domain, which may speak another protocol than HTTP."""

    name: str
    credential: Credential

    async def token(self) -> str:
        """Fetched anew each time. Raises `BackendError`."""
        async with AsyncExitStack() as stack:
            place = Place(path=("credentials", self.name), folder=Path(), signers={}, stack=stack)
            proof = await open_signer(self.credential, place).proof()
        return proof.headers["Authorization"].removeprefix("Bearer ")


def token_sources(credentials: Mapping[str, Credential]) -> dict[str, TokenSource]:
    return {name: TokenSource(name, each) for name, each in credentials.items() if each.type in ("bearer", "oauth2")}


class _Grant(BaseModel, defer_build=True):
    access_token: Key
    expires_in: float | None = Field(None, gt=0, allow_inf_nan=False)


class OAuth2:
    """The client credentials grant. However many calls wait for a token, one request fetches it."""

    def __init__(self, credential: Credential, place: Place) -> None:
        self._request = _token_request(credential)
        self._name = place.path[-1]
        url = str(self._request.url)
        self._web = WebClient(place, credential, url, signer=Fixed(), writes=False, connect_timeout=3.0)
        self._proof: Proof | None = None
        self._expires = 0.0
        self._fetching: asyncio.Task[Proof | str] | None = None
        self._renewal = asyncio.get_running_loop().call_later(0, self._fetch)
        if OFFLINE.get():
            self._renewal.cancel()
        place.stack.push_async_callback(self._close)

    async def proof(self) -> Proof:
        if self._proof and time.monotonic() < self._expires:
            return self._proof
        if isinstance(outcome := await asyncio.shield(self._fetch()), str):
            raise not_run("sign_in_failed")
        return outcome

    def renew(self, rejected: Proof) -> bool:
        if rejected is self._proof:
            self._proof = None
        return True

    async def probe(self) -> None:
        if isinstance(outcome := await asyncio.shield(self._fetch()), str):
            raise UnhealthyError(f"no token: {outcome}")

    def _fetch(self) -> asyncio.Task[Proof | str]:
        if not self._fetching or self._fetching.done():
            self._fetching = asyncio.create_task(self._refresh())
        return self._fetching

    async def _refresh(self) -> Proof | str:
        """A proof, or the reason why there is none."""
        asked = time.monotonic()
        try:
            grant = await self._grant()
        except UnhealthyError as error:
            logger.warning("Credential {} got no token: {}", self._name, error)
            self._renew_in(_RETRY_AFTER)
            return str(error)
        hide(token := grant.access_token.get_secret_value())
        life = grant.expires_in or 3600.0
        self._proof, self._expires = Proof({"Authorization": f"Bearer {token}"}, {}), asked + life
        self._renew_in(max(life * _RENEW_AT, 0.5))
        return self._proof

    async def _grant(self) -> _Grant:
        try:
            async with asyncio.timeout(_FETCH_TIMEOUT):
                response = await self._web.send(self._request)
        except (BackendError, TimeoutError) as error:
            raise UnhealthyError(f"token_url gave no answer ({getattr(error, 'code', 'TIMEOUT')})") from None
        answer = response.json_or_none()
        with suppress(ValidationError):
            return _Grant.model_validate(answer if response.ok else None)
        reason = answer.get("error") if isinstance(answer, dict) else None
        raise UnhealthyError(f"token_url answered HTTP {response.status} with {quoted(reason or 'no access_token')}")

    def _renew_in(self, seconds: float) -> None:
        self._renewal.cancel()
        self._renewal = asyncio.get_running_loop().call_later(seconds, self._fetch)

    async def _close(self) -> None:
        self._renewal.cancel()
        if self._fetching and self._fetching.cancel():
            await asyncio.wait([self._fetching])


def _token_request(credential: Credential) -> Request:
    client, secret = credential.client_id or "", _text(credential.client_secret)
    form = {"grant_type": "client_credentials", "scope": " ".join(credential.scopes), "audience": credential.audience}
    headers = {}
    if credential.client_auth == "body":
        form.update(client_id=client, client_secret=secret)
    else:
        headers = _basic(quote_plus(client), quote_plus(secret))  # RFC 6749, section 2.3.1
    body = urlencode({name: value for name, value in form.items() if value}).encode()
    return Request("POST", URL(credential.token_url or ""), headers, body, "application/x-www-form-urlencoded")


def _basic(name: str, password: str) -> dict[str, str]:
    hide(encoded := b64encode(f"{name}:{password}".encode()).decode())
    return {"Authorization": f"Basic {encoded}"}


def _text(secret: SecretStr | None) -> str:
    return secret.get_secret_value() if secret else ""
