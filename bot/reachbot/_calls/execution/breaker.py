"""Stops calling what keeps failing."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

_WINDOW = 30
_FEWEST_CALLS = 5
_COOLDOWN = 10.0


@dataclass(slots=True)
class _Second:
    at: int
    calls: int = 0
    failures: int = 0


class Breaker:
    """Opens above 50% failures in 30 seconds, and then lets one probe through every 10."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._seconds: deque[_Second] = deque(maxlen=_WINDOW)
        self._next_probe: float | None = None

    @property
    def is_open(self) -> bool:
        return self._next_probe is not None

    def admits(self) -> bool:
        if self._next_probe is None:
            return True
        if self._clock() < self._next_probe:
            return False
        self._next_probe = self._clock() + _COOLDOWN
        return True

    def record(self, *, failed: bool) -> None:
        now = self._clock()
        if self._next_probe is not None:
            self._next_probe = now + _COOLDOWN if failed else None
            return
        if not self._seconds or self._seconds[-1].at != int(now):
            self._seconds.append(_Second(int(now)))
        self._seconds[-1].calls += 1
        self._seconds[-1].failures += failed
        if failed and self._mostly_failing(now):
            self._seconds.clear()
            self._next_probe = now + _COOLDOWN

    def _mostly_failing(self, now: float) -> bool:
        recent = [second for second in self._seconds if second.at > now - _WINDOW]
        calls = sum(second.calls for second in recent)
        return calls >= _FEWEST_CALLS and 2 * sum(second.failures for second in recent) > calls
