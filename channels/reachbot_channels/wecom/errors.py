"""What WeCom's error codes mean, for the app and the robot alike."""

from typing import Literal

from reachbot import SendError

TASK_ID_TAKEN = 42014

_RATE_LIMITS = {45009, 846607}
_BUSY = {-1, 6000, 45033, 846609}
_BAD_CONTENT = {40006, 40007, 40008, 40016, 40058, 42045, 44001, 44004, 45001, 45002}
_HINTS = {
    40001: "check `secret`",
    40013: "check `corp_id`",
    40056: "check `agent_id`",
    40091: "check `secret`",
    60020: "add this machine's public address to the app's trusted IPs",
    81013: "the person is outside the app's visible range",
    301002: "`secret` belongs to another app than `agent_id`",
    853000: "check `bot_id` and `secret`",
}


class WeComError(SendError):
    def __init__(self, code: int, message: str | None) -> None:
        fate: Literal["never_sent", "bad_content", "refused"] = "refused"
        if code in _RATE_LIMITS | _BUSY:
            fate = "never_sent"
        elif code in _BAD_CONTENT:
            fate = "bad_content"
        reason = f"WeCom answered {code}: {_HINTS.get(code) or (message or '')[:200]}"
        super().__init__(fate, reason, retry_after=20 if code in _RATE_LIMITS else None)
        self.code = code
