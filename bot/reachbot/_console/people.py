"""Finding people by what an admin would type."""

from reachbot._config.schema import Tenant
from reachbot._guard.directory import Directory
from reachbot._types.people import Person
from reachbot._types.text import caseless


def people_called(directory: Directory, tenant: Tenant, text: str) -> list[Person]:
    """By the whole of an id, alias or email, or by their name or a word of it. Leavers too."""
    wanted = _folded(text)
    return [
        person
        for person in directory.people.values()
        if wanted in (*_names(tenant, person), *_folded(person.name).split())
    ]


def people_like(directory: Directory, tenant: Tenant, text: str) -> list[Person]:
    """By any part of those."""
    wanted = _folded(text)
    return [person for person in directory.people.values() if any(wanted in name for name in _names(tenant, person))]


def _names(tenant: Tenant, person: Person) -> list[str]:
    aliases = tenant.users[person.id].aliases if person.id in tenant.users else ()
    return [_folded(name) for name in (person.id, person.name, person.email, *aliases) if name]


def _folded(text: str) -> str:
    return " ".join(caseless(text).split()).lstrip("@")
