"""A message as the matcher reads it: its mended text, the values in it, and the way back to what was typed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from reachbot._intent import cues
from reachbot._intent.mentions import Mention
from reachbot._intent.words import split


@dataclass(eq=False)
class ParsedMessage:
    """A message with its slips mended and its values found."""

    message: str
    typed: str
    """The part of the message that is read."""
    text: str
    """Folded, with slips mended. Positions refer to this."""
    mentions: tuple[Mention, ...]
    mended: tuple[tuple[int, int], ...] = ()
    """Where each mended word ends, and by how much it grew."""
    clipped: bool = False
    plain: str = field(init=False)
    """The words around the mentions, in lower case, each mention a `¤` and spaces."""
    words: list[str] = field(init=False)

    def __post_init__(self) -> None:
        plain = self.text.lower()
        for mention in self.mentions:
            plain = plain[: mention.start] + "¤".ljust(mention.end - mention.start) + plain[mention.end :]
        self.plain, self.words = plain, split(plain.replace("¤", " "))

    @cached_property
    def supposes(self) -> bool:
        return cues.SUPPOSING.search(self.plain) is not None

    def as_typed(self, start: int, end: int) -> str:
        start, end = (at - sum(grown for place, grown in self.mended if place <= at) for at in (start, end))
        return self.typed[start:end].strip()

    def quoted(self, spans: Iterable[tuple[int, int]]) -> list[str]:
        """The words at these places as they were typed, in order, with neighbours joined."""
        joined: list[tuple[int, int]] = []
        for start, end in sorted(spans):
            if joined and not self.text[joined[-1][1] : start].strip():
                start, end = joined[-1][0], max(end, joined.pop()[1])
            joined.append((start, end))
        return [self.as_typed(*span) for span in joined]

    def without(self, *spans: tuple[int, int], keeping: Sequence[Mention] = ()) -> "ParsedMessage":
        text = self.text
        for start, end in spans:
            text = text[:start] + " " * (end - start) + text[end:]
        for mention in keeping:
            text = text[: mention.start] + self.text[mention.start : mention.end] + text[mention.end :]
        mentions = tuple(m for m in self.mentions if text[m.start : m.end].strip())
        return ParsedMessage(self.message, self.typed, text, mentions, self.mended, self.clipped)
