"""The answer of a model's turn: its own words, and beside them what only code may say."""

from collections.abc import Mapping, Sequence

from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.replies.reply import Reply
from reachbot._calls.replies.wording import argument_text
from reachbot._documents.answers import is_document_tool
from reachbot._tools.spec import ToolSpec
from reachbot._turn.model.citations import checked
from reachbot._turn.model.claims import admits_failure
from reachbot._turn.model.doubts import Doubts
from reachbot._turn.personal.sensitive import shown
from reachbot._turn.shown_results import show
from reachbot._turn.turn import Turn
from reachbot._types.intent import Arguments
from reachbot._types.phrases import plain
from reachbot._types.text import escape_markdown, localize

_LONGEST_ARGUMENTS = 80
_MOST_TABLES = 3


async def replies_for(
    turn: Turn,
    text: str,
    outcomes: Sequence[CallOutcome],
    pages: Mapping[str, int],
    fumbles: Sequence[str],
    *,
    planned: bool,
    doubts: Doubts,
) -> list[Reply]:
    """With no `text` from the model, each outcome is put in its tool's own words."""
    failed = [outcome for outcome in outcomes if not outcome.went_ahead]
    if not text:
        refused = [each for each in failed if doubts.false_claim and not each.ending.fault]
        lines = (*(_outcome_line(turn, each) for each in refused), *fumbles) if doubts.false_claim else ()
        replies = [Reply.of("\n".join(lines))] if lines else [*doubts.notes]
        for outcome in outcomes:
            replies += await show(turn, outcome, page=pages[outcome.invocation_id], worded=outcome in refused)
        return replies
    replies = [checked(turn, text, outcomes)]
    # The last paragraph shows whether the model has asked something.
    replies = [*doubts.notes, *replies] if is_a_question(text) else [*replies, *doubts.notes]
    unsaid = not (admits_failure(text) or all(each.ending.fault for each in failed))
    if failed and (len(failed) < len(outcomes) or unsaid or any(_must_be_said(turn, each) for each in failed)):
        replies.append(Reply.of("\n".join(_outcome_line(turn, outcome) for outcome in outcomes)))
    if not is_a_question(text):
        replies.append(Reply.of("\n".join(fumbles)))
    # A list that was only read on the way to a write, or to one of its rows, is not the answer.
    with_tables = outcomes[-1 if outcomes and _is_about_one_thing(turn, outcomes[-1]) else -_MOST_TABLES :]
    with_tables = [] if planned else with_tables
    for outcome in outcomes:
        tool = turn.assistant.registry.get(outcome.tool)
        page = pages[outcome.invocation_id] if any(outcome is each for each in with_tables) else None
        beside = doubts.needs_the_facts and page is not None and not is_document_tool(tool)
        own_words = tool is not None and (tool.reads_through or beside) and outcome.ending.status == "ok"
        replies += await show(turn, outcome, page=page, worded=not own_words)
    return replies


def is_a_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "？"))


def status_line(turn: Turn, tool: ToolSpec, arguments: Arguments, status: str, reason: str = "") -> str:
    language = turn.language
    about = ", ".join(
        argument_text(tool, name, value, turn.assistant.directory, language)
        for name, value in shown(turn, tool.name, arguments).items()
        if not (tool.reads_through and isinstance(value, dict))
    )
    what = f"{tool.label(language)} ({about[:_LONGEST_ARGUMENTS]})" if about else tool.label(language)
    state = plain(f"cards.state_{status}", language, reason=reason)
    return f"- {escape_markdown(f'{what}: {state}'.strip())}"


def _is_about_one_thing(turn: Turn, outcome: CallOutcome) -> bool:
    tool = turn.assistant.registry.get(outcome.tool)
    return outcome.call is not None or (tool is not None and not outcome.arguments.keys().isdisjoint(tool.identifiers))


def _must_be_said(turn: Turn, failed: CallOutcome) -> bool:
    """A model may claim that a refused write was done. Of a fault the presenter speaks itself."""
    tool, ending = turn.assistant.registry.get(failed.tool), failed.ending
    return not ending.fault and (ending.status == "denied" or (tool is not None and tool.writes))


def _outcome_line(turn: Turn, outcome: CallOutcome) -> str:
    final = outcome.final
    status = "started" if final.call and final.call.state == "queued" else final.ending.status
    reason = localize(final.ending.message, turn.language)
    return status_line(turn, turn.assistant.registry[outcome.tool], outcome.arguments, status, reason)
