"""The workspace's members and user groups."""

from collections import defaultdict
from functools import partial
from typing import TypeVar

from pydantic import Field

from reachbot import DirectoryEntry, SendError
from reachbot_channels._common.listing import when_allowed
from reachbot_channels._common.payloads import Id, Payload
from reachbot_channels.slack.api import WebApi
from reachbot_channels.slack.payloads import UserInfo

P = TypeVar("P", bound=Payload)
EMAIL_SCOPE, GROUPS_SCOPE = "users:read.email", "usergroups:read"


class _SlackMember(UserInfo):
    id: Id
    real_name: str = ""
    deleted: bool = False
    is_bot: bool = False
    is_stranger: bool = False
    is_invited_user: bool = False

    @property
    def works_here(self) -> bool:
        others = (self.is_bot, self.is_stranger, self.is_invited_user, self.is_restricted, self.is_ultra_restricted)
        return not any(others) and self.id != "USLACKBOT"


class _Cursor(Payload):
    next_cursor: str = ""


class _MemberPage(Payload):
    members: list[_SlackMember]
    response_metadata: _Cursor = Field(default_factory=_Cursor)


class _UserGroup(Payload):
    name: str
    users: list[str] = []


class _UserGroups(Payload):
    usergroups: list[_UserGroup]


async def list_members(api: WebApi, scopes: list[str] | None, *, organisation: bool) -> list[DirectoryEntry] | None:
    """Raises `SendError`. Nothing of a profile is a field, since people edit their own."""
    if scopes is not None and EMAIL_SCOPE not in scopes:
        if organisation:
            raise SendError("refused", f"the app needs the scope {EMAIL_SCOPE}")
        return None
    members, cursor = list[_SlackMember](), {"limit": "200"}
    while True:
        page = await _read(api, _MemberPage, "users.list", cursor)
        members += page.members
        if not page.response_metadata.next_cursor:
            break
        cursor = {"limit": "200", "cursor": page.response_metadata.next_cursor}
    groups = await _groups(api) if organisation and (scopes is None or GROUPS_SCOPE in scopes) else {}
    return [
        DirectoryEntry(
            key=each.id,
            user_name=each.email or each.id,
            name=each.real_name or each.profile.real_name,
            email=each.email,
            active=not each.deleted,
            groups=tuple(sorted(groups.get(each.id, ()))),
        )
        for each in members
        if each.works_here
    ]


async def _groups(api: WebApi) -> dict[str, list[str]]:
    try:
        groups = (await _read(api, _UserGroups, "usergroups.list", {"include_users": "true"})).usergroups
    except SendError as error:
        if not str(error).endswith("plan_upgrade_required"):
            raise
        return {}
    found = defaultdict(list)
    for group in groups:
        for account in group.users:
            found[account].append(group.name)
    return found


async def _read(api: WebApi, shape: type[P], method: str, arguments: dict[str, str]) -> P:
    answer = await when_allowed(partial(api.call, method, repeatable=True, data=arguments))
    try:
        return shape.model_validate(answer.data)
    except ValueError:
        raise SendError("never_sent", f"{method}: the answer is malformed") from None
