"""Chat commands."""

from reachbot._turn.commands.command import Command

COMMANDS: tuple[Command, ...] = ()
