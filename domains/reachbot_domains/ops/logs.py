"""A keyword search of the end of a log file."""

import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

TAIL_BYTES = 4 * 1024 * 1024
_SHOWN = 10
_LINE_LENGTH = 300
_SECRET = re.compile(
    r"""( (?:authorization|cookie) \\?["']? \s* [=:] \s* (?:(?:bearer|basic)\s+)? ) .+  # These hold several words.
      | ( (?:password|passwd|pwd|secret|token|(?:api|secret|access|private)[_-]?key) \\?["']? \s* [=:] \s*
          (?:(?:bearer|basic)\s+)?
        | \bbearer\s+ ) (?: \\".*?\\" | "(?:\\.|[^"\\])*" | '[^']*' | [^\s&,]+ )
      | (://[^\s:/@]*:) [^\s/]+ (?=@)""",
    re.IGNORECASE | re.VERBOSE,
)


class Matches(BaseModel):
    log: str
    readable: bool = True
    whole: bool = True
    """False if only the end of the file was searched."""
    count: int = 0
    lines: list[str] = []
    """The latest, oldest first."""


def search(name: str, path: Path, keywords: Iterable[str]) -> Matches:
    try:
        if not path.is_file():  # Opening a pipe would hang.
            return Matches(log=name, readable=False)
        with path.open("rb") as file:
            start = file.seek(max(0, path.stat().st_size - TAIL_BYTES))
            lines = file.read(TAIL_BYTES).decode(errors="replace").splitlines()
    except OSError:
        return Matches(log=name, readable=False)
    wanted = re.compile("|".join(map(re.escape, keywords)), re.IGNORECASE)
    # Matched again once masked, or a secret could be guessed a letter at a time.
    masked = (_SECRET.sub(r"\1\2\3***", line) for line in lines[bool(start) :] if wanted.search(line))
    found = [line for line in masked if wanted.search(line)]
    shown = [line if len(line) <= _LINE_LENGTH else line[:_LINE_LENGTH] + "…" for line in found[-_SHOWN:]]
    return Matches(log=name, whole=not start, count=len(found), lines=shown)
