"""Whether a card is still true. A fact that changes on every read, such as a clock, does not count."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Iterable
from difflib import SequenceMatcher

from reachbot._calls.requests.lifecycle import CardContent

PAUSE = 1.05
"""Between reads, so that a clock which shows whole seconds has moved."""
_WORD = re.compile(r"[A-Za-z0-9]+(?:[-+:.,/][A-Za-z0-9]+)*|\S")


def stated(contents: Iterable[CardContent], warnings: Collection[str] = ()) -> str:
    """All that these cards state, less the lines in `warnings`, which are the guard's and no facts."""
    lines = (line for each in contents for line in (*each.text.split("\n"), *map(": ".join, each.facts)))
    return "\n".join(line for line in lines if line not in warnings)


def new_lines(before: CardContent, now: CardContent) -> list[str]:
    shown = stated([before]).split("\n")
    return [line for line in stated([now]).split("\n") if line not in shown]


async def has_changed(shown: str, present: str, read_again: Callable[[], Awaitable[str]]) -> bool:
    """Whether the `present` text differs from what was `shown` in any word that holds still between reads."""
    if shown.split() == present.split():
        return False
    for pause in (0.0, PAUSE):
        await asyncio.sleep(pause)
        if (middle := await read_again()) == present:
            continue
        await asyncio.sleep(pause)
        first, words, last = map(_WORD.findall, (present, middle, await read_again()))
        restless = _differing(words, first) & _differing(words, last)
        if _differing(words, _WORD.findall(shown)) | _differing(words, last) <= restless:
            return False
    return True


def _differing(words: list[str], others: list[str]) -> set[int]:
    """The places in `words` that `others` does not match. Where it has more, that is the place of the next word."""
    edits = SequenceMatcher(None, words, others, autojunk=False).get_opcodes()
    return {at for kind, start, end, _, _ in edits if kind != "equal" for at in range(start, max(end, start + 1))}
