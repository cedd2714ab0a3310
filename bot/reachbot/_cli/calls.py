"""`reach calls`: writes whose outcome is unknown, and work that was set aside."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from reachbot._audit.search import Query, pages
from reachbot._calls.queues import SET_ASIDE_PREFIX, TURNS
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.unknowns import resolve as record_outcome
from reachbot._calls.requests.unknowns import unknown_calls
from reachbot._cli import common
from reachbot._cli.common import DEFAULT_CONFIG, FAILED, AsJson, CommandError, ConfigFile, TenantName
from reachbot._store.protocol import ConflictError, Record
from reachbot._turn.assistant import Assistant
from reachbot._types.origin import Origin

app = typer.Typer(help="Deal with writes whose outcome is unknown, and work that was set aside.", no_args_is_help=True)

_ALL = 1_000_000


class _Job(BaseModel, frozen=True):
    """What an item of any queue may say about itself, other than people's words."""

    origin: Origin | None = Field(None, validation_alias=AliasChoices("origin", "to"))
    trace_id: str = ""
    call_id: str = ""
    kind: str = ""
    subject: str = ""


@app.command()
def unknown(config: ConfigFile = DEFAULT_CONFIG, tenant: TenantName = None, as_json: AsJson = False) -> None:
    """List the writes whose outcome is unknown. A call's id was also its idempotency key."""
    common.run(_list(config, tenant, as_json=as_json))


@app.command()
def resolve(
    call_id: Annotated[str, typer.Argument(metavar="ID", help="The call's id, or enough of its start.")],
    happened: Annotated[
        bool | None, typer.Option("--happened/--did-not-happen", help="What you found in the system.")
    ] = None,
    note: Annotated[str, typer.Option(help="For the requester and the audit log.")] = "",
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: TenantName = None,
) -> None:
    """Record what happened to one. Nothing is run."""
    if happened is None:
        raise typer.BadParameter("say --happened or --did-not-happen")
    common.run(_resolve(call_id, note, config, tenant, happened=happened))


@app.command()
def set_aside(config: ConfigFile = DEFAULT_CONFIG, tenant: TenantName = None, as_json: AsJson = False) -> None:
    """List the work that was given up, because it crashed or failed on every try."""
    common.run(_list_set_aside(config, tenant, as_json=as_json))


async def _list(config: Path, tenant: str | None, *, as_json: bool) -> None:
    async with common.opened(common.offline(config)) as runtime:
        calls = await unknown_calls(common.assistant_of(runtime, tenant))
    rows = [
        {
            "id": call.id,
            "user": call.requester,
            "tool": call.tool,
            "arguments": call.audited_arguments,
            "cause": call.ending.code if call.ending else None,
            "trace_id": call.request.trace_id,
        }
        for call in calls
    ]
    common.print_rows(rows, "No write has an unknown outcome.", as_json=as_json)


async def _resolve(call_id: str, note: str, config: Path, tenant: str | None, *, happened: bool) -> None:
    async with common.opened(config) as runtime:
        assistant = common.assistant_of(runtime, tenant)
        calls = await unknown_calls(assistant, call_id) if call_id else []
        if len(calls) != 1:
            raise CommandError(f"{len(calls)} unknown calls start with {call_id}. See `reach calls unknown`.", FAILED)
        try:
            await record_outcome(assistant, calls[0], happened=happened, note=note, by=common.operator())
        except ConflictError:
            raise CommandError("Its outcome has just become known, so nothing was recorded.", FAILED) from None
    typer.echo(f"Recorded, and {calls[0].requester_name} will be told.")


async def _list_set_aside(config: Path, tenant: str | None, *, as_json: bool) -> None:
    async with common.opened(common.offline(config)) as runtime:
        assistant = common.assistant_of(runtime, tenant)
        rows = [
            {"queue": TURNS, "cause": "crashed", "user": each.entry.user, "about": "", "trace_id": each.entry.trace_id}
            async for page in pages(assistant.store, Query(kind="turn", code="set_aside"))
            for each in page
        ]
        rows += [await _failed(assistant, job) for job in await assistant.store.list(SET_ASIDE_PREFIX, limit=_ALL)]
    common.print_rows(rows, "Nothing was set aside.", as_json=as_json)


async def _failed(assistant: Assistant, record: Record) -> dict[str, str | None]:
    try:
        job = _Job.model_validate_json(record.value)
    except ValidationError:  # That may be why it failed.
        job = _Job(kind="unreadable")
    user = assistant.directory.identify(job.origin).id if job.origin else None
    about, trace_id = f"{job.kind} {job.subject or job.call_id}".strip(), job.trace_id
    with suppress(ValidationError):
        if job.call_id and (call := await lifecycle.load(assistant, job.call_id)):
            user, about, trace_id = call.requester, f"{call.tool} {call.id}", call.request.trace_id
    queue = record.key.removeprefix(SET_ASIDE_PREFIX).rpartition("/")[0]
    return {"queue": queue, "cause": "failed", "user": user, "about": about, "trace_id": trace_id}
