"""The rows of a list as the items: "cancel these" after one, or "cancel all pending orders" with none."""

import re
from dataclasses import dataclass

from reachbot._calls.plans.judging import MOST_ITEMS
from reachbot._calls.replies.wording import call_text
from reachbot._calls.results.reading import AllRows, ResultSource, read_all_rows
from reachbot._intent import Decision
from reachbot._turn.bulk.template import WriteTemplate, likely_write, noting, same, telling, template_for
from reachbot._turn.shown_results import source_of
from reachbot._turn.single_request import read_request
from reachbot._turn.turn import Turn
from reachbot._turn.wordings import read_as
from reachbot._types.intent import Arguments
from reachbot._types.language_packs import any_of, listed
from reachbot._types.number_words import find_numbers
from reachbot._types.phrases import plain
from reachbot._types.tables import Table
from reachbot._types.text import caseless, localize

_COLUMNS_TRIED = 3
_WORDS_TRIED = 8


@dataclass(frozen=True, slots=True)
class _Request:
    """The words for the write, on each side of the place for an item."""

    before: str
    after: str
    words: str
    answers: Arguments
    why: str = ""
    """A reason picks no rows, so a tool that takes none may leave it out."""
    needs_its_end: bool = False
    """The words `after` may be a filter, so they must give the write an argument that it needs."""


async def the_last_list(turn: Turn, text: str, answers: Arguments) -> Decision | None:
    """All of it, read again, and not only the page that was shown. The card gives the count."""
    results = turn.session.results
    if not (results and results[-1].is_list and (these := any_of("plans.these").search(text))):
        return None
    request = _Request(text[: these.start()], text[these.end() :], text, answers)
    # In "freeze these members", the plural makes the list look likelier than the write.
    if not (likely_write(turn, f"{request.before} {request.after}") or likely_write(turn, request.before)):
        return None
    source = source_of(results[-1])
    return await _over_the_rows(turn, source, _whole(turn, await read_all_rows(turn.dispatcher, source)), request)


async def all_that_match(turn: Turn, text: str, matched: Decision, answers: Arguments) -> Decision | None:
    parts = read_as("plans.all_that_match", text) or _with_no_all(turn, text, matched)
    if not (parts and likely_write(turn, verb := parts["verb"])):
        return None
    what, rest = any_of("plans.all_word").sub(" ", parts["what"]), parts.get("rest", "")
    if unfinished := any_of("plans.unfinished").search(what):
        return telling(turn, "plans.filter_unclear", words=unfinished[0].strip())
    # In "move all expired members to basic", the last words belong to the write.
    if cut := any_of("plans.after_the_list").search(what):
        request = _Request(
            verb, f"{cut[0]} {rest}", _each_in(cut[0]), answers, parts.get("why", ""), needs_its_end=True
        )
        found = await _over_those(turn, what[: cut.start()], request)
        if found and found.kind != "tell":
            return found
    return await _over_those(turn, what, _Request(verb, rest, verb, answers, why=parts.get("why", "")))


def _with_no_all(turn: Turn, text: str, matched: Decision) -> dict[str, str] | None:
    """ "Cancel the pending orders", if it starts as the write's own examples do and the matcher can only ask."""
    parts = read_as("plans.those_that_match", text) if matched.kind == "ask" and not matched.continues else None
    if not (parts and matched.question and not matched.question.argument):
        return None
    tool = likely_write(turn, verb := caseless(parts["verb"]))
    starts = (re.match(rf"{re.escape(verb)}(?![a-z])", caseless(each)) for each in (tool.examples if tool else ()))
    return parts if any(starts) else None


def _each_in(words: str) -> str:
    return found[0] if (found := any_of("plans.each").search(words)) else ""


async def _over_those(turn: Turn, what: str, request: _Request) -> Decision | None:
    if not (source := await _list_of(turn, what)):
        return None
    # A read may pass over a number or a "latest". If the list is the same without it, it was not applied.
    spans = [(number.start, number.end) for number in find_numbers(what.lower())]
    spans += [found.span() for found in any_of("plans.a_superlative").finditer(what)]
    for start, end in spans[:_WORDS_TRIED]:
        if await _list_of(turn, f"{what[:start]} {what[end:]}") == source:
            return telling(turn, "plans.filter_unclear", words=what[start:end])
    read = await read_all_rows(turn.dispatcher, source)
    found = await _over_the_rows(turn, source, _whole(turn, read), request)
    # The card shows the rows, and only this says how they were picked.
    has_a_parser = turn.assistant.registry[source.tool].understand is not None
    caption = read.table.caption if read.table and has_a_parser else ""
    how = caption or call_text(turn.assistant, source.tool, source.arguments, turn.language)
    return found and noting(found, plain("plans.from_the_list", turn.language, list=how))


async def _list_of(turn: Turn, what: str) -> ResultSource | None:
    for wording in listed("plans.a_list_of"):
        read = await read_request(turn.afresh(), wording.format(what))
        tool = turn.assistant.registry.get(read.tool or "")
        # A filter that was left out would widen the plan, so every word must have been used.
        if tool and not tool.writes and len(read.intents) == 1 and not read.text and not tool.subject(read.params):
            return ResultSource(tool=tool.name, arguments=read.params)
    return None


async def repeated_over_the_last_list(turn: Turn, template: WriteTemplate, words: str) -> Decision | None:
    """For a model that made the call for one row, and asked for it to be made for each."""
    if not turn.session.results:
        return None
    rows = _whole(turn, await read_all_rows(turn.dispatcher, source_of(turn.session.results[-1])))
    if isinstance(rows, Decision):
        return rows
    item = str(template.params[template.varies])
    place = next((at for at in range(len(rows.columns)) if any(same(row[at], item) for row in rows.rows)), None)
    return None if place is None else _repeated(turn, template, rows, place, words)


async def _over_the_rows(
    turn: Turn, source: ResultSource, rows: Table | Decision, request: _Request
) -> Decision | None:
    if isinstance(rows, Decision):
        return rows
    keys = [at for at, column in enumerate(rows.columns) if _may_be_a_key(rows, at)]
    keys.sort(key=lambda at: not any_of("plans.an_identifier").search(rows.columns[at].name))
    for at in keys[:_COLUMNS_TRIED]:
        item = str(rows.rows[0][at])
        template = await template_for(turn, request.before, item, request.after, request.answers)
        if template and _fits(turn, template, source, item):
            if request.needs_its_end:
                bare = await template_for(turn, request.before, item, "", {})
                if bare and len(template.missing(turn)) >= len(bare.missing(turn)):
                    return None
            if not request.why:
                return _repeated(turn, template, rows, at, request.words)
            full = await template_for(turn, request.before, item, request.after + request.why, request.answers)
            if full and full.tool is template.tool and full.params != template.params and not full.left_out_words:
                return _repeated(turn, full, rows, at, request.words)
            left_out = plain("plans.no_place_for_a_reason", turn.language)
            return noting(_repeated(turn, template, rows, at, request.words), left_out)
    return None


def _whole(turn: Turn, found: AllRows) -> Table | Decision:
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
    return template.names_one(item) and (
        not item.isdecimal() or turn.assistant.registry[source.tool].target == template.tool.target
    )
