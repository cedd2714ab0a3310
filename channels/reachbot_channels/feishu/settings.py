"""The keys of a `feishu` channel."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from reachbot_channels._common.settings import BaseUrl, PlatformSettings, Secret


class FeishuSettings(PlatformSettings):
    transport: Literal["webhook", "socket"] = "webhook"
    """`socket` is the long connection, which needs no public address."""
    app_id: str = Field(min_length=1)
    """The App ID, which begins with `cli_`."""
    app_secret: Secret
    """The App Secret."""
    encrypt_key: Secret | None = None
    """The Encrypt Key, which a webhook needs."""
    verification_token: Secret | None = None
    """The Verification Token, which a webhook needs."""
    api_url: BaseUrl = "https://open.feishu.cn"
    """For Lark, `https://open.larksuite.com`."""

    @field_validator("api_url")
    @classmethod
    def _is_an_origin(cls, url: str) -> str:
        parts = urlsplit(url)
        local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost", "::1")
        if not (local or parts.scheme == "https") or parts.path or parts.fragment or "@" in parts.netloc:
            raise ValueError("write https:// and a host with no path, such as https://open.larksuite.com")
        return url

    @model_validator(mode="after")
    def _webhook_can_be_verified(self) -> Self:
        missing = [key for key in ("encrypt_key", "verification_token") if getattr(self, key) is None]
        if missing and self.transport == "webhook":
            raise ValueError(f"a webhook needs {' and '.join(missing)}; `transport: socket` does not")
        return self
