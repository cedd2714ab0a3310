"""What became of a model's calls, in code's words, for where the model's own cannot be trusted."""

from reachbot._calls.replies.wording import argument_text
from reachbot._calls.tool_dispatcher import CallOutcome
from reachbot._tools.spec import ToolSpec
from reachbot._turn.personal.sensitive import shown
from reachbot._turn.turn import Turn
from reachbot._types.intent import Arguments
from reachbot._types.phrases import plain
from reachbot._types.text import escape_markdown, localize

_LONGEST_ARGUMENTS = 80


def must_be_said(turn: Turn, failed: CallOutcome) -> bool:
    """A model may claim that a refused write was done. Of a fault the door speaks itself."""
    tool, ending = turn.assistant.registry.get(failed.tool), failed.ending
    return not ending.fault and (ending.status == "denied" or (tool is not None and tool.writes))


def outcome_line(turn: Turn, outcome: CallOutcome) -> str:
    final = outcome.stand_in or outcome
    status = "started" if final.call and final.call.state == "queued" else final.ending.status
    reason = localize(final.ending.message, turn.language)
    return status_line(turn, turn.assistant.registry[outcome.tool], outcome.arguments, status, reason)


def status_line(turn: Turn, tool: ToolSpec, arguments: Arguments, status: str, reason: str = "") -> str:
    language = turn.language
    about = ", ".join(
        argument_text(tool, name, value, turn.assistant.directory, language)
        for name, value in shown(turn, tool.name, arguments).items()
    )
    what = f"{tool.label(language)} ({about[:_LONGEST_ARGUMENTS]})" if about else tool.label(language)
    state = plain(f"cards.state_{status}", language, reason=reason)
    return f"- {escape_markdown(f'{what}: {state}'.strip())}"
