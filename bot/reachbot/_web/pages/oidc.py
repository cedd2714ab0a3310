"""OpenID Connect's authorization code flow, with PKCE, and the provider's access tokens."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import aiohttp
from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from pydantic import BaseModel, ConfigDict, TypeAdapter

from reachbot._config.network import environment_proxy, trusted_context
from reachbot._config.web import Oidc, ProviderUrl
from reachbot._observe.logs import security_log
from reachbot._types.digest import digest
from reachbot._web.pages.visit import PageError

_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_CLOCK_SKEW = 60
_TIMEOUT = 10
_LARGEST_ANSWER = 1024 * 1024
_OBJECT = TypeAdapter(dict[str, Any], config=ConfigDict(hide_input_in_errors=True))


class _Provider(BaseModel):
    issuer: str
    authorization_endpoint: ProviderUrl
    token_endpoint: ProviderUrl
    jwks_uri: ProviderUrl
    userinfo_endpoint: ProviderUrl | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


@dataclass(frozen=True, slots=True)
class Attempt:
    """One browser's try. Its state, nonce and verifier all follow from a secret that only that browser holds."""

    settings: Oidc
    secret: str = field(repr=False)
    callback_url: str

    @property
    def state(self) -> str:
        return digest("state", self.secret)

    async def start(self) -> str:
        """The address to send the browser to."""
        async with _provider(self.settings) as (_, provider):
            return str(
                prepare_grant_uri(
                    provider.authorization_endpoint,
                    self.settings.client_id,
                    "code",
                    self.callback_url,
                    "openid email profile",
                    self.state,
                    nonce=digest("nonce", self.secret),
                    code_challenge=create_s256_code_challenge(self.secret),
                    code_challenge_method="S256",
                )
            )

    async def finish(self, code: str) -> tuple[str, str]:
        """The claim that names the person, and their address if it can be trusted."""
        settings = self.settings
        async with _provider(self.settings) as (http, provider):
            tokens = await self._redeem(http, provider, code)
            claims = self._verified(tokens, await _fetch(http, "GET", provider.jwks_uri), provider)
            if provider.userinfo_endpoint:
                claims = await self._completed(claims, http, provider.userinfo_endpoint, tokens["access_token"])
            return _names(settings, claims)

    async def _completed(
        self, claims: dict[str, Any], http: aiohttp.ClientSession, url: str, access_token: str
    ) -> dict[str, Any]:
        """Some providers keep claims for their user info endpoint, as Okta does with `email_verified`."""
        settings = self.settings
        thin = not {settings.claim, "email"} <= claims.keys()
        if not thin and (claims.get("email_verified") is not None or not settings.require_verified_email):
            return claims
        try:
            more = await _fetch(http, "GET", url, headers={"Authorization": f"Bearer {access_token}"})
        except (aiohttp.ClientError, ValueError):
            if thin or settings.claim == "email":
                raise
            return claims  # The token names the person, and only their address stays unproven.
        if more["sub"] != claims["sub"]:
            raise ValueError("its user info is about someone else")
        merged = {**claims, **more} if thin else dict(claims)
        # A source's `email_verified` speaks only of that source's address.
        address = str(merged.get("email")).lower()
        about_it = [source for source in (more, claims) if str(source.get("email", address)).lower() == address]
        verdicts = (source["email_verified"] for source in about_it if "email_verified" in source)
        return {**merged, "email_verified": next(verdicts, None)}

    async def _redeem(self, http: aiohttp.ClientSession, provider: _Provider, code: str) -> dict[str, Any]:
        basic = "client_secret_basic" in provider.token_endpoint_auth_methods_supported
        method = "client_secret_basic" if basic else "client_secret_post"
        client = ClientAuth(self.settings.client_id, self.settings.client_secret.get_secret_value(), method)
        form = {"code": code, "redirect_uri": self.callback_url, "code_verifier": self.secret}
        url, headers, body = client.prepare(
            "POST",
            provider.token_endpoint,
            {"Content-Type": "application/x-www-form-urlencoded"},
            urlencode({"grant_type": "authorization_code", **form}),
        )
        return await _fetch(http, "POST", url, headers=headers, data=body)

    def _verified(self, tokens: Mapping[str, Any], keys: Any, provider: _Provider) -> dict[str, Any]:
        token = _decoded(str(tokens["id_token"]), keys)
        client_id = self.settings.client_id
        claims = CodeIDToken(
            token.claims,
            token.header,
            {"iss": {"essential": True, "value": provider.issuer}, "aud": {"essential": True, "value": client_id}},
            {"nonce": digest("nonce", self.secret), "client_id": client_id, "access_token": tokens["access_token"]},
        )
        claims.validate(leeway=_CLOCK_SKEW)
        return dict(claims)


