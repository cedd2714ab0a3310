"""The shape of a chat command."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeAlias

from reachbot._turn.turn import Turn

Handler: TypeAlias = Callable[[Turn, re.Match[str]], Awaitable[bool]]
"""Returns False if the message turns out not to be meant for it."""


@dataclass(frozen=True, slots=True)
class Command:
    pattern: re.Pattern[str]
    run: Handler


def command(*wordings: str) -> Callable[[Handler], Command]:
    """The whole message must be one of these regular expressions, give or take a "please"."""
    pattern = re.compile(rf"(?:please,? |请)?(?:{'|'.join(wordings)})(?:,? please|吧|一下)?", re.IGNORECASE)
    return lambda run: Command(pattern, run)
