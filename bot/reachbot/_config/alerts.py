"""The config's keys for alerts."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from reachbot._config.fields import Duration, Many
from reachbot._types.settings import Settings


def _share(value: Any) -> float:
    try:
        text = str(value).strip()
        share = float(text[:-1]) / 100 if text.endswith(("%", "％")) else float(text)
    except ValueError:
        share = 0
    if not 0 < share <= 1:
        raise ValueError("write a share such as 90% or 0.9")
    return share


Share = Annotated[float, BeforeValidator(_share), WithJsonSchema({"type": ["string", "number"]})]


class Alerts(Settings):
    tool_success: Share | None = 0.9
    """Alert when less than this share of a tool's calls is free of faults. `null` switches it off."""
    reply_time: Duration | None = 5.0
    """Alert when the mean time to answer a message is longer. `null` switches it off."""
    window: Duration = 300.0
    """How far back both are measured."""
    min_calls: Annotated[int, Field(ge=1)] = 10
    """With fewer calls of a tool, or fewer messages, in the window, no alert is raised."""
    notify: Many[str] = ()
    """Users, or destinations with a chat, to tell in place of the admins."""
