"""`reach audit`: search, export and verify the audit log."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated, get_args
from zoneinfo import ZoneInfo

import typer
from pydantic import TypeAdapter

from reachbot._audit import verifying
from reachbot._audit.archive.store import ArchiveError, ArchivingStore
from reachbot._audit.chain import head_of
from reachbot._audit.entries import Entry
from reachbot._audit.export import as_csv, as_json_lines, as_row
from reachbot._audit.keys import NoKeyError, load_keys
from reachbot._audit.requests import AuditedRequest, every_request
from reachbot._audit.search import Found, Query, pages
from reachbot._blobs import open_blobs
from reachbot._cli import common
from reachbot._cli.audit_requests import people_named, request_json, request_lines, user_named
from reachbot._cli.common import DEFAULT_CONFIG, FAILED, AsJson, CommandError, ConfigFile, TenantName
from reachbot._config.fields import Duration
from reachbot._config.loader import load_config
from reachbot._config.problems import ConfigError, Problem
from reachbot._config.schema import Config
from reachbot._store.protocol import TenantStore
from reachbot._types.suggest import suggestion

app = typer.Typer(help="Search, export or verify the audit log.")

_KINDS = get_args(Entry.model_fields["kind"].annotation)
_SHOWN = 50
_LONG_WAIT = 60
_WHEN = "A date or time in the tenant's zone, such as 2026-03-01T09:00, or how long ago, such as 24h."


class ExportFormat(StrEnum):
    jsonl = "jsonl"
    csv = "csv"


@app.callback(invoke_without_command=True)
def audit(
    context: typer.Context,
    about: Annotated[
        str | None, typer.Option(help="Whole requests, by an identifier in a call, a code, a trace id or a person.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="Who asked or decided: an id, name or email.")] = None,
    tool: Annotated[str | None, typer.Option(help="A tool's whole name.")] = None,
    status: Annotated[str | None, typer.Option(help="Such as ok, error, denied or unknown.")] = None,
    kind: Annotated[str | None, typer.Option(help=f"One of {', '.join(_KINDS)}.")] = None,
    trace: Annotated[str | None, typer.Option(help="A trace id.")] = None,
    code: Annotated[str | None, typer.Option(help="An error code, or not_understood.")] = None,
    since: Annotated[str | None, typer.Option(help=_WHEN)] = None,
    until: Annotated[str | None, typer.Option(help="The same. That moment is left out.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"The newest so many: {_SHOWN}, or all in an export.")
    ] = None,
    export: Annotated[ExportFormat | None, typer.Option("--format", help="Export every match.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: TenantName = None,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand:
        # These may stand before the subcommand too.
        context.default_map = {"verify": {"config": config, "tenant": tenant, "as_json": as_json}}
        return
    query = Query(
        user=user, tool=tool, status=status and status.lower(), kind=kind and kind.lower(), trace_id=trace, code=code
    )
    common.run(_search(config, tenant, about, query, (since, until), limit, export, as_json=as_json))


@app.command()
def verify(
    checkpoint: Annotated[str | None, typer.Option(help="From an earlier run: the chain must still hold it.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: TenantName = None,
    as_json: AsJson = False,
) -> None:
    """Find entries that were edited, removed or reordered."""
    common.run(_verify(config, tenant, checkpoint, as_json=as_json))


@asynccontextmanager
async def opened_log(path: Path, tenant: str | None) -> AsyncIterator[tuple[Config, str, TenantStore]]:
    """Without the tenant's tools, so the log can be read while they are broken."""
    loaded = load_config(path)
    name = common.tenant_in(loaded.config.tenants, tenant)
    try:
        blobs = open_blobs(location, name) if (location := loaded.config.blobs) else None
    except ValueError as error:
        raise CommandError(loaded.describe(ConfigError(Problem(("blobs",), str(error))))) from None
    store = await common.connect(loaded)
    try:
        yield loaded.config, name, ArchivingStore(store.tenant(name), blobs)
    except ArchiveError as error:
        raise CommandError(f"Stopped, as {error}.", FAILED) from None
    finally:
        await store.close()


