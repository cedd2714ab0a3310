"""WeCom: the self-built app, and the smart robot."""

from reachbot_channels.wecom.app import WeComChannel
from reachbot_channels.wecom.robot import WeComRobotChannel

__all__ = ["WeComChannel", "WeComRobotChannel"]
