"""Buttons for a question about an identifier: the first few things that the read named in `x-candidates` finds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from reachbot._intent import Decision
from reachbot._intent.decisions import MAX_LABEL
from reachbot._tools.rows import rows_in
from reachbot._turn.steering_checks import scan
from reachbot._turn.turn import Turn
from reachbot._types.phrases import plain
from reachbot._types.working import Option

_MOST = 3


async def with_candidates(turn: Turn, decision: Decision) -> Decision:
    """The read gets the message's own filters, as in "cancel the Kite Toys order", and is guarded like any other."""
    assistant, question = turn.assistant, decision.question
    tool = assistant.registry.get(decision.tool or "")
    if not (tool and question and question.argument) or question.options:
        return decision
    source = tool.properties.get(question.argument, {}).get("x-candidates")
    reader = assistant.registry.get(f"{tool.target}.{source['tool']}") if source else None
    if not (source and reader) or reader.name not in turn.allowed:
        return decision
    extract = partial(assistant.matcher.extract, reader, turn.text, assistant.now(turn.person))
    said = await assistant.matching(extract, turn.text)
    filters = said | source.get("for", {}).get(tool.name.rpartition(".")[2], {})
    read = await turn.dispatcher.read(reader.name, {k: v for k, v in filters.items() if k in reader.properties})
    rows, _ = (rows_in(read.ending.result) if read.ending.status == "ok" else None) or ([], {})
    options = [
        Option(
            label=_label(row, [source["value"], *source.get("label", ())]),
            tool=tool.name,
            params={**question.call.params, question.argument: row[source["value"]]},
        )
        for row in rows[:_MOST]
        if row.get(source["value"])
    ]
    labels = tuple(option.label for option in options)
    scan(turn, list(labels), f"the result of {reader.name}")
    # Words that chose the buttons are not left out after all.
    note = plain("dialogue.left_out", turn.language, words=", ".join(map(str, said.values())))
    text = decision.text.replace(note, "") if options else decision.text
    return replace(
        decision, text=text, choices=labels, question=question.model_copy(update={"options": options, "text": text})
    )


def _label(row: Mapping[str, object], fields: Sequence[str]) -> str:
    """A field that this person may not see is not in the row."""
    return " ".join(" · ".join(str(row[name]) for name in fields if row.get(name)).split())[:MAX_LABEL].strip()