async def _search(
    path: Path,
    tenant: str | None,
    about: str | None,
    query: Query,
    period: tuple[str | None, str | None],
    limit: int | None,
    export: ExportFormat | None,
    *,
    as_json: bool,
) -> None:
    if query.kind not in (None, *_KINDS):
        raise CommandError(f"--kind is one of {', '.join(_KINDS)}.")
    if "*" in (query.tool or ""):
        raise CommandError("--tool takes one tool's whole name, and no pattern.")
    if export and as_json:
        raise CommandError("Give --json or --format, not both.")
    async with opened_log(path, tenant) as (config, name, store):
        zone = ZoneInfo(config.tenants[name].timezone)
        since, until = (None if text is None else _moment(text, zone) for text in period)
        query, most = replace(query, since=since, until=until), limit or (None if export else _SHOWN)
        if query.user:
            query = replace(query, user=await user_named(store, config.tenants[name], query.user))
        if about is not None:
            people = await people_named(store, config.tenants[name], about)
            requests = every_request(store, about, people, query=query, limit=most)
            if export:
                await _export((each.entries[::-1] async for each in requests), export)
            else:
                _print_requests([each async for each in requests], zone, limit, as_json=as_json)
            return
        matches = pages(store, query, limit=most)
        if export:
            await _export(matches, export)
            return
        founds = [found async for page in matches for found in page]
    if as_json:
        common.print_json([as_row(found) for found in founds])
        return
    users = config.tenants[name].users
    hint = suggestion(query.user, users) if query.user and query.user not in users else ""
    common.print_rows([_line(found, zone) for found in founds], f"No entry matches{hint or '.'}", as_json=False)
    _mention_more(len(founds), limit)


def _print_requests(requests: Sequence[AuditedRequest], zone: ZoneInfo, limit: int | None, *, as_json: bool) -> None:
    if as_json:
        common.print_json([request_json(each) for each in requests])
        return
    text = "\n\n".join("\n".join(request_lines(each, zone)) for each in requests)
    typer.echo(common.printable(text) or "No request matches. An identifier is matched whole.")
    _mention_more(len(requests), limit)


def _mention_more(shown: int, limit: int | None) -> None:
    if limit is None and shown == _SHOWN:
        typer.echo(f"These are the newest {_SHOWN}. --limit shows more, and --format exports all.", err=True)


async def _export(matches: AsyncIterator[Sequence[Found]], export: ExportFormat) -> None:
    if export is ExportFormat.csv:
        typer.echo(as_csv([]).encode(), nl=False)
    async for page in matches:
        typer.echo(
            (as_csv(page, heading=False) if export is ExportFormat.csv else as_json_lines(page)).encode(), nl=False
        )


def _moment(text: str, zone: ZoneInfo) -> float:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.strip())
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    with suppress(ValueError):
        return time.time() - TypeAdapter[float](Duration).validate_python(text)
    raise CommandError(f"{text} is not a time. {_WHEN}")


def _line(found: Found, zone: ZoneInfo) -> dict[str, object]:
    entry = found.entry
    return {
        "seq": found.seq,
        "time": f"{datetime.fromtimestamp(found.at, zone):%Y-%m-%d %H:%M:%S}",
        "kind": entry.kind,
        "user": entry.user or "",
        "tool": entry.tool or "",
        "status": entry.status,
        "ms": "" if entry.latency_ms is None else round(entry.latency_ms),
        "trace": entry.trace_id,
        "note": entry.code or entry.detail.get("changed") or "",
    }


async def _verify(path: Path, tenant: str | None, checkpoint: str | None, *, as_json: bool) -> int:
    if checkpoint is not None and not re.fullmatch(r"[0-9]{1,18}:[0-9a-f]+", checkpoint := checkpoint.strip()):
        raise CommandError("A checkpoint is a number, a colon and a code, as an earlier run printed it.")
    async with opened_log(path, tenant) as (config, name, store):
        try:
            keys = await asyncio.to_thread(load_keys, config.audit, name, create=False)
        except NoKeyError as error:
            if (await head_of(store)).through:
                raise CommandError(f"Nothing can be verified, as {error}", FAILED) from None
            keys = {}
        report = await verifying.verify(store, keys, checkpoint=checkpoint)
    if as_json:
        common.print_json({"ok": report.ok, **asdict(report)})
    else:
        typer.echo("\n".join(_verdict(report)))
    return 0 if report.ok else FAILED


def _verdict(report: verifying.VerificationReport) -> Iterator[str]:
    yield from map(str, report.findings)
    yield from (f"Blob {key}: missing or altered. Restore it from a backup." for key in report.damaged_blobs)
    faults = {finding.fault for finding in report.findings}
    if "wrong_key" in faults:
        yield "Wrong key: add the key that sealed them to audit.key, or to the key file."
    yield (
        f"{'OK' if report.ok else 'FAILED'}: {report.intact:,} intact, {report.unsealed:,} not sealed yet, "
        f"{report.expired:,} removed by retention."
    )
    if report.longest_wait > _LONG_WAIT:
        wait = timedelta(seconds=round(report.longest_wait))
        yield f"Some entries lay unsealed for {wait}. A change made in that time would not show."
    if report.checkpoint and report.ok:
        yield f"Checkpoint, to keep outside the store: {report.checkpoint}"
