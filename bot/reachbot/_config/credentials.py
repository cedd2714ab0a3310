"""The config's keys for reaching a company's service and signing in to it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Literal, Self, TypeAlias
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from reachbot._config.fields import ConfigPath, Many
from reachbot._config.network import environment_proxy, proxy_url
from reachbot._types.settings import Settings

_FROM_ENVIRONMENT = "environment"
_HOST = re.compile(r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|[\da-f:.]*:[\da-f:.]*")
_KEYS_OF_TYPE: Mapping[str, tuple[set[str], set[str]]] = {  # required, optional
    "bearer": ({"token"}, set()),
    "api_key": ({"key"}, {"header", "query"}),
    "basic": ({"username", "password"}, set()),
    "oauth2": ({"token_url", "client_id", "client_secret"}, {"scopes", "audience", "client_auth", "tls", "proxy"}),
}


def _web_address(url: str) -> str:
    url = url.strip()
    if re.match(r"[^/]*//[^/?#]*\{", url):
        raise ValueError("an argument may not choose the host: put placeholders in the path or the query")
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in {"http", "https"} and parts.port != 0 and _HOST.fullmatch(parts.hostname or ""):
            return url
    raise ValueError("write a URL such as https://api.example.com/orders")


def _without_password(url: str) -> str:
    if "@" in urlsplit(url).netloc:
        raise ValueError("move the name and password out of the URL, into a credential of type basic")
    return url


def _proxy_address(url: SecretStr) -> SecretStr:
    text = url.get_secret_value().strip()
    if text == _FROM_ENVIRONMENT:
        return SecretStr(text)
    return SecretStr(_web_address(proxy_url(text) if re.search(r":\d+$", text) else text))


def proxy_for(setting: SecretStr | None, url: str) -> str | None:
    """The proxy that a `proxy` key means for this URL."""
    text = setting.get_secret_value() if setting else None
    return environment_proxy(url) if text == _FROM_ENVIRONMENT else text


def _one_line(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("it is empty, or has a character that no key has: copy it again")
    return SecretStr(text)


Url: TypeAlias = Annotated[str, AfterValidator(_web_address), AfterValidator(_without_password)]
HeaderName: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")]
Proxy: TypeAlias = Annotated[SecretStr, AfterValidator(_proxy_address)]
Key: TypeAlias = Annotated[SecretStr, AfterValidator(_one_line)]


class Tls(Settings):
    ca: ConfigPath | None = None
    """A PEM file of the authorities to trust, in place of the system's."""
    cert: ConfigPath | None = None
    """A PEM client certificate."""
    key: ConfigPath | None = None
    """Its unencrypted private key, if that is in a file of its own."""

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if self.key and not self.cert:
            raise ValueError("add cert, the certificate that this key belongs to")
        return self


class Route(Settings):
    tls: Tls | None = None
    """A private authority or a client certificate."""
    proxy: Proxy | None = None
    """An HTTP proxy, such as `proxy.example.com:3128`, or `environment` for `HTTPS_PROXY` and `NO_PROXY`."""


class Credential(Route):
    type: Literal["bearer", "api_key", "basic", "oauth2"]
    """`oauth2` is the client credentials grant."""
    token: Key | None = None
    """For `bearer`."""
    key: Key | None = None
    """For `api_key`."""
    header: HeaderName = "X-API-Key"
    """For `api_key`: the header that carries it."""
    query: str | None = None
    """For `api_key`: the query parameter that carries it, in place of a header."""
    username: Annotated[str, Field(pattern=r"^[^:]*$")] | None = None
    """For `basic`."""
    password: SecretStr | None = None
    """For `basic`."""
    token_url: Url | None = None
    """For `oauth2`: where tokens are issued."""
    client_id: str | None = None
    """For `oauth2`."""
    client_secret: SecretStr | None = None
    """For `oauth2`."""
    scopes: Many[str] = ()
    """For `oauth2`: what the token is asked to allow."""
    audience: str | None = None
    """For `oauth2`, where the issuer asks which API the token is for."""
    client_auth: Literal["basic", "body"] = "basic"
    """For `oauth2`: whether the id and secret go in the Authorization header or in the form."""

    @model_validator(mode="after")
    def _keys_fit_the_type(self) -> Self:
        required, optional = _KEYS_OF_TYPE[self.type]
        if missing := sorted(key for key in required if getattr(self, key) is None):
            raise ValueError(f"a credential of type {self.type} needs {' and '.join(missing)}")
        if foreign := sorted(self.model_fields_set - required - optional - {"type"}):
            raise ValueError(f"a credential of type {self.type} takes no {' or '.join(foreign)}")
        if {"header", "query"} <= self.model_fields_set:
            raise ValueError("give header or query, not both")
        return self
