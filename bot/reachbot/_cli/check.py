"""`reach check`."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import typer

from reachbot._cli import common
from reachbot._cli.check_models import model_checks
from reachbot._cli.common import BAD_USAGE, DEFAULT_CONFIG, FAILED, AsJson, CommandError, ConfigFile, TenantName
from reachbot._cli.review import path_of, review
from reachbot._cli.review_people import directory_warnings, try_source
from reachbot._config.loader import InvalidConfigError, LoadedConfig, load_config
from reachbot._config.problems import ConfigError, KeyPath, Problem
from reachbot._documents.library import Library
from reachbot._runtime.tenant import RunningTenant
from reachbot._store import check_url
from reachbot._store.protocol import StoreDownError, UnusableStoreError
from reachbot._turn.assistant import Assistant
from reachbot._types.data_sources import DataSource, SettingsFinding

app = typer.Typer()

_PATIENCE = 45.0


@dataclass(slots=True)
class _CheckReport:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    tenants: dict[str, dict[str, list[str]]] = field(default_factory=dict)


@app.command()
def check(
    live: Annotated[
        bool, typer.Option("--live", help="Also try the store, and each channel, model and other system.")
    ] = False,
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: TenantName = None,
    as_json: AsJson = False,
) -> None:
    """Validate the config, and review each tool."""
    common.run(_check(config, tenant, live=live, as_json=as_json))


async def _check(config: Path, tenant: str | None, *, live: bool, as_json: bool) -> int:
    report = _CheckReport()
    try:
        await _examine(load_config(config) if live else common.offline(config), tenant, report, live=live)
        status = FAILED if report.errors else 0
    except (InvalidConfigError, CommandError) as error:
        report.errors += str(error).splitlines()
        status = BAD_USAGE
    if as_json:
        common.print_json(
            {"ok": not status, "errors": report.errors, "warnings": report.warnings, "tenants": report.tenants}
        )
        return status
    for name, parts in report.tenants.items():
        typer.echo(
            f"{name}: "
            + ", ".join(f"{len(names)} {kind[:-1] if len(names) == 1 else kind}" for kind, names in parts.items())
        )
    for warning in report.warnings:
        typer.echo(f"warning: {warning}")
    for problem in report.errors:
        typer.echo(problem, err=True)
    if not status:
        typer.echo(
            f"{config} is OK" + (", and everything answered." if live else ". Nothing was contacted; --live does that.")
        )
    return status


async def _examine(loaded: LoadedConfig, tenant: str | None, report: _CheckReport, *, live: bool) -> None:
    def lines(problems: Sequence[Problem]) -> list[str]:
        return loaded.describe(ConfigError(*problems)).splitlines()

    report.warnings += [f"no file matches {glob}" for glob, files in loaded.sources.matches.items() if not files]
    store = None
    try:
        check_url(loaded.config.store.get_secret_value())
        store = await common.connect(loaded) if live else None
        report.warnings += lines([Problem(("store",), remark) for remark in (await store.review() if store else ())])
    except UnusableStoreError as error:
        raise CommandError(lines([Problem(("store",), str(error))])[0]) from None
    except StoreDownError as error:
        report.errors += lines([Problem(("store",), f"it cannot be reached: {error}")])

    async with common.opened(loaded, store) if store else common.opened_without_store(loaded) as runtime:
        await runtime.settle_tools()
        for name in [common.tenant_in(runtime.tenants, tenant)] if tenant else runtime.tenants:
            assistant = runtime.tenants[name].assistant()
            if broken := [
                Problem(path_of(assistant, tool), f"a template of {tool} cannot be read: {reason}")
                for tool, reason in assistant.registry.broken_templates()
            ]:
                raise ConfigError(*broken)
            settings = assistant.settings
            report.tenants[name] = {
                "tools": [tool.name for tool in assistant.registry.values() if not tool.companion_of],
                "users": [*assistant.directory.people],
                "channels": [*settings.channels],
            }
            of_domains = runtime.tenants[name].version.declared.replaceable
            report.warnings += lines(list(review(assistant, of_domains, live=live)))
            report.warnings += lines(list(directory_warnings(assistant)))
            for path, finding in await _data_findings(assistant, live=live):
                (report.errors if finding.is_error else report.warnings).extend(lines([Problem(path, finding.message)]))
            if live:
                report.errors += lines(await _try_everything(runtime.tenants[name]))


async def _data_findings(assistant: Assistant, *, live: bool) -> list[tuple[KeyPath, SettingsFinding]]:
    tools = assistant.registry.values()
    sources = {tool.target: tool.resources for tool in tools if isinstance(tool.resources, DataSource | Library)}
    return [
        (("tenants", assistant.name, "domains", name, *finding.path), finding)
        for name, source in sources.items()
        for finding in await asyncio.to_thread(source.review, live=live)
    ]


async def _try_everything(tenant: RunningTenant) -> list[Problem]:
    assistant, version = tenant.assistant(), tenant.version
    base: KeyPath = ("tenants", assistant.name)
    tries = [_tried((*base, "channels", name), host.channel.check()) for name, host in version.hosts.items()]
    domains = {tool.target: tool.check_domain for tool in assistant.registry.values() if tool.check_domain}
    tries += [_tried((*base, "domains", name), check()) for name, check in domains.items()]
    tries.append(_tried((*base, "directory"), try_source(version)))
    tries.append(_tried(("blobs",), assistant.files.check()))
    tries += [_tried(path, trying) for path, trying in model_checks(assistant).items()]
    return [problem for found in await asyncio.gather(*tries, version.declared.check_live()) for problem in found]


async def _tried(path: KeyPath, trying: Awaitable[Sequence[str] | str | None]) -> list[Problem]:
    try:
        found = await asyncio.wait_for(trying, _PATIENCE)
    except TimeoutError:
        found = f"no answer in {_PATIENCE:g} seconds"
    return [Problem(path, text) for text in ([found] if isinstance(found, str) else found or ())]
