"""`reach explain`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from reachbot._cli import common
from reachbot._cli.common import DEFAULT_CONFIG, AsJson, CommandError, ConfigFile, TenantName, UserName
from reachbot._config.access import Rule
from reachbot._config.loader import LoadedConfig, load_config
from reachbot._guard.rules import matching
from reachbot._turn.assistant import Assistant
from reachbot._types.people import Person
from reachbot._types.suggest import suggestion

app = typer.Typer()


@dataclass(frozen=True, slots=True)
class _Reason:
    line: str
    says: str


@dataclass(frozen=True, slots=True)
class _Access:
    tool: str
    allowed: bool
    confirm: bool
    reasons: list[_Reason]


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
        accesses = [_access(runtime.loaded, assistant, person, name) for name in names if name in wanted]
        base = ("tenants", assistant.name)
        listed = person.id in assistant.settings.users
        place = loaded.locate((*base, "users", person.id) if listed else (*base, "directory"))
        groups = [
            _Reason(loaded.locate((*base, "directory", "groups", group)), f"the group {group} gives the role {role}")
            for role, group in assistant.directory.grants(person)
        ]
    if as_json:
        facts = {"user": person.id, "roles": sorted(person.roles), "line": place, "manager": person.manager}
        common.print_json({**facts, "groups": groups, "tools": accesses})
        return
    standing = "is disabled" if person.disabled else "has no role"
    roles = f"has the roles {', '.join(sorted(person.roles))}" if person.roles else standing
    typer.echo(common.printable(f"{person.name} {roles} ({place})"))
    for reason in groups:
        typer.echo(f"  {reason.line}  {reason.says}")
    if person.manager:
        typer.echo(common.printable(f"  their manager is {assistant.directory.name_of(person.manager)}"))
    for access in sorted(accesses, key=lambda each: not each.allowed):
        verdict = "denied" if not access.allowed else "allowed, after a confirmation" if access.confirm else "allowed"
        typer.echo(f"\n{access.tool}: {verdict}")
        for reason in access.reasons:
            typer.echo(f"  {reason.line}  {reason.says}")


def _access(loaded: LoadedConfig, assistant: Assistant, person: Person, tool: str) -> _Access:
    path = ("tenants", assistant.name, "roles")
    grants = [
        _Reason(loaded.locate((*path, role, "allow", index)), f"the role {role} allows {pattern}")
        for role in sorted(person.roles)
        for index, pattern in enumerate(assistant.settings.roles[role].allow)
        if matching([pattern], [tool])
    ]
    if not grants:
        return _Access(tool, False, False, [_Reason(loaded.locate(path), "none of their roles allows it")])
    rules = assistant.guard.rules_for(tool, person)
    mirrored = [rule for rule in assistant.guard.bound_tables.mirrored(tool, person) if rule not in rules]
    always = {rule.rule.confirm for rule in rules if rule.when is None}
    return _Access(
        tool=tool,
        allowed=tool in assistant.guard.offered(person, group=False),
        confirm=True in always or (assistant.registry[tool].writes and False not in always),
        reasons=[*grants, *(_Reason(loaded.locate(rule.path), _in_words(rule.rule)) for rule in (*rules, *mirrored))],
    )


def _in_words(rule: Rule) -> str:
    return ", ".join(_effects(rule)) + (f" when {rule.when}" if rule.when else "")


def _effects(rule: Rule) -> Iterator[str]:
    if rule.deny:
        yield "denied"
    if rule.confirm is not None:
        yield "needs a confirmation" if rule.confirm else "needs no confirmation"
    if rule.approvers:
        yield f"needs approval by {rule.approvers.count} of {' or '.join(rule.approvers.roles)}"
    if rule.rate:
        yield f"at most {rule.rate.count} in {rule.rate.seconds:g} s"
    if rule.private:
        yield "never in a group"
    yield from (f"{name} is bound to {source}" for name, source in rule.bind.items())
    for name, value in rule.rows.items():
        yield f"only rows whose {name} is {' or '.join(map(str, value if isinstance(value, list) else [value]))}"
    if rule.open:
        yield f"all of {' and '.join(rule.open)}"
    if rule.hide:
        yield f"hides {' and '.join(rule.hide)}"
