"""`reach init`."""

from pathlib import Path
from typing import Annotated

import typer

from reachbot._cli.sample import write_sample

app = typer.Typer()


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Made if need be.")] = Path()) -> None:
    """Write a short, working reach.yaml, with sample data."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        config = write_sample(folder)
    except OSError as error:
        reason = "already exists" if isinstance(error, FileExistsError) else f"cannot be written: {error.strerror}"
        typer.echo(f"{error.filename or error} {reason}. Nothing was changed.", err=True)
        raise typer.Exit(2) from None
    option = "" if folder == Path() else f" -c {config}"
    typer.echo(f"Wrote {config}, with sample orders beside it. Next:\n")
    typer.echo(f"  reach check{option}\n  reach chat --as alice{option}\n  reach serve{option}")
