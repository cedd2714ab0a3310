"""Comparing a source's whole list with the stored people, and what is kept of the last try."""

from collections.abc import Sequence

from pydantic import BaseModel

from reachbot._directory.edit import PeopleEdit, PersonChange
from reachbot._directory.stored import StoredPeople
from reachbot._store.protocol import TenantStore
from reachbot._types.people import DirectoryEntry

STATUS_KEY = "directory/status"


class SyncError(Exception):
    """The source was not read whole, or what it says is not believed. Its text is for admins."""


class SyncStatus(BaseModel, frozen=True):
    tried: float = 0.0
    succeeded: float | None = None
    failure: str | None = None
    """Why the last try changed nothing."""
    seconds: float = 0.0
    """How long the last try took."""
    basis: str = ""
    """A digest of what makes another try worth while before its time."""


async def sync_status(store: TenantStore) -> SyncStatus:
    record = await store.get(STATUS_KEY)
    return SyncStatus.model_validate_json(record.value) if record else SyncStatus()


def compare(
    stored: StoredPeople, source: str, entries: Sequence[DirectoryEntry], *, read_at: float
) -> list[PersonChange]:
    """The changes that make the stored people what the source said at `read_at`. Later news stands."""
    edit = PeopleEdit(stored, source, read_at)
    own = {person.entry.key: person for person in stored.people.values() if person.source == source}
    listed = {entry.key: entry for entry in entries}
    # Of two who want one id, it goes to the one who still works here.
    for entry in sorted(listed.values(), key=lambda each: not each.active):
        if entry.key not in own or own[entry.key].changed <= read_at:
            edit.put(entry)
    for key in own.keys() - listed.keys():
        edit.delete(key)
    return edit.changes()


def require_plausible(stored: StoredPeople, source: str, changes: Sequence[PersonChange]) -> None:
    """Raises `SyncError`."""
    present = sum(person.active for person in stored.people.values() if person.source == source)
    if too_many_leave(leaving := sum(change.leaves for change in changes), present):
        raise SyncError(
            f"it would remove {leaving} of {present} people, which is over a tenth; "
            "if they have all left, run `reach directory sync --force`"
        )


def too_many_leave(leaving: int, present: int) -> bool:
    """One leaver is never too many, however small the company, unless nobody is left."""
    return leaving > max(1, present / 10) or leaving == present > 0
