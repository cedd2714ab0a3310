"""From what a source says of people to the records that must change."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count

from pydantic import JsonValue

from reachbot._directory.records import EXTERNAL, NameIndex, StoredPerson, person_key
from reachbot._directory.stored import StoredPeople, known_names
from reachbot._types.people import DirectoryEntry

_LONGEST_ID = 100


@dataclass(frozen=True, slots=True)
class PersonChange:
    before: StoredPerson | None
    after: StoredPerson

    @property
    def leaves(self) -> bool:
        return bool(self.before and self.before.active and not self.after.active)

    @property
    def status(self) -> str:
        if self.before is None:
            return "added"
        return "left" if self.leaves else "returned" if self.after.active and not self.before.active else "changed"

    @property
    def detail(self) -> dict[str, JsonValue]:
        """What decides access is given in full. Of the rest, only which fields changed."""
        new, old = self.after.entry, self.before.entry if self.before else None
        earlier = set(old.groups if old else ())
        watched = ("user_name", "name", "email", "active", "fields")
        parts: dict[str, JsonValue] = {
            "changed": [name for name in watched if old and getattr(old, name) != getattr(new, name)],
            "joined": [name for name in new.groups if name not in earlier],
            "left": [*sorted(earlier.difference(new.groups))],
            "deleted": self.after.deleted,
        }
        detail: dict[str, JsonValue] = {name: value for name, value in parts.items() if value}
        if self.after.manager != (self.before.manager if self.before else None):
            detail["manager"] = self.after.manager
        return detail


class PeopleEdit:
    """Works out changes against the stored people, and alters nothing itself."""

    def __init__(self, stored: StoredPeople, source: str, now: float) -> None:
        self._stored = stored
        self._source = source
        self._now = now
        self._edited: dict[str, StoredPerson] = {}
        self._claimed: set[str] = set()

    def put(self, entry: DirectoryEntry) -> None:
        key, name = person_key(self._source, entry.key), entry.user_name.lower()
        before = self._stored.people.get(key)
        if before and before.entry == entry and not before.deleted:
            return
        person_id = before.id if before else self._new_id(entry.user_name)
        wanted = [person_id.lower(), name, *([EXTERNAL + entry.external_id.lower()] if entry.external_id else [])]
        names = (*(before.names if before else ()), *filter(self._claim, wanted))
        manager = before.manager if before and before.entry.manager == entry.manager else None
        self._edited[key] = StoredPerson(source=self._source, entry=entry, id=person_id, names=names, manager=manager)

    def delete(self, key: str) -> None:
        """What stays keeps their id from being reused, their accounts shut out, and their reports' line whole."""
        before = self._stored.people[person_key(self._source, key)]
        if not before.deleted:
            entry = replace(before.entry, name="", active=False, groups=(), fields={})
            self._edited[before.key] = replace(before, entry=entry, deleted=True)

    def changes(self) -> list[PersonChange]:
        """Leavers first."""
        stored, edited, known_as = self._stored, dict(self._edited), NameIndex()
        for key, person in self._edited.items():
            known_as.add(known_names(person), key)
            for name in (person.entry.key.lower(), *known_names(person)):
                edited.update(
                    {each: stored.people[each] for each in stored.seeking_manager[name] if each not in edited}
                )
        found = []
        for key, person in edited.items():
            if person.entry.manager and not person.manager:
                person = replace(person, manager=self._id_of(person.entry.manager, known_as))
            if person != (before := stored.people.get(key)):
                found.append(PersonChange(before, replace(person, changed=self._now)))
        return sorted(found, key=lambda change: not change.leaves)

    def _id_of(self, name: str, edited_as: NameIndex) -> str | None:
        if by_key := self._latest([person_key(self._source, name)]):
            return by_key[0].id
        unedited = (key for key in self._stored.known_as[name.lower()] if key not in self._edited)
        named = self._latest([*unedited, *edited_as[name.lower()]])
        named = [each for each in named if each.active] or named
        return named[0].id if len(named) == 1 else None

    def _latest(self, keys: Iterable[str]) -> list[StoredPerson]:
        found = (self._edited.get(key) or self._stored.people.get(key) for key in keys)
        return [person for person in found if person and person.source == self._source]

    def _new_id(self, user_name: str) -> str:
        wanted = re.sub(r"[\s/:\x00-\x1f]", "_", user_name.strip())[:_LONGEST_ID] or "_"
        tries = (wanted if number == 1 else f"{wanted}~{number}" for number in count(1))
        return next(each for each in tries if self._is_free(each.lower()))

    def _is_free(self, name: str) -> bool:
        return name not in self._stored.first_holders and name not in self._claimed

    def _claim(self, name: str) -> bool:
        free = self._is_free(name)
        self._claimed.add(name)
        return free