async def published_keys(settings: Oidc) -> tuple[str, dict[str, Any]]:
    """The issuer as it spells itself, and its keys. Raises `PageError`."""
    async with _provider(settings) as (http, provider):
        keys = await _fetch(http, "GET", provider.jwks_uri)
        if not isinstance(keys["keys"], list):
            raise ValueError("it publishes no keys")
        return provider.issuer, keys


def access_token_names(settings: Oidc, token: str, keys: Any, *, issuer: str, audience: str) -> tuple[str, str]:
    """As `Attempt.finish`, for a JWT that was issued for `audience`. Raises `ValueError`."""
    if audience == settings.client_id:
        raise ValueError("the audience must not be the web chat's client_id, or an ID token would pass")
    expected = jwt.JWTClaimsRegistry(
        leeway=_CLOCK_SKEW,
        iss={"essential": True, "value": issuer},
        aud={"essential": True, "value": audience},
        exp={"essential": True},
    )
    try:
        expected.validate(claims := _decoded(token, keys).claims)
    except (JoseError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{type(error).__name__}: {str(error)[:200]}") from None
    return _names(settings, claims)


def _names(settings: Oidc, claims: Mapping[str, Any]) -> tuple[str, str]:
    trusted = claims.get("email_verified") in (True, "true") or not settings.require_verified_email
    email = str(claims.get("email") or "").lower() if trusted else ""
    name = email if settings.claim == "email" else str(claims.get(settings.claim) or "")
    if not 0 < len(name) <= 256:
        raise ValueError(f"it vouches for no {settings.claim}")
    return name, email


def _decoded(token: str, keys: Any) -> jwt.Token:
    # Providers add headers of their own, which the default registry refuses.
    registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
    return jwt.decode(token, KeySet.import_key_set(keys), registry=registry)


@asynccontextmanager
async def _provider(settings: Oidc) -> AsyncIterator[tuple[aiohttp.ClientSession, _Provider]]:
    """Nothing is cached here: sign-ins are rare, and a provider's new keys then count at once."""
    issuer, timeout = settings.issuer.rstrip("/"), aiohttp.ClientTimeout(total=_TIMEOUT)
    try:
        async with aiohttp.ClientSession(timeout=timeout) as http:
            provider = _Provider(**await _fetch(http, "GET", f"{issuer}/.well-known/openid-configuration"))
            if provider.issuer.rstrip("/") != issuer:
                raise ValueError(f"it calls itself {provider.issuer}")
            yield http, provider
    except (aiohttp.ClientError, TimeoutError, JoseError, ValueError, KeyError) as error:
        security_log.warning("sign-in through {} failed: {}: {}", issuer, type(error).__name__, error)
        raise PageError(502, "provider") from None


async def _fetch(http: aiohttp.ClientSession, method: str, url: str, **options: Any) -> dict[str, Any]:
    proxy = environment_proxy(url) if url.startswith("https:") else None
    async with http.request(
        method, url, allow_redirects=False, proxy=proxy, ssl=trusted_context(), **options
    ) as response:
        body = b""
        while chunk := await response.content.readany():
            if len(body := body + chunk) > _LARGEST_ANSWER:
                raise ValueError(f"the answer of {url} is over 1 MiB")
    if response.status != 200:
        raise ValueError(f"{url} answered {response.status}: {body[:200]!r}")
    return _OBJECT.validate_json(body)
