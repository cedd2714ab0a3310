"""`help`, `whoami` and `reset`."""

from dataclasses import replace

from reachbot._calls.replies.reply import Reply
from reachbot._turn.commands.command import Parts, command
from reachbot._turn.domain_parsers import interpret
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._types.phrases import say
from reachbot._types.text import Markdown, escape_markdown

_MOST_LISTED = 20


@command("commands.help")
async def show_help(turn: Turn, parts: Parts) -> TurnAnswer:
    language = turn.language
    usable = [tool for name, tool in turn.assistant.registry.items() if name in turn.allowed]
    tools = [tool for tool in usable if not tool.reads_through]
    lines = [
        say("turn.help_line", language, title=tool.label(language), name=tool.name, example=example)
        if (example := tool.example(language))
        else f"- {escape_markdown(f'{tool.label(language)} ({tool.name})')}"
        for tool in tools[:_MOST_LISTED]
    ]
    replies = [turn.line("turn.help" if tools else "turn.help_nothing"), Reply.of("\n".join(lines))]
    if len(tools) > _MOST_LISTED:
        replies.append(turn.line("turn.help_more", count=len(tools) - _MOST_LISTED))
    if tools:
        hints = [say(f"{tool.name}_hint", language) for tool in usable if tool.reads_through]
        replies.append(turn.line("results.help", hints=Markdown("".join(hints))))
    return TurnAnswer(replies=(*replies, turn.line("turn.help_commands")))


@command("commands.what_can_i_ask")
async def what_can_i_ask(turn: Turn, parts: Parts) -> TurnAnswer | None:
    """A domain with a parser of its own says what can be asked of it."""
    helped = await show_help.run(turn, parts)
    reading = await interpret(turn, turn.text)
    return (
        helped.after(Reply.of(escape_markdown(reading.text))) if helped and reading and not reading.declined else helped
    )


@command("commands.whoami")
async def whoami(turn: Turn, parts: Parts) -> TurnAnswer:
    person, origin, roles = turn.person, turn.origin, ", ".join(sorted(turn.person.roles))
    return turn.says(
        "turn.whoami", name=person.name, id=person.id, account=origin.account, channel=origin.channel, roles=roles
    )


@command("commands.reset")
async def reset(turn: Turn, parts: Parts) -> TurnAnswer:
    return replace(turn.says("turn.reset"), resets=True)


COMMANDS = (show_help, what_can_i_ask, whoami, reset)
