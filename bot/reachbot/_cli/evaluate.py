"""`reach eval`."""

from pathlib import Path
from typing import Annotated

import typer

from reachbot._cli import common
from reachbot._cli.common import DEFAULT_CONFIG, FAILED, AsJson, ConfigFile, TenantName
from reachbot._cli.evaluation import evaluate
from reachbot._observe.logs import configure_logging

app = typer.Typer()


@app.command(name="eval")
def evaluate_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="YAML files of conversations.")],
    real_writes: Annotated[bool, typer.Option("--real-writes", help="Really run writes that have no stub.")] = False,
    no_model: Annotated[bool, typer.Option("--no-model", help="Let the matcher answer alone.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: TenantName = None,
    as_json: AsJson = False,
) -> None:
    """Run conversation tests through the real guard, on a scratch store."""

    async def run() -> int:
        configure_logging("error", "text")  # A refusal is logged as a warning, and here it is often what was expected.
        report = await evaluate(*files, config=config, tenant=tenant, real_writes=real_writes, no_model=no_model)
        if as_json:
            common.print_json(report.as_json())
        else:
            typer.echo(common.printable(str(report)))
        return 0 if report.passed else FAILED

    common.run(run())
