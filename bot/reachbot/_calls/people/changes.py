"""Commits changes to the stored people, each with its audit entry and with what must follow from it."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from pydantic import JsonValue

from reachbot._audit.entries import Entry, audit
from reachbot._calls.people.leavers import schedule_shut_out
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.store_retries import retry_on_conflict
from reachbot._calls.workspace import Workspace, new_trace_id
from reachbot._directory.edit import PeopleEdit, PersonChange
from reachbot._directory.records import AccountLink, DirectoryRecord, StoredGroup, person_key
from reachbot._store.protocol import Commit

T = TypeVar("T")
BATCH = 500
"""Records in one commit, so that a large sync does not hold the store up."""


@dataclass(slots=True)
class DirectoryCommit:
    workspace: Workspace
    commit: Commit = field(default_factory=Commit)
    records: list[DirectoryRecord] = field(default_factory=list)

    def put_people(self, changes: Iterable[PersonChange]) -> None:
        clashing = []
        for change in changes:
            person_id = self.workspace.directory.id_here(change.after)
            self.records.append(change.after)
            self._audit(f"person_{change.status}", person_id, {"source_id": change.after.entry.key, **change.detail})
            if person_id and change.leaves:
                schedule_shut_out(self.commit, person_id, self.workspace.clock())
            if person_id is None and change.before is None:
                clashing.append(change.after.id)
        if clashing:
            notifier = Notifier(self.workspace, self.commit, new_trace_id())
            notifier.tell_admins("directory.clash", ids=", ".join(clashing[:20]))

    def put_group(self, group: StoredGroup) -> None:
        directory = self.workspace.directory
        before = directory.stored.groups.get(group.id)
        if group == before:
            return
        self.records.append(group)
        earlier = before.members if before else frozenset()
        for status, members in (("group_joined", group.members - earlier), ("group_left", earlier - group.members)):
            for member in sorted(members):
                record = directory.stored.people.get(person_key("scim", member))
                person_id = directory.id_here(record) if record else None
                self._audit(status, person_id, {"group": group.name, "source_id": member})
        if before is None or group.deleted:
            self._audit("group_deleted" if group.deleted else "group_added", None, {"group": group.name})
        elif before.name != group.name:
            self._audit("group_renamed", None, {"group": group.name, "was": before.name})

    def link(self, channel: str, emails: Iterable[tuple[str, str]]) -> None:
        """Link each account to the one person who has its address, if they have no account there yet."""
        linked = set()
        for account, email in emails:
            if (owner := linkable(self.workspace, channel, account, email)) and owner not in linked:
                linked.add(owner)
                directory = self.workspace.directory
                link_owner = directory.link_owner(directory.people[owner])
                self.records.append(AccountLink(channel=channel, account=account, owner=link_owner))
                self._audit("account_linked", owner, {"account": account}, channel)

    def _audit(self, status: str, user: str | None, detail: dict[str, JsonValue], channel: str | None = None) -> None:
        source = self.workspace.directory.source
        audit(
            self.commit, Entry(kind="directory", status=status, user=user, channel=channel, code=source, detail=detail)
        )


def linkable(workspace: Workspace, channel: str, account: str, email: str) -> str | None:
    owners = workspace.directory.with_email(email)
    free = len(owners) == 1 and channel not in owners[0].accounts and not workspace.directory.knows(channel, account)
    return owners[0].id if free else None


async def change_directory(workspace: Workspace, stage: Callable[[DirectoryCommit], Awaitable[T]]) -> T:
    """`stage` sees the latest people, and runs again if another change comes first."""
    stored = workspace.directory.stored

    async def once() -> T:
        async with stored.lock:
            await stored.read_changes(workspace.store)
            change = DirectoryCommit(workspace)
            result = await stage(change)
            if change.records or change.commit.puts:
                await stored.write(workspace.store, change.commit, change.records)
            return result

    return await retry_on_conflict(once)


async def link_accounts(workspace: Workspace, channel: str, emails: Iterable[tuple[str, str]]) -> None:
    """`emails` holds members' accounts, each with the address that the platform vouches for."""
    new = [pair for pair in emails if linkable(workspace, channel, *pair)]

    async def stage(change: DirectoryCommit) -> None:
        change.link(channel, new[:BATCH])

    while new:
        await change_directory(workspace, stage)
        del new[:BATCH]


async def close_account(workspace: Workspace, channel: str, account: str) -> None:
    """Its holder has left, if this channel is the directory."""
    directory, settings = workspace.directory, workspace.settings.directory
    if not (settings and settings.platform and settings.platform.channel == channel):
        return

    async def stage(change: DirectoryCommit) -> None:
        if record := directory.stored.people.get(person_key(directory.source or "", account)):
            edit = PeopleEdit(directory.stored, record.source, workspace.clock())
            edit.put(replace(record.entry, active=False))
            change.put_people(edit.changes() if record.active else ())

    await change_directory(workspace, stage)
