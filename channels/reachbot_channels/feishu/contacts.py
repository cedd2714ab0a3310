"""The company's people, departments and user groups, as far as the app's contact range reaches."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import TypeVar
from urllib.parse import quote

from reachbot import DirectoryEntry, SendError
from reachbot_channels._common.listing import when_allowed
from reachbot_channels._common.payloads import Id, Payload
from reachbot_channels.feishu.api import MISSING_SCOPE, FeishuApi, FeishuError

_CONTACT = "/open-apis/contact/v3"
_ROOT = "0"
_OUT_OF_RANGE = (40004, 40014)
_IDS = {"user_id_type": "open_id", "department_id_type": "open_department_id"}
_EMAILS_KEPT, _EMAIL_SECONDS = 20_000, 900


class _Employment(Payload):
    is_frozen: bool = False
    is_resigned: bool = False
    is_exited: bool = False
    is_unjoin: bool = False


class Contact(Payload):
    """Feishu leaves out each field whose scope the app lacks."""

    open_id: Id
    user_id: str = ""
    name: str = ""
    email: str = ""
    enterprise_email: str = ""
    status: _Employment | None = None
    department_ids: list[str] = []
    leader_user_id: str = ""
    employee_no: str = ""
    employee_type: str = ""
    job_title: str = ""
    city: str = ""
    country: str = ""

    @property
    def active(self) -> bool:
        return not (self.status and any(self.status.model_dump().values()))

    @property
    def address(self) -> str | None:
        return self.enterprise_email or self.email or None


class _Department(Payload):
    open_department_id: Id
    name: str = ""
    parent_department_id: str = _ROOT
    leader_user_id: str = ""


class _ContactGroup(Payload):
    id: Id
    name: str


class _GroupMember(Payload):
    member_id: Id


class _ContactPage(Payload):
    has_more: bool = False
    page_token: str = ""


class _Contacts(_ContactPage):
    items: list[Contact] = []


class _Departments(_ContactPage):
    items: list[_Department] = []


class _ContactGroups(_ContactPage):
    grouplist: list[_ContactGroup] = []
    memberlist: list[_GroupMember] = []


class _ContactRange(_ContactPage):
    department_ids: list[str] = []
    user_ids: list[str] = []


class _OneContact(Payload):
    user: Contact


class _OneDepartment(Payload):
    department: _Department


P = TypeVar("P", bound=Payload)
PageT = TypeVar("PageT", bound=_ContactPage)


class FeishuContacts:
    """Every method can raise `SendError`."""

    def __init__(self, api: FeishuApi) -> None:
        self._api = api
        self._emails: dict[str, tuple[str | None, float]] = {}

    async def email(self, account: str) -> str | None:
        email, good_until = self._emails.get(account, (None, 0))
        if time.monotonic() < good_until:
            return email
        try:
            email = (await self._api.request(_OneContact, f"{_CONTACT}/users/{quote(account, safe='')}")).user.address
        except SendError as error:
            if error.fate == "never_sent":
                raise
            email = None  # They are outside the app's range, or it lacks the scope.
        if len(self._emails) >= _EMAILS_KEPT:
            del self._emails[next(iter(self._emails))]
        self._emails[account] = email, time.monotonic() + _EMAIL_SECONDS
        return email

    async def members(self, *, organisation: bool) -> list[DirectoryEntry]:
        departments, people = await self._everyone()
        if organisation and any(each.status is None for each in people):
            raise SendError("refused", "the app needs the scope contact:user.employee:readonly, to see who has left")
        groups = await self._groups() if organisation else {}
        return [_entry(each, departments, groups.get(each.open_id, [])) for each in people]

    async def _everyone(self) -> tuple[dict[str, _Department], list[Contact]]:
        try:
            people, unseen = await self._in_department(_ROOT), await self._children(_ROOT)
        except FeishuError as error:
            if error.code not in _OUT_OF_RANGE:
                raise
            people, unseen = await self._in_range()
        departments: dict[str, _Department] = {}
        while unseen:
            if (key := (department := unseen.pop()).open_department_id) not in departments:
                departments[key] = department
                people += await self._in_department(key)
                unseen += await self._children(key)
        return departments, list({each.open_id: each for each in people}.values())

    async def _in_range(self) -> tuple[list[Contact], list[_Department]]:
        pages = await self._pages(_ContactRange, "/scopes", **_IDS)
        people = [await self._get(_OneContact, f"/users/{key}", **_IDS) for page in pages for key in page.user_ids]
        keys = [key for page in pages for key in page.department_ids]
        tops = [await self._get(_OneDepartment, f"/departments/{key}", **_IDS) for key in keys]
        return [each.user for each in people], [each.department for each in tops]

    async def _in_department(self, key: str) -> list[Contact]:
        pages = await self._pages(_Contacts, "/users/find_by_department", department_id=key, **_IDS)
        return [each for page in pages for each in page.items]

    async def _children(self, key: str) -> list[_Department]:
        """One level at a time, since Feishu refuses to recurse through a large department."""
        pages = await self._pages(_Departments, f"/departments/{key}/children", **_IDS)
        return [each for page in pages for each in page.items]

    async def _groups(self) -> dict[str, list[str]]:
        try:
            groups = [
                each for page in await self._pages(_ContactGroups, "/group/simplelist") for each in page.grouplist
            ]
        except FeishuError as error:
            if error.code != MISSING_SCOPE:
                raise
            return {}
        found = defaultdict(list)
        for group in groups:
            for page in await self._pages(
                _ContactGroups, f"/group/{group.id}/member/simplelist", member_id_type="open_id"
            ):
                for member in page.memberlist:
                    found[member.member_id].append(group.name)
        return found

    async def _pages(self, shape: type[PageT], path: str, **query: str) -> list[PageT]:
        pages = [await self._get(shape, path, page_size="50", **query)]
        while pages[-1].has_more:
            if not (token := pages[-1].page_token) or any(token == each.page_token for each in pages[:-1]):
                raise SendError("never_sent", "Feishu cut a list short")
            pages.append(await self._get(shape, path, page_size="50", page_token=token, **query))
        return pages

    async def _get(self, shape: type[P], path: str, **query: str) -> P:
        return await when_allowed(partial(self._api.request, shape, _CONTACT + path, body=None, **query))


def _entry(person: Contact, departments: dict[str, _Department], groups: list[str]) -> DirectoryEntry:
    within = [each for key in person.department_ids for each in _upwards(key, departments)]
    leaders = (person.leader_user_id, *(each.leader_user_id for each in within))
    fields = person.model_dump(include={"employee_no", "employee_type", "job_title", "city", "country", "user_id"})
    fields["department"] = within[0].name if within else ""
    return DirectoryEntry(
        key=person.open_id,
        user_name=person.address or person.user_id or person.open_id,
        name=person.name,
        email=person.address,
        active=person.active,
        manager=next((each for each in leaders if each and each != person.open_id), None),
        groups=tuple(sorted({*groups, *(each.name for each in within if each.name)})),
        fields={name: value for name, value in fields.items() if value},
        external_id=person.user_id or None,
    )


def _upwards(key: str, departments: dict[str, _Department]) -> Iterator[_Department]:
    for _ in departments:
        if not (department := departments.get(key)):
            return
        yield department
        key = department.parent_department_id
