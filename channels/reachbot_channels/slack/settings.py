"""The keys of a `slack` channel."""

import re
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, SecretStr, model_validator

from reachbot_channels._common.settings import BaseUrl, PlatformSettings, Secret


def _token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", token.get_secret_value()):
        raise ValueError("a Slack token has no spaces and only ASCII characters; copy it again")
    return token


Token: TypeAlias = Annotated[Secret, AfterValidator(_token)]


class SlackSettings(PlatformSettings):
    transport: Literal["webhook", "socket"] = "webhook"
    """`socket` is Socket Mode, which needs no public address."""
    bot_token: Token
    """The Bot User OAuth Token, `xoxb-…`."""
    signing_secret: Secret | None = None
    """The app's Signing Secret, for `webhook`."""
    app_token: Token | None = None
    """An app-level token with `connections:write`, `xapp-…`, for `socket`."""
    api_url: BaseUrl = "https://slack.com"
    """The scheme and host of the Web API."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.bot_token.get_secret_value().startswith("xapp-"):
            raise ValueError("bot_token holds an app-level token; use the xoxb- one from OAuth & Permissions")
        if self.transport == "webhook" and not self.signing_secret:
            raise ValueError("add signing_secret, or use `transport: socket` with app_token")
        if self.transport == "socket" and not self.app_token:
            raise ValueError("`transport: socket` needs app_token")
        return self
