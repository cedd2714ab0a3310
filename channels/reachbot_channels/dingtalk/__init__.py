"""DingTalk, as the robot of an internal app in Stream mode."""

from reachbot_channels.dingtalk.channel import DingTalkChannel

__all__ = ["DingTalkChannel"]
