"""One replica's copy of a tenant's stored people, kept up to date change by change."""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Protocol
from weakref import WeakSet

from reachbot._directory.records import (
    RECORD,
    RECORDS,
    AccountLink,
    Delegation,
    DirectoryRecord,
    NameIndex,
    StoredGroup,
    StoredPerson,
    person_key,
)
from reachbot._store.protocol import ABSENT, Commit, Put, TenantStore

TOPIC = "directory"
_HEAD = "directory/head"
_RECORDS = "directory/record/"
_CHANGES = "directory/change/"
_CHANGE_LIFE = 600.0
"""A replica that is further behind reads everything again."""


class PeopleObserver(Protocol):
    def refresh(self, owners: Collection[str]) -> None:
        """These people, their groups or their accounts have changed. Each is named as `AccountLink.owner` is."""


class StoredPeople:
    """The records and their indexes. They change only on the event loop, and under `lock`."""

    def __init__(self) -> None:
        self.people: dict[str, StoredPerson] = {}
        self.groups: dict[str, StoredGroup] = {}
        self.links: dict[str, AccountLink] = {}
        self.delegations: dict[str, Delegation] = {}
        self.first_holders: dict[str, str] = {}
        """For each of `StoredPerson.names`, the person's key."""
        self.known_as = NameIndex()
        """The keys of those who have a user name, address or external id now, in lower case."""
        self.seeking_manager = NameIndex()
        """The keys of those whose manager is not here yet, by how the source names the manager."""
        self.links_of = NameIndex()
        self._groups_of = NameIndex()
        self.observers: WeakSet[PeopleObserver] = WeakSet()
        self.lock = asyncio.Lock()
        self.changes: int | None = None
        """How many changes this copy holds. None until it has been read."""
        self._head_version = ABSENT

    def groups_of(self, person: StoredPerson) -> list[str]:
        found, unseen = set[str](), list(self._groups_of[person.entry.key])
        while unseen:
            if (group := unseen.pop()) not in found:
                found.add(group)
                unseen += self._groups_of[group]
        return [*person.entry.groups, *sorted(self.groups[each].name for each in found)]

    async def catch_up(self, store: TenantStore) -> None:
        async with self.lock:
            await self.read_changes(store)

    async def read_changes(self, store: TenantStore) -> None:
        """For the holder of `lock`."""
        head = await store.get(_HEAD)
        latest = int(head.value) if head else 0
        while self.changes is not None and self.changes < latest:
            page = await store.list(_CHANGES, after=_change_key(self.changes), limit=20)
            if not page or page[0].key != _change_key(self.changes + 1):
                break
            for record in page:
                self._apply(RECORDS.validate_json(record.value))
                self.changes += 1
        if head and (self.changes is None or self.changes < latest):
            after = ""
            while page := await store.list(_RECORDS, after=after):
                self._apply([RECORD.validate_json(record.value) for record in page])
                after = page[-1].key
        # If this copy is now past the head that it read, its next write conflicts, and is tried again.
        self.changes, self._head_version = max(self.changes or 0, latest), head.version if head else ABSENT

    async def write(self, store: TenantStore, commit: Commit, records: Sequence[DirectoryRecord]) -> None:
        """For the holder of `lock`, after `read_changes`. Raises `ConflictError` if another change came first."""
        self.stage(commit, records)
        await store.commit(commit)
        await self.read_changes(store)

    def stage(self, commit: Commit, records: Sequence[DirectoryRecord]) -> None:
        number = (self.changes or 0) + 1
        values = {record.key: RECORD.dump_json(record).decode() for record in records}
        commit.puts.append(Put(_HEAD, str(number), None, self._head_version))
        commit.puts.append(Put(_change_key(number), f"[{','.join(values.values())}]", _CHANGE_LIFE))
        commit.puts += [Put(_RECORDS + key, value, None) for key, value in values.items()]
        commit.signals.append(TOPIC)
        commit.critical = True

    def _apply(self, records: Iterable[DirectoryRecord]) -> None:
        owners: dict[str, None] = {}
        for record in records:
            match record:
                case StoredPerson():
                    self._put_person(record)
                    owners[record.key] = None
                case StoredGroup():
                    owners.update(dict.fromkeys(self._put_group(record)))
                case AccountLink():
                    if earlier := self.links.get(record.key):
                        self.links_of.remove([earlier.owner], record.key)
                        owners[earlier.owner] = None
                    self.links[record.key] = record
                    self.links_of.add([record.owner], record.key)
                    owners[record.owner] = None
                case Delegation():
                    self.delegations[record.person] = record
        for observer in list(self.observers):
            observer.refresh(owners)

    def _put_person(self, person: StoredPerson) -> None:
        key = person.key
        if earlier := self.people.get(key):
            self.known_as.remove(known_names(earlier), key)
            self.seeking_manager.remove(_manager_sought(earlier), key)
        self.people[key] = person
        self.known_as.add(known_names(person), key)
        self.seeking_manager.add(_manager_sought(person), key)
        self.first_holders.update(dict.fromkeys(person.names, key))

    def _put_group(self, group: StoredGroup) -> Iterator[str]:
        earlier = self.groups.get(group.id) or StoredGroup(id=group.id, name=group.name)
        self.groups[group.id] = group
        self._groups_of.remove(earlier.members - group.members, group.id)
        self._groups_of.add(group.members - earlier.members, group.id)
        affected = earlier.members ^ group.members if earlier.name == group.name else earlier.members | group.members
        seen, unseen = set(affected), list(affected)
        while unseen:
            if inner := self.groups.get(member := unseen.pop()):
                unseen += inner.members - seen
                seen |= inner.members
            else:
                yield person_key("scim", member)


def known_names(person: StoredPerson) -> list[str]:
    entry = person.entry
    return (
        [] if person.deleted else [_lower(each) for each in (entry.user_name, entry.email, entry.external_id) if each]
    )


def _lower(name: str) -> str:
    """The same object if it is in lower case already, which saves memory."""
    return name if name.islower() else name.lower()


def _manager_sought(person: StoredPerson) -> list[str]:
    return [person.entry.manager.lower()] if person.entry.manager and not person.manager else []


def _change_key(number: int) -> str:
    return f"{_CHANGES}{number:012}"
