"""`reach erase`."""

import sys
from dataclasses import astuple
from pathlib import Path
from typing import Annotated

import typer

from reachbot._cli import common
from reachbot._cli.common import DEFAULT_CONFIG, FAILED, AsJson, CommandError, ConfigFile, TenantName
from reachbot._turn.personal.erasing import erase as erase_person
from reachbot._types.suggest import suggestion

app = typer.Typer()


@app.command()
def erase(
    user: Annotated[str, typer.Argument(help="A key of `users`, also a former one, or CHANNEL:ACCOUNT.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: TenantName = None,
    as_json: AsJson = False,
) -> None:
    """Delete all that is stored about one person, and withdraw their open requests."""
    if sys.stdin.isatty() and not yes:
        typer.confirm(f"Erase {user}? This cannot be undone.", abort=True, err=True)
    common.run(_erase(user, config, tenant, as_json=as_json))


async def _erase(user: str, config: Path, tenant: str | None, *, as_json: bool) -> int:
    async with common.opened(config) as runtime:
        assistant = common.assistant_of(runtime, tenant)
        erasure = await erase_person(assistant, user, by=common.operator())
    if user not in assistant.directory.people and not any(astuple(erasure)):
        hint = suggestion(user, assistant.directory.people) or "."
        raise CommandError(f"{assistant.name} has no user {user}, and nothing stored under that name{hint}")
    if as_json:
        common.print_json(erasure)
    else:
        typer.echo(
            f"Erased {user}. Records: {erasure.records}. Calls: {erasure.calls} ({erasure.withdrawn} withdrawn). "
            f"Undelivered replies: {erasure.undelivered}."
        )
    if erasure.left:
        advice = "Let them end, or see `reach calls unknown`; then run this again."
        raise CommandError(f"Calls that are running or of unknown outcome were kept: {erasure.left}. {advice}", FAILED)
    return 0
