"""Reads all the rows of a call, through the guard: as one stream where the tool offers that, or else page by page."""

from dataclasses import dataclass, replace

from pydantic import BaseModel, JsonValue

from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.relative_dates import for_today
from reachbot._calls.replies.wording import call_text, value_words
from reachbot._calls.tool_dispatcher import ToolDispatcher
from reachbot._tools.rows import declared_table, inferred_table, rows_in, says_more, sorted_by, table_of
from reachbot._tools.spec import ToolSpec
from reachbot._types.defaults import MOST_ROWS
from reachbot._types.intent import Arguments
from reachbot._types.phrases import plain
from reachbot._types.tables import Table
from reachbot._types.text import Language

MOST_PAGES = 200


class ResultSource(BaseModel, frozen=True):
    """The call that made a result, and how the result was shown."""

    tool: str
    arguments: Arguments = {}
    sort: str | None = None
    labels: dict[str, str] = {}
    """The columns that were shown, in order, with their headings."""


@dataclass(frozen=True, slots=True)
class AllRows:
    outcome: CallOutcome
    """Of the first read."""
    table: Table | None = None
    """None if that failed or has no rows. If rows are missing, its note says so."""
    cut: bool = False


async def read_all_rows(dispatcher: ToolDispatcher, source: ResultSource) -> AllRows:
    tool = dispatcher.workspace.registry.get(source.tool)
    arguments = for_today(tool, source.arguments, dispatcher.workspace.now(dispatcher.person).date())
    arguments = {name: value for name, value in arguments.items() if name != _pager(tool)}
    first = await dispatcher.read(source.tool, {**arguments, **_place(tool, 0, 0)}, all_rows=True)
    if not (tool and first.ending.status == "ok"):
        return AllRows(first)
    result, language = first.ending.result, dispatcher.request.language
    what = call_text(dispatcher.workspace, tool.name, first.arguments, language)
    if (table := table_of(result, paged=_pager(tool) is not None)) is None:
        return AllRows(first, _one_row(result, what))
    if _pager(tool) and not tool.all_rows:
        table, cut = await _further_pages(dispatcher, tool, arguments, result, table)
    else:
        cut = says_more(result) or (table.total or 0) > len(table.rows)
    cut |= len(table.rows) > MOST_ROWS
    table = replace(table, rows=table.rows[:MOST_ROWS], total=None, caption=table.caption or what)
    table = _as_shown(_translated(table, tool, language), source)
    note = plain("results.cut", language, count=f"{len(table.rows):,}") if cut else ""
    return AllRows(first, replace(table, note=note), cut)


async def _further_pages(
    dispatcher: ToolDispatcher, tool: ToolSpec, arguments: Arguments, result: JsonValue, first: Table
) -> tuple[Table, bool]:
    page = _objects(result)
    rows, total, cut = list(page), first.total or 0, True
    counted = total > len(page)
    for number in range(1, MOST_PAGES + 1):
        holder = (rows_in(result) or ([], {}))[1]
        is_last = holder.get("pages") == number or holder.get("has_more") is False
        if not page or is_last or (counted and len(rows) >= total):
            cut = False
            break
        if number == MOST_PAGES or len(rows) > MOST_ROWS:
            break
        place = _place(tool, number, len(rows))
        ending = (await dispatcher.read(tool.name, {**arguments, **place}, all_rows=True)).ending
        if ending.status != "ok":
            cut = ending.fault or ending.status == "denied"  # Otherwise it has refused a page past its last.
            break
        # Some tools answer a page past their last with the last again.
        result, page = ending.result, [] if _objects(ending.result) == page else _objects(ending.result)
        rows += page
    if declared_table(result):
        table = replace(first, rows=[[row.get(column.name) for column in first.columns] for row in rows])
    else:
        table = inferred_table(rows)
    return table, cut or (counted and len(rows) < total)


def _pager(tool: ToolSpec | None) -> str | None:
    if tool and tool.first_page is not None:
        return "page"
    return "offset" if tool and tool.properties.get("offset", {}).get("type") == "integer" else None


def _place(tool: ToolSpec | None, pages_read: int, rows_read: int) -> Arguments:
    if tool and tool.first_page is not None:
        return {"page": tool.first_page + pages_read}
    return {"offset": rows_read} if _pager(tool) else {}


def _objects(result: JsonValue) -> list[dict[str, JsonValue]]:
    return found[0] if (found := rows_in(result)) else []


def _one_row(result: JsonValue, caption: str) -> Table | None:
    return replace(inferred_table([result]), caption=caption) if isinstance(result, dict) and result else None


def _translated(table: Table, tool: ToolSpec, language: Language) -> Table:
    words = [value_words(tool, column.name, language) for column in table.columns]
    if not any(words):
        return table
    return replace(
        table, rows=[[known.get(cell, cell) for known, cell in zip(words, row, strict=True)] for row in table.rows]
    )


def _as_shown(table: Table, source: ResultSource) -> Table:
    """The columns that were shown come first, under their headings."""
    places = {column.name: at for at, column in enumerate(table.columns)}
    order = list(dict.fromkeys([*(places[name] for name in source.labels if name in places), *places.values()]))
    columns = [table.columns[at] for at in order]
    table = replace(
        table,
        columns=[replace(column, label=source.labels.get(column.name, column.label)) for column in columns],
        rows=[[row[at] for at in order] for row in table.rows],
    )
    return sorted_by(table, source.sort) if source.sort and source.sort.removeprefix("-") in places else table
