"""Microsoft Teams, as a single-tenant bot of the Bot Framework."""

from reachbot_channels.teams.channel import TeamsChannel

__all__ = ["TeamsChannel"]
