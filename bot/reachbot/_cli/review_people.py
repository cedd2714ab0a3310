"""What `reach check` says about the directory and about approvers."""

from collections.abc import Iterator, Sequence

from reachbot._calls.workspace import Workspace
from reachbot._config.access import Rule
from reachbot._config.directory import EVERYONE
from reachbot._config.problems import Problem
from reachbot._directory.sync import SyncError
from reachbot._runtime.assembly import TenantVersion
from reachbot._runtime.directory_sync import read_source
from reachbot._types.people import Person


def approver_warnings(workspace: Workspace, rule: Rule, requesters: Sequence[Person]) -> Iterator[str]:
    directory, who = workspace.directory, rule.approvers
    if who is None or who.feishu:
        return
    if who.escalate and who.escalate.after >= workspace.settings.retention.approvals:
        yield "a request expires before it would escalate: see retention.approvals"
    if directory.source and not directory.stored.people:
        return  # Its people are in the store, which only `--live` opens.
    if not who.manager and len(directory.holders(who.roles)) < who.count:
        few = "no user holds" if who.count == 1 else f"fewer than {who.count} users hold"
        yield f"{few} {' or '.join(who.roles)}, so this cannot be approved"
    if who.manager and not (who.roles or (who.escalate and who.escalate.roles)):
        alone = [each.id for each in requesters if not any(boss.roles for boss in directory.managers_above(each.id))]
        if alone:
            names = ", ".join(alone[:5]) + (f" and {len(alone) - 5} more" if len(alone) > 5 else "")
            yield f"no manager can approve for {names}: add `escalate` with roles"


def directory_warnings(workspace: Workspace) -> Iterator[Problem]:
    directory, settings, base = workspace.directory, workspace.settings.directory, ("tenants", workspace.name)
    if settings is None:
        return
    if settings.slack and settings.groups.keys() - {EVERYONE}:
        reason = "Slack's user groups give roles here, so let only admins edit them, in the workspace's settings"
        yield Problem((*base, "directory", "groups"), reason)
    for key in sorted(directory.clashes):
        yield Problem((*base, "users", key), f"the directory's {key} is left out: add `directory: {key}` if it is they")
    if not directory.source or directory.stored.people:
        for key in workspace.settings.users:
            person = directory.people[key]
            for field, named in (("manager", person.manager), ("deputy", person.deputy)):
                if named and named not in directory.people:
                    yield Problem((*base, "users", key, field), f"there is nobody called {named}")


async def try_source(version: TenantVersion) -> str | None:
    try:
        await read_source(version)
    except SyncError as error:
        return str(error)
    return None
