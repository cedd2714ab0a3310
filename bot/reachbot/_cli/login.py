"""`reach login`."""

from pathlib import Path

import typer

from reachbot._cli import common
from reachbot._cli.common import DEFAULT_CONFIG, CommandError, ConfigFile, TenantName, UserName
from reachbot._store.protocol import Commit
from reachbot._turn.personal.login_tokens import NoLinkError, new_link
from reachbot._types.phrases import plain

app = typer.Typer()


@app.command()
def login(user: UserName, config: ConfigFile = DEFAULT_CONFIG, tenant: TenantName = None) -> None:
    """Print a one-use link to the web chat and the console."""
    common.run(_login(user, config, tenant))


async def _login(user: str, config: Path, tenant: str | None) -> None:
    async with common.opened(common.offline(config)) as runtime:
        assistant, commit = common.assistant_of(runtime, tenant), Commit()
        try:
            link = new_link(assistant, commit, common.person_of(assistant, user), by=common.operator())
        except NoLinkError as error:
            raise CommandError(plain(str(error), "en")) from None
        await assistant.store.commit(commit)
    typer.echo(link)
