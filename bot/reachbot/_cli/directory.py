"""`reach directory`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from reachbot._cli import common
from reachbot._cli.common import DEFAULT_CONFIG, FAILED, AsJson, CommandError, ConfigFile, TenantName
from reachbot._directory.sync import SyncError, require_plausible
from reachbot._runtime.directory_sync import pending_changes, sync_now

app = typer.Typer(help="People from the company's directory.", no_args_is_help=True)


@app.command()
def sync(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the changes, and make none.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Go ahead though over a tenth of the people leave.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: TenantName = None,
    as_json: AsJson = False,
) -> None:
    """Read the directory now, show what has changed, and apply it."""
    common.run(_sync(config, tenant, dry_run=dry_run, force=force, as_json=as_json))


async def _sync(config: Path, tenant: str | None, *, dry_run: bool, force: bool, as_json: bool) -> None:
    async with common.opened(config) as runtime:
        version = runtime.tenants[common.tenant_in(runtime.tenants, tenant)].version
        directory = version.assistant.directory
        if not version.assistant.settings.directory:
            raise CommandError(f"{version.assistant.name} has no `directory` in the config.")
        try:
            changes = await (pending_changes(version) if dry_run else sync_now(version, force=force))
            rows = [
                {"person": directory.id_here(each.after) or each.after.id, "change": each.status, "detail": each.detail}
                for each in changes
            ]
            common.print_rows(rows, "Nobody has changed.", as_json=as_json)
            if dry_run and not force:
                require_plausible(directory.stored, directory.source or "", changes)
        except SyncError as error:
            raise CommandError(f"Nothing was changed: {error}", FAILED) from None
        for key in sorted(directory.clashes | {each.after.id for each in changes if not directory.id_here(each.after)}):
            advice = f"add `directory: {key}` to that entry if they are one person"
            typer.echo(
                common.printable(f"warning: {key} is left out, as the config has that id too: {advice}"), err=True
            )
    if changes and not as_json:
        counts = ", ".join(f"{count} {status}" for status, count in Counter(each.status for each in changes).items())
        typer.echo(f"{counts}." + (" This was a dry run, so nothing was changed." if dry_run else ""))
