"""One person, from their entry in `users`, their record from the directory, or both."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from zoneinfo import ZoneInfo

from pydantic import JsonValue

from reachbot._config.access import User
from reachbot._config.directory import EVERYONE, DirectorySettings
from reachbot._config.schema import Tenant
from reachbot._directory.records import EXTERNAL, StoredPerson, listed_owner
from reachbot._directory.stored import StoredPeople
from reachbot._types.people import Person

_NO_ENTRY = User()
_OBJECT_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class PersonBuilder:
    """Joins the config to the stored people. Only the config gives roles."""

    def __init__(self, tenant: Tenant, accounts: Mapping[str, Mapping[str, str]], stored: StoredPeople) -> None:
        self._tenant = tenant
        self._accounts = accounts
        self._stored = stored
        self._settings = tenant.directory or DirectorySettings()
        self._written = {pair for own in accounts.values() for pair in own.items()}
        self._taken = {key.lower() for key in (*tenant.users, *tenant.destinations)}
        self._entries = {user.directory.lower(): key for key, user in tenant.users.items() if user.directory}
        self._groups: dict[str, list[str]] = defaultdict(list)
        for name in self._settings.groups:
            self._groups[name.lower()].append(name)
        self.with_inherited = lru_cache(maxsize=4096)(self._with_inherited)
        self.tied: dict[str, str] = {}
        """For a stored person's id, the key of the entry in `users` that adds to them."""

    def entry_for(self, record: StoredPerson) -> str | None:
        """A user name means whoever had it first, so that its next holder inherits nothing."""
        names = (record.entry.key.lower(), *(name.removeprefix(EXTERNAL) for name in record.names))
        return next((self._entries[name] for name in names if name in self._entries), None)

    def id_here(self, stored_id: str) -> str | None:
        """None if the file gives this id to someone else."""
        return self.tied.get(stored_id) or (None if stored_id.lower() in self._taken else stored_id)

    def grants(self, key: str, record: StoredPerson | None) -> Iterator[tuple[str, str]]:
        """Each role that a group gives, with that group's key in the config."""
        groups = [*self._tenant.users.get(key, _NO_ENTRY).groups]
        groups += [EVERYONE, *self._stored.groups_of(record)] if record else []
        for name in dict.fromkeys(map(str.lower, groups)):
            yield from ((role, each) for each in self._groups.get(name, ()) for role in self._settings.groups[each])

    def build(self, key: str, record: StoredPerson | None) -> Person:
        user, entry = self._tenant.users.get(key, _NO_ENTRY), record.entry if record else None
        disabled = user.disabled or bool(record and not record.active)
        roles = frozenset([*user.roles, *(role for role, _ in self.grants(key, record))])
        manager = self.id_here(record.manager) if record and record.manager else None
        return Person(
            id=key,
            name=user.name or (entry.name if entry else "") or key,
            email=user.email or (entry.email if entry else None),
            roles=self.with_inherited(frozenset() if disabled else roles),
            attributes={**self._attributes(user, record), **user.attributes},
            accounts=self._all_accounts(key, user, record),
            language=user.language or self._tenant.language,
            timezone=ZoneInfo(user.timezone or self._tenant.timezone),
            manager=self._named(user.manager) or manager,
            deputy=self._named(user.deputy),
            disabled=disabled,
        )

    def _named(self, name: str | None) -> str | None:
        return name if name is None or name in self._tenant.users else self.tied.get(name, name)

    def _attributes(self, user: User, record: StoredPerson | None) -> dict[str, JsonValue]:
        fields: Mapping[str, JsonValue] = record.entry.fields if record else user.attributes
        wanted = self._settings.attributes.items()
        return {ours: fields[theirs.lower()] for ours, theirs in wanted if theirs.lower() in fields}

    def _all_accounts(self, key: str, user: User, record: StoredPerson | None) -> dict[str, str]:
        accounts = dict(self._accounts[key]) if user.accounts else {}
        if not self._tenant.directory:
            return accounts
        owners = [record.key if record else "", listed_owner(key, user.email or "")]
        links = [self._stored.links[each] for owner in owners for each in self._stored.links_of[owner]]
        found = sorted((link.channel, link.account) for link in links)
        if record and (platform := self._settings.platform):
            found.insert(0, (platform.channel, record.entry.key))
        if record:
            found[:0] = self._teams_accounts(record)
        for channel, account in found:
            if channel in self._tenant.channels and (channel, account) not in self._written:
                accounts.setdefault(channel, account)
        return accounts

    def _teams_accounts(self, record: StoredPerson) -> list[tuple[str, str]]:
        """Entra's object id is the person's account on Teams. Of two people with one, the first keeps it."""
        external = (record.entry.external_id or "").lower()
        if not (_OBJECT_ID.fullmatch(external) and EXTERNAL + external in record.names):
            return []
        return [(name, external) for name, entry in self._tenant.channels.items() if entry.type == "teams"]

    def _with_inherited(self, roles: Collection[str]) -> frozenset[str]:
        return frozenset(roles).union(*(self._with_inherited(self._tenant.roles[role].inherits) for role in roles))
