"""`reach chat`."""

from pathlib import Path

import typer

from reachbot._cli.common import DEFAULT_CONFIG, ConfigFile, TenantName, UserName, assistant_of, opened, person_of, run
from reachbot._cli.terminal import Terminal
from reachbot._runtime.reloading import follow_config

app = typer.Typer()


@app.command()
def chat(user: UserName, config: ConfigFile = DEFAULT_CONFIG, tenant: TenantName = None) -> None:
    """Chat in the terminal as one of the users."""
    run(_chat(user, config, tenant))


async def _chat(user: str, config: Path, tenant: str | None) -> None:
    async with opened(config) as runtime:
        person_of(assistant_of(runtime, tenant), user)
        await runtime.settle_tools()
        runtime.start(serving=False)
        runtime.spawn("watching the config", lambda: follow_config(runtime))
        await Terminal(lambda: assistant_of(runtime, tenant), user, runtime.loaded.folder / "downloads").converse()
