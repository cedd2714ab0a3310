"""What every platform's settings have in common."""

from typing import Annotated, TypeAlias
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, SecretStr

from reachbot import Settings


def _base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https", "ws", "wss") or not parts.hostname or parts.query or parts.port == 0:
        raise ValueError("write a scheme and a host, such as https://proxy.example.com")
    return url.rstrip("/")


def _trimmed(value: object) -> object:
    """A pasted secret often ends in a line break, and YAML reads one made of digits as a number."""
    if not isinstance(value, str | int) or isinstance(value, bool):
        return value
    if not (secret := str(value).strip()):
        raise ValueError("it is empty")
    return secret


BaseUrl: TypeAlias = Annotated[str, AfterValidator(_base_url)]
"""Without a trailing slash."""
Secret: TypeAlias = Annotated[SecretStr, BeforeValidator(_trimmed)]
"""Never empty."""


class PlatformSettings(Settings):
    model_config = ConfigDict(str_strip_whitespace=True)

    api_url: BaseUrl
    """The scheme and host of the platform's API. Each platform restates it with its public one as the default."""
