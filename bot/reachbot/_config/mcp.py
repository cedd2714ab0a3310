"""The config's keys for serving tools over MCP."""

from importlib.util import find_spec
from typing import Self

from pydantic import model_validator

from reachbot._config.fields import Duration
from reachbot._types.settings import Settings


class McpChannelSettings(Settings):
    token_life: Duration = 90 * 86400.0
    """The longest that a personal token works."""
    audience: str | None = None
    """What the identity provider's access tokens must name. The default is `<public_url>/mcp/<tenant>`."""

    @model_validator(mode="after")
    def _has_the_sdk(self) -> Self:
        if not find_spec("mcp"):
            raise ValueError("this needs the mcp extra: in the checkout, run pip install '.[mcp]'")
        return self
