"""Feishu and Lark."""

from reachbot_channels.feishu.channel import FeishuChannel

__all__ = ["FeishuChannel"]
