"""`more`, `page 3` and `sort by`: the last result again, shown another way."""

from dataclasses import replace

from reachbot._calls.presenter import Presenter
from reachbot._calls.results.reading import read_all_rows
from reachbot._memory.session import ShownResult
from reachbot._tools.rows import column_named
from reachbot._turn.commands.command import Parts, command
from reachbot._turn.intent_dispatcher import IntentDispatcher
from reachbot._turn.result_requests import sort_asked
from reachbot._turn.shown_results import show, source_of
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._turn.wordings import read_as
from reachbot._types.phrases import plain
from reachbot._types.tables import Column, Table


@command("results.more")
async def more(turn: Turn, parts: Parts) -> TurnAnswer | None:
    """Of the latest list, also after one of its rows was opened."""
    session = turn.session
    last = next((each for each in reversed(session.results) if each.more or each.is_list), None)
    if not (last and (tool := turn.assistant.registry.get(last.tool))):
        return None
    turn, session.working.question = turn.as_request(continues=True), None
    if last.sort:
        return await _show_sorted(turn, last, last.page + 1) if last.more else None
    if last.more:
        return await IntentDispatcher(turn).dispatch([tool.intent(last.params, 1.0)], "direct", page=last.page + 1)
    if tool.first_page is None:
        return None
    page = last.params.get("page")
    following = {**last.params, "page": (page if isinstance(page, int) else tool.first_page) + 1}
    return await IntentDispatcher(turn).dispatch([tool.intent(following, 1.0)], "direct")


@command("results.page")
async def go_to_page(turn: Turn, parts: Parts) -> TurnAnswer | None:
    last = next((each for each in reversed(turn.session.results) if each.is_list), None)
    if not (last and (tool := turn.assistant.registry.get(last.tool))):
        return None
    turn, turn.session.working.question = turn.as_request(continues=True), None
    own_page = tool.first_page is not None and not last.sort
    asked = last.params.get("page") if own_page else last.page
    first = tool.first_page if own_page and tool.first_page is not None else 1
    page = first - 1 + int(parts["number"]) if "number" in parts else (asked if isinstance(asked, int) else first) - 1
    page = max(page, first)
    if last.sort:
        return await _show_sorted(turn, last, page)
    if own_page:
        return await IntentDispatcher(turn).dispatch([tool.intent({**last.params, "page": page}, 1.0)], "direct")
    return await IntentDispatcher(turn).dispatch([tool.intent(last.params, 1.0)], "direct", page=page)


@command("results.sort")
async def sort(turn: Turn, parts: Parts) -> TurnAnswer | None:
    last = next((each for each in reversed(turn.session.results) if each.is_list), None)
    if not (last and last.columns):
        return None
    if not (column := _column_named(parts["by"], last.columns)):
        if turn.model_caller or any(tool.name == last.tool for tool in turn.assistant.tools_with_parsers):
            return None
        return turn.says("results.no_such_column", name=parts["by"], names=", ".join(c.heading for c in last.columns))
    last.sort = sort_asked(parts, column)
    return await _show_sorted(turn.as_request(continues=True), last, 1)


COMMANDS = (more, go_to_page, sort)


async def _show_sorted(turn: Turn, last: ShownResult, page: int) -> TurnAnswer:
    """All its rows are read again, since the page that was shown need not hold the first of them."""
    found = await read_all_rows(turn.dispatcher, source_of(last))
    outcome, session = found.outcome, turn.session
    intent = turn.intent(outcome.tool, outcome.arguments, 1.0, "resolved" if found.table else "failed")
    if not found.table:
        last.sort = None
        return TurnAnswer(replies=tuple(await show(turn, outcome)), intent=intent, by="direct", outcomes=(outcome,))
    table = _as_it_was_shown(turn, found.table, last)
    presented = Presenter(turn.assistant, turn.request).present_table(table, page)
    last.page, last.more = page, presented.more
    session.results = [*(each for each in session.results if each is not last), last]
    # "The first one" is now the first of these rows.
    names = [column.name for column in table.columns]
    rows = [dict(zip(names, row, strict=True)) for drawn in presented.replies[0].tables for row in drawn.rows]
    outcome = replace(outcome, ending=replace(outcome.ending, result=[*rows]))
    session.working.turn_has_calls = False
    IntentDispatcher(turn).note(outcome, presented.replies[0].text)
    return TurnAnswer(replies=tuple(presented.replies), intent=intent, by="direct", outcomes=(outcome,))


def _as_it_was_shown(turn: Turn, table: Table, last: ShownResult) -> Table:
    shown = {column.name: column for column in last.columns}
    columns = [shown[column.name] for column in table.columns if column.name in shown]
    by = shown[(last.sort or "").removeprefix("-")]
    way = "falling" if (last.sort or "").startswith("-") else "rising"
    order = plain(
        f"results.sorted_{way}_{by.type if by.type in ('number', 'time') else 'text'}", turn.language, by=by.heading
    )
    return Table(
        columns=columns,
        rows=[row[: len(columns)] for row in table.rows],
        caption=f"{table.caption}\n{order}",
        note=table.note,
    )


def _column_named(words: str, columns: tuple[Column, ...]) -> Column | None:
    sums = [
        column for column in columns if column.unit not in ("", "%") and read_as("results.a_sum", words) is not None
    ]
    times = [column for column in columns if column.type == "time" and read_as("results.a_time", words) is not None]
    return column_named(words, columns) or next((found[0] for found in (sums, times) if len(found) == 1), None)
