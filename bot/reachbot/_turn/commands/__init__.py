"""What people can say that is about the bot itself. It needs no role beyond having one, and no model."""

from reachbot._turn.commands import basics, login, memories, requests, schedules
from reachbot._turn.turn import Turn

_COMMANDS = (*basics.COMMANDS, *requests.COMMANDS, *schedules.COMMANDS, *memories.COMMANDS, *login.COMMANDS)
_LONGEST = 1000


async def run_command(turn: Turn) -> bool:
    if len(turn.text) > _LONGEST:
        return False
    text = turn.command_text()
    for command in _COMMANDS:
        if (match := command.pattern.fullmatch(text)) and await command.run(turn, match):
            if turn.intent.status == "pending":
                turn.brain = "command"
                turn.intend(None, {}, 1.0, "resolved")
            return True
    return False
