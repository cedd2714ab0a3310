"""The keys of a `dingtalk` channel."""

from typing import Literal

from pydantic import Field

from reachbot_channels._common.settings import BaseUrl, PlatformSettings, Secret

API_URL = "https://api.dingtalk.com"
OLD_API_URL = "https://oapi.dingtalk.com"


class DingTalkSettings(PlatformSettings):
    transport: Literal["socket"] = "socket"
    """Only Stream mode: the signature of DingTalk's HTTP mode does not cover the message or its sender."""
    client_id: str = Field(min_length=1)
    """The app's Client ID, once called AppKey."""
    client_secret: Secret
    """The app's Client Secret, once called AppSecret."""
    card_template_id: str | None = None
    """The card template that draws buttons. Without one, people confirm by typing a code."""
    api_url: BaseUrl = API_URL
    """The scheme and host that replace both `api.dingtalk.com` and `oapi.dingtalk.com`."""

    @property
    def old_api_url(self) -> str:
        """Where uploads and quick replies go."""
        return OLD_API_URL if self.api_url == API_URL else self.api_url
