"""Reads a directory that has to be asked, and links the accounts that chat platforms list."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from loguru import logger

from reachbot._audit.entries import Entry, audit
from reachbot._calls.people.changes import BATCH, DirectoryCommit, change_directory, link_accounts
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.workspace import Workspace, new_trace_id
from reachbot._config.directory import SYNC_EVERY, DirectorySettings
from reachbot._directory.edit import PersonChange
from reachbot._directory.sync import STATUS_KEY, SyncError, SyncStatus, compare, require_plausible, sync_status
from reachbot._observe.secrets import scrub
from reachbot._runtime.assembly import TenantVersion
from reachbot._runtime.host import Host
from reachbot._runtime.looping import exclusively
from reachbot._store.protocol import Commit, Lease, Put
from reachbot._types.channel import SendError
from reachbot._types.digest import digest
from reachbot._types.people import DirectoryEntry

_LEASE = "directory-sync"
_RETRY_AFTER = 60.0
_LEAST_PAUSE = 1.0


async def keep_synced(current: Callable[[], TenantVersion]) -> None:
    """Every replica runs this, and one of them does each sync."""

    async def if_due(lease: Lease) -> None:
        if await _seconds_to_next(current().assistant) <= 0:
            try:
                await _sync(current(), force=False)
            except SyncError as error:
                logger.warning("the directory was not synced, and the last good copy serves: {}", error)

    workspace = current().assistant
    if workspace.settings.directory and await _seconds_to_next(workspace) <= 0:
        await exclusively(workspace.store, _LEASE, workspace.config.server.lease, if_due)


async def sync_now(version: TenantVersion, *, force: bool) -> list[PersonChange]:
    """Raises `SyncError`."""
    workspace, changes = version.assistant, list[PersonChange]()

    async def work(lease: Lease) -> None:
        changes.extend(await _sync(version, force=force))

    await exclusively(workspace.store, _LEASE, workspace.config.server.lease, work)
    return changes


async def pending_changes(version: TenantVersion) -> list[PersonChange]:
    """What a sync would change. Raises `SyncError`."""
    workspace, read_at = version.assistant, version.assistant.clock()
    directory = workspace.directory
    if (entries := await read_source(version)) is None:
        return []
    async with directory.stored.lock:
        await directory.stored.read_changes(workspace.store)
        return await asyncio.to_thread(compare, directory.stored, directory.source or "", entries, read_at=read_at)


async def read_source(version: TenantVersion) -> Sequence[DirectoryEntry] | None:
    """None for a source that is not asked. Raises `SyncError`."""
    settings = version.assistant.settings.directory or DirectorySettings()
    if settings.ldap:
        entries: Sequence[DirectoryEntry] | None = await asyncio.to_thread(_read_ldap, settings)
    elif settings.platform:
        try:
            entries = await version.hosts[settings.platform.channel].channel.members(organisation=True)
        except SendError as error:
            raise SyncError(f"the channel {settings.platform.channel} could not list its people: {error}") from None
    else:
        return None
    if not entries:
        raise SyncError("it lists nobody")
    return entries


def _read_ldap(settings: DirectorySettings) -> list[DirectoryEntry]:
    from reachbot._directory.ldap import read_ldap

    assert settings.ldap
    return read_ldap(settings.ldap, settings.attributes.values(), settings.groups)


async def _sync(version: TenantVersion, *, force: bool) -> list[PersonChange]:
    workspace, directory, began = version.assistant, version.assistant.directory, version.assistant.clock()
    try:
        changes = await pending_changes(version)
        if not force:
            require_plausible(directory.stored, directory.source or "", changes)
    except SyncError as error:
        await _note(workspace, began, _basis(workspace), scrub(str(error)))
        raise
    for start in range(0, len(changes), BATCH):
        await change_directory(workspace, partial(_stage, changes[start : start + BATCH]))
    basis = _basis(workspace)
    await _link_members(workspace, version.hosts)
    await _note(workspace, began, basis, None)
    return changes


async def _stage(changes: Sequence[PersonChange], commit: DirectoryCommit) -> None:
    """Someone whose account has closed since the comparison is left for the next sync."""
    people = commit.workspace.directory.stored.people
    commit.put_people(change for change in changes if people.get(change.after.key) == change.before)


async def _link_members(workspace: Workspace, hosts: Mapping[str, Host]) -> None:
    """So that the bot can write first to someone, such as a manager, who has never written to it."""
    platform = workspace.settings.directory and workspace.settings.directory.platform
    for name, host in hosts.items():
        people = workspace.directory.people.values()
        if (platform and platform.channel == name) or all(name in each.accounts or not each.email for each in people):
            continue
        try:
            members = [each for each in await host.channel.members(organisation=False) or () if each.active]
        except SendError as error:
            logger.warning("accounts on {} are linked only as people write, as it does not list them: {}", name, error)
            continue
        holders = Counter(each.email.lower() for each in members if each.email)
        own = [(each.key, each.email) for each in members if each.email and holders[each.email.lower()] == 1]
        await link_accounts(workspace, name, own)


async def _note(workspace: Workspace, began: float, basis: str, failure: str | None) -> None:
    """Admins hear of each new kind of failure once, and of its end."""
    commit, now, earlier = Commit(), workspace.clock(), await sync_status(workspace.store)
    status = SyncStatus(
        tried=now, succeeded=earlier.succeeded if failure else now, failure=failure, seconds=now - began, basis=basis
    )
    commit.puts.append(Put(STATUS_KEY, status.model_dump_json(), None))
    if failure != earlier.failure:
        news, source = "sync_failed" if failure else "sync_recovered", workspace.directory.source
        audit(commit, Entry(kind="directory", status=news, code=source, detail={"reason": failure} if failure else {}))
        Notifier(workspace, commit, new_trace_id()).tell_admins(f"directory.{news}", reason=failure)
    await workspace.store.commit(commit)


async def _seconds_to_next(workspace: Workspace) -> float:
    settings, status = workspace.settings.directory, await sync_status(workspace.store)
    source = settings and (settings.ldap or settings.platform)
    every = source.every if source else SYNC_EVERY
    if status.failure:
        every = min(every, _RETRY_AFTER)
    if status.basis != _basis(workspace):
        every = min(every, max(_LEAST_PAUSE, 10 * status.seconds))
    return status.tried + every - workspace.clock()


def _basis(workspace: Workspace) -> str:
    """New settings are tried soon, and so is linking the accounts of people who have just come by SCIM."""
    return digest(repr(workspace.settings.directory), [*workspace.settings.channels], len(workspace.directory.people))
