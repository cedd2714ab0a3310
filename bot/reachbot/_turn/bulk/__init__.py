"""Reads a request for many writes: pasted identifiers, "these", "all that match", a file, or several requests in one.

Each finds the write by giving the matcher the request for one item, and repeats that intent for the others.
"""

from reachbot._intent import Decision
from reachbot._turn.bulk.clauses import several_requests, with_a_message
from reachbot._turn.bulk.lists import all_that_match, the_last_list
from reachbot._turn.bulk.pasted import pasted_items
from reachbot._turn.bulk.sheets import from_a_sheet
from reachbot._turn.bulk.template import PlanDecision, without
from reachbot._turn.turn import Turn
from reachbot._turn.wordings import read_as, tidied


async def find_plan(turn: Turn, text: str, matched: Decision) -> Decision | None:
    """`matched` is what the message means as a single request. None if that stands."""
    if (parts := read_as("plans.and_tell", tidied(text))) and len(matched.intents) < 2:
        first = await turn.match(parts["request"])
        return with_a_message(turn, await _many(turn, parts["request"], first) or first, parts)
    return await _many(turn, text, matched)


async def _many(turn: Turn, text: str, matched: Decision) -> Decision | None:
    if parts := read_as("plans.with_exceptions", tidied(text)):
        found = await _items(turn, parts["request"], Decision(kind="unknown"))
        return without(turn, found, parts["ids"]) if isinstance(found, PlanDecision) else found
    return await _items(turn, text, matched) or (None if matched.kind == "act" else await several_requests(turn, text))


async def _items(turn: Turn, text: str, matched: Decision) -> Decision | None:
    if from_file := await from_a_sheet(turn, text):
        return from_file
    if len(matched.intents) > 1 and not turn.plans:
        return None
    pasted = await pasted_items(turn, text) if len(matched.intents) < 2 else None
    return pasted or await the_last_list(turn, tidied(text)) or await all_that_match(turn, tidied(text))
