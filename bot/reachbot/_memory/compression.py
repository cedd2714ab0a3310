"""Keeping a session within a model's window. Identifiers and the open question are in working memory, and stay."""

from collections.abc import Iterable, Sequence

from reachbot._memory.preferences import stated_preferences
from reachbot._memory.session import Exchange, Session, Summary
from reachbot._model.tokens import estimate_tokens

FULLEST = 0.7
"""The share of the window that a prompt may take."""
WINDOW_WITHOUT_MODEL = 4000
_KEPT_AFTER = 0.4
"""The share of the room for history that is still used after compressing."""
_SUMMARY_SHARE = 0.12
_LARGEST_SUMMARY = 1500
_LINE = 160


def oldest_beyond(exchanges: Sequence[Exchange], room: float) -> int:
    """How many of the oldest exchanges must go for the rest to fit."""
    for count, exchange in enumerate(reversed(exchanges)):
        room -= exchange.tokens
        if room < 0:
            return len(exchanges) - count
    return 0


def due_for_compression(session: Session, room: float) -> int:
    """How many exchanges to compress: none until the history fills its room."""
    return oldest_beyond(session.exchanges, room * _KEPT_AFTER) if session.tokens >= room else 0


def summary_room(window: int) -> int:
    return min(int(window * _SUMMARY_SHARE), _LARGEST_SUMMARY)


def summarized(summary: Summary, exchanges: Sequence[Exchange], window: int, story: str | None = None) -> Summary:
    """The summary with these exchanges in it. Without a model's `story`, that is the latest things said."""
    said = [each.messages[0]["content"] for each in exchanges if not (each.action or each.steers)]
    wishes = [_line(sentence) for text in said for sentence in stated_preferences(text)]
    actions = [_line(exchange.action) for exchange in exchanges if exchange.action]
    room = summary_room(window)
    quoted = [*summary.story.splitlines(), *(f"They said: {_line(text)}" for text in said)]
    return Summary(
        preferences=_latest([*summary.preferences, *wishes], room * 0.25),
        actions=_latest([*summary.actions, *actions], room * 0.3),
        story="\n".join(_earliest(story.splitlines(), room * 0.45) if story else _latest(quoted, room * 0.45)),
    )


def compress(session: Session, count: int, window: int, story: str | None = None) -> None:
    session.summary = summarized(session.summary, session.exchanges[:count], window, story)
    session.exchanges = session.exchanges[count:]
    session.compressed += count
    session.summary_asked_at = 0.0


def summary_text(summary: Summary) -> str:
    parts = (
        ("Earlier in this conversation", summary.story.splitlines()),
        ("Their preferences, in their words", summary.preferences),
        ("Finished actions", summary.actions),
    )
    return "\n".join(f"{heading}:\n" + "\n".join(lines) for heading, lines in parts if lines)


def _line(text: str) -> str:
    return " ".join(text[: 4 * _LINE].split())[:_LINE]


def _latest(lines: Sequence[str], room: float) -> tuple[str, ...]:
    return tuple(reversed(_within(dict.fromkeys(reversed(lines)), room)))


def _earliest(lines: Sequence[str], room: float) -> list[str]:
    return _within((line[start : start + _LINE] for line in lines for start in range(0, len(line), _LINE)), room)


def _within(lines: Iterable[str], room: float) -> list[str]:
    kept = []
    for line in lines:
        room -= estimate_tokens([{"content": line}])
        if room < 0:
            break
        kept.append(line)
    return kept
