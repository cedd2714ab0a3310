"""`reach outbox`: replies that could not be delivered."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from reachbot._calls.replies import undelivered
from reachbot._cli import common
from reachbot._cli.common import DEFAULT_CONFIG, FAILED, AsJson, CommandError, ConfigFile, TenantName
from reachbot._store.protocol import ConflictError

app = typer.Typer(help="List the replies that could not be delivered, and send them again.", no_args_is_help=True)

_ALL = 1_000_000


@app.command("list")
def list_undelivered(config: ConfigFile = DEFAULT_CONFIG, tenant: TenantName = None, as_json: AsJson = False) -> None:
    """List them, oldest first."""
    common.run(_list(config, tenant, as_json=as_json))


@app.command()
def resend(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every one.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: TenantName = None,
) -> None:
    """Put them back in the outbox, for a running server to send."""
    common.run(_resend(ids or [], config, tenant, everything=everything))


async def _list(config: Path, tenant: str | None, *, as_json: bool) -> None:
    async with common.opened(common.offline(config)) as runtime:
        kept = await undelivered.undelivered(common.assistant_of(runtime, tenant), limit=_ALL)
    rows = [
        {
            "id": each.delivery.id,
            "since": datetime.fromtimestamp(each.delivery.since, UTC).isoformat(timespec="seconds"),
            "channel": each.delivery.to.channel,
            "chat": each.delivery.to.chat.id,
            "reason": each.reason,
            "trace_id": each.delivery.trace_id,
        }
        for each in kept
    ]
    common.print_rows(rows, "Every reply was delivered.", as_json=as_json)


async def _resend(ids: list[str], config: Path, tenant: str | None, *, everything: bool) -> None:
    if everything == bool(ids):
        raise CommandError("Give the ids from `reach outbox list`, or --all.")
    async with common.opened(common.offline(config)) as runtime:
        assistant = common.assistant_of(runtime, tenant)
        ids = ids or [each.delivery.id for each in await undelivered.undelivered(assistant, limit=_ALL)]
        resent, missing = 0, []
        for delivery_id in dict.fromkeys(ids):
            with suppress(ConflictError):
                if await undelivered.resend(assistant, delivery_id, by=common.operator()):
                    resent += 1
                else:
                    missing.append(delivery_id)
    typer.echo(f"Put {resent} back in the outbox.")
    # With --all, one that has gone since it was listed was resent by someone else, or expired.
    if missing and not everything:
        raise CommandError(f"Not among the undelivered: {', '.join(missing)}", FAILED)
