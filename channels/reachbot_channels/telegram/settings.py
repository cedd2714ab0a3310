"""The keys of a `telegram` channel."""

import re
from typing import Literal, Self

from pydantic import SecretStr, field_validator, model_validator

from reachbot_channels._common.settings import BaseUrl, PlatformSettings, Secret

API_URL = "https://api.telegram.org"


class TelegramSettings(PlatformSettings):
    transport: Literal["webhook", "polling"] | None = None
    """By default `webhook` if `webhook_secret` is set, and otherwise `polling`, which needs no public address."""
    token: Secret
    """The bot's token from BotFather."""
    webhook_secret: Secret | None = None
    """For `webhook`: a random string of up to 256 letters, digits, `_` and `-`, which Telegram sends back as proof."""
    api_url: BaseUrl = API_URL
    """The scheme and host of the Bot API: a proxy, or a Bot API server of your own."""

    @property
    def polls(self) -> bool:
        return self.transport == "polling" or self.webhook_secret is None

    @property
    def bot_id(self) -> int:
        return int(self.token.get_secret_value().partition(":")[0])

    @field_validator("token")
    @classmethod
    def _token_is_whole(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(r"\d{1,20}:[\w-]+", token.get_secret_value(), re.ASCII):
            raise ValueError("copy the whole token from BotFather: the bot's number, a colon, and the secret")
        return token

    @field_validator("webhook_secret")
    @classmethod
    def _secret_fits_the_header(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret and not re.fullmatch(r"[\w-]{1,256}", secret.get_secret_value(), re.ASCII):
            raise ValueError("Telegram takes up to 256 letters, digits, _ and -; `openssl rand -hex 32` makes one")
        return secret

    @model_validator(mode="after")
    def _webhook_can_be_verified(self) -> Self:
        if self.transport == "webhook" and self.webhook_secret is None:
            raise ValueError("`transport: webhook` needs `webhook_secret`, or anyone could post as anyone")
        return self
