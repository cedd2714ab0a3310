"""The config's keys for the web chat and signing in."""

from ipaddress import ip_address
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator

from reachbot._config.credentials import Key, Url
from reachbot._config.fields import Duration, Many
from reachbot._types.settings import Settings


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def _unreadable_on_the_way(url: str) -> str:
    if not (url.startswith("https://") or is_loopback(urlsplit(url).hostname)):
        raise ValueError("an identity provider must be reached over https")
    return url


ProviderUrl = Annotated[Url, AfterValidator(_unreadable_on_the_way)]


class Oidc(Settings):
    issuer: ProviderUrl
    """The provider's address, without `/.well-known/openid-configuration`."""
    client_id: str
    """Of a web application whose redirect URI is `<public_url>/chat/<tenant>/oidc/callback`."""
    client_secret: Key
    """That application's secret."""
    claim: str = "email"
    """What names the person. `email` is a user's `email`; any other claim is their account on this channel."""
    require_verified_email: bool = True
    """Turn it off only for a provider that sends no `email_verified` and lets nobody choose their own address."""
    member_domains: Many[str] = ()
    """People who are not in `users` get `default_roles` if their address is in one of these domains."""


class WebSettings(Settings):
    oidc: Oidc | None = None
    """Sign-in through the company's identity provider."""
    links_from: Many[Literal["chat", "api"]] = ("chat",)
    """Where saying `login` gets a one-use link. With `api`, a token's holder can sign in as anyone it speaks for."""
    link_life: Duration = 600.0
    """How long a one-use link works."""
    session_life: Duration = 12 * 3600.0
    """How long someone stays signed in."""
