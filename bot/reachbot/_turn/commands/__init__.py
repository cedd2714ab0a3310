"""What people can say that is about the bot itself. It needs no role beyond having one, and no model."""

from reachbot._turn.commands import (
    actions,
    basics,
    deputies,
    editing,
    feedback,
    hand_overs,
    login,
    memories,
    requests,
    results,
    schedules,
    team_notes,
    watches,
)
from reachbot._turn.commands.command import Command
from reachbot._turn.commands.new_schedule import make_schedule
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._turn.wordings import read_as, tidied

_COMMANDS = (
    *basics.COMMANDS,
    *results.COMMANDS,
    *requests.COMMANDS,
    *deputies.COMMANDS,
    *actions.COMMANDS,
    *editing.COMMANDS,
    *schedules.COMMANDS,
    *watches.COMMANDS,
    *team_notes.COMMANDS,
    *hand_overs.COMMANDS,
)
_AFTER_SCHEDULING = (*memories.COMMANDS, *login.COMMANDS, *feedback.COMMANDS)
_LONGEST = 1000


async def run_command(turn: Turn) -> TurnAnswer | None:
    """None if the message is no command."""
    if len(turn.text) > _LONGEST:
        return None
    text = tidied(turn.text)
    return (
        await _first_of(_COMMANDS, turn, text)
        or await make_schedule(turn, text)
        or await _first_of(_AFTER_SCHEDULING, turn, text)
    )


async def _first_of(commands: tuple[Command, ...], turn: Turn, text: str) -> TurnAnswer | None:
    for command in commands:
        if (parts := read_as(command.wordings, text)) is not None and (answer := await command.run(turn, parts)):
            return answer
    return None
