"""The rows of a list as the items: "cancel these" after one, or "cancel all pending orders" with none."""

from reachbot._calls.plans.judging import MOST_ITEMS
from reachbot._calls.results.reading import ResultSource, read_all_rows
from reachbot._intent import Decision
from reachbot._turn.bulk.template import WriteTemplate, asks_for_a_write, same, telling, template_for
from reachbot._turn.shown_results import source_of
from reachbot._turn.single_request import read_request
from reachbot._turn.turn import Turn
from reachbot._turn.wordings import read_as
from reachbot._types.language_packs import any_of, listed
from reachbot._types.tables import Table
from reachbot._types.text import localize

_COLUMNS_TRIED = 3


async def the_last_list(turn: Turn, text: str) -> Decision | None:
    """All of it, read again, and not only the page that was shown. The card gives the count."""
    results = turn.session.results
    these = any_of("plans.these").search(text) if results and results[-1].is_list else None
    if not (these and asks_for_a_write(turn, text.replace(these[0], " "))):
        return None
    before, after = text[: these.start()], text[these.end() :]
    return await _over_the_rows(turn, source_of(results[-1]), before, after, text)


async def all_that_match(turn: Turn, text: str) -> Decision | None:
    parts = read_as("plans.all_that_match", text)
    if not (parts and asks_for_a_write(turn, parts["verb"])):
        return None
    what = any_of("plans.all_word").sub(" ", parts["what"])
    for wording in listed("plans.a_list_of"):
        read = await read_request(turn.afresh(), wording.format(what))
        tool = turn.assistant.registry.get(read.tool or "")
        # A filter that was left out would widen the plan, so every word must have been used.
        if tool and not tool.writes and len(read.intents) == 1 and not read.text and not tool.subject(read.params):
            source = ResultSource(tool=tool.name, arguments=read.params)
            return await _over_the_rows(turn, source, parts["verb"], parts.get("rest", ""), parts["verb"])
    return None


async def repeated_over_the_last_list(turn: Turn, template: WriteTemplate, words: str) -> Decision | None:
    """For a model that made the call for one row, and asked for it to be made for each."""
    if not turn.session.results:
        return None
    rows = await _all_rows(turn, source_of(turn.session.results[-1]))
    if isinstance(rows, Decision):
        return rows
    item = str(template.params[template.varies])
    place = next((at for at in range(len(rows.columns)) if any(same(row[at], item) for row in rows.rows)), None)
    return None if place is None else _repeated(turn, template, rows, place, words)


async def _over_the_rows(turn: Turn, source: ResultSource, before: str, after: str, words: str) -> Decision | None:
    rows = await _all_rows(turn, source)
    if isinstance(rows, Decision):
        return rows
    keys = [at for at, column in enumerate(rows.columns) if _may_be_a_key(rows, at)]
    keys.sort(key=lambda at: not any_of("plans.an_identifier").search(rows.columns[at].name))
    for at in keys[:_COLUMNS_TRIED]:
        item = str(rows.rows[0][at])
        if (template := await template_for(turn, f"{before} {item} {after}", item)) and _fits(
            turn, template, source, item
        ):
            return _repeated(turn, template, rows, at, words)
    return None


async def _all_rows(turn: Turn, source: ResultSource) -> Table | Decision:
    found = await read_all_rows(turn.dispatcher, source)
    if (ending := found.outcome.ending).status != "ok":
        return Decision(kind="tell", text=localize(ending.message, turn.language), direct=True)
    if not (found.table and found.table.rows):
        return telling(turn, "plans.empty_list")
    if len(found.table.rows) > MOST_ITEMS:
        return telling(turn, "plans.too_many", limit=f"{MOST_ITEMS:,}")
    return telling(turn, "plans.list_cut") if found.cut else found.table


def _repeated(turn: Turn, template: WriteTemplate, rows: Table, at: int, words: str) -> Decision:
    return template.repeated(turn, words, [{template.varies: str(row[at])} for row in rows.rows])


def _may_be_a_key(rows: Table, at: int) -> bool:
    cells = [row[at] for row in rows.rows]
    return (
        rows.columns[at].type != "time"
        and all(isinstance(cell, str | int) for cell in cells)
        and len(set(cells)) == len(cells)
    )


def _fits(turn: Turn, template: WriteTemplate, source: ResultSource, item: str) -> bool:
    """A bare number from one domain's list is no identifier of another's."""
    names_one = template.tool.subject({template.varies: item}) is not None
    return names_one and (not item.isdecimal() or turn.assistant.registry[source.tool].target == template.tool.target)
