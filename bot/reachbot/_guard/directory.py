"""One tenant's people and destinations."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from zoneinfo import ZoneInfo

from reachbot._config.schema import Tenant
from reachbot._types.context import ToolError
from reachbot._types.origin import Origin
from reachbot._types.people import Person, Recipient
from reachbot._types.phrases import in_each_language
from reachbot._types.text import caseless


class Directory:
    def __init__(self, tenant: Tenant, accounts: Mapping[str, Mapping[str, str]], by_user_id: Collection[str]) -> None:
        """`accounts` gives each user's accounts as channels spell them. On `by_user_id` channels they need none."""
        self._tenant = tenant
        self._by_user_id = by_user_id
        self._zone = ZoneInfo(tenant.timezone)
        self.people = {key: self._listed(key, accounts[key]) for key in tenant.users}
        self._owners = {pair: key for key, own in accounts.items() for pair in own.items()}
        self.recipients = (*self._colleagues(), *self._destinations())
        self._by_id = {recipient.id: recipient for recipient in self.recipients}
        self._by_name: dict[str, set[str]] = defaultdict(set)
        for recipient in self.recipients:
            first_name = recipient.name.split()[:1] if recipient.kind == "person" else []
            for name in filter(None, (recipient.id, recipient.name, recipient.email, *recipient.aliases, *first_name)):
                self._by_name[_folded(name)].add(recipient.id)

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

    def recipient(self, name: str) -> Recipient:
        if name in self._by_id:
            return self._by_id[name]
        found = [self._by_id[key] for key in sorted(self._by_name.get(_folded(name), ()))]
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
        return [person for person in self.people.values() if not person.roles.isdisjoint(roles)]

    def is_admin(self, person: Person) -> bool:
        return any(self._tenant.roles[role].console for role in person.roles)

    def admins(self) -> list[Person]:
        return self.holders([name for name, role in self._tenant.roles.items() if role.console])

    def with_inherited(self, roles: Collection[str]) -> frozenset[str]:
        return frozenset(roles).union(*(self.with_inherited(self._tenant.roles[role].inherits) for role in roles))

    def _listed(self, key: str, accounts: Mapping[str, str]) -> Person:
        user = self._tenant.users[key]
        return Person(
            id=key,
            name=user.name or key,
            email=user.email,
            roles=self.with_inherited(() if user.disabled else user.roles),
            attributes=user.attributes,
            accounts=accounts,
            language=user.language or self._tenant.language,
            timezone=ZoneInfo(user.timezone) if user.timezone else self._zone,
        )

    def _colleagues(self) -> list[Recipient]:
        has_inbox = any(name in self._by_user_id for name in self._tenant.channels)
        return [
            Recipient(
                id=key,
                kind="person",
                name=person.name,
                aliases=self._tenant.users[key].aliases,
                email=person.email,
                in_chat=bool(person.accounts) or has_inbox,
                language=person.language,
            )
            for key, person in self.people.items()
            if not self._tenant.users[key].disabled
        ]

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


def _folded(name: str) -> str:
    return " ".join(caseless(name).split()).lstrip("@#")
