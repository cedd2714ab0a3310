"""The shape of a chat command."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from reachbot._turn.turn import Turn, TurnAnswer

Parts: TypeAlias = Mapping[str, str]
"""The named groups of the wording that matched."""
CommandHandler: TypeAlias = Callable[[Turn, Parts], Awaitable[TurnAnswer | None]]
"""Returns None if the message turns out not to be meant for it."""


@dataclass(frozen=True, slots=True)
class Command:
    wordings: str
    """The entry of the language packs that lists them, as `<file>.<entry>`."""
    run: CommandHandler


def command(wordings: str) -> Callable[[CommandHandler], Command]:
    return lambda run: Command(wordings, run)
