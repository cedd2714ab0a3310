"""The keys of a `wecom` and of a `wecom_robot` channel."""

import re
from typing import Literal

from pydantic import Field, SecretStr, field_validator

from reachbot_channels._common.settings import BaseUrl, PlatformSettings, Secret


class AppSettings(PlatformSettings):
    transport: Literal["webhook"] = "webhook"
    """A self-built app has no other."""
    corp_id: str = Field(min_length=1)
    """The company's ID, from My Company in the admin console."""
    agent_id: int
    """The app's AgentId."""
    secret: Secret
    """The app's Secret."""
    token: Secret
    """The Token of the app's callback."""
    encoding_aes_key: Secret
    """The EncodingAESKey of the app's callback."""
    api_url: BaseUrl = "https://qyapi.weixin.qq.com"
    """The scheme and host of WeCom's API."""

    @field_validator("encoding_aes_key")
    @classmethod
    def _is_a_key(cls, key: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[A-Za-z0-9+/]{43}", key.get_secret_value()):
            raise ValueError("an EncodingAESKey is 43 letters and digits")
        return key


class RobotSettings(PlatformSettings):
    transport: Literal["socket"] = "socket"
    """The robot's long connection. Its URL mode is not supported."""
    bot_id: str = Field(min_length=1)
    """The robot's Bot ID."""
    secret: Secret
    """The Secret of its long connection."""
    bot_name: str | None = None
    """The robot's name, to take out of group messages. Needed if it has a space, or is mentioned in mid-sentence."""
    api_url: BaseUrl = "wss://openws.work.weixin.qq.com"
    """The scheme and host of WeCom's socket."""
