"""`reach token`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from reachbot._cli import common
from reachbot._cli.common import DEFAULT_CONFIG, AsJson, CommandError, ConfigFile, TenantName, UserName
from reachbot._turn.personal import access_tokens
from reachbot._types.people import Person

app = typer.Typer(help="Personal tokens for MCP clients.", no_args_is_help=True)


@app.command()
def create(
    user: UserName,
    name: Annotated[str, typer.Option(help="What it is for, such as laptop.")] = "",
    days: Annotated[float | None, typer.Option(help="How long it works. The default is token_life.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: TenantName = None,
) -> None:
    """Print a new bearer token, alone on the last line."""
    common.run(_create(user, name, None if days is None else days * 86400, config, tenant))


@app.command("list")
def list_tokens(
    user: UserName, config: ConfigFile = DEFAULT_CONFIG, tenant: TenantName = None, as_json: AsJson = False
) -> None:
    """Show a person's tokens."""
    common.run(_list(user, config, tenant, as_json=as_json))


@app.command()
def revoke(
    token_id: Annotated[str, typer.Argument(metavar="ID", help="As `reach token list` shows it.")],
    user: UserName,
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: TenantName = None,
) -> None:
    """End a token at once, on every replica."""
    common.run(_revoke(token_id, user, config, tenant))


async def _create(user: str, name: str, life: float | None, config: Path, tenant: str | None) -> None:
    async with common.opened(common.offline(config)) as runtime:
        assistant = common.assistant_of(runtime, tenant)
        person = common.person_of(assistant, user)
        try:
            token, kept = await access_tokens.create(assistant, person, name=name, life=life, by=common.operator())
        except access_tokens.NoTokenError as error:
            raise CommandError(str(error)) from None
    until = _time(kept.expires, person)
    typer.echo(f"Token {kept.id} opens /mcp/{assistant.name} until {until}. It is not shown again.", err=True)
    typer.echo(token)


async def _list(user: str, config: Path, tenant: str | None, *, as_json: bool) -> None:
    async with common.opened(common.offline(config)) as runtime:
        assistant = common.assistant_of(runtime, tenant)
        person = common.person_of(assistant, user)
        tokens = await access_tokens.tokens_of(assistant, person.id)
    rows = [
        {"id": each.id, "name": each.name, "made": _time(each.created, person), "expires": _time(each.expires, person)}
        for each in tokens
    ]
    common.print_rows(rows, f"{user} has no tokens.", as_json=as_json)


async def _revoke(token_id: str, user: str, config: Path, tenant: str | None) -> None:
    async with common.opened(common.offline(config)) as runtime:
        assistant = common.assistant_of(runtime, tenant)
        if not await access_tokens.revoke(assistant, assistant.directory.id_of(user), token_id, by=common.operator()):
            raise CommandError(f"{user} has no token with that id. `reach token list --as {user}` shows the ids.")
    typer.echo(f"Revoked {token_id}.")


def _time(moment: float, person: Person) -> str:
    return datetime.fromtimestamp(moment, person.timezone).isoformat(timespec="minutes")
