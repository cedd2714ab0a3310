"""`reach trace`: one request, from its message to the delivery of its replies."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer
from pydantic import JsonValue

from reachbot._audit.entries import Entry, Said
from reachbot._audit.export import as_row
from reachbot._audit.search import Found, timeline, words
from reachbot._cli import common
from reachbot._cli.audit import opened_log
from reachbot._cli.common import DEFAULT_CONFIG, FAILED, AsJson, CommandError, ConfigFile, TenantName
from reachbot._turn.personal.credentials import without_credentials

app = typer.Typer()


@app.command()
def trace(
    trace_id: Annotated[str, typer.Argument(metavar="ID", help="From a reply, a log line or `reach audit`.")],
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: TenantName = None,
    as_json: AsJson = False,
) -> None:
    """Show one turn step by step."""
    common.run(_trace(trace_id.strip("` .。\n").lower(), config, tenant, as_json=as_json))


async def _trace(trace_id: str, path: Path, tenant: str | None, *, as_json: bool) -> None:
    async with opened_log(path, tenant) as (config, name, store):
        founds = await timeline(store, trace_id)
        turn = next((found for found in founds if found.entry.kind == "turn"), None)
        said = await words(store, turn.entry) if turn else None
    if said:  # The first release kept passwords as they were typed.
        message, *replies = without_credentials(said.message, said.replies)
        said = said.model_copy(update={"message": message, "replies": tuple(replies)})
    if not founds:
        advice = "For a request's code or an order number, use `reach audit --about`."
        raise CommandError(f"The audit log of {name} has no trace {trace_id}. {advice}", FAILED)
    if as_json:
        heard = {"message": said.message if said else None, "replies": said.replies if said else ()}
        common.print_json({"trace_id": trace_id, **heard, "entries": [as_row(found) for found in founds]})
        return
    start = turn.at - (turn.entry.latency_ms or 0) / 1000 if turn else founds[0].at
    began = datetime.fromtimestamp(start, ZoneInfo(config.tenants[name].timezone))
    typer.echo(f"Trace {trace_id}, {began:%Y-%m-%d %H:%M:%S %Z}")
    for at, step, text in _steps(founds, turn, said, start):
        after = "" if at is None else f"+{max(0, at - start):.3f}s"
        typer.echo(f"{after:>10}  {step:<9} " + common.printable(text).replace("\n", "\n" + " " * 22))


def _steps(
    founds: Sequence[Found], turn: Found | None, said: Said | None, start: float
) -> Iterator[tuple[float | None, str, str]]:
    """A turn is stored in one commit at its end, so the steps within it have a length and no time."""
    if turn:
        message = said.message if said else "(the text is no longer kept)"
        yield start, "message", f"{turn.entry.user} on {turn.entry.channel}: {message}"
    for _, commit in groupby(founds, lambda found: found.at):
        together = list(commit)
        turns = [found.entry for found in together if found.entry.kind == "turn"]
        for entry in turns:
            yield from ((None, "model", text) for text in _model_steps(entry))
        for found in together:
            within = turns and found.entry.kind != "turn"
            yield None if within else found.at, found.entry.kind, _described(found.entry)
            if isinstance(sql := found.entry.detail.get("sql"), str):
                yield None, "sql", sql
            if found is turn and said:
                yield from ((None, "reply", reply) for reply in said.replies)


def _model_steps(entry: Entry) -> Iterator[str]:
    steps = entry.detail.get("steps")
    for step in steps if isinstance(steps, list) else ():
        if isinstance(step, dict):
            yield f"{step.get('model')}: {step.get('outcome')}, {step.get('tokens')} tokens, {step.get('ms')} ms"


def _described(entry: Entry) -> str:
    what = [entry.tool, entry.arguments and _shown(entry.arguments), entry.status, entry.code]
    facts = [
        entry.latency_ms and f"{entry.latency_ms:.0f} ms",
        entry.kind == "delivery" and f"on {entry.channel}",
        entry.kind not in ("turn", "call") and entry.user and f"by {entry.user}",
        entry.confirmed_by and f"confirmed by {entry.confirmed_by}",
        entry.approved_by and f"approved by {' and '.join(entry.approved_by)}",
        *(f"{name} {_shown(value)}" for name, value in entry.detail.items() if name not in ("steps", "session", "sql")),
    ]
    return ", ".join([" ".join(map(str, filter(None, what))), *map(str, filter(None, facts))])


def _shown(value: JsonValue) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
