"""What a model is told of each call that it made."""

from pydantic import JsonValue

from reachbot._calls.execution.result_checks import rows_affected
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.replies.excerpts import Excerpt
from reachbot._tools.rows import declared_table, rows_in
from reachbot._turn.model.intents import PAGE
from reachbot._types.intent import Arguments
from reachbot._types.phrases import prompt
from reachbot._types.text import localize


def outcome_message(outcome: CallOutcome, page: int) -> JsonValue:
    ending = outcome.final.ending
    if ending.status == "pending":
        waits = outcome.call is None or outcome.call.state != "queued"
        return {"status": "awaiting confirmation" if waits else "started", "note": prompt("pending")}
    if ending.status != "ok":
        return {"status": ending.status, "code": ending.code, "message": localize(ending.message, "en")}
    result, found = ending.result, rows_in(ending.result)
    if (table := declared_table(result)) and isinstance(result, dict):
        told = {name: result[name] for name in ("caption", "rows", "total", "note") if result.get(name)}
        excerpt = Excerpt.of(told, page, rows=table.page_size)
    else:
        excerpt = Excerpt.of(result, page)
    extras: Arguments = {
        "total": None if table else excerpt.total,
        "more": f"call again with {PAGE}={page + 1}" if excerpt.more else None,
        "rows_affected": rows_affected(result),
        "answered_by": outcome.stand_in.tool if outcome.stand_in else None,
        "note": prompt("table") if found and found[0] else None,
    }
    return {"status": "ok", "result": excerpt.value} | {key: value for key, value in extras.items() if value}


def not_run(code: str, message: str) -> JsonValue:
    return {"status": "error", "code": code, "message": f"Not run. {message}"}
