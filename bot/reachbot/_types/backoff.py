"""How long to wait before trying again."""

import random

_MOST_DOUBLINGS = 20


def backoff(failures: int, *, first: float, longest: float) -> float:
    """Doubles with each earlier failure, with jitter so that those who failed together do not return together."""
    return min(first * 2.0 ** min(failures, _MOST_DOUBLINGS), longest) * random.uniform(0.5, 1)
