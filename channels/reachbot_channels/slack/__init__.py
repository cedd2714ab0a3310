"""Slack, over its webhook or Socket Mode."""

from reachbot_channels.slack.channel import SlackChannel

__all__ = ["SlackChannel"]
