"""One tenant's people and destinations."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from zoneinfo import ZoneInfo

from reachbot._config.directory import EVERYONE
from reachbot._config.schema import Tenant
from reachbot._directory.records import NameIndex, StoredPerson, listed_owner
from reachbot._directory.stored import StoredPeople
from reachbot._guard.people import PersonBuilder
from reachbot._types.context import ToolError
from reachbot._types.origin import Origin
from reachbot._types.people import Person, Recipient
from reachbot._types.phrases import in_each_language
from reachbot._types.text import caseless


class Directory:
    """Answers every question about people, under one version of the config. It follows the stored people in place."""

    def __init__(
        self,
        tenant: Tenant,
        accounts: Mapping[str, Mapping[str, str]],
        by_user_id: Collection[str],
        stored: StoredPeople | None = None,
    ) -> None:
        """`accounts` gives each user's accounts as channels spell them. On `by_user_id` channels they need none."""
        self._tenant = tenant
        self._by_user_id = by_user_id
        self._zone = ZoneInfo(tenant.timezone)
        self._has_inbox = any(name in by_user_id for name in tenant.channels)
        self.stored = stored or StoredPeople()
        self.source = tenant.directory.source if tenant.directory else None
        self._builder = PersonBuilder(tenant, accounts, self.stored)
        self.people: dict[str, Person] = {}
        """Leavers too. A change replaces the whole mapping, so a thread may go through it."""
        self.clashes: set[str] = set()
        """The ids of the directory's people who are left out, as the config gives that id to someone else."""
        self._records: dict[str, StoredPerson] = {}
        self._owners: dict[tuple[str, str], str] = {}
        self._holders: dict[str, dict[str, None]] = defaultdict(dict)
        self._by_email, self._by_name, self._by_deputy = NameIndex(), NameIndex(), NameIndex()
        self._by_id: dict[str, Recipient] = {}
        self._recipients: tuple[Recipient, ...] | None = None
        for key in tenant.users:
            self._place(key, self._builder.build(key, None))
        self.refresh(self.stored.people)
        for destination in self._destinations():
            self._list(destination.id, destination)

    @property
    def recipients(self) -> tuple[Recipient, ...]:
        """The same object until one of them changes."""
        if self._recipients is None:
            self._recipients = tuple(self._by_id.values())
        return self._recipients

    def refresh(self, owners: Collection[str]) -> None:
        """Work out these people again, and nobody else."""
        self.people = dict(self.people)
        records = [each for key in owners if (each := self.stored.people.get(key)) and each.source == self.source]
        keys = [key for owner in owners if owner.startswith("user/") and (key := owner.split("/")[1]) in self.people]
        if tied := {record.id for record in records if self._tie(record)}:
            keys += [key for key, each in self.people.items() if each.manager in tied or each.deputy in tied]
            keys += [key for key, each in self._records.items() if each.manager in tied]
        for record in records:
            if here := self._builder.id_here(record.id):
                self._records[here] = record
                keys.append(here)
            (self.clashes.discard if here or record.deleted else self.clashes.add)(record.id)
        for key in dict.fromkeys(keys):
            self._place(key, self._builder.build(key, self._records.get(key)))

    def identify(self, origin: Origin) -> Person:
        """Whoever is not listed is a person too, with the channel's default roles or none."""
        if not origin.anonymous:
            key = origin.user or self._owners.get((origin.channel, origin.account))
            if key is None and origin.channel in self._by_user_id:
                key = origin.account
            if key in self.people:
                return self.people[key]
        entry = self._tenant.channels.get(origin.channel)
        trusted = entry and origin.member and not origin.anonymous
        return Person(
            id=f"{origin.channel}:{origin.account}",
            name=origin.account,
            roles=self.with_inherited(entry.default_roles if entry and trusted else ()),
            accounts={origin.channel: origin.account},
            language=self._tenant.language,
            timezone=self._zone,
        )

    def knows(self, channel: str, account: str) -> bool:
        return (channel, account) in self._owners

    def id_of(self, name: str) -> str:
        """For a name from outside. A user name means whoever has it now, though an earlier holder keeps it as an id."""
        if name in self._tenant.users:
            return name
        if (row := self._tenant.users.get(name.lower())) and EVERYONE in row.groups and "@" in name:
            return name.lower()  # A CSV file's address, as the id was made from it.
        records = (self.stored.people[key] for key in self.stored.known_as[name.lower()])
        named = [each for each in records if (each.source, each.entry.user_name.lower()) == (self.source, name.lower())]
        named = [each for each in named if each.active] or named
        return (self._builder.id_here(named[0].id) if len(named) == 1 else None) or name

    def goes_by(self, person: Person, name: str) -> bool:
        """Not by a user name that they have given up, though it is still their id: someone else may have it now."""
        record = None if person.id in self._tenant.users else self._records.get(person.id)
        return record is None or record.entry.user_name.lower() == name.lower()

    def with_email(self, email: str) -> list[Person]:
        """Leavers count only if the address has passed to nobody."""
        found = [self.people[key] for key in self._by_email[email.lower()]]
        return [each for each in found if not (each.disabled and each.id in self._records)] or found

    def id_here(self, record: StoredPerson) -> str | None:
        """What a stored person goes by, even before they are stored. None if their id clashes."""
        key = self._builder.entry_for(record)
        return key if key and key not in self._records else self._builder.id_here(record.id)

    def link_owner(self, person: Person) -> str:
        record = self._records.get(person.id)
        return record.key if record else listed_owner(person.id, person.email or "")

    def grants(self, person: Person) -> list[tuple[str, str]]:
        """Each role that a group gives them, with that group's key in the config."""
        return [] if person.disabled else list(self._builder.grants(person.id, self._records.get(person.id)))

    def recipient(self, name: str) -> Recipient:
        if name in self._by_id:
            return self._by_id[name]
        found = [self._by_id[key] for key in sorted(self._by_name[_folded(name)])]
        if len(found) > 1:
            names = ", ".join(f"{each.name} ({each.id})" for each in found[:5])
            raise ToolError(
                "AMBIGUOUS_RECIPIENT", in_each_language("calls.ambiguous_recipient", name=name, names=names)
            )
        if not found:
            raise ToolError("UNKNOWN_RECIPIENT", in_each_language("calls.unknown_recipient", name=name[:100]))
        return found[0]

    def name_of(self, recipient_id: str) -> str:
        """With the id, if the name alone could be someone else."""
        if not (recipient := self._by_id.get(recipient_id)):
            return recipient_id
        shared = len(self._by_name[_folded(recipient.name)]) > 1 and recipient.name != recipient.id
        return f"{recipient.name} ({recipient.id})" if shared else recipient.name

    def holders(self, roles: Collection[str]) -> list[Person]:
        keys = {key: None for role in roles for key in self._holders.get(role, ())}
        return [self.people[key] for key in keys]

    def managers_above(self, person_id: str) -> Iterator[Person]:
        """The nearest first, leavers included, until the line ends or turns back on itself."""
        seen, person = {person_id}, self.people.get(person_id)
        while person and person.manager and person.manager not in seen:
            seen.add(person.manager)
            if person := self.people.get(person.manager):
                yield person

    def deputy_of(self, person: Person, now: float) -> Person | None:
        """One who was named in chat takes the place of the config's."""
        named = self.stored.delegations.get(person.id)
        return self.people.get((named.deputy if named and named.holds_at(now) else person.deputy) or "")

    def principals_of(self, deputy: Person, now: float) -> list[Person]:
        """Those whose deputy this person is."""
        in_chat = [each.person for each in self.stored.delegations.values() if each.deputy == deputy.id]
        named_by = (self.people.get(key) for key in dict.fromkeys([*self._by_deputy[deputy.id], *in_chat]))
        return [each for each in named_by if each and (own := self.deputy_of(each, now)) and own.id == deputy.id]

    def is_admin(self, person: Person) -> bool:
        return any(self._tenant.roles[role].console is True for role in person.roles)

    def reads_console(self, person: Person) -> bool:
        """An admin or an auditor."""
        return any(self._tenant.roles[role].console for role in person.roles)

    def admins(self) -> list[Person]:
        return self.holders([name for name, role in self._tenant.roles.items() if role.console is True])

    def with_inherited(self, roles: Collection[str]) -> frozenset[str]:
        return self._builder.with_inherited(frozenset(roles))

    def _tie(self, record: StoredPerson) -> bool:
        """Whether an entry in `users` adds to them from now on."""
        key = self._builder.entry_for(record)
        if key is None or key in self._records or record.id in self._builder.tied:
            return False
        if record.id not in self._tenant.users and record.id in self._records:
            del self._records[record.id]
            self._place(record.id, None)
        self._builder.tied[record.id], self._records[key] = key, record
        return True

    def _place(self, key: str, person: Person | None) -> None:
        if (earlier := self.people.get(key)) == person:
            return
        if earlier:
            self._by_email.remove(_emails(earlier), key)
            self._by_deputy.remove(filter(None, [earlier.deputy]), key)
            for pair in earlier.accounts.items():
                if self._owners.get(pair) == key:
                    del self._owners[pair]
            for role in earlier.roles - (person.roles if person else frozenset()):
                del self._holders[role][key]
        if person:
            self.people[key] = person
            self._by_email.add(_emails(person), key)
            self._by_deputy.add(filter(None, [person.deputy]), key)
            self._owners.update(dict.fromkeys(person.accounts.items(), key))
            for role in person.roles:
                self._holders[role][key] = None
        else:
            del self.people[key]
        self._list(key, self._colleague(person) if person and not person.disabled else None)

    def _list(self, key: str, recipient: Recipient | None) -> None:
        if (earlier := self._by_id.get(key)) == recipient:
            return
        self._recipients = None
        if earlier:
            self._by_name.remove(_names(self._by_id.pop(key)), key)
        if recipient:
            self._by_id[key] = recipient
            self._by_name.add(_names(recipient), key)

    def _colleague(self, person: Person) -> Recipient:
        user = self._tenant.users.get(person.id)
        return Recipient(
            id=person.id,
            kind="person",
            name=person.name,
            aliases=user.aliases if user else (),
            email=person.email,
            in_chat=bool(person.accounts) or self._has_inbox,
            language=person.language,
        )

    def _destinations(self) -> list[Recipient]:
        return [
            Recipient(
                id=key,
                kind="destination",
                name=key,
                aliases=place.aliases,
                email=place.email,
                in_chat=place.chat is not None,
                language=self._tenant.language,
            )
            for key, place in self._tenant.destinations.items()
        ]


def _emails(person: Person) -> list[str]:
    return [person.email.lower()] if person.email else []


def _names(recipient: Recipient) -> list[str]:
    first_name = recipient.name.split()[:1] if recipient.kind == "person" else []
    names = (recipient.id, recipient.name, recipient.email, *recipient.aliases, *first_name)
    return [_folded(name) for name in names if name]


def _folded(name: str) -> str:
    return " ".join(caseless(name).split()).lstrip("@#")
