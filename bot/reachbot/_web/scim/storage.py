"""SCIM's users and groups. Each is kept as it was sent, beside the record that the directory reads."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from scim2_models import (
    Group,
    InvalidValueException,
    Meta,
    NotFoundException,
    Resource,
    ResourceType,
    ResponseParameters,
    SearchRequest,
    UniquenessException,
    User,
)
from scim2_server.storage import ScimStorage, SearchPage

from reachbot._calls.people.changes import DirectoryCommit
from reachbot._directory.edit import PeopleEdit
from reachbot._directory.records import StoredGroup, person_key
from reachbot._store.protocol import Put, Record
from reachbot._types.people import DirectoryEntry
from reachbot._web.scim.models import EnterpriseUser

LARGEST_PAGE = 200
_SOURCE = "scim"
_MODELS: dict[str, type[Resource[Any]]] = {"User": User[EnterpriseUser], "Group": Group}
_LOOKUP = re.compile(r'(?i)(username|externalid|displayname|id|emails\[type eq "work"\]\.value) eq ("(?:[^"\\]|\\.)*")')


class DirectoryStorage(ScimStorage):
    """For one request, in a thread. Writes are staged in `change`, whose commit fails if any other came first."""

    def __init__(self, change: DirectoryCommit, read: Callable[[str], Record | None]) -> None:
        self._read = read
        self._change = change
        self._workspace = change.workspace
        self._stored = change.workspace.directory.stored

    def get(
        self,
        resource_type: ResourceType,
        resource_id: str,
        *,
        response_parameters: ResponseParameters[Any] | None = None,
    ) -> Resource[Any]:
        if not (resource := self._load(str(resource_type.name), resource_id)):
            raise NotFoundException(detail=f"There is no such {resource_type.name}.")
        return resource

    def search(
        self, resource_types: list[ResourceType], search_request: SearchRequest[Any], *, position: Any = None
    ) -> SearchPage:
        query, start = search_request.filter, search_request.start_index_0 or 0
        count = LARGEST_PAGE if search_request.count is None else min(search_request.count, LARGEST_PAGE)
        found = [(str(each.name), key) for each in resource_types for key in self._candidates(each, str(query or ""))]
        if query is None:
            return SearchPage(len(found), list(self._loaded(found[start : start + count])))
        page, total = [], 0
        for total, resource in enumerate(filter(query.match, self._loaded(found)), 1):
            if start < total <= start + count:
                page.append(resource)
        return SearchPage(total, page)

    def create(self, resource_type: ResourceType, resource: Resource[Any]) -> Resource[Any]:
        resource.id = str(uuid4())
        resource.meta = Meta(resource_type=resource_type.name, created=self._now())
        return self.update(resource_type, resource)

    def update(
        self, resource_type: ResourceType, resource: Resource[Any], *, expected_version: str | None = None
    ) -> Resource[Any]:
        assert resource.id and resource.meta
        resource.meta.last_modified = self._now()
        if isinstance(resource, Group):
            self._put_group(resource.id, resource)
        elif isinstance(resource, User):
            resource.password = None  # Okta sends one even if passwords are not synced.
            self._put_person(resource.id, resource)
        value = resource.model_dump_json(scim_ctx=None, exclude_none=True)
        self._change.commit.puts.append(Put(_key(str(resource_type.name), resource.id), value, None))
        return resource

    def delete(self, resource_type: ResourceType, resource_id: str, *, expected_version: str | None = None) -> None:
        self._change.commit.puts.append(Put(_key(str(resource_type.name), resource_id), None, None))
        if resource_type.name == "Group":
            name = self._stored.groups[resource_id].name
            self._change.put_group(StoredGroup(id=resource_id, name=name, deleted=True))
        else:
            edit = PeopleEdit(self._stored, _SOURCE, self._workspace.clock())
            edit.delete(resource_id)
            self._change.put_people(edit.changes())

    def _put_person(self, key: str, user: User[Any]) -> None:
        if not (name := (user.user_name or "").strip()):
            raise InvalidValueException(detail="userName is empty.")
        others = (self._stored.people[each] for each in self._stored.known_as[name.lower()])
        if any(
            each.source == _SOURCE and each.entry.key != key and each.entry.user_name.lower() == name.lower()
            for each in others
        ):
            raise UniquenessException(detail="Another user has this userName.")
        edit = PeopleEdit(self._stored, _SOURCE, self._workspace.clock())
        edit.put(_entry(key, name, user))
        self._change.put_people(edit.changes())

    def _put_group(self, key: str, group: Group) -> None:
        name = group.display_name or ""
        # Roles go by a group's name, so a second group must not be able to take it.
        if any(each.id != key and each.name.lower() == name.lower() for each in self._groups()):
            raise UniquenessException(detail="Another group has this displayName.")
        members = frozenset(member.value for member in group.members or () if member.value)
        self._change.put_group(StoredGroup(id=key, name=name, members=members, external_id=group.external_id))

    def _groups(self) -> list[StoredGroup]:
        return [group for group in list(self._stored.groups.values()) if not group.deleted]

    def _candidates(self, resource_type: ResourceType, query: str) -> list[str]:
        """The ids that a filter could match, in a stable order. The look-ups that providers make use an index."""
        lookup = _LOOKUP.match(query) if not re.search(r"(?i)\bor\b", _LOOKUP.sub("", query)) else None
        field, value = (lookup[1].lower(), json.loads(lookup[2])) if lookup else ("", "")
        if field == "id":
            return [value]
        if resource_type.name == "Group":
            names = {each.id: (each.name.lower(), (each.external_id or "").lower()) for each in self._groups()}
            return sorted(key for key, own in names.items() if not field or value.lower() in own)
        keys = self._stored.people if field in ("", "displayname") else self._stored.known_as[value.lower()]
        people = (self._stored.people[key] for key in list(keys))
        return sorted(each.entry.key for each in people if each.source == _SOURCE and not each.deleted)

    def _loaded(self, found: Iterable[tuple[str, str]]) -> Iterator[Resource[Any]]:
        return (resource for kind, key in found if (resource := self._load(kind, key)))

    def _load(self, kind: str, key: str) -> Resource[Any] | None:
        exists = key in self._stored.groups or person_key(_SOURCE, key) in self._stored.people
        if not (exists and (record := self._read(_key(kind, key)))):
            return None
        resource = _MODELS[kind].model_validate_json(record.value)
        if isinstance(resource, Group) and resource.members:
            resource.members = [each for each in resource.members if not self._was_deleted(each.value or "")]
        return resource

    def _was_deleted(self, key: str) -> bool:
        member = self._stored.people.get(person_key(_SOURCE, key)) or self._stored.groups.get(key)
        return bool(member and member.deleted)

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self._workspace.clock(), UTC)


def _entry(key: str, user_name: str, user: User[Any]) -> DirectoryEntry:
    work = user[EnterpriseUser] or EnterpriseUser()
    emails = sorted(user.emails or (), key=lambda each: (each.type != "work", not each.primary))
    addresses = [str(each.value) for each in emails if each.value and each.type in ("work", None)]
    parts = (user.name.given_name, user.name.family_name) if user.name else ()
    fields = {
        "department": work.department,
        "division": work.division,
        "organization": work.organization,
        "costcenter": work.cost_center,
        "employeenumber": work.employee_number,
        "title": user.title,
        "usertype": user.user_type,
        "externalid": user.external_id,
        "username": user_name,
    }
    return DirectoryEntry(
        key=key,
        user_name=user_name,
        name=user.display_name or (user.name and user.name.formatted) or " ".join(filter(None, parts)),
        email=next(iter(addresses), user_name if "@" in user_name else None),
        active=user.active is not False,
        manager=work.manager.value if work.manager else None,
        groups=(work.department,) if work.department else (),
        fields={name: value for name, value in fields.items() if value},
        external_id=user.external_id,
    )


def _key(kind: str, key: str) -> str:
    return f"directory/scim/{kind}/{key}"
