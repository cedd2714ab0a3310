"""Holds a model's last words against what ran in its turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.replies.reply import Reply
from reachbot._documents.answers import is_document_tool
from reachbot._tools.rows import table_of
from reachbot._turn.model.claims import change_claimed, unfounded
from reachbot._turn.turn import Turn
from reachbot._types.number_words import find_numbers
from reachbot._types.phrases import plain
from reachbot._types.text import caseless

_COUNTS_TO = 31
"""A model can count rows and days, and writes dates in its own way."""
_MOST_NAMED = 5


@dataclass(frozen=True, slots=True)
class Doubts:
    false_claim: bool = False
    """The words say that something was done which was not, so they are not shown."""
    needs_the_facts: bool = False
    """The tools' own words go beside them."""
    notes: tuple[Reply, ...] = ()


def doubts_about(
    turn: Turn, text: str, outcomes: Sequence[CallOutcome], given: str, *, planned: bool, unasked: bool
) -> Doubts:
    """`given` is all that the model was told. A turn is `unasked` if it goes on from an event or a write's outcome."""
    registry = turn.assistant.registry
    searched = [each for each in outcomes if is_document_tool(registry.get(each.tool), "ask")]
    if not text or 0 < len(searched) == len(outcomes):
        return Doubts()  # Words from passages are checked with their citations.
    claim, waits = change_claimed(text), planned or any(each.final.ending.status == "pending" for each in outcomes)
    succeeded = [each.final for each in outcomes if each.final.ending.status == "ok"]
    if any((tool := registry.get(each.tool)) and (tool.writes or tool.reads_through) for each in succeeded):
        claim = claim if waits else None
    if claim and unasked and not waits:
        claim = None
    notes: tuple[Reply, ...] = () if waits else (turn.line("claims.nothing_ran"),)
    # What an earlier turn did or read may be told again.
    has_done = any(each.action for each in turn.session.exchanges) or turn.session.summary.actions
    has_read = succeeded or (turn.session.results and not outcomes)
    if claim and (waits or not (has_done or (claim == "it_was" and has_read))):
        return Doubts(false_claim=True, notes=notes)
    notes = notes if claim and not (claim == "it_was" and succeeded) else ()
    asked = [each.value for each in find_numbers(caseless(turn.text)) if each.value]
    if figures := unfounded(text, given, [*asked, *_sums(succeeded)], counts_to=_COUNTS_TO):
        what = plain("knowledge.separator", turn.language).join(figures[:_MOST_NAMED])
        notes += (turn.line("claims.unfounded", what=what),)
    return Doubts(needs_the_facts=bool(claim or figures), notes=notes)


def _sums(outcomes: Sequence[CallOutcome]) -> Iterator[float]:
    """Each column's true sum and average, which a model may well work out."""
    for table in filter(None, (table_of(each.ending.result) for each in outcomes)):
        for column in zip(*table.rows, strict=True):
            if numbers := [cell for cell in column if isinstance(cell, int | float) and abs(cell) < 1e30]:
                yield from (sum(numbers), sum(numbers) / len(numbers))
