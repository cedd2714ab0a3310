"""Reads everyone from LDAP or Active Directory."""

import re
import ssl
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from urllib.parse import urlsplit
from uuid import UUID

from ldap3 import NONE, Connection, Server, Tls
from ldap3.core.exceptions import LDAPException

from reachbot._config.directory import Ldap
from reachbot._config.web import is_loopback
from reachbot._directory.sync import SyncError
from reachbot._types.people import DirectoryEntry

_PAGING = "1.2.840.113556.1.4.319"
_PAGE = 500
_CONNECT_SECONDS, _ANSWER_SECONDS = 10, 130  # Active Directory gives up on a search after 120.
_GROUPS = "(|(objectClass=group)(objectClass=groupOfNames)(objectClass=groupOfUniqueNames)(objectClass=posixGroup))"
_GROUP_FIELDS = ("cn", "member", "uniqueMember", "memberUid", "objectSid")
_PERSON_FIELDS = """
    objectGUID entryUUID sAMAccountName uid cn displayName mail manager department departmentNumber ou primaryGroupID
    userAccountControl accountExpires pwdAccountLockedTime nsAccountLock
"""
_DISABLED_FLAG = 2
_SECONDS_FROM_1601 = 11_644_473_600
_LOCKED_FOR_GOOD = "000001010000Z"


class LdapEntry:
    def __init__(self, dn: str, raw: Mapping[str, list[bytes]]) -> None:
        self.dn = _plain_dn(dn)
        self.raw = {name.lower(): values for name, values in raw.items() if values}

    def every(self, *names: str) -> list[str]:
        return [value.decode(errors="replace") for name in names for value in self.raw.get(name.lower(), ())]

    def first(self, *names: str) -> str:
        return next(iter(self.every(*names)), "")

    @property
    def key(self) -> str:
        if guid := self.raw.get("objectguid"):
            return str(UUID(bytes_le=guid[0]))
        if not (uuid := self.first("entryUUID")):
            raise SyncError(f"{self.dn} has neither objectGUID nor entryUUID that bind_dn may read")
        return uuid

    @property
    def active(self) -> bool:
        expires = int(self.first("accountExpires") or 0)
        return not (
            int(self.first("userAccountControl") or 0) & _DISABLED_FLAG
            or (expires and expires / 10**7 - _SECONDS_FROM_1601 < time.time())
            or self.first("pwdAccountLockedTime") == _LOCKED_FOR_GOOD
            or self.first("nsAccountLock").lower() == "true"
        )


def read_ldap(settings: Ldap, fields: Collection[str], named_groups: Collection[str]) -> list[DirectoryEntry]:
    """Blocks. Raises `SyncError`. A group goes by its `cn`, and by its DN too if that is among `named_groups`."""
    try:
        connection = _connection(settings)
        try:
            _sign_in(connection, settings)
            people = list(_search(connection, settings.base_dn, settings.people, {*_PERSON_FIELDS.split(), *fields}))
            groups = list(_search(connection, settings.base_dn, _GROUPS, _GROUP_FIELDS))
        finally:
            with suppress(LDAPException):
                connection.unbind()
        return list(_entries(people, _Memberships(groups, named_groups), fields))
    except (LDAPException, OSError, ValueError) as error:
        raise SyncError(f"{settings.url} could not be read: {error}") from None


def _connection(settings: Ldap) -> Connection:
    url = urlsplit(settings.url)
    tls = Tls(validate=ssl.CERT_REQUIRED, ca_certs_file=str(settings.ca_file) if settings.ca_file else None)
    server = Server(
        url.hostname or "", url.port, url.scheme == "ldaps", tls=tls, get_info=NONE, connect_timeout=_CONNECT_SECONDS
    )
    password = settings.password.get_secret_value()
    # A referral would be followed to any host, with the password.
    return Connection(
        server, settings.bind_dn, password, auto_referrals=False, read_only=True, receive_timeout=_ANSWER_SECONDS
    )


def _sign_in(connection: Connection, settings: Ldap) -> None:
    url = urlsplit(settings.url)
    wants_tls = url.scheme == "ldap" and settings.tls and (settings.ca_file or not is_loopback(url.hostname))
    if wants_tls and not connection.start_tls(read_server_info=False):
        raise SyncError(f"{settings.url} would not start TLS")
    if not connection.bind():
        raise SyncError(f"bind_dn or password is refused ({connection.result['description']})")


def _search(connection: Connection, base: str, query: str, fields: Collection[str]) -> Iterator[LdapEntry]:
    cookie = None
    while True:
        connection.search(base, query, attributes=sorted(fields), paged_size=_PAGE, paged_cookie=cookie)
        # A server that cuts the list short says so only here.
        if connection.result["result"] != 0:
            outcome = connection.result["description"]
            advice = ": lift the server's limit for bind_dn" if outcome.endswith("LimitExceeded") else ""
            raise SyncError(f"the search under {base} did not finish ({outcome}){advice}")
        for found in connection.response or ():
            if found["type"] == "searchResEntry":
                yield LdapEntry(found["dn"], found["raw_attributes"])
        if not (cookie := connection.result.get("controls", {}).get(_PAGING, {}).get("value", {}).get("cookie")):
            return


class _Memberships:
    """Servers differ in whether they expand nested groups, so it is done here."""

    def __init__(self, groups: list[LdapEntry], named: Collection[str]) -> None:
        written = {_plain_dn(name): name for name in named}
        self._names = {each.dn: [each.first("cn"), written.get(each.dn, "")] for each in groups}
        self._containing: dict[str, list[str]] = defaultdict(list)
        for group in groups:
            members = [_plain_dn(dn) for dn in group.every("member", "uniqueMember")]
            members += [f"uid {uid}" for uid in group.every("memberUid")]
            # A primary group, such as Domain Users, does not list its members. They name the end of its SID.
            members += [f"rid {int.from_bytes(sid[-4:], 'little')}" for sid in group.raw.get("objectsid", ())]
            for member in members:
                self._containing[member].append(group.dn)

    def of(self, person: LdapEntry) -> set[str]:
        found, unseen = set[str](), [person.dn, f"uid {person.first('uid')}", f"rid {person.first('primaryGroupID')}"]
        while unseen:
            new = set(self._containing.get(unseen.pop(), ())) - found
            found |= new
            unseen += new
        return {name for dn in found for name in self._names[dn] if name}


def _entries(people: list[LdapEntry], groups: _Memberships, fields: Collection[str]) -> Iterator[DirectoryEntry]:
    keys = {person.dn: person.key for person in people}
    for person in people:
        departments = person.every("department", "departmentNumber", "ou")
        values = {name.lower(): person.first(name) for name in fields}
        if "department" in values:
            values["department"] = next(iter(departments), "")
        yield DirectoryEntry(
            key=keys[person.dn],
            user_name=person.first("sAMAccountName", "uid", "mail", "cn"),
            name=person.first("displayName", "cn"),
            email=person.first("mail") or None,
            active=person.active,
            manager=keys.get(_plain_dn(person.first("manager"))),
            groups=tuple(sorted(groups.of(person).union(departments))),
            fields={name: value for name, value in values.items() if value},
        )


def _plain_dn(dn: str) -> str:
    return re.sub(r"\s*([,=])\s*", r"\1", dn).lower()
