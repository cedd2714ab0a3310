"""`reach import`."""

from pathlib import Path
from typing import Annotated

import typer

from reachbot._cli.import_sql import sql
from reachbot._connectors.openapi import import_openapi

app = typer.Typer(help="Draft tools from an API's description, or a data model from a database.", no_args_is_help=True)
app.command()(sql)


@app.command()
def openapi(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="OpenAPI 3.0 or 3.1, or Swagger 2.0, in JSON or YAML.")
    ],
    prefix: Annotated[str | None, typer.Option(help="The first part of each tool's name.")] = None,
    base_url: Annotated[str | None, typer.Option(help="In place of the file's first server.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="Only operations with this tag. It may be repeated.")] = None,
    operation: Annotated[
        list[str] | None,
        typer.Option(help="Only operations of this name or pattern, such as get*. It may be repeated."),
    ] = None,
) -> None:
    """Print a declaration for each operation, to save as a file that `tools` names."""
    try:
        typer.echo(
            import_openapi(file, prefix=prefix, base_url=base_url, tags=tag or (), operations=operation or ()), nl=False
        )
    except ValueError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(2) from None
