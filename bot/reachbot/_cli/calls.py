"""`reach calls`: writes whose outcome is unknown."""

from pathlib import Path
from typing import Annotated

import typer

from reachbot._calls.unknowns import resolve as record_outcome
from reachbot._calls.unknowns import unknown_calls
from reachbot._cli import common
from reachbot._cli.common import DEFAULT_CONFIG, FAILED, AsJson, CommandError, ConfigFile, TenantName
from reachbot._store.protocol import ConflictError

app = typer.Typer(help="List the writes whose outcome is unknown, and record what happened.", no_args_is_help=True)


@app.command()
def unknown(config: ConfigFile = DEFAULT_CONFIG, tenant: TenantName = None, as_json: AsJson = False) -> None:
    """List them. A call's id was also its idempotency key."""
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


async def _list(config: Path, tenant: str | None, *, as_json: bool) -> None:
    async with common.opened(config) as runtime:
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
