"""Telegram, by webhook or by polling."""

from reachbot_channels.telegram.channel import TelegramChannel

__all__ = ["TelegramChannel"]
