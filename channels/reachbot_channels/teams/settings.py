"""The keys of a `teams` channel."""

from typing import Literal

from pydantic import Field, field_validator
from yarl import URL

from reachbot_channels._common.settings import BaseUrl, PlatformSettings, Secret

API_URL = "https://smba.trafficmanager.net/teams"


class TeamsSettings(PlatformSettings):
    transport: Literal["webhook"] = "webhook"
    """Teams offers no other."""
    app_id: str = Field(min_length=1)
    """The bot's Microsoft App ID, which Entra calls Application (client) ID."""
    app_secret: Secret
    """The value of a client secret of that app."""
    tenant_id: str = Field(min_length=1)
    """Your company's Directory (tenant) ID. What comes from any other tenant is refused."""
    api_url: BaseUrl = API_URL
    """Where to write until Teams has named its regional address. If set, it replaces the scheme and host of that."""
    login_url: BaseUrl = "https://login.microsoftonline.com"
    """The scheme and host that give out the bot's tokens."""
    metadata_url: BaseUrl = "https://login.botframework.com/v1/.well-known/openidconfiguration"
    """The OpenID document that names the keys with which Teams signs its requests."""

    @field_validator("app_id", "tenant_id")
    @classmethod
    def _is_an_id(cls, value: str) -> str:
        if not value.replace("-", "").isalnum():
            raise ValueError(
                "write the ID from the app's overview in Entra, such as 0f8fad5b-d9cb-469f-a165-70867728950e"
            )
        return value.lower()

    def service_url(self, signed: str) -> str:
        """Where to answer an activity. The bot's token is sent there."""
        url = URL(signed)
        origin = url.with_scheme("https") if self.api_url == API_URL else URL(self.api_url)
        return str(origin.with_path(url.path)).rstrip("/")
