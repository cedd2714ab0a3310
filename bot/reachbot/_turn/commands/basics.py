"""`help`, `whoami`, `reset` and `more`."""

import re

from reachbot._calls.replies.notifier import Reply
from reachbot._memory.session import Session
from reachbot._turn.by_matcher import run_calls
from reachbot._turn.commands.command import command
from reachbot._turn.turn import Turn
from reachbot._types.phrases import say
from reachbot._types.text import escape_markdown

_MOST_LISTED = 20


@command(
    "help(?: me)?",
    "start",
    "what (?:can|do) you do",
    "what can i (?:do|ask)",
    "帮助",
    "你(?:能|会|可以)(?:做|干)(?:什么|啥)",
)
async def show_help(turn: Turn, match: re.Match[str]) -> bool:
    language = turn.language
    tools = [tool for name, tool in turn.assistant.registry.items() if name in turn.allowed]
    lines = [
        say("turn.help_line", language, title=tool.label(language), name=tool.name, example=example)
        if (example := tool.example(language))
        else f"- {escape_markdown(f'{tool.label(language)} ({tool.name})')}"
        for tool in tools[:_MOST_LISTED]
    ]
    turn.say("turn.help" if tools else "turn.help_nothing")
    turn.replies.append(Reply(text="\n".join(lines)))
    if len(tools) > _MOST_LISTED:
        turn.say("turn.help_more", count=len(tools) - _MOST_LISTED)
    turn.say("turn.help_commands")
    return True


@command("who ?am ?i", "我是谁")
async def whoami(turn: Turn, match: re.Match[str]) -> bool:
    person, origin = turn.person, turn.origin
    roles = ", ".join(sorted(person.roles))
    turn.say("turn.whoami", name=person.name, id=person.id, account=origin.account, channel=origin.channel, roles=roles)
    return True


@command("reset", "start over", "new (?:chat|conversation)", "重置", "重新开始", "清空(?:对话|上下文)")
async def reset(turn: Turn, match: re.Match[str]) -> bool:
    turn.session = Session.new(turn.assistant.name)
    turn.say("turn.reset")
    return True


@command("(?:show )?more", "next(?: page)?", "更多", "下一?页", "继续")
async def more(turn: Turn, match: re.Match[str]) -> bool:
    """For a tool without pages of its own. The matcher and the model turn the others' pages."""
    paging, turn.session.paging = turn.session.paging, None
    if paging:
        turn.brain = "matcher"
        turn.follow_up(True)
        await run_calls(turn, ((paging.tool, paging.params),), 1.0, paging.page + 1)
    return paging is not None


COMMANDS = (show_help, whoami, reset, more)
