"""Long-term memory in a turn."""

from reachbot._turn.turn import Turn


async def background(turn: Turn) -> list[str]:
    """What is remembered about the person that bears on this message, for the model."""
    return []
