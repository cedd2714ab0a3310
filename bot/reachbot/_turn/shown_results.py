"""The session's last results: showing one, and keeping the call that made it."""

from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.presenter import Presenter
from reachbot._calls.relative_dates import kept_relative
from reachbot._calls.replies.reply import Reply
from reachbot._calls.results.reading import ResultSource
from reachbot._memory.session import ShownResult
from reachbot._tools.arguments import sensitive_names
from reachbot._tools.rows import rows_in
from reachbot._turn.turn import Turn
from reachbot._types.intent import Arguments

_KEPT = 3


def keep_result(turn: Turn, outcome: CallOutcome, given: Arguments) -> None:
    """Make a read that succeeded the one that "that" means."""
    final, session = outcome.final, turn.session
    tool = turn.assistant.registry.get(final.tool)
    if not tool or final.ending.status != "ok" or tool.writes:
        return
    if tool.reads_through:
        for latest in session.results[-1:]:
            latest.file_format = str(final.arguments.get("format", "chart" if tool.name.endswith("chart") else "xlsx"))
        return
    asked = {name: value for name, value in given.items() if name in tool.properties and name != "page"}
    result = ShownResult(
        tool=tool.name,
        params=final.arguments,
        asked=kept_relative(tool, asked, turn.request.text, turn.assistant.now(turn.person).date()),
        is_list=rows_in(final.ending.result) is not None and not final.arguments.keys() & tool.identifiers,
    )
    if (earlier := _kept(turn, final)) is not None:
        session.results.remove(earlier)
        result.asked = earlier.asked if "page" in given or given == earlier.params else result.asked
    session.results = [*session.results, result][-_KEPT:]


async def show(turn: Turn, outcome: CallOutcome, *, page: int | None = 1, worded: bool = False) -> list[Reply]:
    presented = await Presenter(turn.assistant, turn.request).present(outcome, page=page, worded=worded)
    if page and (kept := _kept(turn, outcome.final)):
        kept.page, kept.more, kept.columns = page, presented.more, presented.columns
    if outcome.ending.status == "ok" and not worded and all(reply.is_empty for reply in presented.replies):
        return [turn.line("turn.nothing_to_report")]
    return presented.replies


def forget_sensitive_results(turn: Turn) -> None:
    """A call with a sensitive argument is kept only while it has another page."""

    def is_sensitive(result: ShownResult) -> bool:
        tool = turn.assistant.registry.get(result.tool)
        return tool is not None and not sensitive_names(tool).isdisjoint(result.params)

    results = turn.session.results
    if results and is_sensitive(results[-1]) and not results[-1].more:
        results.clear()  # Or "that" would mean an earlier one.
    results[:-1] = [result for result in results[:-1] if not is_sensitive(result)]


def source_of(result: ShownResult, *, relative: bool = False) -> ResultSource:
    arguments = result.asked if relative else {name: value for name, value in result.params.items() if name != "page"}
    labels = {column.name: column.heading for column in result.columns}
    return ResultSource(tool=result.tool, arguments=arguments, sort=result.sort, labels=labels)


def _kept(turn: Turn, outcome: CallOutcome) -> ShownResult | None:
    """The same call, on any page."""
    wanted = (outcome.tool, {**outcome.arguments, "page": None})
    return next((each for each in turn.session.results if (each.tool, {**each.params, "page": None}) == wanted), None)
