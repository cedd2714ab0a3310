"""`reach explain`."""

from pathlib import Path
from typing import Annotated

import typer

from reachbot._calls.workspace import Workspace
from reachbot._cli import common
from reachbot._cli.common import DEFAULT_CONFIG, AsJson, CommandError, ConfigFile, TenantName, UserName
from reachbot._config.loader import load_config
from reachbot._console.access import AccessReason, tool_access
from reachbot._guard.rules import matching
from reachbot._types.people import Person
from reachbot._types.suggest import suggestion

app = typer.Typer()


@app.command()
def explain(
    user: UserName,
    tool: Annotated[
        str | None, typer.Argument(help="A name or a pattern such as orders.*; the default is all.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: TenantName = None,
    as_json: AsJson = False,
) -> None:
    """Show what a person may do, and which line of the config says so."""
    common.run(_explain(user, tool, config, tenant, as_json=as_json))


async def _explain(user: str, tool: str | None, config: Path, tenant: str | None, *, as_json: bool) -> None:
    loaded = load_config(config)
    has_directory = any(each.directory and each.directory.source for each in loaded.config.tenants.values())
    async with common.opened(loaded) if has_directory else common.opened_without_store(loaded) as runtime:
        await runtime.settle_tools()
        assistant = common.assistant_of(runtime, tenant)
        person = common.person_of(assistant, user)
        names = [name for name, spec in assistant.registry.items() if not spec.companion_of]
        wanted = matching([tool or "*"], names)
        if tool and not wanted:
            raise CommandError(f"There is no tool {tool}{suggestion(tool, names) or '.'}")
        accesses = [tool_access(runtime.loaded, assistant, person, name) for name in names if name in wanted]
        base = ("tenants", assistant.name)
        listed = person.id in assistant.settings.users
        place = loaded.locate((*base, "users", person.id) if listed else (*base, "directory"))
        groups = [
            AccessReason(
                loaded.locate((*base, "directory", "groups", group)), f"the group {group} gives the role {role}"
            )
            for role, group in assistant.directory.grants(person)
        ]
        deputy = assistant.directory.deputy_of(person, assistant.clock())
    if as_json:
        facts = {"user": person.id, "roles": sorted(person.roles), "line": place, "manager": person.manager}
        common.print_json({**facts, "deputy": deputy and deputy.id, "groups": groups, "tools": accesses})
        return
    standing = "is disabled" if person.disabled else "has no role"
    roles = f"has the roles {', '.join(sorted(person.roles))}" if person.roles else standing
    typer.echo(common.printable(f"{person.name} {roles} ({place})"))
    for reason in groups:
        typer.echo(f"  {reason.line}  {reason.says}")
    if manager := _about_manager(assistant, person):
        typer.echo(common.printable(f"  {manager}"))
    if deputy:
        typer.echo(common.printable(f"  their deputy is {assistant.directory.name_of(deputy.id)}"))
    for access in sorted(accesses, key=lambda each: not each.allowed):
        verdict = "denied" if not access.allowed else "allowed, after a confirmation" if access.confirm else "allowed"
        typer.echo(f"\n{access.tool}: {verdict}")
        for reason in access.reasons:
            typer.echo(f"  {reason.line}  {reason.says}")
        if access.allowed and access.rows:
            typer.echo(common.printable(f"  so they see only rows with {' and '.join(access.rows)}"))


def _about_manager(workspace: Workspace, person: Person) -> str:
    """Admins are sent here when nobody could approve a request, so it says what is missing."""
    directory = workspace.directory
    if not person.manager:
        needed = any(rule.approvers and rule.approvers.manager for rule in workspace.settings.guard)
        return "they have no manager" if needed else ""
    manager = directory.people.get(person.manager)
    said = f"their manager is {manager.name if manager and manager.disabled else directory.name_of(person.manager)}"
    if manager and manager.roles and manager.id != person.id:
        return said
    above = next((each for each in directory.managers_above(person.id) if each.roles), None)
    why = "is not listed" if manager is None else "has left" if manager.disabled else "cannot approve"
    return f"{said}, who {why}, and {directory.name_of(above.id) if above else 'nobody'} is next"
