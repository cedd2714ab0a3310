"""`reach store`."""

from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import typer

from reachbot._cli import common
from reachbot._cli.common import AsJson
from reachbot._store import copy_store, open_store

app = typer.Typer(help="Back up a store, or move it.", no_args_is_help=True)


@app.command()
def copy(
    source: Annotated[str, typer.Argument(metavar="FROM", help="A store's URL, or a SQLite file.")],
    target: Annotated[str, typer.Argument(metavar="TO", help="The same. It must hold nothing yet.")],
    config: Annotated[Path | None, typer.Option("--config", "-c", help="Relative paths start at its folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """Copy every tenant's data, pending confirmations included."""
    common.run(_copy(source, target, config.parent if config else Path(), as_json=as_json))


async def _copy(source: str, target: str, folder: Path, *, as_json: bool) -> None:
    async with AsyncExitStack() as stack:
        stores = []
        for place, create in ((source, False), (target, True)):
            stores.append(
                await open_store(place if "://" in place else f"sqlite:///{place}", folder=folder, create=create)
            )
            stack.push_async_callback(stores[-1].close)
        counts = await copy_store(*stores)
    if as_json:
        common.print_json(counts)
    else:
        typer.echo(
            "Copied " + (", ".join(f"{count:,} {kind}" for kind, count in counts.items()) or "an empty store") + "."
        )
